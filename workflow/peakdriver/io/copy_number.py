"""Copy number, as SEG segments or as a matrix of discrete calls by gene and sample."""

from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as compute

from peakdriver.errors import InputError
from peakdriver.io.bed import parse_interval_columns
from peakdriver.io.column_names import normalise_column_name
from peakdriver.io.delimited import is_comment_line, split_cells
from peakdriver.io.tables import find_column, find_separator, is_missing, read_table, to_numbers
from peakdriver.io.tables.cells import parse_numbers
from peakdriver.io.tables.reading import MAX_LINES_BEFORE_HEADER, ROW_LABELS
from peakdriver.io.tables.spreadsheets import TableLike, open_large_table
from peakdriver.io.text import Source, iterate_lines

#: GISTIC2's codes of high-level events. 1 and -1 are gains and shallow deletions.
AMPLIFICATION = 2
DEEP_DELETION = -2
#: The code of a gene without a call in a sample.
NO_CALL = -128
#: Genes × samples, at one byte each.
MAX_CALL_COUNT = 1_000_000_000
# Bounds the memory of the text that is parsed at once.
_BATCH_CELL_COUNT = 2_000_000
# cBioPortal's studies also have -1.5, which it shows as a deep deletion.
_CODES = {-2: DEEP_DELETION, -1.5: DEEP_DELETION, -1: -1, 0: 0, 1: 1, 2: AMPLIFICATION}
_GENE_COLUMNS = ("Hugo_Symbol", "Gene Symbol", "gene", "gene_name", "symbol", ROW_LABELS)
_ANNOTATION_COLUMNS = ("Entrez_Gene_Id", "Locus ID", "Gene ID", "Cytoband")
# The names that IGV, DNAcopy, GDC, cBioPortal and CNVkit give the columns of a SEG file.
_SEGMENT_COLUMNS = {
    "chrom": ("Chromosome", "chrom", "chr"),
    "start": ("Start", "loc.start", "Start_Position", "startpos"),
    "end": ("End", "loc.end", "End_Position", "endpos"),
    "log2_ratio": ("Segment_Mean", "seg.mean", "log2", "log2_ratio", "Seg.CN"),
}
_SAMPLE_COLUMNS = ("Sample", "ID", "Sample_ID", "Tumor_Sample_Barcode", "GDC_Aliquot")
# Log2 ratios have a median near 0, linear ratios near 1, and absolute copy numbers near 2.
_MAX_MEDIAN_LOG2_RATIO = 0.7
_FORMAT_HINT = (
    "Give a SEG file with the columns Sample, Chromosome, Start, End and Segment_Mean, or "
    "cBioPortal's data_cna.txt"
)


class GeneCalls(NamedTuple):
    """`calls`, an int8 matrix of `genes` × `samples` with GISTIC2's codes or `NO_CALL`."""

    genes: list[str]
    samples: list[str]
    calls: np.ndarray


class _Header(NamedTuple):
    line_number: int
    separator: str
    names: list[str]
    is_segments: bool


def read_copy_number(table: TableLike) -> pd.DataFrame | GeneCalls:
    """Read a SEG file or a matrix of calls, as the header of `table` shows.

    Returns:
        The calls; or the segments' `sample`, `chrom`, `start`, `end` (0-based and half-open) and
        `log2_ratio`, indexed by line number.

    Raises:
        InputError: The file is malformed, or its values are on another scale.
    """
    source = open_large_table(table)
    header = _find_header(source)
    return _read_segments(source) if header.is_segments else _read_gene_calls(source, header)


def check_copy_number_file(path: str) -> None:
    """Raise `InputError` unless the file at `path` has the header of a copy-number format."""
    _find_header(open_large_table(path))


def _find_header(source: Source) -> _Header:
    for number, line in islice(iterate_lines(source), MAX_LINES_BEFORE_HEADER):
        separator = find_separator(line)
        names = [] if is_comment_line(line) else split_cells(line, separator)
        is_segments = all(find_column(names, *aliases) for aliases in _SEGMENT_COLUMNS.values())
        if is_segments or find_column(names[:3], *_GENE_COLUMNS):
            return _Header(number, separator, names, is_segments)
    raise InputError(source, "it has no header of segments or of genes' calls", _FORMAT_HINT)


def _read_segments(source: Source) -> pd.DataFrame:
    table = read_table(source, header=_SEGMENT_COLUMNS["log2_ratio"])
    names = {key: str(find_column(table, *aliases)) for key, aliases in _SEGMENT_COLUMNS.items()}
    sample_column = find_column(table, *_SAMPLE_COLUMNS) or table.columns[0]
    if sample_column in names.values():
        raise InputError(source, "its segments have no sample column", _FORMAT_HINT)
    edges = (
        pa.array(table[names[edge]].to_numpy(object), pa.string()) for edge in ("start", "end")
    )
    start, end = parse_interval_columns(str(source), table.index.to_numpy(), *edges)
    segments = pd.DataFrame(
        {
            "sample": table[sample_column],
            "chrom": table[names["chrom"]],
            "start": np.maximum(start - 1, 0),
            "end": end,
            "log2_ratio": to_numbers(table, names["log2_ratio"], allow_missing=True),
        }
    ).dropna(subset="log2_ratio")
    if segments.empty:
        raise InputError(source, "it has no segment with a value", _FORMAT_HINT)
    lengths = segments["end"] - segments["start"] + 1
    median = np.quantile(segments["log2_ratio"], 0.5, weights=lengths, method="inverted_cdf")
    if median > _MAX_MEDIAN_LOG2_RATIO:
        raise InputError(
            source,
            f"{names['log2_ratio']} has a median of {median:g}, so it is no log2 ratio",
            "Give log2(copy number / ploidy), and include the unaltered segments",
        )
    segments.attrs = {"path": str(source)}
    return segments


def _read_gene_calls(source: Source, header: _Header) -> GeneCalls:
    names = header.names
    gene_index = names.index(str(find_column(names[:3], *_GENE_COLUMNS)))
    annotation_keys = {"", *map(normalise_column_name, (*_GENE_COLUMNS, *_ANNOTATION_COLUMNS))}
    is_sample = np.array([normalise_column_name(name) not in annotation_keys for name in names])
    lines = (
        (number, line)
        for number, line in islice(iterate_lines(source), header.line_number, None)
        if not is_comment_line(line)
    )
    genes: list[str] = []
    batches = []
    while batch := list(islice(lines, 1 + _BATCH_CELL_COUNT // len(names))):
        numbers, texts = zip(*batch, strict=True)
        rows = compute.split_pattern(pa.array(texts), header.separator)
        widths = compute.list_value_length(rows).to_numpy()
        for row in np.flatnonzero(widths != len(names)):
            cause = f"this row has {widths[row]} cells where the header has {len(names)}"
            raise InputError(source, cause, "Copy or make the file again", numbers[row])
        cells = rows.flatten().dictionary_encode()
        labels = pd.Series(cells.dictionary, dtype="str").str.strip(' "')
        label_indexes = cells.indices.to_numpy().reshape(len(batch), -1)
        genes += labels.iloc[label_indexes[:, gene_index]].tolist()
        codes = parse_numbers(labels).map(_CODES).mask(is_missing(labels), NO_CALL).to_numpy(float)
        label_indexes = label_indexes[:, is_sample]
        for row, column in np.argwhere(np.isnan(codes)[label_indexes])[:1]:
            raise InputError(
                source,
                f"{labels[label_indexes[row, column]]!r} is not a discrete call from -2 to 2",
                "Give the thresholded calls (data_cna.txt), or the segments",
                numbers[row],
            )
        batches.append(np.nan_to_num(codes).astype(np.int8)[label_indexes])
        if len(genes) * len(names) > MAX_CALL_COUNT:
            cause = f"it has over {MAX_CALL_COUNT:,} calls"
            raise InputError(source, cause, "Keep the genes or the samples that you need")
    if not genes or not is_sample.any():
        raise InputError(source, "it has no calls", _FORMAT_HINT)
    symbols = pd.Series(genes)
    is_distinct = (~symbols.duplicated() & (symbols != "")).to_numpy()
    samples = np.array(names)[is_sample].tolist()
    return GeneCalls(symbols[is_distinct].tolist(), samples, np.concatenate(batches)[is_distinct])
