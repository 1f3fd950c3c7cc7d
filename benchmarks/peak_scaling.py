"""Time and memory of the peak pipeline's stages on 2 and 20 million reads, with a genome to match.

python benchmarks/peak_scaling.py
"""

import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measure import Cost
from peak_speed import GENOME, make_contigs, simulate_reads, write_genome

from peakdriver.io.contigs import Contigs
from peakdriver.io.gene_models.tss import read_tss
from peakdriver.io.indexed_fasta import open_sequence
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.islands.candidate_regions import find_candidate_regions
from peakdriver.peaks.regions.domains import call_domains
from peakdriver.peaks.regions.narrow import call_regions
from peakdriver.peaks.regions.peak_type import SITES, decide_peak_type
from peakdriver.peaks.sites.placement import fit_sites
from peakdriver.peaks.tracks import Tracks
from peakdriver.simulate.contrast_trials import convert_to_reads

# About as many as GENCODE's human annotation has.
BP_PER_TRANSCRIPT, EXONS = 12_000, 6


def write_genes(path: Path, contigs: Contigs) -> None:
    with path.open("w") as handle:
        for name, length in zip(contigs.names, contigs.lengths.tolist(), strict=True):
            for start in range(1, length - BP_PER_TRANSCRIPT, BP_PER_TRANSCRIPT):
                names = f'gene_id "{name}_{start}"; transcript_id "{name}_{start}.1";'
                rows = [("transcript", start, start + 1000 * EXONS)]
                rows += [("exon", start + 1000 * n, start + 1000 * n + 200) for n in range(EXONS)]
                for feature, first, last in rows:
                    handle.write(f"{name}\t.\t{feature}\t{first}\t{last}\t.\t+\t.\t{names}\n")


def measure_cost(step: Callable[[], object]) -> Cost:
    """Return the CPU time of one run of `step`, and the peak allocation of another."""
    tracemalloc.start()
    step()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    started = time.process_time()
    step()
    return Cost(time.process_time() - started, peak_bytes / 2**20)


def measure_steps(contigs: Contigs, directory: Path) -> dict[str, Cost]:
    write_genome(directory / "genome.fa", contigs)
    write_genes(directory / "genes.gtf", contigs)
    genome, background = (
        open_sequence(directory / "genome.fa"),
        convert_to_reads(simulate_reads(contigs, "input")),
    )
    sites, regions, domains = (
        make_fragments([[convert_to_reads(simulate_reads(contigs, kind))]], [background])
        for kind in ("sites", "regions", "domains")
    )
    candidates, region_candidates = find_candidate_regions(*sites), find_candidate_regions(*regions)
    summits = np.sort(candidates.candidates.starts)
    steps: dict[str, Callable[[], object]] = {
        "shape": lambda: decide_peak_type(
            *sites, candidates, lambda: call_domains(*sites), shape="auto"
        ),
        "regions": lambda: call_regions(*regions, region_candidates),
        "domains": lambda: call_domains(*domains),
        "sites with motifs": lambda: fit_sites(*sites, candidates, genome=genome, find_motifs=True),
        "tracks": lambda: Tracks(*sites, candidates.background, SITES).write(directory),
        "nearest genes": lambda: read_tss(directory / "genes.gtf").find_nearest_genes(
            summits, contigs
        ),
    }
    return {name: measure_cost(step) for name, step in steps.items()}


def main() -> None:
    with TemporaryDirectory() as directory:
        small, large = (
            measure_steps(make_contigs(size=size), Path(directory))
            for size in (GENOME // 10, GENOME)
        )
    for name, one in small.items():
        ten = large[name]
        seconds = f"{one.seconds:5.2f} to {ten.seconds:5.2f} s, x{ten.seconds / one.seconds:4.1f}"
        memory = f"{one.megabytes:4.0f} to {ten.megabytes:4.0f} MB"
        print(f"{name:18} {seconds}  {memory}, x{ten.megabytes / one.megabytes:4.1f}")


if __name__ == "__main__":
    main()
