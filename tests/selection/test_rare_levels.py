"""Phenotypes that single out a few tumours give no tiny p by chance."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from selection_studies import run_shuffles

from peakdriver.selection.differential.genes import find_differential_genes
from peakdriver.selection.differential.levels import combine_level_scores
from peakdriver.selection.question import pose_question

RARE = {
    "levels": lambda count: np.repeat(list("abcdefgh"), [count - 40, 25, 8, 3, 1, 1, 1, 1]),
    "one tumour": lambda count: np.arange(count) < 1,
    "three tumours": lambda count: np.arange(count) < 3,
    "an outlier": lambda count: np.append(np.linspace(-2, 2, count - 1), 80),
}


def compute_joint_p(scores, mutated_probability, fractions):
    scores, fractions = np.atleast_2d(scores), np.asarray(fractions, float)
    covariance = np.diag(fractions) - np.outer(fractions, fractions)
    stacked = (np.broadcast_to(a, (len(scores), *np.shape(a))) for a in (covariance, fractions))
    return combine_level_scores(
        scores, *stacked, np.broadcast_to(mutated_probability, scores.shape)
    )


def test_common_levels_give_pearsons_chi_squared():
    fractions, observed = np.array([0.5, 0.3, 0.2]), np.array([85, 90, 25])
    scores = (observed - 200 * fractions) / np.sqrt(200 * fractions * (1 - fractions))
    expected = stats.chisquare(observed, 200 * fractions).pvalue
    assert compute_joint_p(scores, 1.0, fractions)[0] == pytest.approx(expected, rel=1e-6)


def test_the_joint_tail_matches_random_draws_with_rare_levels():
    rng, fractions = np.random.default_rng(1), [0.49, 0.49, *[0.005] * 4]
    common, rare = rng.normal(size=(20_000, 1)), rng.normal(size=(20_000, 4))
    p = compute_joint_p(np.hstack([common, -common, rare]), [1, 1, *[0.1] * 4], fractions)
    assert (p < 0.05).mean() == pytest.approx(0.05, rel=0.15)
    assert (p < 0.005).mean() == pytest.approx(0.005, rel=0.3)


@pytest.mark.parametrize("kind", RARE)
@pytest.mark.slow
def test_rare_groups_of_real_tumours(real_analysis, kind):
    analysis = real_analysis("UCEC")
    p = run_shuffles(analysis, RARE[kind](len(analysis.cohort.tumours)), repeats=3)["p"]
    assert (p < 0.001).mean() <= 0.002
    assert p.min() > 1e-5


@pytest.mark.slow
def test_a_rare_level_of_a_covariate(real_analysis):
    analysis, rng = real_analysis("UCEC"), np.random.default_rng(1)
    count = len(analysis.cohort.tumours)
    covariate = rng.permutation(RARE["levels"](count))
    phenotype = (rng.random(count) < 0.05) | np.isin(covariate, ["d", "e"])
    design = pose_question(
        analysis.cohort.tumours, pd.Series(phenotype), covariates=[pd.Series(covariate)]
    )
    tables = find_differential_genes(
        analysis.weights, design, family=analysis.selected, selection=analysis.genes
    )
    assert tables.genes["p"].min() > 1e-4


@pytest.mark.slow
def test_cdh1_leads_breast_histology_and_passengers_do_not_follow(real_analysis):
    table = real_analysis("BRCA").differential("histology")
    assert table.index[0] == "CDH1"
    assert table["p"].iloc[0] < 1e-30
    assert table["p"][table["q"].isna()].min() > 1e-5
