"""The tumour's calls in a somatic VCF or BCF file.

Text is split here, not by `pysam.VariantFile`, which gives no line numbers and rejects files that
users have: plain gzip, a byte-order mark, a blank line, no ##fileformat, or NA for a depth.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pysam

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.io.mutations.call_file import (
    NO_COUNTS,
    NOT_SOMATIC_STATUSES,
    PASSING_FILTERS,
    ROW_SCHEMA,
    SOMATIC_STATUSES,
    CallFile,
)
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.mutations.genotypes import (
    count_reads,
    is_allele_inherited,
    is_allele_present,
    parse_genotype,
)
from peakdriver.io.text import PathLike, Source, build_truncation_error, iterate_lines, open_binary

_CHROM, _POS, _ID, _REF, _ALT, _QUAL, _FILTER, _INFO, _FORMAT, _FIRST_SAMPLE = range(10)
_TUMOUR_COLUMNS = {"TUMOR", "TUMOUR"}
_NORMAL_COLUMNS = {"NORMAL", "CONTROL", "GERMLINE"}
# As Mutect2, MuTect, the VCF specification and MuSE write it.
_TUMOUR_NAME = re.compile(
    r"^##tumor_sample=(.+)|\btumor_sample_name=(\S+)|^##PEDIGREE=<(?:ID|Derived)=([^,>]+),Original="
    r'|^##TUMOU?R="?(?:Sample=)?([^,"]+)'
)
# Where a ##SAMPLE line of TCGA, Sanger's callers or GDC gives the name behind a column's label.
_NAME_FIELDS = ("SampleTCGABarcode", "SampleName", "NAME")
_NORMAL_NAME = re.compile(r"^##normal_sample=(.+)")
_ORIGINAL_NAME = re.compile(r"^##PEDIGREE=<.*Original=([^,>]+)")
_ALLELE_FILTERS = re.compile(r"(?:^|;)AS_FilterStatus=([^;]+)")
# SS is VarScan's, SomaticSniper's and TCGA's status, STATUS is VarDict's, NT is Strelka's normal.
_STATUS = re.compile(r"(?:^|;)(?:SS|STATUS|NT)=([^;]+)")
# Of two samples, the tumour has nearly all of the alleles that only one of them has.
_MIN_TUMOUR_FRACTION = 0.9
# Of the alleles that a normal has, hardly any are in no other sample.
_MIN_PRIVATE_FRACTION = 0.1
# What `bcftools merge` writes for a sample whose own file lacked the record.
_MISSING_SAMPLE_CHARACTERS = "./|:,"

Lines = Iterator[tuple[int, str]]


@dataclass(frozen=True)
class _Samples:
    """The name of the tumour in each of its columns, and the columns of matched normals."""

    tumours: dict[int, str]
    normals: list[int]


def is_vcf(path: Source) -> bool:
    """Return whether `path` is VCF or BCF, by its content."""
    if _is_bcf(path):
        return True
    for _, line in iterate_lines(path):
        if line.startswith(("##fileformat=VCF", "#CHROM\tPOS\tID\tREF\tALT\tQUAL")):
            return True
        if line.strip() and not line.startswith("#"):
            break
    return False


def read_vcf(path: Source, *, max_lines: int | None = None) -> CallFile:
    """Read a row for each record, alternate allele and tumour.

    Args:
        path: A VCF or BCF file. A BCF's line numbers are those of `bcftools view --no-version`.
        max_lines: The number of records to read; by default, all.

    Returns:
        The calls, each with its `FilterStatus`.
    """
    header_lines, columns, lines = _open_vcf(path)
    samples = _find_samples(path, header_lines, columns)
    # A file without samples is one tumour's.
    tumours = samples.tumours or {_CHROM: "TUMOR"}
    rows, filter_values = [], set()
    for line_number, cells in _iterate_records(path, islice(lines, max_lines), len(columns)):
        filter_values.add(cells[_FILTER])
        position = int(cells[_POS])
        for column, alt, status_code, counts in _classify_record(cells, samples):
            rows.append(
                (
                    line_number,
                    tumours[column],
                    cells[_CHROM],
                    position,
                    cells[_REF],
                    alt,
                    status_code,
                    *counts,
                )
            )
    has_warning = any(
        line.startswith("##filtering_status=Warning: unfiltered") for line in header_lines
    )
    # Before GATK 4.1, Mutect2 wrote no warning.
    is_raw = "##source=Mutect2" in header_lines and filter_values == {"."}
    return CallFile(
        str(path),
        pa.table(list(zip(*rows, strict=True)), schema=ROW_SCHEMA)
        if rows
        else ROW_SCHEMA.empty_table(),
        list(tumours.values()),
        contigs=_parse_contigs(header_lines),
        unfiltered=has_warning
        or (is_raw and not any("FilterMutectCalls" in line for line in header_lines)),
    )


def _is_bcf(path: Source) -> bool:
    with open_binary(path) as handle:
        return handle.read(4) == b"BCF\2"


def _iterate_bcf_lines(path: PathLike) -> Lines:
    pysam.set_verbosity(0)
    try:
        with pysam.VariantFile(str(path)) as file:
            records = (str(record).rstrip("\n") for record in file)
            yield from enumerate(chain(str(file.header).splitlines(), records), 1)
    except (OSError, ValueError):
        raise build_truncation_error(path) from None


def _open_vcf(path: Source) -> tuple[list[str], list[str], Lines]:
    """Return the ## lines, the names of the columns, and the lines that follow."""
    lines = _iterate_bcf_lines(str(path)) if _is_bcf(path) else iterate_lines(path)
    header_lines = []
    for _, line in lines:
        if line.startswith("#CHROM"):
            break
        header_lines.append(line.rstrip())
    else:
        raise InputError(path, "it has no #CHROM line", "Give a whole VCF file, with its header")
    columns = line.rstrip().split("\t")
    if len(columns) <= _INFO:
        raise InputError(path, "its columns are not separated by tabs", "Export the VCF again")
    return header_lines, columns, lines


def _iterate_records(
    path: Source, lines: Lines, column_count: int
) -> Iterator[tuple[int, list[str]]]:
    for line_number, line in lines:
        if not line.strip() or line.startswith("#"):
            continue
        cells = line.rstrip(" ").split("\t")
        if len(cells) < column_count:
            raise build_truncation_error(path, line_number)
        if not (cells[_POS].isdecimal() and len(cells[_POS]) < 11):
            raise InputError(
                path, f"{cells[_POS]!r} is no position", "Export the VCF again", line_number
            )
        yield line_number, cells


def _find_header_names(header_lines: list[str], pattern: re.Pattern[str]) -> list[str]:
    names = [
        match[match.lastindex or 0] for line in header_lines if (match := pattern.search(line))
    ]
    return list(dict.fromkeys(name for name in names if name != "."))


def _find_samples(path: Source, header_lines: list[str], columns: list[str]) -> _Samples:
    samples = range(_FIRST_SAMPLE, len(columns))
    tumour_names, normal_names = (
        _find_header_names(header_lines, _TUMOUR_NAME),
        _find_header_names(header_lines, _NORMAL_NAME),
    )
    # A primary tumour is the original of its relapse, but is itself derived from the normal.
    normal_names += [
        name
        for name in _find_header_names(header_lines, _ORIGINAL_NAME)
        if name not in tumour_names
    ]
    normals = [
        i for i in samples if columns[i] in normal_names or columns[i].upper() in _NORMAL_COLUMNS
    ]
    tumours = [
        i for i in samples if columns[i] in tumour_names or columns[i].upper() in _TUMOUR_COLUMNS
    ]
    if not tumours and (normals or len(samples) == 1):
        tumours = [i for i in samples if i not in normals]
    elif not tumours and len(samples) == 2:
        _, private_counts = _count_alleles_by_column(path)
        min_count = _MIN_TUMOUR_FRACTION * private_counts.total()
        tumours = [column for column, count in private_counts.items() if count >= min_count]
    elif tumours and len(samples) > 2:
        unlabelled = sorted(set(samples).difference(tumours, normals))
        inferred = _infer_tumour_columns(path, columns, unlabelled)
        tumours = sorted(tumours + inferred)
        normals += [column for column in unlabelled if column not in inferred]
    if samples and not tumours:
        examples = ", ".join(columns[_FIRST_SAMPLE:][:5])
        raise InputError(
            path,
            f"nothing says which of its samples ({examples}) is the tumour",
            "Add a header line '##tumor_sample=NAME' for each tumour",
        )
    if len(samples) == 2 and len(tumours) == 1:
        normals = [i for i in samples if i not in tumours]
    names = {i: _get_sample_name(header_lines, columns[i]) for i in tumours}
    tumour_names = [name for name in tumour_names if name.upper() not in _TUMOUR_COLUMNS]
    if tumour_names and len(tumours) == 1 and names[tumours[0]].upper() in _TUMOUR_COLUMNS:
        names[tumours[0]] = tumour_names[0]
    return _Samples(names, normals)


def _get_sample_name(header_lines: list[str], column: str) -> str:
    """Return the name that a ##SAMPLE line gives to `column`, or else `column`."""
    for line in header_lines:
        if line.startswith(f"##SAMPLE=<ID={column},"):
            fields = dict(re.findall(r'(\w+)="?([^,>"]+)', line))
            for key in _NAME_FIELDS:
                if fields.get(key, ".") != ".":
                    return fields[key]
    return column


def _select_present(cells: list[str], columns: Iterable[int]) -> list[int]:
    """Return those of the sample `columns` that have any value in this record."""
    return [column for column in columns if cells[column].strip(_MISSING_SAMPLE_CHARACTERS)]


def _count_alleles_by_column(path: Source) -> tuple[Counter[int], Counter[int]]:
    """Count each sample's passing alleles, and those of them that no other sample has."""
    _, columns, lines = _open_vcf(path)
    allele_counts, private_counts = Counter[int](), Counter[int]()
    for _, cells in _iterate_records(path, lines, len(columns)):
        if cells[_FILTER].lower() not in PASSING_FILTERS or "," in cells[_ALT]:
            continue
        carriers = []
        for column in _select_present(cells, range(_FIRST_SAMPLE, len(columns))):
            sample = parse_genotype(cells[_FORMAT], cells[column])
            counts = count_reads(sample, cells[_REF : _ALT + 1], 1)
            # A normal's GT stands, since it may have a few reads from tumour cells.
            if counts[0] != 0 and ("GT" not in sample or is_allele_inherited(sample, 1, counts)):
                carriers.append(column)
        allele_counts.update(carriers)
        if len(carriers) == 1:
            private_counts.update(carriers)
    return allele_counts, private_counts


def _infer_tumour_columns(path: Source, columns: list[str], unlabelled: list[int]) -> list[int]:
    """Return the tumours among the columns that the header omits, as after `bcftools merge`.

    A tumour has private alleles, and a normal has no passing allele.
    """
    if not unlabelled:
        return []
    allele_counts, private_counts = _count_alleles_by_column(path)
    carriers = [column for column in unlabelled if allele_counts[column]]
    if ambiguous := [
        columns[column]
        for column in carriers
        if private_counts[column] < _MIN_PRIVATE_FRACTION * allele_counts[column]
    ]:
        raise InputError(
            path,
            f"its header does not label {len(ambiguous)} of its sample columns "
            f"({', '.join(ambiguous[:5])}), and their genotypes fit both a tumour and a normal",
            "Add a header line '##tumor_sample=NAME' or '##normal_sample=NAME' for each",
        )
    return carriers


def _passes_filters(cells: list[str], allele: int, alt_allele_count: int) -> bool:
    if cells[_FILTER].lower() not in PASSING_FILTERS:
        return False
    # Mutect2 passes a record if any of its alleles passes.
    if alt_allele_count > 1 and (match := _ALLELE_FILTERS.search(cells[_INFO])):
        statuses = match[1].split("|")
        return len(statuses) != alt_allele_count or statuses[allele - 1] in ("SITE", "PASS", ".")
    return True


def _classify_record(
    cells: list[str], samples: _Samples
) -> Iterator[tuple[int, str, int, tuple[int, int]]]:
    """Yield the column, ALT, `FilterStatus` and read counts of each allele in each tumour."""
    alleles = [cells[_REF], *cells[_ALT].split(",")]
    is_single_tumour = len(samples.tumours) <= 1
    columns = list(samples.tumours) or [_CHROM]
    if not is_single_tumour:
        columns = _select_present(cells, columns) or columns[:1]
    # Nearly every normal is homozygous reference, and need not be parsed.
    normals = [
        parse_genotype(cells[_FORMAT], cells[column])
        for column in _select_present(cells, samples.normals)
        if not cells[column].startswith("0/0")
    ]
    info_status = _STATUS.search(cells[_INFO])
    # A record's status applies to one allele and tumour only if there are no others.
    is_specific = is_single_tumour and len(alleles) == 2
    for allele, alt in enumerate(alleles[1:], 1):
        if not _passes_filters(cells, allele, len(alleles) - 1):
            yield from ((column, alt, int(FilterStatus.FILTERED), NO_COUNTS) for column in columns)
            continue
        is_inherited = any(
            is_allele_inherited(normal, allele, count_reads(normal, alleles, allele))
            for normal in normals
        )
        for column in columns:
            tumour = parse_genotype(cells[_FORMAT], cells[column]) if samples.tumours else {}
            counts = count_reads(tumour, alleles, allele)
            status = (info_status[1] if info_status else tumour.get("SS", "")).lower()
            # MuTect's column order varies between the shards of a run, but its status holds.
            if status == "0" and any(normal.get("SS") == "2" for normal in normals):
                status, counts = "2", NO_COUNTS
            if status in NOT_SOMATIC_STATUSES:
                status_code = FilterStatus.NOT_SOMATIC
            elif is_specific and status in SOMATIC_STATUSES:
                status_code = FilterStatus.USED
            elif not is_allele_present(tumour, allele, counts, default=is_single_tumour):
                is_marked = is_specific and "SOMATIC" in cells[_INFO].split(";")
                status_code = FilterStatus.USED if is_marked else FilterStatus.NOT_IN_TUMOUR
            else:
                status_code = FilterStatus.NOT_SOMATIC if is_inherited else FilterStatus.USED
            yield column, alt, int(status_code), counts


def _parse_contigs(header_lines: list[str]) -> Contigs:
    lengths = {
        name[1]: int(length[1])
        for line in header_lines
        if line.startswith("##contig=")
        and (name := re.search(r"[<,]ID=([^,>]+)", line))
        and (length := re.search(r"[<,]length=(\d{1,12})", line))
    }
    return Contigs(list(lengths), np.array(list(lengths.values()), np.int64))
