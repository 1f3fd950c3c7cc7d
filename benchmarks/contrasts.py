"""Contrasts on simulated and real studies, beside MACS3 with DESeq2.

python benchmarks/contrasts.py DIRECTORY [--data DATA] [--parts PART ...]
"""

import argparse
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from measure import print_jobs, run_workflow

from peakdriver import call_peaks, compare_conditions
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.io.tables import read_result, write_table
from peakdriver.simulate.conditions import Design, Study, simulate_study
from peakdriver.simulate.contrast_trials import (
    compare_simulated,
    compare_study,
    score_calls,
    sequence_study,
)
from peakdriver.studies.changes import estimate_changes, tabulate_changes
from peakdriver.studies.design import build_design
from peakdriver.studies.pipeline import count_samples

CHANGES = Design(sites=2000, gained=0.1, lost=0.1, opposed=100)
GLOBAL_LOSS = Design(sites=2000, lost=0.8, fold=4)
NULL = Design(sites=500)
NULLS: dict[str, tuple[Design, dict[str, Any]]] = {
    "two a side": (replace(NULL, replicates=(2, 2)), {}),
    "three a side": (NULL, {}),
    "six a side": (replace(NULL, replicates=(6, 6)), {}),
    "fourfold depth": (replace(NULL, depth=(2, 0.5)), {}),
    "fragments of 300 and 150 bp": (replace(NULL, fragment_length=(300, 150)), {}),
    "copy number": (replace(NULL, altered=0.2), {}),
    "copy number, no controls": (replace(NULL, altered=0.2), {"controls": False}),
    "noise that differs between sites": (replace(NULL, noise_log_sd=0.5, strength=200), {}),
}
SOME = Design(gained=0.1, lost=0.1)
WIDE = replace(SOME, sites=400, spacing=25_000, width=1500, strength=200)
BROAD = replace(SOME, sites=150, spacing=100_000, width=20_000, strength=600)
DESIGNS: dict[str, tuple[Design, dict[str, Any]]] = {
    "two a side": (replace(SOME, replicates=(2, 2)), {}),
    "one against three": (replace(SOME, replicates=(1, 3)), {}),
    "pairs that differ twofold": (replace(SOME, block_noise=0.7), {"blocks": list("abcabc")}),
    "paired-end against single-end": (replace(SOME, opposed=50), {"paired": (True, False)}),
    "weak sites": (replace(SOME, strength=15), {}),
    "copy number": (replace(SOME, altered=0.2), {}),
    "60% halve": (Design(lost=0.6, fold=2), {}),
    "all fall twentyfold": (Design(lost=1, fold=20), {}),
    "regions": (WIDE, {}),
    "regions, 80% fall fourfold": (replace(WIDE, gained=0, lost=0.8, fold=4), {}),
    "domains, copy number": (replace(BROAD, altered=0.2), {}),
    "domains and background fall, spike-in": (
        replace(BROAD, gained=0, lost=1, spike_in=3000, background_follows=True),
        {},
    ),
}
FULL_SIZE = Design(
    sites=60_000, spacing=50_000, background=0.00485, gained=0.1, lost=0.1, contigs=24
)
SIDES = ("treated", "reference")
# DiffBind's default: this many bp each side of a summit.
HALF_WINDOW = 200


def run_deseq2(directory: Path, counts: np.ndarray, replicates: pd.DataFrame) -> pd.DataFrame:
    paths = [directory / f"{name}.tsv" for name in ("counts", "replicates", "deseq2")]
    write_table(pd.DataFrame(counts).add_prefix("r"), paths[0])
    write_table(replicates, paths[1])
    script = Path(__file__).with_name("contrasts_deseq2.R")
    subprocess.run(["Rscript", script, *paths], check=True, capture_output=True)
    return read_result(paths[2])


def run_macs3_and_deseq2(directory: Path, study: Study) -> pd.DataFrame:
    """Peaks of the pooled reads, counted in 400 bp round each summit, under DESeq2's scaling."""
    libraries = [library for side in (0, 1) for library in study.draw_replicates(side)]
    files = [directory / f"library_{number}.bed" for number in range(len(libraries) + 2)]
    for library, path in zip(
        [*libraries, study.draw_control(0), study.draw_control(1)], files, strict=True
    ):
        library.write_bed(path)
    command = ["macs3", "callpeak", "-t", *files[:-2], "-c", *files[-2:], "--outdir", directory]
    command += ["-g", study.contigs.lengths.sum(), "--keep-dup", "all", "--call-summits"]
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    summits = pd.read_csv(directory / "NA_summits.bed", sep="\t", header=None)
    loci = to_locus(study.contigs.get_index(summits[0]), summits[1].to_numpy())
    windows = [loci - HALF_WINDOW, loci + HALF_WINDOW]
    centres = (np.sort(library.starts + library.lengths // 2) for library in libraries)
    counts = np.hstack([np.diff(np.searchsorted(first_name, windows).T) for first_name in centres])
    treated = np.arange(len(libraries)) < study.design.replicates[0]
    table = run_deseq2(directory, counts, pd.DataFrame({"treated": treated}))
    return table.assign(chrom=summits[0], position=position_of(loci))


def try_design(design: Design, studies: int, **options: Any) -> pd.DataFrame:
    rows = []
    for seed in range(101, 101 + studies):
        study = simulate_study(design, seed=seed)
        contrast = compare_study(study, **options)
        rows.append(
            score_calls(study, contrast.sites)._asdict()
            | {"global": contrast.summary["global_shift"]["evident"]}
            | {"control_failed": contrast.summary["negative_control"]["passed"] is False}
        )
    return pd.DataFrame(rows)


def print_rows(rows: dict[str, pd.Series]) -> None:
    print(pd.DataFrame(rows).T.astype(float).round(3).to_string(), "\n", flush=True)


def compare_with_peers(directory: Path, design: Design, studies: int) -> None:
    theirs = []
    for seed in range(101, 101 + studies):
        study = simulate_study(design, seed=seed)
        theirs.append(score_calls(study, run_macs3_and_deseq2(directory, study)))
    ours = try_design(design, studies)
    print_rows({"peakdriver": ours.mean(), "MACS3 and DESeq2": pd.DataFrame(theirs).mean()})


def count_false_studies(studies: int) -> None:
    for name, (design, options) in NULLS.items():
        scores = try_design(design, studies, **options)
        print(f"{name:36} {(scores['calls'] > 0).sum():3} of {studies} call anything", flush=True)


def try_real_data(directory: Path, assays: Path) -> None:
    def call_ecoli(*names: str) -> Any:
        chip, control = (
            [assays / f"ecoli/{name}_{kind}.frag.bed.gz" for name in names]
            for kind in ("chip", "input")
        )
        return call_peaks(chip, control=control)

    for first_name, second_name in (
        ("A_rep2", "B_rep1"),
        ("B_rep1", "A_rep2"),
        ("B_rep2", "A_rep2"),
    ):
        (last,) = {"A_rep2", "B_rep1", "B_rep2"} - {first_name, second_name}
        contrast = compare_conditions(
            call_ecoli("A_rep1", first_name), call_ecoli(second_name, last)
        )
        print(f"E. coli, A_rep1 and {first_name} against the others: {contrast}")

    def replicates(pattern: str) -> Any:
        return call_peaks(sorted(assays.glob(pattern)))

    contrast = compare_conditions(*(replicates(f"yeast_h3k4me3/{n}_*") for n in ("mutant", "wt")))
    print(f"Set1 mutant: {contrast} {contrast.summary['global_shift']}")
    sites = compare_conditions(replicates("er/BT474_*"), replicates("er/MCF7_*")).sites
    known = pd.read_csv(assays / "er/galaxy_diffbind_result.bed", sep="\t", header=None)
    for start, end, fold in known[[1, 2, 8]].itertuples(index=False):
        inside = sites[sites["position"].between(start, end)]
        ours = [f"{row.log2_fold:+.2f} (q {row.q:.1g})" for row in inside.itertuples()]
        print(f"ER at {start}: DiffBind {fold:+.2f}; here {', '.join(ours)}")

    sheet = read_result(assays / "er/tamoxifen_samples.tsv")
    counts = read_result(assays / "er/tamoxifen_counts_and_result.tsv.gz")[sheet["ID"]].to_numpy()
    treated, factors = sheet["Condition"] == "Resistant", sheet["Reads"] / sheet["Reads"].mean()
    columns = {"treated": treated, "block": sheet["Tissue"], "size_factor": factors}
    theirs = run_deseq2(directory, counts, pd.DataFrame(columns))
    design = build_design(treated.tolist(), sheet["Tissue"].tolist())
    exposure = np.tile(factors, (len(counts), 1))
    ours = tabulate_changes(estimate_changes(counts, 0 * counts, exposure, design))
    called = ours["q"] < 0.05, theirs["q"] < 0.05
    print(
        f"Tamoxifen: folds correlate at {ours['log2_fold'].corr(theirs['log2_fold']):.3f}; "
        f"{called[0].sum()} calls here, {called[1].sum()} by DESeq2, "
        f"{(called[0] & called[1]).sum()} by both"
    )


def time_pairs() -> None:
    """Print the CPU time of paired contrasts of growing size, after one run to compile."""
    for pair_count in (2, 2, 5, 10, 20):
        design = replace(SOME, replicates=(pair_count, pair_count), block_noise=0.3)
        samples = sequence_study(simulate_study(design))
        start_time = time.process_time()
        counts = count_samples(samples)
        counted_time = time.process_time()
        compare_simulated(counts, samples, blocks=2 * [str(index) for index in range(pair_count)])
        print(
            f"{2 * pair_count:3} libraries: counting {counted_time - start_time:.2f} s, "
            f"testing {time.process_time() - counted_time:.2f} s"
        )


def write_full_size(directory: Path) -> None:
    study = simulate_study(FULL_SIZE)
    for side, name in enumerate(SIDES):
        for number, library in enumerate(study.draw_replicates(side), 1):
            library.write_bam(directory / f"{name}_{number}.bam")
        study.draw_control(side).write_bam(directory / f"{name}_input.bam")


def time_full_size(directory: Path) -> None:
    if not (directory / "reference_input.bam").exists():
        # In another process, or its memory would count towards the commands that this one starts.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_full_size, directory).result()
    chip = {
        name: {"reads": [f"{name}_{n}.bam" for n in (1, 2, 3)], "control": f"{name}_input.bam"}
        for name in SIDES
    }
    samples = run_workflow(directory, {"chip": chip}, "peaks")
    sheet = {"chip": chip, "contrasts": {"change": {side: side for side in SIDES}}}
    contrast = run_workflow(directory, sheet, "peaks", resume=True)
    print(f"The samples: {samples}\nThe contrast: {contrast}")
    print_jobs(directory)
    sites = read_result(directory / "results/contrasts/change/sites.tsv")
    print(f"{len(sites):,} sites: {score_calls(simulate_study(FULL_SIZE), sites)}")


def main() -> None:
    parts = ["changes", "global", "null", "designs", "real", "pairs", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="keeps the large inputs between runs")
    parser.add_argument("--data", type=Path, help="the directory of real data")
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts[:4])
    parser.add_argument("--studies", type=int, default=1, help="of each design with changes")
    parser.add_argument("--null-studies", type=int, default=10, help="of each design without")
    arguments = parser.parse_args()
    directory, studies = arguments.directory.resolve(), arguments.studies
    directory.mkdir(parents=True, exist_ok=True)
    if "real" in arguments.parts and not arguments.data:
        parser.error("the part real needs --data")
    actions = {
        "changes": lambda: compare_with_peers(directory, CHANGES, studies),
        "global": lambda: compare_with_peers(directory, GLOBAL_LOSS, studies),
        "null": lambda: count_false_studies(arguments.null_studies),
        "designs": lambda: print_rows(
            {
                name: try_design(first_name, studies, **how).mean()
                for name, (first_name, how) in DESIGNS.items()
            }
        ),
        "real": lambda: try_real_data(directory, arguments.data / "assays"),
        "pairs": time_pairs,
        "speed": lambda: time_full_size(directory),
    }
    for part in arguments.parts:
        print(part, flush=True)
        actions[part]()


if __name__ == "__main__":
    main()
