"""Gene panels: plain lists of genes, and cBioPortal's gene panel files."""

from pathlib import Path
from typing import NamedTuple

from peakdriver.io.genes.lists import GENE_COLUMNS, read_names
from peakdriver.io.tables.spreadsheets import load_table
from peakdriver.io.text import PathLike, iterate_lines


class GenePanel(NamedTuple):
    """A panel's `name`, which is cBioPortal's stable_id or the file's stem, and its `genes`."""

    name: str
    genes: list[str]


def read_gene_panel(path: PathLike) -> GenePanel:
    """Return the panel at `path`: a cBioPortal gene panel file, or a list of gene symbols."""
    lines = (line.partition(":") for _, line in iterate_lines(load_table(path)))
    fields = {key.strip(): value.strip() for key, _, value in lines}
    genes = fields.get("gene_list", "").split() or read_names(path, header=GENE_COLUMNS)
    return GenePanel(fields.get("stable_id", Path(path).stem), genes)
