"""One position for each indel, wherever in a repeat its caller placed it."""

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import find_overlaps
from peakdriver.io.genome import UNKNOWN_BASE, Genome, encode_bases
from peakdriver.selection.reference import CodingReference

# Short reads cannot place an indel in a longer repeat.
MAX_SHIFT = 500
# Polymerases slip often from about this many copies of a unit.
MIN_REPEAT_COPIES = 3
# In bp; shorter homopolymers slip no more often than other sequence.
MIN_REPEAT_LENGTH = 6


def align_indels(
    locus: np.ndarray, alleles: pd.DataFrame, genome: Genome, reference: CodingReference
) -> pd.DataFrame:
    """Left-align indels, unless the rightmost equivalent position describes their effect better.

    An indel that fits inside a CDS leaves the splice site intact. One that fits on a splice site
    or beside it changes the site's motif either way.

    Args:
        locus: A deletion's first base, or the base before an insertion.
        alleles: The bases `lost` and `gained` by each indel. One that has both is not moved.
        genome: The sequence.
        reference: The genes.

    Returns:
        Each indel's new `locus` and `gained` bases, and whether it is `in_repeat`.
    """
    lost_length, gained_length = (
        alleles[name].str.len().to_numpy(int) for name in ("lost", "gained")
    )
    unit_length = lost_length + gained_length
    unit_bases = encode_bases("".join(alleles["lost"] + alleles["gained"]))
    unit_start = np.cumsum(unit_length) - unit_length

    def measure_shift(origin: np.ndarray, direction: int) -> np.ndarray:
        """Count the bases from `origin` that continue each indel's sequence as a repeat."""
        shift = np.zeros(len(locus), int)
        active = np.flatnonzero((lost_length == 0) | (gained_length == 0))
        for step in range(MAX_SHIFT):
            index = (step if direction > 0 else -1 - step) % unit_length[active]
            base = genome.get_bases(origin[active] + direction * step)
            active = active[
                (base == unit_bases[unit_start[active] + index]) & (base != UNKNOWN_BASE)
            ]
            if not len(active):
                break
            shift[active] += 1
        return shift

    start = locus + (lost_length == 0)
    left_shift, right_shift = measure_shift(start - 1, -1), measure_shift(start + lost_length, 1)
    span = np.where(lost_length > 0, lost_length, 2)
    left_rank, right_rank = (
        _rank_positions(position, position + span, reference)
        for position in (locus - left_shift, locus + right_shift)
    )
    shift = np.where(right_rank < left_rank, right_shift, -left_shift)
    gained = [
        bases[offset:] + bases[:offset]
        for bases, offset in zip(alleles["gained"], (shift % unit_length).tolist(), strict=True)
    ]
    repeat_length = left_shift + right_shift + lost_length
    return pd.DataFrame(
        {
            "locus": locus + shift,
            "gained": pd.array(gained, "str"),
            "in_repeat": repeat_length
            >= np.maximum(MIN_REPEAT_LENGTH, MIN_REPEAT_COPIES * unit_length),
        }
    )


def _rank_positions(starts: np.ndarray, ends: np.ndarray, reference: CodingReference) -> np.ndarray:
    """Return 1 for an interval that overlaps a splice site, else 0 for a CDS, else 2."""
    segments = reference.segments
    row, segment = find_overlaps(
        starts, ends, segments["start"].to_numpy(), segments["end"].to_numpy()
    )
    rank = np.full(len(starts), 2)
    rank[row] = 0
    rank[row[segments["splice"].to_numpy()[segment]]] = 1
    return rank
