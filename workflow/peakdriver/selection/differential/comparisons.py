"""Simple tests for comparison with the model's. None weights a mutation by its function."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import fdtrc, gammaln


def _compute_log_binomial(total: np.ndarray | int, chosen: np.ndarray) -> np.ndarray:
    return gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1)


def _run_exact_test(
    observed: np.ndarray, totals: np.ndarray, log_mass: Callable[[int, np.ndarray], np.ndarray]
) -> np.ndarray:
    """Return the probability of an outcome no likelier than `observed`, out of each total."""
    p = np.ones(len(totals))
    for total in np.unique(totals).tolist():
        logs = log_mass(total, np.arange(total + 1))
        mass = np.exp(logs - logs.max())
        rows, ordered = totals == total, np.sort(mass)
        rank = np.searchsorted(ordered, mass[observed[rows]] * (1 + 1e-7), "right")
        p[rows] = np.cumsum(ordered)[rank - 1] / mass.sum()
    return np.minimum(p, 1)


def _run_two_group_tests(counts: csr_array, side: np.ndarray, burden: np.ndarray) -> dict:
    upper, is_grouped = (side > 0).astype(int), (side != 0).astype(int)
    mutated = (counts > 0).astype(int)
    upper_size, lower_size = upper.sum(), is_grouped.sum() - upper.sum()
    upper_fraction = (burden @ upper + 0.5) / (burden @ is_grouped + 1)
    return {
        "p_fisher": _run_exact_test(
            mutated @ upper,
            mutated @ is_grouped,
            lambda total, k: (
                _compute_log_binomial(upper_size, k) + _compute_log_binomial(lower_size, total - k)
            ),
        ),
        "p_binomial": _run_exact_test(
            counts @ upper,
            counts @ is_grouped,
            lambda total, k: (
                _compute_log_binomial(total, k) + k * np.log(upper_fraction / (1 - upper_fraction))
            ),
        ),
    }


def run_simple_tests(
    counts: csr_array, phenotype: np.ndarray, covariates: np.ndarray, burden: np.ndarray
) -> pd.DataFrame:
    """Run Fisher's test, a binomial test and a linear regression on each gene.

    Fisher's test compares the fractions of mutated tumours, and the binomial test the mutation
    counts with the groups' burdens. Both split a number at its median, and are NaN for three or
    more levels. The regression is of being mutated on `phenotype` and `covariates`.

    Args:
        counts: Nonsynonymous mutations, genes × tumours.
        phenotype: Tumours × columns.
        covariates: Tumours × columns, with the intercept.
        burden: Each tumour's passenger rate.

    Returns:
        `p_fisher`, `p_binomial` and `p_regression`, with a row for each gene.
    """
    table = pd.DataFrame(np.nan, range(counts.shape[0]), ["p_fisher", "p_binomial"])
    if phenotype.shape[1] == 1:
        values = phenotype[:, 0]
        side = values - np.median(values)
        if side.min() == 0 or side.max() == 0:
            side = np.where(side == 0, -1, 1)
        table = pd.DataFrame(_run_two_group_tests(counts, side, burden))
    basis = np.linalg.qr(np.column_stack([covariates, phenotype]))[0]
    mutated = (counts > 0).astype(float)
    explained = (mutated @ basis) ** 2
    tested_rank, residual_rank = phenotype.shape[1], len(basis) - basis.shape[1]
    error = np.maximum(mutated.sum(axis=1) - explained.sum(axis=1), 1e-9) / residual_rank
    table["p_regression"] = fdtrc(
        tested_rank, residual_rank, explained[:, -tested_rank:].mean(axis=1) / error
    )
    return table
