from pathlib import Path
from typing import Any

from job import job
from peakdriver.io.json_files import read_json
from peakdriver.report.study.section import describe_study
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.signal import StudySignal

snakemake: Any

with job(snakemake):
    files, settings = snakemake.input, snakemake.params
    section = describe_study(
        Path(snakemake.output.figures).parents[2],
        snakemake.wildcards.study,
        Consensus.load(files.consensus),
        StudySignal.load(files.signal),
        read_json(files.atac_quality),
        contrasts=settings.contrasts,
        optional_tables=settings.optional_tables,
    )
    section.save(snakemake.output.section)
