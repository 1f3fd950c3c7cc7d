from typing import Any

from job import job
from peakdriver.io.genome import Genome
from peakdriver.io.motifs import read_motifs
from peakdriver.io.tables import read_result, write_table
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.studies.consensus import Consensus
from peakdriver.studies.outputs.changes import compute_mean_counts
from peakdriver.studies.outputs.motif_enrichment import compute_motif_enrichment

snakemake: Any

with job(snakemake):
    files = snakemake.input
    consensus = Consensus.load(files.consensus)
    table = compute_motif_enrichment(
        consensus.summits,
        read_result(files.sites)["change"].to_numpy(),
        compute_mean_counts(consensus),
        read_motifs(files.motifs),
        SampleGenome(Genome(files.genome), consensus.contigs),
    )
    write_table(table, snakemake.output.table)
