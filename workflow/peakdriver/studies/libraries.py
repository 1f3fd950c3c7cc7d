"""The stages of a study that count its libraries one at a time, and gather the counts."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from peakdriver.config.studies import LibraryRow
from peakdriver.errors import InputError
from peakdriver.io.alignments.reads import Reads
from peakdriver.io.text import PathLike
from peakdriver.peaks.assays.model import Assay
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.studies.counting import (
    MIN_SPIKE_IN_FRAGMENTS,
    Counts,
    LibraryCounts,
    count_sample,
    gather_counts,
)
from peakdriver.studies.plan import CountingPlan
from peakdriver.studies.pooling import Sample

#: A study's pool is subsampled to this many fragments, which bounds the memory of its peak call.
MAX_POOLED_FRAGMENTS = 80_000_000


def _count_spike_in(lanes: Sequence[Reads], assay: Assay, length: int, duplicates: str) -> int:
    fragments, _ = make_fragments(
        [lanes], assay=assay, fragment_length=length, duplicates=duplicates
    )
    if len(fragments) < MIN_SPIKE_IN_FRAGMENTS:
        cause = f"it has {len(fragments)} fragments, too few to scale a library"
        raise InputError(lanes[0].path, cause, f"At least {MIN_SPIKE_IN_FRAGMENTS} are needed")
    return len(fragments)


def count_library(
    sample: Sample, plan: CountingPlan, spike_in_lanes: Sequence[Reads], *, duplicates: str
) -> LibraryCounts:
    """Count one library of a study.

    Args:
        sample: The library, with its control.
        plan: The study's consensus peaks and background.
        spike_in_lanes: Its reads as aligned to a spike-in genome; may be empty.
        duplicates: The `duplicates` setting, which also applies to the spike-in.

    Returns:
        Its counts, under the library's own name.
    """
    (counts,), template = count_sample(sample, plan), plan.shared.template
    if spike_in_lanes:
        spike_in = _count_spike_in(spike_in_lanes, template.assay, template.length, duplicates)
        counts = replace(counts, spike_in=spike_in)
    return replace(counts, name=sample.name)


def gather_libraries(
    plan: CountingPlan, libraries: Sequence[LibraryCounts], rows: Mapping[str, LibraryRow]
) -> Counts:
    """Return the counts of `libraries` under `plan`, with any size factors that `rows` give."""
    return gather_counts(
        plan, [replace(one, user_size_factor=rows[one.name].size_factor) for one in libraries]
    )


def load_counts(
    plan_path: PathLike, library_paths: Sequence[PathLike], rows: Mapping[str, LibraryRow]
) -> Counts:
    """Run `gather_libraries` for `rows`, on the files at `plan_path` and `library_paths`."""
    libraries = list(map(LibraryCounts.load, library_paths))
    return gather_libraries(CountingPlan.load(plan_path), libraries, rows)
