from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.reference import CodingReference
from peakdriver.selection.regulatory.named_elements import run_named_element_test
from peakdriver.selection.spectra import Spectra

snakemake: Any

with job(snakemake):
    files = snakemake.input
    result = run_named_element_test(
        Cohort.load(files.cohort),
        CodingReference.load(files.coding),
        Genome(files.genome),
        Spectra.load(files.spectra),
        files.intervals,
        snakemake.params.options,
    )
    result.selection.save(snakemake.output.selection)
    write_table(result.selection.genes, snakemake.output.genes)
    write_json(result.summary, snakemake.output.summary)
