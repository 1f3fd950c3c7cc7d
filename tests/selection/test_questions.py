from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import peakdriver
from peakdriver.api import Reference
from peakdriver.config.selection import DifferentialTest, check_test
from peakdriver.config.validation import validate_arguments
from peakdriver.errors import InputError
from peakdriver.io.mutations.calls import read_calls
from peakdriver.io.phenotypes import read_phenotypes
from peakdriver.io.phenotypes.conditions import match_condition
from peakdriver.selection.build_cohort.assembly import build_cohort
from peakdriver.selection.phenotype_test import prepare_test, run_phenotype_test
from peakdriver.simulate.tumours import simulate_cohort

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def simulated(world):
    cohort = simulate_cohort(world.genome, world.reference, tumours=240, burden=80)
    cohort.phenotypes["centre"] = np.arange(240) % 4 + 1
    return cohort


@pytest.fixture(scope="module")
def drivers(world, simulated):
    reference = Reference(world.genome, world.reference)
    return peakdriver.find_drivers(
        peakdriver.read_cohort(simulated.mutations, reference, phenotypes=simulated.phenotypes)
    )


def build_test(**test):
    return validate_arguments(DifferentialTest, "test", **test)


def run_test(drivers, cohort=None, **test):
    cohort = cohort or drivers.cohort.annotation.cohort
    return run_phenotype_test(cohort, drivers.selection, build_test(**test))


def add_column(drivers, values):
    cohort = drivers.cohort.annotation.cohort
    return replace(cohort, phenotypes=cohort.phenotypes.assign(manual=values))


def build_annotation(world, mutations, phenotypes, **options):
    tables = [read_phenotypes(phenotypes)]
    return build_cohort(
        read_calls(mutations), world.reference, world.genome, phenotypes=tables, **options
    )


def test_where_equals_filtering_the_files(world, simulated):
    calls, table = simulated.mutations, simulated.phenotypes
    subset_table = table[
        table["stage"].isin(["I", "III"]) & (table["age"] >= 55) & (table["subtype"] == 1)
    ]
    is_in_subset = calls["Tumor_Sample_Barcode"].isin(subset_table["sample"])
    # The other tumours are of another build, which must not matter.
    calls = calls.assign(Start_Position=calls["Start_Position"].where(is_in_subset, 77))
    calls = calls[is_in_subset | (calls["Tumor_Seq_Allele2"] != "-")]
    calls = calls[calls["Tumor_Sample_Barcode"] != subset_table["sample"].iloc[0]]
    where = {"Stage": ["i", "III"], "age": {"min": 55}, "subtype": ["1.0"]}
    subset = build_annotation(world, calls, table, where=where, sequenced=table["sample"].tolist())
    manual = build_annotation(
        world, calls.loc[is_in_subset], subset_table, sequenced=subset_table["sample"].tolist()
    )
    assert len(subset.tumours) == len(subset_table)
    pd.testing.assert_frame_equal(subset.tumours, manual.tumours)
    pd.testing.assert_frame_equal(subset.cohort.events, manual.cohort.events)
    assert subset.summary["fates"] == manual.summary["fates"]
    assert subset.summary["where"]["tumours_left_out"] == len(table) - len(subset_table)


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ({"stage": ["I", "IIII"]}, "no value 'IIII'"),
        ({"stage": {"min": 1}}, "need numbers"),
        ({"grade": ["1"]}, "no column named grade"),
        ({"age": {"min": 500}}, "at least 500"),
    ],
)
def test_an_invalid_where_raises_an_error(world, simulated, where, cause):
    with pytest.raises(InputError, match=cause):
        build_annotation(world, simulated.mutations[:50], simulated.phenotypes, where=where)


def test_a_missing_value_meets_no_condition():
    column = pd.Series(["50", None, "49.9"], dtype="str")
    assert match_condition(column, {"max": 50}).tolist() == [True, False, True]
    assert match_condition(column, {"min": 50}).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("test", "manual"),
    [
        ({"levels": {"early": ["I", "II"], "late": "III"}}, ["early", "early", "late"]),
        ({"levels": {"a": "I", "b": "III"}}, ["a", None, "b"]),
        ({"order": ["III", "I", "II"]}, ["1", "2", "0"]),
    ],
)
def test_levels_and_order_equal_recoding_the_column(drivers, test, manual):
    stage = drivers.cohort.annotation.cohort.phenotypes["stage"]
    cohort = add_column(drivers, stage.map(dict(zip(["I", "II", "III"], manual, strict=True))))
    pd.testing.assert_frame_equal(
        run_test(drivers, phenotype="stage", **test).tables.genes,
        run_test(drivers, cohort, phenotype="manual").tables.genes,
    )


def test_a_misspelt_level_is_an_error_but_one_of_other_tumours_is_not(world, simulated):
    where = {"stage": ["I", "II"]}
    cohort = build_annotation(world, simulated.mutations, simulated.phenotypes, where=where).cohort
    assert not prepare_test(
        cohort, build_test(phenotype="stage", order=["I", "II", "III"])
    ).design.skipped
    with pytest.raises(InputError, match="no value '3'"):
        prepare_test(cohort, build_test(phenotype="stage", order=["I", "II", "3"]))
    with pytest.raises(InputError, match="in both"):
        prepare_test(
            cohort, build_test(phenotype="age", levels={"young": {"max": 65}, "old": {"min": 60}})
        )


def test_codes_are_never_silently_a_quantity(drivers):
    assert run_test(drivers, phenotype="centre").summary["read_as"] == "trend over codes"
    assert run_test(drivers, phenotype="age").summary["read_as"] == "number"
    named = run_test(drivers, phenotype="centre", levels={1: 1, 2: 2, 3: [3, 4]}).summary
    assert named["levels"] == {"1": 60, "2": 60, "3": 120}

    coded = run_test(drivers, phenotype="subtype", adjust_for="centre")
    assert coded.summary["covariates_read_as"] == {"centre": "codes as categories"}
    cohort = add_column(drivers, "site " + drivers.cohort.annotation.cohort.phenotypes["centre"])
    worded = run_test(drivers, cohort, phenotype="subtype", adjust_for="manual")
    np.testing.assert_allclose(coded.tables.genes["p"], worded.tables.genes["p"], rtol=1e-3)


def test_mutated_counts_any_listed_gene_and_tests_none_that_overlaps_them(drivers, simulated):
    first, second, nested = simulated.truth["gene"][:3]
    cohort = drivers.cohort.annotation.cohort
    genes = cohort.genes.set_index("gene")
    genes.loc[nested] = genes.loc[first] + np.array([10, -10])
    result = run_test(
        drivers, replace(cohort, genes=genes.reset_index()), mutated=[first, second.lower()]
    )
    rows = drivers.cohort.mutations
    hits = rows[rows["gene"].isin([first, second]) & (rows["consequence"] != "silent")]
    assert result.summary["levels"]["mutated"] == hits["tumour"].nunique()
    assert result.summary["reference"] == "unmutated"
    assert not result.tables.genes["gene"].isin([first, second, nested]).any()
    assert result.summary["family"] >= 4
    with pytest.raises(InputError, match="no gene NOSUCH"):
        run_test(drivers, mutated="NOSUCH")


def test_mutated_takes_a_protein_change_or_a_codon(drivers):
    rows = drivers.cohort.mutations
    missense = rows[(rows["consequence"] == "missense") & (rows["kind"] == "snv")]
    gene, change = missense.value_counts(["gene", "protein_change"]).index[0]
    rows = rows[(rows["gene"] == gene) & (rows["consequence"] != "silent")]
    codon = change[:-1]
    for entry, pattern in [(f"p.{change}", change), (codon, rf"{codon}\D.*")]:
        result = run_test(drivers, mutated=f"{gene.lower()} {entry}")
        carriers = rows["tumour"][rows["protein_change"].str.fullmatch(pattern, na=False)]
        assert result.summary["levels"]["mutated"] == carriers.nunique() < rows["tumour"].nunique()
        assert gene not in set(result.tables.genes["gene"])
    assert f"{gene} W9999C" in run_test(drivers, mutated=f"{gene} W9999C").summary["skipped"]


@pytest.mark.parametrize(
    ("test", "cause"),
    [
        ({}, "either phenotype or mutated"),
        ({"phenotype": "a", "mutated": "B"}, "either phenotype or mutated"),
        ({"mutated": "KRAS NRAS"}, "no protein change"),
        ({"mutated": "B", "order": ["x", "y"]}, "does not apply"),
        ({"phenotype": "a", "order": ["x", "y"], "reference": "x"}, "both order and reference"),
        ({"phenotype": "a", "order": ["x", "X"]}, "twice"),
        ({"phenotype": "a", "levels": {"x": 1, "y": 2}, "order": ["x", "z"]}, "none of its levels"),
    ],
)
def test_contradictory_keys_are_named(test, cause):
    [problem] = check_test(build_test(**test), label="test t", source="sheet")
    assert cause in str(problem)
