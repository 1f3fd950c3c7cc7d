"""A cohort's `depth` table: sequencing depth by gene or interval, and optionally by sample."""

import pandas as pd
import pyarrow as pa

from peakdriver.errors import InputError
from peakdriver.io.bed.records import parse_interval_columns
from peakdriver.io.bed.regions import convert_to_loci
from peakdriver.io.contigs import Contigs
from peakdriver.io.genes.lists import GENE_COLUMNS
from peakdriver.io.mutations.maf import COLUMNS, TUMOUR_COLUMNS
from peakdriver.io.tables import find_column, parse_numbers, read_table
from peakdriver.io.tables.spreadsheets import open_large_table
from peakdriver.io.text import PathLike

_DEPTH_COLUMNS = (
    "depth",
    "duplex_depth",
    "mean_depth",
    "median_depth",
    "coverage",
    "mean_coverage",
)
_INTERVAL_COLUMNS = (COLUMNS["chrom"], ("start", "chromStart"), ("end", "chromEnd"))


def read_depth(path: PathLike, contigs: Contigs | None) -> pd.DataFrame:
    """Read a table of mean depths.

    Args:
        path: A table with `depth`, either `gene` or `chrom`, `start` and `end` (0-based and
            half-open, as in BED), and optionally `sample`.
        contigs: Those of the genome. With None, intervals are validated but stay positions.

    Returns:
        `depth`, either `gene` or the loci `start` and `end`, and `sample` if the file has it.
        `attrs["path"]` is the file's path.
    """
    table = read_table(open_large_table(path), header=_DEPTH_COLUMNS)
    cells = table[find_column(table, *_DEPTH_COLUMNS)]
    depth = parse_numbers(cells, separator=table.attrs["separator"])
    if (is_invalid := ~(depth >= 0)).any():
        cause = f"the depth {cells[is_invalid].iloc[0]!r} is not a number of 0 or more"
        raise InputError(path, cause, "Write 0 where nothing was sequenced", is_invalid.idxmax())
    if not depth.any():
        raise InputError(path, "no row has a depth above 0", "Give each gene's mean depth")
    depths = pd.DataFrame({"depth": depth})
    depths.attrs["path"] = str(path)
    if sample := find_column(table, *TUMOUR_COLUMNS):
        depths["sample"] = table[sample]
    chrom, start, end = (find_column(table, *aliases) for aliases in _INTERVAL_COLUMNS)
    if chrom and start and end:
        edges = (pa.chunked_array(table[name]).combine_chunks() for name in (start, end))
        starts, ends = parse_interval_columns(str(path), table.index.to_numpy(), *edges)
        depths = depths.assign(chrom=table[chrom], start=starts, end=ends, centre=starts)
        if contigs is None:
            return depths
        return convert_to_loci(depths, contigs, against="reference.fasta")
    if gene := find_column(table, *GENE_COLUMNS):
        return depths.assign(gene=table[gene])
    raise InputError(
        path,
        "it has neither a gene column nor chrom, start and end",
        "Give it the columns gene and depth, or chrom, start, end and depth",
    )
