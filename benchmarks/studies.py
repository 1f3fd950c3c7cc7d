"""The figures of docs/benchmarks/studies.md: `python benchmarks/studies.py PART DIRECTORY`.

`accuracy` and `speed` need macs3, featureCounts, and Rscript with DESeq2 and edgeR. `tamoxifen`
reads $PEAKDRIVER_REAL_DATA.
"""

import argparse
import os
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from measure import Cost, measure, read_jobs, run_workflow

from peakdriver.config.studies import LibraryRow
from peakdriver.io.contigs import Contigs
from peakdriver.io.tables import read_result
from peakdriver.simulate.nuisance_reads import GENOME_LENGTH, PEAK_TYPES, Protocol
from peakdriver.simulate.nuisance_trials import NUISANCES, Nuisance, Tally
from peakdriver.simulate.reads import draw_spaced_sites, simulate_landscape, simulate_library
from peakdriver.simulate.study_trials import (
    CONDITIONS,
    DESIGN,
    CountedStudy,
    SimulatedStudy,
    count_simulated_study,
    simulate_batched_study,
)
from peakdriver.studies.changes import estimate_changes, tabulate_changes
from peakdriver.studies.formulas import parse_design

FDR = 0.05
PEERS = ("DESeq2", "edgeR")
# 20 M reads stand for a human genome with 40,000 sites; fewer for a part of it.
BASES_PER_READ = 150
READS_PER_SITE = 500


def count_with_peers(directory: Path, names: list[str], *options: object) -> list[Cost]:
    """Call the pooled BAM files `names` with MACS3's `options`, and count with featureCounts."""
    paths = [f"{name}.bam" for name in names]
    command = ["macs3", "callpeak", "-t", *paths, "-n", "pool", "--nomodel", "--extsize", 200]
    calling_cost = measure([*command, *options], directory)
    peaks = pd.read_csv(next(directory.glob("pool_peaks.*Peak")), sep="\t", header=None)
    columns = {"GeneID": peaks[3], "Chr": peaks[0], "Start": peaks[1] + 1, "End": peaks[2]}
    pd.DataFrame(columns).assign(Strand="+").to_csv(directory / "peaks.saf", sep="\t", index=False)
    command = ["featureCounts", "-T", 2, "-F", "SAF", "-a", "peaks.saf", "-o", "counts.txt"]
    return [calling_cost, measure([*command, *paths], directory)]


def test_with_peers(methods: tuple[str, ...], directories: list[Path]) -> Cost:
    """Run studies_peers.R's `methods` in each of `directories`."""
    script = Path(__file__).resolve().with_name("studies_peers.R")
    return measure(["Rscript", script, ",".join(methods), *directories], directories[0])


def write_for_peers(study: SimulatedStudy, directory: Path) -> None:
    """Write `study` without its PCR duplicates, which favours the peers."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, library in study.libraries.items():
        molecules = [library.starts, library.lengths, library.reverse]
        starts, lengths, reverse = np.unique(molecules, axis=1)
        distinct = replace(library, starts=starts, lengths=lengths, reverse=reverse.astype(bool))
        distinct.write_bam(directory / f"{name}.bam")
    metadata = pd.DataFrame([row.metadata for row in study.rows.values()])
    metadata.to_csv(directory / "libraries.csv", index=False)


def score_contrasts(study: SimulatedStudy, counted: CountedStudy) -> list[Tally]:
    """Score B and C against A."""
    tallies = []
    for condition in CONDITIONS[1:]:
        sites = counted.test_contrast(["condition", condition, "A"]).sites
        tallies.append(study.score_calls(sites[sites["q"] <= FDR], condition))
    return tallies


def format_tallies(tallies: list[Tally]) -> str:
    """Return the sensitivity and the false discovery proportion over all `tallies`."""
    total = Tally(*np.sum(tallies, axis=0))
    missed_count = total.planted_count - total.found_count
    return (
        f"found {total.found_count / total.planted_count:.1%} (missed {missed_count} of "
        f"{total.planted_count}), false {total.false_count / max(total.call_count, 1):.1%} "
        f"({total.false_count})"
    )


def run_accuracy(options: argparse.Namespace) -> None:
    """Score calls beside the peers', and the flags of clean and relabelled studies."""
    tallies, studies, flag_counts = defaultdict(list), {}, np.zeros(4, int)
    protocol = Protocol(depth=options.depth)
    for shape in PEAK_TYPES:
        for seed in options.seeds:
            study = simulate_batched_study(
                shape,
                changed_fraction=0.2,
                nuisance=Nuisance(protocol, protocol),
                replicate_count=options.replicates,
                seed=seed,
            )
            counted = count_simulated_study(study)
            tallies[shape, "peakdriver"] += score_contrasts(study, counted)
            relabellings = [{}, {"A1": "B"}, {"A2": "C", "C1": "A"}]
            flag_counts += [1] + [
                set(counted.relabel(**labels).tabulate().summary["flags"]) == set(labels)
                for labels in relabellings
            ]
            directory = options.directory / f"{shape}_{seed}"
            write_for_peers(study, directory)
            macs_options = ["-g", GENOME_LENGTH, "--keep-dup", "all"]
            macs_options += {"domains": ["--broad", "--nolambda"]}.get(shape, [])
            count_with_peers(directory, list(study.rows), *macs_options)
            studies[shape, directory] = replace(study, libraries={})
    test_with_peers(PEERS, [directory for _, directory in studies])
    for (shape, directory), study in studies.items():
        for peer in PEERS:
            for condition in CONDITIONS[1:]:
                table = read_result(directory / f"{peer}_{condition}.tsv")
                tallies[shape, peer].append(study.score_calls(table[table["q"] <= FDR], condition))
    for key in sorted(tallies):
        print(*key, format_tallies(tallies[key]))
    print("studies; exactly the right flags if clean, with one wrong label, with two:", flag_counts)


def run_null(options: argparse.Namespace) -> None:
    """Count the studies without a change that call anything, or flag a library."""
    outcomes = []
    for shape in PEAK_TYPES:
        for seed in options.seeds:
            study = simulate_batched_study(
                shape, changed_fraction=0, replicate_count=options.replicates, seed=seed
            )
            counted = count_simulated_study(study)
            has_calls = [
                (counted.test_contrast(terms).sites["change"] != "none").any()
                for terms in (["condition", "B", "A"], ["condition", "C", "A"], ["condition"])
            ]
            outcomes.append([*has_calls, any(has_calls), bool(counted.tabulate().summary["flags"])])
    print(f"of {len(outcomes)}; B, C, any level, any of these, flags:", np.sum(outcomes, axis=0))


def run_nuisances(options: argparse.Namespace) -> None:
    """Give condition B each technical difference, with the peak types in rotation."""
    for index, (name, nuisance) in enumerate(NUISANCES.items()):
        tallies, flag_count = [], 0
        for seed in options.seeds:
            shape = list(PEAK_TYPES)[(index + seed) % len(PEAK_TYPES)]
            study = simulate_batched_study(
                shape,
                changed_fraction=0.2,
                nuisance=nuisance,
                replicate_count=options.replicates,
                seed=seed,
            )
            counted = count_simulated_study(study)
            tallies += score_contrasts(study, counted)
            flag_count += len(counted.tabulate().summary["flags"])
        print(f"{name}: {format_tallies(tallies)}, {flag_count} flags", flush=True)


def run_tamoxifen(_: argparse.Namespace) -> None:
    """Fit ~ Tissue + Condition to DiffBind's counts, as it scales them: by library size."""
    directory = Path(os.environ["PEAKDRIVER_REAL_DATA"], "assays/er")
    sheet = read_result(directory / "tamoxifen_samples.tsv")
    table = read_result(directory / "tamoxifen_counts_and_result.tsv.gz")
    metadata = sheet.set_index("ID")[["Tissue", "Condition"]].to_dict("index")
    rows = {name: LibraryRow([], [], [], None, values) for name, values in metadata.items()}
    design = parse_design("~ Tissue + Condition", rows, "tamoxifen")
    (comparison,) = design.build_comparisons(["Condition", "Resistant", "Responsive"])
    counts = table[sheet["ID"]].to_numpy()
    exposure = np.tile(sheet["Reads"] / sheet["Reads"].mean(), (len(table), 1))
    ours = tabulate_changes(estimate_changes(counts, 0 * counts, exposure, comparison.design))
    print("correlation of fold changes:", ours["log2_fold"].corr(table["fold"]))
    print(pd.crosstab(ours["q"] <= FDR, table["padj"] <= FDR))
    is_different = (ours["q"] <= FDR) != (table["padj"] <= FDR)
    print(
        ours.join(table["padj"])[is_different].groupby(ours["q"] <= FDR)[["q", "padj"]].describe()
    )


def write_timed_study(directory: Path, library_count: int, read_count: int) -> None:
    """Write `library_count` BAM files of `read_count` reads, and then libraries.csv."""
    directory.mkdir(parents=True, exist_ok=True)
    genome_length, site_count = BASES_PER_READ * read_count, read_count // READS_PER_SITE
    contigs = Contigs([f"chr{index + 1}" for index in range(20)], np.full(20, genome_length // 20))
    rng, landscape = np.random.default_rng(1), simulate_landscape(contigs, seed=1)
    sites = draw_spaced_sites(contigs, site_count, seed=1)
    strengths = rng.gamma(2, 25, site_count) * 3.0 ** rng.choice([-1, *8 * [0], 1], (3, site_count))
    rows = []
    for index in range(library_count):
        name, batch, condition = f"library{index}", f"b{index // 3 % 2}", CONDITIONS[index % 3]
        rows.append(
            {"library": name, "reads": f"{name}.bam", "batch": batch, "condition": condition}
        )
        site_reads = rng.poisson(strengths[index % 3] * rng.lognormal(0, 0.15, site_count))
        background = read_count - site_reads.sum()
        simulate_library(
            landscape, background=background, sites=sites, site_reads=site_reads, seed=index
        ).write_bam(directory / f"{name}.bam")
    pd.DataFrame(rows).to_csv(directory / "libraries.csv", index=False)


def run_speed(options: argparse.Namespace) -> None:
    """Time the workflow and the peers on two cores, from BAM files to tested contrasts."""
    directory, read_count = options.directory, round(options.reads * 1e6)
    if not (directory / "libraries.csv").exists():
        # In another process, or its memory would count towards the commands that this one starts.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_timed_study, directory, 3 * options.replicates, read_count).result()
    contrasts = {condition: ["condition", condition, "A"] for condition in CONDITIONS[1:]}
    study = {"libraries": "libraries.csv", "design": DESIGN, "contrasts": contrasts}
    print("peakdriver", run_workflow(directory, {"studies": {"timed": study}}, "peaks"))
    jobs = pd.DataFrame(map(vars, (costs := read_jobs(directory)).values()))
    rules = [name.split("/")[-1] if "reads/" not in name else "read_alignments" for name in costs]
    print(jobs.groupby(rules).agg({"seconds": "sum", "megabytes": "max"}), flush=True)
    if not options.no_peers:
        names = pd.read_csv(directory / "libraries.csv")["library"].tolist()
        peer_costs = count_with_peers(directory, names, "-g", BASES_PER_READ * read_count)
        print("MACS3, featureCounts, DESeq2", *peer_costs, test_with_peers(PEERS[:1], [directory]))


PARTS = {
    "accuracy": run_accuracy,
    "null": run_null,
    "nuisances": run_nuisances,
    "tamoxifen": run_tamoxifen,
    "speed": run_speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=PARTS)
    parser.add_argument("directory", type=lambda path: Path(path).resolve())
    parser.add_argument("--seeds", type=int, nargs="+", default=range(1, 11))
    parser.add_argument("--replicates", type=int, default=4, help="libraries in each condition")
    parser.add_argument("--depth", type=float, default=1, help="a factor of reads, for accuracy")
    parser.add_argument("--reads", type=float, default=20, help="millions in a library, for speed")
    parser.add_argument("--no-peers", action="store_true", help="time peakdriver alone")
    arguments = parser.parse_args()
    PARTS[arguments.part](arguments)
