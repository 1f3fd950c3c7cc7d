"""Each differential test against each nuisance that is confounded with the phenotype.

Usage: python benchmarks/nuisance_mutations.py [NUISANCE ...]
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from selection_studies import FDR, World, simulate_world

import peakdriver
from peakdriver.api import Drivers, Reference
from peakdriver.simulate.mutation_nuisances import (
    NUISANCES,
    Truth,
    draw_truth,
    simulate_confounded_cohort,
    tabulate_sites,
)

ANALYSES = ("genes", "gene sets", "pairs", "pool", "binding sites")
#: None of these served to choose a prior or a threshold.
SEEDS = (21, 22, 23, 24)
GENE_COUNT = 400
DRIVER_COUNT = 40
TUMOUR_COUNT = 800
BURDEN = 60
PASSENGERS_PER_SET = 3


def fit_confounded_cohort(
    world: World,
    truth: Truth,
    nuisance: str,
    *,
    seed: int,
    tumour_count: int = TUMOUR_COUNT,
    burden: float = BURDEN,
    with_sites: bool = True,
) -> Drivers:
    """Simulate one cohort, and analyse it with default settings."""
    maf, phenotypes = simulate_confounded_cohort(
        world.genome,
        world.reference,
        truth,
        nuisance,
        tumour_count=tumour_count,
        burden=burden,
        seed=seed,
    )
    reference = Reference(world.genome, world.reference)
    cohort = peakdriver.read_cohort(maf, reference, phenotypes=phenotypes)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "sites.bed")
        tabulate_sites(world.genome, truth).to_csv(path, sep="\t", header=False, index=False)
        return peakdriver.find_drivers(cohort, peaks=path if with_sites else None)


def get_planted_effects(world: World, truth: Truth) -> pd.Series:
    """Return the log fold change by the name of each planted gene."""
    effects = pd.Series(truth.log_fold)
    return effects[effects != 0].rename(world.reference.genes["gene"])


def score_genes(table: pd.DataFrame, planted: pd.Series, marker: str) -> pd.Series:
    """Count calls at q < `FDR`. The first column names the rows; a wrong sign is a false call."""
    calls = table[table["q"] < FDR].set_index(table.columns[0]).drop(marker, errors="ignore")
    true_count = (calls["effect"] * planted.reindex(calls.index) > 0).sum()
    return pd.Series({"calls": len(calls), "true": true_count, "planted": len(planted)})


def score_pairs(pairs: pd.DataFrame, planted: pd.Series, marker: str) -> pd.Series:
    """As `score_genes`, for each gene's pair with the gene that marks the exposed tumours."""
    pairs = pairs[(pairs["gene"] == marker) | (pairs["other"] == marker)]
    partner = pairs["gene"].where(pairs["other"] == marker, pairs["other"])
    return score_genes(pairs.assign(gene=partner), planted, marker)


def score_cohort(world: World, truth: Truth, drivers: Drivers) -> dict[str, pd.Series]:
    """Score each analysis of one cohort. A gene set is a selected gene with a few passengers."""
    names, planted = world.reference.genes["gene"], get_planted_effects(world, truth)
    marker, selected = names[truth.marker], names[list(truth.log_fold)]
    passengers = names.drop(list(truth.excess)).to_numpy(str)[: PASSENGERS_PER_SET * len(selected)]
    sets = {
        gene: [gene, *others]
        for gene, others in zip(selected, np.split(passengers, len(selected)), strict=True)
    }
    scores = {
        "genes": score_genes(drivers.differential("exposed"), planted, marker),
        "gene sets": score_genes(drivers.gene_set_differential(sets, "exposed"), planted, marker),
    }
    if drivers.regulatory:
        table = drivers.regulatory.differential("exposed")
        scores["binding sites"] = score_genes(table, planted, marker)
    return scores


def run_nuisance(world: World, nuisance: str, seeds: Sequence[int]) -> pd.DataFrame:
    """Return the counts by analysis. Each seed gives two cohorts, which also form a pool.

    A cohort that is refused is reported on stderr, and has no counts.
    """
    scores = []
    for seed in seeds:
        truth = draw_truth(world.reference, driver_count=DRIVER_COUNT, seed=seed)
        planted = get_planted_effects(world, truth)
        marker = world.reference.genes["gene"][truth.marker]
        first_seed = 100 * seed + 2 * NUISANCES.index(nuisance)
        cohorts = {}
        for index, name in enumerate("ab"):
            try:
                cohorts[name] = fit_confounded_cohort(
                    world, truth, nuisance, seed=first_seed + index
                )
            except peakdriver.InputError as error:
                print(f"{nuisance}, seed {first_seed + index} is refused: {error}", file=sys.stderr)
        scores += [score_cohort(world, truth, drivers) for drivers in cohorts.values()]
        if len(cohorts) > 1:
            pooled = peakdriver.pool_cohorts(cohorts).differential("exposed")
            scores.append({"pool": score_genes(pooled, planted, marker)})
        # Pairs take as long as all else together, so only the last cohort has them.
        for drivers in list(cohorts.values())[-1:]:
            scores.append({"pairs": score_pairs(drivers.pairs(), planted, marker)})
    rows = [counts.rename(analysis) for score in scores for analysis, counts in score.items()]
    table = pd.DataFrame(rows, columns=["calls", "true", "planted"])
    return table.groupby(level=0).sum().reindex(ANALYSES, fill_value=0)


def format_cell(counts: pd.Series) -> str:
    if not counts["planted"]:
        return "Refused"
    false_fraction = 1 - counts["true"] / max(counts["calls"], 1)
    return f"{counts['true'] / counts['planted']:.0%}, {false_fraction:.1%}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        simulated = simulate_world(Path(scratch), genes=GENE_COUNT)
        print(
            "Planted changes found, and false calls",
            "| Nuisance | " + " | ".join(ANALYSES),
            sep="\n",
        )
        for name in sys.argv[1:] or NUISANCES:
            table = run_nuisance(simulated, name, SEEDS)
            cells = [format_cell(table.loc[analysis]) for analysis in ANALYSES]
            print(f"| `{name}` | {' | '.join(cells)} |", flush=True)
