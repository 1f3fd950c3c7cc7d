"""The sample sheet's `studies`, and the checks of them that need no reads."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from peakdriver.config.assays import merge_declarations
from peakdriver.config.contrasts import ComparisonSettings
from peakdriver.config.fields import NUMERIC, ONE_OR_MANY, FalseDiscoveryRate, InputPath, Text
from peakdriver.config.input_paths import check_input_path
from peakdriver.config.peaks import PeakSettings
from peakdriver.errors import InputError

ContrastTerms = Annotated[list[Text], Field(min_length=1, max_length=6), ONE_OR_MANY]
# Result tables have these columns beside one for each library.
_RESERVED_NAMES = ("peak", "name", "library")


class StudySettings(PeakSettings, ComparisonSettings):
    """The keys of a study that `analyse_study` also takes."""

    design: Annotated[Text, Field(max_length=500)] = Field(
        default="~ condition",
        description="A formula of the table's columns, such as `~ batch + genotype * treatment`.",
    )
    min_log2_fold: Annotated[float, Field(ge=0, le=10), NUMERIC] = Field(
        default=0, description="Tests whether a change exceeds this absolute log₂ fold change."
    )
    peaks: InputPath | None = Field(
        default=None, description="A BED file of peaks to count in, in place of calling them."
    )
    fdr: FalseDiscoveryRate = Field(
        default=PeakSettings.model_fields["fdr"].default,
        description="False discovery rate of the consensus peaks, and of their changes.",
    )
    gene_sets: InputPath | None = Field(
        default=None, description="A GMT file of gene sets, to test for changed peaks."
    )
    signal_regions: dict[Text, InputPath] = Field(
        default={}, max_length=20, description="BED files by name, for signal heat maps."
    )


class StudyEntry(StudySettings):
    """A table of libraries with a design. It may also set any key of `peaks`."""

    libraries: InputPath = Field(
        description="A table with the columns `library` and `reads`, optionally `control`, "
        "`spike_in_reads` and `size_factor`, and those of the design; or nf-core's or DiffBind's "
        "sample sheet."
    )
    contrasts: dict[Text, ContrastTerms] = Field(
        default={},
        max_length=200,
        description="Tests by name: `[column, treated level, reference level]`, or `[column]` for "
        "any difference between its levels or for the slope of a numeric column.",
    )


@dataclass(frozen=True)
class LibraryRow:
    """One library of a study.

    Attributes:
        reads: The paths of its lanes.
        control: The paths of its control libraries.
        spike_in_reads: The paths of its lanes' alignments to a spike-in genome.
        size_factor: The user's size factor, if any.
        metadata: The table's other columns, as text.
    """

    reads: list[str]
    control: list[str]
    spike_in_reads: list[str]
    size_factor: float | None
    metadata: dict[str, str]

    @property
    def paths(self) -> list[str]:
        """All its files."""
        return [*self.reads, *self.control, *self.spike_in_reads]


def check_study(
    study: StudySettings, libraries: Mapping[str, LibraryRow], *, has_fasta: bool, source: object
) -> Iterator[InputError]:
    """Yield every inconsistency of one study, except those of its design.

    Args:
        study: Its settings.
        libraries: Its libraries by name.
        has_fasta: Whether `reference.fasta` is set.
        source: The table of libraries, which messages name.
    """
    try:
        merge_declarations({"the study": study}, source)
    except InputError as error:
        yield error
    if len(libraries) < 2:
        yield InputError(source, "a study needs two or more libraries", "List one under chip")
    for name in libraries.keys() & _RESERVED_NAMES:
        yield InputError(source, f"a library is named {name}, as a column is", "Rename it")
    for path in dict.fromkeys(path for row in libraries.values() for path in row.paths):
        yield from check_input_path(path, source)
        if path.lower().endswith(".cram") and not has_fasta:
            yield InputError(path, "CRAM needs its reference", "Set reference.fasta")
    owners = {
        Path(path).resolve(): "a control" for row in libraries.values() for path in row.control
    }
    for name, row in libraries.items():
        for path in [*row.reads, *row.spike_in_reads]:
            if owner := owners.get(Path(path).resolve()):
                cause = f"{path} is listed for {name}, and also for {owner}"
                yield InputError(source, cause, "List each library's files once")
            owners[Path(path).resolve()] = name
    for cause, hint in _check_normalisation(study, libraries):
        yield InputError(source, cause, hint)


def _check_normalisation(
    study: StudySettings, libraries: Mapping[str, LibraryRow]
) -> Iterator[tuple[str, str]]:
    sources = ["spike_in"] if study.spike_in else []
    for column in ("spike_in_reads", "size_factor"):
        blank_names = [name for name, row in libraries.items() if not getattr(row, column)]
        if len(blank_names) < len(libraries):
            sources.append(column)
            if blank_names:
                yield f"{column} is blank for {blank_names[0]}", "Give it for all libraries or none"
    if len(sources) > 1:
        yield f"{' and '.join(sources)} would each scale the libraries", "Keep one"
    elif study.normalise == "spike_in" and not sources:
        yield "normalise is spike_in, but there is no spike-in", "Add spike_in_reads or spike_in"
    elif sources == ["size_factor"] and study.normalise != "auto":
        yield f"size_factor is given, but normalise is {study.normalise}", "Keep one"
    elif sources and study.normalise == "background":
        yield f"{sources[0]} is given, but normalise is background", "Keep one"
