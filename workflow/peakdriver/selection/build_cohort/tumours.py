"""Which tumours enter the tests: no hypermutators, and one tumour for each patient."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.barcodes import get_tcga_sample_type, match_names
from peakdriver.io.mutations.calls import Calls
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.selection.build_cohort.hypermutators import find_hypermutators

# Unrelated tumours share a hotspot or two; those of one clone share their trunk.
MIN_SHARED_COUNT = 10
# The trunk is at least this fraction of the smaller tumour's mutations.
MIN_SHARED_FRACTION = 0.2
# A mutation in more tumours than this is a hotspot or an artefact, and no sign of kinship.
MAX_CARRIERS = 12
# A panel gives a few percent of an exome's calls. A tumour this far below the median burden, both
# as a factor and in robust SDs of log burden, was sequenced narrowly or failed.
MIN_OUTLIER_FACTOR = 15
MIN_OUTLIER_Z_SCORE = 3.5
# With more calls, the test of unequal coverage can tell a panel. Fewer tumours change no result.
MAX_OUTLIER_BURDEN = 4
MIN_OUTLIER_COUNT = 3
_SD_PER_MAD = 1.4826


def count_rows(calls: Calls) -> pd.Series:
    """Return the number of rows of each tumour that has any in `calls`, indexed by name."""
    row_counts = calls.rows["tumour"].value_counts(sort=False).drop("", errors="ignore")
    return row_counts.set_axis(row_counts.index.astype("str"))


def list_tumours(calls: Calls, sequenced: Sequence[str]) -> pd.Index:
    """Return the sorted names of the tumours in `calls`, in their headers, or in `sequenced`."""
    called, listed = count_rows(calls).index.tolist(), [*calls.sequenced, *sequenced]
    matches = match_names(listed, called)
    unmutated = [
        name for name, matched_rows in zip(listed, matches, strict=True) if not matched_rows
    ]
    return pd.Index(sorted({*called, *unmutated}), dtype="str")


def count_burden(tumours: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Return `tumours` with each one's number of `events` (`burden`), and of `coding` ones."""
    return tumours.assign(
        burden=np.bincount(events["tumour"], minlength=len(tumours)),
        coding=np.bincount(events["tumour"], events["coding"], len(tumours)).astype(np.int64),
    )


def choose_tumours(
    tumours: pd.DataFrame,
    events: pd.DataFrame,
    *,
    hypermutators: str | int,
    one_per_patient: bool,
    has_patient_key: bool,
) -> tuple[pd.DataFrame, pd.Series | None]:
    """Find the hypermutators, and decide what becomes of a patient's several samples.

    Tumours are of one patient if their barcodes or phenotypes say so, or if they share ten or
    more mutations that make up a fifth of the smaller one's. With `one_per_patient` the first is
    kept: mutated before unmutated, then TCGA's primary before others, then by name. Without it,
    a patient's samples are merged if they share any mutation, since it would pass for a hotspot.

    Args:
        tumours: Each one's `tumour`, `patient`, `panel` index and callable `coding_bases`.
        events: Their mutations, from `describe_events`, with `coding`, and with `allele` unless
            one tumour is kept for each patient.
        hypermutators: "auto", "keep", or the maximum burden.
        one_per_patient: Whether to exclude a patient's further tumours.
        has_patient_key: Whether to merge each patient's samples instead.

    Returns:
        `tumours` with `burden`, `coding` and a `FilterStatus` as `fate`; and the name of the
        tumour that each is merged into, or None if none is merged.
    """
    tumours = count_burden(tumours, events)
    burden = tumours["burden"].to_numpy()
    patient = _join_related(tumours["patient"], _find_related_pairs(events, burden))
    merged_names, patient_burden = None, None
    if has_patient_key or not one_per_patient:
        distinct_counts = _count_distinct_alleles(events, patient)
        is_merged = (
            distinct_counts < tumours["burden"].groupby(patient).transform("sum")
        ) | has_patient_key
        if is_merged.any():
            merged_names = patient.where(is_merged, tumours["tumour"])
            patient_burden = np.where(is_merged, distinct_counts, burden)
    is_hypermutator = find_hypermutators(tumours, hypermutators, patient_burden=patient_burden)
    status = np.zeros(len(tumours), np.uint8)
    status[is_hypermutator] = FilterStatus.HYPERMUTATOR
    if one_per_patient and not has_patient_key:
        order = np.lexsort([tumours["tumour"].map(get_tcga_sample_type), burden == 0])
        order = order[~is_hypermutator[order]]
        status[order[patient.iloc[order].duplicated()]] = FilterStatus.SAME_PATIENT
    return tumours.assign(patient=patient, fate=status), merged_names


def _count_distinct_alleles(events: pd.DataFrame, patients: pd.Series) -> np.ndarray:
    """Return, for each tumour, the number of distinct alleles in `events` of its patient."""
    code = pd.factorize(patients)[0]
    distinct = events[["allele"]].assign(patient=code[events["tumour"]]).drop_duplicates()
    return np.bincount(distinct["patient"], minlength=len(code))[code]


def find_low_burden_outliers(burden: np.ndarray) -> np.ndarray:
    """Return which tumours' `burden` is positive, but too low for the others' coverage.

    A gene without a call there is no evidence of its being unmutated.
    """
    log_burden = np.log(burden[burden > 0])
    median = np.median(log_burden)
    sd = _SD_PER_MAD * np.median(np.abs(log_burden - median))
    min_distance = max(np.log(MIN_OUTLIER_FACTOR), MIN_OUTLIER_Z_SCORE * sd)
    is_outlier = (burden > 0) & (burden <= min(MAX_OUTLIER_BURDEN, np.exp(median - min_distance)))
    return is_outlier & (is_outlier.sum() >= MIN_OUTLIER_COUNT)


def _find_related_pairs(events: pd.DataFrame, burden: np.ndarray) -> np.ndarray:
    """Return the pairs of tumours that share too many mutations to be of different patients."""
    # An indel has alt -1, so indels match by position alone.
    key = events["locus"].to_numpy() * 5 + events["alt"].to_numpy()
    order = np.argsort(key, kind="stable")
    key = key[order]
    repeats = np.flatnonzero(key[1:] == key[:-1])
    shared = np.union1d(repeats, repeats + 1)
    key, tumour = key[shared], events["tumour"].to_numpy()[order[shared]].astype(np.int64)
    run_start, run_end = np.searchsorted(key, key, "left"), np.searchsorted(key, key, "right")
    next_index = np.arange(len(key)) + 1
    first_index, second_index = expand_ranges(
        next_index, np.where(run_end - run_start <= MAX_CARRIERS, run_end - next_index, 0)
    )
    low, high = np.sort([tumour[first_index], tumour[second_index]], axis=0)
    pairs, counts = np.unique(low * len(burden) + high, return_counts=True)
    low, high = np.divmod(pairs, len(burden))
    # In a small, densely mutated region unrelated tumours share mutations at random.
    expected_shared = len(first_index) * 2.0 * burden[low] * burden[high] / float(burden.sum()) ** 2
    min_shared = np.maximum(
        MIN_SHARED_COUNT, MIN_SHARED_FRACTION * np.minimum(burden[low], burden[high])
    )
    if len(burden) > MAX_CARRIERS:
        min_shared += 2 * expected_shared
    return np.column_stack([low, high])[counts >= min_shared]


def _join_related(patients: pd.Series, pairs: np.ndarray) -> pd.Series:
    """Give the patients that `pairs` of tumours link the first of their names."""
    code, names = pd.factorize(patients, sort=True)
    links = coo_array((np.ones(len(pairs)), tuple(code[pairs.T])), shape=(len(names),) * 2)
    _, group = connected_components(links, directed=False)
    _, first_member = np.unique(group, return_index=True)
    return pd.Series(names[first_member[group[code]]], index=patients.index)
