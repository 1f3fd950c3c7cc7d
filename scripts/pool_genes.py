from typing import Any

from job import job
from peakdriver.io.tables import write_table
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.selection.pools.genes import find_pool_genes
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.results import SavedTable

snakemake: Any

with job(snakemake):
    files = snakemake.input
    cohorts = dict(zip(snakemake.params.cohorts, map(GeneCounts.load, files.counts), strict=True))
    tables = find_pool_genes(cohorts, CodingReference.load(files.coding))
    SavedTable(tables.genes).save(snakemake.output.saved)
    for name, table in tables._asdict().items():
        write_table(table, snakemake.output[name])
