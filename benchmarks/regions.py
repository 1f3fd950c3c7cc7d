"""Regions and domains, against MACS3 and epic2: the figures of docs/benchmarks/regions.md.

    python benchmarks/regions.py SCRATCH [--data DATA] [--epic2 PROGRAM]

The other callers' results are kept in SCRATCH, and used again.
"""

import argparse
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from peakdriver.config.peaks import PeakSettings
from peakdriver.genomics.intervals import Intervals, sum_interval_lengths
from peakdriver.io.alignments import read_alignments
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.peaks.calling import call_peaks
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.pipeline import fit_sample
from peakdriver.simulate.reads import simulate_landscape, simulate_library
from peakdriver.simulate.regions import (
    count_shared_bases,
    plant_marks,
    score_intervals,
    simulate_marked_library,
)

BASES = 30_000_000
GENOME = Contigs(["chr1"], np.array([BASES]))
MARKS = {
    "domains": {"widths": (5000, 250_000), "folds": (2, 5), "genome_fraction": 0.25},
    "regions": {"widths": (400, 4000), "folds": (4, 40), "genome_fraction": 0.02},
}
K562 = "assays/k562_histones/{}.frag.bed.gz"
# Each sample's reads, its control, and the bases that they span.
SAMPLES = {
    "CTCF": ("chip/human_ctcf.bed.gz", "chip/human_input.bed.gz", None),
    "mouse CTCF": ("chip/mouse_ctcf.bed.gz", "chip/mouse_gfp.bed.gz", None),
    "Reb1": ("assays/reb1_exo/reb1.bed.gz", None, None),
    "CEBPB": (
        "assays/cebpb_znf143/cebpb_rep1.bed.gz",
        "assays/cebpb_znf143/cebpb_control.bed.gz",
        None,
    ),
    "ZNF143": ("assays/cebpb_znf143/znf143.frag.bed.gz", None, None),
    "GAF": ("assays/fly/gaf.bed.gz", "assays/fly/input.bed.gz", None),
    "ER": ("assays/er/BT474_ER_1.bed.gz", None, None),
    "yeast H3K4me3": ("assays/yeast_h3k4me3/wt_rep1.bed.gz", None, None),
    "H3K4me3": (K562.format("H3K4me3"), K562.format("Input"), 2.5e6),
    "ATAC": ("assays/atac/atac.frag.bed.gz", None, 13.3e6),
    "CUT&RUN": ("assays/fly/cutrun_a.frag.bed.gz", None, 2e6),
    "H3K27me3": (K562.format("H3K27me3"), K562.format("Input"), 2.5e6),
    "H3K36me3": (K562.format("H3K36me3"), K562.format("Input"), 2.5e6),
}
INPUTS = [
    K562.format("Input"),
    "chip/human_input.bed.gz",
    "chip/mouse_gfp.bed.gz",
    "assays/ecoli/A_rep1_input.frag.bed.gz",
    "assays/cebpb_znf143/cebpb_control.bed.gz",
    "assays/fly/input.bed.gz",
]


def convert_to_loci(table: pd.DataFrame, contigs: Contigs) -> Intervals:
    """The first three columns of a table."""
    contig = contigs.get_index(table.iloc[:, 0].astype(str))
    return tuple(to_locus(contig, table.iloc[:, edge].to_numpy()) for edge in (1, 2))


def run_macs3(
    chip: Path, control: Path | None, bases: float, directory: Path, *, broad: bool
) -> pd.DataFrame:
    peaks = directory / f"NA_peaks.{'broad' if broad else 'narrow'}Peak"
    if not peaks.exists():
        command = ["macs3", "callpeak", "-t", chip, "-g", str(int(bases)), "--outdir", directory]
        if "frag" in chip.name:
            command += ["-f", "BEDPE"]
        else:
            command += ["-f", "BED", "--nomodel", "--extsize", "200"]
        command += ["-c", control] if control else []
        subprocess.run(command + ["--broad"] * broad, check=True, capture_output=True)
    return pd.read_csv(peaks, sep="\t", header=None)


def run_epic2(program: str, chip: Path, control: Path, directory: Path) -> pd.DataFrame:
    peaks, sizes = directory / "epic2.tsv", directory / "sizes.txt"
    if not peaks.exists():
        sizes.write_text(f"chr1\t{BASES}\n")
        command = [program, "-t", chip, "-c", control, "--chromsizes", sizes, "--output", peaks]
        command += ["--effective-genome-fraction", "0.99", "--fragment-size", "200"]
        subprocess.run(command, check=True, capture_output=True)
    return pd.read_csv(peaks, sep="\t")


def score_simulations(scratch: Path, epic2: str | None) -> pd.DataFrame:
    rows = []
    landscape = simulate_landscape(GENOME, block=500_000, altered=0.3, pileups=30)
    for shape, settings in MARKS.items():
        marks = plant_marks(GENOME, **settings)
        for per_kb in (7, 20, 60):
            directory, fragments = scratch / f"{shape}_{per_kb}", per_kb * BASES // 1000
            chip, control = directory / "chip.bed", directory / "input.bed"
            simulate_marked_library(landscape, marks, fragments=fragments).write_bed(chip)
            simulate_library(landscape, background=fragments, seed=2).write_bed(control)
            peaks = call_peaks(chip, control=control)
            calls = {
                f"peakdriver ({peaks.qc['shape']})": peaks.regions,
                "MACS3": run_macs3(chip, control, BASES, directory, broad=False),
                "MACS3 --broad": run_macs3(chip, control, BASES, directory, broad=True),
            }
            if epic2:
                calls["epic2"] = run_epic2(epic2, chip, control, directory)
            for caller, table in calls.items():
                score = score_intervals(convert_to_loci(table, GENOME), (marks.starts, marks.ends))
                rows.append({"truth": shape, "per kb": per_kb, "caller": caller} | score._asdict())
    return pd.DataFrame(rows)


def score_real_samples(scratch: Path, data: Path) -> pd.DataFrame:
    rows, domains = [], []
    for name, (reads, control, bases) in SAMPLES.items():
        chip, control = data / reads, control and data / control
        peaks = call_peaks(chip, control=control)
        shape, contigs = peaks.qc["shape"], peaks.fragments.contigs
        intervals = convert_to_loci(peaks.regions, contigs)
        row = {"sample": name, "shape": shape, "focus": peaks.qc["shape_evidence"]["focus"]}
        row |= {"calls": peaks.qc[shape], "kb": sum_interval_lengths(intervals) // 1000}
        if bases:
            broad = name in ("H3K27me3", "H3K36me3")
            macs = run_macs3(chip, control, bases, scratch / name, broad=broad)
            row |= {
                "MACS3": len(macs),
                "its kb": sum_interval_lengths(convert_to_loci(macs, contigs)) // 1000,
            }
            score = score_intervals(
                intervals, convert_to_loci(macs[macs[8] >= macs[8].median()], contigs)
            )
            row |= {"its stronger half": score.recall, "calls each": score.calls_per_interval}
            domains += [intervals] * broad
        rows.append(row)
    shared_fraction = count_shared_bases(*domains) / min(map(sum_interval_lengths, domains))
    print(f"The two broad marks share {shared_fraction:.1%} of the bases of the smaller.")
    return pd.DataFrame(rows)


def count_null_calls(path: Path) -> dict[str, int]:
    """Calls of each shape in a random half of an input, with the other half as its control."""
    reads = read_alignments(path)
    in_first_half = np.random.default_rng(1).random(len(reads)) < 0.5
    one, other = (
        replace(reads, loci=reads.loci[half], codes=reads.codes[half])
        for half in (in_first_half, ~in_first_half)
    )
    fragments = make_fragments([[one]], [other])
    return {
        shape: len(fit_sample(*fragments, PeakSettings(shape=shape)).select_peaks(0.05))
        for shape in ("sites", *MARKS)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--epic2", default=shutil.which("epic2"))
    options = parser.parse_args()
    print(score_simulations(options.scratch, options.epic2).round(3).to_string(index=False))
    if options.data:
        halves = [{"input": name} | count_null_calls(options.data / name) for name in INPUTS]
        for table in (score_real_samples(options.scratch, options.data), pd.DataFrame(halves)):
            print(table.round(2).to_string(index=False, na_rep=""))


if __name__ == "__main__":
    main()
