from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.io.signatures import read_catalogue
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.spectra.fitting import fit_spectra, tabulate_signatures

snakemake: Any

with job(snakemake):
    files = snakemake.input
    cohort = Cohort.load(files.cohort)
    spectra = fit_spectra(cohort, seed=snakemake.params.seed)
    spectra.save(snakemake.output.spectra)
    catalogue = read_catalogue(files.catalogue) if files.catalogue else None
    tables = tabulate_signatures(spectra, cohort, Genome(files.genome), catalogue)
    write_table(tables.profiles, snakemake.output.signatures)
    write_table(tables.shares, snakemake.output.shares)
    write_table(tables.names, snakemake.output.names)
