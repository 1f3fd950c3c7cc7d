"""A pool's tumours as one cohort, so that selection can be compared between its cohorts."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from peakdriver.config.cohorts import CohortOptions
from peakdriver.genomics.intervals import Intervals
from peakdriver.io.column_names import normalise_column_name
from peakdriver.io.contigs import Contigs
from peakdriver.io.genome import Genome
from peakdriver.selection.codes import Consequence
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.coverage import align_panels, measure_coverage, merge_panel_regions
from peakdriver.selection.pipeline import analyse_cohort
from peakdriver.selection.pools.differential import Member
from peakdriver.selection.reference import CodingReference

#: The phenotype that names each tumour's cohort.
COHORT_COLUMN = "cohort"
# Expression and replication timing make genes' log rates differ between tissues with this variance.
_TISSUE_VARIANCE = 0.3


def analyse_merged(
    cohorts: Mapping[str, Cohort],
    reference: CodingReference,
    genome: Genome,
    *,
    gene_covariates: pd.DataFrame | None,
    seed: int,
) -> Member:
    """Fit one background and one set of weights to all tumours, ignoring their cohorts.

    Args:
        cohorts: The cohorts, by name.
        reference: The coding genes.
        genome: The sequence of `reference`.
        gene_covariates: Predictors of the mutation rate by gene, or None.
        seed: Seeds the signature fit.

    Returns:
        The merged cohort, with its gene tests and weights.
    """
    merged = merge_cohorts(cohorts, reference, genome.contigs)
    selection = analyse_cohort(
        merged, reference, genome, CohortOptions(), gene_covariates=gene_covariates, seed=seed
    ).coding.selection
    control = {
        name: mutations._replace(natural_variance=_TISSUE_VARIANCE)
        for name, mutations in selection.weights.control.items()
    }
    return Member(merged, replace(selection, weights=replace(selection.weights, control=control)))


def merge_cohorts(
    cohorts: Mapping[str, Cohort], reference: CodingReference, contigs: Contigs
) -> Cohort:
    """Return the tumours of `cohorts` as one cohort, with the phenotype `cohort`.

    Cohorts whose callable regions differ, within `reference` and `contigs`, become panels.
    """
    parts = list(cohorts.values())
    sizes = [len(cohort.tumours) for cohort in parts]
    offsets = np.cumsum([0, *sizes[:-1]]).tolist()
    events = [
        cohort.events.assign(tumour=cohort.events["tumour"] + offset)
        for cohort, offset in zip(parts, offsets, strict=True)
    ]
    columns = ["tumour", "patient", "burden", "coding"]
    tables = (cohort.phenotypes.rename(columns=normalise_column_name) for cohort in parts)
    phenotypes = pd.concat(
        [table.loc[:, ~table.columns.duplicated()] for table in tables], ignore_index=True
    )
    phenotypes[COHORT_COLUMN] = pd.array(np.repeat(list(cohorts), sizes), "str")
    merged = Cohort(
        pd.concat(events, ignore_index=True, join="inner"),
        pd.concat([cohort.tumours[columns] for cohort in parts], ignore_index=True),
        phenotypes,
        parts[0].opportunities,
        parts[0].covered,
        genes=parts[0].genes,
        depth=_merge_depths(parts),
    )
    panel, regions = _find_panels(parts, contigs)
    if len(regions) == 1:
        return _harmonise_synonymous(merged, parts)
    covered = merge_panel_regions(regions)
    coverage = measure_coverage(panel, regions, reference, covered)
    merged = replace(
        merged,
        opportunities=reference.count_opportunities(covered),
        covered=covered,
        coverage=coverage,
    )
    # Cohorts that merely lack calls on Y keep their burdens.
    if any(cohort.declared_covered for cohort in parts):
        tumours = merged.tumours.assign(
            burden=np.bincount(
                merged.events["tumour"][merged.events["first"]], minlength=len(panel)
            )
        )
        merged = replace(
            merged, tumours=align_panels(tumours, merged.events, coverage, all_listed=False)
        )
    return _harmonise_synonymous(merged, parts)


def _merge_depths(cohorts: list[Cohort]) -> np.ndarray | None:
    """Return genes × tumours, with a uniform depth for a cohort that has none; None if all lack it.

    Only a gene's depth relative to its tumour's mean is used, so the cohorts' units may differ.
    """
    if all(cohort.depth is None for cohort in cohorts):
        return None
    depths = [
        np.broadcast_to(
            1 if cohort.depth is None else cohort.depth, (len(cohort.genes), len(cohort.tumours))
        )
        for cohort in cohorts
    ]
    return np.hstack(depths, dtype=np.float32)


def _harmonise_synonymous(merged: Cohort, cohorts: list[Cohort]) -> Cohort:
    """Return `merged` without synonymous mutations, if any of `cohorts` lacks them."""
    if all(cohort.has_synonymous for cohort in cohorts):
        return merged
    opportunities = merged.opportunities.copy()
    opportunities[:, :, Consequence.SYNONYMOUS] = 0
    events = merged.events[merged.events["consequence"] != Consequence.SYNONYMOUS]
    return replace(merged, events=events.reset_index(drop=True), opportunities=opportunities)


def _find_panels(cohorts: list[Cohort], contigs: Contigs) -> tuple[np.ndarray, list[Intervals]]:
    """Return each tumour's panel index, and the distinct sets of callable regions."""
    panel_indices: dict[bytes, int] = {}
    regions: list[Intervals] = []
    panel = []
    for cohort in cohorts:
        cohort_regions = (
            cohort.coverage.regions
            if cohort.coverage
            else [cohort.covered or contigs.get_whole_intervals()]
        )
        keys = [np.array(intervals, np.int64).tobytes() for intervals in cohort_regions]
        for key, intervals in zip(keys, cohort_regions, strict=True):
            if key not in panel_indices:
                panel_indices[key] = len(regions)
                regions.append(intervals)
        members = cohort.coverage.panel if cohort.coverage else np.zeros(len(cohort.tumours), int)
        panel.append(np.array([panel_indices[key] for key in keys])[members])
    return np.concatenate(panel), regions
