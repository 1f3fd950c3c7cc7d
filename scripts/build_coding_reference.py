from typing import Any

from job import job
from peakdriver.io.gene_models import read_gene_models
from peakdriver.io.genome import Genome
from peakdriver.io.tables import write_table
from peakdriver.selection.build_reference import build_reference, list_transcripts

snakemake: Any

with job(snakemake):
    genome = Genome(snakemake.input.genome)
    models = read_gene_models(snakemake.input.genes)
    reference = build_reference(models, genome, threads=snakemake.threads)
    reference.save(snakemake.output.coding)
    write_table(list_transcripts(reference), snakemake.output.transcripts)
