"""Find hypermutated tumours, and name the mutational process that likely caused each."""

import re

import numpy as np
import pandas as pd

from peakdriver.selection.classes import INDEL_TYPE, get_mutation_types
from peakdriver.selection.codes import CHANNEL, CHANNEL_NAMES

# Mismatch repair deficiency stays below this rate, and polymerase proofreading defects exceed it.
HYPERMUTATOR_PER_MEGABASE = 70
# So that a melanoma cohort, where high rates are common, keeps its tumours.
HYPERMUTATOR_OVER_MEDIAN = 10
# On a small panel, a few mutations would be a high rate.
MIN_HYPERMUTATOR_CODING = 30
# A sample with less of a hypermutated patient's mutations is another clone: a primary tumour
# before temozolomide, or one of many biopsies of normal tissue.
_MIN_SAMPLE_FRACTION = 0.25
# For each process, its characteristic COSMIC channels, and the fraction of mutations in them that
# other processes do not reach. The first that fits is named.
_PROCESSES = {
    "polymerase epsilon": (r"T\[C>A\]T|T\[T>G\]T", 0.08),  # SBS10a and SBS28
    "APOBEC": (r"T\[C>G\][AT]", 0.12),  # SBS13
    "temozolomide": (r"[AG]\[C>T\][CT]", 0.25),  # SBS11; ultraviolet light needs a 5' pyrimidine
    "ultraviolet light": (r"[CT]\[C>T\][ACT]", 0.45),  # SBS7a and SBS7b
    "mismatch repair deficiency": (r"G\[C>T\].|C\[C>A\]T|indel", 0.25),  # SBS6, 14, 15 and 20
    "tobacco smoke": (r".\[C>A\].", 0.35),  # SBS4
}


def find_hypermutators(
    tumours: pd.DataFrame, rule: str | int, *, patient_burden: np.ndarray | None = None
) -> np.ndarray:
    """Return which tumours are hypermutators.

    An `auto` hypermutator has over 70 mutations per Mb of callable coding bases (2,400 in an
    exome), and over ten times the median burden on its panel. Being a rate, that means the same
    for panels, exomes and genomes.

    Args:
        tumours: Each one's `burden`, `coding` count, callable `coding_bases` and `panel` index.
        rule: "auto", "keep", or the maximum burden.
        patient_burden: For each tumour, the distinct mutations of its patient, if patients' samples
            are to be merged. The rule then also applies to patients.
    """
    burden = tumours["burden"].to_numpy()
    if rule == "auto":
        median = tumours["burden"].where(burden > 0).groupby(tumours["panel"]).transform("median")
        max_count = HYPERMUTATOR_PER_MEGABASE * tumours["coding_bases"] / 1e6
        is_high = tumours["coding"] > np.maximum(MIN_HYPERMUTATOR_CODING, max_count)
        is_hypermutator = (is_high & (burden > HYPERMUTATOR_OVER_MEDIAN * median)).to_numpy()
    else:
        is_hypermutator = burden > (np.inf if rule == "keep" else int(rule))
    if patient_burden is None:
        return is_hypermutator
    coding = tumours["coding"] * patient_burden / np.maximum(burden, 1)
    in_patient = find_hypermutators(tumours.assign(burden=patient_burden, coding=coding), rule)
    return is_hypermutator | (in_patient & (burden >= _MIN_SAMPLE_FRACTION * patient_burden))


def describe_hypermutators(tumours: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Return hypermutators.tsv.

    Args:
        tumours: The hypermutators' `tumour`, `patient`, `burden`, `coding` and `coding_bases`.
        events: Mutations from `describe_events`, whose `tumour` is a label of that table's index.

    Returns:
        A row for each, with its likely `process` and the fraction of its mutations that are in
        that process's characteristic channels.
    """
    events = events[events["tumour"].isin(tumours.index)]
    types = get_mutation_types(events)
    labels = [*np.array(CHANNEL_NAMES)[CHANNEL], "mnv", "indel"]
    tumour, types = events["tumour"].to_numpy()[types >= 0], types[types >= 0]
    table = tumours[["tumour", "patient", "burden"]].assign(
        coding_per_mb=1e6 * tumours["coding"] / tumours["coding_bases"],
        indel_fraction=pd.Series(types == INDEL_TYPE).groupby(tumour).mean(),
        process="unknown",
        process_fraction=np.nan,
    )
    for process, (pattern, min_fraction) in reversed(_PROCESSES.items()):
        is_characteristic = np.array([bool(re.fullmatch(pattern, label)) for label in labels])
        fraction = pd.Series(is_characteristic[types]).groupby(tumour).mean()
        fraction = fraction[fraction >= min_fraction]
        table.loc[fraction.index, "process"] = process
        table.loc[fraction.index, "process_fraction"] = fraction
    return table.sort_values("burden", ascending=False, kind="stable", ignore_index=True)
