from pathlib import Path
from typing import Any

from job import job
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.genome import Genome
from peakdriver.report.cohort.section import describe_cohort
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.reference import CodingReference

snakemake: Any

with job(snakemake):
    section = describe_cohort(
        Path(snakemake.output.figures).parents[2],
        snakemake.wildcards.cohort,
        Cohort.load(snakemake.input.cohort),
        CodingReference.load(snakemake.input.coding).genes,
        entry=snakemake.params.entry,
        contigs=Genome(snakemake.input.genome).contigs,
        gene_sets=read_gene_sets(snakemake.input.sets) if snakemake.input.sets else None,
    )
    section.save(snakemake.output.section)
