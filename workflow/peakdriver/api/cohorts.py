"""The selection pipeline from Python, in three calls.

An option that is None takes the default of the sample sheet's key of that name.
"""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from peakdriver.api.results import AnnotatedCohort, Drivers, Reference
from peakdriver.config.cohort_files import fill_in_study_data, find_cohort_files
from peakdriver.config.cohorts import CohortOptions
from peakdriver.config.project import RandomSettings
from peakdriver.config.selection import SelectionSettings
from peakdriver.config.unused_settings import list_unused_settings
from peakdriver.config.validation import validate_arguments
from peakdriver.errors import InputError
from peakdriver.io.bed.sites import convert_called_sites, read_peaks
from peakdriver.io.contigs import Contigs
from peakdriver.io.gene_models import read_gene_models
from peakdriver.io.genes import read_gene_covariates
from peakdriver.io.genome import load_genome
from peakdriver.io.signatures import read_catalogue
from peakdriver.io.tables.spreadsheets import TableLike
from peakdriver.io.text import PathLike
from peakdriver.selection.build_cohort.entry import load_cohort
from peakdriver.selection.build_reference import build_reference
from peakdriver.selection.pipeline import analyse_cohort

if TYPE_CHECKING:
    from peakdriver.peaks.calling import Peaks
    from peakdriver.studies.tables import SiteSet


def load_reference(
    fasta: PathLike,
    genes: PathLike,
    *,
    gene_covariates: TableLike | None = None,
    signatures: TableLike | None = None,
) -> Reference:
    """Read a genome and its genes, once for any number of cohorts.

    Args:
        fasta: The genome, plain or gzipped, of the build that the mutations were called on.
        genes: Gene models in GTF or GFF3.
        gene_covariates: A table of a gene column and numbers that predict mutation rate.
        signatures: A catalogue in COSMIC's format, to name the fitted signatures.

    Returns:
        The `reference` of `read_cohort`.
    """
    genome = load_genome(fasta)
    covariates = None if gene_covariates is None else read_gene_covariates(gene_covariates)
    catalogue = None if signatures is None else read_catalogue(signatures)
    coding = build_reference(read_gene_models(genes), genome)
    return Reference(genome, coding, covariates, catalogue)


def read_cohort(
    mutations: TableLike | Sequence[TableLike],
    reference: Reference,
    *,
    phenotypes: TableLike | Sequence[TableLike] | None = None,
    copy_number: TableLike | None = None,
    copy_number_thresholds: Mapping[str, float] | None = None,
    study_data: Sequence[str] | None = None,
    sequenced: PathLike | None = None,
    covered: PathLike | Mapping[str, Mapping[str, PathLike]] | None = None,
    hypermutators: str | int | None = None,
    one_per_patient: bool | None = None,
    where: Mapping[str, Any] | None = None,
    call_filters: Sequence[str] | None = None,
    patient: str | None = None,
    panel_genes: PathLike | Mapping[str, Mapping[str, PathLike]] | None = None,
    synonymous: str | None = None,
    depth: PathLike | None = None,
    exclude: PathLike | None = None,
) -> AnnotatedCohort:
    """Read and annotate somatic calls, and select the tumours.

    Args:
        mutations: MAFs, five-column tables, VCFs, a directory of them, a cBioPortal study, or
            DataFrames with a table's columns. Positions count from 1.
        reference: From `load_reference`.
        phenotypes: Tables or DataFrames, each with a sample or patient column.
        copy_number: Segments with log2 ratios, or a matrix of calls such as data_cna.txt.
        copy_number_thresholds: The log2 ratios of an `amplification` and of a deep `deletion`.
        study_data: An empty list leaves a cBioPortal study's copy number unread.
        sequenced: A file of all tumours sequenced. Those without a call count as unmutated.
        covered: The callable regions, as a BED file or {phenotype column: {value: BED file}}.
        hypermutators: "auto", "keep", or the maximum number of mutations in a tumour.
        one_per_patient: Keep one tumour of each patient.
        where: Use only some tumours, as in {"stage": ["I", "II"], "age": {"min": 50}}.
        call_filters: Which of "artefacts" and "germline" to remove from the calls.
        patient: The phenotype column of each sample's patient. Every sample is then used, and
            each mutation counts once in a patient.
        panel_genes: In place of `covered`, a file of the sequenced genes, or a mapping of those.
        synonymous: "absent" if synonymous calls were removed.
        depth: A table of sequencing depth by gene or interval, and optionally by sample.
        exclude: A file of alleles or intervals to leave out.

    Returns:
        The `cohort` of `find_drivers`.

    Raises:
        InputError: A file is unusable, or the calls would give false drivers.
    """
    _validate_type(reference, Reference, "read_cohort", "load_reference")
    options = validate_arguments(
        CohortOptions,
        "read_cohort",
        copy_number_thresholds=copy_number_thresholds,
        study_data=study_data,
        sequenced=sequenced,
        covered=covered,
        hypermutators=hypermutators,
        one_per_patient=one_per_patient,
        where=where,
        call_filters=call_filters,
        patient=patient,
        panel_genes=panel_genes,
        synonymous=synonymous,
        depth=depth,
        exclude=exclude,
    )
    sources = _convert_to_list(mutations)
    frames = [source for source in sources if isinstance(source, pd.DataFrame)]
    paths = [str(source) for source in sources if not isinstance(source, pd.DataFrame)]
    files = find_cohort_files(paths)
    if copy_number is None and not frames:
        copy_number = fill_in_study_data(options, paths).copy_number
    annotation = load_cohort(
        options,
        reference.coding,
        reference.genome,
        copy_number=copy_number,
        mutations=[*files.mutations, *frames],
        phenotypes=[*_convert_to_list(phenotypes), *files.clinical],
        case_lists=files.case_lists,
        gene_panels=files.gene_panels,
    )
    return AnnotatedCohort(reference, annotation)


def find_drivers(
    cohort: AnnotatedCohort,
    *,
    peaks: "Peaks | SiteSet | PathLike | Sequence[Peaks | SiteSet | PathLike] | None" = None,
    site_window: int | None = None,
    max_gene_distance: int | None = None,
    elements: Mapping[str, PathLike] | None = None,
    tracks: Mapping[str, PathLike] | None = None,
    sample_covariates: str | Sequence[str] | None = None,
    weights: Mapping[str, Any] | None = None,
    seed: int | None = None,
    **overrides: Any,
) -> Drivers:
    """Test each gene for selection, and prepare the tests by phenotype.

    Args:
        cohort: From `read_cohort`.
        peaks: Results of `call_peaks`, a contrast's `gained` or `lost`, or BED or narrowPeak
            files. Their sites are tested too.
        site_window: Base pairs tested on each side of a site.
        max_gene_distance: Sites further than this from a TSS, in base pairs, are not tested.
        elements: Named BED files of non-coding elements, such as promoters, to test too.
        tracks: Named bigWig or bedGraph files that may change the background rate.
        sample_covariates: Phenotype columns that may change a tumour's rate beyond its burden.
        weights: The sample sheet's `weights`, such as {"hotspots": False}.
        seed: Seeds the signature fit.
        overrides: Any `selection` settings, such as `fdr`. A test may override them.

    Returns:
        The cohort's tables, with methods for the differential tests.
    """
    _validate_type(cohort, AnnotatedCohort, "find_drivers", "read_cohort")
    options = validate_arguments(
        CohortOptions,
        "find_drivers",
        site_window=site_window,
        max_gene_distance=max_gene_distance,
        elements=elements,
        tracks=tracks,
        sample_covariates=sample_covariates,
        weights=weights,
        **dict(validate_arguments(SelectionSettings, "find_drivers", **overrides)),
    )
    for message in list_unused_settings(options, has_peaks=peaks is not None, has_tests=True):
        warnings.warn(message, stacklevel=2)
    reference = cohort.reference
    seed = validate_arguments(RandomSettings, "find_drivers", seed=seed).seed
    analysis = analyse_cohort(
        cohort.annotation.cohort,
        reference.coding,
        reference.genome,
        options,
        gene_covariates=reference.gene_covariates,
        seed=seed,
        peaks=_read_sites(_convert_to_list(peaks), reference.genome.contigs),
    )
    return Drivers(cohort, analysis.coding.selection, options, analysis, seed)


def _validate_type(value: object, expected: type, function: str, factory: str) -> None:
    if not isinstance(value, expected):
        cause = f"it was given a {type(value).__name__} where it needs a {expected.__name__}"
        raise InputError(function, cause, f"Pass it what {factory} returns")


def _convert_to_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


def _read_sites(sources: Sequence[Any], contigs: Contigs) -> dict[str, pd.DataFrame]:
    sites: dict[str, pd.DataFrame] = {}
    for number, source in enumerate(sources, 1):
        if isinstance(source, str | Path):
            name = str(source) if Path(source).name in sites else Path(source).name
            sites[name] = read_peaks(source, contigs)
        else:
            name = f"peaks {number}"
            table = source.regions if source.sites.empty else source.sites
            sites[name] = convert_called_sites(table, source.contigs, contigs, source=name)
    return sites
