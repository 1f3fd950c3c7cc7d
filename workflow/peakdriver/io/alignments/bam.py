"""Read the positions of reads from BAM, SAM and CRAM.

Only a record's fixed fields and CIGAR are needed, so they are picked straight from libdeflate's
output, which is about three times faster than pysam, since that builds a record for each. htslib
turns SAM and CRAM into uncompressed BAM on a pipe, so one set of rules serves all three.
"""

import logging
import os
import struct
import subprocess
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import IO

import deflate
import numba
import numpy as np
from numba.extending import register_jitable

from peakdriver.errors import InputError
from peakdriver.io.alignments.reads import (
    FLAGGED,
    LOW_MAPQ,
    MAX_FRAGMENT_LENGTH,
    MIN_FRAGMENT_LENGTH,
    MINUS,
    PLUS,
    READ1_REVERSE,
    SECOND_MATES,
    SPARE_MATE,
    UNPAIRED,
    Reads,
    encode_layout,
)
from peakdriver.io.alignments.sorting import ReadBuffer
from peakdriver.io.contigs import CONTIG_BITS, MAX_CONTIGS, Contigs
from peakdriver.io.text import PathLike, build_truncation_error, is_bgzf

_PAIRED, _UNMAPPED, _MATE_UNMAPPED, _REVERSE, _MATE_REVERSE = 0x1, 0x4, 0x8, 0x10, 0x20
_FIRST, _LAST = 0x40, 0x80
_SECONDARY, _FAILED, _DUPLICATE, _SUPPLEMENTARY = 0x100, 0x200, 0x400, 0x800
# The CIGAR operations M, D, N, = and X, by their numbers.
_CONSUMES_REFERENCE = 1 << 0 | 1 << 2 | 1 << 3 | 1 << 7 | 1 << 8
# Where a record's fixed fields begin, in bytes (SAM specification, section 4.2).
_CONTIG_OFFSET = 4
_START_OFFSET = 8
_NAME_LENGTH_OFFSET = 12
_MAPQ_OFFSET = 13
_CIGAR_COUNT_AND_FLAG_OFFSET = 16
_READ_LENGTH_OFFSET = 20
_MATE_CONTIG_OFFSET = 24
_MATE_START_OFFSET = 28
_TLEN_OFFSET = 32
_FIXED_BYTES = 36
_FILTERS = [
    "unmapped",
    "secondary or supplementary",
    "failing the platform's checks",
    SECOND_MATES,
    UNPAIRED,
]
# Indexes into `counters`: a count for each filter, then statistics of the records parsed so far.
_N_UNMAPPED, _N_SECONDARY, _N_FAILED, _N_MATES, _N_UNPAIRED = range(len(_FILTERS))
_MAX_MAPQ, _MATE_FLAGS, _BEYOND_END = range(len(_FILTERS), len(_FILTERS) + 3)
# Flags that have all been seen once a file is known to hold both mates of its pairs.
_BOTH_MATES = _FIRST | _LAST | _REVERSE
# htslib's bits for FLAG, RNAME, POS, MAPQ, CIGAR, RNEXT, PNEXT and TLEN. Without SEQ it neither
# decodes bases nor looks for a reference.
_REQUIRED_FIELDS = "required_fields=0x1fe"
_CONVERTER_SCRIPT = """
import sys, pysam
try:
    pysam.quickcheck("-u", sys.argv[1])
    pysam.view("-u", "--no-PG", *sys.argv[2:], sys.argv[1], catch_stdout=False)
except pysam.SamtoolsError as error:
    sys.exit(str(error).partition("stderr=")[2].replace("\\\\n", " ").strip("'\\" "))
"""


def _split_blocks(stream: IO[bytes], path: PathLike) -> Iterator[list[bytes]]:
    """Yield BGZF blocks, few enough at a time to stay in the processor's cache."""
    blocks = []
    while header := stream.read(18):
        if len(header) < 18 or not is_bgzf(header):
            raise build_truncation_error(path)
        size = max(18, int.from_bytes(header[16:], "little") + 1)
        blocks.append(header + stream.read(size - 18))
        if len(blocks) == 8:
            yield blocks
            blocks = []
    yield blocks


def _inflate_blocks(stream: IO[bytes], path: PathLike, threads: int) -> Iterator[list[bytearray]]:
    def inflate(blocks: list[bytes]) -> list[bytearray]:
        try:
            return [deflate.gzip_decompress(block) for block in blocks]
        except (deflate.DeflateError, ValueError):
            raise build_truncation_error(path) from None

    if threads == 1:
        yield from map(inflate, _split_blocks(stream, path))
        return
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[list[bytearray]]] = deque()
        for blocks in _split_blocks(stream, path):
            pending.append(pool.submit(inflate, blocks))
            if len(pending) > 4 * threads:
                yield pending.popleft().result()
        yield from map(Future.result, pending)


def _read_contigs(chunks: Iterator[list[bytearray]], path: PathLike) -> tuple[Contigs, bytearray]:
    """The header's contigs, and the bytes that were read beyond it."""
    data, offset = bytearray(), 0

    def read_bytes(size: int) -> bytearray:
        nonlocal offset
        while len(data) < offset + size:
            blocks = next(chunks, None)
            if blocks is None:
                raise build_truncation_error(path)
            data.extend(b"".join(blocks))
        offset += size
        return data[offset - size : offset]

    read_bytes(struct.unpack("<4xI", read_bytes(8))[0])
    (count,) = struct.unpack("<I", read_bytes(4))
    if count > MAX_CONTIGS:
        raise InputError(path, f"it has over {MAX_CONTIGS:,} contigs", "Drop the shortest")
    names, lengths = [], []
    for _ in range(count):
        entry = read_bytes(int.from_bytes(read_bytes(4), "little") + 4)
        names.append(entry[:-5].decode(errors="replace"))
        lengths.append(int.from_bytes(entry[-4:], "little"))
    return Contigs(names, np.array(lengths, np.int64)), data[offset:]


@register_jitable
def _read_int32(data: np.ndarray, offset: int) -> int:
    index = np.uint64(offset)
    low = np.uint32(data[index]) | np.uint32(data[index + np.uint64(1)]) << 8
    high = np.uint32(data[index + np.uint64(2)]) | np.uint32(data[index + np.uint64(3)]) << 8
    return np.int64(np.int32(low | high << 16))  # type: ignore[return-value]


@numba.njit(cache=True, nogil=True)
def _parse_records(
    data: np.ndarray,
    lengths: np.ndarray,
    min_mapq: int,
    counters: np.ndarray,
    span_counts: np.ndarray,
) -> tuple[int, np.ndarray, np.ndarray]:
    """Parse whole records. Returns the bytes used, or -1 for damage, and the reads."""
    loci = np.empty(len(data) // _FIXED_BYTES, np.int64)
    codes = np.empty(len(loci), np.uint16)
    next_offset, count = 0, 0
    while next_offset + _FIXED_BYTES <= len(data):
        record_offset = next_offset
        size = _read_int32(data, record_offset) + 4
        if record_offset + size > len(data):
            break
        next_offset += size
        contig = _read_int32(data, record_offset + _CONTIG_OFFSET)
        start = _read_int32(data, record_offset + _START_OFFSET)
        packed_fields = _read_int32(data, record_offset + _CIGAR_COUNT_AND_FLAG_OFFSET)
        flag, operation_count = packed_fields >> 16, packed_fields & 0xFFFF
        cigar = record_offset + _FIXED_BYTES + data[record_offset + _NAME_LENGTH_OFFSET]
        mapq = data[record_offset + _MAPQ_OFFSET]
        if cigar + 4 * operation_count > next_offset or contig >= len(lengths):
            return -1, loci[:0], codes[:0]
        if flag & _UNMAPPED or contig < 0 or start < 0:
            counters[_N_UNMAPPED] += 1
            continue
        if flag & (_SECONDARY | _SUPPLEMENTARY | _FAILED):
            counters[_N_SECONDARY if flag & (_SECONDARY | _SUPPLEMENTARY) else _N_FAILED] += 1
            continue
        span = 0 if operation_count else _read_int32(data, record_offset + _READ_LENGTH_OFFSET)
        for operation in range(operation_count):
            word = _read_int32(data, cigar + 4 * operation)
            if _CONSUMES_REFERENCE >> (word & 0xF) & 1:
                span += word >> 4 & 0xFFFFFFF
        span = max(span, 1)
        if start >= lengths[contig] > 0:
            counters[_BEYOND_END] = contig + 1
        tag = FLAGGED if flag & _DUPLICATE else 0
        if mapq < min_mapq:
            tag |= LOW_MAPQ
        if flag & _PAIRED:
            mate_start = _read_int32(data, record_offset + _MATE_START_OFFSET)
            template_length = abs(_read_int32(data, record_offset + _TLEN_OFFSET))
            is_inward = (flag & _REVERSE != 0) != (flag & _MATE_REVERSE != 0)
            if (
                flag & _MATE_UNMAPPED
                or _read_int32(data, record_offset + _MATE_CONTIG_OFFSET) != contig
                or not is_inward
            ):
                counters[_N_MATES if flag & _LAST else _N_UNPAIRED] += 1
                continue
            counters[_MATE_FLAGS] |= flag & _BOTH_MATES
            if flag & (_FIRST if flag & _REVERSE else _LAST):
                tag |= READ1_REVERSE
            # The reverse mate gives both ends of the fragment. Aligners disagree on TLEN, so the
            # forward mate is used only in a file that was filtered to one mate of each pair.
            if flag & _REVERSE:
                layout, start = start + span - mate_start, mate_start
            elif counters[_MATE_FLAGS] == _BOTH_MATES or not template_length:
                counters[_N_MATES] += 1
                continue
            else:
                layout = template_length if mate_start + span > start else 0
                tag |= SPARE_MATE
            if start < 0 or not MIN_FRAGMENT_LENGTH <= layout <= MAX_FRAGMENT_LENGTH:
                counters[_N_UNPAIRED] += 1
                continue
        elif flag & _REVERSE:
            layout, start = MINUS, start + span - 1
        else:
            layout = PLUS
        span_counts[min(span, len(span_counts) - 1)] += 1
        counters[_MAX_MAPQ] = max(counters[_MAX_MAPQ], mapq)
        loci[count] = (contig << CONTIG_BITS) + start
        codes[count] = encode_layout(layout, tag)
        count += 1
    return next_offset, loci[:count], codes[:count]


def _read_stream(stream: IO[bytes], path: PathLike, min_mapq: int, threads: int = 1) -> Reads:
    chunks = _inflate_blocks(stream, path, threads)
    contigs, after_header = _read_contigs(chunks, path)
    counters = np.zeros(_BEYOND_END + 1, np.int64)
    span_counts = np.zeros(MAX_FRAGMENT_LENGTH, np.int64)
    buffer, logged_count = ReadBuffer(), 0
    # One buffer serves all chunks, since allocating pages takes longer than filling them.
    window, remainder = np.empty((2, 0), np.uint8)
    for blocks in chain([[after_header]], chunks):
        size = len(remainder) + sum(map(len, blocks))
        if size > len(window):
            window = np.empty(2 * size, np.uint8)
        data = np.concatenate([remainder, *blocks], out=window[:size])
        parsed_bytes, loci, codes = _parse_records(
            data, contigs.lengths, min_mapq, counters, span_counts
        )
        if parsed_bytes < 0:
            raise build_truncation_error(path)
        buffer.append(loci, codes)
        remainder = data[parsed_bytes:].copy()
        if buffer.count - logged_count >= 20_000_000:
            logged_count = buffer.count
            logging.getLogger(__name__).info("%s: %d million reads", path, logged_count // 10**6)
    if len(remainder):
        raise build_truncation_error(path)
    if counters[_BEYOND_END]:
        raise InputError(
            path,
            f"reads lie beyond the end of {contigs.names[counters[_BEYOND_END] - 1]}",
            "Give the file the header of the genome that the reads were aligned to",
        )
    if counters[_MATE_FLAGS] == _BOTH_MATES:
        counters[_N_MATES] += buffer.drop(SPARE_MATE)
    removed = dict(zip(_FILTERS, counters.tolist(), strict=False))
    # MAPQ that is always 0 carries no information.
    removed["below min_mapq"] = buffer.drop(LOW_MAPQ) if counters[_MAX_MAPQ] else 0
    buffer.untag(LOW_MAPQ | SPARE_MATE)
    return buffer.finish(path, contigs, read_length=int(span_counts.argmax()), removed=removed)


def read_bam(path: PathLike, *, min_mapq: int, threads: int = 1) -> Reads:
    """Return the reads of the BAM file at `path` with `min_mapq`, inflating on `threads` cores."""
    with Path(path).open("rb", buffering=1 << 20) as stream:
        return _read_stream(stream, path, min_mapq, threads)


def read_through_htslib(path: PathLike, *, min_mapq: int, cram: bool) -> Reads:
    """Return the reads with `min_mapq` of SAM, or of `cram`, at `path`. No reference is fetched."""
    source, sink = os.pipe()
    options = ["-o", f"/dev/fd/{sink}"]
    if cram:
        options += ["--input-fmt-option", _REQUIRED_FIELDS]
    command = [sys.executable, "-c", _CONVERTER_SCRIPT, str(Path(path).absolute()), *options]
    environment = os.environ | {"REF_PATH": os.devnull, "REF_CACHE": os.devnull}
    with subprocess.Popen(
        command, pass_fds=[sink], env=environment, stderr=subprocess.PIPE
    ) as converter:
        os.close(sink)
        failure = None
        with os.fdopen(source, "rb", buffering=1 << 20) as stream:
            try:
                reads = _read_stream(stream, path, min_mapq)
            except InputError as error:
                failure = error
        error_text = converter.communicate()[1].decode(errors="replace").strip()
    if converter.returncode:
        raise InputError(
            path,
            f"the file is truncated, damaged or not aligned reads ({error_text[-200:]})",
            "Copy it again, with its header",
        )
    if failure:
        raise failure
    return reads
