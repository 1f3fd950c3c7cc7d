"""Four TCGA cohorts, with default settings."""

import numpy as np
import pandas as pd
import pytest
from selection_studies import COHORTS, KNOWN_BIOLOGY, count_census, run_null_draws

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("covariates", [False, True])
@pytest.mark.parametrize("name", COHORTS)
def test_finds_as_many_census_genes_as_dndscv(real_analysis, real_data, name, covariates):
    peer = pd.read_csv(real_data / "cohorts" / f"{name}.dndscv.tsv.gz", sep="\t")
    dndscv_count, _ = count_census(peer["gene_name"][peer["qglobal_cv"] < 0.1], real_data)
    census_count, others = count_census(real_analysis(name, covariates).selected, real_data)
    assert census_count >= dndscv_count > 10
    assert len(others) <= 4


def test_breast_cancer_drivers(real_analysis):
    assert {"TP53", "PIK3CA", "CDH1"} <= set(real_analysis("BRCA").selected)


@pytest.mark.parametrize("covariates", [False, True])
@pytest.mark.parametrize(("name", "phenotype", "gene", "sign", "limit"), KNOWN_BIOLOGY)
def test_known_biology(real_analysis, name, phenotype, gene, sign, limit, covariates):
    row = real_analysis(name, covariates).differential(phenotype, only_family=True).loc[gene]
    assert row["p"] < limit
    assert min(sign * row["ci_low"], sign * row["ci_high"]) > 0


@pytest.mark.parametrize("phenotype", ["two even groups", "tracks burden, a number"])
def test_simulated_phenotypes_on_driver_genes(real_analysis, phenotype):
    tables = [
        run_null_draws(real_analysis(n), phenotype, repeats=25, only_family=True) for n in COHORTS
    ]
    assert 0.03 < (pd.concat(tables)["p"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("phenotype", ["a tenth of tumours", "tracks burden, a tenth"])
def test_simulated_phenotypes_on_all_genes(real_analysis, phenotype):
    p = pd.concat([run_null_draws(real_analysis(name), phenotype, repeats=2) for name in COHORTS])[
        "p"
    ]
    assert p.notna().all()
    assert (p < 0.05).mean() <= 0.06
    assert (p < 0.001).mean() <= 0.002


@pytest.mark.parametrize("name", COHORTS)
def test_passengers_do_not_depend_on_burden_itself(real_analysis, name):
    analysis = real_analysis(name)
    table = analysis.differential(np.log1p(analysis.cohort.tumours["burden"].to_numpy()))
    p = table["p"].drop(analysis.selected)
    assert (p < 0.05).mean() <= 0.06
    assert (p < 0.001).mean() <= 0.002
