from pathlib import Path
from typing import Any

from job import job
from peakdriver.studies.formulas import parse_design
from peakdriver.studies.libraries import load_counts
from peakdriver.studies.pipeline import compare_counts, load_job_annotations
from peakdriver.studies.pooling import Sample

snakemake: Any

with job(snakemake):
    files, rows, settings = snakemake.input, snakemake.params.rows, snakemake.params.settings
    design = parse_design(settings.design, rows, snakemake.wildcards.study)
    contrast = compare_counts(
        load_counts(files.plan, files.counts, rows),
        list(map(Sample.from_files, rows, files.chip, files.control)),
        design.build_comparisons(snakemake.params.terms),
        settings,
        load_job_annotations(files.genes, files.genome, files.library),
        min_log2_fold=settings.min_log2_fold,
    )
    contrast.write_job_outputs(Path(snakemake.output.sites).parent, snakemake.output.sets)
