from typing import Any

from job import job
from peakdriver.io.indexed_fasta import open_genome
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.pipeline import find_enrichment

snakemake: Any

with job(snakemake):
    files = snakemake.input
    find_enrichment(
        Fragments.load(files.chip),
        Fragments.load(files.control),
        shape=snakemake.params.shape,
        genome=open_genome(files.genome),
        threads=snakemake.threads,
    ).save(snakemake.output.enrichment)
