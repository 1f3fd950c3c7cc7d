"""The score test of a phenotype, with a null distribution that holds for few mutations."""

import numpy as np
from scipy.special import expit, ndtr, ndtri

from peakdriver.selection.differential.levels import combine_level_scores
from peakdriver.selection.differential.likelihood import Likelihood
from peakdriver.selection.differential.optimiser import SIGNATURE, DesignMatrix, invert_symmetric
from peakdriver.stats.multiple_testing import MIN_P_VALUE

# Within this many standard deviations p is large under any reference.
_NORMAL_RANGE = 1.0
# A tumour is one of the few behind a score if it gives this much of it.
_MIN_MAJOR_FRACTION = 0.15
# A tumour is influential if it holds this much of a contrast, as in a group of under fifty.
_MIN_INFLUENTIAL_FRACTION = 0.02
#: From this many levels, the work for one level must not grow with the tumours of all the others.
MANY_LEVELS = 6
# Outside a level with less than this fraction of the tumours, each adds little to its score.
_SMALL_LEVEL_FRACTION = 0.2
# Bisection alone reaches the tolerance within this many steps.
_MAX_STEP_COUNT = 60
# Prevents division by zero and infinite log odds.
_EPSILON = 1e-12
# Keeps exp finite, also after division by `_EPSILON`.
_MAX_EXPONENT = 300.0


def _tilt_probabilities(
    inverse_odds: np.ndarray, tilt: np.ndarray, jumps: np.ndarray
) -> np.ndarray:
    """Return expit(log odds + `tilt` × `jumps`); NumPy's vectorised exp is faster than expit."""
    values = -tilt[:, None] * jumps
    np.exp(np.minimum(values, _MAX_EXPONENT, out=values), out=values)
    values *= inverse_odds
    values += 1
    return np.reciprocal(values, out=values)


def compute_saddlepoint_z(
    total: np.ndarray, jumps: np.ndarray, probabilities: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """Convert a weighted sum of Bernoulli variables to a z-score, by Barndorff-Nielsen's r*.

    Args:
        total: Per gene, the observed Σ jump × (Bernoulli − probability) + normal noise.
        jumps: Genes × tumours.
        probabilities: Genes × tumours.
        noise: Per gene, the variance of the normal term.

    Returns:
        Per gene, the z with the tail probability of `total`.
    """
    variance = np.vecdot(jumps * jumps, probabilities * (1 - probabilities)) + noise + _EPSILON
    score = total / np.sqrt(variance)
    rows = np.flatnonzero(np.abs(score) > _NORMAL_RANGE)
    sign = np.sign(total[rows])
    jumps, probabilities, noise = (
        jumps[rows] * sign[:, None],
        probabilities[rows],
        noise[rows] + _EPSILON,
    )
    inverse_odds = (1 - probabilities) / probabilities
    target = np.abs(total[rows]) + np.vecdot(jumps, probabilities)
    tilt = np.minimum(np.abs(total[rows]) / variance[rows], 2 / (np.abs(jumps).max(1) + _EPSILON))
    low, high, tilted_variance = np.zeros(len(rows)), np.full(len(rows), np.inf), variance[rows]
    active = np.arange(len(rows))
    for _ in range(_MAX_STEP_COUNT):
        if not len(active):
            break
        jump, current_tilt = jumps[active], tilt[active]
        tilted = _tilt_probabilities(inverse_odds[active], current_tilt, jump)
        gap = np.vecdot(jump, tilted) + noise[active] * current_tilt - target[active]
        tilted_variance[active] = np.vecdot(jump * jump, tilted * (1 - tilted)) + noise[active]
        low[active] = np.where(gap < 0, current_tilt, low[active])
        high[active] = np.where(gap < 0, high[active], current_tilt)
        newton = np.minimum(current_tilt - gap / tilted_variance[active], 3 * current_tilt)
        inside = (newton >= low[active]) & (newton <= high[active])
        tilt[active] = np.where(inside, newton, (low[active] + high[active]) / 2)
        active = active[np.abs(tilt[active] - current_tilt) > 1e-4 * current_tilt]
    # log(1 − p + p exp(t)), in a form that is finite for any t.
    tilted = _tilt_probabilities(inverse_odds, tilt, jumps)
    exponents = np.maximum(tilt[:, None] * jumps, -_MAX_EXPONENT)
    cumulant = (exponents + np.log(probabilities / tilted)).sum(axis=1)
    root = np.sqrt(2 * np.maximum(tilt * target - cumulant - noise * tilt**2 / 2, _EPSILON))
    # At the edge of the support the correction diverges, while exp(−root² / 2) bounds the tail.
    correction = np.clip(np.log(tilt * np.sqrt(tilted_variance) / root) / root, -1, 1)
    score[rows] = sign * np.maximum(root + correction, 0)
    return score


def _compute_null_scores(model: Likelihood, predictor: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each tumour's observed score, and its jump and probability under the null."""
    block, hits = model.block, model.hits
    count = len(predictor)
    expected = model.compute_cost(predictor, np.arange(count))[1]
    residual = -expected
    hit_terms = hits.sign * expit(predictor[hits.gene, hits.tumour] + hits.evidence)
    np.add.at(residual, (hits.gene, hits.tumour), hit_terms)
    # The weights were learned from these mutations, so the null is taken as given them.
    responsibility = np.maximum(
        residual[block.gene, block.tumour] + expected[block.gene, block.tumour], _EPSILON
    )
    mean_weight = np.exp(
        np.bincount(block.gene, responsibility * np.log(block.weight), count)
        / np.maximum(np.bincount(block.gene, responsibility, count), _EPSILON**2)
    )
    jump, probability = model.compute_null_score(
        predictor, expected, block.excess / mean_weight[:, None]
    )
    probability = np.clip(probability, _EPSILON, 1 - _EPSILON)
    # The model gives the shape of the null, and the observed scores its width. They may
    # narrow it only as far as they are numerous.
    modelled, observed = (
        np.vecdot(jump * jump, probability * (1 - probability)),
        np.vecdot(residual, residual),
    )
    ratio = np.maximum(observed / (modelled + _EPSILON), (observed + 1) / (modelled + 1))
    jump *= np.sqrt(ratio)[:, None]
    return residual, jump, probability


def _bound_sparse_scores(
    score: np.ndarray,
    total: np.ndarray,
    residual: np.ndarray,
    contrast: np.ndarray,
    probability: np.ndarray,
) -> np.ndarray:
    """Where a few tumours determine a z, bound its p by the probability of their outcomes.

    A saddlepoint smooths such discrete tails, and can be a hundred times too small. `total` is
    the sum of residual × contrast over all tumours, of which the arrays may hold only some.
    """
    rows = np.flatnonzero(np.abs(score) > _NORMAL_RANGE)
    parts = residual[rows] * contrast[rows] * np.sign(score[rows, None])
    total = total[rows] * np.sign(score[rows])
    major = parts > _MIN_MAJOR_FRACTION * total[:, None]
    outcome = np.where(residual[rows] > 0, probability[rows], 1 - probability[rows])
    max_z_score = -ndtri(np.prod(outcome, axis=1, where=major) / 2)
    is_sparse = parts.sum(axis=1, where=major) > (1 - _MIN_MAJOR_FRACTION) * total
    limit = np.full(len(score), np.inf)
    limit[rows[is_sparse]] = max_z_score[is_sparse]
    return np.clip(score, -limit, limit)


def run_score_test(
    model: Likelihood, design: DesignMatrix, coefficients: np.ndarray, contrasts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Test the phenotype at the null fit.

    Args:
        model: The likelihood.
        design: The terms of the null model.
        coefficients: Their estimates, genes × terms.
        contrasts: Tumours × 1 for a number or two groups, or else a 0/1 column for every level.

    Returns:
        A two-sided p for each gene, and the information as genes × contrasts.
    """
    signature = model.block.signature
    predictor = model.block.add_offset(design.predict(coefficients, signature))
    residual, jump, probability = _compute_null_scores(model, predictor)
    variance = jump * jump * probability * (1 - probability)
    products = design.sum_products(variance, signature)
    inverse = invert_symmetric(products + np.diag(design.precision), floor=_EPSILON)
    shrunk = coefficients.copy()
    shrunk[:, SIGNATURE] -= model.signature_slope
    residual_sums, raw = design.sum_terms(residual, signature), variance @ contrasts**2
    scores, slopes, crosses = [], [], []
    for contrast, raw_variance in zip(contrasts.T, raw.T, strict=True):
        is_small = contrasts.shape[1] >= MANY_LEVELS and contrast.mean() < _SMALL_LEVEL_FRACTION
        # The many small terms of the tumours outside a small level are taken as normal.
        exact = np.flatnonzero(contrast) if is_small else slice(None)
        exact_design, values = (
            DesignMatrix(design.columns[exact], design.precision),
            contrast[exact],
        )
        cross = exact_design.sum_terms(variance[:, exact] * values, signature[:, exact])
        slope = np.einsum("gij,gj->gi", inverse, cross)
        adjusted = values - exact_design.predict(slope, signature[:, exact])
        total = residual[:, exact] @ values - np.vecdot(slope, residual_sums)
        # A coefficient that its prior shrinks is partly unknown, which adds normal noise.
        noise = np.vecdot(slope * design.precision, slope)
        if is_small:
            full_variance = np.einsum("gi,gij,gj->g", slope, products, slope)
            full_variance += raw_variance - 2 * np.vecdot(slope, cross)
            noise += np.maximum(full_variance - np.vecdot(variance[:, exact], adjusted**2), 0)
        is_influential = values**2 > _MIN_INFLUENTIAL_FRACTION * (values @ values)
        # What an influential tumour scored must be possible under the null. Otherwise a small group
        # lies beyond all its outcomes, where the tail is zero.
        influential = np.arange(len(contrast))[exact][is_influential]
        scored = residual[:, influential]
        min_jump = scored / ((scored > 0) - probability[:, influential])
        jumps = jump[:, exact] * adjusted
        jumps[:, is_influential] = (
            np.maximum(jump[:, influential], min_jump) * adjusted[:, is_influential]
        )
        prior_term = np.vecdot(slope * design.precision, shrunk)
        score = compute_saddlepoint_z(total + prior_term, jumps, probability[:, exact], noise)
        scores.append(
            _bound_sparse_scores(score, total, residual[:, exact], adjusted, probability[:, exact])
        )
        slopes.append(slope)
        crosses.append(cross)
    covariance = raw[:, :, None] * np.eye(len(scores)) - np.einsum("kgi,lgi->gkl", slopes, crosses)
    information = np.maximum(np.einsum("gkk->gk", covariance), _EPSILON)
    if len(scores) == 1:
        p = 2 * ndtr(-np.abs(scores[0]))
    else:
        mutated_probability = -np.expm1(np.log1p(-probability) @ contrasts)
        p = combine_level_scores(np.transpose(scores), covariance, raw, mutated_probability)
    return np.maximum(p, MIN_P_VALUE), information
