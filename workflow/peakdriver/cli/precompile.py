"""`peakdriver compile`: fill numba's cache, so that no later run waits for compilation."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pysam

from peakdriver import call_peaks, compare_conditions
from peakdriver.io.genome import load_genome
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.reads import draw_spaced_sites, simulate_landscape, simulate_library

# Enough sites and reads that every stage runs, the learning of the read profile included.
SITE_COUNT = 150
SITE_READ_COUNT = 60
BACKGROUND_READ_COUNT = 10_000


def run_compile() -> None:
    """Call and compare peaks on a small simulated genome, which compiles their kernels."""
    genome = simulate_genome(contigs=1, length=1_000_000, genes=5)
    landscape = simulate_landscape(genome.contigs, altered=0)
    sites = draw_spaced_sites(genome.contigs, SITE_COUNT)
    with TemporaryDirectory() as directory:
        fasta = Path(directory, "genome.fa")
        genome.write_fasta(fasta)
        pysam.faidx(str(fasta))
        paths = [Path(directory, f"{number}.bam") for number in range(5)]
        for seed, path in enumerate(paths):
            simulate_library(
                landscape,
                background=BACKGROUND_READ_COUNT,
                sites=sites,
                site_reads=SITE_READ_COUNT if seed else 0,
                seed=seed,
            ).write_bam(path, paired=seed % 2 == 1)
        control, treated, reference = paths[0], paths[1:3], paths[3:]
        samples = [
            call_peaks(reads, control=control, fasta=fasta) for reads in (treated, reference)
        ]
        compare_conditions(*samples, fasta=fasta)
        call_peaks(treated, shape="regions").write(Path(directory, "regions"))
        load_genome(fasta)
    print("Compiled the kernels of peak calling and contrasts.")
