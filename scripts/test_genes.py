from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.background.model import Background
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.gene_test.hotspots import find_hotspots
from peakdriver.selection.pipeline import (
    run_gene_tests,
)
from peakdriver.selection.reference import CodingReference

snakemake: Any

with job(snakemake):
    files, output = snakemake.input, snakemake.output
    background, reference = Background.load(files.background), CodingReference.load(files.coding)
    cohort, genome = Cohort.load(files.cohort), Genome(files.genome)
    results = run_gene_tests(cohort, reference, genome, background, snakemake.params.options)
    results.selection.save(output.selection)
    results.counts.save(output.counts)
    write_table(results.selection.genes, output.genes)
    write_table(find_hotspots(background, reference), output.hotspots)
    write_table(results.weight_table, output.weight_table)
    write_json(results.weight_summary, output.weight_summary)
