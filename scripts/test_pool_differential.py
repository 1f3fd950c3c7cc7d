import logging
from typing import Any

from job import job
from peakdriver.io.genes import read_gene_covariates
from peakdriver.io.genome import Genome
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.pools.differential import Member
from peakdriver.selection.pools.phenotype_test import run_pool_test
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.results import GeneSelection, SavedTable

snakemake: Any

with job(snakemake):
    files, params = snakemake.input, snakemake.params
    members = {
        name: Member(Cohort.load(cohort), GeneSelection.load(selection))
        for name, cohort, selection in zip(
            params.cohorts, files.cohorts, files.selections, strict=True
        )
    }
    result, by_cohort = run_pool_test(
        members,
        SavedTable.load(files.genes).table,
        params.test,
        CodingReference.load(files.coding),
        Genome(files.genome),
        gene_covariates=read_gene_covariates(files.covariates) if files.covariates else None,
        seed=params.seed,
        threads=snakemake.threads,
    )
    if result.summary["skipped"]:
        logging.warning("skipped: %s", result.summary["skipped"])
    for name, table in (result.tables._asdict() | {"cohorts": by_cohort}).items():
        write_table(table, snakemake.output[name])
    write_json(result.summary, snakemake.output.summary)
