from typing import Any

from job import job
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.findings.gene_sets import find_differential_sets
from peakdriver.selection.results import GeneSelection, SavedTable

snakemake: Any

with job(snakemake):
    files = snakemake.input
    sets = find_differential_sets(
        Cohort.load(files.cohort),
        GeneSelection.load(files.selection),
        SavedTable.load(files.set_selection).table,
        read_gene_sets(files.sets),
        snakemake.params.test,
    )
    write_table(sets, snakemake.output.sets)
