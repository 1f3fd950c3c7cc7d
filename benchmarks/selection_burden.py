"""The differential tests on real cohorts: both burden nulls, and the real phenotypes.

Usage: python benchmarks/selection_burden.py REAL_DATA
"""

import sys
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from selection_pools import find_real_drivers
from selection_studies import ALL_COHORTS, COHORTS, FDR, load_real_world

import peakdriver
from peakdriver.api import Drivers
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.phenotypes import MAX_LEVELS
from peakdriver.io.tables import parse_numbers
from peakdriver.selection.codes import Consequence
from peakdriver.selection.findings.gene_sets import GeneSets
from peakdriver.stats.multiple_testing import compute_q_values

FOLDS = (1.5, 3.0)
REPLICATE_COUNT = 2
PAIR_GENE_COUNT = 10
PASSENGERS_PER_SET = 4
# The difference between the means of a standard normal's upper and lower halves.
_HALF_NORMAL_DIFFERENCE = 1.6
_P_COLUMNS = ["p", "p_adjusted", "p_unadjusted"]


def list_selected_genes(drivers: Drivers) -> list[str]:
    return drivers.genes["gene"][drivers.genes["q"] < FDR].tolist()


def apply_burden_null(drivers: Drivers, null: str, fold: float, seed: int) -> Drivers:
    """Refit a real cohort with a phenotype `exposed` on which no driver depends.

    If `null` is "raises", a random half of the tumours keeps 1 / `fold` of its passengers. If it is
    "follows", a noisy split of log burden gives groups that differ `fold`-fold. The most
    significant gene's mutations move to the exposed tumours, which makes its pairs null too.
    """
    rng, cohort = np.random.default_rng(seed), drivers.cohort.annotation.cohort
    events, log_burden = cohort.events, np.log(cohort.tumours["burden"].to_numpy() + 1)
    correlation = min(np.log(fold) / (_HALF_NORMAL_DIFFERENCE * log_burden.std()), 0.9)
    correlation *= null == "follows"
    noise = np.sqrt(1 - correlation**2) * rng.normal(size=len(log_burden))
    liability = correlation * log_burden / log_burden.std() + noise
    is_exposed = liability > np.median(liability)

    genes = pd.Index(cohort.genes["gene"]).get_indexer(pd.Index(list_selected_genes(drivers)))
    is_driver = events["gene"].isin(genes) & (events["consequence"] != Consequence.SYNONYMOUS)
    is_marker = (is_driver & (events["gene"] == genes[0])).to_numpy()
    mutation = events.groupby(["tumour", "locus"]).ngroup().to_numpy()
    is_retained = rng.random(len(events))[mutation] < (1 / fold if null == "raises" else 1)
    is_retained |= np.isin(mutation, mutation[is_driver]) | is_exposed[events["tumour"]]
    tumour = events["tumour"].to_numpy().copy()
    tumour[is_marker] = np.resize(rng.permutation(np.flatnonzero(is_exposed)), is_marker.sum())
    events = events.assign(tumour=tumour)[is_retained].reset_index(drop=True)
    burden = np.bincount(events["tumour"][events["first"]], minlength=len(is_exposed))
    cohort = replace(
        cohort,
        events=events,
        tumours=cohort.tumours.assign(burden=burden),
        phenotypes=cohort.phenotypes.assign(exposed=pd.array(is_exposed * 1, "str")),
    )
    annotation = replace(drivers.cohort.annotation, cohort=cohort)
    return peakdriver.find_drivers(replace(drivers.cohort, annotation=annotation))


def run_null_tests(
    cohorts: Mapping[str, Drivers], null: str, fold: float, seed: int
) -> Iterator[pd.DataFrame]:
    """Yield the p-values of the driver genes, with their `analysis`, under one burden null."""
    refitted, markers = {}, set()
    for index, (name, original) in enumerate(cohorts.items()):
        marker, *genes = list_selected_genes(original)
        drivers = refitted[name] = apply_burden_null(original, null, fold, 10 * seed + index)
        markers.add(marker)
        passengers = original.genes["gene"][original.genes["q"] > 0.5]
        passengers = passengers.sample(PASSENGERS_PER_SET * len(genes), random_state=seed)
        members = np.column_stack([genes, passengers.to_numpy(str).reshape(len(genes), -1)])
        # Pairs are slow, so they are limited to the most significant genes.
        top_genes = replace(drivers.selection, genes=drivers.genes.head(PAIR_GENE_COUNT))
        pairs = replace(drivers, selection=top_genes).pairs()
        tables = {
            "genes": drivers.differential("exposed", genes=genes),
            "mutated": drivers.differential(mutated=marker, genes=genes),
            "pairs": pairs[(pairs["gene"] == marker) | (pairs["other"] == marker)],
            "gene sets": drivers.gene_set_differential(
                dict(zip(genes, members.tolist(), strict=True)), "exposed"
            ),
        }
        yield from (table[_P_COLUMNS].assign(analysis=key) for key, table in tables.items())
    pooled = peakdriver.pool_cohorts(refitted).differential("exposed")
    pooled = pooled[pooled["q"].notna() & ~pooled["gene"].isin(markers)]
    yield pooled[_P_COLUMNS].assign(analysis="pool")


def print_null_rates(cohorts: Mapping[str, Drivers]) -> None:
    for null in ("raises", "follows"):
        for fold in FOLDS:
            seeds = range(round(10 * fold), round(10 * fold) + REPLICATE_COUNT)
            table = pd.concat(
                part for seed in seeds for part in run_null_tests(cohorts, null, fold, seed)
            )
            groups = (table[_P_COLUMNS] < 0.05).groupby(table["analysis"].to_numpy())
            rates = (100 * groups.mean()).round(1).assign(tests=groups.size())
            print(f"{null} burden, {fold}-fold: % of p < 0.05\n{rates.T}\n", flush=True)


def count_findings(table: pd.DataFrame) -> pd.Series:
    """Count the findings of the adjusted test alone, and what the default makes of them."""
    q_adjusted = compute_q_values(table["p_adjusted"].where(table["q"].notna()).to_numpy(float))
    findings = table[q_adjusted <= FDR]
    counts = len(findings), (findings["q"] <= FDR).sum(), findings["burden_dependent"].sum()
    return pd.Series(counts, ["adjusted", "retained", "burden_dependent"])


def print_real_phenotypes(cohorts: Mapping[str, Drivers], pathways: GeneSets) -> None:
    counts, verdicts = [], []
    for name, drivers in cohorts.items():
        counts.append(count_findings(drivers.pairs()).rename("pairs"))
        for column, values in drivers.cohort.phenotypes.items():
            if values.nunique() > MAX_LEVELS and parse_numbers(values.dropna()).isna().any():
                continue
            if column in ("patient", "Tumor_Sample_Barcode") or not list_selected_genes(drivers):
                continue
            result = drivers.test(column, genes=list_selected_genes(drivers))
            if not result.summary["skipped"]:
                control = result.summary["negative_control"]
                verdicts.append(control["passed"])
                if not control["passed"]:
                    print(f"{name}, {column}: {control['check']} fails, p = {control['p']:.1g}")
                counts.append(count_findings(result.tables.genes).rename("genes"))
                if name in COHORTS:
                    sets = drivers.gene_set_differential(pathways, column)
                    counts.append(count_findings(sets).rename("gene sets"))
    pool = peakdriver.pool_cohorts({name: cohorts[name] for name in COHORTS})
    for column in ("age", "sex", "ever_smoker"):
        counts.append(count_findings(pool.differential(column)).rename("pool, within"))
    counts.append(count_findings(pool.differential("cohort")).rename("pool, between"))
    print(f"Findings on real phenotypes\n{pd.DataFrame(counts).groupby(level=0).sum()}")
    print(f"The negative control fails in {verdicts.count(False)} of {len(verdicts)}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(sys.argv[1])
        human = load_real_world(data, Path(scratch))
        fitted = {name: find_real_drivers(human, data, name) for name in ALL_COHORTS}
        print_real_phenotypes(fitted, read_gene_sets(data / "reference" / "oncogenic_pathways.gmt"))
        print_null_rates({name: fitted[name] for name in COHORTS})
