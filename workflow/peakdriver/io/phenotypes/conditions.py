"""Conditions on a phenotype column, as `where`, `levels` and `order` give them.

A condition is a list of values, or a range with `min`, `max` or both, which are included.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.errors import InputError, suggest_name
from peakdriver.io.phenotypes.encoding import fold_levels
from peakdriver.io.tables import parse_numbers

Condition = Sequence[str] | Mapping[Any, float]


def match_condition(column: pd.Series, condition: Condition) -> pd.Series:
    """Return a mask of the cells of `column` that meet `condition`. A missing value meets none."""
    cells = column.dropna().astype("str")
    if isinstance(condition, Mapping):
        numbers = parse_numbers(cells)
        if numbers.isna().any():
            raise InputError(
                f"phenotype {column.name}",
                f"min and max need numbers, but it holds {cells[numbers.isna()].iloc[0]!r}",
                "List the values instead, or write plain numbers and NA",
            )
        is_match = numbers.between(condition.get("min", -np.inf), condition.get("max", np.inf))
    else:
        is_match = fold_levels(cells).isin(fold_levels(pd.Series(condition, dtype="str")))
    return is_match.reindex(column.index, fill_value=False)


def check_condition(column: pd.Series, condition: Condition) -> None:
    """Raise `InputError` if a value of `condition` is not in `column`, as a typo loses tumours."""
    source = f"phenotype {column.name}"
    if isinstance(condition, Mapping):
        if not match_condition(column, condition).any():
            cause = f"none of its values is {describe_condition(condition)}"
            raise InputError(source, cause, "Widen the range")
        return
    for value in condition:
        if not match_condition(column, [value]).any():
            levels = sorted(column.dropna().astype("str").unique())
            hint = suggest_name(value, levels) if levels else "Use a column that has values"
            raise InputError(source, f"it has no value {value!r}", hint)


def assign_levels(column: pd.Series, levels: Mapping[str, Condition]) -> pd.Series:
    """Return, for each cell of `column`, the name of the one of `levels` that it meets, or NA."""
    groups = pd.Series(None, column.index, "str", name=column.name)
    for name, condition in levels.items():
        members = match_condition(column, condition)
        if (is_assigned := members & groups.notna()).any():
            raise InputError(
                f"phenotype {column.name}",
                f"its value {column[is_assigned].iloc[0]} "
                f"is in both {groups[is_assigned].iloc[0]} and {name}",
                "Put each value in one level; min and max are both included",
            )
        groups[members] = name
    return groups


def describe_condition(condition: Condition) -> str:
    """Format `condition` as `a or b`, `at least 50`, or `50 to 70`."""
    if not isinstance(condition, Mapping):
        return " or ".join(condition)
    if len(condition) == 2:
        return f"{condition['min']:g} to {condition['max']:g}"
    [(bound, value)] = condition.items()
    return f"at {'least' if bound == 'min' else 'most'} {value:g}"


def describe_subset(where: Mapping[str, Condition]) -> str:
    """Format `where` as `stage is I or II and age is at least 50`."""
    return " and ".join(
        f"{name} is {describe_condition(condition)}" for name, condition in where.items()
    )
