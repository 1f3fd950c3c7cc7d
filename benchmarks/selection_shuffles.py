"""The differential test on real phenotypes that should find nothing: shuffled ones, and sex on X.

Usage: python benchmarks/selection_shuffles.py REAL_DATA
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from selection_studies import (
    ALL_COHORTS,
    COHORTS,
    FDR,
    World,
    analyse,
    load_real_world,
    read_real_cohort,
    run_shuffles,
)

from peakdriver.io.phenotypes import MAX_LEVELS, encode_phenotype

SHUFFLE_COUNT = 20
MIN_MUTATED_COUNT = 10


def shuffle_categories(world: World, data: Path) -> None:
    tables = {}
    for name in ALL_COHORTS:
        analysis = analyse(world, read_real_cohort(world, data, name))
        for column, values in analysis.cohort.phenotypes.items():
            if 1 < values.nunique() <= MAX_LEVELS and encode_phenotype(values).kind != "continuous":
                table = run_shuffles(analysis, values.to_numpy(), repeats=SHUFFLE_COUNT)
                tables[name, column] = table[["p", "q", "draw"]].astype(float)
    table = pd.concat(tables, names=["cohort", "column"])
    any_gene = table.groupby(["cohort", "column", "draw"])["q"].min() < FDR
    by_column = (table["p"] < 0.001).groupby(["cohort", "column"]).mean()
    print(f"{len(tables)} columns, {len(table):,} tests; minimum p {table['p'].min():.1e}")
    print(f"p < 0.001: {(table['p'] < 0.001).mean():.3%}; worst column {by_column.max():.3%}")
    print(f"Shuffles with a gene at q < {FDR}: {any_gene.mean():.1%}", flush=True)


def print_sex_effects_on_x(world: World, data: Path) -> None:
    files = data / "cohorts"
    phenotypes = [pd.read_csv(files / f"{name}.phenotypes.tsv", sep="\t") for name in COHORTS]
    calls = [files / f"{name}.maf.tsv.gz" for name in COHORTS]
    analysis = analyse(world, world.read_cohort(calls, [pd.concat(phenotypes)]))
    genes = world.reference.genes
    on_x = genes["gene"][genes["contig"] == world.genome.contigs.get_index(["X"])[0]]
    table = analysis.differential("sex", family=on_x.to_numpy(str), only_family=True)
    table = table.drop(analysis.selected, errors="ignore")
    for rows in (table, table[table["mutated"] >= MIN_MUTATED_COUNT]):
        print(
            f"{len(rows)} unselected X genes: {(rows['p'] < 0.05).mean():.1%} at p < 0.05 (Fisher "
            f"{(rows['p_fisher'] < 0.05).mean():.1%}); {(rows['effect'] > 0).mean():.0%} positive"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        human = load_real_world(Path(sys.argv[1]), Path(scratch))
        print_sex_effects_on_x(human, Path(sys.argv[1]))
        shuffle_categories(human, Path(sys.argv[1]))
