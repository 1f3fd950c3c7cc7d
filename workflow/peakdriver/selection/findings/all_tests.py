"""tests.tsv: a cohort's differential tests in one table, with q across all of them."""

from collections.abc import Mapping

import pandas as pd

from peakdriver.selection.differential.genes import BURDEN_COLUMNS
from peakdriver.stats.multiple_testing import compute_q_values

COLUMNS = (
    *("test", "gene", "effect", "ci_low", "ci_high", "p", "q", "q_within_test"),
    *("level", "reference", "tumours", "mutated"),
    *BURDEN_COLUMNS,
)


def join_tests(tests: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Return the rows of the `tests`' tables, with `q` across all rows that have one."""
    parts = [table.assign(test=name) for name, table in tests.items() if len(table)]
    if not parts:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(parts).rename(columns={"q": "q_within_test"})
    table["q"] = compute_q_values(table["p"].where(table["q_within_test"].notna()).to_numpy())
    return table.sort_values(["q", "p", "test", "gene"], ignore_index=True)[list(COLUMNS)]
