from typing import Any

from job import job
from peakdriver.io.gene_models.tss import read_tss

snakemake: Any

with job(snakemake):
    read_tss(snakemake.input.genes).save(snakemake.output.starts)
