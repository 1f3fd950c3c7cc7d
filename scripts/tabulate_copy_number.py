from typing import Any

from job import job
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.phenotype import get_copy_number

snakemake: Any

with job(snakemake):
    copy_number = get_copy_number(Cohort.load(snakemake.input.cohort))
    write_table(copy_number.tabulate_genes(), snakemake.output.genes)
    write_table(copy_number.tabulate_tumours(), snakemake.output.tumours)
    write_json(copy_number.summary, snakemake.output.summary)
