"""Turn one entry of a cohort's `tests` into its phenotype column and design."""

from dataclasses import replace

import numpy as np
import pandas as pd

from peakdriver.config.selection import DifferentialTest
from peakdriver.io.column_names import TRUNCAL, is_burden
from peakdriver.io.phenotypes import (
    find_phenotype,
)
from peakdriver.io.phenotypes.conditions import assign_levels, check_condition
from peakdriver.io.tables import find_column
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.phenotype import build_event_covariates, get_event_status
from peakdriver.selection.mutation_status import UNMUTATED, get_carrier_status
from peakdriver.selection.question import Design, pose_question


def build_test_design(cohort: Cohort, test: DifferentialTest) -> Design:
    """Return the design of `test` in `cohort`.

    Values that `test` lists and the cohort lacks are ignored; see `validate_listed_values`.
    """
    order, reference = (test.order or []), test.reference
    if event := test.copy_number_event:
        phenotype, reference = get_event_status(cohort, *event), f"not {event[0]}"
    elif test.phenotype is None:
        phenotype, reference = get_carrier_status(cohort, test.mutated or []), UNMUTATED
    elif is_paired(cohort, test):
        design = pose_question(cohort.tumours, pd.Series(np.nan, cohort.tumours.index))
        return replace(design, skipped=f"{test.phenotype} is compared within patients")
    else:
        phenotype = apply_levels(get_phenotype_column(cohort, test.phenotype), test)
    if len(order) == 2:
        order, reference = [], order[0]
    design = pose_question(
        cohort.tumours,
        phenotype,
        covariates=[get_phenotype_column(cohort, name) for name in test.adjust_for],
        reference=reference,
        adjust_for_burden=test.adjust_for_burden,
        as_categories=test.levels is not None,
        order=order,
    )
    if event and test.adjust_for_burden and not design.skipped:
        # Any copy-number event follows chromosomal instability, as any mutation follows burden.
        return design.add_burden_terms(build_event_covariates(cohort, *event, design.names))
    return design


def is_paired(cohort: Cohort, test: DifferentialTest) -> bool:
    """Return whether `test` compares the samples within each patient of `cohort`."""
    name, samples = test.phenotype or "", cohort.samples
    if name.casefold() == TRUNCAL and find_column(cohort.phenotypes, name) is None:
        return True
    if test.paired is not None or samples is None or find_column(samples.phenotypes, name) is None:
        return bool(test.paired)
    column = apply_levels(find_phenotype(samples.phenotypes, name), test)
    by_patient = column.groupby(samples.table["tumour"].to_numpy())
    value_count = by_patient.nunique()
    # The patients that a test between patients could compare with the commonest value.
    between_count = by_patient.first()[value_count == 1].value_counts().iloc[1:].sum()
    return bool((value_count > 1).sum() > between_count)


def apply_levels(column: pd.Series, test: DifferentialTest) -> pd.Series:
    """Return `column` recoded by the `levels` or `order` of `test`; NA for other values."""
    if test.levels is not None:
        column = assign_levels(column, test.levels)
    if test.order is not None:
        column = assign_levels(column, {value: [value] for value in test.order})
    return column


def validate_listed_values(column: pd.Series, test: DifferentialTest) -> None:
    """Raise `InputError` if `column` lacks a value in the `levels` or `order` of `test`."""
    conditions = test.levels.values() if test.levels is not None else [(test.order or [])]
    for condition in conditions:
        check_condition(column, condition)


def get_phenotype_column(cohort: Cohort, name: str) -> pd.Series:
    """Return the column `name` of `cohort`. Without such a column, "burden" is its log10."""
    if is_burden(name) and find_column(cohort.phenotypes, name) is None:
        return np.log10(cohort.tumours["burden"] + 0.5)
    return find_phenotype(cohort.phenotypes, name)
