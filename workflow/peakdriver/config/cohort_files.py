"""The files that a cohort's `mutations` stands for, when it names directories."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from peakdriver.config.cohorts import CohortOptions, SurvivalSettings
from peakdriver.errors import InputError
from peakdriver.io.text import iterate_lines

_STUDY_MUTATIONS = ("data_mutations.txt", "data_mutations_extended.txt")
_STUDY_CLINICAL = ("data_clinical_sample.txt", "data_clinical_patient.txt")
_STUDY_PANEL_MATRIX = ("data_gene_panel_matrix.txt", "data_gene_matrix.txt")
_STUDY_SEQUENCED = ("case_lists/cases_sequenced.txt",)
_STUDY_COPY_NUMBER = ("data_cna.txt", "data_CNA.txt", "data_cna_hg19.seg", "data_cna_hg38.seg")
_SUFFIXES = (".vcf", ".vcf.gz", ".vcf.bgz", ".bcf", ".maf", ".maf.gz")

Options = TypeVar("Options", bound=CohortOptions)


@dataclass
class CohortFiles:
    """Paths of mutation files, and of a cBioPortal study's tables, case list and gene panels."""

    mutations: list[str] = field(default_factory=list)
    clinical: list[str] = field(default_factory=list)
    case_lists: list[str] = field(default_factory=list)
    gene_panels: list[str] = field(default_factory=list)

    @property
    def paths(self) -> list[str]:
        """Every file."""
        return [*self.mutations, *self.clinical, *self.case_lists, *self.gene_panels]


def find_cohort_files(paths: Sequence[str]) -> CohortFiles:
    """Return the files behind `paths`.

    A directory is a cBioPortal study if it has that layout, and else all VCFs and MAFs under it.
    """
    files = CohortFiles()
    for path in paths:
        directory = Path(path)
        if not directory.is_dir():
            files.mutations.append(path)
        elif study_paths := _find_existing(directory, _STUDY_MUTATIONS):
            files.mutations.append(study_paths[0])
            files.clinical += _find_existing(directory, _STUDY_CLINICAL)
            files.case_lists += _find_existing(directory, _STUDY_SEQUENCED)
            if matrix_paths := _find_existing(directory, _STUDY_PANEL_MATRIX):
                files.clinical.append(matrix_paths[0])
                panel_paths = sorted(directory.rglob("data_gene_panel_*"))
                files.gene_panels += [
                    str(file) for file in panel_paths if "matrix" not in file.name
                ]
        elif call_paths := [
            file for file in directory.rglob("[!.]*") if file.name.lower().endswith(_SUFFIXES)
        ]:
            files.mutations += map(str, sorted(call_paths))
        else:
            raise InputError(
                path,
                "this directory has no data_mutations.txt, and no .vcf or .maf file",
                "Name a cBioPortal study, a directory of VCFs, or the mutation file itself",
            )
    return files


def fill_in_study_data(options: Options, paths: Sequence[str]) -> Options:
    """Return `options` with the copy number and survival of a cBioPortal study.

    A key that is set stays as it is. So do both if `paths`, the cohort's `mutations`, are more than
    that study, since its data would then cover only some of the tumours.
    """
    if len(paths) != 1 or not _find_existing(Path(paths[0]), _STUDY_MUTATIONS):
        return options
    directory, survival = Path(paths[0]), SurvivalSettings()
    columns = {
        name for path in _find_existing(directory, _STUDY_CLINICAL) for name in _list_columns(path)
    }
    study_values = {
        "copy_number": next(iter(_find_existing(directory, _STUDY_COPY_NUMBER)), None),
        "survival": survival if {survival.time, survival.event} <= columns else None,
    }
    keys = [key for key in options.study_data if getattr(options, key) is None]
    return options.model_copy(update={key: study_values[key] for key in keys})


def _list_columns(path: str) -> list[str]:
    """Return the header of a study's clinical table. Its reader reports an unreadable file."""
    with suppress(InputError):
        for _, line in iterate_lines(path):
            if line.strip() and not line.lstrip('"').startswith("#"):
                return [name.strip(' "').upper() for name in line.split("\t")]
    return []


def _find_existing(directory: Path, names: Sequence[str]) -> list[str]:
    candidates = [directory / f"{name}{suffix}" for name in names for suffix in ("", ".gz")]
    return [str(path) for path in candidates if path.is_file()]
