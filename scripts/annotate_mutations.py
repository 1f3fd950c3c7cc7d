from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.build_cohort.entry import load_cohort
from peakdriver.selection.reference import CodingReference

snakemake: Any

with job(snakemake):
    files = snakemake.input
    annotation = load_cohort(
        snakemake.params.options,
        CodingReference.load(files.coding),
        Genome(files.genome),
        copy_number=files.copy_number or None,
        mutations=files.mutations,
        phenotypes=files.phenotypes,
        case_lists=files.case_lists,
        gene_panels=files.gene_panels,
    )
    annotation.cohort.save(snakemake.output.cohort)
    write_table(annotation.rows, snakemake.output.mutations)
    write_table(annotation.tumours, snakemake.output.tumours)
    write_table(annotation.hypermutators, snakemake.output.hypermutators)
    write_json(annotation.summary, snakemake.output.summary)
