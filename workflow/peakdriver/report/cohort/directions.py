"""Words for the direction of an effect that agree with the figures beside them."""

import numpy as np
import pandas as pd

from peakdriver.report.formatting import format_number, format_percent

# Beyond this log ratio, a unit is far wider than the phenotype's range.
_MAX_EXPONENTIATED_EFFECT = 10


def find_concordant(effects: pd.Series, fractions: pd.Series, reference: pd.Series) -> pd.Series:
    """Test whether raw mutation frequencies differ in the direction of the adjusted effects.

    They may not where the groups differ in burden or covariates, or a pool's cohorts in size.

    Args:
        effects: Log ratios of selection.
        fractions: The fraction of tumours that are mutated in the group of interest.
        reference: The same in the reference group.

    Returns:
        False also where a fraction is missing, or both round to the same percentage.
    """
    is_distinct = fractions.map(format_percent) != reference.map(format_percent)
    return is_distinct & (effects * (fractions - reference) > 0)


def label_directions(
    table: pd.DataFrame, fdr: float, is_concordant: pd.Series | bool, labels: tuple[str, str]
) -> pd.Series:
    """Label the significant rows of a test.

    Args:
        table: Has `effect` and `q`.
        fdr: Rows with a larger q get an empty label.
        is_concordant: From `find_concordant`. Other rows' labels end in "after adjustment".
        labels: For a positive and for a negative effect.

    Returns:
        Each row's label.
    """
    directions = pd.Series(np.where(table["effect"] > 0, *labels), table.index, "str")
    directions = directions.where(
        pd.Series(is_concordant, table.index), directions + " after adjustment"
    )
    return directions.where(table["q"] <= fdr, "")


def format_factor(effect: float) -> str:
    """Return the natural log ratio `effect` as a factor or, if it is small, as a percentage."""
    if abs(effect) > _MAX_EXPONENTIATED_EFFECT:
        return f"× e^{effect:.3g}"
    if abs(effect) > np.log(2):
        return f"× {format_number(np.exp(effect))}"
    return f"{'−' if effect < 0 else '+'}{format_number(abs(100 * np.expm1(effect)))}%"
