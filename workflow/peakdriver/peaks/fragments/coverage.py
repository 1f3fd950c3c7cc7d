"""Coverage from sorted end points, at a cost proportional to the read count."""

from collections.abc import Iterator

import numpy as np

from peakdriver.io.alignments.reads import (
    MAX_FRAGMENT_LENGTH,
    MIN_FRAGMENT_LENGTH,
    get_layout,
)
from peakdriver.peaks.fragments.chunks import iterate_chunks
from peakdriver.peaks.fragments.model import Fragments


def iterate_spans(fragments: Fragments) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the start and end loci of `fragments`, each sorted, in chunks that split no island."""
    length, is_paired = fragments.length, fragments.max_layout >= MIN_FRAGMENT_LENGTH
    max_gap = 1 + (MAX_FRAGMENT_LENGTH if is_paired else length)
    for rows in iterate_chunks(fragments.centres, max_gap):
        centres = fragments.centres[rows]
        if is_paired:
            layouts = get_layout(fragments.codes[rows])
            lengths = np.where(layouts >= MIN_FRAGMENT_LENGTH, layouts, length)
            starts = centres - lengths // 2
            yield np.sort(starts, kind="stable"), np.sort(starts + lengths, kind="stable")
        else:
            yield centres - length // 2, centres + (length - length // 2)


def compute_coverage_steps(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the loci where coverage by `starts` and `ends` changes, and its value from each."""
    events = np.sort(np.concatenate([starts * 2 + 1, ends * 2]), kind="stable")
    loci, depths = events >> 1, np.cumsum((events & 1) * 2 - 1)
    is_last_event = np.append(loci[1:] != loci[:-1], True)
    loci, depths = loci[is_last_event], depths[is_last_event]
    is_changed = np.diff(depths, prepend=0) != 0
    return loci[is_changed], depths[is_changed]


def iterate_coverage(fragments: Fragments) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield start loci, end loci and depths of the runs of equal coverage by `fragments`."""
    for spans in iterate_spans(fragments):
        loci, depths = compute_coverage_steps(*spans)
        loci = fragments.contigs.clip(loci)
        covered_rows = np.flatnonzero((depths[:-1] > 0) & (loci[1:] > loci[:-1]))
        yield loci[covered_rows], loci[covered_rows + 1], depths[covered_rows]
