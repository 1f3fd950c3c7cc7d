"""Merge each patient's samples into one tumour, in which each mutation counts once."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from peakdriver.genomics.intervals import Intervals
from peakdriver.selection.cohort import Cohort, Samples
from peakdriver.selection.coverage import Coverage, measure_coverage, merge_panel_regions
from peakdriver.selection.reference import CodingReference

# If this fraction of a patient's mutations is in most samples, they descend from one founder cell.
# Biopsies of normal tissue share almost none.
_MIN_TRUNK_FRACTION = 0.05


def merge_patients(cohort: Cohort, patients: pd.Series, reference: CodingReference) -> Cohort:
    """Return `cohort` with one tumour for each patient.

    Args:
        cohort: A tumour for each sample. Its events have an `allele`, from `hash_alleles`.
        patients: For each sample, the name of the tumour that it is merged into.
        reference: The genes.

    Returns:
        The patients, with their `samples`. Events gain `mutation`, which identifies one allele in
        one patient, and `clone`, which separates those that cannot have arisen together.
    """
    patient, names = pd.factorize(patients, sort=True)
    sample = cohort.events["tumour"].to_numpy()
    events = cohort.events.assign(tumour=patient[sample].astype(np.int32))
    mutation = events.groupby(["tumour", "locus", "allele"]).ngroup().to_numpy()
    calls = pd.DataFrame({"mutation": mutation, "sample": sample})[events["first"].to_numpy()]
    events = events.drop(columns="allele").assign(mutation=mutation)
    events = events.drop_duplicates(["mutation", "gene"])
    events = events.sort_values("mutation", kind="stable", ignore_index=True)
    clone = _assign_clones(calls, patient)[events["mutation"]]
    events["clone"] = events.get("clone", 0) + clone

    distinct = events[events["first"]]
    tumours = pd.DataFrame({"tumour": names}).assign(
        patient=cohort.tumours["patient"].groupby(patient).first(),
        burden=np.bincount(distinct["tumour"], minlength=len(names)),
        coding=np.bincount(distinct["tumour"], distinct["gene"] >= 0, len(names)).astype(int),
    )
    table = cohort.tumours[["tumour", "burden"]].rename(columns={"tumour": "sample"})
    by_patient = cohort.phenotypes.groupby(patient)
    depth, sample_depth = cohort.depth, None
    if depth is not None and depth.shape[1] > 1:
        sample_depth = depth
        depth = depth @ csr_array((np.ones(len(patient)), (np.arange(len(patient)), patient)))

    def merge_rows(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
        rows = rows.assign(tumour=patient[rows["tumour"]])
        return rows.drop_duplicates(["tumour", "gene", "locus", "alt", *keys], ignore_index=True)

    suspect_calls = cohort.suspect_calls
    return replace(
        cohort,
        events=events,
        tumours=tumours,
        phenotypes=by_patient.first().where(by_patient.nunique() == 1).reset_index(drop=True),
        coverage=_merge_panels(cohort, patient, reference),
        long_changes=merge_rows(cohort.long_changes, ["ref"]),
        suspect_calls=None if suspect_calls is None else merge_rows(suspect_calls, ["fate"]),
        samples=Samples(
            table.assign(tumour=patient),
            cohort.phenotypes,
            calls.reset_index(drop=True),
            cohort.coverage,
            sample_depth,
        ),
        depth=depth,
    )


def _assign_clones(calls: pd.DataFrame, patient: np.ndarray) -> np.ndarray:
    """Return each mutation's clone: 0 in a patient with a trunk, else one for each set of samples.

    `calls` is `Samples.calls`, and `patient` is each sample's.
    """
    sample = calls["sample"].to_numpy()
    table = calls.assign(patient=patient[sample], hash=pd.util.hash_array(sample + 1))
    mutations = table.groupby("mutation").agg(
        patient=("patient", "first"), size=("sample", "size"), sample_set=("hash", "sum")
    )
    mutated_sample_counts = np.bincount(patient[np.unique(sample)])
    is_truncal = mutations["size"] > mutated_sample_counts[mutations["patient"]] / 2
    has_trunk = is_truncal.groupby(mutations["patient"]).transform("mean") >= _MIN_TRUNK_FRACTION
    return np.where(has_trunk, 0, 1 + pd.factorize(mutations["sample_set"])[0])


def _merge_panels(
    cohort: Cohort, patient: np.ndarray, reference: CodingReference
) -> Coverage | None:
    """Return the coverage of patients, whose callable regions are the union of their samples'."""
    if cohort.coverage is None or cohort.covered is None:
        return None
    has_panel = np.zeros((patient.max() + 1, len(cohort.coverage.regions)), bool)
    has_panel[patient, cohort.coverage.panel] = True
    combinations, combination = np.unique(has_panel, axis=0, return_inverse=True)
    regions: dict[bytes, Intervals] = {}
    panel = []
    for is_member in combinations:
        union = merge_panel_regions([cohort.coverage.regions[i] for i in np.flatnonzero(is_member)])
        key = np.array(union).tobytes()
        regions[key] = union
        panel.append(list(regions).index(key))
    patient_panel = np.array(panel)[combination]
    return measure_coverage(patient_panel, list(regions.values()), reference, cohort.covered)
