"""Workbooks, DataFrames and text in a spreadsheet's encodings, turned into UTF-8 tables."""

import codecs
import io
from typing import TypeAlias

import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.text import MemoryFile, PathLike, Source, open_binary, read_bytes

TableLike: TypeAlias = PathLike | pd.DataFrame

# How .xlsx and .ods (zip archives) and .xls files begin.
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def load_table(table: TableLike | MemoryFile) -> MemoryFile:
    """Return `table` as UTF-8 text in memory.

    It is a DataFrame, a workbook (of which the first sheet is read), or a text file in UTF-8,
    UTF-16 or Windows-1252.
    """
    if isinstance(table, MemoryFile):
        return table
    if isinstance(table, pd.DataFrame):
        labelled = any(table.index.names) or table.index.dtype.kind not in "iu"
        if labelled and not set(table.index.names) <= set(table.columns):
            table = table.reset_index(names=[name or "row_name" for name in table.index.names])
        return _serialize_table("the DataFrame", table, header=True)
    data = read_bytes(table)
    if data.startswith(_WORKBOOK_SIGNATURES):
        return _serialize_table(str(table), _read_workbook(table, data), header=False)
    # Imported here because only jobs that read a user's table need it.
    from bs4 import UnicodeDammit

    text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return MemoryFile(str(table), (text or "").encode())


def open_large_table(table: TableLike) -> Source:
    """Return `table` as `load_table` does, but leave on disk a file that can be streamed."""
    if isinstance(table, pd.DataFrame):
        return load_table(table)
    with open_binary(table) as handle:
        start = handle.read(4)
    if start.startswith((*_WORKBOOK_SIGNATURES, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return load_table(table)
    return table


def _read_workbook(path: PathLike, data: bytes) -> pd.DataFrame:
    from python_calamine import CalamineError

    try:
        return pd.read_excel(
            io.BytesIO(data), engine="calamine", header=None, dtype=object, na_filter=False
        )
    except CalamineError as error:
        raise InputError(
            path,
            f"this archive cannot be read as a workbook ({error})",
            "Unpack it, or save the sheet again as .xlsx or CSV",
        ) from None


def _serialize_table(name: str, table: pd.DataFrame, *, header: bool) -> MemoryFile:
    # pandas holds whole numbers as floats once one is missing; 12 must not become 12.0.
    text = table.to_csv(
        sep="\t",
        index=False,
        header=header,
        float_format=lambda number: str(number).removesuffix(".0"),
    )
    return MemoryFile(name, text.encode())
