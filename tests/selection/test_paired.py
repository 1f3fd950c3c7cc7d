"""Truncal and paired tests, against planted truth and exact distributions."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from selection_paired import SCENARIOS, fit_patients, run_scenario, simulate_patients

import peakdriver
from peakdriver.api import Reference
from peakdriver.errors import InputError
from peakdriver.selection.paired.conditional import check_neutral_sides, fit_sides


@pytest.mark.parametrize(("count", "high_count"), [(1, 1), (4, 4), (12, 9), (40, 22), (40, 3)])
def test_equal_weights_give_the_binomial_test(count, high_count):
    rows = pd.DataFrame(
        {"gene": 0, "tumour": range(count), "is_high": np.arange(count) < high_count}
    )
    fit = fit_sides(rows.assign(step=1.0, driver_probability=0.9), np.full(count, 0.3), 2)
    distribution = stats.binom(count, 0.3)
    tail = min(distribution.sf(high_count - 1), distribution.cdf(high_count))
    exclusive_tail = tail - distribution.pmf(high_count)
    assert exclusive_tail < stats.norm.sf(abs(fit.z_score[0])) < 3 * tail
    assert np.sign(fit.effect).tolist() == [np.sign(high_count / count - 0.3), 0]


def test_many_mutations_of_one_patient_are_not_significant():
    rows = pd.DataFrame({"gene": 0, "tumour": [7] * 20, "is_high": True})
    fit = fit_sides(rows.assign(step=1.0, driver_probability=0.9), np.full(20, 0.5), 1)
    assert 0 < fit.z_score[0] < 1.5


@pytest.mark.parametrize("variance", [0, 0.5])
def test_control_estimates_the_variance_between_genes(variance):
    rng, gene = np.random.default_rng(1), np.repeat(np.arange(1000), 8)
    probability = stats.logistic.cdf(rng.normal(0, np.sqrt(variance), 1000))[gene]
    rows = pd.DataFrame({"gene": gene, "is_high": rng.random(8000) < probability})
    check = check_neutral_sides(rows.assign(probability=0.5))
    assert check.passed == (variance == 0)
    assert check.statistic == pytest.approx(variance, abs=0.15)


@pytest.mark.slow
def test_burden_nulls_are_calibrated_and_planted_genes_are_found(world):
    names = ["truncal, more passengers", "paired, drivers follow burden", "paired, missed calls"]
    table = pd.concat(run_scenario(world, name, seed=1) for name in names)
    null, planted = table[table["planted"] == 0], table[table["planted"] != 0]
    assert (null["p"] < 0.05).mean() <= 0.06
    assert (null[["p_adjusted", "p_unadjusted"]].min(axis=1) < 0.05).mean() > 0.3
    is_called = planted["q"] < 0.1
    assert is_called.sum() >= 8
    assert (np.sign(planted["effect"]) == planted["planted"])[is_called].all()


@pytest.fixture(scope="module")
def patients(world):
    maf, phenotypes = simulate_patients(world, SCENARIOS["paired, no difference"], seed=1)
    phenotypes["month"] = np.where(phenotypes["timepoint"] == "relapse", 24.5, 0.5)
    is_odd = phenotypes["subtype"] == 1
    phenotypes["site"] = phenotypes["timepoint"].mask(is_odd & (phenotypes["month"] > 1), "liver")
    return maf, phenotypes, fit_patients(world, maf, phenotypes)


@pytest.mark.slow
def test_codings_of_a_paired_phenotype_agree(patients):
    drivers = patients[2]
    forward, backward, numeric = (
        drivers.differential(name, **options).set_index("gene").sort_index()
        for name, options in [
            ("timepoint", {"reference": "primary"}),
            ("timepoint", {"order": ["relapse", "primary"]}),
            ("month", {}),
        ]
    )
    np.testing.assert_allclose(backward["effect"], -forward["effect"], atol=1e-6)
    np.testing.assert_allclose(24 * numeric["effect"], forward["effect"], atol=1e-6)
    np.testing.assert_allclose(numeric["p"], forward["p"])
    result = drivers.test("site", reference="primary")
    assert result.summary["levels"] == {"primary": 200, "liver": 100, "relapse": 100}
    assert result.tables.genes["gene"].is_unique


@pytest.mark.slow
def test_level_counts_are_patients_with_a_mutation_on_one_side(patients):
    drivers = patients[2]
    levels = drivers.test("timepoint").tables.levels.set_index(["gene", "level"])["mutated"]
    rows = drivers.cohort.mutations
    rows = rows[(rows["gene"] == levels.index[0][0]) & (rows["consequence"] != "silent")]
    rows = rows.assign(patient=rows["tumour"].str[:4])
    exclusive = rows.drop_duplicates(["patient", "start", "alt"], keep=False)
    assert levels[levels.index[0][0]].sum() == len(exclusive.drop_duplicates("tumour"))


@pytest.mark.slow
def test_only_a_phenotype_that_varies_within_patients_is_paired(world, patients):
    maf, _, drivers = patients
    assert drivers.test("subtype").summary["model"] == "driver"
    assert drivers.test("timepoint", adjust_for="age").summary["model"] == "paired"
    assert "varies within no patient" in drivers.test("subtype", paired=True).summary["skipped"]
    assert drivers.gene_set_differential({"set": drivers.genes["gene"][:3]}, "truncal").empty
    with pytest.raises(InputError, match="cannot adjust for month"):
        drivers.test("timepoint", adjust_for="month")
    primary = maf[maf["Tumor_Sample_Barcode"].str.endswith("primary")]
    cohort = peakdriver.read_cohort(primary, Reference(world.genome, world.reference))
    with pytest.raises(InputError, match="no `patient` key"):
        peakdriver.find_drivers(cohort).test("truncal")
