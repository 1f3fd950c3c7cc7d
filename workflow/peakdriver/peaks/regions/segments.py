"""Split a track of log-likelihood ratios into enriched segments and background."""

from dataclasses import dataclass

import numba
import numpy as np

from peakdriver.io.contigs import LOCUS_MARGIN
from peakdriver.io.store.scratch import concatenate_arrays


@numba.njit(cache=True, nogil=True)
def _mark_best_path(scores: np.ndarray, penalty: float, is_inside: np.ndarray) -> None:
    # How far the best path that ends inside a segment is ahead of the best that ends outside.
    advantage = -penalty
    continues, is_ahead = np.empty(len(scores), np.bool_), np.empty(len(scores), np.bool_)
    for i in range(len(scores)):
        continues[i] = advantage > -penalty
        advantage = min(max(advantage, -penalty), 0.0) + scores[i]
        is_ahead[i] = advantage > 0
    continued = False
    for i in range(len(scores) - 1, -1, -1):
        is_inside[i] = continued or is_ahead[i]
        continued = is_inside[i] and continues[i]


def find_segments(scores: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
    """Find the runs of `scores` with the highest total, by a two-state Viterbi algorithm.

    Args:
        scores: The log-likelihood ratio of each step.
        penalty: The cost of each run. A run must gain more, and spans any dip that loses less.

    Returns:
        The runs' start indices and exclusive end indices.
    """
    is_inside = np.zeros(len(scores) + 2, bool)
    _mark_best_path(np.asarray(scores, np.float32), float(penalty), is_inside[1:-1])
    edges = np.flatnonzero(is_inside[1:] != is_inside[:-1])
    return edges[::2], edges[1::2]


@dataclass(frozen=True)
class DepthSteps:
    """Fragments in steps of equal count, so that the cost is proportional to the reads.

    Step i runs from locus `edges[i]` to `edges[i + 1]`. It `is_broken` if it crosses to another
    contig, or over an unsequenced interval.
    """

    edges: np.ndarray
    is_broken: np.ndarray

    @classmethod
    def from_centres(cls, centres: np.ndarray, *, size: int, max_length: float) -> "DepthSteps":
        """Return steps of `size` sorted `centres`; those over `max_length` bp are broken."""
        edges = centres if size == 1 else concatenate_arrays([centres[::size]])
        return cls(edges, np.diff(edges) > min(max_length, LOCUS_MARGIN))

    def __len__(self) -> int:
        return len(self.is_broken)

    def segment(self, scores: np.ndarray, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return `find_segments(scores, penalty)`, with no segment across a broken step."""
        return find_segments(np.where(self.is_broken, -2 * penalty, scores), penalty)


def mark_segments(count: int, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return whether each of `count` steps lies in a segment from `starts` to `ends`."""
    changes = np.zeros(count + 1, np.int8)
    changes[starts], changes[ends] = 1, -1
    return np.cumsum(changes[:-1], dtype=np.int8).astype(bool)


def sum_blocks(values: np.ndarray, size: int) -> np.ndarray:
    """Return the sum of each `size` consecutive `values`. An incomplete last block is dropped."""
    return values[: len(values) // size * size].reshape(-1, size).sum(axis=1, dtype=float)
