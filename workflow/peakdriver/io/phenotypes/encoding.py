"""Encode a phenotype column as numbers or indicator variables."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from peakdriver.errors import InputError, suggest_name
from peakdriver.io.tables import parse_numbers

# A column with more than this fraction of numbers, or this many distinct ones, is numeric, and its
# text cells are typing errors and not categories.
_MAX_NUMBER_FRACTION = 0.8
_MAX_DISTINCT_NUMBER_COUNT = 10
#: A column with more levels than this is an identifier or free text.
MAX_LEVELS = 50
# Integers may be codes for categories if they take at most this many values...
_MAX_CODE_COUNT = 10
# ...which hold at least this many tumours on average.
_MIN_TUMOURS_PER_CODE = 3
_BASELINES = {"0", "no", "n", "false", "negative", "neg", "absent", "never", "control", "low"}
_BASELINES |= {"wt", "wildtype", "wild-type", "wild type", "-"}


@dataclass
class EncodedPhenotype:
    """A phenotype as a matrix of tumours × `names`, with a row of NaN where it is missing.

    `kind` is binary, continuous, levels or constant. A category has a 0/1 column for each level
    other than `reference`.
    """

    kind: str
    values: np.ndarray
    names: list[str]
    reference: str | None


def fold_levels(cells: pd.Series) -> pd.Series:
    """Return text `cells` normalised for letter case, a final full stop, and 1.0 against 1."""
    text = cells.str.normalize("NFKC").str.strip()
    numbers = parse_numbers(text)
    folded = text.str.casefold().str.removesuffix(".")
    return folded.mask(numbers.notna(), numbers.map("{:.15g}".format))


def is_integer_coded(column: pd.Series) -> bool:
    """Test whether `column` holds a few integers, which could be amounts or category codes."""
    numbers = parse_numbers(column.dropna().astype("str"))
    max_code_count = min(_MAX_CODE_COUNT, len(numbers) / _MIN_TUMOURS_PER_CODE)
    return bool((numbers % 1 == 0).all()) and 2 < numbers.nunique() <= max_code_count


def encode_covariate(column: pd.Series) -> EncodedPhenotype:
    """Encode `column` as `encode_phenotype` does, but possible codes as categories."""
    return encode_phenotype(column, as_categories=is_integer_coded(column))


def encode_phenotype(
    column: pd.Series, *, reference: str | None = None, as_categories: bool = False
) -> EncodedPhenotype:
    """Encode a text column as numbers or, failing that, as categories that ignore letter case.

    Args:
        column: The phenotype of each tumour.
        reference: The baseline level, which also makes numbers categories. The default is a level
            such as no, false or negative, and otherwise the most frequent.
        as_categories: Whether numbers are categories.

    Raises:
        InputError: The column mixes numbers and text, has too many levels, or lacks `reference`.
    """
    cells = column.dropna().astype("str").str.normalize("NFKC")
    numbers = parse_numbers(cells)
    number_like = cells.str.fullmatch(r"[-+−]?\d[\d., ]*|-?(?i:inf|infinity)") | numbers.notna()
    if numbers.notna().all():
        levels = np.unique(numbers)
        varies = len(levels) > 1 and np.diff(levels).tolist() != [1]
        if varies and reference is None and not as_categories:
            values = numbers.reindex(column.index).to_numpy()[:, None]
            return EncodedPhenotype("continuous", values, [str(column.name)], None)
        cells = numbers.map("{:.15g}".format).astype("str")
        if len(levels) and reference is None:
            reference = f"{levels[0]:.15g}"
    elif not as_categories and (
        number_like.mean() > _MAX_NUMBER_FRACTION or numbers.nunique() > _MAX_DISTINCT_NUMBER_COUNT
    ):
        raise InputError(
            f"phenotype {column.name}",
            f"it mixes numbers with text such as {cells[numbers.isna()].iloc[0]!r}",
            "Write plain numbers like 1234.5, and NA where there is none",
        )
    folded = cells.str.casefold().str.removesuffix(".")
    spelling = cells.groupby(folded).min()
    if len(spelling) < 2:
        values = np.where(column.isna(), np.nan, 0.0)[:, None]
        return EncodedPhenotype("constant", values, [str(column.name)], None)
    if len(spelling) > MAX_LEVELS:
        raise InputError(
            f"phenotype {column.name}",
            f"it has {len(spelling)} values that are not numbers, such as {cells.iloc[0]!r}",
            f"Write plain numbers, or group them into at most {MAX_LEVELS} levels",
        )
    if reference is None:
        counts = folded.value_counts()
        baseline = min(spelling.index, key=lambda name: (name not in _BASELINES, -counts[name]))
    elif (baseline := reference.casefold().removesuffix(".")) not in spelling:
        raise InputError(
            f"phenotype {column.name}",
            f"it has no level {reference!r}",
            suggest_name(reference, spelling.tolist()),
        )
    other_levels = spelling.drop(baseline)
    indicators = pd.DataFrame({name: folded == name for name in other_levels.index}, dtype=float)
    return EncodedPhenotype(
        "binary" if len(other_levels) == 1 else "levels",
        indicators.reindex(column.index).to_numpy(),
        other_levels.tolist(),
        spelling[baseline],
    )
