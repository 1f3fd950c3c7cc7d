import logging
from typing import Any

from job import job
from peakdriver.io.genes import read_gene_list
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.survival import run_survival_test

snakemake: Any

with job(snakemake):
    options = snakemake.params.options
    result = run_survival_test(
        Cohort.load(snakemake.input.cohort),
        GeneSelection.load(snakemake.input.selection).genes,
        options.survival,
        options,
        listed=read_gene_list(options.genes) if options.genes else None,
        seed=snakemake.params.seed,
    )
    if result.summary["skipped"]:
        logging.warning("survival was not tested: %s", result.summary["skipped"])
    write_table(result.genes, snakemake.output.genes)
    write_table(result.curves, snakemake.output.curves)
    write_json(result.summary, snakemake.output.summary)
