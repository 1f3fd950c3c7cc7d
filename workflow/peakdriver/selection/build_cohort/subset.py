"""`where`: restrict a cohort's files to some of its tumours, before anything is fitted."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.barcodes import match_names
from peakdriver.io.mutations.calls import Calls
from peakdriver.io.phenotypes import concat_columns, find_phenotype, join_phenotypes
from peakdriver.io.phenotypes.conditions import (
    Condition,
    check_condition,
    describe_subset,
    match_condition,
)
from peakdriver.selection.build_cohort.tumours import list_tumours
from peakdriver.selection.coverage import Panels


class Subset(NamedTuple):
    """The chosen tumours' calls and names, and a `summary` of the rest for inputs.json."""

    calls: Calls
    sequenced: list[str]
    summary: dict[str, Any]


def select_subset(
    calls: Calls,
    sequenced: Sequence[str],
    phenotypes: Sequence[pd.DataFrame],
    where: Mapping[str, Condition],
) -> Subset:
    """Keep the tumours that meet every condition, as if the files held no others.

    Args:
        calls: From `read_calls`.
        sequenced: Names of tumours, with or without calls.
        phenotypes: Tables from `read_phenotypes`.
        where: A condition for each of some phenotype columns.

    Returns:
        The calls and names of the matching tumours.
    """
    table = concat_columns(phenotypes)
    for name, condition in where.items():
        check_condition(find_phenotype(table, name, source="where"), condition)
    names = list_tumours(calls, sequenced)
    values = join_phenotypes(names.tolist(), phenotypes)[0]
    columns = [find_phenotype(values, name) for name in where]
    is_matched = np.array(
        [match_condition(*pair) for pair in zip(columns, where.values(), strict=True)]
    )
    is_chosen = np.asarray(is_matched.all(axis=0))
    if not is_chosen.any():
        raise InputError(
            "where",
            f"there is no sequenced tumour whose {describe_subset(where)}",
            "Loosen the conditions; a tumour must meet them all",
        )

    def select_chosen(listed_names: Sequence[str]) -> list[str]:
        matches = match_names(listed_names, names.tolist())
        return [
            name for name, rows in zip(listed_names, matches, strict=True) if is_chosen[rows].any()
        ]

    rows = calls.rows[calls.rows["tumour"].isin(names[is_chosen])].reset_index(drop=True)
    rows["tumour"] = rows["tumour"].cat.remove_unused_categories()
    is_unknown = np.array([column.isna() for column in columns])
    summary = {
        "conditions": dict(where),
        "tumours_left_out": int((~is_chosen).sum()),
        "tumours_without_value": int((~is_chosen & (is_matched | is_unknown).all(axis=0)).sum()),
        "rows_left_out": len(calls.rows) - len(rows),
    }
    subset_calls = replace(calls, rows=rows, sequenced=select_chosen(calls.sequenced))
    return Subset(subset_calls, select_chosen(sequenced), summary)


def drop_emptied_panels(
    panels: Panels, chosen_phenotypes: pd.DataFrame, all_phenotypes: pd.DataFrame
) -> Panels:
    """Return `panels` without those that occur in `all_phenotypes` but not `chosen_phenotypes`."""
    before, after = (
        set(find_phenotype(table, panels.column, source=panels.source).dropna().str.casefold())
        for table in (all_phenotypes, chosen_phenotypes)
    )
    emptied = before - after
    regions = {
        name: intervals
        for name, intervals in panels.regions.items()
        if name.casefold() not in emptied
    }
    return panels._replace(regions=regions)
