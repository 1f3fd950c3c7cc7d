"""Read a study's table of libraries: peakdriver's own, nf-core's or DiffBind's."""

from pathlib import Path

import numpy as np
import pandas as pd

from peakdriver.config.studies import LibraryRow
from peakdriver.errors import InputError
from peakdriver.io.tables import find_column, parse_numbers, read_table
from peakdriver.io.text import PathLike

# Far above any real study, and a bound on the number of jobs.
MAX_LIBRARY_COUNT = 2000
# Each column's names in peakdriver's, DiffBind's and nf-core's sheets, in order of preference.
_ALIASES = {
    "library": ("library", "SampleID"),
    "reads": ("reads", "bamReads", "bam", "fastq_1"),
    "control": ("bamControl", "control"),
    "spike_in_reads": ("spike_in_reads", "Spikein"),
    "size_factor": ("size_factor",),
}
# Columns of the other tools' sheets that describe files, and may differ between lanes.
_IGNORED_COLUMNS = ("fastq_2", "bai", "lane", "control_replicate", "Peaks", "PeakCaller")
# How R and spreadsheets write an empty cell.
_BLANK_CELLS = ("", "NA", "#N/A")


def read_library_table(table: PathLike | pd.DataFrame) -> dict[str, LibraryRow]:
    """Read a table of libraries. Rows with the same name are the lanes of one library.

    Args:
        table: A delimited file, or a DataFrame of the same columns.

    Returns:
        The libraries by name, in the table's order.

    Raises:
        InputError: A column is missing, a cell is invalid, or a library's lanes disagree.
    """
    if isinstance(table, pd.DataFrame):
        source = "libraries"
        text = table.rename(columns=str).astype("str").fillna("").set_axis(range(1, len(table) + 1))
    else:
        source, text = str(table), read_table(table, header=_ALIASES["reads"])
    text = _rename_columns(text.replace(_BLANK_CELLS, ""), source)
    for column in ("library", "reads"):
        if (is_blank := text[column] == "").any():
            raise InputError(source, f"{column} is blank", "Fill it in", is_blank.idxmax())
    if (is_fastq := text["reads"].str.contains(r"\.f(?:ast)?q(?:\.gz)?$", case=False)).any():
        hint = "Give the aligned BAM files, in a column named reads"
        raise InputError(source, "the reads are FASTQ files", hint, is_fastq.idxmax())
    if text["library"].nunique() > MAX_LIBRARY_COUNT:
        raise InputError(source, f"it has over {MAX_LIBRARY_COUNT:,} libraries", "Split the study")
    controls, is_control = _resolve_controls(text)
    text = text.assign(control=controls)[~is_control]
    antibody_column = find_column(text, "antibody")
    if antibody_column and len(antibodies := text[antibody_column].unique()) > 1:
        cause = f"it has several antibodies ({', '.join(map(repr, antibodies))})"
        raise InputError(source, cause, "Make one study for each, or rename the column")
    text = text.drop(columns=list(filter(None, (find_column(text, n) for n in _IGNORED_COLUMNS))))
    return {
        str(name): _merge_lanes(lanes, source)
        for name, lanes in text.groupby("library", sort=False)
    }


def _rename_columns(text: pd.DataFrame, source: str) -> pd.DataFrame:
    """Give the columns of `_ALIASES` their standard names, and add the absent ones as blank."""
    columns = {name: find_column(text, *aliases) for name, aliases in _ALIASES.items()}
    sample, replicate = find_column(text, "sample"), find_column(text, "replicate")
    if not columns["reads"] or not (columns["library"] or sample):
        cause = f"it has no column named {'library' if columns['reads'] else 'reads'}"
        raise InputError(source, cause, "Add it, or give nf-core's or DiffBind's sheet")
    standard = {name: text[column] if column else "" for name, column in columns.items()}
    if sample and not columns["library"]:
        # In nf-core's sheet a sample is a condition, and its replicates are the libraries.
        standard["library"] = text[sample] + ("_REP" + text[replicate] if replicate else "")
        if replicate and not find_column(text, "condition"):
            standard["condition"] = text[sample]
    return text.drop(columns=list(filter(None, columns.values()))).assign(**standard)


def _resolve_controls(text: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Return each row's control paths, and whether it is itself a control.

    A `control` cell is a path, or, as in nf-core's sheet, the library or sample of other rows.
    """
    sample, replicate = find_column(text, "sample"), find_column(text, "replicate")
    control_replicate = find_column(text, "control_replicate") or replicate
    paths, is_control = [], pd.Series(False, text.index)
    for row in text.to_dict("records"):
        is_named = text["library"] == row["control"]
        if sample and row["control"]:
            is_named |= text[sample] == row["control"]
        is_control |= is_named
        if (
            replicate
            and (is_paired := is_named & (text[replicate] == row[control_replicate])).any()
        ):
            is_named = is_paired
        paths.append(text["reads"][is_named].tolist() or [row["control"]])
    return pd.Series(paths, text.index, dtype=object), is_control


def _list_paths(cells: pd.Series) -> list[str]:
    return [
        str(Path(cell).expanduser()) if cell.startswith("~/") else cell for cell in cells if cell
    ]


def _merge_lanes(lanes: pd.DataFrame, source: str) -> LibraryRow:
    name, metadata = lanes["library"].iloc[0], {}
    for column in lanes.columns.drop(["library", "reads", "control", "spike_in_reads"]):
        values = lanes[column][lanes[column] != ""].drop_duplicates()
        if len(values) > 1:
            cause = f"the rows of library {name} differ in {column} ({', '.join(values)})"
            hint = "Rows with one name are lanes; give each replicate a name of its own"
            raise InputError(source, cause, hint, values.index[1])
        metadata[column] = "".join(values)
    size_factor = None
    if cell := metadata.pop("size_factor"):
        size_factor = float(parse_numbers(pd.Series([cell], dtype="str")).iloc[0])
        if not 0 < size_factor < np.inf:
            cause = f"the size_factor of {name} is {cell!r}"
            raise InputError(source, cause, "Make it a positive number", lanes.index[0])
    return LibraryRow(
        reads=_list_paths(lanes["reads"]),
        control=_list_paths(lanes["control"].explode().drop_duplicates()),
        spike_in_reads=_list_paths(lanes["spike_in_reads"]),
        size_factor=size_factor,
        metadata=metadata,
    )
