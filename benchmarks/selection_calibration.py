"""Calibration and power of the differential test.

Usage: python benchmarks/selection_calibration.py [REAL_DATA]

Without the directory of real data, only the simulations run.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from selection_studies import (
    COHORTS,
    NULL_PHENOTYPES,
    World,
    analyse,
    load_real_world,
    read_real_cohort,
    run_null_draws,
    run_power_study,
    run_signature_study,
    simulate_world,
)

SEEDS = range(10)


def print_table(title: str, rows: dict) -> None:
    table = pd.DataFrame(rows).T.to_string(float_format="{:.3g}".format)
    print(f"{title}\n{table}\n", flush=True)


def compute_percent_below(p: pd.Series, limit: float) -> float:
    return 100 * (p.dropna() < limit).mean()


def print_real_calibration(world: World, data: Path) -> None:
    analyses = {name: analyse(world, read_real_cohort(world, data, name)) for name in COHORTS}
    drivers, all_genes, models = {}, {}, {}
    for phenotype in NULL_PHENOTYPES:
        tables = {
            name: run_null_draws(analysis, phenotype, repeats=100, only_family=True)
            for name, analysis in analyses.items()
        }
        both = pd.concat(tables.values())
        drivers[phenotype] = {
            name: compute_percent_below(table["p"], 0.05) for name, table in tables.items()
        }
        drivers[phenotype] |= {
            "all": compute_percent_below(both["p"], 0.05),
            "Fisher": compute_percent_below(both["p_fisher"], 0.05),
        }
        p = pd.concat(
            [run_null_draws(analysis, phenotype, repeats=3) for analysis in analyses.values()]
        )["p"]
        all_genes[phenotype] = {limit: compute_percent_below(p, limit) for limit in (0.05, 0.001)}
    print_table("Driver genes, % of p < 0.05", drivers)
    print_table("All mutated genes, % of p below", all_genes)
    for model in ("driver", "mixture", "groups"):
        models[model] = {}
        for adjusted in (True, False):
            options = {"model": model, "adjust_for_burden": adjusted, "only_family": True}
            tables = [
                run_null_draws(analysis, "tracks burden, two groups", repeats=25, **options)
                for analysis in analyses.values()
            ]
            models[model]["adjusted" if adjusted else "not"] = compute_percent_below(
                pd.concat(tables)["p"], 0.05
            )
    print_table("Driver genes, two groups that track burden, % of p < 0.05", models)


def print_simulations(world: World) -> None:
    rows = {}
    for truth in ("rates", "extra"):
        table = pd.concat([run_signature_study(world, truth=truth, seed=seed) for seed in SEEDS])
        rows[truth] = {
            name: compute_percent_below(table[name], 0.01) for name in table.filter(regex="^p")
        }
    print_table("A phenotype that tracks a signature, % of p < 0.01", rows)
    rows = {}
    for pattern in ("suppressor", "oncogene"):
        for strength in (2, 3, 4):
            discoveries = sum(
                run_power_study(world, pattern=pattern, strength=strength, seed=seed)
                for seed in SEEDS
            )
            rows[pattern, strength] = dict(100 * discoveries["true"] / (50 * len(SEEDS))) | {
                "against Fisher": discoveries["true"]["p"] / discoveries["true"]["p_fisher"],
                "% false": 100 * discoveries["false"]["p"] / discoveries.loc["p"].sum(),
            }
    print_table("Power at FDR 0.1, in %, by pattern and strength of selection", rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        for directory in map(Path, sys.argv[1:]):
            print_real_calibration(load_real_world(directory, Path(first)), directory)
        print_simulations(simulate_world(Path(second)))
