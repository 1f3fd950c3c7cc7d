"""Maximise one likelihood per gene, all genes of a block together, by damped Newton steps.

A library's optimiser takes one gene at a time, and an exome has twenty thousand.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from peakdriver.selection.differential.likelihood import Driver, GroupedDriver, Likelihood
from peakdriver.stats.regression import multiply_column_pairs

#: The index of the signature term's coefficient.
SIGNATURE = 0
#: The index of the intercept.
INTERCEPT = 1
# A fit that needs more steps is reported as not converged.
_MAX_STEP_COUNT = 100
# A profile starts from Wald's bound, so it needs few steps.
_MAX_PROFILE_STEP_COUNT = 20
# In log odds. The quadratic approximation does not hold further.
_MAX_STEP_LENGTH = 2.0
# A fit this close takes its last step unchecked, which squares the error.
_TOLERANCE = 1e-4
# Genes × tumours whose arrays fit the processor's cache.
_CELLS_IN_CACHE = 100_000
# Curvature below this is taken as this, so that a flat or convex region gives a finite step.
_MIN_PIVOT = 0.05
# Groups per tumour, above which grouping is slower: a group's cell costs several plain ones.
_MAX_GROUP_FRACTION = 0.2


@dataclass(frozen=True)
class DesignMatrix:
    """η = coefficients · (the gene's signature term, then `columns`, which start with ones).

    `precision` has the normal prior of each coefficient, and 0 for the intercept. That has the
    prior of half a selected and half an unselected tumour, which keeps it finite.
    """

    columns: np.ndarray
    precision: np.ndarray

    @cached_property
    def _pairs(self) -> tuple[np.ndarray, np.ndarray]:
        return multiply_column_pairs(self.columns)

    @cached_property
    def distinct_rows(self) -> tuple["DesignMatrix", np.ndarray]:
        """The matrix of the distinct rows, and each tumour's index into it."""
        columns, group = np.unique(self.columns, axis=0, return_inverse=True)
        return DesignMatrix(columns, self.precision), group

    def predict(self, coefficients: np.ndarray, signature: np.ndarray) -> np.ndarray:
        """Return η, genes × tumours, from each gene's `coefficients` and `signature` term."""
        predictor = coefficients[:, 1:] @ self.columns.T
        predictor += coefficients[:, :1] * signature
        return predictor

    def sum_terms(self, weights: np.ndarray, signature: np.ndarray) -> np.ndarray:
        """Return Σ `weights` × x over tumours, per gene; x is `signature`, then the columns."""
        return np.column_stack([np.vecdot(weights, signature), weights @ self.columns])

    def sum_products(self, weights: np.ndarray, signature: np.ndarray) -> np.ndarray:
        """Return Σ `weights` × x xᵀ over tumours, per gene; x is `signature`, then the columns."""
        products, pair_index = self._pairs
        result = np.empty((len(weights), len(self.precision), len(self.precision)))
        result[:, 1:, 1:] = (weights @ products)[:, pair_index]
        result[:, 0] = result[:, :, 0] = self.sum_terms(weights * signature, signature)
        return result


class Optimum(NamedTuple):
    """Per gene. `objective` is the log likelihood plus the log prior."""

    coefficients: np.ndarray
    covariance: np.ndarray
    objective: np.ndarray
    converged: np.ndarray


def invert_symmetric(matrices: np.ndarray, *, floor: float) -> np.ndarray:
    """Return positive definite inverses of `matrices`, with each pivot raised to `floor`."""
    swept = matrices.copy()
    for k in range(swept.shape[1]):
        pivot = np.maximum(np.abs(swept[:, k, k]), floor)[:, None]
        row = swept[:, k].copy()
        swept -= row[:, :, None] * (row / pivot)[:, None, :]
        swept[:, k] = swept[:, :, k] = row / pivot
        swept[:, k, k] = -1 / pivot[:, 0]
    return -swept


def compute_log_likelihood(
    model: Likelihood, design: DesignMatrix, coefficients: np.ndarray, genes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evaluate `model` with the terms of `design`, at `coefficients` (`genes` × terms).

    Returns:
        For each of the block's rows `genes`: the natural log likelihood, its gradient and the
        observed information.
    """
    count, size = coefficients.shape
    signature = model.block.signature
    row_by_gene = np.full(len(model.block.excess), -1)
    row_by_gene[genes] = np.arange(count)
    hit_rows = row_by_gene[model.hits.gene]
    value, gradient = np.empty(count), np.empty((count, size))
    information = np.empty((count, size, size))
    step = max(4, _CELLS_IN_CACHE // signature.shape[1])
    for start in range(0, count, step):
        part = slice(start, start + step)
        block_signature = signature[genes[part]]
        predictor = model.block.add_offset(
            design.predict(coefficients[part], block_signature), genes[part]
        )
        cost, slope, curvature = model.compute_cost(predictor, genes[part])
        # The hits join the derivatives by cell, so that one matrix product serves both.
        hits = np.flatnonzero((hit_rows >= start) & (hit_rows < start + step))
        cells, sign = (hit_rows[hits] - start, model.hits.tumour[hits]), model.hits.sign[hits]
        log_odds = predictor[cells] + model.hits.evidence[hits]
        probability = expit(log_odds)
        np.subtract.at(slope, cells, sign * probability)
        np.subtract.at(curvature, cells, sign * probability * (1 - probability))
        value[part] = (
            np.bincount(cells[0], sign * np.logaddexp(0, log_odds), len(block_signature)) - cost
        )
        gradient[part], information[part] = (
            -design.sum_terms(slope, block_signature),
            design.sum_products(curvature, block_signature),
        )
    return value, gradient, information


def _compute_log_posterior(
    model: Likelihood, design: DesignMatrix, coefficients: np.ndarray, genes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    value, gradient, information = compute_log_likelihood(model, design, coefficients, genes)
    deviation = coefficients.copy()
    deviation[:, SIGNATURE] -= model.signature_slope
    intercept = coefficients[:, INTERCEPT]
    probability = expit(intercept)
    value += (
        intercept / 2 - np.logaddexp(0, intercept) - (deviation**2 * design.precision).sum(1) / 2
    )
    gradient -= deviation * design.precision
    gradient[:, INTERCEPT] += 0.5 - probability
    information += np.diag(design.precision)
    information[:, INTERCEPT, INTERCEPT] += probability * (1 - probability)
    return value, gradient, information


def _group_tumours(model: Likelihood, design: DesignMatrix) -> tuple[Likelihood, DesignMatrix]:
    """Return an equivalent problem with one column for all tumours that share η, if many do.

    The unadjusted test of a categorical phenotype then has a few columns instead of thousands.
    """
    if not isinstance(model, Driver) or model.block.offset is not None:
        return model, design
    if model.block.signature.any():
        return model, design
    distinct, group = design.distinct_rows
    if len(distinct.columns) > _MAX_GROUP_FRACTION * len(group):
        return model, design
    return GroupedDriver(model, group), distinct


def maximise_posterior(
    model: Likelihood, design: DesignMatrix, *, start: np.ndarray | None = None
) -> Optimum:
    """Return each gene's posterior mode of `model` with the terms of `design`.

    `start` is genes × terms, and may have only the leading terms.
    """
    model, design = _group_tumours(model, design)
    count, size = len(model.block.excess), len(design.precision)
    if start is None:
        start = np.column_stack([np.full(count, model.signature_slope), model.guess_intercept()])
    best = np.pad(start, ((0, 0), (0, size - start.shape[1])))
    step, covariance = np.zeros_like(best), np.zeros((count, size, size))
    objective, converged = np.full(count, -np.inf), np.zeros(count, bool)
    for _ in range(_MAX_STEP_COUNT):
        genes = np.flatnonzero(~converged)
        if not len(genes):
            break
        value, gradient, information = _compute_log_posterior(
            model, design, best[genes] + step[genes], genes
        )
        is_improved = value >= objective[genes]
        step[genes[~is_improved]] /= 3
        genes, gradient = genes[is_improved], gradient[is_improved]
        best[genes] += step[genes]
        objective[genes] = value[is_improved]
        # A mixture's likelihood need not be concave.
        covariance[genes] = invert_symmetric(information[is_improved], floor=_MIN_PIVOT)
        newton = np.einsum("gij,gj->gi", covariance[genes], gradient)
        gain = np.vecdot(newton, gradient) / 2
        converged[genes] = gain < _TOLERANCE
        objective[genes] += np.where(converged[genes], gain, 0)
        length = np.linalg.norm(newton, axis=1, keepdims=True)
        step[genes] = newton / np.maximum(1, length / _MAX_STEP_LENGTH)
    best[converged] += step[converged]
    return Optimum(best, covariance, objective, converged)


def find_profile_bound(
    model: Likelihood,
    design: DesignMatrix,
    fit: Optimum,
    genes: np.ndarray,
    *,
    index: int,
    root: float,
) -> np.ndarray:
    """Find one end of a profile likelihood interval, starting from Wald's.

    Each step moves the other coefficients towards their optimum, and this one towards the bound.

    Args:
        model: The likelihood.
        design: Its terms.
        fit: From `maximise_posterior`.
        genes: The block's rows to profile.
        index: The coefficient to profile.
        root: The signed likelihood root at the bound, such as -1.96.

    Returns:
        The coefficient at the bound, for each of `genes`.
    """
    covariance, centre = fit.covariance[genes], fit.coefficients[genes, index]
    point = fit.coefficients[genes] + root * covariance[:, index] / np.sqrt(
        covariance[:, index, [index]]
    )
    free = np.arange(point.shape[1]) != index
    active = np.arange(len(genes))
    for _ in range(_MAX_PROFILE_STEP_COUNT):
        if not len(active):
            break
        value, gradient, information = _compute_log_posterior(
            model, design, point[active], genes[active]
        )
        inverse = invert_symmetric(information[:, free][:, :, free], floor=_MIN_PIVOT)
        step = np.einsum("gij,gj->gi", inverse, gradient[:, free])
        profile_slope = -np.einsum("gij,gj->gi", inverse, information[:, index, free])
        gain = np.vecdot(step, gradient[:, free]) / 2
        current_root = np.sqrt(2 * np.maximum(fit.objective[genes[active]] - value - gain, 1e-6))
        slope = np.abs(gradient[:, index] + np.vecdot(profile_slope, gradient[:, free])) + 1e-9
        distance = np.abs(point[active, index] - centre[active])
        outward = np.clip(
            (abs(root) - current_root) * current_root / slope, -distance / 2, distance
        )
        # The bound waits while the other coefficients are still far from their best.
        move = np.where(gain < 1, np.sign(root) * outward, 0)
        step += profile_slope * move[:, None]
        length = np.linalg.norm(step, axis=1, keepdims=True)
        point[np.ix_(active, free)] += step / np.maximum(1, length / _MAX_STEP_LENGTH)
        point[active, index] += move
        active = active[(gain > 0.01) | (np.abs(current_root - abs(root)) > 0.02)]
    return point[:, index]
