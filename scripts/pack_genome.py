from typing import Any

from job import job
from peakdriver.io.genome import pack_genome

snakemake: Any

with job(snakemake):
    pack_genome(snakemake.input.fasta, snakemake.output.genome)
