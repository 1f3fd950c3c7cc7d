"""Contigs of outlying depth: mitochondria, spike-ins, plasmids and episomes.

Such a contig can hold half of a library, and would then bias its scale, fragment length and QC
metrics. It is excluded from every estimate, but its peaks are still called.
"""

import re
from collections.abc import Sequence
from itertools import pairwise, starmap

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, normalise_contig_name, to_locus
from peakdriver.io.store.scratch import concatenate_arrays

# A contig with a smaller fraction or count of reads is indistinguishable from one strong site.
MIN_READ_FRACTION = 0.005
MIN_READ_COUNT = 200
# Depth is measured by the span of this many consecutive reads.
RUN_LENGTH = 16
# More runs than this do not improve the median.
SAMPLED_RUN_COUNT = 20_000
# Aneuploid chromosomes mostly stay within this factor of the genome's depth.
MAX_DEPTH_RATIO = 2.5
# A control shares their copy number, so against it this factor suffices.
MAX_CONTROL_RATIO = 1.6
# In bp: longer than a chloroplast's genome.
MIN_CHROMOSOME_LENGTH = 200_000
# Such contigs with this fraction of a library are the sequencing target, unless the other contigs
# have more than `MAX_OFF_TARGET_DENSITY` reads per bp and span `MIN_GENOME_RATIO` times as much.
MIN_TARGET_FRACTION = 0.6
MAX_OFF_TARGET_DENSITY = 5e-4
MIN_GENOME_RATIO = 4
# A library lacks a contig if it has no read where this many were expected.
MIN_EXPECTED_COUNT = 20
# The tags that mark a second genome's contigs in a combined reference.
_GENOME_TAG = re.compile(
    r"(?<![a-z0-9])(dm\d|mm\d+|hg\d+|grc[hm]\d+|ce\d+|saccer\d?|dmel|drosophila|fly|yeast|s?pombe"
    r"|e_?coli|lambda|spike)(?![0-9])"
)


def find_contig_offsets(loci: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` + 1 rows of the sorted `loci` at which each contig starts or ends."""
    return np.searchsorted(loci, to_locus(np.arange(count + 1), -(1 << 20)))


def split_at_contigs(loci: np.ndarray, contigs: Sequence[int]) -> tuple[list[slice], list[slice]]:
    """Return the row ranges of the sorted `loci` outside the indices `contigs`, and on them."""
    edges = find_contig_offsets(loci, max(contigs, default=0) + 1).tolist()
    bounds = [
        0,
        *(edges[contig + side] for contig in sorted(contigs) for side in (0, 1)),
        len(loci),
    ]
    ranges = list(starmap(slice, pairwise(bounds)))
    outside, inside = ([r for r in ranges[side::2] if r.stop > r.start] for side in (0, 1))
    return outside, inside


def take_ranges(array: np.ndarray, ranges: Sequence[slice]) -> np.ndarray:
    """Return the elements of `array` in `ranges`, as a view unless there are several."""
    parts = [array[rows] for rows in ranges] or [array[:0]]
    return parts[0] if len(parts) == 1 else concatenate_arrays(parts)


class RegularView:
    """The sorted `loci` outside the outlier `contigs`. Slicing copies only the selected loci."""

    def __init__(self, loci: np.ndarray, contigs: Sequence[int]) -> None:
        self._loci, indices = loci, np.sort(np.array(contigs, int))
        edges = find_contig_offsets(loci, indices.max(initial=0) + 1)
        self._skipped_counts = np.append(0, np.cumsum(edges[indices + 1] - edges[indices]))
        self._skip_positions = edges[indices] - self._skipped_counts[:-1]

    def __len__(self) -> int:
        return len(self._loci) - int(self._skipped_counts[-1])

    def get_rows(self, positions: slice) -> np.ndarray:
        """Return the rows of the underlying loci for `positions` in this view."""
        rows = np.arange(*positions.indices(len(self)))
        return rows + self._skipped_counts[np.searchsorted(self._skip_positions, rows, "right")]

    def __getitem__(self, positions: slice) -> np.ndarray:
        return self._loci[self.get_rows(positions)]


def _compute_weighted_median(values: np.ndarray, weights: np.ndarray) -> float:
    order = np.argsort(values)
    return float(values[order][np.searchsorted(np.cumsum(weights[order]), weights.sum() / 2)])


def _estimate_background_density(loci: np.ndarray) -> float:
    """Return the reads per bp at one contig's median base, which is robust to peaks and gaps."""
    stride = max(1, len(loci) // SAMPLED_RUN_COUNT)
    spans = loci[RUN_LENGTH::stride] - loci[:-RUN_LENGTH:stride] + 1
    return RUN_LENGTH / _compute_weighted_median(spans, np.minimum(spans, np.quantile(spans, 0.95)))


def _compute_relative_depths(loci: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return each contig's background depth over the genome's; NaN if it has too few reads."""
    counts = np.diff(edges)
    depths = np.full(len(counts), np.nan)
    large_contigs = np.flatnonzero(counts >= max(MIN_READ_COUNT, MIN_READ_FRACTION * len(loci)))
    if not len(large_contigs):
        return depths
    densities = [_estimate_background_density(loci[edges[i] : edges[i + 1]]) for i in large_contigs]
    reads = counts[large_contigs].tolist()
    small_contigs = np.setdiff1d(np.flatnonzero(counts > 1), large_contigs)
    if len(small_contigs):
        # In a draft assembly the genome is its many small contigs together.
        spans = loci[edges[small_contigs + 1] - 1] - loci[edges[small_contigs]] + 1
        densities.append((counts[small_contigs] - 1).sum() / spans.sum())
        reads.append(counts[small_contigs].sum())
    density = np.array(densities)
    # Weighting by occupied kilobases keeps deep organelles and off-target reads from dominating.
    occupied = np.array(reads) / density * -np.expm1(-1000 * density)
    depths[large_contigs] = density[: len(large_contigs)] / _compute_weighted_median(
        density, occupied
    )
    return depths


def _exceeds_fold(ratios: np.ndarray, factor: float) -> np.ndarray:
    return (ratios > factor) | (ratios < 1 / factor)


def _mark_second_genome(names: Sequence[str], spans: np.ndarray) -> np.ndarray:
    """Whether each contig's name has a genome tag, other than that of the largest genome."""
    matches = (_GENOME_TAG.search(name.lower()) for name in names)
    tags, indexes = np.unique([m[1] if m else "" for m in matches], return_inverse=True)
    return (indexes != np.bincount(indexes, spans).argmax()) & (tags[indexes] != "")


def find_outlier_contigs(
    libraries: Sequence[np.ndarray],
    sources: Sequence[str],
    contigs: Contigs,
    *,
    replicate_count: int,
) -> list[int]:
    """Find the contigs to exclude from every estimate.

    Args:
        libraries: The sorted loci of each replicate, and then of each control.
        sources: Each library's path, for error messages.
        contigs: The contigs of all libraries.
        replicate_count: How many of `libraries` are replicates.

    Returns:
        The sorted indices of the outlier contigs that have reads.

    Raises:
        InputError: A library has no reads on the contigs that hold most of the first.
    """
    edges = [find_contig_offsets(loci, len(contigs)) for loci in libraries]
    counts = np.diff(edges)
    depths = [_compute_relative_depths(*library) for library in zip(libraries, edges, strict=True)]
    is_mitochondrial = np.array([normalise_contig_name(name) == "MT" for name in contigs.names])
    is_outlier = is_mitochondrial.copy()
    for depth in depths[:replicate_count]:
        is_outlier |= _exceeds_fold(depth, MAX_DEPTH_RATIO)
    for depth in depths[replicate_count:]:
        is_outlier |= depth > MAX_DEPTH_RATIO

    loci, has_reads = libraries[0], counts[0] > 0
    spans = np.zeros(len(contigs))
    spans[has_reads] = loci[edges[0][1:][has_reads] - 1] - loci[edges[0][:-1][has_reads]] + 1
    is_large = spans > MIN_CHROMOSOME_LENGTH
    is_rest_sequenced = (
        spans[~is_outlier].sum() > MIN_GENOME_RATIO * spans[is_outlier].sum()
        and counts[0, ~is_outlier].sum() > MAX_OFF_TARGET_DENSITY * spans[~is_outlier].sum()
    )
    if (
        counts[0, is_outlier & is_large].sum() > MIN_TARGET_FRACTION * len(loci)
        and not is_rest_sequenced
    ):
        is_outlier &= ~is_large
    is_second_genome = _mark_second_genome(contigs.names, spans)
    if not counts[0, ~(is_outlier | is_second_genome)].any():
        # The spike-in's depth was mistaken for the genome's.
        is_outlier = is_mitochondrial
    is_outlier |= is_second_genome
    if not counts[:replicate_count, ~is_outlier].any(axis=1).all():
        return []

    fractions = np.where(is_outlier, 0, counts[0]) / counts[0, ~is_outlier].sum()
    is_discordant = np.zeros(len(contigs), bool)
    for count, source in zip(counts[1:], sources[1:], strict=True):
        is_absent = (count == 0) & (fractions * count.sum() >= MIN_EXPECTED_COUNT)
        if fractions[is_absent].sum() > 0.5 or not fractions[count > 0].any():
            name = contigs.names[int(np.argmax(fractions * (count == 0)))]
            raise InputError(
                source,
                f"it has no reads on the contigs (such as {name}) that hold most of {sources[0]}",
                "Use files aligned to one genome, with the same names for its contigs",
            )
        is_discordant |= is_absent
    for depth in depths[1:]:
        is_discordant |= _exceeds_fold(depths[0] / depth, MAX_CONTROL_RATIO)
    if (
        fractions[is_discordant].sum() <= 0.5
        and counts[:, ~(is_outlier | is_discordant)].any(axis=1).all()
    ):
        is_outlier |= is_discordant
    return np.flatnonzero(is_outlier & counts.any(axis=0)).tolist()
