"""Compare where peakdriver, MACS3 and SPP place sites on the same real and simulated reads.

python benchmarks/placement.py DIRECTORY [--real-data DIRECTORY] [--macs3 PATH] [--rscript PATH]
"""

import argparse
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from measure import measure, run_workflow

from peakdriver.io.bed.regions import read_bed
from peakdriver.io.tables import read_result
from peakdriver.simulate.trials import measure_disagreement, score_against_motifs, simulate_trial

SPLIT_COUNT = 4
SIZE = {"length": 100_000_000, "background": 600_000, "singles": 3000, "pairs": 750, "pileups": 200}
SIMULATIONS = {
    "single-end": {},
    "paired-end": {},
    "five times the background": {"background": 3_000_000},
    "60 bp footprint": {"footprint": 60, "fragment_length_sd": 70},
    "no sites": {"singles": 0, "pairs": 0},
}


@dataclass(frozen=True)
class Callers:
    directory: Path
    macs3: str | None
    rscript: str | None

    def run_callers(
        self, chip: Path, control: Path | None, genome_size: int
    ) -> Iterator[tuple[str, pd.DataFrame]]:
        """Each caller's sites, with its default settings."""
        paired = "bedpe" in chip.name
        sample = {"reads": str(chip)} | ({"control": str(control)} if control else {})
        run_workflow(self.directory, {"chip": {"x": sample}}, "peaks")
        yield "peakdriver", read_result(self.directory / "results/peaks/x/sites.tsv")
        for options in [[], ["--call-summits"]] if self.macs3 else []:
            command = [self.macs3, "callpeak", "-t", chip, "-f", "BEDPE" if paired else "BED"]
            command += [
                "-g",
                genome_size,
                "-n",
                "macs3",
                *options,
                *(["-c", control] if control else []),
            ]
            summits = self.directory / "macs3_summits.bed"
            summits.unlink(missing_ok=True)
            # With too few peaks for its model, MACS3 stops unless told to fall back.
            measure([*command, "--fix-bimodal"], self.directory)
            table = pd.read_csv(summits, sep="\t", names=["chrom", "position", "end", "name", "q"])
            yield " ".join(["MACS3", *options]), table
        if self.rscript and not paired:
            script, table_path = (
                Path(__file__).resolve().parent / "spp_sites.R",
                self.directory / "spp.tsv",
            )
            try:
                measure([self.rscript, script, chip, control or "-", table_path], self.directory)
                yield "SPP", pd.read_csv(table_path, sep="\t")
            except (RuntimeError, pd.errors.EmptyDataError):
                print(f"SPP gave no sites for {chip.name}")


def print_scores(title: str, scores: dict[str, dict[str, float]]) -> None:
    print(
        f"\n{title}\n{pd.DataFrame.from_dict(scores, orient='index').round(3).to_string(na_rep='')}"
    )


def compare_on_real_reads(callers: Callers, data: Path) -> None:
    centres = read_bed(data / "human_ctcf_bound_motifs.bed")["centre"].to_numpy()
    for suffix in ("bed.gz", "bedpe.gz"):
        calls = callers.run_callers(
            data / f"human_ctcf.{suffix}", data / f"human_input.{suffix}", 52_000_000
        )
        scores = {name: score_against_motifs(sites, centres) for name, sites in calls}
        print_scores(f"Human CTCF ({suffix}) against {len(centres)} bound motifs", scores)

    reads = pd.read_csv(data / "mouse_ctcf.bed.gz", sep="\t", header=None)
    tables = []
    for seed in range(SPLIT_COUNT):
        in_first_half, halves = np.random.default_rng(seed).random(len(reads)) < 0.5, []
        for rows in (in_first_half, ~in_first_half):
            reads[rows].to_csv(callers.directory / "half.bed", sep="\t", header=False, index=False)
            halves.append(
                dict(callers.run_callers(callers.directory / "half.bed", None, 130_000_000))
            )
        positions = [[np.sort(half[name]["position"]) for half in halves] for name in halves[0]]
        tables.append(pd.DataFrame(measure_disagreement(*positions), list(halves[0])))
    mean = pd.concat(tables).groupby(level=0, sort=False).mean()
    print_scores(
        f"Mouse CTCF in random halves, mean of {SPLIT_COUNT} splits", mean.to_dict("index")
    )


def compare_on_simulations(callers: Callers) -> None:
    for name, options in SIMULATIONS.items():
        trial, paired = simulate_trial(**SIZE | options), name == "paired-end"
        chip, control = (
            callers.directory / f"{n}.{'bedpe' if paired else 'bed'}" for n in ("chip", "input")
        )
        trial.chip.write_bed(chip, paired=paired)
        trial.control.write_bed(control, paired=paired)
        size = int(trial.chip.contigs.lengths.sum())
        for control_path in [control, None] if name in ("single-end", "no sites") else [control]:
            scores = {
                caller: trial.score_calls(sites)
                for caller, sites in callers.run_callers(chip, control_path, size)
            }
            print_scores(
                f"Simulated, {name}, {'with' if control_path else 'without'} a control", scores
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="for scratch files")
    parser.add_argument("--real-data", type=Path, default=os.environ.get("PEAKDRIVER_REAL_DATA"))
    parser.add_argument("--macs3", default=shutil.which("macs3"))
    parser.add_argument("--rscript", default=shutil.which("Rscript"), help="with spp installed")
    arguments = parser.parse_args()
    arguments.directory.mkdir(parents=True, exist_ok=True)
    callers = Callers(arguments.directory.resolve(), arguments.macs3, arguments.rscript)
    if arguments.real_data:
        compare_on_real_reads(callers, arguments.real_data.resolve() / "chip")
    compare_on_simulations(callers)


if __name__ == "__main__":
    main()
