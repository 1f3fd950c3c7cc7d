"""Measure sites from ChIP-exo and on motifs, the agreement of halves, and what motifs cost.

python benchmarks/motifs.py DIRECTORY [--real-data DIRECTORY] [--parts real halves simulated speed]
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
from placement import print_scores

from peakdriver.io.alignments import read_alignments
from peakdriver.io.contigs import to_locus
from peakdriver.peaks.calling import call_peaks, call_sites
from peakdriver.simulate.motifs import build_degenerate_matrix, simulate_motif_trial
from peakdriver.simulate.trials import (
    compute_on_motif_fraction,
    compute_overlap_fraction,
    convert_calls_to_loci,
    score_against_motifs,
)

HG38 = "cebpb_znf143/hg38_chr19.rebuilt.fa.gz"
# Under assays/: the replicates, the control and the genome.
FACTORS = {
    "reb1": (["reb1_exo/reb1.bed.gz"], [], "reb1_exo/sacCer3.fa.gz"),
    "cebpb": (
        ["cebpb_znf143/cebpb_rep1.bed.gz", "cebpb_znf143/cebpb_rep2.bed.gz"],
        ["cebpb_znf143/cebpb_control.bed.gz"],
        HG38,
    ),
    "znf143": (["cebpb_znf143/znf143.frag.bed.gz"], [], HG38),
    "gaf": (["fly/gaf.bed.gz"], ["fly/input.bed.gz"], "fly/dm6.small.fa.gz"),
}
HALVED = [
    *(f"assays/{reads[0]}" for reads, _, _ in FACTORS.values()),
    "assays/er/BT474_ER_1.bed.gz",
    "assays/er/MCF7_ER_1.bed.gz",
    "chip/human_ctcf.bed.gz",
    "chip/human_ctcf.bedpe.gz",
    "chip/mouse_ctcf.bed.gz",
]
SIMULATIONS = {
    "single-end": {},
    "paired-end": {},
    "two motifs": {"matrices": [build_degenerate_matrix(), build_degenerate_matrix("ATGACTCAGCA")]},
    "a weaker motif": {"matrices": [build_degenerate_matrix(certainty=0.78)]},
    "19 bp off centre": {"offset": 19},
}
SEEDS = (11, 12, 13)


def measure_real_motifs(directory: Path) -> None:
    scores = {}
    for factor, (reads, control, fasta) in FACTORS.items():
        paths, controls = ([directory / name for name in names] for names in (reads, control))
        peaks = call_peaks(paths, control=controls, fasta=directory / fasta)
        print(f"\n{factor}\n{peaks.motifs.to_string(index=False)}")
        if (bound := paths[0].with_name(f"{factor}_bound_motifs.bed")).is_file():
            table, contigs = pd.read_csv(bound, sep="\t", header=None), peaks.fragments.contigs
            centres = to_locus(contigs.get_index(table[0]), table[1].to_numpy())
            by_reads = call_peaks(paths, control=controls).sites
            scores[factor] = score_against_motifs(convert_calls_to_loci(by_reads, contigs), centres)
            positions = convert_calls_to_loci(peaks.sites, contigs)["position"].to_numpy()
            strands = np.where(table[5] == "+", 1, -1)
            scores[factor]["within_1_with_fasta"] = compute_on_motif_fraction(
                positions, centres, strands
            )
    print_scores("Against the bound motifs, from reads alone", scores)


def measure_halves(data: Path) -> None:
    scores = {}
    for name in HALVED:
        reads, fractions = read_alignments(data / name), []
        for seed in SEEDS:
            in_first_half = np.random.default_rng(seed).random(len(reads)) < 0.5
            halves = [
                replace(reads, loci=reads.loci[rows], codes=reads.codes[rows])
                for rows in (in_first_half, ~in_first_half)
            ]
            sites = [
                convert_calls_to_loci(call_sites([half], shape="sites"), reads.contigs)
                for half in halves
            ]
            fractions.append(compute_overlap_fraction(*sites))
        scores[name] = {"mean": float(np.mean(fractions)), "min": min(fractions)}
    print_scores(f"Shared sites whose intervals overlap, in {len(SEEDS)} random splits", scores)


def measure_simulations(directory: Path) -> None:
    scores = {}
    for name, options in SIMULATIONS.items():
        runs, paired = [], name == "paired-end"
        reads = directory / ("chip.bedpe" if paired else "chip.bed")
        for seed in SEEDS:
            trial = simulate_motif_trial(seed=seed, **options)
            trial.genome.write_fasta(directory / "genome.fa")
            trial.chip.write_bed(reads, paired=paired)
            runs.append(trial.score_calls(call_peaks(reads, fasta=directory / "genome.fa").sites))
        scores[name] = pd.DataFrame(runs).mean().to_dict()
    print_scores(f"Simulated, mean of {len(SEEDS)} seeds", scores)


def measure_speed(directory: Path) -> None:
    """An indexed FASTA is read only around the sites, so the genome's size hardly matters."""
    trial = simulate_motif_trial(singles=38_000, pairs=1000, spacing=3000)
    trial.genome.write_fasta(directory / "large.fa")
    pysam.faidx(str(directory / "large.fa"))
    trial.chip.write_bed(directory / "large.bed")
    trial.control.write_bed(directory / "large_input.bed")
    files = {"control": directory / "large_input.bed", "fasta": directory / "large.fa"}
    for find_motifs in (False, True):
        started = time.process_time()
        peaks = call_peaks(directory / "large.bed", **files, find_motifs=find_motifs)
        seconds = time.process_time() - started
        print(f"find_motifs={find_motifs}: {len(peaks.sites):,} sites, {seconds:.1f} s of CPU")


def main() -> None:
    parts = ["real", "halves", "simulated", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="for scratch files")
    parser.add_argument("--real-data", type=Path, default=os.environ.get("PEAKDRIVER_REAL_DATA"))
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    if arguments.real_data and "real" in arguments.parts:
        measure_real_motifs(arguments.real_data / "assays")
    if arguments.real_data and "halves" in arguments.parts:
        measure_halves(arguments.real_data)
    if "simulated" in arguments.parts:
        measure_simulations(arguments.directory)
    if "speed" in arguments.parts:
        measure_speed(arguments.directory)


if __name__ == "__main__":
    main()
