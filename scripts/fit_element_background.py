from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.regulatory.background import fit_element_background
from peakdriver.selection.regulatory.elements import Elements
from peakdriver.selection.spectra.fitting import Spectra

snakemake: Any

with job(snakemake):
    files = snakemake.input
    fit = fit_element_background(
        Cohort.load(files.cohort),
        CodingReference.load(files.coding),
        Genome(files.genome),
        Spectra.load(files.spectra),
        Elements.load(files.elements),
    )
    fit.background.save(snakemake.output.background)
    write_table(fit.sites, snakemake.output.sites)
    write_table(fit.profile, snakemake.output.profile)
    write_json(fit.summary, snakemake.output.summary)
