"""A cohort's entry in the sample sheet, read into a cohort."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from peakdriver.config.cohorts import CohortOptions
from peakdriver.errors import InputError
from peakdriver.genomics.intervals import Intervals
from peakdriver.io.bed.regions import read_merged_intervals
from peakdriver.io.genes import read_case_list, read_names
from peakdriver.io.genes.panels import read_gene_panel
from peakdriver.io.genome import Genome
from peakdriver.io.mutations.calls import read_calls
from peakdriver.io.mutations.depth import read_depth
from peakdriver.io.mutations.exclusions import read_exclusions
from peakdriver.io.phenotypes import SAMPLE_COLUMNS, read_phenotypes
from peakdriver.io.tables.spreadsheets import TableLike
from peakdriver.selection.build_cohort.assembly import Annotation, build_cohort
from peakdriver.selection.build_cohort.callable_regions import build_gene_regions
from peakdriver.selection.copy_number.gene_calling import load_copy_number
from peakdriver.selection.coverage import Panels
from peakdriver.selection.reference import CodingReference

# The column of cBioPortal's gene panel matrix that names the panel of the mutation profile.
_STUDY_PANEL_COLUMN = "mutations"


def load_cohort(
    entry: CohortOptions,
    reference: CodingReference,
    genome: Genome,
    *,
    copy_number: TableLike | None = None,
    mutations: Sequence[TableLike],
    phenotypes: Sequence[TableLike],
    case_lists: Sequence[str],
    gene_panels: Sequence[str] = (),
) -> Annotation:
    """Read the files that a cohort names, and build it.

    Args:
        entry: The cohort's settings.
        reference: The genes.
        genome: The sequence of the calls' build.
        copy_number: A SEG file or a matrix of calls.
        mutations: Mutation files or DataFrames.
        phenotypes: Phenotype tables or DataFrames.
        case_lists: Paths of cBioPortal case lists, which name sequenced tumours.
        gene_panels: Paths of a cBioPortal study's gene panels. They apply unless `entry` has
            `covered` or `panel_genes`.

    Returns:
        The cohort, with the tables that describe its files.
    """
    sequenced = [name for path in case_lists for name in read_case_list(path)]
    if entry.sequenced:
        sequenced += read_names(entry.sequenced, header=SAMPLE_COLUMNS)
    contigs, unknown_genes = genome.contigs, set()

    def build_panel_regions(path: str) -> Intervals:
        genes = read_gene_panel(path).genes
        unknown_genes.update(set(genes).difference(reference.genes["gene"]))
        return build_gene_regions(genes, reference, source=path)

    covered: Intervals | Panels | None = None
    if entry.covered and entry.panel_genes:
        raise InputError("panel_genes", "the cohort also has covered", "Keep one of the two")
    if entry.covered:
        covered = _read_panels(
            "covered", entry.covered, partial(read_merged_intervals, contigs=contigs)
        )
    elif entry.panel_genes:
        covered = _read_panels("panel_genes", entry.panel_genes, build_panel_regions)
    elif gene_panels:
        regions = {read_gene_panel(path).name: build_panel_regions(path) for path in gene_panels}
        covered = Panels(_STUDY_PANEL_COLUMN, regions, "data_gene_panel_matrix.txt", is_study=True)
    annotation = build_cohort(
        read_calls(mutations, contigs=contigs),
        reference,
        genome,
        phenotypes=[read_phenotypes(table) for table in phenotypes],
        sequenced=sequenced,
        covered=covered,
        hypermutators=entry.hypermutators,
        one_per_patient=entry.one_per_patient,
        where=entry.where,
        call_filters=entry.call_filters,
        patient=entry.patient,
        synonymous=entry.synonymous,
        depth=read_depth(entry.depth, contigs) if entry.depth else None,
        exclude=read_exclusions(entry.exclude, contigs) if entry.exclude else None,
    )
    annotation.summary["unknown_panel_genes"] = sorted(unknown_genes)
    if copy_number is not None:
        thresholds = entry.copy_number_thresholds
        calls = load_copy_number(copy_number, annotation.cohort, genome.contigs, thresholds)
        annotation.cohort = replace(annotation.cohort, copy_number=calls)
    return annotation


def _read_panels(
    key: str, paths: str | Mapping[str, Mapping[str, str]], read: Callable[[str], Intervals]
) -> Intervals | Panels:
    """Return the regions of the setting `key`: one file's, or each phenotype value's."""
    if isinstance(paths, str):
        return read(paths)
    [(column, by_value)] = paths.items()
    return Panels(column, {value: read(path) for value, path in by_value.items()}, key)
