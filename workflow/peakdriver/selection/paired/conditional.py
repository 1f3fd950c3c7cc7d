"""Test whether a gene's mutations favour one side of their patients.

Given that a patient has a mutation on one side only, that side is a Bernoulli variable. Its null
probability follows the patient's passengers in the adjusted test. In the unadjusted test a driver
is equally likely on either side.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri_exp

from peakdriver.selection.codes import CHANNEL, CHANNEL_NAMES
from peakdriver.selection.differential.negative_control import ALPHA, Check
from peakdriver.selection.differential.saddlepoint import compute_saddlepoint_z

# Processes that differ between a tumour's early and late mutations: deamination of CpG, APOBEC,
# then the six substitutions. The first pattern that matches a channel gives its class.
_CLASS_PATTERNS = [r".\[C>T\]G", r"T\[C>[TG]\][AT]", "C>A", "C>G", "C>T", "T>A", "T>C", "T>G"]
_CHANNEL_CLASS = np.argmax(
    [pd.Series(CHANNEL_NAMES).str.contains(pattern) for pattern in _CLASS_PATTERNS], axis=0
)
# By mutation type. The last element, for type -1, is the class of indels and MNVs.
_PROCESS_CLASS = np.append(_CHANNEL_CLASS[CHANNEL], len(_CLASS_PATTERNS))
# The prior pseudocount, in mutations, for a patient's class following the cohort's.
_CLASS_PRIOR = 10.0
# The prior SD of an effect, which keeps it finite if all mutations are on one side.
_EFFECT_SD = 3.0
# Newton's method, in steps of at most one log odds, converges within this many.
_MAX_STEP_COUNT = 30
# Keeps the log odds finite.
_MIN_PROBABILITY = 1e-6


class SideEstimates(NamedTuple):
    """Per gene: the log odds ratio of the high side, its `error`, `information` and `z_score`."""

    effect: np.ndarray
    error: np.ndarray
    information: np.ndarray
    z_score: np.ndarray


def estimate_passenger_probabilities(mutations: pd.DataFrame) -> np.ndarray:
    """Estimate the probability that a passenger like each mutation is on the high side.

    A mutation counts among its patient's passengers, which makes the test a permutation test: a
    patient with no other mutation gives no evidence.

    Args:
        mutations: Those on one side only, with `tumour`, `type`, `is_high` and `is_neutral`.

    Returns:
        One probability for each row.
    """
    patient, process = mutations["tumour"].to_numpy(), _PROCESS_CLASS[mutations["type"]]
    is_high, is_neutral = (mutations[name].to_numpy(float) for name in ("is_high", "is_neutral"))

    def sum_neutral(values: np.ndarray | float, group: np.ndarray) -> np.ndarray:
        return np.bincount(group, is_neutral * values)[group] + (1 - is_neutral) * values

    fraction = sum_neutral(is_high, patient) / sum_neutral(1.0, patient)
    high, low = (
        expected * (sum_neutral(observed, process) + 1) / (sum_neutral(expected, process) + 1)
        for observed, expected in ((is_high, fraction), (1 - is_high, 1 - fraction))
    )
    cell = patient.astype(np.int64) * (len(_CLASS_PATTERNS) + 1) + process
    prior_count = _CLASS_PRIOR * high / (high + low)
    return (sum_neutral(is_high, cell) + prior_count) / (sum_neutral(1.0, cell) + _CLASS_PRIOR)


def fit_sides(rows: pd.DataFrame, probability: np.ndarray, gene_count: int) -> SideEstimates:
    """Fit a weighted conditional logistic regression for each gene, and test its slope.

    Args:
        rows: Mutations sorted by `gene`, with `tumour`, `is_high`, the patient's `step` and
            `driver_probability`, which is the weight.
        probability: Each row's null probability of the high side.
        gene_count: The length of the results.

    Returns:
        The estimates, per unit of `step`. A gene without a row has an effect and a z-score of 0.
    """
    gene, is_high, step = (rows[name].to_numpy() for name in ("gene", "is_high", "step"))
    probability = np.clip(probability, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)

    def sum_by_gene(values: np.ndarray) -> np.ndarray:
        return np.bincount(gene, values, gene_count)

    weight = rows["driver_probability"].to_numpy()
    jump = step * weight * sum_by_gene(weight)[gene] / sum_by_gene(weight**2)[gene]
    effect = np.zeros(gene_count)
    for _ in range(_MAX_STEP_COUNT):
        fitted = expit(logit(probability) + effect[gene] * step)
        curvature = sum_by_gene(jump * step * fitted * (1 - fitted)) + _EFFECT_SD**-2
        gradient = sum_by_gene(jump * (is_high - fitted)) - effect / _EFFECT_SD**2
        effect += np.clip(gradient / curvature, -1, 1)

    counts, z_score = np.bincount(gene, minlength=gene_count), np.zeros(gene_count)
    residual = jump * (is_high - probability)
    total = sum_by_gene(residual)
    position = np.arange(len(gene)) - (np.cumsum(counts) - counts)[gene]
    # Genes of similar counts are padded to one width, so that a long gene does not set all widths.
    widths = 2 ** np.ceil(np.log2(np.maximum(counts, 1))).astype(int)
    for width in np.unique(widths[gene]):
        genes, is_member = np.flatnonzero(widths == width), widths[gene] == width
        cells = np.searchsorted(genes, gene[is_member]), position[is_member]
        jumps, probabilities = np.zeros((len(genes), width)), np.full((len(genes), width), 0.5)
        jumps[cells], probabilities[cells] = jump[is_member], probability[is_member]
        noise = np.zeros(len(genes))
        z_score[genes] = compute_saddlepoint_z(total[genes], jumps, probabilities, noise)
    # No tail is smaller than the probability of the observed outcome itself.
    log_outcome = sum_by_gene(np.log(np.where(is_high, probability, 1 - probability)))
    max_z_score = np.maximum(-ndtri_exp(log_outcome), 0)
    z_score = np.clip(z_score, -max_z_score, max_z_score)
    # One event, such as kataegis, may put several of a patient's mutations on one side. The
    # cluster-robust variance says by how much that inflates the score's.
    patient_sum = pd.Series(residual).groupby([gene, rows["tumour"].to_numpy()]).transform("sum")
    inflation = sum_by_gene(residual * patient_sum.to_numpy()) / (sum_by_gene(residual**2) + 1e-300)
    inflation = np.maximum(inflation, 1)
    information = sum_by_gene(jump**2 * probability * (1 - probability)) / inflation + 1e-12
    return SideEstimates(
        effect, np.sqrt(inflation / curvature), information, z_score / inflation**0.5
    )


def check_neutral_sides(rows: pd.DataFrame) -> Check:
    """Estimate the variance between genes of the log odds that a neutral mutation is high.

    `rows` has `gene`, `is_high` and `probability`, with at most one row for a gene and patient.
    The estimator is a U-statistic over the pairs of a gene's patients.
    """
    gene, probability = rows["gene"].to_numpy(), rows["probability"].to_numpy()
    terms, slopes = (
        np.bincount(gene, values) ** 2 - np.bincount(gene, values**2)
        for values in (rows["is_high"].to_numpy() - probability, probability * (1 - probability))
    )
    p = float(ndtr(-terms.sum() / np.sqrt(terms @ terms + 1e-300)))
    return Check(float(terms.sum() / (slopes.sum() + 1e-300)), 0.0, p, p >= ALPHA)
