"""A site is called once, whatever its footprint or shoulders, and a spike-in changes nothing."""

import numpy as np
import pytest
from reads_in_memory import build_reads

from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.genome import encode_bases
from peakdriver.peaks.calling import call_peaks, call_sites
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.trials import find_nearest_site

GENOME = Contigs(["chr1"], np.array([1_000_000]))
LANDSCAPE = simulate_landscape(GENOME, altered=0)
SITES = draw_spaced_sites(GENOME, 30)


def append_fragments(library, starts, contigs=GENOME):
    rng = np.random.default_rng(2)
    return Library(
        contigs,
        np.append(library.starts, starts),
        np.append(library.lengths, rng.gamma(25, 8, len(starts)).astype(np.int32)),
        np.append(library.reverse, rng.random(len(starts)) < 0.5),
        library.read_length,
    )


def test_pairs_without_a_footprint_give_one_call_for_each_site():
    library = simulate_library(
        LANDSCAPE, background=15_000, sites=SITES, site_reads=300, footprint=0
    )
    assert len(call_sites(build_reads(library, paired=True))) == pytest.approx(len(SITES), abs=2)


def test_shoulders_of_strong_sites_are_no_sites_but_a_weak_site_elsewhere_is():
    rng, weak_sites = np.random.default_rng(1), SITES[:-1] + 8000
    site_reads = np.append(np.full(len(SITES), 800), np.full(len(weak_sites), 30))
    library = simulate_library(
        LANDSCAPE, background=8000, sites=np.append(SITES, weak_sites), site_reads=site_reads
    )
    shoulders = rng.laplace(np.repeat(SITES, 200) - 100, 500).astype(np.int64)
    positions = call_sites(build_reads(append_fragments(library, shoulders)))["position"].to_numpy()
    distances = find_nearest_site(positions, SITES)[1]
    assert np.count_nonzero((distances > 100) & (distances < 1500)) <= 2
    assert np.mean(find_nearest_site(weak_sites, positions)[1] < 50) >= 0.95


@pytest.mark.parametrize(("name", "width"), [("other", 220_000), ("dm6_2L", 900_000)])
def test_a_spike_in_with_most_reads_is_an_outlier_contig(name, width):
    contigs = Contigs(["chr1", name], np.array([1_000_000, 1_000_000]))
    library = simulate_library(LANDSCAPE, background=10_000, duplicates=0)
    starts = to_locus(1, np.random.default_rng(1).integers(width, size=20_000))
    chip, _ = make_fragments([[build_reads(append_fragments(library, starts, contigs))]])
    assert [chip.contigs.names[index] for index in chip.outlier_contigs] == [name]


def test_one_locus_with_most_fragments_gives_a_warning(tmp_path):
    library = simulate_library(LANDSCAPE, background=2000)
    starts = np.random.default_rng(1).integers(500_000, 506_000, 3000)
    append_fragments(library, starts).write_bed(tmp_path / "a.bedpe", paired=True)
    checks = {check["name"]: check for check in call_peaks(tmp_path / "a.bedpe").qc["checks"]}
    assert checks["locus_concentration"]["verdict"] == "warn"
    assert "chr1:50" in checks["locus_concentration"]["cause"]


@pytest.mark.slow
def test_known_sites_are_listed_in_a_sample_of_regions(tmp_path):
    genome = simulate_genome(contigs=1, genes=3)
    centres = draw_spaced_sites(genome.contigs, 40)
    for centre in centres:
        genome.sequences[0][centre - 5 : centre + 6] = encode_bases("CCAGCAGGGGG")
    genome.write_fasta(tmp_path / "genome.fa")
    library = simulate_library(
        simulate_landscape(genome.contigs), background=8000, sites=centres, site_reads=80
    )
    library.write_bed(tmp_path / "a.bed")
    options = {"fasta": tmp_path / "genome.fa", "shape": "regions", "find_motifs": False}
    known_sites = call_peaks(tmp_path / "a.bed", known_sites="CCRSYAGGGGG", **options).known_sites
    assert set(centres - 5) <= set(known_sites.query("enrichment > 5")["start"])
