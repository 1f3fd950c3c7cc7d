from typing import Any

from job import job
from peakdriver.io.genes import read_gene_covariates
from peakdriver.io.genome import Genome
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.pipeline import (
    fit_coding_background,
)
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.regulatory.elements import Elements
from peakdriver.selection.spectra.fitting import Spectra

snakemake: Any

with job(snakemake):
    files = snakemake.input
    fit = fit_coding_background(
        Cohort.load(files.cohort),
        CodingReference.load(files.coding),
        Genome(files.genome),
        Spectra.load(files.spectra),
        snakemake.params.options,
        covariates=read_gene_covariates(files.covariates) if files.covariates else None,
        elements=Elements.load(files.elements) if files.elements else None,
    )
    fit.background.save(snakemake.output.background)
    write_table(fit.covariates, snakemake.output.covariates)
    write_json(fit.background.build_summary(), snakemake.output.summary)
