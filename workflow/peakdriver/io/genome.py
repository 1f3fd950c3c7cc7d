"""A FASTA file, packed once to two bits a base, so that any base can be looked up at once.

The packing is written here because no library does the job. pysam and pyfaidx fetch one interval
for each call, need an index beside the user's file, and cannot seek in plain gzip; the models look
up millions of scattered bases in one array operation.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numba
import numpy as np
from numba.extending import register_jitable

from peakdriver.errors import InputError
from peakdriver.io.contigs import (
    MAX_CONTIGS,
    Contigs,
    contig_of,
    position_of,
    to_locus,
    validate_contig_length,
)
from peakdriver.io.store.arrays import read_arrays, write_arrays
from peakdriver.io.text import PathLike, iterate_lines, open_binary

UNKNOWN_BASE = 4
# Code 5 is white space.
_INVALID = 6
_CODES = np.full(256, _INVALID, np.uint8)
for _code, _letters in enumerate(["Aa", "Cc", "Gg", "TtUu", "NRYKMSWBDHVXnrykmswbdhvx", " \t\r\n"]):
    _CODES[list(_letters.encode())] = _code
_CHUNK_BYTES = 4 << 20
# The lowest bit of each of eight bytes.
_LOW_BITS = np.uint64(0x0101_0101_0101_0101)
GC_BIN_WIDTH = 128


def encode_bases(sequence: str) -> np.ndarray:
    """Return the codes of `sequence`: 0 to 3 for A, C, G and T, and otherwise `UNKNOWN_BASE`."""
    return encode_bytes(np.frombuffer(sequence.encode(), np.uint8))


def encode_bytes(text: np.ndarray) -> np.ndarray:
    """Return the codes, as `encode_bases` gives them, of an array `text` of ASCII bytes."""
    return np.minimum(_CODES[text], UNKNOWN_BASE)


def _iterate_chunks(path: PathLike) -> Iterator[str | np.ndarray]:
    """Yield each contig's name, and then its sequence as chunks of raw text."""
    with open_binary(path) as handle:
        while chunk := handle.read(_CHUNK_BYTES) + handle.readline(1 << 16):
            text, start = np.frombuffer(chunk, np.uint8), 0
            while (header_offset := chunk.find(b">", start)) >= 0:
                yield text[start:header_offset]
                start = chunk.find(b"\n", header_offset) + 1 or len(chunk)
                yield "".join(chunk[header_offset + 1 : start].decode(errors="replace").split()[:1])
            yield text[start:]


@register_jitable
def _encode_octet(text: np.ndarray, offset: np.uint64) -> tuple[np.uint64, np.uint64]:
    """Return 16 bits of codes for the eight bytes at `offset`, and a mask of those not in ACGT."""
    letters = np.uint64(0)
    for index in range(8):
        letters |= np.uint64(text[offset + np.uint64(index)]) << np.uint64(8 * index)
    # In the ASCII codes of A, C, G and T, in either case, bits 1 to 3 determine the base's code.
    codes = letters >> np.uint64(1) ^ letters >> np.uint64(2)
    low, high = codes & _LOW_BITS, codes >> np.uint64(1) & _LOW_BITS
    # A is 65, C is 65 + 2, G is 65 + 6 and T is 65 + 2 + 6 + 11.
    expected = np.uint64(65) * _LOW_BITS + np.uint64(2) * low + np.uint64(6) * high
    expected += np.uint64(11) * (low & high)
    codes &= np.uint64(3) * _LOW_BITS
    codes = (codes | codes >> np.uint64(6)) & np.uint64(0x000F_000F_000F_000F)
    codes = (codes | codes >> np.uint64(12)) & np.uint64(0x0000_00FF_0000_00FF)
    codes = (codes | codes >> np.uint64(24)) & np.uint64(0xFFFF)
    return codes, letters & np.uint64(0xDF) * _LOW_BITS ^ expected


@numba.njit(cache=True, nogil=True)
def _pack_bases(
    text: np.ndarray, codes: np.ndarray, packed: np.ndarray, count: int, unknown: bool
) -> tuple[int, np.ndarray]:
    """Append text to `count` packed bases. Returns the new count, or -1, and the N-run edges."""
    edges = []
    words = packed.view(np.uint16)
    word, text_offset = np.uint64(words[count >> 3]), 0
    while text_offset < len(text):
        # Eight known bases fill a word, whatever part of one is left over from before.
        while not unknown and text_offset + 8 <= len(text):
            octet, mismatches = _encode_octet(text, np.uint64(text_offset))
            if mismatches:
                break
            word |= octet << np.uint64((count & 7) * 2)
            words[np.uint64(count >> 3)] = word
            word, count, text_offset = word >> np.uint64(16), count + 8, text_offset + 8
        # The rest of the line, or of eight bytes.
        for _ in range(min(8, len(text) - text_offset)):
            code, text_offset = codes[text[np.uint64(text_offset)]], text_offset + 1
            if code == _INVALID:
                return -1, np.zeros(0, np.int64)
            if code > UNKNOWN_BASE:
                break
            if (code == UNKNOWN_BASE) != unknown:
                unknown = not unknown
                edges.append(count)
            word |= np.uint64(code & 3) << np.uint64((count & 7) * 2)
            words[np.uint64(count >> 3)] = word
            count += 1
            if count & 7 == 0:
                word = np.uint64(0)
    words[count >> 3] = word
    return count, np.array(edges, np.int64)


def pack_genome(fasta: PathLike, path: PathLike) -> None:
    """Pack a FASTA file to two bits a base.

    Args:
        fasta: A plain or gzipped file, which needs no index.
        path: The output, for `Genome`.

    Raises:
        InputError: The file is not DNA, repeats a contig name, or exceeds a size limit.
    """
    names: list[str] = []
    starts, edges = [], [np.zeros(0, np.int64)]
    # Even, and enough for a plain file. Untouched pages take no memory, and a resize is slow.
    capacity = _CHUNK_BYTES + (Path(fasta).stat().st_size // 8 * 2 if Path(fasta).is_file() else 0)
    packed, count, unknown = np.zeros(capacity, np.uint8), 0, False
    for item in _iterate_chunks(fasta):
        if isinstance(item, str):
            names.append(item)
            starts.append(count)
            if len(names) > MAX_CONTIGS:
                raise InputError(fasta, f"it has over {MAX_CONTIGS:,} contigs", "Drop the shortest")
            continue
        if (count + len(item)) // 4 + GC_BIN_WIDTH > len(packed):
            packed.resize(len(packed) + 4 * _CHUNK_BYTES, refcheck=False)
        count, new_edges = _pack_bases(item, _CODES, packed, count, unknown)
        if count < 0 or (count and not names):
            location = f" in {names[-1]}" if names else ""
            raise InputError(
                fasta,
                f"it holds text that is not DNA sequence{location}",
                "Give the genome as FASTA: a '>name' line, then that contig's bases",
            )
        if names:
            validate_contig_length(names[-1], count - starts[-1], source=fasta)
        edges.append(new_edges)
        unknown ^= bool(len(new_edges) % 2)
    lengths = np.diff([*starts, count])
    if not count:
        raise InputError(fasta, "it has no sequence", "Check that it is the genome")
    name, duplicate_count = Counter(names).most_common(1)[0]
    if duplicate_count > 1:
        raise InputError(fasta, f"{duplicate_count} contigs are named {name}", "Keep one of them")
    write_arrays(
        Contigs(names, lengths).to_arrays()
        | {
            "unknown_edges": np.concatenate(edges),
            "packed": packed[: (count // GC_BIN_WIDTH + 1) * GC_BIN_WIDTH // 4],
        },
        path,
    )


def load_genome(fasta: PathLike) -> "Genome":
    """Return the genome of the file `fasta`, packed for this process alone."""
    # The packed file stays readable through its memory map once its directory is gone.
    with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
        pack_genome(fasta, Path(directory, "genome.arrays"))
        return Genome(Path(directory, "genome.arrays"))


def read_contigs(path: PathLike) -> Contigs:
    """Return the contigs of the packed genome or FASTA index (.fai) at `path`."""
    if not str(path).endswith(".fai"):
        return Genome(path).contigs
    rows = [line.split("\t") for _, line in iterate_lines(path) if line]
    if not all(len(row) > 1 and row[1].isdigit() for row in rows):
        raise InputError(path, "this is not a FASTA index", "Delete it, or run `samtools faidx`")
    for name, length, *_ in rows:
        validate_contig_length(name, int(length), source=path)
    return Contigs([row[0] for row in rows], np.array([int(row[1]) for row in rows]))


class Genome:
    """The bases of a genome from `pack_genome`."""

    def __init__(self, path: PathLike) -> None:
        arrays = read_arrays(path)
        self.contigs = Contigs.from_arrays(arrays)
        self._starts = np.cumsum(self.contigs.lengths) - self.contigs.lengths
        self._packed, self._unknown_edges = arrays["packed"], arrays["unknown_edges"]

    def _compute_offsets(self, loci: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        contig, position = contig_of(loci), position_of(loci)
        index = np.clip(contig, 0, len(self.contigs) - 1)
        is_known = (contig == index) & (position >= 0) & (position < self.contigs.lengths[index])
        offset = np.where(is_known, self._starts[index] + position, 0)
        is_known &= np.searchsorted(self._unknown_edges, offset, "right") & 1 == 0
        return offset, is_known

    def get_bases(self, loci: np.ndarray) -> np.ndarray:
        """Return the base code at each of `loci`, an array of any shape.

        Codes are 0 to 3 for A, C, G and T, and `UNKNOWN_BASE` for N or a locus outside its contig.
        """
        flat = np.asarray(loci, np.int64).reshape(-1)
        codes = np.empty(len(flat), np.uint8)
        for start in range(0, len(flat), 1 << 16):
            part = slice(start, start + (1 << 16))
            offset, is_known = self._compute_offsets(flat[part])
            codes[part] = np.where(
                is_known, self._packed[offset >> 2] >> (offset & 3) * 2 & 3, UNKNOWN_BASE
            )
        return codes.reshape(np.shape(loci))

    def find_gaps(self, *, min_length: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the sorted start and end loci of the runs of at least `min_length` N."""
        # A run may continue from one contig into the next, or to the end of the genome.
        edges = np.union1d(self._unknown_edges, [*self._starts, self.contigs.lengths.sum()])
        starts, lengths = edges[:-1], np.diff(edges)
        is_gap = (np.searchsorted(self._unknown_edges, starts, "right") % 2 == 1) & (
            lengths >= min_length
        )
        contig = np.searchsorted(self._starts, starts[is_gap], "right") - 1
        loci = to_locus(contig, starts[is_gap] - self._starts[contig])
        return loci, loci + lengths[is_gap]

    def get_gc_fraction(self, loci: np.ndarray, *, bins: int = 3) -> np.ndarray:
        """Return the GC fraction of `bins` × 128 bp around each of `loci`; NaN where that has N."""
        offset, is_known = self._compute_offsets(loci)
        words = self._packed.view(np.uint64).reshape(-1, GC_BIN_WIDTH // 32)
        first_bin = np.clip(offset // GC_BIN_WIDTH - bins // 2, 0, max(0, len(words) - bins))
        before, after = np.searchsorted(
            self._unknown_edges,
            [first_bin * GC_BIN_WIDTH, (first_bin + bins) * GC_BIN_WIDTH],
            "right",
        )
        gc_count = np.zeros(len(loci))
        for step in range(min(bins, len(words))):
            word = words[first_bin + step]
            # C and G are the codes whose two bits differ.
            gc_count += np.bitwise_count((word ^ word >> 1) & 0x5555555555555555).sum(axis=1)
        return np.where(is_known & (before == after), gc_count / (bins * GC_BIN_WIDTH), np.nan)
