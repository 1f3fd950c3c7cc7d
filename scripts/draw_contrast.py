from pathlib import Path
from typing import Any

from job import job
from peakdriver.report.contrast_section import describe_contrast

snakemake: Any

with job(snakemake):
    results = Path(snakemake.output.figures).parents[2]
    describe_contrast(results, snakemake.wildcards.contrast).save(snakemake.output.section)
