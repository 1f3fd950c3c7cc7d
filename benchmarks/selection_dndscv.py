"""Compare the gene test with dNdScv's stored results on four TCGA cohorts, and show known biology.

Usage: python benchmarks/selection_dndscv.py REAL_DATA
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from selection_studies import (
    COHORTS,
    FDR,
    KNOWN_BIOLOGY,
    analyse,
    count_census,
    load_real_world,
    read_real_cohort,
)

from peakdriver.io.genes import read_gene_covariates


def main(data: Path, directory: Path) -> None:
    world = load_real_world(data, directory)
    covariates = read_gene_covariates(data / "reference" / "gene_covariates.tsv")
    genes, biology = [], []
    for name in COHORTS:
        dndscv = pd.read_csv(data / "cohorts" / f"{name}.dndscv.tsv.gz", sep="\t")
        cohort = read_real_cohort(world, data, name)
        analysis = analyse(world, cohort)
        for method, selected_genes in {
            "dNdScv": dndscv["gene_name"][dndscv["qglobal_cv"] < FDR],
            "peakdriver": analysis.selected,
            "with covariates": analyse(world, cohort, gene_covariates=covariates).selected,
        }.items():
            census, non_census = count_census(selected_genes, data)
            genes.append((name, method, census, len(non_census), " ".join(non_census)))
        for _, phenotype, gene, _, _ in (row for row in KNOWN_BIOLOGY if row[0] == name):
            row = analysis.differential(phenotype, only_family=True).loc[gene]
            biology.append((name, phenotype, gene, *row[["effect", "ci_low", "ci_high", "p"]]))
    columns = ["cohort", "method", "in census", "others", "which"]
    print(pd.DataFrame(genes, columns=columns).to_string(index=False), end="\n\n")
    columns = ["cohort", "phenotype", "gene", "effect", "low", "high", "p"]
    print(
        pd.DataFrame(biology, columns=columns).to_string(index=False, float_format="{:.2g}".format)
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
