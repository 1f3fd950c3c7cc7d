"""The fast likelihoods against a plain one that holds every position in every tumour."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import expit

from peakdriver.selection.differential.likelihood import MODELS, Block
from peakdriver.selection.differential.optimiser import (
    DesignMatrix,
    compute_log_likelihood,
    find_profile_bound,
    invert_symmetric,
    maximise_posterior,
)

TUMOURS, POSITIONS = 61, 25


def draw_gene(seed):
    rng = np.random.default_rng(seed)
    rate = 0.004 * rng.lognormal(size=(POSITIONS, 1)) * rng.lognormal(size=(POSITIONS, TUMOURS))
    gamma = 1 + rng.choice([0.5, 3, 20], POSITIONS, p=[0.6, 0.3, 0.1])
    counts = rng.poisson(rate * np.where(rng.random(TUMOURS) < 0.5, gamma[:, None], 1))
    return rate, gamma, counts, rng.normal(size=TUMOURS)


def compute_oracle(model, rate, gamma, counts, predictor):
    """Log likelihood relative to no selection, and each tumour's posterior."""

    def compute_probability(observed, mean):
        return stats.poisson.pmf(observed, mean).prod(axis=0)

    unselected, extra = compute_probability(counts, rate), (gamma[:, None] - 1) * rate
    if model == "groups":
        return np.log(
            compute_probability(counts, rate + np.exp(predictor) * extra) / unselected
        ).sum(), None
    if model == "mixture":
        selected = compute_probability(counts, rate + extra)
    else:
        selected = sum(
            extra[j]
            / extra.sum(axis=0)
            * compute_probability(counts - np.eye(POSITIONS)[:, [j]], rate)
            for j in range(POSITIONS)
        )
    total = (1 - expit(predictor)) * unselected + expit(predictor) * selected
    return np.log(total / unselected).sum(), expit(predictor) * selected / total


def build_model(model, seeds):
    genes = [draw_gene(seed) for seed in seeds]
    gene, position, tumour = np.nonzero(counts := np.array([gene[2] for gene in genes]))
    times, gammas = counts[gene, position, tumour], np.array([gene[1] for gene in genes])
    block = Block(
        np.array([(gamma - 1) @ rate for rate, gamma, *_ in genes]),
        np.array([gene[3] for gene in genes]),
        *(np.repeat(part, times) for part in (gene, tumour, gammas[gene, position] - 1)),
    )
    columns = np.column_stack(
        [np.ones(TUMOURS), np.random.default_rng(0).normal(size=(TUMOURS, 2))]
    )
    return genes, MODELS[model](block), DesignMatrix(columns, np.array([0.25, 0, 1, 0.1]))


def evaluate_oracle(model, gene, design, coefficients):
    predictor = coefficients[0] * gene[3] + design.columns @ coefficients[1:]
    return compute_oracle(model, *gene[:3], predictor)


@pytest.mark.parametrize("model", MODELS)
def test_likelihood_and_derivatives_equal_the_oracle(model):
    genes, likelihood, design = build_model(model, range(5))
    rows, points = np.array([0, 2, 3]), np.random.default_rng(1).normal(0, 0.7, (3, 4))
    value, gradient, information = compute_log_likelihood(likelihood, design, points, rows)
    for k, row in enumerate(rows):

        def compute_exact(point, row=row):
            return evaluate_oracle(model, genes[row], design, point)[0]

        steps = 1e-5 * np.eye(4)
        assert value[k] == pytest.approx(compute_exact(points[k]), rel=1e-10)
        slopes = [
            (compute_exact(points[k] + step) - compute_exact(points[k] - step)) / 2e-5
            for step in steps
        ]
        assert gradient[k] == pytest.approx(slopes, rel=1e-5, abs=1e-6)
    for axis, step in enumerate(steps):
        up, down = (
            compute_log_likelihood(likelihood, design, points + s, rows)[1] for s in (step, -step)
        )
        assert information[:, axis] == pytest.approx((down - up) / 2e-5, rel=1e-5, abs=1e-6)


@pytest.mark.parametrize("model", ["driver", "mixture"])
def test_driver_probabilities_equal_the_oracle(model):
    (gene,), likelihood, design = build_model(model, [3])
    point = np.array([0.3, -0.5, 0.2, 0.8])
    _, tumour, probability = likelihood.compute_posterior(
        design.predict(point[None], gene[3][None])
    )
    assert tumour.tolist() == np.flatnonzero(gene[2].any(axis=0)).tolist()
    assert probability == pytest.approx(evaluate_oracle(model, gene, design, point)[1][tumour])


@pytest.mark.parametrize("model", MODELS)
def test_fit_and_interval_equal_a_general_optimiser_on_the_oracle(model):
    genes, likelihood, design = build_model(model, [7, 8])
    fit, centre = (
        maximise_posterior(likelihood, design),
        np.array([likelihood.signature_slope, 0, 0, 0]),
    )

    def compute_loss(point):
        prior = np.log(expit(point[1]) * expit(-point[1])) / 2
        prior -= design.precision @ (point - centre) ** 2 / 2
        return -evaluate_oracle(model, genes[1], design, point)[0] - prior

    best = optimize.minimize(compute_loss, np.zeros(4))
    assert fit.converged.all()
    assert fit.coefficients[1] == pytest.approx(best.x, abs=1e-3)
    for root in (-1.96, 1.96):
        (bound,) = find_profile_bound(likelihood, design, fit, np.array([1]), index=3, root=root)
        held = optimize.minimize(
            lambda rest, bound=bound: compute_loss(np.append(rest, bound)), best.x[:3]
        )
        actual_root = np.sign(bound - best.x[3]) * np.sqrt(2 * (held.fun - best.fun))
        assert actual_root == pytest.approx(root, abs=0.02)


def test_saturated_odds_stay_finite():
    _, likelihood, design = build_model("mixture", [1])
    for intercept in (-800.0, 250.0):
        parts = compute_log_likelihood(
            likelihood, design, np.array([[0, intercept, 0, 0]]), np.array([0])
        )
        assert all(np.isfinite(part).all() for part in parts)


def test_invert_is_exact_or_positive_definite():
    matrices = np.random.default_rng(1).normal(size=(20, 5, 5))
    definite = matrices @ matrices.mT + np.eye(5)
    assert invert_symmetric(definite, floor=0.05) == pytest.approx(np.linalg.inv(definite))
    assert np.linalg.eigvalsh(invert_symmetric(matrices + matrices.mT, floor=0.05)).min() > 0


def test_grouping_tumours_with_equal_predictors_keeps_the_fit():
    _, likelihood, _ = build_model("driver", range(5))
    block = replace(likelihood.block, signature=np.zeros((5, TUMOURS)))
    columns = np.column_stack([np.ones(TUMOURS), np.arange(TUMOURS) % 3 == 0])
    design = DesignMatrix(columns, np.array([0.25, 0, 1]))
    grouped = maximise_posterior(MODELS["driver"](block), design)
    # Any offset, even one of zero, prevents grouping.
    ungrouped = maximise_posterior(MODELS["driver"](replace(block, offset=block.signature)), design)
    for actual, expected in zip(grouped, ungrouped, strict=True):
        assert actual == pytest.approx(expected, abs=1e-9)
