"""The sample sheet's `contrasts`, and the checks of them that need no reads."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from peakdriver.config.fields import (
    ANY_CASE,
    ONE_OR_MANY,
    TEXTUAL,
    FalseDiscoveryRate,
    OneOrMany,
    Settings,
    Text,
)
from peakdriver.config.peaks import ChipSample, PeakSettings
from peakdriver.errors import InputError, suggest_name

DIRECTIONS = ("gained", "lost")
# Samples that differ in one of these would differ in their counts for that reason alone.
_SHARED_KEYS = ("min_mapq", "duplicates", "shape", "profile")
# The pool is called with any one sample's value of these keys, unless all have the default.
_POOLED_DEFAULTS = {key: PeakSettings.model_fields[key].default for key in ("shape", "profile")}

SampleNames = Annotated[list[Text], Field(min_length=1, max_length=100), ONE_OR_MANY]


class ComparisonSettings(Settings):
    """The settings that a contrast and a study have in common."""

    normalise: Annotated[Literal["auto", "sites", "background", "spike_in"], ANY_CASE] = Field(
        default="auto",
        description="What is assumed not to change. `auto` uses a sound spike-in, and else the "
        "sites, unless their shift against the background cannot be IP efficiency.",
    )
    spike_in: Annotated[str, Field(min_length=1, max_length=200), TEXTUAL] | None = Field(
        default=None,
        title="a pattern of contig names, such as dm6_*",
        description="The contigs of a spike-in genome, as a pattern such as `dm6_*`.",
    )
    fdr: FalseDiscoveryRate = Field(
        default=0.05, description="False discovery rate at which sites are called gained or lost."
    )


class ContrastEntry(ComparisonSettings):
    """One comparison of two conditions. The samples' replicates are its replicates."""

    treated: SampleNames = Field(
        description="The chip samples of the condition in which sites are gained or lost."
    )
    reference: SampleNames = Field(
        description="The chip samples of the condition that it is compared with."
    )
    blocks: OneOrMany[Text] = Field(
        default=[], description="The pair or batch of each replicate, the treated ones first."
    )

    @property
    def samples(self) -> list[str]:
        """The names of its chip samples, the treated ones first."""
        return [*self.treated, *self.reference]


def list_changed_sets(contrasts: Iterable[str]) -> list[str]:
    """Return the names by which a cohort's `peaks` may refer to the sites of `contrasts`."""
    return [f"{name}/{direction}" for name in contrasts for direction in DIRECTIONS]


def merge_peak_settings(samples: Sequence[PeakSettings]) -> PeakSettings:
    """Return the settings under which the pooled reads of `samples` are called."""
    overrides = {
        key: getattr(sample, key)
        for sample in samples
        for key, default in _POOLED_DEFAULTS.items()
        if getattr(sample, key) != default
    }
    return PeakSettings(
        **overrides,
        find_motifs=any(sample.find_motifs for sample in samples),
        fdr=max(sample.fdr for sample in samples),
    )


def check_contrast(
    contrast: ContrastEntry, chip: Mapping[str, ChipSample], *, label: str, source: object
) -> Iterator[InputError]:
    """Yield every inconsistency of one contrast.

    Args:
        contrast: The contrast.
        chip: The samples by name.
        label: The contrast's name in messages.
        source: The file or function that messages name.
    """
    for name in contrast.samples:
        if name not in chip:
            cause = f"{label} names {name!r}, which is not a chip sample"
            yield InputError(source, cause, suggest_name(name, list(chip)))
    if contrast.normalise == "spike_in" and contrast.spike_in is None:
        cause = f"{label} is to be normalised by a spike-in, but does not name its contigs"
        yield InputError(source, cause, "Add a pattern, as in spike_in: dm6_*")
    if contrast.normalise == "background" and contrast.spike_in is not None:
        cause = f"{label} has a spike-in, but is to be normalised by the background"
        yield InputError(source, cause, "Leave out one of the two")
    if set(contrast.samples) <= set(chip):
        for cause, hint in _check_samples(contrast.samples, chip, label):
            yield InputError(source, cause, hint)
        for cause, hint in _check_blocks(contrast, chip, label):
            yield InputError(source, cause, hint)


def _check_samples(
    names: Sequence[str], chip: Mapping[str, ChipSample], label: str
) -> Iterator[tuple[str, str]]:
    if repeated_names := [name for index, name in enumerate(names) if name in names[:index]]:
        yield f"{label} names {repeated_names[0]} twice", "Name each sample once"
        return
    owners: dict[Path, str] = {}
    for name in names:
        for path in chip[name].read_paths:
            if (owner := owners.setdefault(Path(path).resolve(), name)) != name:
                cause = f"{label} has {path} among the reads of both {owner} and {name}"
                yield cause, "Use each library once"
    for key in _SHARED_KEYS:
        values = {str(getattr(chip[name], key)) for name in names}
        if len(values - {_POOLED_DEFAULTS.get(key)}) > 1:
            cause = f"{label}'s samples differ in {key} ({', '.join(sorted(values))})"
            yield cause, "Give them the same, so that they are counted alike"


def _check_blocks(
    contrast: ContrastEntry, chip: Mapping[str, ChipSample], label: str
) -> Iterator[tuple[str, str]]:
    if not (blocks := contrast.blocks):
        return
    treated_count, reference_count = (
        sum(len(chip[name].reads) for name in names)
        for names in (contrast.treated, contrast.reference)
    )
    if len(blocks) != treated_count + reference_count:
        yield (
            f"{label} lists {len(blocks)} blocks for {treated_count} treated and "
            f"{reference_count} reference replicates",
            "Give one for each replicate, the treated ones first",
        )
    elif set(blocks[:treated_count]).isdisjoint(blocks[treated_count:]):
        yield (
            f"no block of {label} holds both conditions, so the blocks determine the condition "
            "and a change cannot be told from a batch effect",
            "Blocks name the pair or batch of each replicate, as in [a, b, a, b]",
        )
