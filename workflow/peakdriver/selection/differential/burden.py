"""Combine the tests with and without the burden and signature covariates.

If a phenotype raises the passenger rate, burden is a mediator and only the unadjusted test is
valid. If the phenotype only follows burden, burden is a confounder and only the adjusted test is
valid. The mutations cannot tell which holds, so the default is an intersection-union test (Berger
1982), which is valid in both cases.
"""

import numpy as np
import pandas as pd

from peakdriver.stats.multiple_testing import compute_q_values


def combine_p_values(table: pd.DataFrame, *, require_same_sign: bool = True) -> np.ndarray:
    """Return the larger of `p_adjusted` and `p_unadjusted`, or the only one that is not NaN.

    With `require_same_sign`, p is 1 where `effect` and `effect_unadjusted` have opposite signs:
    if burden is partly a mediator and partly a confounder, the true effect lies between them.
    """
    p = np.fmax(table["p_adjusted"].to_numpy(float), table["p_unadjusted"].to_numpy(float))
    signs_differ = (table["effect"] * table["effect_unadjusted"]).to_numpy(float) < 0
    return np.where(signs_differ & require_same_sign, 1.0, p)


def add_q_values(
    table: pd.DataFrame, is_tested: np.ndarray, *, fdr: float, weights: np.ndarray | float = 1.0
) -> pd.DataFrame:
    """Return `table` with `q` and `burden_dependent`, over the rows marked in `is_tested`.

    A row is `burden_dependent` if it is significant at `fdr` by `p_adjusted` or by `p_unadjusted`,
    but not by `p`. `weights`, which must have a mean of 1 and be independent of p under the null,
    give `q` by the weighted procedure of Genovese, Roeder and Wasserman (2006).
    """
    p, p_adjusted, p_unadjusted = (
        np.where(is_tested, table[column].to_numpy(float), np.nan)
        for column in ("p", "p_adjusted", "p_unadjusted")
    )
    q = np.maximum(compute_q_values(p / weights), p)
    single_test_q = np.fmin(compute_q_values(p_adjusted), compute_q_values(p_unadjusted))
    return table.assign(q=q, burden_dependent=(q > fdr) & (single_test_q <= fdr))
