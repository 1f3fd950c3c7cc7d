"""The config, the sample sheet, and the project that merges the two."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field

from peakdriver.config.cohort_files import CohortFiles
from peakdriver.config.cohorts import CohortEntry, PoolEntry
from peakdriver.config.contrasts import ContrastEntry
from peakdriver.config.fields import NUMERIC, InputPath, Settings, Text
from peakdriver.config.peaks import ChipSample, PeakSettings
from peakdriver.config.selection import SelectionSettings
from peakdriver.config.studies import LibraryRow, StudyEntry

DEFAULT_SEED = 1


class ReferenceFiles(Settings):
    """The genome and its annotations."""

    fasta: InputPath | None = Field(
        default=None,
        description="The genome, plain or gzipped. Needed for cohorts, CRAM and motifs, "
        "and to correct GC bias.",
    )
    genes: InputPath | None = Field(
        default=None,
        description="Gene models in GTF or GFF3. Needed for cohorts, and for each peak's nearest "
        "gene.",
    )
    blacklist: InputPath | None = Field(
        default=None, description="A BED file of regions where no peak is called."
    )
    motifs: InputPath | None = Field(
        default=None, description="A library of motif matrices, to name the motifs found."
    )
    signatures: InputPath | None = Field(
        default=None,
        description="A catalogue of SNV signatures in COSMIC's format, to name those found.",
    )
    gene_covariates: InputPath | None = Field(
        default=None,
        description="A table of a gene column and numbers that predict mutation rate, such as "
        "expression.",
    )


class RandomSettings(Settings):
    """The settings that apply to every analysis."""

    seed: Annotated[int, Field(ge=0), NUMERIC] = Field(
        default=DEFAULT_SEED, description="Seeds every random step."
    )


class Config(RandomSettings):
    """The content of config/config.yaml. Paths are relative to the working directory."""

    samples: InputPath = Field(description="The YAML sample sheet.")
    reference: ReferenceFiles = Field(default_factory=ReferenceFiles)
    peaks: PeakSettings = Field(default_factory=PeakSettings)
    selection: SelectionSettings = Field(default_factory=SelectionSettings)


class SampleSheet(Settings):
    """The content of the sample sheet."""

    chip: dict[Text, ChipSample] = Field(
        default={}, max_length=5000, description="Samples by name."
    )
    contrasts: dict[Text, ContrastEntry] = Field(
        default={}, max_length=1000, description="Comparisons of conditions by name."
    )
    studies: dict[Text, StudyEntry] = Field(
        default={}, max_length=100, description="Tables of libraries with their designs, by name."
    )
    cohorts: dict[Text, CohortEntry] = Field(
        default={}, max_length=1000, description="Tumour cohorts by name."
    )
    pools: dict[Text, PoolEntry] = Field(
        default={}, max_length=100, description="Sets of cohorts that are tested together, by name."
    )


@dataclass(frozen=True)
class Project:
    """A config with its sample sheet. Each entry has inherited the settings that it omits."""

    sheet_path: str
    seed: int
    reference: ReferenceFiles
    chip: dict[str, ChipSample]
    contrasts: dict[str, ContrastEntry]
    studies: dict[str, StudyEntry]
    study_libraries: dict[str, dict[str, LibraryRow]]
    cohorts: dict[str, CohortEntry]
    pools: dict[str, PoolEntry]
    cohort_files: dict[str, CohortFiles]
    # For each chip sample, all samples that contrasts link it to, itself included.
    compared_samples: dict[str, list[str]]

    def list_phenotype_paths(self, cohort_name: str) -> list[str]:
        """Return the phenotype tables of `cohort_name`, those of a cBioPortal study included."""
        return self.cohorts[cohort_name].phenotypes + self.cohort_files[cohort_name].clinical


def serialize_entry(entry: Settings) -> dict[str, Any]:
    """Return a sheet's `entry` as provenance records it, with inheritable keys under `settings`."""
    content = entry.model_dump(exclude_none=True)
    for model in (PeakSettings, SelectionSettings):
        if isinstance(entry, model):
            settings_keys = [key for key in model.model_fields if key in content]
            content["settings"] = {key: content.pop(key) for key in settings_keys}
    if isinstance(entry, CohortEntry | PoolEntry):
        content["tests"] = {name: serialize_entry(test) for name, test in entry.tests.items()}
    return content
