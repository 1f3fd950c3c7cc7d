"""Read reads from BED and tagAlign, and fragments from both forms of BEDPE."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as compute

from peakdriver.errors import InputError
from peakdriver.io.alignments.mates import pair_mates
from peakdriver.io.alignments.reads import (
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
from peakdriver.io.alignments.spellings import merge_spellings
from peakdriver.io.bed import find_layout, iterate_records, parse_interval_columns, to_labels
from peakdriver.io.contigs import MAX_CONTIGS, to_locus
from peakdriver.io.text import PathLike

# In bytes. Arrow reads many blocks ahead, so larger ones take hundreds of megabytes.
BLOCK_SIZE = 1 << 20
_STRANDS = {"+": PLUS, "-": MINUS, "−": MINUS}
# Columns, from 0: of BED, and of bedtools' BEDPE.
_NAME, _SCORE, _STRAND = 3, 4, 5
_MATE_CONTIG, _MATE_START, _MATE_END, _PAIR_SCORE, _FIRST_STRAND, _MATE_STRAND = 3, 4, 5, 7, 8, 9
# Even trimmed reads mostly keep their full length; no one length holds this fraction of fragments.
_MIN_FULL_LENGTH_FRACTION = 0.1
_MAX_READ_LENGTH = 160
# Aligners give unique alignments a mapping quality in this range. tagAlign's scores are 1000, and
# counts of mismatches are lower.
_UNIQUE_MAPQ = range(20, 256)
# One such value is shared by at least this fraction of the reads, unlike any high duplicate count.
_MIN_MODAL_MAPQ_FRACTION = 0.05
# Single-cell fragments have a cell barcode for a name, and their duplicate count for a score.
_CELL_BARCODE = re.compile(r"(?<![A-Za-z])[ACGT]{8,}(-\d+)?$")


def _has_fragment_lengths(length_counts: np.ndarray) -> bool:
    """Whether records, counted by length, are whole fragments and not reads."""
    total = length_counts.sum()
    if (
        length_counts.max() > total / 2
        or length_counts.max() - 1 >= _MIN_FULL_LENGTH_FRACTION * total
    ):
        return False
    return bool(length_counts[_MAX_READ_LENGTH:].sum() > 0.01 * total)


def _are_mapping_qualities(score_counts: np.ndarray) -> bool:
    """Test a histogram of scores, whose last bin counts those over 255."""
    modal_count = score_counts[_UNIQUE_MAPQ].max()
    return not score_counts[-1] and modal_count > _MIN_MODAL_MAPQ_FRACTION * score_counts.sum()


def _read_scores(cells: pa.Array) -> np.ndarray:
    """Whole scores, and -1 for anything else."""
    labels, rows = to_labels(cells)
    return np.array([int(s) if re.fullmatch("[0-9]{1,9}", s) else -1 for s in labels], int)[rows]


def read_bed_reads(path: PathLike, *, min_mapq: int) -> Reads:
    """Read six-column reads, whole fragments, or bedtools' pairs of mates.

    Args:
        path: A BED, tagAlign or BEDPE file.
        min_mapq: The minimum score, which applies only if scores are mapping qualities.
    """
    file_layout = find_layout(path)
    if file_layout is None:
        raise InputError(path, "the file holds no reads", "Copy or make it again")
    first_cells = file_layout.cells
    has_mate_columns = len(first_cells) > _MATE_END and all(
        cell.lstrip("-").isdigit() for cell in first_cells[4:6]
    )
    is_stranded = len(first_cells) > _STRAND and first_cells[_STRAND] in _STRANDS
    numbered = is_stranded and first_cells[_NAME].endswith(("/1", "/2"))
    columns, score = [0, 1, 2], None
    if has_mate_columns:
        columns += [_MATE_CONTIG, _MATE_START, _MATE_END]
        if len(first_cells) > _MATE_STRAND:
            columns, score = [*columns, _PAIR_SCORE, _FIRST_STRAND, _MATE_STRAND], _PAIR_SCORE
    elif is_stranded:
        columns, score = [*columns, _SCORE, _STRAND], _SCORE
        if numbered:
            columns.append(_NAME)

    contig_indexes_by_name: dict[str, int] = {}

    def index_contigs(cells: pa.Array) -> np.ndarray:
        names, rows = to_labels(cells)
        indexes = [
            -1
            if name == "."
            else contig_indexes_by_name.setdefault(name, len(contig_indexes_by_name))
            for name in names
        ]
        if len(contig_indexes_by_name) > MAX_CONTIGS:
            raise InputError(path, f"it has over {MAX_CONTIGS:,} contigs", "Drop the shortest")
        return np.array(indexes, np.int64)[rows]

    buffer, removed = ReadBuffer(), Counter[str]()
    length_counts = np.zeros(MAX_FRAGMENT_LENGTH + 2, np.int64)
    is_single_end, score_counts = is_stranded, np.zeros(_UNIQUE_MAPQ.stop + 1, np.int64)
    for lines, cells in iterate_records(path, file_layout, sorted(columns), BLOCK_SIZE):
        contig = index_contigs(cells[0])
        start, end = parse_interval_columns(path, lines, cells[1], cells[2], unplaced=contig < 0)
        length_counts += np.bincount(
            np.clip(end - start, 0, MAX_FRAGMENT_LENGTH + 1), minlength=len(length_counts)
        )
        if is_stranded and not buffer.count:
            # Chromap gives whole fragments a strand. The first batch decides for the file.
            is_single_end = numbered or not _has_fragment_lengths(length_counts)
        is_usable = contig >= 0
        if has_mate_columns:
            mate_contig = index_contigs(cells[_MATE_CONTIG])
            mate_span = parse_interval_columns(
                path, lines, cells[_MATE_START], cells[_MATE_END], unplaced=mate_contig < 0
            )
            start, end = _join_mates((start, end), mate_span, cells)
            is_usable &= contig == mate_contig
        if is_single_end:
            layout = _read_strands(path, lines, cells[_STRAND])
            start = np.where(layout == MINUS, np.maximum(start, end - 1), start)
        else:
            layout = end - start
            is_usable &= (layout >= MIN_FRAGMENT_LENGTH) & (layout <= MAX_FRAGMENT_LENGTH)
        codes = encode_layout(layout, 0)
        if _FIRST_STRAND in cells:
            codes[_parse_strands(cells[_FIRST_STRAND]) == MINUS] |= READ1_REVERSE
        if numbered:
            is_second_mate = compute.cast(compute.ends_with(cells[_NAME], "/2"), pa.uint8())
            codes[np.from_dlpack(is_second_mate) > 0] |= SPARE_MATE
        if score is not None:
            scores = _read_scores(cells[score])
            codes[(scores >= 0) & (scores < min_mapq)] |= LOW_MAPQ
            bins = np.minimum(scores[scores >= 0], _UNIQUE_MAPQ.stop)
            score_counts += np.bincount(bins, minlength=len(score_counts))
        removed["unmapped" if is_single_end else UNPAIRED] += int((~is_usable).sum())
        buffer.append(to_locus(contig, start)[is_usable], codes[is_usable])

    # Arrow's allocator would keep tens of megabytes for later batches.
    pa.default_memory_pool().release_unused()

    # Two mates are one fragment; counted twice, they would look like a small site.
    if is_single_end and not pair_mates(buffer, path, numbered=numbered):
        removed[SECOND_MATES] = buffer.drop(SPARE_MATE)
    is_single_cell = (
        not (is_single_end or has_mate_columns)
        and is_stranded
        and _CELL_BARCODE.search(first_cells[_NAME])
    )
    if _are_mapping_qualities(score_counts) and not is_single_cell:
        removed["below min_mapq"] = buffer.drop(LOW_MAPQ)
    buffer.untag(LOW_MAPQ)
    is_reads = is_single_end or has_mate_columns
    named_as_fragments = re.search("bedpe|frag", Path(path).name.lower())
    if not (is_reads or is_stranded or named_as_fragments or _has_fragment_lengths(length_counts)):
        raise InputError(
            path,
            "the records have the lengths of reads, but no strand",
            "Give reads a strand in column 6, or name a file of whole fragments *.bedpe",
        )
    read_length = int(length_counts.argmax()) if is_reads else 0
    contigs = merge_spellings(list(contig_indexes_by_name), buffer.loci[: buffer.count], path)
    return buffer.finish(path, contigs, read_length=read_length, removed=dict(removed))


def _parse_strands(cells: pa.Array) -> np.ndarray:
    labels, rows = to_labels(cells)
    return np.array([_STRANDS.get(label, -1) for label in labels], np.int64)[rows]


def _read_strands(path: PathLike, lines: np.ndarray, cells: pa.Array) -> np.ndarray:
    layout = _parse_strands(cells)
    if (layout < 0).any():
        row = int(layout.argmin())
        raise InputError(
            path,
            f"the strand is {cells[row].as_py().strip()!r}",
            "Give every read + or - in column 6; if the file stops here, copy it again",
            int(lines[row]),
        )
    return layout


def _join_mates(
    span: tuple[np.ndarray, np.ndarray],
    mate_span: tuple[np.ndarray, np.ndarray],
    cells: dict[int, pa.Array],
) -> tuple[np.ndarray, np.ndarray]:
    """Fragments from one mate's 5′ end to the other's; empty where the mates do not face."""
    start, end = np.minimum(span[0], mate_span[0]), np.maximum(span[1], mate_span[1])
    if _FIRST_STRAND not in cells:
        return start, end
    strand, mate_strand = _parse_strands(cells[_FIRST_STRAND]), _parse_strands(cells[_MATE_STRAND])
    has_strands, is_forward = (strand >= 0) & (mate_strand >= 0), strand == PLUS
    start = np.where(has_strands, np.where(is_forward, span[0], mate_span[0]), start)
    end = np.where(has_strands, np.where(is_forward, mate_span[1], span[1]), end)
    return start, np.where(has_strands & (strand == mate_strand), start, end)
