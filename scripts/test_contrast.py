from pathlib import Path
from typing import Any

from job import job
from peakdriver.studies.counting import Counts
from peakdriver.studies.pipeline import compare_samples, load_job_annotations
from peakdriver.studies.pooling import Sample

snakemake: Any

with job(snakemake):
    files, entry, output = snakemake.input, snakemake.params.entry, snakemake.output
    contrast = compare_samples(
        Counts.load(files.counts),
        list(map(Sample.from_files, entry.samples, files.chip, files.control)),
        entry,
        load_job_annotations(files.genes, files.genome, files.library),
    )
    contrast.write_job_outputs(Path(output.sites).parent, output.sets)
