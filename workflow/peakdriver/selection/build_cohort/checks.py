"""Validate that synonymous calls are present, and that the list of tumours fits the calls."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import bdtr, chdtrc

from peakdriver.errors import InputError
from peakdriver.io.barcodes import match_names
from peakdriver.selection.codes import N_SNV_CONSEQUENCES, Consequence, VariantType

# Low enough that a clean cohort is hardly ever rejected.
_MAX_P = 1e-4
# A tumour that should have this many synonymous calls has none one time in a thousand.
_MIN_EXPECTED_SYNONYMOUS = 7
# Where nine mutated tumours in ten have this many calls, hardly any should have none.
_MIN_LOWER_DECILE_CALLS = 10
# If a smaller fraction of tumours lacks synonymous calls, the background's recalibration suffices.
_MIN_STRIPPED_FRACTION = 0.15


def validate_synonymous_present(
    source: str, events: pd.DataFrame, opportunities: np.ndarray
) -> None:
    """Raise `InputError` if synonymous calls were removed from a cohort, or from a part of it.

    Args:
        source: The name of the mutation files, for the error.
        events: `Cohort.events`.
        opportunities: Possible SNVs, as genes × types × consequences.
    """
    snvs = events[
        (events["kind"] == VariantType.SNV) & (events["consequence"] < N_SNV_CONSEQUENCES)
    ]
    possible = opportunities.sum(axis=0)
    synonymous_fraction = possible[:, Consequence.SYNONYMOUS] / np.maximum(possible.sum(axis=1), 1)
    tumours = (
        pd.DataFrame(
            {
                "synonymous": snvs["consequence"] == Consequence.SYNONYMOUS,
                "expected": synonymous_fraction[snvs["type"]],
            }
        )
        .groupby(snvs["tumour"])
        .sum()
    )
    observed, expected = tumours["synonymous"].sum(), tumours["expected"].sum()
    informative = tumours[tumours["expected"] >= _MIN_EXPECTED_SYNONYMOUS]
    stripped_count = int((informative["synonymous"] <= informative["expected"] / 20).sum())
    if observed < expected / 4 and bdtr(observed, len(snvs), expected / len(snvs)) < _MAX_P:
        cause = (
            f"only {observed:,} of {len(snvs):,} coding SNVs are synonymous, not about "
            f"{expected:,.0f}"
        )
    elif stripped_count >= max(3, len(informative) / 10):
        cause = (
            f"{stripped_count} of the {len(informative)} tumours with many coding SNVs have no "
            "synonymous one"
        )
    elif (fraction := _estimate_stripped_fraction(tumours)) >= _MIN_STRIPPED_FRACTION:
        cause = f"about {fraction:.0%} of the tumours have no synonymous call, significantly many"
    else:
        return
    raise InputError(
        source,
        f"{cause}, so synonymous (silent) calls seem to have been removed; without them every gene "
        "would look selected",
        "Use the calls from before that filter, or set the cohort's `synonymous` to absent",
    )


def _estimate_stripped_fraction(tumours: pd.DataFrame) -> float:
    """Return the zero inflation of the tumours' `synonymous` counts, or 0 if it is not significant.

    On a panel no single tumour has enough calls to tell. Drivers lower the synonymous fraction of
    tumours with few calls, so the rate is a free power of the `expected` count.
    """
    tumours = tumours[tumours["expected"] > 0]
    counts, log_expected = tumours["synonymous"].to_numpy(), np.log(tumours["expected"].to_numpy())
    if counts.all() or not counts.any():
        return 0

    def compute_deviance(parameters: np.ndarray) -> float:
        intercept, slope, fraction = parameters
        log_mean = intercept + slope * log_expected
        poisson = np.log1p(-fraction) + counts * log_mean - np.exp(log_mean)
        return -2 * np.where(counts, poisson, np.logaddexp(poisson, np.log(fraction))).sum()

    null, inflated = (
        minimize(compute_deviance, [0, 1, limit / 2], bounds=[(-5, 5), (0.5, 2), (1e-9, limit)])
        for limit in (2e-9, 0.95)
    )
    return inflated.x[2] if chdtrc(1, max(null.fun - inflated.fun, 0)) < _MAX_P else 0


def validate_sequenced_list(row_counts: pd.Series, sequenced: Sequence[str]) -> None:
    """Raise `InputError` if the list `sequenced` would add tumours that do not exist.

    `row_counts` is the number of rows of each tumour that has any, indexed by name.
    """
    matches = match_names(sequenced, row_counts.index.tolist())
    unmutated = [
        name for name, matched_rows in zip(sequenced, matches, strict=True) if not matched_rows
    ]
    if not unmutated:
        return
    unlisted = row_counts.index.delete([row for matched_rows in matches for row in matched_rows])
    # A short list may well name only the unmutated tumours.
    lacks_majority = min(len(unlisted), 2 * len(unmutated)) > len(row_counts) / 2
    if lacks_majority or _has_spelling_variant(unlisted, unmutated):
        raise InputError(
            "sequenced",
            f"it lacks {len(unlisted):,} of the {len(row_counts):,} tumours with calls (such as "
            f"{unlisted[0]}), and has {len(unmutated):,} without any (such as {unmutated[0]})",
            "List every tumour, spelt as in the mutation files",
        )
    if len(unmutated) > len(row_counts) / 2 and row_counts.quantile(0.1) >= _MIN_LOWER_DECILE_CALLS:
        raise InputError(
            "sequenced",
            f"{len(unmutated):,} of its tumours (such as {unmutated[0]}) have no call, while "
            f"nearly all others have {_MIN_LOWER_DECILE_CALLS} or more, so their calls seem to be "
            "missing",
            "Add their calls, or list only this cohort's tumours",
        )


def _has_spelling_variant(names: Sequence[str], others: Sequence[str]) -> bool:
    """Return whether a name is in `others` but for case, punctuation, zeros or an outer word."""

    def split_name(name: str) -> tuple[str, ...]:
        return tuple(word.lstrip("0") for word in re.findall(r"\d+|[^\W\d_]+", name.casefold()))

    def add_shortened(spellings: set[tuple[str, ...]]) -> set[tuple[str, ...]]:
        return spellings | {
            part for spelling in spellings for part in (spelling[1:], spelling[:-1]) if part
        }

    spellings_of_names, spellings_of_others = (
        set(map(split_name, names)),
        set(map(split_name, others)),
    )
    return bool(
        spellings_of_names & add_shortened(spellings_of_others)
        or spellings_of_others & add_shortened(spellings_of_names)
    )
