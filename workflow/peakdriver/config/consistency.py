"""Checks of a project that span several keys, and need no file's content."""

import re
from collections.abc import Iterator, Mapping

from peakdriver.config.contrasts import check_contrast, list_changed_sets
from peakdriver.config.input_paths import check_input_path
from peakdriver.config.peaks import check_sample
from peakdriver.config.project import Project
from peakdriver.config.selection import DifferentialTest, check_test
from peakdriver.config.studies import check_study
from peakdriver.errors import InputError, suggest_name
from peakdriver.io.column_names import is_burden

# Names become directories and Snakemake wildcards.
_VALID_NAME = re.compile(r"\w([\w .+-]{0,98}[\w+-])?")
# File systems allow 255 bytes, which must also hold a prefix and an extension.
_MAX_NAME_BYTES = 240


def check_project(project: Project, *, config_source: object) -> Iterator[InputError]:
    """Yield every inconsistency of `project`. Errors in the config name `config_source`."""
    source, has_fasta = project.sheet_path, project.reference.fasta is not None
    for entries in (
        project.chip,
        project.contrasts,
        project.studies,
        project.cohorts,
        project.pools,
    ):
        yield from _check_names(entries, source)
    for name, sample in project.chip.items():
        yield from check_sample(sample, name=name, has_fasta=has_fasta, source=source)
    for name in project.contrasts:
        yield from _check_contrast_and_use(project, name)
    for name, libraries in project.study_libraries.items():
        study = project.studies[name]
        yield from _check_names(study.contrasts, source)
        yield from _check_names(study.signal_regions, source)
        yield from _check_names(libraries, study.libraries)
        yield from check_study(study, libraries, has_fasta=has_fasta, source=study.libraries)
        if study.gene_sets and project.reference.genes is None:
            yield InputError(source, f"gene_sets of {name} needs reference.genes", "Add it")
    for key in ("fasta", "genes"):
        if project.cohorts and getattr(project.reference, key) is None:
            yield InputError(config_source, f"cohorts need reference.{key}", "Add it")
    for name in project.cohorts:
        yield from _check_cohort(project, name)
    for name in project.pools:
        yield from _check_pool(project, name)


def check_not_empty(project: Project) -> Iterator[InputError]:
    """Yield an error if `project` lists no data."""
    if not (project.chip or project.studies or project.cohorts):
        yield InputError(
            project.sheet_path, "there is nothing to do", "List chip, studies or cohorts"
        )


def _check_names(entries: Mapping[str, object], source: str) -> Iterator[InputError]:
    names_by_lowercase: dict[str, str] = {}
    for name in entries:
        if not _VALID_NAME.fullmatch(name):
            yield InputError(
                source,
                f"{name!r:.120} cannot be the name of a directory",
                "Start with a letter or digit, and use up to 100 of those, spaces and _ . + -",
            )
        elif (byte_count := len(name.encode())) > _MAX_NAME_BYTES:
            cause = f"{name} takes {byte_count} bytes in a file name, over {_MAX_NAME_BYTES}"
            yield InputError(source, cause, "Shorten it")
        elif (other_name := names_by_lowercase.setdefault(name.casefold(), name)) != name:
            yield InputError(source, f"{other_name} and {name} differ only in case", "Rename one")


def _check_tests(
    tests: Mapping[str, DifferentialTest], owner: str, source: str
) -> Iterator[InputError]:
    yield from _check_names(tests, source)
    # A test has both a directory NAME and a table NAME.tsv.
    names_by_table = {f"{name.casefold()}.tsv": name for name in tests}
    for name, test in tests.items():
        if other_name := names_by_table.get(name.casefold()):
            cause = f"the directory of test {name} would be the table of test {other_name}"
            yield InputError(source, cause, "Rename one")
        yield from check_test(test, label=f"{owner}'s test {name}", source=source)


def _check_contrast_and_use(project: Project, name: str) -> Iterator[InputError]:
    contrast, source = project.contrasts[name], project.sheet_path
    errors = list(check_contrast(contrast, project.chip, label=f"contrast {name}", source=source))
    yield from errors
    tested_sets = {peaks for cohort in project.cohorts.values() for peaks in cohort.peaks}
    if not errors and tested_sets.intersection(list_changed_sets({name: contrast})):
        replicate_count = sum(len(project.chip[sample].reads) for sample in contrast.samples)
        if replicate_count <= 1 + max(1, len(set(contrast.blocks))):
            yield InputError(
                source,
                f"a cohort's peaks name contrast {name}, which has too few replicates "
                "to call any site gained or lost",
                "Add replicates, or take it out of peaks",
            )


def _check_cohort(project: Project, name: str) -> Iterator[InputError]:
    cohort, files, source = project.cohorts[name], project.cohort_files[name], project.sheet_path
    columns = [column for column in cohort.phenotype_columns if not is_burden(column)]
    if columns and files.mutations and not project.list_phenotype_paths(name):
        cause = f"cohort {name} uses the column {columns[0]} but has no phenotypes"
        yield InputError(source, cause, "Add the table")
    if cohort.covered and cohort.panel_genes:
        yield InputError(source, f"cohort {name} has both covered and panel_genes", "Keep one")
    listed_paths = set(cohort.mutations)
    for path in filter(None, [*files.paths, cohort.gene_list_path]):
        if path not in listed_paths:
            yield from check_input_path(path, source)
    yield from _check_tests(cohort.tests, f"cohort {name}", source)
    yield from _check_names(cohort.elements, source)
    for test_name, test in cohort.tests.items():
        if test.copy_number_event and not cohort.copy_number:
            cause = f"cohort {name} has no copy_number, which its test {test_name} needs"
            yield InputError(source, cause, "Add a SEG file or data_cna.txt")
    study_contrasts = [
        f"{study}/{contrast}"
        for study, entry in project.studies.items()
        for contrast in entry.contrasts
    ]
    changed_sets = list_changed_sets([*project.contrasts, *study_contrasts])
    for peaks in cohort.peaks:
        is_named = peaks in project.chip or peaks in changed_sets
        if not is_named and (error := next(check_input_path(peaks, source), None)):
            yield type(error)(
                source,
                f"cohort {name}'s peaks {peaks!r} is neither a chip sample nor a file",
                "Name a sample under chip, a contrast's NAME/gained or NAME/lost, or a BED or "
                "narrowPeak file",
            )


def _check_pool(project: Project, name: str) -> Iterator[InputError]:
    pool, source = project.pools[name], project.sheet_path
    for index, cohort in enumerate(pool.cohorts):
        if cohort not in project.cohorts:
            cause = f"pool {name} lists {cohort}, which is not under cohorts"
            yield InputError(source, cause, suggest_name(cohort, list(project.cohorts)))
        elif cohort in pool.cohorts[:index]:
            yield InputError(source, f"pool {name} lists {cohort} twice", "List each once")
    yield from _check_tests(pool.tests, f"pool {name}", source)
    for test_name, test in pool.tests.items():
        if test.copy_number_event:
            cause = f"pool {name}'s test {test_name} needs copy number, which pools do not use"
            yield InputError(source, cause, "Put the test under each cohort")
