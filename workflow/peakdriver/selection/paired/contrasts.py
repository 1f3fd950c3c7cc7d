"""Assign each of a patient's mutations to one side of a comparison between the samples."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.config.selection import DifferentialTest
from peakdriver.errors import InputError
from peakdriver.genomics.intervals import find_contained
from peakdriver.io.column_names import TRUNCAL
from peakdriver.io.phenotypes import encode_phenotype, find_phenotype
from peakdriver.io.tables import find_column
from peakdriver.selection.cohort import Cohort, Samples
from peakdriver.selection.coverage import find_depth_confounded_genes
from peakdriver.selection.phenotype_design import apply_levels, validate_listed_values

#: The `side` of a mutation that the comparison does not use.
UNUSED = 0
#: Called only at the reference level, or at the patient's lowest value; or private.
LOW = 1
#: Called only at the other level, or at the patient's highest value; or truncal.
HIGH = 2
#: Called on both sides.
SHARED = LOW + HIGH


class Contrast(NamedTuple):
    """One comparison within patients.

    Attributes:
        level: The level on the high side; None for a number.
        side: For each mutation ID: `UNUSED`, `LOW`, `HIGH` or `SHARED`.
        step: For each patient, the phenotype's difference between the sides; 0 without both.
        is_depth_confounded: A mask of the genes whose relative depth differs between the sides;
            False without a depth for each sample.
    """

    level: str | None
    side: np.ndarray
    step: np.ndarray
    is_depth_confounded: np.ndarray | bool = False


class PairedDesign(NamedTuple):
    """The `contrasts` against the `reference` level, which is None for a number."""

    contrasts: list[Contrast]
    reference: str | None


def build_paired_design(cohort: Cohort, test: DifferentialTest) -> PairedDesign:
    """Compare the samples of each patient of `cohort` by the phenotype of `test`.

    Raises:
        InputError: The cohort has no `patient` key, or a covariate varies within patients.
    """
    samples, name = cohort.samples, test.phenotype or ""
    if samples is None:
        cause = "it compares the samples of each patient, but the cohort has no `patient` key"
        raise InputError(f"phenotype {name}", cause, "Set `patient` to the column of patients")
    patient = samples.table["tumour"].to_numpy()
    for covariate in test.adjust_for:
        if find_phenotype(samples.phenotypes, covariate).groupby(patient).nunique().max() > 1:
            cause = f"a paired test cannot adjust for {covariate}, which varies within patients"
            raise InputError(f"phenotype {name}", cause, f"Take {covariate} out of adjust_for")
    mutations = cohort.events[cohort.events["first"]].set_index("mutation").sort_index()
    is_callable = _find_callable_mutations(samples, mutations)
    if name.casefold() == TRUNCAL and find_column(samples.phenotypes, name) is None:
        if keys := sorted(test.model_fields_set & {"levels", "order", "reference"}):
            cause = f"it takes no {keys[0]}: truncal mutations are compared with private ones"
            raise InputError(f"phenotype {name}", cause, f"Take out {keys[0]}")
        if samples.depth is not None:
            logging.getLogger(__name__).warning(
                "phenotype %s does not use depth: a mutation that a shallow sample misses counts "
                "as private",
                name,
            )
        sample_count = np.bincount(patient)
        required_count = sample_count[mutations["tumour"]]
        is_truncal = np.bincount(samples.calls["mutation"]) == required_count
        side = np.where(is_truncal, HIGH, LOW) * (is_callable & (required_count > 1))
        return PairedDesign([Contrast(TRUNCAL, side, 1.0 * (sample_count > 1))], "private")

    column = find_phenotype(samples.phenotypes, name)
    validate_listed_values(
        pd.Series(cohort.all_values.get(str(column.name), column), name=column.name), test
    )
    reference, values = _encode_samples(apply_levels(column, test), test)
    contrasts = [
        _compare_extremes(level, level_values, samples, is_callable)
        for level, level_values in values.items()
    ]
    return PairedDesign([contrast for contrast in contrasts if contrast.step.any()], reference)


def _find_callable_mutations(samples: Samples, mutations: pd.DataFrame) -> np.ndarray:
    """Return a mask of the `mutations` that the panel of each of their patient's samples covers."""
    is_callable = np.ones(len(mutations), bool)
    if samples.coverage is None:
        return is_callable
    for panel, regions in enumerate(samples.coverage.regions):
        patients = samples.table["tumour"][samples.coverage.panel == panel]
        has_panel = mutations["tumour"].isin(patients).to_numpy()
        is_callable &= ~has_panel | find_contained(regions, mutations["locus"].to_numpy())
    return is_callable


def _encode_samples(
    column: pd.Series, test: DifferentialTest
) -> tuple[str | None, dict[str | None, pd.Series]]:
    """Return the reference level, and each contrast's value of each sample; NaN if it is unused."""
    order = test.order or []
    if len(order) > 2:
        return None, {None: column.map({value: step for step, value in enumerate(order)})}
    known = column.dropna()
    if known.nunique() < 2:
        return None, {}
    encoded = encode_phenotype(
        known, reference=order[0] if order else test.reference, as_categories=bool(test.levels)
    )
    table = pd.DataFrame(encoded.values, known.index, encoded.names).reindex(column.index)
    if encoded.reference is None:
        return None, {None: table.iloc[:, 0]}
    is_reference = (table == 0).all(axis=1)
    return encoded.reference, {
        level: table[level].where(is_reference | (table[level] == 1)) for level in encoded.names
    }


def _compare_extremes(
    level: str | None, values: pd.Series, samples: Samples, is_callable: np.ndarray
) -> Contrast:
    """Return the contrast of each patient's samples with the highest and the lowest `values`."""
    values, patient = values.astype(float), samples.table["tumour"].to_numpy()
    low, high = (values.groupby(patient).agg(name).to_numpy() for name in ("min", "max"))
    step = np.nan_to_num(high - low)
    side, sample_side = np.full(len(is_callable), UNUSED), np.full(len(patient), UNUSED)
    for code, extreme in ((LOW, low), (HIGH, high)):
        is_on_side = (values.to_numpy() == extreme[patient]) & (step[patient] > 0)
        side[samples.calls["mutation"][is_on_side[samples.calls["sample"]]]] |= code
        sample_side[is_on_side] = code
    if samples.depth is None or not step.any():
        return Contrast(level, side * is_callable, step)
    is_used = sample_side != UNUSED
    phenotype = sample_side[is_used, None] - sample_side[is_used].mean()
    is_confounded = find_depth_confounded_genes(samples.depth[:, is_used], phenotype)
    return Contrast(level, side * is_callable, step, is_confounded)
