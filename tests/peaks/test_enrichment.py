import numpy as np
import pytest
from scipy import integrate, optimize, stats

from peakdriver.peaks.islands.enrichment import describe_enrichment
from peakdriver.peaks.islands.power import compute_detection_power, tabulate_power


def count_depths(depths):
    return np.unique(depths, return_counts=True)


def compute_log_likelihood(depths, cutoff, size, mean):
    distribution = stats.nbinom(size, size / (size + mean))
    return (distribution.logpmf(depths[depths >= cutoff]) - distribution.logsf(cutoff - 1)).sum()


def test_fit_and_intervals_equal_a_plain_optimiser():
    depths = np.random.default_rng(1).negative_binomial(3, 3 / 18, 3000)
    fit = describe_enrichment(*count_depths(depths), 8)
    plain = optimize.minimize(
        lambda x: -compute_log_likelihood(depths, 8, *np.exp(x)),
        [1, 2],
        method="Nelder-Mead",
        tol=1e-8,
    )
    assert [fit["size"], fit["mean"]] == pytest.approx(np.exp(plain.x), rel=1e-4)
    assert fit["log_likelihood"] == pytest.approx(-plain.fun)
    profiles = {
        "size": lambda size, other: compute_log_likelihood(depths, 8, size, other),
        "mean": lambda mean, other: compute_log_likelihood(depths, 8, other, mean),
    }
    for name, likelihood in profiles.items():
        for bound in fit[f"{name}_interval"]:
            best = optimize.minimize_scalar(
                lambda x, f=likelihood, b=bound: -f(b, x), bounds=(0.5, 30)
            )
            assert 2 * (best.fun - plain.fun) == pytest.approx(3.841, abs=0.02)
    assert fit["goodness_of_fit"]["p"] > 0.01


def test_variance_below_the_mean_gives_the_poisson_limit():
    depths = np.random.default_rng(1).binomial(30, 0.5, 2000)
    fit = describe_enrichment(*count_depths(depths), 1)
    assert (fit["limit"], fit["size"]) == ("poisson", np.inf)
    assert fit["log_likelihood"] == pytest.approx(
        stats.poisson.logpmf(depths, depths.mean()).sum(), abs=0.01
    )
    assert fit["goodness_of_fit"]["p"] < 1e-6
    assert tabulate_power(fit)["power_at_least"].between(0, 1).all()


def test_a_heavy_tail_gives_the_logarithmic_limit():
    depths = np.minimum(np.random.default_rng(1).zipf(2.2, 5000), 90)
    fit = describe_enrichment(*count_depths(depths), 1)
    best = optimize.minimize_scalar(
        lambda p: -stats.logser.logpmf(depths, p).sum(), bounds=(0.1, 0.999)
    )
    assert (fit["limit"], fit["size"], fit["size_interval"][0]) == ("logarithmic", 0, 0)
    assert fit["log_likelihood"] == pytest.approx(-best.fun, abs=0.01)


def test_too_few_islands_give_no_fit():
    fit = describe_enrichment(np.array([1, 9]), np.array([500, 3]), 5)
    assert fit["size"] is None and tabulate_power(fit).empty


@pytest.mark.parametrize(
    ("size", "scale", "cutoff"), [(2.9, 5.0, 10), (0.3, 40.0, 5), (50, 0.2, 12)]
)
def test_power_equals_quadrature(size, scale, cutoff):
    enrichment = stats.gamma(size, scale=scale)
    for row in compute_detection_power(
        np.array([0.5, 4, 11, 20]), size, scale, cutoff
    ).itertuples():
        joint, _ = integrate.quad(
            lambda x: enrichment.pdf(x) * stats.poisson.sf(cutoff - 1, x),
            row.enrichment,
            np.inf,
            epsabs=1e-14,
        )
        assert row.power == pytest.approx(stats.poisson.sf(cutoff - 1, row.enrichment))
        assert row.power_at_least == pytest.approx(joint / enrichment.sf(row.enrichment))
