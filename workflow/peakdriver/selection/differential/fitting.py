"""Fit and test the genes of a differential test, a block at a time."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import ndtri

from peakdriver.selection.differential.expected_counts import Dosage
from peakdriver.selection.differential.likelihood import Block, Likelihood
from peakdriver.selection.differential.optimiser import (
    INTERCEPT,
    DesignMatrix,
    find_profile_bound,
    maximise_posterior,
)
from peakdriver.selection.differential.saddlepoint import MANY_LEVELS, run_score_test
from peakdriver.selection.question import Design
from peakdriver.selection.weights.model import Weights

Z_95 = ndtri(0.975)
# Genes × tumours in one block, which bounds the memory.
_MAX_BLOCK_CELLS = 600_000
# The prior SD of the signature term's slope, which must allow both 0 and 1.
_SIGNATURE_SD = 2.0
# The prior SD of an effect. It keeps the estimate finite under separation, and is not in p.
_EFFECT_SD = 3.0
# Weights are learned over all tumours, and are this much higher if only some are under selection.
_SCALES = np.array([1.0, 2.0, 4.0, 8.0])
# Profile intervals are slow, so they are kept for the genes that a reader will look at.
_MAX_PROFILED_P = 0.1
# The log of a negligible rate, for tumours in which a gene was not sequenced.
_UNCALLABLE_OFFSET = -50.0


@dataclass(frozen=True)
class GeneData:
    """The tested `genes` (rows of the weights) and their `mutations`, both numbered from 0.

    `panel` is each tumour's column of `compared`, which marks the panels that cover each gene.
    """

    genes: np.ndarray
    mutations: pd.DataFrame
    panel: np.ndarray
    compared: np.ndarray

    def count_mutations(self, tumour_count: int) -> csr_array:
        """Return the nonsynonymous mutations, as genes × `tumour_count`."""
        cells = self.mutations["gene"], self.mutations["tumour"]
        ones = np.ones(len(self.mutations), int)
        return csr_array((ones, cells), shape=(len(self.genes), tumour_count))

    def sum_over_tumours(self, values: np.ndarray) -> np.ndarray:
        """Return, per gene, the sum of `values` (tumours × columns) where it is callable."""
        return self.compared @ (np.eye(self.compared.shape[1])[self.panel].T @ values)


class GeneEstimates(NamedTuple):
    """Per gene. The first five have a column for each column of the phenotype.

    `information` is that of the score test. `frequency` is the fraction of tumours with a driver.
    """

    effect: np.ndarray
    ci_low: np.ndarray
    ci_high: np.ndarray
    wald_z: np.ndarray
    information: np.ndarray
    intercept: np.ndarray
    frequency: np.ndarray
    likelihood_ratio: np.ndarray
    converged: np.ndarray
    p: np.ndarray


def fit_genes(
    weights: Weights,
    design: Design,
    data: GeneData,
    dosage: Dosage,
    *,
    model: type[Likelihood],
    fit_scale: bool,
    in_family: np.ndarray,
    is_driver: np.ndarray,
    threads: int,
    use_signature: bool = True,
    profile_intervals: bool = True,
) -> tuple[GeneEstimates, pd.DataFrame]:
    """Fit each gene with and without the phenotype, and test the difference.

    Args:
        weights: The functional weights and background rates.
        design: The phenotype and its covariates.
        data: The tested genes and their mutations.
        dosage: Each chromosome's relative passenger rate.
        model: The likelihood.
        fit_scale: Whether to fit one scale of the weights for each gene.
        in_family: A mask of the genes that get a q, and so driver probabilities.
        is_driver: A mask of the genes under selection with high confidence.
        threads: Changes no result.
        use_signature: Whether the signature term is a covariate.
        profile_intervals: If false, all intervals are Wald's.

    Returns:
        The estimates, and the `probability` of a driver by `gene` and mutated `tumour`.
    """
    tumours = design.tumours
    # Relative to all mutations, a rise of indels would lower every gene's signature term, which
    # would then be collinear with the phenotype.
    level = weights.level if weights.snv_level is None else weights.snv_level
    rates, level = weights.rates[tumours], level[tumours] + 1e-100
    weighted = data.mutations[data.mutations["weight"] > 0]
    null_matrix, full_matrix = _build_design_matrices(design)
    contrasts = design.build_level_indicators() if len(design.levels) > 2 else design.phenotype
    log_dosage, chromosome = np.log(dosage.values), dosage.row[data.genes]
    has_dosage = np.count_nonzero(log_dosage, axis=1)[chromosome] > 0
    block_size = max(16, _MAX_BLOCK_CELLS // len(tumours))

    def fit_block(start: int) -> tuple[GeneEstimates, pd.DataFrame]:
        rows = slice(start, start + block_size)
        mutations_in_block = weighted.iloc[
            slice(*np.searchsorted(weighted["gene"], [start, start + block_size]))
        ]
        block = _build_block(
            weights.excess[data.genes[rows]] @ rates.T,
            level if use_signature else None,
            mutations_in_block.assign(gene=mutations_in_block["gene"] - start),
        )
        if has_dosage[rows].any():
            block = _apply_dosage(block, log_dosage[chromosome[rows]], is_driver[rows])
        if not data.compared[rows].all():
            offset = np.where(data.compared[rows], 0, _UNCALLABLE_OFFSET)[:, data.panel]
            block = replace(block, excess=block.excess * np.exp(2 * offset), offset=offset)
        likelihood = model(_fit_scale(model, block, null_matrix) if fit_scale else block)
        estimates, predictor = _fit_and_test(
            likelihood, null_matrix, full_matrix, contrasts, in_family[rows], profile_intervals
        )
        gene, tumour, probability = likelihood.compute_posterior(predictor)
        carriers = pd.DataFrame(
            {"gene": gene + start, "tumour": tumour, "probability": probability}
        )
        return estimates, carriers[in_family[rows][gene]]

    with ThreadPoolExecutor(threads) as pool:
        parts, carriers = zip(
            *pool.map(fit_block, range(0, len(data.genes), block_size)), strict=True
        )
    return GeneEstimates(*map(np.concatenate, zip(*parts, strict=True))), pd.concat(carriers)


def _build_design_matrices(design: Design) -> tuple[DesignMatrix, DesignMatrix]:
    """Return the design matrices without and with the phenotype."""
    precision = np.append(_SIGNATURE_SD**-2, design.precision)
    effects = np.full(design.phenotype.shape[1], _EFFECT_SD**-2)
    columns = np.column_stack([design.covariates, design.phenotype])
    return DesignMatrix(design.covariates, precision), DesignMatrix(
        columns, np.append(precision, effects)
    )


def _build_block(excess: np.ndarray, level: np.ndarray | None, mutations: pd.DataFrame) -> Block:
    """Without the tumours' `level`, the signature term is 0."""
    excess = excess + 1e-100
    if level is None:
        signature = np.zeros(excess.shape)
    else:
        signature = np.log(excess)
        signature -= np.log(level)
        signature -= signature.mean(axis=1, keepdims=True)
    columns = (mutations[name].to_numpy() for name in ("gene", "tumour", "weight"))
    return Block(excess, signature, *columns)


def _apply_dosage(block: Block, log_dosage: np.ndarray, is_driver: np.ndarray) -> Block:
    """Scale the passengers' rates by each tumour's copies of the gene.

    A driver's probability does not double with the copies. A random excess of passengers does,
    by a gene-specific factor, as the inactive X mutates faster where it is silenced. So in
    unselected genes the dosage joins the signature term, whose slope is fitted.
    """
    centred = log_dosage - log_dosage.mean(axis=1, keepdims=True)
    signature = block.signature + np.where(is_driver[:, None], 0, centred)
    return replace(block, excess=block.excess * np.exp(log_dosage), signature=signature)


def _fit_scale(model: type[Likelihood], block: Block, matrix: DesignMatrix) -> Block:
    """Scale each gene's γ − 1 as fits best without the phenotype."""

    def scale_block(scale: np.ndarray) -> Block:
        excess, weight = block.excess * scale[:, None], block.weight * scale[block.gene]
        return replace(block, excess=excess, weight=weight)

    ones = np.ones(len(block.excess))
    objective = [
        maximise_posterior(model(scale_block(scale * ones)), matrix).objective for scale in _SCALES
    ]
    return scale_block(_SCALES[np.argmax(objective, axis=0)])


def _fit_and_test(
    model: Likelihood,
    null_matrix: DesignMatrix,
    full_matrix: DesignMatrix,
    contrasts: np.ndarray,
    in_family: np.ndarray,
    profile_intervals: bool,
) -> tuple[GeneEstimates, np.ndarray]:
    """Return the estimates, and the fitted η as genes × tumours."""
    null = maximise_posterior(model, null_matrix)
    full = maximise_posterior(model, full_matrix, start=null.coefficients)
    p, information = run_score_test(model, null_matrix, null.coefficients, contrasts)
    p[np.bincount(model.block.gene, minlength=len(p)) == 0] = 1

    indices = range(len(null_matrix.precision), len(full_matrix.precision))
    effects, errors = full.coefficients[:, indices], np.sqrt(full.covariance[:, indices, indices])
    wald_z = np.abs(effects) / errors
    is_reported = wald_z.argmax(axis=1)[:, None] == np.arange(len(indices))
    is_profiled = is_reported & (in_family | (p < _MAX_PROFILED_P))[:, None]
    is_profiled |= in_family[:, None] & (len(indices) < MANY_LEVELS - 1)

    def compute_bounds(root: float) -> np.ndarray:
        bounds = effects + root * errors
        for column, index in enumerate(indices):
            profiled = np.flatnonzero(is_profiled[:, column] & profile_intervals)
            bounds[profiled, column] = find_profile_bound(
                model, full_matrix, full, profiled, index=index, root=root
            )
        return bounds

    predictor = model.block.add_offset(
        full_matrix.predict(full.coefficients, model.block.signature)
    )
    gene, _, probability = model.compute_posterior(predictor)
    estimates = GeneEstimates(
        effect=effects,
        ci_low=compute_bounds(-Z_95),
        ci_high=compute_bounds(Z_95),
        wald_z=wald_z,
        # A joint test has a contrast for the reference level too, which comes first.
        information=information[:, -len(indices) :],
        intercept=full.coefficients[:, INTERCEPT],
        frequency=np.bincount(gene, probability, len(p)) / (len(contrasts) + 1),
        likelihood_ratio=np.maximum(2 * (full.objective - null.objective), 0),
        converged=null.converged & full.converged,
        p=p,
    )
    return estimates, predictor
