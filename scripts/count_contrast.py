from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.studies.pipeline import count_samples
from peakdriver.studies.pooling import Sample

snakemake: Any

with job(snakemake):
    files, settings = snakemake.input, snakemake.params
    counts = count_samples(
        list(map(Sample.from_files, settings.samples, files.chip, files.control)),
        settings.settings,
        spike_in=settings.spike_in,
        genome=Genome(files.genome[0]) if files.genome else None,
        threads=snakemake.threads,
    )
    counts.save(snakemake.output.counts)
