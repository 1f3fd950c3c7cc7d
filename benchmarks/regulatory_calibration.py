"""Calibration and power of the regulatory tests, on the real chr20.

Usage: python benchmarks/regulatory_calibration.py REAL_DATA
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from regulatory_studies import (
    add_kataegis,
    analyse_elements,
    draw_elements,
    draw_regulatory_cohort,
    get_contig_interval,
)
from selection_studies import FDR, World, load_real_world

from peakdriver.selection.regulatory import find_selected_elements

SEEDS = range(10)


def score_calls(table: pd.DataFrame, drivers: set[str]) -> dict[str, float]:
    called_genes = set(table.index[table["q"] < FDR])
    return {
        "% p < 0.05": 100 * (table["p"].drop(list(drivers)) < 0.05).mean(),
        "true": len(called_genes & drivers),
        "false": len(called_genes - drivers),
    }


def benchmark_simulated(world: World, *, drivers: int) -> None:
    rows = []
    for seed in SEEDS:
        study = draw_regulatory_cohort(
            world, get_contig_interval(world, "20"), seed=seed, drivers=drivers
        )
        cohort = world.annotate(study.tumours, study.mutations)
        analysis, fit = analyse_elements(world, cohort, study.elements)
        tables = {"selection": analysis.genes.set_index("gene")}
        tables["differential"] = analysis.differential("subtype")
        fits = {"selection": fit}
        if not drivers:
            naive, naive_fit = analyse_elements(world, cohort, study.elements, flanks_only=True)
            tables["flanks only"] = find_selected_elements(naive_fit.background).set_index("gene")
            tables["flanks only, recalibrated"] = naive.genes.set_index("gene")
            fits["flanks only"] = naive_fit
        row = {
            (test, k): v
            for test, t in tables.items()
            for k, v in score_calls(t, study.drivers).items()
        }
        for test, test_fit in fits.items():
            row[test, "control failed"] = float(not test_fit.summary["negative_control"]["passed"])
        rows.append(row | {("site effect", ""): fit.summary["samples"]["sites"]["site_effect"]})
    table = pd.DataFrame(rows).agg(["mean", "min", "max"]).T.round(2)
    print(f"{drivers} driver genes, over {len(SEEDS)} cohorts\n{table}\n", flush=True)


def benchmark_real(world: World, data: Path, directory: Path) -> None:
    elements = draw_elements(
        world, get_contig_interval(world, "20"), 6000, rng=np.random.default_rng(1)
    )
    for name in ("breast21", "CLL"):
        cohort, gene = add_kataegis(
            world, data / "wgs" / f"{name}.mutations.tsv.gz", elements, directory
        )
        genes = analyse_elements(world, cohort, elements)[0].genes.set_index("gene")
        print(
            f"{name}: {(genes['p'] < 0.05).mean():.1%} of {len(genes)} genes at p < 0.05, "
            f"min q {genes['q'].min():.2g}; p = {genes['p'][gene]:.2g} for the gene with kataegis"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        human = load_real_world(Path(sys.argv[1]), Path(scratch))
        benchmark_simulated(human, drivers=0)
        benchmark_simulated(human, drivers=10)
        benchmark_real(human, Path(sys.argv[1]), Path(scratch))
