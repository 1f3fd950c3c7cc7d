"""A plain FASTA file read in place through its .fai, for jobs that need only some intervals.

Packing a human genome takes seconds, and peak calling reads about a tenth of its bases.
"""

import mmap
from pathlib import Path

import numba
import numpy as np

from peakdriver.genomics.intervals import merge_intervals
from peakdriver.io.contigs import Contigs, contig_of, position_of, validate_contig_length
from peakdriver.io.genome import GC_BIN_WIDTH, UNKNOWN_BASE, Genome, encode_bytes, load_genome
from peakdriver.io.text import PathLike, iterate_lines

_NEWLINES = list(b"\r\n")
# Linux maps 64 kB or more around each access, so pages are released after this many loci.
BATCH_SIZE = 256
# A cached bin holds 1 + its GC count, or one of these values.
_NOT_COUNTED = 0
_HAS_UNKNOWN = 254
_STARTS_UNKNOWN = 255
# Summed over a bin's bytes, these give its GC count in the low byte, and its known bases above.
_BYTE_WEIGHTS = np.array([256, 257, 257, 256, 0])[encode_bytes(np.arange(256))]


@numba.njit(cache=True, nogil=True)
def _count_gc(
    text: np.ndarray, weights: np.ndarray, index: np.ndarray, bins: np.ndarray, cache: np.ndarray
) -> None:
    """Fill `cache` at `bins`, which tile the concatenated contigs of `IndexedFasta._index`."""
    contig = 0
    for bin_index in bins:
        if cache[bin_index] != _NOT_COUNTED:
            continue
        offset, total, base_count, starts_unknown = bin_index * GC_BIN_WIDTH, 0, 0, False
        while base_count < GC_BIN_WIDTH and offset < index[-1, 0]:
            while not index[contig, 0] <= offset < index[contig + 1, 0]:
                contig += 1 if offset >= index[contig, 0] else -1
            contig_offset, first_byte, line_bases, line_bytes = index[contig]
            count = min(GC_BIN_WIDTH - base_count, index[contig + 1, 0] - offset)
            first_base, last_base = offset - contig_offset, offset - contig_offset + count - 1
            start = first_byte + first_base // line_bases * line_bytes + first_base % line_bases
            end = first_byte + last_base // line_bases * line_bytes + last_base % line_bases + 1
            starts_unknown |= not base_count and not weights[text[start]]
            for i in range(np.uint64(start), np.uint64(end)):
                total += weights[text[i]]
            offset, base_count = offset + count, base_count + count
        if total >> 8 == base_count:
            cache[bin_index] = 1 + (total & 255)
        else:
            cache[bin_index] = _STARTS_UNKNOWN if starts_unknown else _HAS_UNKNOWN


class IndexedFasta:
    """Gives the same values as `Genome`, from a plain FASTA file.

    Args:
        mapped: The memory-mapped file.
        names: The contig names.
        index: Contigs × the numeric columns of the .fai file.
    """

    def __init__(self, mapped: mmap.mmap, names: list[str], index: np.ndarray) -> None:
        self.contigs = Contigs(names, index[:, 0].copy())
        # Lengths become offsets in the concatenated contigs, and a last row holds their total.
        self._index = np.vstack([index, index[-1]])
        self._index[:, 0] = np.append(0, np.cumsum(self.contigs.lengths))
        self._mapped, self._text = mapped, np.frombuffer(mapped, np.uint8)
        # The packed genome has one bin fewer; this one is the flank of the last window.
        self._gc_cache = np.zeros(self._index[-1, 0] // GC_BIN_WIDTH + 2, np.uint8)

    def _compute_byte_offsets(self, contig: np.ndarray, position: np.ndarray) -> np.ndarray:
        _, first_bytes, line_bases, line_bytes = self._index.T
        line, column = np.divmod(position, line_bases[contig])
        return first_bytes[contig] + line * line_bytes[contig] + column

    def _split_loci(self, loci: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return valid contig indexes and positions for `loci`, and which lie on their contigs."""
        contig, position = contig_of(loci), position_of(loci)
        index = np.clip(contig, 0, len(self.contigs) - 1)
        is_inside = (contig == index) & (position >= 0) & (position < self.contigs.lengths[index])
        return index, position * is_inside, is_inside

    def _prefetch(self, loci: np.ndarray, half_width: int) -> None:
        """Start reading `half_width` bp around `loci`, since page faults read a disk serially."""
        contig, position, _ = self._split_loci(loci)
        last_position = np.minimum(position + half_width, self.contigs.lengths[contig] - 1)
        starts = self._compute_byte_offsets(contig, np.maximum(position - half_width, 0))
        starts -= starts % mmap.PAGESIZE
        ends = self._compute_byte_offsets(contig, last_position) + 1
        for start, end in np.transpose(merge_intervals(starts, ends)).tolist():
            self._mapped.madvise(mmap.MADV_WILLNEED, start, end - start)

    def fits_index(self) -> bool:
        """Return whether each contig starts and ends a line where the index says."""
        text, contigs, starts = self._text, np.arange(len(self.contigs)), self._index[:, 1]
        ends = self._compute_byte_offsets(contigs, self.contigs.lengths - 1) + 1
        if text[0] != ord(">") or max(ends.max(), starts.max()) > len(text):
            return False
        edges = np.append(text[starts - 1], text[ends[ends < len(text)]])
        # Only a line ending may follow the last contig, or the index lacks some contigs.
        return bool(np.isin(edges, _NEWLINES).all() and len(text) - ends.max() < 10)

    def get_bases(self, loci: np.ndarray) -> np.ndarray:
        """Return the base code at each of `loci`, as `Genome.get_bases` does."""
        if loci.ndim == 1 or len(loci) <= BATCH_SIZE:
            return self._read_bases(loci)
        self._prefetch(loci[:, loci.shape[1] // 2], loci.shape[1] // 2)
        batches = np.array_split(loci, 1 + len(loci) // BATCH_SIZE)
        return np.concatenate([self._read_bases(batch) for batch in batches])

    def _read_bases(self, loci: np.ndarray) -> np.ndarray:
        contig, position, is_inside = self._split_loci(loci)
        codes = encode_bytes(self._text[self._compute_byte_offsets(contig, position)])
        codes[~is_inside] = UNKNOWN_BASE
        self._mapped.madvise(mmap.MADV_DONTNEED)
        return codes

    def get_gc_fraction(self, loci: np.ndarray, *, bins: int = 3) -> np.ndarray:
        """Return the GC fraction of `bins` × 128 bp around `loci`, as `Genome` does."""
        contig, position, is_inside = self._split_loci(loci)
        centre_bins = (self._index[contig, 0] + position) // GC_BIN_WIDTH
        max_bin = len(self._gc_cache) - 1
        first_bins = np.clip(centre_bins - bins // 2, 0, max(0, max_bin - bins))
        is_new = (self._gc_cache[first_bins] == _NOT_COUNTED) | (
            self._gc_cache[np.minimum(first_bins + bins, max_bin)] == _NOT_COUNTED
        )
        self._prefetch(loci[is_new], (bins // 2 + 2) * GC_BIN_WIDTH)
        fractions = np.empty(len(loci))
        for start in range(0, len(loci), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            windows = np.minimum(first_bins[rows, None] + np.arange(bins + 1), max_bin)
            _count_gc(self._text, _BYTE_WEIGHTS, self._index, windows.ravel(), self._gc_cache)
            self._mapped.madvise(mmap.MADV_DONTNEED)
            values = self._gc_cache[windows]
            # As in the packed genome, an N directly after the window also makes it unknown.
            is_known = (values[:, :-1].max(axis=1) < _HAS_UNKNOWN) & is_inside[rows]
            is_known &= values[:, -1] != _STARTS_UNKNOWN
            gc_counts = values[:, :-1].sum(axis=1, dtype=int) - bins
            fractions[rows] = np.where(is_known, gc_counts / (bins * GC_BIN_WIDTH), np.nan)
        return fractions


#: A source of bases and GC content.
ReferenceSequence = Genome | IndexedFasta


def open_sequence(fasta: PathLike) -> ReferenceSequence:
    """Open `fasta` in place if it is plain and has a valid index, and otherwise pack it."""
    if not Path(f"{fasta}.fai").is_file():
        return load_genome(fasta)
    rows = [line.split("\t") for _, line in iterate_lines(f"{fasta}.fai") if line]
    is_valid = all(len(row) == 5 and all(n.isdigit() and int(n) for n in row[1:]) for row in rows)
    if not (rows and is_valid and Path(fasta).stat().st_size):
        return load_genome(fasta)
    for name, length, *_ in rows:
        validate_contig_length(name, int(length), source=fasta)
    with Path(fasta).open("rb") as handle:
        mapped = mmap.mmap(handle.fileno(), 0, access=mmap.ACCESS_READ)
    # Reading ahead of each access would read the whole file.
    mapped.madvise(mmap.MADV_RANDOM)
    index = np.array([row[1:] for row in rows], np.int64)
    indexed = IndexedFasta(mapped, [row[0] for row in rows], index)
    return indexed if indexed.fits_index() else load_genome(fasta)


def open_genome(paths: list[str]) -> ReferenceSequence | None:
    """Open a rule's genome input `paths`: a packed genome (.arrays), a FASTA file, or none."""
    if not paths:
        return None
    return Genome(paths[0]) if paths[0].endswith(".arrays") else open_sequence(paths[0])
