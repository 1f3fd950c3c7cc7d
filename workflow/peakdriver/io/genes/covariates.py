"""Tables of gene covariates."""

import logging

import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.genes.lists import GENE_COLUMNS
from peakdriver.io.tables import ROW_LABELS, find_column, parse_numbers, read_table, to_numbers
from peakdriver.io.tables.spreadsheets import TableLike, load_table


def read_gene_covariates(source: TableLike) -> pd.DataFrame:
    """Return the numeric columns of the table `source`, indexed by gene, with NaN where missing."""
    path = load_table(source)
    table = read_table(path)
    gene = find_column(table, *GENE_COLUMNS) or table.columns[0]
    table = table[table[gene] != ""].drop_duplicates()
    labels = {gene, ROW_LABELS, *(find_column(table, name) for name in GENE_COLUMNS)}
    has_numbers = {name: parse_numbers(table[name]).notna().any() for name in table}
    columns = [name for name in table if name not in labels and has_numbers[name]]
    if not columns or not table[gene].str.contains("[A-Za-z]").any():
        raise InputError(
            path, "it lacks gene symbols or numbers", "Give a gene column and numeric columns"
        )
    if ignored := [name for name in table if name not in labels and not has_numbers[name]]:
        logging.getLogger(__name__).warning("%s: no numbers in %s", path, ", ".join(ignored))
    repeated = table[gene].duplicated()
    if repeated.any():
        raise InputError(
            path,
            f"{table[gene][repeated].iloc[0]} has two rows with different values",
            "Keep one row for each gene; a spreadsheet may have turned symbols into dates",
            int(repeated.idxmax()),
        )
    values = pd.DataFrame({name: to_numbers(table, name, allow_missing=True) for name in columns})
    values = values.set_axis(pd.Index(table[gene], name="gene")).dropna(how="all")
    values.attrs = {"path": str(path)}
    return values
