"""Read the config and the sample sheet into a `Project`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from peakdriver.config.assays import group_compared_samples, merge_declarations
from peakdriver.config.cohort_files import CohortFiles, fill_in_study_data, find_cohort_files
from peakdriver.config.cohorts import CohortEntry, PoolEntry
from peakdriver.config.consistency import check_project
from peakdriver.config.fields import Model
from peakdriver.config.input_paths import MissingInputError, check_input_path
from peakdriver.config.project import Config, Project, SampleSheet
from peakdriver.config.selection import SelectionSettings
from peakdriver.config.strict_yaml import read_yaml
from peakdriver.config.studies import LibraryRow, StudyEntry
from peakdriver.config.validation import validate_settings
from peakdriver.errors import InputError, InputErrors
from peakdriver.io.text import PathLike

DEFAULT_CONFIG_PATH = "config/config.yaml"
Entry = TypeVar("Entry", CohortEntry, PoolEntry)


def read_config(path: PathLike) -> dict[str, Any]:
    """Return the keys of the config file at `path`, unvalidated."""
    config = read_yaml(path) or {}
    if not isinstance(config, dict):
        raise InputError(path, "it is not a set of 'key: value' lines", "See `peakdriver init`")
    return config


def merge_config(overrides: Mapping[str, Any], paths: Sequence[PathLike] = ()) -> dict[str, Any]:
    """Merge Snakemake's config over config/config.yaml.

    That file is not read if `overrides` names a sample sheet, so that its settings cannot leak
    into another project's run.

    Args:
        overrides: What Snakemake got from `--config`, `--configfile` or a module statement.
        paths: The files that `--configfile` named.

    Returns:
        The merged keys, unvalidated.
    """
    # Snakemake keeps the last of two equal keys; reading the files again rejects them.
    for path in paths:
        read_yaml(path)
    if "samples" in overrides:
        return dict(overrides)
    if not Path(DEFAULT_CONFIG_PATH).exists():
        raise InputError(
            DEFAULT_CONFIG_PATH,
            "there is no such file here, and no --configfile names a sample sheet",
            "Run `peakdriver init` to write one, or change to the project's directory",
        )
    base = read_config(DEFAULT_CONFIG_PATH)
    return base | {
        key: base[key] | value
        if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value
        for key, value in overrides.items()
    }


def load_project(
    config: Mapping[str, Any], *, source: object = "config", inputs_must_exist: bool = True
) -> Project:
    """Validate a config and its sample sheet.

    Args:
        config: The config's keys.
        source: The file that messages about `config` name.
        inputs_must_exist: False if another workflow's rules may make the inputs.

    Returns:
        The project, with defaults and inherited settings filled in.

    Raises:
        InputErrors: Every error found.
    """
    project, errors = read_project(config, source=source)
    if not inputs_must_exist:
        errors = [error for error in errors if not isinstance(error, MissingInputError)]
    if project is None or errors:
        raise InputErrors(errors)
    return project


def read_project(
    raw_config: Mapping[str, Any], *, source: object
) -> tuple[Project | None, list[InputError]]:
    """Return the project, or None if a key is invalid, and every error. See `load_project`."""
    errors: list[InputError] = []
    config = _validate_file(Config, raw_config, source, errors)
    sheet_path = config.samples if config else raw_config.get("samples")
    if not isinstance(sheet_path, str) or not Path(sheet_path).exists():
        return None, errors
    try:
        sheet = _validate_file(SampleSheet, read_yaml(sheet_path), sheet_path, errors)
    except InputError as error:
        return None, [*errors, error]
    if config is None or sheet is None:
        return None, errors
    cohort_files = dict.fromkeys(sheet.cohorts, CohortFiles())
    for name, cohort in sheet.cohorts.items():
        try:
            cohort_files[name] = find_cohort_files(cohort.mutations)
        except InputError as error:
            errors.append(error)
    chip = {name: sample.inherit_from(config.peaks) for name, sample in sheet.chip.items()}
    groups = group_compared_samples(chip, sheet.contrasts.values())
    for group in groups:
        try:
            assay, target = merge_declarations({name: chip[name] for name in group}, sheet_path)
        except InputError as error:
            errors.append(error)
            continue
        for name in group:
            declarations = {"assay": assay, "target": chip[name].target or target}
            chip[name] = chip[name].model_copy(update=declarations)
    project = Project(
        sheet_path=sheet_path,
        seed=config.seed,
        reference=config.reference,
        chip=chip,
        contrasts=sheet.contrasts,
        cohorts={
            name: _inherit_settings(fill_in_study_data(entry, entry.mutations), config.selection)
            for name, entry in sheet.cohorts.items()
        },
        studies={name: entry.inherit_from(config.peaks) for name, entry in sheet.studies.items()},
        study_libraries=_read_library_tables(sheet.studies, errors),
        pools={
            name: _inherit_settings(entry, config.selection) for name, entry in sheet.pools.items()
        },
        cohort_files=cohort_files,
        compared_samples={name: group for group in groups for name in group},
    )
    return project, [*errors, *check_project(project, config_source=source)]


def _read_library_tables(
    studies: Mapping[str, StudyEntry], errors: list[InputError]
) -> dict[str, dict[str, LibraryRow]]:
    """Return the libraries of each study whose table is valid. Others append to `errors`."""
    tables = {}
    for name, study in studies.items():
        # pandas takes half a second to import, which projects without a study are spared.
        from peakdriver.config.library_table import read_library_table

        try:
            tables[name] = read_library_table(study.libraries)
        except InputError as error:
            # A missing table has been reported already.
            if Path(study.libraries).exists():
                errors.append(error)
    return tables


def _validate_file(
    model: type[Model], content: Any, source: object, errors: list[InputError]
) -> Model | None:
    """Return `content` as `model`, or None. Invalid keys and paths are appended to `errors`."""
    input_paths: list[str] = []
    settings = None
    try:
        settings = validate_settings(model, content, source=source, input_paths=input_paths)
    except InputErrors as error:
        errors += error.problems
    for path in dict.fromkeys(input_paths):
        errors += check_input_path(path, source)
    return settings


def _inherit_settings(entry: Entry, defaults: SelectionSettings) -> Entry:
    """Pass `defaults` to a cohort or pool, and its settings on to each of its tests."""
    entry = entry.inherit_from(defaults)
    settings = entry.extract(SelectionSettings)
    tests = {name: test.inherit_from(settings) for name, test in entry.tests.items()}
    return entry.model_copy(update={"tests": tests})
