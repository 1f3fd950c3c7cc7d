"""Motif matrices in the text formats of MEME, JASPAR, HOMER, HOCOMOCO, TRANSFAC and CIS-BP."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.text import PathLike, iterate_lines

MAX_MOTIF_WIDTH = 41
_MAX_MOTIFS = 50_000
_MAX_LINES = 100 * _MAX_MOTIFS
_DETECTION_LINE_COUNT = 30
# MEME's default for a matrix without `nsites`.
_DEFAULT_SITE_COUNT = 20
# A pseudocount for every position, so that no base has probability 0.
_PSEUDOCOUNT = 1.0
# Positions' totals are equal up to rounding, except that edge positions may lack some sites.
_ROUNDED_TOTAL_RATIO = 1.02
_MAX_TOTAL_RATIO = 1.5
_FORMAT_HINT = "Give DNA motifs as MEME, JASPAR, HOMER, HOCOMOCO, TRANSFAC or CIS-BP text"
_BASE_LABEL = re.compile(r"[ACGT](?![A-Z])", re.IGNORECASE)
_ROW_PUNCTUATION = str.maketrans("[]|:", "    ")
_TRANSFAC_START = re.compile(r"(?:P[0O]|Pos)\s+A\s+C\s+G\s+T$|XX$|//$")

Line = tuple[int, str]


@dataclass(frozen=True)
class MotifMatrix:
    """Each position's `probabilities` of A, C, G and T, estimated from `sites` sequences.

    `name` identifies it, and `label` is its second name, usually the factor's, or empty.
    """

    name: str
    label: str
    probabilities: np.ndarray
    sites: float

    @property
    def width(self) -> int:
        """The number of positions."""
        return len(self.probabilities)

    def get_smoothed(self) -> np.ndarray:
        """Return the probabilities with a pseudocount, for scoring sequence."""
        return (self.probabilities * self.sites + _PSEUDOCOUNT / 4) / (self.sites + _PSEUDOCOUNT)


@dataclass
class _Record:
    """A motif as parsed. Without a `site_count`, the totals of its positions give one."""

    names: list[str]
    line_number: int
    rows: list[list[float]] = field(default_factory=list)
    base_labels: str = ""
    site_count: float | None = None
    width: int | None = None


Parser = Callable[[list[Line], PathLike], list[_Record]]


def is_motif_file(path: PathLike) -> bool:
    """Test whether the file at `path` starts as a motif format does, and so is no BED file."""
    return _choose_parser(path) is not None


def read_motifs(path: PathLike) -> list[MotifMatrix]:
    """Return the count or probability matrices at `path`, whose content gives its format.

    Raises:
        InputError: The file is malformed, or exceeds the limit of 50,000 motifs.
    """
    parse = _choose_parser(path)
    if parse is None:
        raise InputError(path, "this is not a file of motif matrices", _FORMAT_HINT)
    records = parse(list(_iterate_content_lines(path)), path)
    if len(records) > _MAX_MOTIFS:
        raise InputError(path, f"it holds over {_MAX_MOTIFS:,} motifs", "Give a smaller library")
    if not records:
        raise InputError(path, "it holds no motif", _FORMAT_HINT)
    return [_build_matrix(record, number, path) for number, record in enumerate(records, 1)]


def _iterate_content_lines(path: PathLike) -> Iterator[Line]:
    for number, line in iterate_lines(path):
        if number > _MAX_LINES:
            raise InputError(path, f"it has over {_MAX_LINES:,} lines", "Give a smaller library")
        if line.strip() and not line.startswith("#"):
            yield number, line.strip()


def _choose_parser(path: PathLike) -> Parser | None:
    lines = [line for _, line in islice(_iterate_content_lines(path), _DETECTION_LINE_COUNT)]
    if any(line.startswith(("MEME version", "MOTIF ")) for line in lines):
        return _parse_meme
    if any(map(_TRANSFAC_START.match, lines)):
        return _parse_transfac
    if lines and (re.match(r">|A\s*[\[|:]", lines[0]) or _is_bare_matrix(lines)):
        return _parse_plain
    return None


def _is_bare_matrix(lines: list[str]) -> bool:
    """Tell a matrix without a header from BED on numbered contigs, by its constant totals."""
    rows = [line.split() for line in lines]
    if [row[0] for row in rows] == list("ACGT"):
        rows = [row[1:] for row in rows]
    try:
        values = np.array(rows, float)
    except ValueError:
        return False
    if values.shape[1] < 3 or (values[:, 1] < values[:, 2]).all():
        return False
    return min(_compute_total_ratio(values), _compute_total_ratio(values.T)) < _MAX_TOTAL_RATIO


def _compute_total_ratio(values: np.ndarray) -> float:
    """Compute the largest over the smallest row total; infinite unless there are four columns."""
    totals = values.sum(axis=1)
    return totals.max() / totals.min() if values.shape[1] == 4 and totals.min() > 0 else np.inf


def _parse_numbers(cells: list[str], path: PathLike, line_number: int) -> list[float]:
    try:
        return [float(cell) for cell in cells]
    except ValueError:
        cause = "this line is no row of a matrix, as it is not all numbers"
        raise InputError(path, cause, _FORMAT_HINT, line_number) from None


def _parse_meme(lines: list[Line], path: PathLike) -> list[_Record]:
    records: list[_Record] = []
    in_matrix = False
    for number, line in lines:
        if line.startswith("MOTIF"):
            # MEME's own report follows the names with parameters, such as "width = 19".
            names = re.split(r"\swidth\s*=", line)[0].split()[1:]
            records.append(_Record(names, number))
            in_matrix = False
        elif line.startswith("letter-probability matrix") and records:
            parameters = dict(re.findall(r"\b(w|nsites)\s*=\s*(\d{1,15}(?:\.\d*)?)", line))
            records[-1].site_count = float(parameters.get("nsites", 0)) or _DEFAULT_SITE_COUNT
            records[-1].width = int(float(parameters["w"])) if "w" in parameters else None
            in_matrix = True
        elif in_matrix and re.match(r"-?[\d.]", line):
            records[-1].rows.append(_parse_numbers(line.split(), path, number))
        else:
            in_matrix = False
    return records


def _parse_transfac(lines: list[Line], path: PathLike) -> list[_Record]:
    """Parse numbered rows under tagged lines. CIS-BP's tables differ only in their tags."""
    records: list[_Record] = []
    tags: dict[str, str] = {}
    rows: list[list[float]] = []
    start = 0
    for number, line in chain(lines, [(0, "//")]):
        tag, *cells = line.split()
        if tag.isdecimal():
            # TRANSFAC ends a row with its consensus letter.
            has_consensus = bool(cells) and cells[-1].isalpha()
            rows.append(_parse_numbers(cells[:-1] if has_consensus else cells, path, number))
            start = start or number
            continue
        if rows and tag in ("//", "AC", "TF"):
            name_tags = ("AC", "ID", "DE", "Motif", "NA", "TF Name")
            names = [tags[key] for key in name_tags if tags.get(key)]
            label = tags.get("NA") or tags.get("TF Name") or tags.get("ID", "")
            names = names and [names[0].split()[0], *([label] if label != names[0] else [])]
            records.append(_Record(names, start, rows))
            rows, start = [], 0
        if tag in ("//", "AC") or (tag == "TF" and cells[:1] != ["Name"]):
            tags = {}
        if tag == "TF" and cells[:1] == ["Name"]:
            tag, cells = "TF Name", cells[1:]
        tags[tag] = " ".join(cells)
    return records


def _parse_plain(lines: list[Line], path: PathLike) -> list[_Record]:
    """Parse matrices under optional `>` headers, with a row for each base or each position."""
    records: list[_Record] = []
    for number, line in lines:
        if line.startswith(">"):
            records.append(_Record(_parse_header(line[1:]), number))
            continue
        if not records:
            records.append(_Record([], number))
        if _BASE_LABEL.match(line):
            records[-1].base_labels += line[0].upper()
            line = line[1:]
        cells = line.translate(_ROW_PUNCTUATION).split()
        records[-1].rows.append(_parse_numbers(cells, path, number))
    for record in records:
        record.rows = _orient_by_position(record, path).tolist()
    return records


def _parse_header(header: str) -> list[str]:
    cells = header.split("\t")
    # HOMER gives the consensus, the name and a score threshold.
    if len(cells) > 2 and re.fullmatch("[ACGTRYKMSWBDHVN]+", cells[0]):
        return ["_".join(cells[1].split())]
    return header.split()


def _orient_by_position(record: _Record, path: PathLike) -> np.ndarray:
    """Return a record's values with a row for each position and a column for each base."""
    cause = "a matrix needs four rows of one length, or four columns: A, C, G and T"
    if len({len(row) for row in record.rows}) == 1 and record.rows[0]:
        values = np.array(record.rows)
        if record.base_labels:
            if len(values) == 4 and sorted(record.base_labels) == list("ACGT"):
                return values[np.argsort(list(record.base_labels))].T
        elif values.shape == (4, 4):
            ratios = _compute_total_ratio(values), _compute_total_ratio(values.T)
            if max(ratios) > _ROUNDED_TOTAL_RATIO or np.array_equal(values, values.T):
                return values if ratios[0] < ratios[1] else values.T
            cause = "in this 4 × 4 matrix either rows or columns could be A, C, G and T"
        elif 4 in values.shape:
            return values if values.shape[1] == 4 else values.T
    raise InputError(path, cause, _FORMAT_HINT, record.line_number)


def _build_matrix(record: _Record, number: int, path: PathLike) -> MotifMatrix:
    name = record.names[0] if record.names else f"matrix_{number}"
    cause = ""
    if not record.rows or any(len(row) != 4 for row in record.rows):
        cause = "has no matrix with a number for each of A, C, G and T"
    elif record.width not in (None, len(record.rows)):
        cause = f"should have {record.width} positions, and has {len(record.rows)}"
    elif any(min(row) < 0 for row in record.rows):
        cause = "has negative numbers, as log-odds do, where counts or probabilities are needed"
    elif not all(0 < sum(row) < np.inf for row in record.rows):
        cause = "has a position with only zeros, or with no finite total"
    if cause:
        raise InputError(path, f"motif {name} {cause}", _FORMAT_HINT, record.line_number)
    counts = np.array(record.rows)
    totals = counts.sum(axis=1, keepdims=True)
    site_count = record.site_count or float(np.median(totals))
    # Probabilities sum to 1 whatever the number of sites.
    if not record.site_count and site_count < _MAX_TOTAL_RATIO:
        site_count = _DEFAULT_SITE_COUNT
    return MotifMatrix(name, " ".join(record.names[1:]).strip(), counts / totals, site_count)


def format_meme(matrices: Sequence[MotifMatrix], background: np.ndarray) -> str:
    """Format `matrices` as minimal MEME text, with `background` frequencies of A, C, G and T."""
    frequencies = " ".join(
        f"{base} {value:.3f}" for base, value in zip("ACGT", background, strict=True)
    )
    lines = ["MEME version 4", "", "ALPHABET= ACGT", "", "strands: + -", ""]
    lines += ["Background letter frequencies", frequencies]
    for matrix in matrices:
        lines += ["", f"MOTIF {matrix.name} {'_'.join(matrix.label.split())}".rstrip()]
        parameters = f"alength= 4 w= {matrix.width} nsites= {max(1, round(matrix.sites))} E= 0"
        lines.append(f"letter-probability matrix: {parameters}")
        lines += [" ".join(f"{value:.6f}" for value in row) for row in matrix.probabilities]
    return "\n".join(lines) + "\n"
