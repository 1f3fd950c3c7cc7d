"""The groups of libraries that figures and tracks are coloured by."""

from collections.abc import Sequence

import pandas as pd

# Okabe and Ito's colour-blind-safe palette, with grey for its yellow.
GROUP_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
GROUP_COLOURS += ["#1F2933", "#A5ADB5"]
# More groups than this cannot be distinguished by colour, or drawn side by side.
MAX_GROUP_COUNT = len(GROUP_COLOURS)
ALL_LIBRARIES = "all libraries"


def list_factors(libraries: pd.DataFrame, design_columns: Sequence[str]) -> list[str]:
    """Return the `design_columns` of `libraries` that have few levels, the last one first."""
    return [
        name
        for name in reversed(design_columns)
        if 1 < libraries[name].nunique() <= MAX_GROUP_COUNT
    ]


def assign_groups(libraries: pd.DataFrame, design_columns: Sequence[str]) -> list[str]:
    """Return each of `libraries`' level of the last factor among `design_columns`, as text."""
    factors = list_factors(libraries, design_columns)
    if not factors:
        return [ALL_LIBRARIES] * len(libraries)
    return libraries[factors[0]].astype("str").tolist()
