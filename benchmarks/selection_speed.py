"""Time target `selection` at full size, through `peakdriver run` on two cores.

Usage: python benchmarks/selection_speed.py DIRECTORY [exomes] [exomes_10k] [genomes]

Writes a 3 Gb genome with 20,000 genes, and the cohorts, to DIRECTORY (5 GB), where they are reused.
"""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from measure import print_jobs, run_workflow
from selection_studies import load_world

from peakdriver.genomics.intervals import merge_intervals
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.io.tables import write_table
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.tumours import simulate_cohort

CONTIGS, LENGTH, GENES, SITES = 24, 125_000_000, 20_000, 50_000
#: Tumours, and their median number of mutations, which is 3/4 of the mean.
COHORTS = {"exomes": (1000, 188), "exomes_10k": (10_000, 188), "genomes": (500, 15_000)}


def write_inputs(directory: Path, name: str) -> None:
    if not (directory / "genes.gtf.gz").exists():
        simulated = simulate_genome(contigs=CONTIGS, length=LENGTH, genes=GENES)
        simulated.write_fasta(directory / "genome.fa")
        simulated.write_gtf(directory / "genes.gtf.gz")
        del simulated
    world = load_world(directory / "genome.fa", directory / "genes.gtf.gz", directory)
    callable_regions = sites = None
    if name == "genomes":
        rng = np.random.default_rng(1)
        sites = to_locus(rng.integers(CONTIGS, size=SITES), rng.integers(100, LENGTH - 100, SITES))
        bed = {"chrom": world.genome.contigs.get_names(sites), "start": position_of(sites) - 10}
        table = pd.DataFrame(bed).assign(end=bed["start"] + 21)
        write_table(table, directory / "sites.bed", header=False)
    else:
        callable_regions = merge_intervals(
            *(world.reference.segments[edge].to_numpy() for edge in ("start", "end"))
        )
    tumours, burden = COHORTS[name]
    cohort = simulate_cohort(
        world.genome,
        world.reference,
        tumours=tumours,
        burden=burden,
        callable_regions=callable_regions,
        sites=sites,
    )
    write_table(cohort.mutations, directory / f"{name}.maf.gz")
    write_table(cohort.phenotypes, directory / f"{name}.tsv")
    print(f"{name}: wrote {len(cohort.mutations):,} mutations")


def main(directory: Path, names: list[str]) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for name in names:
        if not (directory / f"{name}.tsv").exists():
            # In a process of its own, since a child's peak memory starts at its parent's.
            writer = multiprocessing.Process(target=write_inputs, args=(directory, name))
            writer.start()
            writer.join()
        cohort = {
            "mutations": f"{name}.maf.gz",
            "phenotypes": f"{name}.tsv",
            "peaks": ["sites.bed"] if name == "genomes" else [],
            "tests": {"subtype": {"phenotype": "subtype"}},
        }
        reference = {"fasta": "genome.fa", "genes": "genes.gtf.gz"}
        sheet, times = {"cohorts": {name: cohort}}, {}
        times[f"{COHORTS[name][0]:,} tumours"] = run_workflow(
            directory, sheet, "selection", reference=reference
        )
        cohort["tests"]["exposure"] = {"phenotype": "exposure"}
        times["a further phenotype"] = run_workflow(
            directory, sheet, "selection", resume=True, reference=reference
        )
        for label, cost in times.items():
            print(f"{name}, {label}: {cost.seconds:.1f} s, {cost.megabytes:.0f} MB")
        print_jobs(directory)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or list(COHORTS))
