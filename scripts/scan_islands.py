from typing import Any

from job import job
from peakdriver.io.indexed_fasta import open_genome
from peakdriver.peaks.annotations import read_known_sites
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.pipeline import Enrichment, fit_peaks

snakemake: Any

with job(snakemake):
    files, settings, chip = snakemake.input, snakemake.params, Fragments.load(snakemake.input.chip)
    known_sites = read_known_sites(files.known_sites, chip.contigs) if files.known_sites else None
    fit_peaks(
        chip,
        Fragments.load(files.control),
        Enrichment.load(files.enrichment),
        [Enrichment.load(path) for path in files.compared],
        profile=settings.profile,
        find_motifs=settings.find_motifs,
        known_sites=settings.motif or known_sites,
        genome=open_genome(files.genome),
        threads=snakemake.threads,
    ).save(snakemake.output.fit)
