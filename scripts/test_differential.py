import logging
from typing import Any

from job import job
from peakdriver.io.genes import read_gene_list
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.phenotype_test import run_phenotype_test
from peakdriver.selection.results import GeneSelection, SavedTable

snakemake: Any

with job(snakemake):
    files, listed = snakemake.input, snakemake.params.genes
    coding = files.get("coding_selection")
    result = run_phenotype_test(
        Cohort.load(files.cohort),
        GeneSelection.load(files.selection),
        snakemake.params.test,
        listed=read_gene_list(listed) if listed else None,
        coding=GeneSelection.load(coding) if coding else None,
        threads=snakemake.threads,
    )
    if result.summary["skipped"]:
        logging.warning("skipped: %s", result.summary["skipped"])
    if result.summary["read_as"] == "trend over codes":
        logging.warning(
            "the few whole numbers of %s were read as amounts; if they are categories, give the "
            "test a reference or levels",
            result.summary["phenotype"],
        )
    for name, table in result.tables._asdict().items():
        write_table(table, snakemake.output[name])
    SavedTable(result.tables.genes).save(snakemake.output.saved)
    write_json(result.summary, snakemake.output.summary)
