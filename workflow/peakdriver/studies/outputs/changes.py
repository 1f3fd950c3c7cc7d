"""What the enrichment tests of a contrast have in common."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from peakdriver.stats.enrichment import assign_quantile_bins
from peakdriver.stats.multiple_testing import compute_q_values

if TYPE_CHECKING:
    from peakdriver.studies.consensus import Consensus

UNCHANGED = "none"
# Strong peaks are more often called changed, and differ from weak ones in motifs and in genes.
# So peaks are compared within up to this many bins of their mean count.
MAX_STRENGTH_BIN_COUNT = 10
# Smaller bins would leave many strata without an unchanged peak.
_MIN_BIN_SIZE = 100


def compute_mean_counts(consensus: "Consensus") -> np.ndarray:
    """Return the mean over libraries of each peak's count in `consensus` over the size factor."""
    return (consensus.counts / consensus.libraries["size_factor"].to_numpy()).mean(axis=1)


def assign_strength_bins(mean_counts: np.ndarray) -> np.ndarray:
    """Return the index of the quantile bin of each of `mean_counts`."""
    bin_count = min(1 + len(mean_counts) // _MIN_BIN_SIZE, MAX_STRENGTH_BIN_COUNT)
    return assign_quantile_bins(mean_counts, bin_count)


def tabulate_directions(
    changes: np.ndarray, compute_rows: Callable[[str], pd.DataFrame], columns: list[str]
) -> pd.DataFrame:
    """Test each direction of change, and control the false discovery rate over all of them.

    Args:
        changes: Each peak's `change`, such as "gained", "lost" or "none".
        compute_rows: Returns the rows of one direction, with a `p`.
        columns: The columns of the result, among them `change` and `q`.

    Returns:
        All rows, the most significant first; none if no peak changed.
    """
    directions = sorted(set(changes) - {UNCHANGED})
    if not directions:
        return pd.DataFrame(columns=columns)
    table = pd.concat([compute_rows(change).assign(change=change) for change in directions])
    table["q"] = compute_q_values(table["p"].to_numpy())
    table = table.sort_values("p", kind="stable", ignore_index=True)
    return table[columns].round({"expected": 2, "enrichment": 2})
