"""Each p-value's reference against enumeration, or against SciPy."""

from itertools import product

import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csr_array

from peakdriver.selection.differential.comparisons import run_simple_tests
from peakdriver.selection.differential.saddlepoint import compute_saddlepoint_z
from peakdriver.selection.gene_test.excess import estimate_rate_ratio
from peakdriver.stats.count_tests import (
    Count,
    combine_count_tests,
    compute_expected_repeats,
    condition_on_neutral,
)
from peakdriver.stats.multiple_testing import compute_q_values


def build_negative_binomial(mean, size):
    return stats.nbinom(size, size / (size + mean))


@pytest.mark.parametrize("tail", [0.02, 1e-3, 1e-5])
def test_saddlepoint_matches_enumeration_where_the_normal_fails(tail):
    rng = np.random.default_rng(1)
    jumps, probabilities = rng.lognormal(size=18) - 0.7, rng.uniform(0.02, 0.15, 18)
    outcomes = np.array(list(product([0, 1], repeat=18)))
    totals = (outcomes - probabilities) @ jumps
    mass, order = (
        np.where(outcomes, probabilities, 1 - probabilities).prod(axis=1),
        np.argsort(-totals),
    )
    total = totals[order][np.searchsorted(np.cumsum(mass[order]), tail)]
    for sign in (1, -1):
        z = compute_saddlepoint_z(
            np.array([sign * total]), sign * jumps[None], probabilities[None], np.zeros(1)
        )
        assert stats.norm.sf(sign * z[0]) == pytest.approx(tail, rel=0.35)
    assert (
        stats.norm.sf(total / np.sqrt(jumps**2 @ (probabilities * (1 - probabilities)))) < tail / 3
    )


@pytest.mark.parametrize("observed", [(0, 0, 0), (5, 1, 0), (2, 3, 2), (14, 0, 1), (20, 6, 5)])
def test_combined_p_matches_enumeration(observed):
    means, sizes, k = (3.0, 0.3, 0.1), (6.0, 9.0, 2.0), np.arange(90)
    distributions = [build_negative_binomial(*pair) for pair in zip(means, sizes, strict=True)]
    scores = [
        -np.log(distribution.sf(k) + distribution.pmf(k) / 2) for distribution in distributions
    ]
    total = scores[0][:, None, None] + scores[1][:, None] + scores[2]
    mass = np.einsum("i,j,k->ijk", *(distribution.pmf(k) for distribution in distributions))
    counts = [Count(*map(np.atleast_1d, row)) for row in zip(observed, means, sizes, strict=True)]
    assert combine_count_tests(counts)[0] == pytest.approx(
        mass[total >= total[observed]].sum(), rel=0.25
    )


def test_combined_p_is_calibrated_for_counts_that_share_a_gene_effect():
    rng = np.random.default_rng(1)
    size, synonymous = 4.0, rng.lognormal(1, 1.2, 30_000)
    effect = rng.gamma(size, 1 / size, len(synonymous))
    counts, neutral, mean = [], rng.poisson(effect * synonymous), synonymous
    for ratio in (2.5, 0.3):
        observed = rng.poisson(effect * synonymous * ratio)
        counts.append(
            condition_on_neutral(
                observed, synonymous * ratio, neutral=neutral, expected_neutral=mean, size=size
            )
        )
        neutral, mean = neutral + observed, mean + synonymous * ratio
    p = combine_count_tests(counts)
    assert 0.035 < (p < 0.05).mean() < 0.053
    assert 0.0004 < (p < 0.001).mean() < 0.0015
    ratio = estimate_rate_ratio("ratio", counts[0])
    assert 0.95 < ((ratio["ratio_low"] <= 1) & (ratio["ratio_high"] >= 1)).mean() < 0.99


def test_extreme_counts_keep_a_tiny_positive_p():
    count = Count(np.array([5000, 0]), np.array([2.0, 0.0]), np.array([10.0, 10.0]))
    p = combine_count_tests([count, count])
    assert 0 < p[0] < 1e-200
    assert p[1] == pytest.approx(1)


def test_expected_repeats_match_random_draws():
    draws = np.random.default_rng(1).integers(200, size=(2000, 60))
    repeats = np.mean([60 - len(set(row)) for row in draws])
    assert compute_expected_repeats(np.array([60]), np.array([1 / 200])) == pytest.approx(
        repeats, rel=0.03
    )


def test_q_values_equal_scipys_and_skip_nan():
    p = np.random.default_rng(1).random(50) ** 3
    q = compute_q_values(np.insert(p, 7, np.nan))
    assert np.isnan(q[7])
    assert np.delete(q, 7) == pytest.approx(stats.false_discovery_control(p))


def test_simple_tests_equal_scipys():
    rng = np.random.default_rng(1)
    group, burden = rng.random(80) < 0.3, rng.lognormal(8, 1, 80)
    counts = rng.poisson(rng.uniform(0.05, 0.6, (12, 1)) * (1 + group))
    table = run_simple_tests(
        csr_array(counts), (group - group.mean())[:, None], np.ones((80, 1)), burden
    )
    for row, actual in zip(counts, table.itertuples(), strict=True):
        cells = [[((row > 0) == m)[group == g].sum() for m in (0, 1)] for g in (0, 1)]
        binomial = stats.binomtest(row[group].sum(), row.sum(), burden[group].sum() / burden.sum())
        assert actual.p_fisher == pytest.approx(stats.fisher_exact(cells).pvalue)
        assert actual.p_binomial == pytest.approx(binomial.pvalue, rel=1e-3)
        assert actual.p_regression == pytest.approx(stats.linregress(group, 1.0 * (row > 0)).pvalue)
