"""Elements that a BED file's name column defines."""

import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.bed.regions import convert_to_loci, read_bed
from peakdriver.io.contigs import Contigs
from peakdriver.io.text import PathLike

# Each element takes about 4 kB in the tests.
_MAX_ELEMENT_COUNT = 1_000_000
# In bp; every base is read.
_MAX_TOTAL_LENGTH = 1_000_000_000


def read_named_intervals(path: PathLike, contigs: Contigs) -> pd.DataFrame:
    """Read the BED file at `path` as loci on `contigs`.

    Returns:
        `name`, `start` and `end`, with the overlapping intervals of one name merged. An interval
        without a name is named by its coordinates.

    Raises:
        InputError: The file is of another genome, has no bases, or exceeds a size limit.
    """
    table = read_bed(path)
    names = table["name"].astype("str")
    coordinates = [table[column].astype("str") for column in ("chrom", "start", "end")]
    default_names = coordinates[0] + ":" + coordinates[1] + "-" + coordinates[2]
    table["name"] = names.mask(names.isin([".", ""]), default_names)
    table = convert_to_loci(table, contigs, against="reference.fasta")
    table = table[table["end"] > table["start"]].sort_values(["name", "start"], ignore_index=True)
    previous_end = table.groupby("name")["end"].cummax().groupby(table["name"]).shift(fill_value=-1)
    merged = table.groupby((table["start"] > previous_end).cumsum()).agg(
        {"name": "first", "start": "min", "end": "max"}
    )
    if merged.empty:
        raise InputError(path, "its intervals hold no base", "Give each an end beyond its start")
    total_length = (merged["end"] - merged["start"]).sum()
    if merged["name"].nunique() > _MAX_ELEMENT_COUNT or total_length > _MAX_TOTAL_LENGTH:
        cause = f"it has over {_MAX_ELEMENT_COUNT:,} elements or {_MAX_TOTAL_LENGTH:,} bp"
        raise InputError(path, cause, "Split it into several files")
    return merged.reset_index(drop=True)
