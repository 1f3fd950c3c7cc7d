from typing import Any

from job import job
from peakdriver.io.genes import read_gene_list
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.differential import run_copy_number_test

snakemake: Any

with job(snakemake):
    listed = snakemake.params.genes
    result = run_copy_number_test(
        Cohort.load(snakemake.input.cohort),
        snakemake.params.test,
        listed=read_gene_list(listed) if listed else None,
        seed=snakemake.params.seed,
    )
    write_table(result.events, snakemake.output.events)
    write_json(result.summary, snakemake.output.summary)
