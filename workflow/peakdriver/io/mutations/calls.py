"""Somatic calls from MAFs, five-column tables, VCFs and DataFrames, as one table."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.io.mutations.call_file import CallFile
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.io.mutations.identity import (
    name_tumours,
    validate_shards_joined,
    validate_variant_types_joined,
)
from peakdriver.io.mutations.maf import find_mutation_columns, read_maf
from peakdriver.io.mutations.vcf import is_vcf, read_vcf
from peakdriver.io.tables.spreadsheets import TableLike, open_large_table
from peakdriver.io.text import PathLike

# Enough records of a VCF to show its caller and sample columns without reading it all.
_CHECKED_RECORD_COUNT = 100


@dataclass
class Calls:
    """Every row of a cohort's mutation files, in order.

    Attributes:
        source: The name of the files, for error messages.
        rows: file, line, tumour, chrom, position (1-based), ref and alt as typed, `fate` (a
            `FilterStatus`), and the tumour's `alt_count` and `depth`, which are -1 if unknown.
        sequenced: The tumours that the files' headers list as sequenced, mutated or not.
        unfiltered: The files of raw Mutect2 calls whose tumours have no filtered file.
    """

    source: str
    rows: pd.DataFrame
    sequenced: list[str] = field(default_factory=list)
    unfiltered: list[str] = field(default_factory=list)


def read_calls(paths: TableLike | Sequence[TableLike], *, contigs: Contigs | None = None) -> Calls:
    """Read a cohort's mutations: a file or DataFrame, or a list of them in any mix of formats.

    A DataFrame has the columns of a mutation table, with positions from 1. VCF headers are
    checked against `contigs`. Files that do not identify their tumours raise `InputError`.

    Returns:
        Every row of `paths`, in order, with the filter status that its own columns give it.
    """
    tables = [paths] if isinstance(paths, str | os.PathLike | pd.DataFrame) else list(paths)
    if not tables:
        raise InputError("mutations", "no file was given", "Name a MAF or VCF file")
    files = [_read_file(table, contigs) for table in tables]
    names = name_tumours(files)
    common_directory = os.path.commonpath([Path(file.path).absolute().parent for file in files])
    labels = [str(Path(file.path).absolute().relative_to(common_directory)) for file in files]
    row_tables, unfiltered = [], []
    sequenced: list[str] = []
    is_superseded = _find_superseded(files, names)
    for file, file_names, label, superseded in zip(
        files, names, labels, is_superseded, strict=True
    ):
        file.rows = _encode_rows(file.rows, file_names, is_filtered=superseded)
        row_tables.append(file.rows)
        sequenced += file_names.values() if file.is_vcf else file.listed
        if file.unfiltered and not superseded:
            unfiltered.append(label)
    rows = pa.concat_tables(row_tables).to_pandas()
    codes, distinct_labels = pd.factorize(pd.Series(labels))
    codes = np.repeat(codes, list(map(len, row_tables)))
    rows.insert(0, "file", pd.Categorical.from_codes(codes, distinct_labels))
    source = files[0].path + (f" and {len(files) - 1} more" if len(files) > 1 else "")
    validate_variant_types_joined(
        source, rows, _count_allele_bases(rows["ref"]) != _count_allele_bases(rows["alt"])
    )
    if len(files) > 1:
        validate_shards_joined(source, rows)
    # Arrow would otherwise keep the text's memory, a gigabyte for 10 M rows, from NumPy.
    pa.default_memory_pool().release_unused()
    return Calls(source, rows, sequenced, unfiltered)


def check_mutation_file(path: PathLike) -> None:
    """Raise any InputError that the header and first records of the mutation file `path` give."""
    source = open_large_table(path)
    if is_vcf(source):
        read_vcf(source, max_lines=_CHECKED_RECORD_COUNT)
    else:
        find_mutation_columns(source)


def check_calls_filtered(paths: Sequence[PathLike]) -> None:
    """Raise `InputError` if the headers show that a tumour has only raw Mutect2 calls.

    `paths` are one cohort's files. Those that cannot be read are left to `check_mutation_file`.
    """
    files = []
    for path in paths:
        with suppress(InputError, OSError):
            if is_vcf(source := open_large_table(path)):
                files.append(read_vcf(source, max_lines=_CHECKED_RECORD_COUNT))
    if any(file.unfiltered for file in files):
        pairs = zip(files, _find_superseded(files, name_tumours(files)), strict=True)
        validate_filtered([file.path for file, skip in pairs if file.unfiltered and not skip])


def validate_filtered(unfiltered: Sequence[str]) -> None:
    """Raise `InputError` if there are any `unfiltered` files of raw Mutect2 calls."""
    if unfiltered:
        raise InputError(
            unfiltered[0] + (f" and {len(unfiltered) - 1} more" if len(unfiltered) > 1 else ""),
            "these are Mutect2's unfiltered calls, most of which are artefacts or germline",
            "Run FilterMutectCalls, and give its output",
        )


def _find_superseded(files: Sequence[CallFile], names: list[dict[str, str]]) -> list[bool]:
    """Return which files are raw Mutect2 calls that a pipeline left beside the filtered ones."""
    pairs = list(zip(files, names, strict=True))
    filtered_tumours = {
        name
        for file, file_names in pairs
        if file.is_vcf and not file.unfiltered
        for name in file_names.values()
    }
    return [
        file.unfiltered and filtered_tumours.issuperset(file_names.values())
        for file, file_names in pairs
    ]


def _read_file(table: TableLike, contigs: Contigs | None) -> CallFile:
    source = open_large_table(table)
    file = read_vcf(source) if is_vcf(source) else read_maf(source)
    if contigs is not None and file.contigs is not None:
        contigs.validate_same_build(file.contigs, source="reference.fasta", other_source=source)
    return file


def _encode_rows(rows: pa.Table, names: dict[str, str], *, is_filtered: bool) -> pa.Table:
    """Dictionary-encode the text columns of `rows`, and rename its tumours by `names`."""
    columns = {name: rows[name] for name in rows.column_names}
    for name in ("tumour", "chrom", "ref", "alt"):
        columns[name] = rows[name].dictionary_encode()
    if any(name_in_file != name for name_in_file, name in names.items()):
        renamed = [
            names.get(name_in_file, name_in_file) for name_in_file in rows["tumour"].to_pylist()
        ]
        columns["tumour"] = pa.array(renamed, pa.string()).dictionary_encode()
    if is_filtered:
        columns["fate"] = np.full(len(rows), FilterStatus.FILTERED, np.uint8)
    return pa.table(columns)


def _count_allele_bases(alleles: pd.Series) -> pd.Series:
    lengths = alleles.cat.categories.astype("str").str.strip("-").str.len().to_numpy(np.int32)
    return pd.Series(lengths[alleles.cat.codes], alleles.index)
