"""`peakdriver check`: every error that shows in the config or in a file's first lines."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pysam

from peakdriver.config.cohorts import CohortEntry
from peakdriver.config.consistency import check_not_empty
from peakdriver.config.loading import DEFAULT_CONFIG_PATH, merge_config, read_config, read_project
from peakdriver.config.project import Project
from peakdriver.config.selection import DifferentialTest
from peakdriver.errors import InputError, InputErrors
from peakdriver.io.alignments import detect_format
from peakdriver.io.bed import find_layout
from peakdriver.io.bed.regions import convert_to_loci, read_bed
from peakdriver.io.column_names import TRUNCAL, is_burden, normalise_column_name
from peakdriver.io.contig_patterns import find_spike_in
from peakdriver.io.contigs import Contigs, validate_contig_length
from peakdriver.io.copy_number import check_copy_number_file
from peakdriver.io.delimited import is_comment_line
from peakdriver.io.gene_models import read_gene_models
from peakdriver.io.genes import read_gene_covariates, read_gene_list, read_names
from peakdriver.io.genes.panels import read_gene_panel
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.genome import read_contigs
from peakdriver.io.genome_builds import read_declared_build, validate_declared_build
from peakdriver.io.motifs import is_motif_file, read_motifs
from peakdriver.io.mutations.calls import check_calls_filtered, check_mutation_file
from peakdriver.io.mutations.depth import read_depth
from peakdriver.io.mutations.exclusions import check_exclusion_file
from peakdriver.io.phenotypes import (
    SAMPLE_COLUMNS,
    concat_columns,
    encode_covariate,
    encode_phenotype,
    find_phenotype,
    read_phenotypes,
)
from peakdriver.io.phenotypes.conditions import check_condition
from peakdriver.io.signatures import read_catalogue
from peakdriver.io.survival import parse_survival
from peakdriver.io.text import build_truncation_error, iterate_lines, open_binary
from peakdriver.peaks.annotations import read_known_matrices
from peakdriver.report.formatting import format_count
from peakdriver.selection.gene_lookup import require_genes
from peakdriver.selection.phenotype_design import apply_levels, validate_listed_values
from peakdriver.studies.formulas import check_design

# A file, or None for an unset key, and a function that raises InputError if it is unusable.
FileCheck = tuple[str | None, Callable[[str], object]]
# Enough rows to pass a GTF file's header.
_GENE_MODEL_ROW_COUNT = 20


def run_check(config_path: Path | None) -> None:
    """Check the project in the working directory, with `config_path` as `--configfile`.

    Raises:
        InputErrors: Every error found.
    """
    config = merge_config(read_config(config_path) if config_path else {})
    project, errors = read_project(config, source=config_path or DEFAULT_CONFIG_PATH)
    if project is not None:
        errors += [*check_not_empty(project), *check_files(project)]
        for name, libraries in project.study_libraries.items():
            errors += check_design(project.studies[name], libraries)
    if project is None or errors:
        raise InputErrors(errors)
    entries_by_noun = {
        "chip sample": len(project.chip),
        "contrast": len(project.contrasts),
        "study": len(project.studies),
        "cohort": len(project.cohorts),
        "pool": len(project.pools),
    }
    counts = [format_count(size, noun) for noun, size in entries_by_noun.items() if size]
    print(f"No problems: {', '.join(counts)}.")


def check_files(project: Project) -> list[InputError]:
    """Return the errors in the files of `project`, without reading a large one in full."""
    errors: dict[str, InputError] = {}
    for list_checks in (
        _list_reference_checks,
        _list_read_checks,
        _list_study_checks,
        _list_cohort_checks,
    ):
        for path, check in list_checks(project):
            try:
                # A missing file has been reported already.
                if path and Path(path).is_file():
                    check(path)
            except InputError as error:
                errors[str(error)] = error
    return list(errors.values())


def _list_reference_checks(project: Project) -> Iterator[FileCheck]:
    yield project.reference.fasta, _check_fasta
    yield project.reference.genes, _check_gene_models
    yield project.reference.blacklist, find_layout
    yield project.reference.motifs, read_motifs
    yield project.reference.gene_covariates, read_gene_covariates
    yield project.reference.signatures, read_catalogue


def _list_read_checks(project: Project) -> Iterator[FileCheck]:
    reference, fasta_contigs = project.reference, dict[str, Contigs]()
    if fasta := reference.fasta:
        yield f"{fasta}.fai", lambda path: fasta_contigs.update({fasta: read_contigs(path)})
    distinct_headers: list[Contigs] = []
    for sample in project.chip.values():
        headers, paths = dict(fasta_contigs), sample.read_paths + sample.control
        for path in paths:
            yield path, partial(_check_reads, headers=headers)
        # Only a header lists every contig of the reads.
        header_path = next(filter(headers.__contains__, paths), None)
        if header_path and (contigs := headers[header_path]) not in distinct_headers:
            distinct_headers.append(contigs)
            yield reference.genes, partial(_check_gene_build, contigs, header_path)
            yield reference.blacklist, partial(_check_intervals, contigs, header_path)
        yield sample.known_sites_path, partial(_check_known_sites, has_fasta=bool(fasta))
    for contrast in project.contrasts.values():
        check = partial(_check_compared_reads, headers={}, spike_in=contrast.spike_in)
        for name in filter(project.chip.__contains__, contrast.samples):
            yield project.chip[name].read_paths[0], check


def _list_study_checks(project: Project) -> Iterator[FileCheck]:
    for name, libraries in project.study_libraries.items():
        study, headers = project.studies[name], dict[str, Contigs]()
        for row in libraries.values():
            # Each header is compared with the first only, so that the time stays linear.
            for path in [*row.reads, *row.control]:
                yield path, partial(_check_compared_reads, headers=headers, spike_in=study.spike_in)
                headers = dict(islice(headers.items(), 1))
            for path in row.spike_in_reads:
                yield path, partial(_check_reads, headers={})
        for bed_path in [study.peaks, *study.signal_regions.values()]:
            yield bed_path, find_layout
        yield study.gene_sets, read_gene_sets


def _list_cohort_checks(project: Project) -> Iterator[FileCheck]:
    for name, cohort in project.cohorts.items():
        call_paths = project.cohort_files[name].mutations
        for path in call_paths:
            yield path, check_mutation_file
        yield next(iter(call_paths), None), partial(_check_filtered, paths=call_paths)
        for path in [*cohort.covered_paths, *cohort.peaks]:
            yield path, find_layout
        for path in cohort.panel_gene_paths:
            yield path, read_gene_panel
        yield cohort.sequenced, partial(read_names, header=SAMPLE_COLUMNS)
        yield cohort.depth, partial(read_depth, contigs=None)
        yield cohort.exclude, check_exclusion_file
        yield cohort.gene_list_path, read_gene_list
        yield cohort.gene_sets, read_gene_sets
        yield cohort.copy_number, check_copy_number_file
        for path in cohort.elements.values():
            yield path, find_layout
        yield from _list_phenotype_checks(cohort, project.list_phenotype_paths(name))
    for pool in project.pools.values():
        names = filter(project.cohorts.__contains__, pool.cohorts)
        paths = [path for name in names for path in project.list_phenotype_paths(name)]
        if paths and all(Path(path).is_file() for path in paths):
            for test in pool.tests.values():
                yield paths[0], partial(_check_pool_test, paths=paths, test=test)
    for tests in [entry.tests for entry in project.cohorts.values()] + [
        entry.tests for entry in project.pools.values()
    ]:
        for genes in filter(None, (test.mutated_genes for test in tests.values())):
            yield project.reference.genes, partial(_check_gene_symbols, genes=genes)


def _list_phenotype_checks(cohort: CohortEntry, paths: list[str]) -> Iterator[FileCheck]:
    tables = []
    for path in paths:
        yield path, lambda path: tables.append(read_phenotypes(path))
    if not tables or len(tables) < len(paths):
        return
    find_column = partial(find_phenotype, concat_columns(tables), source=paths[0])

    def check_column_exists(_: str, name: str) -> None:
        find_column(name)

    def check_covariate(_: str, name: str) -> None:
        if not is_burden(name):
            encode_covariate(find_column(name))

    def check_where(_: str, name: str) -> None:
        check_condition(find_column(name), cohort.where[name])

    def check_phenotype(_: str, name: str, test: DifferentialTest) -> None:
        column, is_regrouped = find_column(name), bool(test.levels or test.order)
        validate_listed_values(column, test)
        levels = apply_levels(column, test)
        encode_phenotype(levels, reference=test.reference, as_categories=is_regrouped)

    mappings = [key for key in (cohort.covered, cohort.panel_genes) if isinstance(key, dict)]
    for name in filter(None, [cohort.patient, *(next(iter(mapping)) for mapping in mappings)]):
        yield paths[0], partial(check_column_exists, name=name)
    for name in cohort.where:
        yield paths[0], partial(check_where, name=name)
    covariates = cohort.pair_covariates
    if survival := cohort.survival:
        yield paths[0], lambda _: parse_survival(*map(find_column, (survival.time, survival.event)))
        covariates += survival.adjust_for
    for test in cohort.tests.values():
        covariates += test.adjust_for
        if (
            test.phenotype
            and not is_burden(test.phenotype)
            and test.phenotype.casefold() != TRUNCAL
        ):
            yield paths[0], partial(check_phenotype, name=test.phenotype, test=test)
    for name in covariates:
        yield paths[0], partial(check_covariate, name=name)


def _check_pool_test(_: str, paths: list[str], test: DifferentialTest) -> None:
    """Some member cohort must have each column. `cohort` and `burden` need none."""
    table = concat_columns([read_phenotypes(path) for path in paths])
    for name in filter(None, [test.phenotype, *test.adjust_for]):
        if not is_burden(name) and normalise_column_name(name) != "cohort":
            find_phenotype(table, name, source="the pool's phenotypes")


@cache
def _read_gene_symbols(path: str) -> list[str]:
    return read_gene_models(path).transcripts["gene"].dropna().unique().tolist()


def _check_gene_symbols(path: str, genes: list[str]) -> None:
    require_genes(genes, _read_gene_symbols(path))


def _check_filtered(_: str, paths: list[str]) -> None:
    check_calls_filtered(paths)


def _check_known_sites(path: str, *, has_fasta: bool) -> None:
    if not is_motif_file(path):
        find_layout(path)
    elif not has_fasta:
        raise InputError(path, "a motif needs the genome", "Set reference.fasta")
    else:
        read_known_matrices(path)


def _check_fasta(path: str) -> None:
    with open_binary(path) as handle:
        if not handle.read(4096).lstrip().startswith(b">"):
            raise InputError(path, "it does not start with '>'", "Give the genome as FASTA")


def _check_gene_models(path: str) -> None:
    rows = (line for _, line in iterate_lines(path) if not is_comment_line(line))
    if not any(row.count("\t") == 8 for row in islice(rows, _GENE_MODEL_ROW_COUNT)):
        raise InputError(path, "its rows do not have nine columns", "Give a GTF or GFF3 file")


def _check_gene_build(contigs: Contigs, reads_path: str, path: str) -> None:
    validate_declared_build(read_declared_build(path), contigs, source=path, against=reads_path)


def _check_intervals(contigs: Contigs, reads_path: str, path: str) -> None:
    convert_to_loci(read_bed(path), contigs, against=reads_path)


def _check_compared_reads(path: str, headers: dict[str, Contigs], spike_in: str | None) -> None:
    """A contrast's samples share one build, and their headers list the spike-in's contigs."""
    _check_reads(path, headers)
    if spike_in and path in headers:
        find_spike_in(spike_in, headers[path].names)


def _check_reads(path: str, headers: dict[str, Contigs]) -> None:
    """Compare a file's header with `headers`, and add it to them."""
    if detect_format(path) == "bed":
        find_layout(path)
        return
    pysam.set_verbosity(0)
    try:
        with pysam.AlignmentFile(path, check_sq=False) as file:
            contigs = Contigs(list(file.references), np.array(file.lengths, np.int64))
    except (OSError, ValueError):
        raise build_truncation_error(path) from None
    for name, length in zip(contigs.names, contigs.lengths.tolist(), strict=True):
        validate_contig_length(name, length, source=path)
    for other_path, other_contigs in headers.items():
        other_contigs.validate_same_build(contigs, source=other_path, other_source=path)
    headers[path] = contigs
