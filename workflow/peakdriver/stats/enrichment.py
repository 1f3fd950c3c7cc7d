"""An exact test of enrichment within strata: Fisher's test, conditional on confounders."""

from functools import cache, reduce

import numpy as np
import pandas as pd
from scipy import special


def assign_quantile_bins(values: np.ndarray, bin_count: int) -> np.ndarray:
    """Return the index of each of `values` among `bin_count` bins of equal size; ties share one."""
    if not len(values):
        return np.zeros(0, int)
    return np.searchsorted(np.quantile(values, np.arange(1, bin_count) / bin_count), values)


def _compute_hypergeometric_pmf(total: int, target_count: int, member_count: int) -> np.ndarray:
    """The probability that 0, 1, … of `member_count` items drawn from `total` are targets."""
    hits = np.arange(min(target_count, member_count) + 1)
    cells = (
        hits,
        target_count - hits,
        member_count - hits,
        total - target_count - member_count + hits,
    )
    # gammaln is infinite for a negative cell, which gives that table probability 0.
    log_weights = -special.gammaln(np.array(cells) + 1).sum(axis=0)
    return special.softmax(log_weights)


def compute_stratified_enrichment(
    members: list[np.ndarray], is_target: np.ndarray, strata: np.ndarray
) -> pd.DataFrame:
    """Test whether each set holds more targets than expected, given each item's stratum.

    Under the null, targets are drawn uniformly within each stratum, so their count in a set is a
    sum of independent hypergeometric variables (Birch 1964). Its tail is computed exactly.

    Args:
        members: For each set, the distinct indices of its items.
        is_target: One boolean per item.
        strata: Items × confounders, as integers. Items with equal rows form a stratum.

    Returns:
        A row per set: the `observed` and `expected` targets in it, their ratio `enrichment`, and
        the one-sided `p`.
    """
    stratum = np.unique(strata, axis=0, return_inverse=True)[1]
    totals = np.bincount(stratum)
    target_counts = np.bincount(stratum[is_target], minlength=len(totals))
    get_pmf = cache(_compute_hypergeometric_pmf)
    rows = []
    for indices in members:
        counts, observed = (
            np.bincount(stratum[indices], minlength=len(totals)),
            is_target[indices].sum(),
        )
        margins = np.column_stack([totals, target_counts, counts])[counts * target_counts > 0]
        pmf = reduce(np.convolve, (get_pmf(*row) for row in margins.tolist()), np.ones(1))
        rows.append((observed, (counts * target_counts / totals).sum(), pmf[observed:].sum()))
    table = pd.DataFrame(rows, columns=["observed", "expected", "p"], dtype=float)
    table.insert(2, "enrichment", table["observed"] / table["expected"])
    return table.assign(p=table["p"].clip(np.finfo(float).tiny, 1)).astype({"observed": int})
