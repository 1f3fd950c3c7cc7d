"""Pools and hotspots on 16 TCGA cohorts, and the false fraction of simulated pools.

Usage: python benchmarks/selection_pools.py [REAL_DATA]
"""

import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from selection_studies import (
    ALL_COHORTS,
    COHORTS,
    FDR,
    World,
    count_census,
    load_real_world,
    simulate_world,
)

import peakdriver
from peakdriver.api import Drivers, Reference
from peakdriver.api.pools import Pool
from peakdriver.genomics.intervals import find_contained, merge_intervals
from peakdriver.io.contigs import to_locus
from peakdriver.selection.gene_test.hotspots import find_hotspots
from peakdriver.simulate.tumours import (
    draw_drivers,
    draw_excess,
    draw_passengers,
    draw_tumours,
    to_maf,
)

DRIVERS, FAST_GENES, FAST_RATE = 40, 10, 4


def simulate_pool(
    world: World, *, seed: int, cohorts: int = 6
) -> tuple[Pool, set[tuple[str, str]]]:
    """A pool, and its true pairs of gene and cohort.

    The first `DRIVERS` genes are each selected in half of the cohorts, at the same hotspots in all.
    The next `FAST_GENES` mutate `FAST_RATE` times as fast in every cohort, unselected.
    """
    rng, genes = np.random.default_rng(seed), world.reference.genes
    fast = genes[DRIVERS : DRIVERS + FAST_GENES]
    fast_regions = merge_intervals(fast["start"].to_numpy(), fast["end"].to_numpy())
    bases = [world.reference.get_bases(np.array([gene])) for gene in range(DRIVERS)]
    excess = [
        draw_excess(member, ["oncogene", "suppressor"][gene % 2], rng=rng)
        for gene, member in enumerate(bases)
    ]
    reference, results, truth = Reference(world.genome, world.reference), {}, set()
    for number in range(cohorts):
        name, tumours = (
            f"cohort_{number + 1}",
            draw_tumours(int(rng.integers(60, 300)), burden=250, rng=rng),
        )
        more = replace(tumours, burden=(FAST_RATE - 1) * tumours.burden)
        extra = draw_passengers(world.genome, more, rng=rng)
        parts = [
            draw_passengers(world.genome, tumours, rng=rng, variation=0.2),
            extra[find_contained(fast_regions, extra["locus"].to_numpy())],
        ]
        for gene in np.flatnonzero(rng.random(DRIVERS) < 0.5):
            selected = rng.random(len(tumours.burden)) < rng.uniform(0.01, 0.1)
            parts.append(draw_drivers(bases[gene], excess[gene], tumours, selected, rng=rng))
            truth.add((genes["gene"][gene], name))
        calls = to_maf(world.genome, tumours, parts)
        cohort = peakdriver.read_cohort(calls, reference, phenotypes=tumours.phenotypes)
        results[name] = peakdriver.find_drivers(cohort)
    return peakdriver.pool_cohorts(results), truth


def score_pool(world: World, pool: Pool, truth: set[tuple[str, str]]) -> pd.Series:
    """Counts of true and false findings, by cohort and over the pool."""
    significant = pool.genes_by_cohort[pool.genes_by_cohort["q"] < FDR]
    calls, drivers = (
        set(zip(significant["gene"], significant["cohort"], strict=True)),
        {gene for gene, _ in truth},
    )
    alone = {
        (gene, name)
        for name, member in pool.cohorts.items()
        for gene in member.genes["gene"][member.genes["q"] < FDR]
    }
    fast = set(world.reference.genes["gene"][DRIVERS : DRIVERS + FAST_GENES])
    overall = set(pool.genes["gene"][pool.genes["q"] < FDR])
    return pd.Series(
        {
            "true": len(calls & truth),
            "false": len(calls - truth),
            "false, selected elsewhere": sum(gene in drivers for gene, _ in calls - truth),
            "false, fast gene": sum(gene in fast for gene, _ in calls),
            "true alone": len(alone & truth),
            "false alone, fast gene": sum(gene in fast for gene, _ in alone),
            "true overall": len(overall & drivers),
            "false overall": len(overall - drivers),
        }
    )


def find_real_drivers(world: World, data: Path, name: str) -> Drivers:
    files, reference = data / "cohorts", Reference(world.genome, world.reference)
    phenotypes = files / f"{name}.phenotypes.tsv"
    return peakdriver.find_drivers(
        peakdriver.read_cohort(files / f"{name}.maf.tsv.gz", reference, phenotypes=phenotypes)
    )


def count_pooled_census(pool: Pool, data: Path) -> tuple[int, int]:
    """Census genes and others in genes_by_cohort.tsv, each counted once in each cohort."""
    significant = pool.genes_by_cohort[pool.genes_by_cohort["q"] < FDR]
    counts = [count_census(genes, data) for _, genes in significant.groupby("cohort")["gene"]]
    return sum(census for census, _ in counts), sum(len(others) for _, others in counts)


def score_hotspots(world: World, data: Path, cohorts: list[Drivers]) -> dict[str, int]:
    """Calls, those at a codon of the cancer hotspots list, and calls on synonymous mutations."""
    listed = pd.read_csv(
        data / "reference" / "cancer_hotspots_v2.tsv.gz", sep="\t", dtype={"chrom": str}
    )
    loci = to_locus(
        world.genome.contigs.get_index(listed["chrom"]), listed["position"].to_numpy() - 1
    )
    names = world.reference.genes["gene"].to_numpy()
    bases = world.reference.get_bases(np.arange(len(names)))
    hit = np.isin(bases.locus, loci)
    codons = pd.DataFrame(
        {"gene": names[bases.gene[hit]], "codon": bases.codon[hit] + 1}
    ).drop_duplicates()
    calls = pd.concat([drivers.hotspots for drivers in cohorts]).query("q < @FDR")
    synonymous = pd.concat(
        [
            find_hotspots(drivers.analysis.fit.background, world.reference, synonymous=True)
            for drivers in cohorts
        ]
    )
    return {
        "calls": len(calls),
        "listed": len(calls.merge(codons)),
        "synonymous": int((synonymous["q"] < FDR).sum()),
    }


def shuffle_within(pool: Pool, column: str, *, repeats: int) -> pd.DataFrame:
    """The pool's test of `column`, shuffled within each cohort that has it. Changes the column."""
    rng, tables = np.random.default_rng(1), []
    for _ in range(repeats):
        for drivers in pool.cohorts.values():
            phenotypes = drivers.cohort.annotation.cohort.phenotypes
            if column in phenotypes:
                phenotypes[column] = phenotypes[column].sample(frac=1, random_state=rng).array
        tables.append(pool.differential(column))
    return pd.concat(tables)


def print_real_pool(world: World, data: Path) -> None:
    cohorts = {name: find_real_drivers(world, data, name) for name in ALL_COHORTS}
    pool = peakdriver.pool_cohorts(cohorts)
    alone = [
        count_census(member.genes["gene"][member.genes["q"] < FDR], data)
        for member in cohorts.values()
    ]
    print(
        "Each cohort alone:", sum(n for n, _ in alone), "+", sum(len(others) for _, others in alone)
    )
    print("With the others as prior: {} + {}".format(*count_pooled_census(pool, data)))
    print("Over all cohorts:", count_census(pool.genes["gene"][pool.genes["q"] < FDR], data))
    print("Hotspots:", score_hotspots(world, data, [cohorts[name] for name in COHORTS]))
    for column in ("age", "sex", "stage"):
        table = shuffle_within(pool, column, repeats=5)
        selected = table[table["q"].notna()]
        print(
            f"Shuffled {column}: p < 0.05 in {(selected['p'] < 0.05).mean():.1%} of drivers, "
            f"p < 0.001 in {(table['p'] < 0.001).mean():.2%} of all; heterogeneity p < 0.05 in "
            f"{(selected['p_heterogeneity'] < 0.05).mean():.1%}",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as first, tempfile.TemporaryDirectory() as second:
        simulated = simulate_world(Path(first), genes=400)
        print(
            sum(score_pool(simulated, *simulate_pool(simulated, seed=seed)) for seed in range(10)),
            flush=True,
        )
        for directory in map(Path, sys.argv[1:]):
            print_real_pool(load_real_world(directory, Path(second)), directory)
