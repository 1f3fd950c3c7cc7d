import numpy as np
import pandas as pd
import pytest
from reads_in_memory import split_reads

from peakdriver.io.alignments import read_alignments
from peakdriver.io.contigs import to_locus
from peakdriver.peaks.calling import call_peaks, call_sites
from peakdriver.simulate.trials import (
    compute_on_motif_fraction,
    compute_overlap_fraction,
    convert_calls_to_loci,
    score_against_motifs,
)

pytestmark = pytest.mark.slow

HG38 = "cebpb_znf143/hg38_chr19.rebuilt.fa.gz"
# The reads, the control, the genome, and the motif as a pattern on its purine-rich strand.
FACTORS = {
    "reb1": (["reb1_exo/reb1.bed.gz"], [], "reb1_exo/sacCer3.fa.gz", "CGGGTAA"),
    "cebpb": (
        ["cebpb_znf143/cebpb_rep1.bed.gz", "cebpb_znf143/cebpb_rep2.bed.gz"],
        ["cebpb_znf143/cebpb_control.bed.gz"],
        HG38,
        "T[TK][RG][CY][GR][CY][AM]A",
    ),
    "znf143": (["cebpb_znf143/znf143.frag.bed.gz"], [], HG38, "TGGGA..TGTAGT|ACTACA..TCCCA"),
    "gaf": (["fly/gaf.bed.gz"], ["fly/input.bed.gz"], "fly/dm6.small.fa.gz", "GAGAGAG"),
}


def read_bound_motifs(directory, factor, contigs):
    table = pd.read_csv(directory / f"{factor}_bound_motifs.bed", sep="\t", header=None)
    centres = to_locus(contigs.get_index(table[0]), table[1].to_numpy())
    return centres, np.where(table[5] == "+", 1, -1)


@pytest.mark.parametrize("factor", FACTORS)
def test_the_first_motif_is_the_factors_and_positions_its_sites(real_data, factor):
    directory, (reads, control, fasta, pattern) = real_data / "assays", FACTORS[factor]
    reads, control = ([directory / name for name in names] for names in (reads, control))
    peaks = call_peaks(reads, control=control, fasta=directory / fasta)
    assert peaks.motifs["consensus"].str.contains(pattern)[0]
    if factor != "gaf":
        contigs = peaks.fragments.contigs
        positions = convert_calls_to_loci(peaks.sites, contigs)["position"].to_numpy()
        assert (
            compute_on_motif_fraction(
                positions, *read_bound_motifs(reads[0].parent, factor, contigs)
            )
            >= 0.85
        )


def test_reb1_is_positioned_from_reads_alone_and_halves_agree(real_data):
    directory = real_data / "assays/reb1_exo"
    reads = read_alignments(directory / "reb1.bed.gz")
    centres, _ = read_bound_motifs(directory, "reb1", reads.contigs)
    for replicates in ([reads], split_reads(reads)):
        score = score_against_motifs(
            convert_calls_to_loci(call_sites(replicates), reads.contigs), centres
        )
        assert score["motifs_found"] >= 0.97 and score["median_distance"] <= 2
        assert score["sites_within_150"] <= 1.5
    halves = [
        convert_calls_to_loci(call_sites([half]), reads.contigs) for half in split_reads(reads)
    ]
    assert compute_overlap_fraction(*halves) >= 0.9
