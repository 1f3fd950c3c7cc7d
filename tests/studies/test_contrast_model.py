"""The test of counts, against plain likelihoods and planted truth."""

from itertools import product

import numpy as np
import pytest
from scipy import integrate, optimize

from peakdriver.studies.changes import estimate_changes, tabulate_changes
from peakdriver.studies.design import build_design
from peakdriver.studies.model import CountModel
from peakdriver.studies.normalisation import find_modes


def draw_counts(rng, replicates, *, features=1000, noise_log_sd=0.0, change=0.0):
    treated = np.arange(2 * replicates) < replicates
    exposure = np.tile(rng.uniform(0.5, 1.5, len(treated)), (features, 1))
    noise = 0.2 * rng.lognormal(0, noise_log_sd, (features, 1))
    mean = rng.gamma(2, 40, (features, 1)) * exposure * np.exp(np.outer(change, treated))
    background = np.full(mean.shape, 4.0)
    counts = rng.poisson(mean * rng.gamma(noise**-2, noise**2, mean.shape) + background)
    return counts - background, background, exposure, build_design(treated)


def test_the_fit_and_its_likelihood_ratio_agree_with_quadrature():
    signal, added = np.array([40.0, 71, 55, 9, 22, -1]), np.array([3.0, 4, 3, 6, 2, 3])
    exposure, dispersion = np.array([1, 1.4, 0.9, 1, 1.2, 0.6]), 0.06
    design = build_design([True] * 3 + [False] * 3, list("abcabc"))
    centre = np.append(np.full(3, np.log(signal.sum() / exposure.sum())), 0)

    def compute_deviance(terms):
        means = exposure * np.exp(design.matrix @ terms)
        parts = [
            integrate.quad(lambda m, z=z, b=b: (m - z) / (m + b + dispersion * m**2), 1, mean)[0]
            for z, b, mean in zip(signal, added, means, strict=True)
        ]
        return 2 * sum(parts) + (((terms - centre) / [5, 5, 5, 2.5]) ** 2).sum()

    free = optimize.minimize(compute_deviance, centre)
    tied = optimize.minimize(lambda terms: compute_deviance(np.append(terms, 0)), centre[:3])
    ones = np.ones((1, 1))
    model = CountModel(signal[None], added[None], exposure[None], design, dispersion * ones, ones)
    best = model.fit()
    assert best.coefficients[0] == pytest.approx(free.x, abs=2e-3)
    root = model.compute_signed_root(best, np.zeros(1), np.full(1, 1e-8))
    assert root[0] ** 2 == pytest.approx(tied.fun - free.fun, rel=1e-3)


def test_without_changes_few_studies_call_anything():
    rng, calls = np.random.default_rng(1), []
    for replicates, noise_log_sd in product([2, 3, 6], [0, 0.4]):
        studies = [
            draw_counts(rng, replicates, features=400, noise_log_sd=noise_log_sd) for _ in range(10)
        ]
        tables = [tabulate_changes(estimate_changes(*study)) for study in studies]
        assert 0.035 < np.mean([table["p"] < 0.05 for table in tables]) < 0.06
        calls += [(table["q"] < 0.05).any() for table in tables]
    assert np.mean(calls) <= 0.1


def test_intervals_hold_the_truth_and_agree_with_p():
    rng = np.random.default_rng(1)
    change = rng.normal(0, 1, 3000)
    table = tabulate_changes(estimate_changes(*draw_counts(rng, 3, features=3000, change=change)))
    truth = change / np.log(2)
    assert 0.935 < ((table["ci_low"] < truth) & (truth < table["ci_high"])).mean() < 0.965
    excludes_zero = (table["ci_low"] > 0) | (table["ci_high"] < 0)
    assert (excludes_zero == (table["p"] < 0.05)).mean() > 0.995


def test_an_error_that_replicates_share_widens_the_test():
    rng = np.random.default_rng(2)
    estimates = estimate_changes(*draw_counts(rng, 3, change=rng.normal(0, 0.4, 1000)))
    assert (tabulate_changes(estimates)["p"] < 0.05).mean() > 0.2
    assert 0.03 < (tabulate_changes(estimates, shared_variance=0.16)["p"] < 0.05).mean() < 0.07


def test_modes_of_changes_are_found_through_the_noise():
    rng = np.random.default_rng(3)
    truth, errors = np.repeat([-0.8, 0.1], [1500, 500]), rng.uniform(0.1, 0.3, 2000)
    larger, smaller = find_modes(rng.normal(truth, errors), errors)
    assert [larger.change, smaller.change] == pytest.approx([-0.8, 0.1], abs=0.04)
    assert larger.fraction > 2 * smaller.fraction


@pytest.mark.parametrize("blocks", [(), list("abcdabcd")])
def test_one_outlying_count_gives_no_call(blocks):
    rng = np.random.default_rng(4)
    change = np.repeat([0, np.log(4), 0], [100, 100, 800])
    signal, variance, exposure, _ = draw_counts(rng, 4, change=change)
    signal[:100:5, 1] = 20 * (signal[:100:5, 1] + 10)
    design = build_design(np.arange(8) < 4, blocks)
    estimates = estimate_changes(signal, variance, exposure, design)
    table = tabulate_changes(estimates)
    assert estimates.outliers[:100:5, 1].all()
    assert estimates.outliers[100:].any(axis=1).mean() < 0.01
    assert (table["q"][:100:5] > 0.05).all()
    assert table["log2_fold"][:100:5].abs().mean() < 0.5
    assert (table["q"][100:200] < 0.05).mean() > 0.9
