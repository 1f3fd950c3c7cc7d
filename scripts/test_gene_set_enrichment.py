from typing import Any

from job import job
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.tables import read_result, write_table
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.changes import compute_mean_counts
from peakdriver.studies.outputs.gene_sets import compute_gene_set_enrichment

snakemake: Any

with job(snakemake):
    files = snakemake.input
    consensus = Consensus.load(files.consensus)
    table = compute_gene_set_enrichment(
        consensus.summits,
        consensus.contigs,
        read_result(files.sites)["change"].to_numpy(),
        compute_mean_counts(consensus),
        read_gene_sets(files.gene_sets),
        TranscriptionStartSites.load(files.tss[0]),
    )
    write_table(table, snakemake.output.table)
