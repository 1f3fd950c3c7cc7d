from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.studies.libraries import MAX_POOLED_FRAGMENTS
from peakdriver.studies.plan import build_counting_plan
from peakdriver.studies.pooling import Sample

snakemake: Any

with job(snakemake):
    files, params = snakemake.input, snakemake.params
    plan = build_counting_plan(
        list(map(Sample.from_files, params.names, files.chip, files.control)),
        params.settings,
        spike_in=params.spike_in,
        peaks=files.peaks or None,
        max_fragments=MAX_POOLED_FRAGMENTS,
        genome=Genome(files.genome[0]) if files.genome else None,
        threads=snakemake.threads,
    )
    plan.save(snakemake.output.plan)
