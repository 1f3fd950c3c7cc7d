from pathlib import Path
from typing import Any

from job import job
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.report.sample.section import describe_sample

snakemake: Any

with job(snakemake):
    results = Path(snakemake.output.figures).parents[2]
    section = describe_sample(
        results,
        snakemake.wildcards.sample,
        settings=snakemake.params.settings,
        chip=Fragments.load(snakemake.input.chip),
        control=Fragments.load(snakemake.input.control),
    )
    section.save(snakemake.output.section)
