import numpy as np
import pytest
from reads_in_memory import build_fragments
from scipy import integrate, optimize, stats

from peakdriver.peaks.islands.background import GammaRate
from peakdriver.peaks.islands.candidates import CandidateIslands
from peakdriver.peaks.sites.profiles import (
    build_parametric_profile,
    compute_fixed_density,
    compute_gamma_density,
    compute_normal_density,
)
from peakdriver.peaks.sites.scan import scan_islands
from peakdriver.peaks.sites.scan_profiles import fit_position
from peakdriver.peaks.sites.score import MatchedFilter
from peakdriver.stats.multiple_testing import compute_log_q_values


@pytest.mark.parametrize(
    ("density", "lengths"),
    [
        (lambda d: compute_gamma_density(d, 200, 50), stats.gamma(16, scale=12.5)),
        (lambda d: compute_normal_density(d, 200, 90), stats.truncnorm(-200 / 90, np.inf, 200, 90)),
        (lambda d: compute_fixed_density(d, 200), stats.uniform(199.999, 0.002)),
    ],
)
def test_profiles_equal_quadrature_over_lengths(density, lengths):
    low, high = lengths.ppf([1e-13, 1 - 1e-13])
    for offset in (1.0, 60.0, 199.0, 260.0, 400.0):
        expected, _ = integrate.quad(
            lambda x: lengths.pdf(x) / x, min(max(offset, low), high), high
        )
        assert density(np.array(offset)) == pytest.approx(expected, rel=1e-4, abs=1e-10)
    assert density(np.array(-1.0)) == 0
    assert density(np.arange(0.005, 1500, 0.01)).sum() * 0.01 == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("reads", [25, 900])
def test_posterior_equals_a_plain_sum_over_reads(reads):
    rng, site, rate = np.random.default_rng(reads), 5000, 0.05
    profile = build_parametric_profile("gamma", 200, 300).get_smoothed(15)
    strand = rng.integers(2, size=reads)
    offsets = rng.choice(profile.offsets, reads, p=profile.density / profile.density.sum())
    ends = site + offsets * (2 * strand - 1)
    centres = ends + np.where(strand, -99, 100)
    order = np.argsort(centres)
    fragments = build_fragments(centres[order], strand[order])
    island = CandidateIslands(
        np.array([4800]), np.array([5200]), np.array([reads]), np.array([rate])
    )
    scan = scan_islands(fragments, island, profile.tabulate(1))

    def compute_log_likelihood(position, weight):
        density = np.interp((ends - position) * (2 * strand - 1), profile.offsets, profile.density)
        return np.log(rate + weight * density).sum() - weight

    assert len(scan) == 1
    best = optimize.minimize_scalar(
        lambda w: -compute_log_likelihood(scan.mode[0], w), bounds=(1, 2000)
    )
    expected = np.array(
        [compute_log_likelihood(scan.mode[0] + step, best.x) for step in range(-100, 101)]
    )
    expected = np.exp(expected - expected.max())
    assert scan.reads[0] == pytest.approx(best.x, rel=0.01)
    assert scan.posterior[0] == pytest.approx(expected / expected.sum(), abs=2e-3)


@pytest.mark.slow
def test_fixed_profile_maximises_its_step_function():
    rng = np.random.default_rng(2)
    offsets = np.append(rng.integers(0, 170, 60), rng.integers(-500, 500, 20))
    deviance, p, _, length, _ = fit_position(
        offsets, np.ones(80), 500, 1001, build_parametric_profile("fixed", 200, 300)
    )
    fractions = np.linspace(0.001, 0.999, 999)[:, None]
    log_likelihoods = {
        mean: np.log(fractions + (1 - fractions) * compute_fixed_density(offsets, mean) * 1001).sum(
            axis=1
        )
        for mean in range(80, 500)
    }
    assert length == max(log_likelihoods, key=lambda mean: log_likelihoods[mean].max())
    assert deviance == pytest.approx(-2 * log_likelihoods[length].max(), abs=0.01)
    assert p == pytest.approx(fractions[log_likelihoods[length].argmax(), 0], abs=0.002)


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "shape"), [(0.002, 1e6), (0.02, 1e6), (0.02, 5.0)])
def test_p_values_match_simulated_background(rate, shape):
    rng, table = (
        np.random.default_rng(1),
        build_parametric_profile("gamma", 200, 300).get_smoothed(10).tabulate(1),
    )
    windows, width = 100_000, 1000
    counts = rng.poisson(rng.gamma(shape, rate / shape, windows) * width)
    loci = np.arange(windows) * width + width // 2
    centres = np.sort(np.repeat(loci, counts) + rng.integers(-width // 2, width // 2, counts.sum()))
    strands = rng.integers(2, size=len(centres))
    weights, background = (
        MatchedFilter(table, np.ones(2), rate, 200),
        GammaRate(np.full(windows, rate), np.full(windows, shape)),
    )
    reads = build_fragments(centres, strands)
    scores = [
        weights.compute_scores(reads, loci + step, np.zeros(windows), background.mean, 1)[0][:, 0]
        for step in range(-100, 100, 10)
    ]
    fixed_log_p, scanned_log_p = (
        weights.compute_log_p(scores[0], background, is_scanned=False),
        weights.compute_log_p(np.max(scores, axis=0), background),
    )
    for level in (0.01, 0.001):
        assert 0.6 < np.mean(fixed_log_p < np.log(level)) / level < 1.4
        assert 0.3 < np.mean(scanned_log_p < np.log(level)) / level < 1.2


def test_q_values_count_the_tests_that_were_not_listed():
    p = np.random.default_rng(1).random(40) ** 6
    expected = stats.false_discovery_control(np.append(p, np.ones(960)))[:40]
    assert np.exp(compute_log_q_values(np.log(p), 1000)) == pytest.approx(expected)
