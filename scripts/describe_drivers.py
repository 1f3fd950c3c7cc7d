from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.io.json_files import write_json
from peakdriver.io.tables import write_table
from peakdriver.selection.background.model import Background
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.findings.pairs import find_gene_pairs
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.selection.pipeline import (
    describe_drivers,
)
from peakdriver.selection.results import GeneSelection

snakemake: Any

with job(snakemake):
    files, options = snakemake.input, snakemake.params.options
    cohort, selection = Cohort.load(files.cohort), GeneSelection.load(files.selection)
    background, counts = Background.load(files.background), GeneCounts.load(files.counts)
    mutations, summary = describe_drivers(
        cohort, Genome(files.genome), background, counts, selection, fdr=options.fdr
    )
    write_table(mutations, snakemake.output.mutations)
    write_json(summary, snakemake.output.summary)
    write_table(find_gene_pairs(cohort, selection, options), snakemake.output.pairs)
