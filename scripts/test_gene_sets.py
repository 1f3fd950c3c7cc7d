from typing import Any

from job import job
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.tables import write_table
from peakdriver.selection.findings.gene_sets import find_selected_sets
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.selection.results import GeneSelection, SavedTable

snakemake: Any

with job(snakemake):
    files = snakemake.input
    sets = find_selected_sets(
        GeneCounts.load(files.counts),
        GeneSelection.load(files.selection).genes,
        read_gene_sets(files.sets),
        fdr=snakemake.params.fdr,
    )
    SavedTable(sets).save(snakemake.output.saved)
    write_table(sets, snakemake.output.sets)
