from typing import Any

from job import job
from peakdriver.io.gene_models.features import read_gene_features

snakemake: Any

with job(snakemake):
    read_gene_features(snakemake.input.genes).save(snakemake.output.features)
