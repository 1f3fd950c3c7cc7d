from typing import Any

from job import job
from peakdriver.io.bed.sites import read_called_sites, read_peaks
from peakdriver.io.genome import Genome
from peakdriver.selection.pipeline import build_elements
from peakdriver.selection.reference import CodingReference

snakemake: Any

with job(snakemake):
    genome = Genome(snakemake.input.genome)
    contigs = genome.contigs
    peaks = {
        name: read_peaks(paths[0], contigs)
        if len(paths) == 1
        else read_called_sites(paths[0], paths[1], contigs, regions=paths[2])
        for name, paths in snakemake.params.peaks.items()
    }
    reference = CodingReference.load(snakemake.input.coding)
    elements = build_elements(peaks, reference, genome, snakemake.params.options)
    elements.save(snakemake.output.elements)
