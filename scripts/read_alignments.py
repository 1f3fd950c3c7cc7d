from typing import Any

from job import job
from peakdriver.io.alignments import read_alignments
from peakdriver.peaks.assays.evidence import summarise_reads

snakemake: Any

with job(snakemake):
    settings = snakemake.params
    reads = read_alignments(
        snakemake.input.reads,
        min_mapq=settings.min_mapq,
        has_reference=settings.has_reference,
        threads=snakemake.threads,
    )
    reads.save(snakemake.output.reads)
    summarise_reads(reads).save(snakemake.output.evidence)
