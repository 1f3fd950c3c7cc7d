"""Test many binary alterations for association with one variable, given covariates.

Copy-number events are tested against a phenotype, and mutations against the martingale residuals of
survival. Each alteration is the outcome of a logistic regression, so that the null distribution is
that of a sum of Bernoulli variables, whose tail a saddlepoint gives even for a few altered tumours.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logit, ndtr

from peakdriver.selection.differential.burden import combine_p_values
from peakdriver.selection.differential.saddlepoint import compute_saddlepoint_z
from peakdriver.stats.multiple_testing import MIN_P_VALUE, compute_simes_p
from peakdriver.stats.regression import multiply_column_pairs

#: With fewer altered tumours, or fewer unaltered ones, no test could reach a small p.
MIN_ALTERED_COUNT = 5
#: Enough control tests to detect a doubling of the false positive rate about half of the time.
CONTROL_COUNT = 200
# A normal prior with an SD of 3 log odds keeps estimates finite under complete separation.
_PRIOR_PRECISION = 1 / 3**2
# Bounds the memory of alterations × tumours.
_BATCH_CELL_COUNT = 500_000
# A matrix product is slow with fewer alterations.
_MIN_BATCH_SIZE = 32
_MAX_ITERATION_COUNT = 30
# Newton's method converges quadratically, so the error after a step this small is negligible.
_STEP_TOLERANCE = 1e-3
# A longer step in log odds may overshoot.
_MAX_STEP = 2.0
# Keeps log odds finite, and gives an unobserved tumour no weight.
_MIN_PROBABILITY = 1e-12
# Small enough for a covariate to be nearly constant within a stratum, yet leaving room to permute.
_STRATUM_SIZE = 10


class LogisticFit(NamedTuple):
    """`coefficients` (alterations × columns), their `covariance`, and fitted `probability`."""

    coefficients: np.ndarray
    covariance: np.ndarray
    probability: np.ndarray


def is_testable(status: np.ndarray) -> np.ndarray:
    """Return a mask of the rows of `status` with enough altered and unaltered tumours."""
    return np.minimum((status == 1).sum(axis=1), (status == 0).sum(axis=1)) >= MIN_ALTERED_COUNT


def _iterate_fits(
    status: np.ndarray, design: np.ndarray
) -> Iterator[tuple[np.ndarray, LogisticFit]]:
    """Yield batches of the rows of `status`, each with its penalised logistic regressions."""
    precision = np.where(np.arange(design.shape[1]) > 0, _PRIOR_PRECISION, _MIN_PROBABILITY)
    terms = np.ascontiguousarray(design.T)
    products, pair_index = multiply_column_pairs(design)
    batch_size = max(_MIN_BATCH_SIZE, _BATCH_CELL_COUNT // len(design))
    for start in range(0, len(status), batch_size):
        batch = status[start : start + batch_size]
        is_known, is_altered = batch >= 0, batch == 1
        altered_sums = is_altered @ design
        coefficients = np.zeros((len(batch), len(terms)))
        coefficients[:, 0] = logit((is_altered.sum(axis=1) + 0.5) / (is_known.sum(axis=1) + 1))
        covariance = np.empty((len(batch), len(terms), len(terms)))
        fitted, rows = np.empty(batch.shape), np.arange(len(batch))
        for _ in range(_MAX_ITERATION_COUNT):
            # NumPy's exp is faster than expit. An overflow gives the right probability, 0.
            with np.errstate(over="ignore"):
                probability = is_known[rows] / (1 + np.exp(-coefficients[rows] @ terms))
            information = ((probability * (1 - probability)) @ products)[:, pair_index]
            covariance[rows] = np.linalg.inv(information + np.diag(precision))
            gradient = altered_sums[rows] - probability @ design - precision * coefficients[rows]
            step = np.matvec(covariance[rows], gradient)
            step_size = np.abs(step).max(axis=1)
            coefficients[rows] += step / np.maximum(1, step_size / _MAX_STEP)[:, None]
            fitted[rows] = probability
            rows = rows[step_size >= _STEP_TOLERANCE]
            if not len(rows):
                break
        yield batch, LogisticFit(coefficients, covariance, fitted)


def compute_score_z(
    status: np.ndarray, contrasts: np.ndarray, covariates: np.ndarray
) -> np.ndarray:
    """Run a score test of each alteration against each contrast.

    Args:
        status: Alterations × tumours: 1 if altered, 0 if not, and -1 if unknown.
        contrasts: Tumours × contrasts.
        covariates: A column of ones, and then standardised columns.

    Returns:
        Alterations × contrasts: signed z-scores with the tail probabilities of the saddlepoint.
    """
    batches = [np.zeros((0, contrasts.shape[1]))]
    for batch, fit in _iterate_fits(status, covariates):
        probability = np.clip(fit.probability, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        variance, residual = probability * (1 - probability), (batch == 1) - fit.probability
        scores = []
        for contrast in contrasts.T:
            slope = np.matvec(fit.covariance, (variance * contrast) @ covariates)
            jumps = (contrast - slope @ covariates.T) * (batch >= 0)
            # A coefficient that its prior holds back is partly unknown, which adds normal noise.
            noise = _PRIOR_PRECISION * np.vecdot(slope[:, 1:], slope[:, 1:])
            total = np.vecdot(residual, jumps)
            scores.append(compute_saddlepoint_z(total, jumps, probability, noise))
        batches.append(np.column_stack(scores))
    return np.concatenate(batches)


def estimate_log_odds_ratios(
    status: np.ndarray, phenotype: np.ndarray, covariates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate the effect of each column of `phenotype`; the rest is as for `compute_score_z`.

    Returns:
        Natural-log odds ratios and their standard errors, each as alterations × columns.
    """
    fits = [
        (fit.coefficients, np.sqrt(np.einsum("gii->gi", fit.covariance)))
        for _, fit in _iterate_fits(status, np.column_stack([covariates, phenotype]))
    ]
    effects, errors = np.concatenate(fits, axis=1)[:, :, covariates.shape[1] :]
    return effects, errors


def combine_scores(scores: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return `p_adjusted`, `p_unadjusted` and their intersection-union `p`.

    Args:
        scores: From `compute_score_z`, under "adjusted", "unadjusted" or both. Several contrasts
            are combined by Simes's method, and the strongest must have one sign in both tests.
    """
    reported = scores.get("adjusted", scores.get("unadjusted"))
    assert reported is not None
    strongest = np.arange(len(reported)), np.abs(reported).argmax(axis=1)
    table = pd.DataFrame(np.nan, range(len(reported)), ["p_adjusted", "p_unadjusted"])
    for name, z in scores.items():
        table[f"p_{name}"] = np.maximum(compute_simes_p(2 * ndtr(-np.abs(z.T))), MIN_P_VALUE)
    signs = {
        "effect": reported[strongest],
        "effect_unadjusted": scores.get("unadjusted", reported)[strongest],
    }
    return table.assign(p=combine_p_values(table.assign(**signs)))


def permute_within_strata(status: np.ndarray, covariate: np.ndarray, *, seed: int) -> np.ndarray:
    """Draw null alterations that still depend on a covariate.

    Args:
        status: Alterations × tumours, as for `compute_score_z`.
        covariate: Each tumour's value. Tumours exchange their status with those of similar value.
        seed: Seeds the choice of rows and the permutations.

    Returns:
        `CONTROL_COUNT` rows of `status`, each permuted independently.
    """
    rng = np.random.default_rng(seed)
    order = np.lexsort([rng.random(len(covariate)), covariate])
    stratum = np.arange(len(order)) // _STRATUM_SIZE
    permuted = np.empty((CONTROL_COUNT, len(order)), np.int8)
    for index, row in enumerate(rng.integers(len(status), size=CONTROL_COUNT)):
        permuted[index, order] = status[row, order[np.argsort(stratum + rng.random(len(order)))]]
    return permuted
