"""The quick part of the nuisance matrix, and the negative control with each correction off."""

import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from nuisance_mutations import fit_confounded_cohort, get_planted_effects, score_genes

from peakdriver.report.cohort.differential import add_test, summarise_test
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.cohort.negative_control import format_negative_control
from peakdriver.report.section import Section
from peakdriver.selection.classes import INDEL_TYPE
from peakdriver.selection.differential.burden import add_q_values, combine_p_values
from peakdriver.simulate.mutation_nuisances import draw_truth

pytestmark = pytest.mark.slow
QUICK_NUISANCES = [
    "raises_burden",
    "follows_burden",
    "signatures",
    "indel_rate",
    "uncovered_genes",
    "low_sensitivity",
    "sex",
]


@pytest.fixture(scope="module")
def truth(world):
    return draw_truth(world.reference, driver_count=40, seed=1)


@pytest.fixture(scope="module")
def fit_cohort(world, truth):
    @cache
    def fit(nuisance):
        # The control needs more passengers to see a missing signature or dosage.
        burden = 100 if nuisance in ("signatures", "sex") else 40
        return fit_confounded_cohort(
            world, truth, nuisance, seed=1, burden=burden, with_sites=False
        )

    return fit


def get_failed_checks(result):
    checks = result.summary["negative_control"]["checks"]
    return [name for name, check in checks.items() if not check["passed"]]


def test_nuisances_cause_few_false_calls_and_hide_few_planted_changes(world, truth, fit_cohort):
    planted = get_planted_effects(world, truth)
    marker = world.reference.genes["gene"][truth.marker]
    scores = pd.DataFrame(
        score_genes(fit_cohort(nuisance).differential("exposed"), planted, marker)
        for nuisance in QUICK_NUISANCES
    )
    assert (scores["true"] >= 0.8 * scores["planted"]).all()
    assert scores["true"].sum() >= 0.92 * scores["calls"].sum()


@pytest.mark.parametrize(
    ("nuisance", "invalid_setting"), [("raises_burden", True), ("follows_burden", False)]
)
def test_control_catches_the_invalid_burden_test(fit_cohort, nuisance, invalid_setting):
    drivers = fit_cohort(nuisance)
    assert get_failed_checks(drivers.test("exposed")) == []
    result = drivers.test("exposed", adjust_for_burden=invalid_setting)
    assert get_failed_checks(result) == ["common_shift"]
    assert result.summary["negative_control"]["recalibrated"]


def modify_weights(drivers, modify):
    selection = replace(drivers.selection, weights=modify(drivers.selection.weights))
    return replace(drivers, selection=selection)


def remove_signatures(weights):
    rates = np.outer(weights.level, weights.rates.sum(axis=0)) / weights.level.sum()
    return replace(weights, rates=rates)


def remove_indel_rates(weights):
    rates = weights.rates.copy()
    rates[:, INDEL_TYPE] = weights.level * rates[:, INDEL_TYPE].sum() / weights.level.sum()
    return replace(weights, rates=rates)


def remove_dosage(weights):
    return replace(weights, chromosomes=None)


@pytest.mark.parametrize(
    ("nuisance", "remove_correction", "expected_check"),
    [
        ("signatures", remove_signatures, "spectrum"),
        ("indel_rate", remove_indel_rates, "spectrum"),
        ("sex", remove_dosage, "passenger_genes"),
    ],
)
def test_control_catches_a_missing_correction(
    fit_cohort, nuisance, remove_correction, expected_check
):
    drivers = fit_cohort(nuisance)
    assert get_failed_checks(drivers.test("exposed")) == []
    uncorrected = modify_weights(drivers, remove_correction)
    assert expected_check in get_failed_checks(uncorrected.test("exposed"))


def test_uncovered_driver_genes_are_withheld_and_named(fit_cohort):
    drivers = fit_cohort("uncovered_genes")
    result = drivers.test("exposed")
    withheld = result.summary["negative_control"]["withheld_genes"]
    assert withheld[0] in format_negative_control(result.summary)
    assert not result.tables.genes["gene"].isin(withheld).any()
    unchecked = modify_weights(drivers, lambda weights: replace(weights, control={}))
    assert unchecked.differential("exposed").set_index("gene")["q"][withheld].max() < 0.01


def test_report_lists_burden_dependent_genes_with_both_frequencies(fit_cohort, tmp_path):
    result = fit_cohort("raises_burden").test("exposed")
    genes, levels, _ = result.tables
    test = DifferentialResults("exposed", "differential", result.summary, genes, levels)
    section = Section("selection", "cohort", tmp_path)
    summarise_test(section, test)
    add_test(section, test)
    gene = genes["gene"][genes["burden_dependent"]].iloc[0]
    assert gene not in section.findings[0]["detail"]
    assert re.search(rf"{gene} \(\S+% against \S+% mutated", section.findings[1]["detail"])
    assert "Burden-dependent genes" in [block["title"] for block in section.blocks]


def test_single_burden_settings_report_only_their_test(fit_cohort):
    drivers = fit_cohort("signatures")
    both, adjusted, unadjusted = (
        drivers.differential("exposed", adjust_for_burden=setting).set_index("gene").sort_index()
        for setting in ("both", True, False)
    )
    assert adjusted["effect"].tolist() == pytest.approx(both["effect"].tolist())
    # The estimate of sensitivity uses every test that was run, which moves p a little.
    assert adjusted["p"].tolist() == pytest.approx(both["p_adjusted"].tolist(), rel=0.01)
    assert adjusted["p_unadjusted"].isna().all()
    assert unadjusted["p_adjusted"].isna().all()
    assert (both["p"] >= both[["p_adjusted", "p_unadjusted"]].max(axis=1)).all()


def test_a_gene_that_only_one_test_finds_is_burden_dependent():
    table = pd.DataFrame(
        [
            (1e-4, 1e-3, 1.0, 1.0),
            (1e-4, 0.6, -1.0, -0.1),
            (0.5, 1e-4, 0.1, 1.0),
            (1e-4, 1e-4, -1.0, 1.0),
            (0.7, 0.4, 0.1, 0.1),
        ],
        columns=["p_adjusted", "p_unadjusted", "effect", "effect_unadjusted"],
    )
    table = add_q_values(table.assign(p=combine_p_values(table)), np.ones(5, bool), fdr=0.1)
    assert table["p"].tolist() == [1e-3, 0.6, 0.5, 1, 0.7]
    assert table["burden_dependent"].tolist() == [False, True, True, True, False]
