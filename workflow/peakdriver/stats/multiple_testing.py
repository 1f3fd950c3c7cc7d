"""Benjamini and Hochberg's false discovery rates."""

import numpy as np

#: p-values are floored here, a little above where doubles underflow.
MIN_P_VALUE = 1e-300


def compute_log_q_values(log_p: np.ndarray, tests: float = 0) -> np.ndarray:
    """Return the natural log of the q-value of each natural-log p-value in `log_p`.

    If `tests` exceeds their number, the remaining tests are taken to have p = 1.
    """
    order = np.argsort(log_p, kind="stable")
    ranked = log_p[order] + np.log(max(tests, len(log_p)) / np.arange(1, len(log_p) + 1))
    log_q = np.empty(len(log_p))
    log_q[order] = np.minimum(np.minimum.accumulate(ranked[::-1])[::-1], 0)
    return log_q


def compute_q_values(p: np.ndarray) -> np.ndarray:
    """Return the Benjamini-Hochberg q-value of each of `p`. NaN is no test, and stays NaN."""
    is_tested, q = np.isfinite(p), np.full(len(p), np.nan)
    with np.errstate(divide="ignore"):
        q[is_tested] = np.exp(compute_log_q_values(np.log(p[is_tested])))
    return q


def compute_simes_p(p: np.ndarray) -> np.ndarray:
    """Return Simes's global p-value for each column of `p`. NaN is no test."""
    test_counts, sorted_p = np.isfinite(p).sum(axis=0), np.sort(p, axis=0)
    return np.fmin.reduce(sorted_p * test_counts / np.arange(1, len(p) + 1)[:, None], axis=0)
