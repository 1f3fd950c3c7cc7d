"""From calls and phenotype tables to a cohort, with the filter status of every row."""

import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import Intervals, intersect_intervals
from peakdriver.io.contigs import Contigs
from peakdriver.io.genome import Genome
from peakdriver.io.mutations.calls import Calls, validate_filtered
from peakdriver.io.mutations.exclusions import Exclusions
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.phenotypes import concat_columns, find_phenotype, join_phenotypes
from peakdriver.io.phenotypes.conditions import Condition
from peakdriver.selection.build_cohort.annotate import describe_events, find_hits
from peakdriver.selection.build_cohort.call_filters import CALL_FILTERS, filter_events
from peakdriver.selection.build_cohort.callable_regions import (
    build_depth_regions,
    compute_gene_depth,
    find_callable_regions,
)
from peakdriver.selection.build_cohort.checks import (
    validate_sequenced_list,
    validate_synonymous_present,
)
from peakdriver.selection.build_cohort.coverage_checks import (
    validate_no_undeclared_panel,
    validate_regions_build,
)
from peakdriver.selection.build_cohort.event_tables import (
    join_worst_hits,
    list_suspect_calls,
    locate_changes,
    tabulate_gene_events,
)
from peakdriver.selection.build_cohort.events import find_events, find_excluded_events, hash_alleles
from peakdriver.selection.build_cohort.germline import find_snp_like_alleles, validate_no_snp_leak
from peakdriver.selection.build_cohort.hypermutators import describe_hypermutators
from peakdriver.selection.build_cohort.patients import merge_patients
from peakdriver.selection.build_cohort.proteins import describe_long_changes
from peakdriver.selection.build_cohort.row_table import count_codes, describe_rows, label_codes
from peakdriver.selection.build_cohort.subset import drop_emptied_panels, select_subset
from peakdriver.selection.build_cohort.tumours import (
    choose_tumours,
    count_burden,
    count_rows,
    find_low_burden_outliers,
    list_tumours,
)
from peakdriver.selection.build_cohort.unequal_coverage import (
    group_low_burden_tumours,
    validate_equal_coverage,
)
from peakdriver.selection.codes import Consequence, VariantType
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.coverage import Panels, align_panels, assign_panels, measure_coverage
from peakdriver.selection.reference import CodingReference

log = logging.getLogger(__name__)
# A column with more distinct values is an identifier or a number, not a category.
_MAX_LISTED_VALUE_COUNT = 500


@dataclass
class Annotation:
    """A cohort, with its files' tables.

    Attributes:
        cohort: The tumours that enter the tests.
        rows: mutations.tsv.gz.
        tumours: tumours.tsv.
        summary: inputs.json.
        hypermutators: hypermutators.tsv.
    """

    cohort: Cohort
    rows: pd.DataFrame
    tumours: pd.DataFrame
    summary: dict[str, Any]
    hypermutators: pd.DataFrame


def build_cohort(
    calls: Calls,
    reference: CodingReference,
    genome: Genome,
    *,
    phenotypes: Sequence[pd.DataFrame] = (),
    sequenced: Sequence[str] = (),
    covered: Intervals | Panels | None = None,
    hypermutators: str | int = "auto",
    one_per_patient: bool = True,
    where: Mapping[str, Condition] | None = None,
    call_filters: Collection[str] = CALL_FILTERS,
    patient: str | None = None,
    synonymous: str = "present",
    depth: pd.DataFrame | None = None,
    exclude: Exclusions | None = None,
) -> Annotation:
    """Annotate calls, choose the tumours, and reject data that would give false drivers.

    Args:
        calls: From `read_calls`.
        reference: The genes, from `build_reference`.
        genome: The sequence of the calls' build.
        phenotypes: Tables from `read_phenotypes`.
        sequenced: Names of tumours. Those without a call count as unmutated.
        covered: What was sequenced, as merged loci or as `Panels`; by default, everything.
        hypermutators: "auto", "keep", or the most mutations that a tumour may have.
        one_per_patient: Whether to leave out a patient's further tumours.
        where: Conditions on phenotype columns. Other tumours are removed from the files first.
        call_filters: Which of "artefacts" and "germline" to remove by their allele fractions.
        patient: The phenotype column of each sample's patient, whose samples are then merged.
        synonymous: "absent" if synonymous calls were removed, or else "present".
        depth: From `read_depth`.
        exclude: From `read_exclusions`.

    Returns:
        The cohort, with the tables that describe its files.
    """
    validate_filtered(calls.unfiltered)
    subset, all_phenotypes = None, concat_columns(phenotypes)
    if where:
        calls, sequenced, subset = select_subset(calls, sequenced, phenotypes, where)
    log.info("checking %s rows against the genome", f"{len(calls.rows):,}")
    validate_sequenced_list(count_rows(calls), sequenced)
    names = list_tumours(calls, sequenced)
    values, patients, joins = join_phenotypes(names.tolist(), phenotypes)
    if patient is not None:
        patients = find_phenotype(values, patient, source="patient").fillna(patients)
    if where and isinstance(covered, Panels):
        covered = drop_emptied_panels(covered, values, all_phenotypes)
    panel, regions = _list_panel_regions(covered, values, names, genome.contigs)
    if depth is not None:
        deep_regions = build_depth_regions(depth, reference)
        regions = [intersect_intervals(item, deep_regions) for item in regions] or [deep_regions]

    may_merge = patient is not None or not one_per_patient
    events, hits, long_changes, row_event, row_status, checked_count = _annotate_calls(
        calls, reference, genome, names, regions, panel, with_alleles=may_merge or bool(exclude)
    )
    events["coding"] = np.isin(np.arange(len(events)), hits["event"])
    callable_regions, opportunities, unsequenced_contigs = find_callable_regions(
        regions,
        reference,
        genome.contigs,
        loci=events["locus"].to_numpy(),
        coding_count=events["coding"].sum(),
        excluded=exclude.intervals if exclude else None,
    )
    sizes = opportunities.sum(axis=(1, 2)) / 3
    coverage, coding_bases = None, np.full(len(names), sizes.sum())
    if callable_regions and len(regions) > 1:
        coverage = measure_coverage(panel, regions, reference, callable_regions)
        coding_bases = (sizes @ coverage.fraction)[panel]

    status = np.zeros(len(events), np.uint8)
    worst_hits = join_worst_hits(
        events, hits, calls.rows, np.where(row_status == FilterStatus.USED, row_event, -1)
    )
    if synonymous == "absent":
        status[worst_hits["consequence"] == Consequence.SYNONYMOUS] = FilterStatus.SYNONYMOUS
    if exclude:
        status[find_excluded_events(events, exclude, genome, reference)] = FilterStatus.EXCLUDED
    is_candidate = status == FilterStatus.USED
    tumours = pd.DataFrame({"tumour": names, "patient": patients}).assign(
        panel=panel, coding_bases=coding_bases
    )
    tumours, merged_names = choose_tumours(
        tumours,
        events[is_candidate],
        hypermutators=hypermutators,
        one_per_patient=one_per_patient,
        has_patient_key=patient is not None,
    )
    is_low_fraction = np.zeros(len(events), bool)
    status[is_candidate], is_low_fraction[is_candidate] = filter_events(
        calls.source,
        worst_hits[is_candidate].reset_index(drop=True),
        opportunities,
        tumours,
        filters=call_filters,
    )
    del worst_hits
    is_passing = status == FilterStatus.USED
    tumours = count_burden(tumours, events[is_passing])
    is_used_tumour, is_hypermutator = (
        (tumours["fate"] == code).to_numpy()
        for code in (FilterStatus.USED, FilterStatus.HYPERMUTATOR)
    )
    tumour_status = tumours["fate"].to_numpy()[events["tumour"]]
    status = np.where(tumour_status == FilterStatus.USED, status, tumour_status)
    is_used_row = row_status == FilterStatus.USED
    row_status[is_used_row] = status[row_event[is_used_row]]
    _validate_not_empty(calls, row_status, events)

    hypermutator_table = describe_hypermutators(tumours[is_hypermutator], events[is_passing])
    tumours = tumours[["tumour", "patient", "burden", "coding", "fate"]]
    unused_columns = ["coding", "allele"] if merged_names is None else ["coding"]
    events = events.drop(columns=unused_columns, errors="ignore")
    if synonymous == "absent":
        opportunities[:, :, Consequence.SYNONYMOUS] = 0
    cohort = Cohort(
        tabulate_gene_events(events, hits, is_used_tumour, status == FilterStatus.USED),
        tumours[is_used_tumour].drop(columns="fate").reset_index(drop=True),
        values[is_used_tumour].reset_index(drop=True),
        opportunities,
        callable_regions,
        declared_covered=bool(regions),
        coverage=coverage and replace(coverage, panel=panel[is_used_tumour]),
        genes=reference.genes[["gene", "start", "end"]],
        all_values=_list_distinct_values(all_phenotypes),
        long_changes=locate_changes(long_changes, events, hits, is_used_tumour),
        suspect_calls=list_suspect_calls(events, hits, is_used_tumour, status, is_low_fraction),
    )
    if depth is not None and callable_regions:
        gene_depth = compute_gene_depth(depth, reference, callable_regions, names[is_used_tumour])
        cohort = replace(cohort, depth=gene_depth, events=cohort.events.assign(clone=1))
    if merged_names is not None:
        cohort = merge_patients(cohort, merged_names[is_used_tumour], reference)
    if is_hypermutator.any():
        is_listed = is_passing & (status == FilterStatus.HYPERMUTATOR)
        listed_events = tabulate_gene_events(events, hits, np.ones_like(is_used_tumour), is_listed)
        cohort = _add_hypermutator_events(cohort, listed_events, tumours["patient"])
    _validate_cohort(calls.source, cohort, sizes, genome.contigs)

    summary = _summarise_inputs(cohort, tumours, row_status) | {
        "alleles_checked": checked_count,
        "genes_sequenced": int((sizes > 0).sum()),
        "coding_bases_sequenced": round(sizes.sum()),
        "contigs_without_calls": unsequenced_contigs,
        "phenotypes": joins,
        "where": subset,
    }
    cohort, summary["low_burden_outliers"] = _mark_comparable(cohort, all_listed=bool(sequenced))
    log.info(
        "kept %d of %d tumours; rows: %s",
        is_used_tumour.sum(),
        len(is_used_tumour),
        summary["fates"],
    )
    rows = describe_rows(
        calls.rows, row_event, row_status, events, hits, reference.genes["gene"], long_changes
    )
    tumours = tumours.assign(fate=label_codes(tumours["fate"], FilterStatus))
    return Annotation(cohort, rows, tumours, summary, hypermutator_table)


def _list_panel_regions(
    covered: Intervals | Panels | None, phenotypes: pd.DataFrame, names: pd.Index, contigs: Contigs
) -> tuple[np.ndarray, list[Intervals]]:
    """Return each tumour's panel index, and each panel's regions; none if all was sequenced."""
    if isinstance(covered, Panels):
        return assign_panels(covered, phenotypes, names, whole_genome=contigs.get_whole_intervals())
    return np.zeros(len(names), int), [] if covered is None else [covered]


def _annotate_calls(
    calls: Calls,
    reference: CodingReference,
    genome: Genome,
    names: pd.Index,
    regions: Sequence[Intervals],
    panel: np.ndarray,
    *,
    with_alleles: bool,
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame, np.ndarray, np.ndarray, int]:
    """Return events, hits, long changes, each row's event and status, and the alleles checked."""
    # Rows without a tumour have -1 here, and make no event.
    tumour = names.get_indexer(calls.rows["tumour"].cat.categories).astype(np.int32)
    distinct = find_events(calls, genome, reference, regions=regions, panel=panel[tumour])
    row_panel = panel[tumour][calls.rows["tumour"].cat.codes]
    _validate_regions(regions, row_panel, distinct.status, reference)
    events = describe_events(distinct, genome)
    _validate_not_empty(calls, distinct.status, events)
    hits = find_hits(distinct, events, reference)
    long_changes = describe_long_changes(distinct, hits, reference, genome)
    del hits["offset"]
    events["tumour"] = tumour[events["tumour"]]
    if with_alleles:
        events["allele"] = hash_alleles(distinct)
    return events, hits, long_changes, distinct.event, distinct.status, distinct.alleles_checked


def _add_hypermutator_events(cohort: Cohort, events: pd.DataFrame, patients: pd.Series) -> Cohort:
    """Set `hypermutator_events`, from `events` whose `tumour` indexes `patients`."""
    all_patients = pd.concat([cohort.tumours["patient"], patients], ignore_index=True)
    # A patient who also has a tumour in the cohort gets that tumour's index, and so counts once.
    first_rows = all_patients.reset_index().groupby("patient")["index"].transform("first")
    events = events.assign(tumour=first_rows.to_numpy()[len(cohort.tumours) + events["tumour"]])
    events = events[events["gene"] >= 0].drop_duplicates(["tumour", "gene", "locus", "alt"])
    return replace(cohort, hypermutator_events=events.reset_index(drop=True))


def _mark_comparable(cohort: Cohort, *, all_listed: bool) -> tuple[Cohort, list[str]]:
    """Return `cohort` with its tumours `comparable` or not, and the low-burden outliers' names."""
    tumours = cohort.tumours
    if cohort.coverage:
        tumours = align_panels(tumours, cohort.events, cohort.coverage, all_listed=all_listed)
        return replace(cohort, tumours=tumours), []
    if (is_outlier := find_low_burden_outliers(tumours["burden"].to_numpy())).any():
        cohort = replace(cohort, tumours=tumours.assign(comparable=~is_outlier))
    return cohort, tumours["tumour"][is_outlier].tolist()


def _list_distinct_values(table: pd.DataFrame) -> dict[str, list[str]]:
    """Return each column's values, unless it has too many for anyone to list."""
    distinct = {name: table[name].dropna().unique().tolist() for name in table}
    return {
        name: values for name, values in distinct.items() if len(values) <= _MAX_LISTED_VALUE_COUNT
    }


def _validate_regions(
    regions: Sequence[Intervals],
    panel: np.ndarray,
    row_status: np.ndarray,
    reference: CodingReference,
) -> None:
    """`panel` and `row_status` are those of each row of the calls."""
    for panel_index, intervals in enumerate(regions):
        counts = np.bincount(row_status[panel == panel_index], minlength=len(FilterStatus))
        outside = counts[FilterStatus.NOT_COVERED] / max(
            counts[FilterStatus.NOT_COVERED] + counts[FilterStatus.USED], 1
        )
        validate_regions_build(intervals, reference, outside_fraction=outside)


def _validate_cohort(source: str, cohort: Cohort, sizes: np.ndarray, contigs: Contigs) -> None:
    """`sizes` is each gene's sequenced bases."""
    events, tumours = cohort.events, cohort.tumours
    if cohort.has_synonymous:
        validate_synonymous_present(source, events, cohort.opportunities)
    if not cohort.declared_covered:
        validate_no_undeclared_panel(source, events, sizes)
    alleles = find_snp_like_alleles(events, cohort.opportunities, tumours["burden"].to_numpy())
    validate_no_snp_leak(source, alleles, contigs, tumour_count=len(tumours))
    validate_equal_coverage(source, cohort, group_low_burden_tumours(tumours["burden"].to_numpy()))


def _summarise_inputs(
    cohort: Cohort, tumours: pd.DataFrame, row_status: np.ndarray
) -> dict[str, Any]:
    """`tumours` includes those left out, and `row_status` is that of each row of the calls."""
    is_first_row, names = cohort.events["first"].to_numpy(), tumours["tumour"]
    return {
        "rows": len(row_status),
        "fates": count_codes(row_status, FilterStatus),
        "tumours": count_codes(tumours["fate"], FilterStatus),
        "patients": len(cohort.tumours) if cohort.samples else None,
        "synonymous": "present" if cohort.has_synonymous else "absent",
        "has_depth": cohort.depth is not None,
        "hypermutators": names[tumours["fate"] == FilterStatus.HYPERMUTATOR].tolist(),
        "same_patient": names[tumours["fate"] == FilterStatus.SAME_PATIENT].tolist(),
        "unmutated": names[tumours["burden"] == 0].tolist(),
        "median_burden": cohort.tumours["burden"].median(),
        "kinds": count_codes(cohort.events["kind"].to_numpy()[is_first_row], VariantType),
        "consequences": count_codes(
            cohort.events["consequence"].to_numpy()[is_first_row], Consequence
        ),
    }


def _validate_not_empty(calls: Calls, row_status: np.ndarray, events: pd.DataFrame) -> None:
    if not (row_status == FilterStatus.USED).any():
        counts = ", ".join(
            f"{count:,} {name}" for name, count in count_codes(row_status, FilterStatus).items()
        )
        raise InputError(
            calls.source,
            f"no mutation is left to test ({counts or 'there are no rows'})",
            "Check that these are passing somatic calls on the contigs of reference.fasta",
        )
    if (events["consequence"] == Consequence.UNCHECKED).all():
        raise InputError(
            calls.source,
            "every mutation lies where reference.fasta has N",
            "Use the unmasked FASTA file of the calls' build",
        )
