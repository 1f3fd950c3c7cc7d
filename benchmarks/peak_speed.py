"""Time peak calling against MACS3 on full-size simulated reads.

python benchmarks/peak_speed.py DIRECTORY [--macs3 PATH] [--real-data DATA] [--cases bam motifs ...]
"""

import argparse
import shutil
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pysam
from measure import PEAKDRIVER, Cost, measure, print_jobs, run_workflow

from peakdriver.io.contigs import Contigs
from peakdriver.io.json_files import read_json
from peakdriver.simulate.genome import SimulatedGenome
from peakdriver.simulate.motifs import build_degenerate_matrix, plant_motifs
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.regions import plant_marks, simulate_marked_library

GENOME, READS, SITES = 3_000_000_000, 20_000_000, 40_000
# Duplicates make up the rest of a library.
DISTINCT = 6 / 7


@dataclass(frozen=True)
class Case:
    """Files under DIRECTORY, and MACS3's options for them, if it is to be run."""

    chip: str
    control: str
    macs3: str | None
    fasta: str | None = None


CASES = {
    "bam": Case("bam/chip.bam", "bam/input.bam", "-f BAM --call-summits"),
    "motifs": Case("bam/chip.bam", "bam/input.bam", "-f BAM --call-summits", "genome.fa"),
    "unindexed": Case("bam/chip.bam", "bam/input.bam", "-f BAM --call-summits", "unindexed.fa"),
    "domains": Case("domains/chip.bam", "bam/input.bam", "-f BAM --broad"),
    "paired": Case("paired/chip.bam", "paired/input.bam", "-f BAMPE --call-summits"),
    "bed": Case("bed/chip.bed.gz", "bed/input.bed.gz", "-f BED --call-summits"),
    "cram": Case("cram/chip.cram", "cram/input.cram", None, "genome.fa"),
    # MACS3 would need far more than 20 GB for these.
    "contigs": Case("contigs/chip.bam", "contigs/input.bam", None),
    "tenfold": Case("tenfold/chip.bam", "tenfold/input.bam", "-f BAM --call-summits"),
}


def make_contigs(count: int = 24, size: int = GENOME) -> Contigs:
    return Contigs([f"chr{i + 1}" for i in range(count)], np.full(count, size // count))


def simulate_reads(contigs: Contigs, kind: str, *, depth: float = 1) -> Library:
    """An input, or a ChIP of sites, regions or domains. A smaller genome gets fewer of each."""
    genome_fraction = contigs.lengths.sum() / GENOME
    landscape = simulate_landscape(contigs, block=1_000_000, pileups=round(300 * genome_fraction))
    fragments, count = READS * genome_fraction * depth * DISTINCT, round(SITES * genome_fraction)
    if kind == "input":
        return simulate_library(landscape, background=round(fragments))
    if kind == "sites":
        strengths = np.random.default_rng(2).gamma(1.5, 33, count)
        reads = np.random.default_rng(1).poisson(strengths * depth)
        background, sites = round(fragments - reads.sum()), draw_spaced_sites(contigs, count)
        return simulate_library(
            landscape, background=background, sites=sites, site_reads=reads, seed=2
        )
    if kind == "regions":
        marks = plant_marks(contigs, widths=(500, 3000), folds=(8, 60), genome_fraction=0.015)
    else:
        marks = plant_marks(contigs, widths=(10_000, 500_000), folds=(3, 8), genome_fraction=0.15)
    return simulate_marked_library(landscape, marks, fragments=round(fragments), seed=2)


def write_reads(path: Path) -> None:
    form = path.parent.name
    kind = "input" if path.name.startswith("input") else "domains" if form == "domains" else "sites"
    contigs = make_contigs(300_000 if form == "contigs" else 24)
    library = simulate_reads(contigs, kind, depth={"paired": 0.5, "tenfold": 10}.get(form, 1))
    if form == "bed":
        library.write_bed(path)
    elif form == "cram":
        bam = path.with_suffix(".bam")
        library.write_bam(bam)
        # The simulated bases are random, so they are stored whole and not against a reference.
        pysam.view("-O", "cram,no_ref=1", "-o", str(path), str(bam), catch_stdout=False)
        bam.unlink()
    else:
        library.write_bam(path, paired=form == "paired")


def write_genome(path: Path, contigs: Contigs) -> None:
    """Random bases, with an index and a motif under 60% of the sites."""
    rng = np.random.default_rng(3)
    sequences = [rng.integers(0, 4, length, np.uint8) for length in contigs.lengths]
    genome = SimulatedGenome(contigs, sequences, pd.DataFrame())
    sites = draw_spaced_sites(contigs, round(SITES * contigs.lengths.sum() / GENOME))
    bound = sites[rng.random(len(sites)) < 0.6]
    plant_motifs(genome, build_degenerate_matrix(), bound, rng.choice([1, -1], len(bound)))
    genome.write_fasta(path)
    pysam.faidx(str(path))


def prepare_inputs(directory: Path, case: Case) -> None:
    """Make the case's files, only once."""
    # In another process, or its memory would count towards the commands that this one starts.
    with ProcessPoolExecutor(1) as pool:
        for path in (directory / case.chip, directory / case.control):
            if not path.exists():
                pool.submit(write_reads, path).result()
        if case.fasta and not (directory / "genome.fa.fai").exists():
            pool.submit(write_genome, directory / "genome.fa", make_contigs()).result()
    if case.fasta and not (directory / case.fasta).exists():
        (directory / case.fasta).hardlink_to(directory / "genome.fa")


def list_commands(
    inputs: Path, directory: Path, case: Case, macs3: str | None
) -> dict[str, Callable[[], Cost]]:
    chip, control = str(inputs / case.chip), str(inputs / case.control)
    reference = {"fasta": str(inputs / case.fasta)} if case.fasta else {}
    sheet = {"chip": {"x": {"reads": chip, "control": control}}}
    call = [PEAKDRIVER, "call", chip, "--control", control, "--out", "call", "--threads", 2]
    call += [f"--{key}={path}" for key, path in reference.items()]
    options = {"control": control, "threads": 2, **reference}
    program = f"import peakdriver; peakdriver.call_peaks({chip!r}, **{options!r})"
    commands: dict[str, Callable[[], Cost]] = {
        "run": partial(run_workflow, directory, sheet, "peaks", reference=reference),
        "call": partial(measure, call, directory),
        "python": partial(measure, [sys.executable, "-c", program], directory),
        "all": partial(run_workflow, directory, sheet, "all", reference=reference),
    }
    if macs3 and case.macs3:
        command = [macs3, "callpeak", "-t", chip, "-c", control, "-g", GENOME, *case.macs3.split()]
        commands["macs3"] = partial(
            measure, [*command, "--threads", 2, "--outdir", "macs3"], directory
        )
    return commands


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="keeps the inputs between runs")
    parser.add_argument("--macs3", default=shutil.which("macs3"))
    parser.add_argument("--cases", nargs="*", choices=CASES, default=list(CASES)[:4])
    parser.add_argument("--real-data", type=Path, help="adds the small case of CTCF on chr22")
    ways = ["run", "call", "macs3", "python", "all"]
    parser.add_argument("--ways", nargs="+", choices=ways, default=ways[:3])
    parser.add_argument("--repeats", type=int, default=3, help="the fastest run is reported")
    arguments = parser.parse_args()
    inputs = arguments.directory.resolve()
    cases = {name: CASES[name] for name in arguments.cases}
    if arguments.real_data:
        reads = str(arguments.real_data.resolve() / "chip" / "human_{}.bed.gz")
        options = "-f BED --call-summits -g 5e7"
        cases["chr22"] = Case(reads.format("ctcf"), reads.format("input"), options)
    for name, case in cases.items():
        prepare_inputs(inputs, case)
        directory = inputs / "runs" / name
        directory.mkdir(parents=True, exist_ok=True)
        commands = list_commands(inputs, directory, case, arguments.macs3)
        chosen = [way for way in arguments.ways if way in commands]
        # Interleaving lets a change in the machine's load slow every command alike.
        rounds = [{way: commands[way]() for way in chosen} for _ in range(arguments.repeats)]
        costs = {way: min(one[way] for one in rounds) for way in chosen}
        print(name)
        for way, cost in costs.items():
            line = f"  {way:8} {cost.seconds:6.2f} s {cost.megabytes:6.0f} MB"
            if "macs3" in costs:
                line += f"  {cost.seconds / costs['macs3'].seconds:.2f} of MACS3"
            print(line, flush=True)
        for path in directory.rglob("qc.json"):
            quality = read_json(path)
            print(
                f"  {path.relative_to(directory)}: {quality[quality['shape']]:,} {quality['shape']}"
            )
        print_jobs(directory)


if __name__ == "__main__":
    main()
