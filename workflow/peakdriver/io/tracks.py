"""Scores along the genome, from bigWig or from a table such as CADD's, looked up at loci."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as compute
import pybigtools
import pysam

from peakdriver.errors import InputError, suggest_name
from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.bed import (
    Layout,
    iterate_records,
    parse_interval_columns,
    parse_position,
    to_labels,
)
from peakdriver.io.contigs import Contigs, contig_of, position_of, to_locus
from peakdriver.io.delimited import is_comment_line, split_cells
from peakdriver.io.tables import find_column, find_separator, to_numbers
from peakdriver.io.text import PathLike, build_truncation_error, check_file, iterate_lines

_BIGWIG_MAGIC = b"\x26\xfc\x8f\x88"
_MIN_TRAILING_MAGIC_VERSION = 4
_BASES = pa.array(list("ACGT"))
_MAX_QUERY_LENGTH = 1 << 20
MAX_UNINDEXED_ROWS = 200_000_000


class Track:
    """A bigWig file, or a delimited table in one of three forms.

    The forms are `chrom start end score` (0-based), `chrom position score` and
    `chrom position ref alt ... score` (1-based). `column` picks a score by its header name; the
    default is the last in a table of alleles, and otherwise the first. A table with a tabix index
    is read only where needed; one without is held in memory.
    """

    def __init__(self, path: PathLike, contigs: Contigs, *, column: str | None = None) -> None:
        check_file(path)
        with Path(path).open("rb") as handle:
            is_bigwig = handle.read(4) == _BIGWIG_MAGIC
        self._source = _BigWig(path, contigs) if is_bigwig else _Table(path, contigs, column)

    def get_values(self, loci: np.ndarray, alts: np.ndarray | None = None) -> np.ndarray:
        """Scores at `loci`, with NaN where there is none.

        `alts` holds plus-strand base codes, a row for each locus, and gives the result its shape.
        Without it, a table of alleles gives the highest score at each locus.
        """
        distinct, inverse = np.unique(loci, return_inverse=True)
        scores = self._source.get_scores(distinct)
        if alts is None:
            return np.fmax.reduce(scores, axis=1)[inverse]
        return np.broadcast_to(scores, (len(scores), 4))[inverse[:, None], alts]


def _map_contig_names(path: PathLike, names: list[str], contigs: Contigs) -> dict[int, str]:
    index = contigs.get_index(names)
    if not (index >= 0).any():
        raise InputError(path, "none of its contigs is in the genome", "Use files from one genome")
    return dict(zip(index.tolist(), names, strict=True))


def _iterate_queries(
    loci: np.ndarray, names: dict[int, str], gap: int
) -> Iterator[tuple[slice, str, int, int]]:
    """Sorted loci in runs that one query can fetch: the run, its contig, start and end."""
    breaks = (np.diff(loci) > gap) | (np.diff(loci // _MAX_QUERY_LENGTH) > 0)
    edges = [0, *np.flatnonzero(breaks) + 1, len(loci)] if len(loci) else []
    for start_index, end_index in pairwise(edges):
        if name := names.get(contig_of(loci[start_index])):
            start, end = position_of(loci[[start_index, end_index - 1]]).tolist()
            yield slice(start_index, end_index), name, start, end + 1


@contextmanager
def _translate_read_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except (pybigtools.BBIReadError, OSError):
        raise build_truncation_error(path) from None


class _BigWig:
    def __init__(self, path: PathLike, contigs: Contigs) -> None:
        with Path(path).open("rb") as handle:
            version = int.from_bytes(handle.read(6)[4:], "little")
            handle.seek(-4, 2)
            if version >= _MIN_TRAILING_MAGIC_VERSION and handle.read() != _BIGWIG_MAGIC:
                raise build_truncation_error(path)
        self.path = path
        with _translate_read_errors(path):
            self.file = pybigtools.open(Path(path).open("rb"))  # noqa: SIM115
            lengths = self.file.chroms()
        file_contigs = Contigs(list(lengths), np.array(list(lengths.values())))
        contigs.validate_same_build(file_contigs, source="reference.fasta", other_source=path)
        self.names = _map_contig_names(path, file_contigs.names, contigs)

    def get_scores(self, loci: np.ndarray) -> np.ndarray:
        scores = np.full((len(loci), 1), np.nan, np.float32)
        for run, name, start, end in _iterate_queries(loci, self.names, gap=5000):
            with _translate_read_errors(self.path):
                values = self.file.values(name, start, end, fillna=None)
            scores[run, 0] = values[position_of(loci[run]) - start]
        return scores


@dataclass
class _Rows:
    start: np.ndarray
    end: np.ndarray
    alt: np.ndarray
    score: np.ndarray


class _Table:
    def __init__(self, path: PathLike, contigs: Contigs, column: str | None) -> None:
        self.path, self.contigs = path, contigs
        header: list[str] = []
        for number, line in islice(iterate_lines(path), 1000):
            separator = find_separator(line)
            cells = split_cells(line, separator) if line else []
            start, end = (*map(parse_position, cells[1:3]), None, None)[:2]
            if not is_comment_line(line) and len(cells) > 2 and start is not None:
                self.layout = Layout(number - 1, separator, cells)
                break
            header = cells
        else:
            raise InputError(
                path,
                "this is neither bigWig nor a table of positions and scores",
                "Give tab-separated rows of contig, start, end and score",
            )
        self.width = len(cells)
        self.by_allele = self.width > 4 and all(cell.isalpha() for cell in cells[2:4])
        self.has_end = self.width > 3 and end is not None and end > start
        if column is not None:
            if (name := find_column(header, column)) is None:
                raise InputError(path, f"it has no column {column}", suggest_name(column, header))
            self.column = header.index(name)
        elif self.has_end:
            # BED has a name where bedGraph has its score.
            has_name = self.width > 4 and pd.isna(pd.to_numeric(cells[3], errors="coerce"))
            self.column = 4 if has_name else 3
        else:
            self.column = self.width - 1 if self.by_allele else 2
        self.keep = sorted({0, 1, 2, self.column} | ({3} if self.by_allele else set()))

        indexes = [f"{path}{end}" for end in (".tbi", ".csi") if Path(f"{path}{end}").exists()]
        self.index = pysam.TabixFile(str(path), index=indexes[0]) if indexes else None
        if self.index is None:
            self.rows = self._read_all_rows()
            self.max_ends = np.maximum.accumulate(self.rows.end)
        else:
            self.names = _map_contig_names(path, self.index.contigs, contigs)

    def _parse_rows(self, lines: np.ndarray, cells: dict[int, pa.Array]) -> _Rows:
        start, end = parse_interval_columns(
            self.path, lines, cells[1], cells[2 if self.has_end else 1]
        )
        if not self.has_end:
            start = start - 1
        names, name_indexes = to_labels(cells[0])
        contig = self.contigs.get_index(names)[name_indexes]
        text = pd.DataFrame({"score": cells[self.column].to_pandas().array}, lines)
        text.attrs = {"path": str(self.path), "separator": self.layout.separator}
        score = to_numbers(text, "score", allow_missing=True).to_numpy(np.float32)
        alt, keep = np.zeros(len(lines), np.int8), contig >= 0
        if self.by_allele:
            alt = compute.index_in(cells[3], _BASES).fill_null(-1).to_numpy().astype(np.int8)
            keep &= (alt >= 0) & compute.is_in(cells[2], _BASES).to_numpy(zero_copy_only=False)
        return _Rows(
            *(a[keep] for a in (to_locus(contig, start), to_locus(contig, end), alt, score))
        )

    def _read_all_rows(self) -> _Rows:
        parts, count = [], 0
        for lines, cells in iterate_records(self.path, self.layout, self.keep):
            parts.append(vars(self._parse_rows(lines, cells)).values())
            if (count := count + len(lines)) > MAX_UNINDEXED_ROWS:
                raise InputError(self.path, "it is too large to hold", "Index it with tabix")
        rows = _Rows(*map(np.concatenate, zip(*parts, strict=True)))
        if not len(rows.start):
            _map_contig_names(self.path, [], self.contigs)
        order = np.argsort(rows.start, kind="stable")
        return _Rows(*(values[order] for values in vars(rows).values()))

    def _fetch_rows(self, loci: np.ndarray) -> _Rows:
        assert self.index is not None
        lines = [
            line
            for _, name, start, end in _iterate_queries(loci, self.names, gap=200)
            for line in self.index.fetch(name, start, end)
        ]
        split = compute.split_pattern(pa.array(lines, pa.string()), "\t")
        cells = {column: compute.list_element(split, column) for column in self.keep}
        return self._parse_rows(np.zeros(len(lines), int), cells)

    def get_scores(self, loci: np.ndarray) -> np.ndarray:
        scores = np.full((len(loci), 4 if self.by_allele else 1), np.nan, np.float32)
        for start_index in range(0, len(loci), 100_000):
            part = loci[start_index : start_index + 100_000]
            rows = self._select_overlapping(part) if self.index is None else self._fetch_rows(part)
            low, high = np.searchsorted(part, [rows.start, rows.end])
            row, locus_index = expand_ranges(low, high - low)
            np.fmax.at(scores, (start_index + locus_index, rows.alt[row]), rows.score[row])
        return scores

    def _select_overlapping(self, loci: np.ndarray) -> _Rows:
        start_index = np.searchsorted(self.max_ends, loci[0], "right")
        end_index = np.searchsorted(self.rows.start, loci[-1], "right")
        return _Rows(*(values[start_index:end_index] for values in vars(self.rows).values()))
