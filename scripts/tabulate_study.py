from pathlib import Path
from typing import Any

from job import job
from peakdriver.studies.consensus import tabulate_study
from peakdriver.studies.formulas import parse_design
from peakdriver.studies.libraries import load_counts

snakemake: Any

with job(snakemake):
    files, rows, settings = snakemake.input, snakemake.params.rows, snakemake.params.settings
    design = parse_design(settings.design, rows, files.libraries)
    tables = tabulate_study(load_counts(files.plan, files.counts, rows), rows, design, settings)
    tables.write(Path(snakemake.output.counts).parent)
    tables.consensus.save(snakemake.output.consensus)
