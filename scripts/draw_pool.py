from pathlib import Path
from typing import Any

from job import job
from peakdriver.report.pool_section import describe_pool

snakemake: Any

with job(snakemake):
    results = Path(snakemake.output.figures).parents[2]
    section = describe_pool(results, snakemake.wildcards.pool, entry=snakemake.params.entry)
    section.save(snakemake.output.section)
