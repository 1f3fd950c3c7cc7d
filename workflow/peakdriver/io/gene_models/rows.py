"""Stream the rows of GTF and GFF3 files, and extract their attributes."""

from collections.abc import Iterator

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from peakdriver.io.delimited import iterate_rows
from peakdriver.io.text import PathLike

COLUMNS = ["chrom", "source", "feature", "start", "end", "score", "strand", "phase", "attributes"]
FORMAT_HINT = "Give the GTF or GFF3 file of GENCODE or Ensembl for the build of reference.fasta."


def read_rows(path: PathLike) -> Iterator[pa.RecordBatch]:
    """Yield the rows at `path` in batches of the text `COLUMNS` and their `line` numbers."""
    width = len(COLUMNS)
    for lines, cells in iterate_rows(path, skip=0, separator="\t", width=width, keep=range(width)):
        rows = pa.record_batch([*cells, lines], [*COLUMNS, "line"])
        yield rows.filter(pc.invert(pc.starts_with(rows["chrom"], "#")))


def read_attribute(rows: pa.RecordBatch, *keys: str) -> pd.Series:
    """Return, for each of `rows`, the first of `keys` that it has, in GTF's or GFF3's syntax."""
    values = pa.nulls(len(rows), pa.string())
    for key in keys:
        if values.null_count:
            pattern = rf'(?:^|;) *(?:{key})(?:=| +"?)(?P<value>[^";]+)'
            matches = pc.extract_regex(rows["attributes"], pattern)
            values = pc.coalesce(values, pc.struct_field(matches, "value"))
    return pd.Series(pc.utf8_trim_whitespace(values), dtype="str")
