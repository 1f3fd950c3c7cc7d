from typing import Any

from job import job
from peakdriver.io.alignments.reads import Reads
from peakdriver.studies.libraries import count_library
from peakdriver.studies.plan import CountingPlan
from peakdriver.studies.pooling import Sample

snakemake: Any

with job(snakemake):
    files = snakemake.input
    counts = count_library(
        Sample.from_files(snakemake.wildcards.library, files.chip, files.control),
        CountingPlan.load(files.plan),
        list(map(Reads.load, files.spike_in)),
        duplicates=snakemake.params.duplicates,
    )
    counts.save(snakemake.output.counts)
