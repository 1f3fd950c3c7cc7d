"""Measure gene pairs, gene sets, global dN/dS and driver probabilities.

Usage: python benchmarks/selection_questions.py DATA [pairs] [totals] [sets] [probabilities]

The tests run smaller studies of the same.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from selection_pools import find_real_drivers
from selection_studies import COHORTS, FDR, World, load_real_world, plant_drivers, simulate_world

from peakdriver.api import Drivers, Reference, find_drivers, read_cohort
from peakdriver.io.contigs import position_of
from peakdriver.simulate.tumours import (
    Tumours,
    draw_drivers,
    draw_excess,
    draw_passengers,
    draw_tumours,
    to_maf,
)

EXCLUSIVE = [("BRCA", "AKT1", "PIK3CA"), ("LUAD", "EGFR", "KRAS"), ("THCA", "NRAS", "BRAF")]
PROBABILITY_BINS = [0, 0.2, 0.4, 0.6, 0.8, 0.95, 1]
# A passenger gene stands in for a phenotype if this many tumours have it mutated.
_MIN_CARRIER_COUNT = 10


def find_simulated_drivers(world: World, tumours: Tumours, parts: list[pd.DataFrame]) -> Drivers:
    calls, reference = (
        to_maf(world.genome, tumours, parts),
        Reference(world.genome, world.reference),
    )
    return find_drivers(read_cohort(calls, reference, phenotypes=tumours.phenotypes))


def run_passenger_tests(drivers: Drivers, *, count: int, seed: int = 1) -> pd.DataFrame:
    """The selected genes' rows in `mutated` tests of `count` genes that show no selection."""
    genes = drivers.genes
    nonsynonymous = genes.filter(regex="^observed_(?!silent)").sum(axis=1)
    passengers = genes["gene"][(genes["q"] > 0.5) & (nonsynonymous >= _MIN_CARRIER_COUNT)]
    chosen = passengers.sample(min(count, len(passengers)), random_state=seed)
    selected = genes["gene"][genes["q"] < FDR].tolist()
    return pd.concat([drivers.differential(mutated=gene, genes=selected) for gene in chosen])


def draw_random_sets(genes: pd.Series, *, count: int, seed: int = 1) -> dict[str, list[str]]:
    """Sets of 10 to 100 genes, evenly on a log scale, and of at most a tenth of all."""
    rng, names = np.random.default_rng(seed), genes.to_numpy(str)
    sizes = np.geomspace(10, min(100, len(names) / 10), count).astype(int)
    return {
        f"set {k}": rng.choice(names, size, replace=False).tolist() for k, size in enumerate(sizes)
    }


def run_pathway_study(world: World, *, seed: int) -> tuple[Drivers, dict[str, list[str]]]:
    """Twenty genes, each a driver in 1 of 120 tumours of subtype 1, among random sets."""
    rng = np.random.default_rng(seed)
    tumours = draw_tumours(400, burden=60, rng=rng)
    genes = rng.choice(len(world.reference.genes), 20, replace=False)
    probability = tumours.phenotypes["subtype"].to_numpy() / 120
    parts = [draw_passengers(world.genome, tumours, rng=rng)]
    parts += plant_drivers(world, tumours, dict.fromkeys(genes, probability), rng=rng)
    names = world.reference.genes["gene"]
    sets = {
        "planted": names[genes].tolist(),
        **draw_random_sets(names.drop(genes), count=19, seed=seed),
    }
    return find_simulated_drivers(world, tumours, parts), sets


def run_probability_study(world: World, *, follows_burden: bool, seed: int) -> pd.DataFrame:
    """Return driver_mutations.tsv of 20 planted genes, with `is_driver` and `burden`."""
    rng = np.random.default_rng(seed)
    tumours = draw_tumours(600, burden=120, rng=rng)
    planted = []
    for number, gene in enumerate(rng.choice(len(world.reference.genes), 20, replace=False)):
        bases, fraction = world.reference.get_bases(np.array([gene])), rng.uniform(0.03, 0.2)
        excess = draw_excess(bases, "oncogene" if number % 2 else "suppressor", rng=rng)
        selected = rng.random(600) < (1 if follows_burden else fraction)
        mean = fraction if follows_burden else None
        planted.append(draw_drivers(bases, excess, tumours, selected, rng=rng, mean_drivers=mean))
    parts = [*planted, draw_passengers(world.genome, tumours, rng=rng)]
    table, truth = (
        find_simulated_drivers(world, tumours, parts).driver_mutations,
        pd.concat(planted),
    )
    names, locus = tumours.phenotypes["sample"], truth["locus"].to_numpy()
    keys = [names[truth["tumour"]], world.genome.contigs.get_names(locus), position_of(locus)]
    rows = pd.MultiIndex.from_frame(table[["tumour", "chrom", "start"]])
    table["is_driver"] = rows.isin(pd.MultiIndex.from_arrays(keys))
    table["burden"] = table["tumour"].map(dict(zip(names, tumours.burden, strict=True)))
    return table[table["consequence"] != "silent"]


def tabulate_calibration(table: pd.DataFrame, by: pd.Series) -> pd.DataFrame:
    """Return the count, mean probability and driver fraction of each group of `table`."""
    return table.groupby(by, observed=True).agg(
        mutations=("is_driver", "size"),
        predicted=("driver_probability", "mean"),
        true=("is_driver", "mean"),
    )


def print_pairs(cohorts: dict[str, Drivers]) -> None:
    for name in COHORTS:
        tests = run_passenger_tests(cohorts[name], count=60)
        rates = (tests[["p", "p_fisher"]] < 0.05).mean()
        print(f"{name}: of {len(tests)} p, {rates['p']:.1%} < 0.05; Fisher {rates.iloc[1]:.1%}")
    for name, *genes in EXCLUSIVE:
        pairs = cohorts[name].pairs()
        row = pairs[pairs["gene"].isin(genes) & pairs["other"].isin(genes)]
        print(name, row[["gene", "other", "effect", "p", "q"]].to_string(header=False, index=False))


def print_totals(cohorts: dict[str, Drivers], data: Path) -> None:
    peer = pd.read_csv(
        data / "cohorts" / "dndscv_global.tsv", sep="\t", index_col=["cohort", "name"]
    )
    for name in COHORTS:
        summary = cohorts[name].summary
        for key, dndscv_key in {"missense": "wmis", "truncating": "wtru", "all": "wall"}.items():
            low, high = peer.loc[(name, dndscv_key), ["cilow", "cihigh"]]
            print(f"{name} {key}: {summary[f'dnds_{key}']:.3f}; dNdScv {low:.3f} to {high:.3f}")


def print_sets(cohorts: dict[str, Drivers], simulated: World) -> None:
    for name, drivers in cohorts.items():
        sets = draw_random_sets(drivers.genes["gene"], count=2000)
        table = drivers.gene_sets(sets)
        by_age = drivers.gene_set_differential(dict(list(sets.items())[::4]), "age")
        print(
            f"{name}: p < 0.05 in {(table['p'][table['selected_genes'] == ''] < 0.05).mean():.1%} "
            f"of random sets with no selected gene, in "
            f"{(table['p_without_selected'] < 0.05).mean():.1%} of all once those are taken out, "
            f"and in {(by_age['p_without_selected'] < 0.05).mean():.1%} by age"
        )
    for seed in range(1, 6):
        drivers, sets = run_pathway_study(simulated, seed=seed)
        alone = drivers.genes["gene"][drivers.genes["q"] < FDR].isin(sets["planted"]).sum()
        q = drivers.gene_sets(sets).set_index("gene_set")["q_without_selected"]["planted"]
        p = drivers.gene_set_differential(sets, "subtype").set_index("gene_set")["p"]["planted"]
        print(
            f"planted pathway: {alone} genes found alone; rest q = {q:.1g}; by subtype p = {p:.1g}"
        )


def print_probabilities(simulated: World) -> None:
    for follows_burden in (False, True):
        table = pd.concat(
            [
                run_probability_study(simulated, follows_burden=follows_burden, seed=k)
                for k in (1, 2, 3)
            ],
            ignore_index=True,
        )
        print(f"Drivers follow burden: {follows_burden}")
        print(
            tabulate_calibration(
                table, pd.cut(table["driver_probability"], PROBABILITY_BINS)
            ).round(3)
        )
        print(tabulate_calibration(table, pd.qcut(table["burden"], 3)).round(3))


def main(data: Path, parts: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as real,
        tempfile.TemporaryDirectory() as simulation_directory,
    ):
        world, simulated = (
            load_real_world(data, Path(real)),
            simulate_world(Path(simulation_directory), genes=400),
        )
        cohorts = {name: find_real_drivers(world, data, name) for name in (*COHORTS, "THCA")}
        if "pairs" in parts:
            print_pairs(cohorts)
        if "totals" in parts:
            print_totals(cohorts, data)
        if "sets" in parts:
            print_sets(cohorts, simulated)
        if "probabilities" in parts:
            print_probabilities(simulated)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["pairs", "totals", "sets", "probabilities"])
