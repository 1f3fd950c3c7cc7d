from pathlib import Path
from typing import Any

from job import job
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.io.indexed_fasta import open_genome
from peakdriver.io.motifs import read_motifs
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.pipeline import Enrichment, FittedSample, PeakFit, tabulate_sample

snakemake: Any

with job(snakemake):
    files, settings = snakemake.input, snakemake.params
    sample = FittedSample(
        Fragments.load(files.chip),
        Fragments.load(files.control),
        open_genome(files.genome),
        Enrichment.load(files.enrichment).candidates,
        PeakFit.load(files.fit),
    )
    for tables in tabulate_sample(
        sample,
        fdr=settings.fdr,
        profile=settings.profile,
        has_known_sites=settings.has_known_sites,
        tss=TranscriptionStartSites.load(files.genes[0]) if files.genes else None,
        motif_library=read_motifs(files.motifs) if files.motifs else [],
    ):
        tables.write(Path(snakemake.output.sites).parent)
