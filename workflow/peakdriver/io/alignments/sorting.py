"""Gather reads as a file gives them, and sort them on one set of contigs."""

from collections.abc import Sequence
from itertools import pairwise, starmap

import numba
import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.alignments.reads import MAX_FRAGMENT_LENGTH, Reads
from peakdriver.io.contigs import CONTIG_BITS, LOCUS_MARGIN, Contigs, normalise_contig_name
from peakdriver.io.store.scratch import grow_array
from peakdriver.io.text import PathLike

_CODE_BITS = 16
# In reads: the unit of the runs that are sorted separately.
_BLOCK_SIZE = 1 << 15
# In bp, for loci slightly before their contig's start.
_CONTIG_PADDING = 4 * MAX_FRAGMENT_LENGTH
# In reads. Untouched pages take no memory, and a resize is slower than a large allocation.
_CAPACITY_STEP = 1 << 25
# A small file needs no more than this, and so no temporary file.
_INITIAL_CAPACITY = 1 << 20


class ReadBuffer:
    """Two arrays that grow in place while a file is read."""

    def __init__(self) -> None:
        self.loci = np.empty(_INITIAL_CAPACITY, np.int64)
        self.codes = np.empty(_INITIAL_CAPACITY, np.uint16)
        self.count = 0

    def append(self, loci: np.ndarray, codes: np.ndarray) -> None:
        """Append reads with the `loci` and `codes` of `Reads`."""
        end = self.count + len(loci)
        if end > len(self.loci):
            capacity = (end // _CAPACITY_STEP + 1) * _CAPACITY_STEP
            self.loci = grow_array(self.loci, capacity)
            self.codes = grow_array(self.codes, capacity)
        self.loci[self.count : end], self.codes[self.count : end] = loci, codes
        self.count = end

    def drop(self, tag: int) -> int:
        """Remove the reads that carry `tag`, and return their number."""
        previous_count = self.count
        if not np.bitwise_or.reduce(self.codes[:previous_count]) & tag:
            return 0
        self.count = _drop_tagged(self.loci[:previous_count], self.codes[:previous_count], tag)
        return previous_count - self.count

    def untag(self, tag: int) -> None:
        """Clear the bits of `tag` in every code."""
        self.codes[: self.count] &= ~np.uint16(tag)

    def finish(
        self, path: PathLike, contigs: Contigs, *, read_length: int, removed: dict[str, int]
    ) -> Reads:
        """Return the sorted reads, with `contigs` in an order that does not depend on the file's.

        `path`, `read_length` and `removed` become the fields of `Reads`.
        """
        if not self.count:
            counts = ", ".join(f"{count:,} {reason}" for reason, count in removed.items() if count)
            cause = (
                f"no read is left after removing {counts}" if counts else "the file holds no reads"
            )
            if removed.get("below min_mapq"):
                raise InputError(path, cause, "Lower peaks.min_mapq")
            raise InputError(path, cause, "Check that the reads were aligned")
        united, (index,) = merge_contigs([contigs], [path])
        loci, codes = self.loci[: self.count], self.codes[: self.count]
        sort_reads(loci, codes, index)
        return Reads(loci, codes, united, str(path), read_length, removed)


@numba.njit(cache=True, nogil=True)
def _drop_tagged(loci: np.ndarray, codes: np.ndarray, tag: int) -> int:
    kept_count = 0
    for i in range(len(loci)):
        loci[kept_count], codes[kept_count] = loci[i], codes[i]
        if not codes[i] & tag:
            kept_count += 1
    return kept_count


def merge_contigs(
    contig_sets: Sequence[Contigs], sources: Sequence[object]
) -> tuple[Contigs, list[np.ndarray]]:
    """Build the union of several files' contigs, in natural order and with the first file's names.

    Args:
        contig_sets: Each file's contigs.
        sources: Each file's name, for messages.

    Returns:
        The union, and for each file the index there of each of its contigs.

    Raises:
        InputError: A file has other contig lengths, or shares no contig with the earlier ones.
    """
    united, length_source = Contigs([], np.zeros(0, np.int64)), sources[0]
    indexes: list[np.ndarray] = []
    for number, (contigs, source) in enumerate(zip(contig_sets, sources, strict=True)):
        if number and contigs == contig_sets[number - 1]:
            indexes.append(indexes[-1])
            continue
        if not united.lengths.any():
            length_source = source
        index = np.full(len(contigs), -1)
        if number:
            united.validate_same_build(contigs, source=length_source, other_source=source)
            index = united.get_index(contigs.names)
            # In a hybrid reference, X is not the chrX that the same file also has.
            is_exact = np.array([*united.names, ""], object)[index] == contigs.names
            index[~is_exact & np.isin(index, index[is_exact])] = -1
            if (index < 0).all():
                raise InputError(
                    source,
                    f"none of its contigs (such as {contigs.names[0]}) is in {sources[0]}",
                    "Use files aligned to one genome",
                )
        new_indexes = np.flatnonzero(index < 0)
        index[new_indexes] = len(united) + np.arange(len(new_indexes))
        lengths = np.append(united.lengths, np.zeros(len(new_indexes), np.int64))
        lengths[index] = np.maximum(lengths[index], contigs.lengths)
        united = Contigs(united.names + [contigs.names[i] for i in new_indexes.tolist()], lengths)
        indexes.append(index)
    keys = np.array([normalise_contig_name(name) for name in united.names])
    order = np.lexsort((keys, np.strings.str_len(keys), ~np.strings.isdigit(keys)))
    rank = np.argsort(order)
    ordered = Contigs([united.names[i] for i in order.tolist()], united.lengths[order])
    return ordered, [rank[index] for index in indexes]


def sort_reads(loci: np.ndarray, codes: np.ndarray, new_contig: np.ndarray) -> None:
    """Sort the reads' `loci` and `codes` in place, renumbering contig i as `new_contig[i]`.

    Packing each read into one integer lets NumPy's sorts do the work. Nearly sorted reads fall
    into short runs that need no exchange with others, and each is sorted in the processor's cache.
    """
    starts = np.zeros(new_contig.max() + 2, np.int64)
    minima, maxima = np.empty((2, -(-len(loci) // _BLOCK_SIZE)), np.int64)
    _measure_extents(loci, new_contig, starts[1:], minima, maxima)
    starts = np.cumsum(starts)
    if starts[-1] >> (63 - _CODE_BITS):
        raise InputError("reads", "their contigs span over 100 Tb", "Check the positions")
    is_separate = np.maximum.accumulate(maxima)[:-1] < np.minimum.accumulate(minima[::-1])[-2::-1]
    edges = [0, *(_BLOCK_SIZE * (np.flatnonzero(is_separate) + 1)).tolist(), len(loci)]
    # A merge sort is faster on the nearly sorted reads of a coordinate-sorted file.
    is_nearly_sorted = np.count_nonzero(minima[1:] < minima[:-1]) <= len(minima) / 10
    for rows in starmap(slice, pairwise(edges)):
        _pack_reads(loci[rows], codes[rows], new_contig, starts)
        loci[rows].sort(kind="stable" if is_nearly_sorted else None)
        _unpack_reads(loci[rows], codes[rows], starts)


@numba.njit(cache=True, nogil=True)
def _measure_extents(
    loci: np.ndarray,
    new_contig: np.ndarray,
    spans: np.ndarray,
    minima: np.ndarray,
    maxima: np.ndarray,
) -> None:
    """Fill each renumbered contig's padded span in bp, and each block's extreme new loci."""
    for block in range(len(minima)):
        minimum, maximum = 1 << 62, -1 << 62
        for locus in loci[block * _BLOCK_SIZE : (block + 1) * _BLOCK_SIZE]:
            contig = (locus + LOCUS_MARGIN) >> CONTIG_BITS
            position, contig = locus - (contig << CONTIG_BITS), new_contig[contig]
            spans[contig] = max(spans[contig], position + _CONTIG_PADDING + 1)
            new_locus = (contig << CONTIG_BITS) + position
            minimum, maximum = min(minimum, new_locus), max(maximum, new_locus)
        minima[block], maxima[block] = minimum, maximum


@numba.njit(cache=True, nogil=True)
def _pack_reads(
    loci: np.ndarray, codes: np.ndarray, new_contig: np.ndarray, starts: np.ndarray
) -> None:
    for i in range(len(loci)):
        contig = (loci[i] + LOCUS_MARGIN) >> CONTIG_BITS
        offset = starts[new_contig[contig]] + loci[i] - (contig << CONTIG_BITS) + _CONTIG_PADDING
        loci[i] = offset << _CODE_BITS | codes[i]


@numba.njit(cache=True, nogil=True)
def _unpack_reads(loci: np.ndarray, codes: np.ndarray, starts: np.ndarray) -> None:
    contig = 0
    for i in range(len(loci)):
        offset = loci[i] >> _CODE_BITS
        while offset >= starts[contig + 1]:
            contig += 1
        codes[i] = loci[i] & (2**_CODE_BITS - 1)
        loci[i] = (contig << CONTIG_BITS) + offset - starts[contig] - _CONTIG_PADDING
