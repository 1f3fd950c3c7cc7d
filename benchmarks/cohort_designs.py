"""Recall on panels without synonymous calls, and time and memory on large panel cohorts.

Usage: python benchmarks/cohort_designs.py panels REAL_DATA
       python benchmarks/cohort_designs.py scaling SAMPLE_COUNT
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from selection_studies import (
    ALL_COHORTS,
    FDR,
    World,
    load_real_world,
    plant_drivers,
    simulate_world,
)

import peakdriver
from peakdriver.api import Reference
from peakdriver.genomics.intervals import merge_intervals
from peakdriver.simulate.tumours import draw_passengers, draw_tumours, to_maf

#: Half of these genes are drawn from the Cancer Gene Census, and half from the rest.
PANEL_SIZE = 300
#: As in MSK-IMPACT.
CLINICAL_PANEL_SIZE = 500
DRIVER_COUNT = 40
TEST_COUNT = 10


def list_selected(cohort: peakdriver.api.AnnotatedCohort) -> set[str]:
    """Return the genes of `cohort` at q < `FDR`."""
    genes = peakdriver.find_drivers(cohort).genes
    return set(genes["gene"][genes["q"] < FDR])


def measure_panel_recall(data: Path, directory: Path) -> None:
    """Cut each TCGA cohort of `data` to a random panel, and compare its genes with the exome's."""
    world, path = load_real_world(data, directory), directory / "panel.txt"
    reference, genes = Reference(world.genome, world.reference), world.reference.genes["gene"]
    census = set((data / "reference" / "cancer_gene_census_v81.txt").read_text().split())
    rng, rows = np.random.default_rng(1), {}
    for name in ALL_COHORTS:
        halves = genes[genes.isin(census)], genes[~genes.isin(census)]
        panel = np.concatenate([rng.choice(half, PANEL_SIZE // 2, False) for half in halves])
        path.write_text("\n".join(panel))
        maf = pd.read_csv(data / "cohorts" / f"{name}.maf.tsv.gz", sep="\t", dtype=str)
        expected = list_selected(peakdriver.read_cohort(maf, reference)).intersection(panel)
        maf = maf[maf["Variant_Classification"] != "Silent"]
        actual = list_selected(
            peakdriver.read_cohort(maf, reference, panel_genes=path, synonymous="absent")
        )
        rows[name] = len(expected), len(expected & actual), len(actual), len(actual - census)
    table = pd.DataFrame(rows, ["exome genes", "recovered", "panel genes", "outside census"]).T
    print(table.to_string(), table.sum().to_string(), sep="\n\n")


def simulate_panel_cohort(
    world: World, sample_count: int, *, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a MAF of the exons of `world`, and phenotypes with `TEST_COUNT` random markers."""
    segments, tumours = world.reference.segments, draw_tumours(sample_count, burden=6, rng=rng)
    exons = merge_intervals(segments["start"].to_numpy(), segments["end"].to_numpy())
    calls = plant_drivers(world, tumours, dict.fromkeys(range(DRIVER_COUNT), 0.05), rng=rng)
    calls.append(draw_passengers(world.genome, tumours, rng=rng, callable_regions=exons))
    markers = {f"marker_{index}": rng.integers(0, 2, sample_count) for index in range(TEST_COUNT)}
    return to_maf(world.genome, tumours, calls), tumours.phenotypes.assign(**markers)


def measure_scaling(sample_count: int, directory: Path) -> None:
    """Time the analysis of `sample_count` simulated panel samples, with `TEST_COUNT` tests."""
    world, rng = simulate_world(directory, genes=CLINICAL_PANEL_SIZE), np.random.default_rng(1)
    (directory / "panel.txt").write_text("\n".join(world.reference.genes["gene"]))
    maf, phenotypes = simulate_panel_cohort(world, sample_count, rng=rng)
    maf.to_csv(directory / "calls.maf", sep="\t", index=False)
    markers = phenotypes.filter(like="marker_").columns

    start = time.process_time()
    cohort = peakdriver.read_cohort(
        directory / "calls.maf",
        Reference(world.genome, world.reference),
        phenotypes=phenotypes,
        panel_genes=directory / "panel.txt",
        synonymous="absent",
    )
    print(f"{len(cohort.mutations):,} calls read at {time.process_time() - start:.1f} CPU s")
    drivers = peakdriver.find_drivers(cohort)
    selected_count = (drivers.genes["q"] < FDR).sum()
    print(f"{selected_count} genes selected at {time.process_time() - start:.1f} CPU s")
    p = pd.concat([drivers.differential(name, adjust_for="age")["p"] for name in markers])
    print(
        f"{(p < 0.05).mean():.1%} of null p under 0.05 at {time.process_time() - start:.1f} CPU s"
    )
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if sys.argv[1] == "panels":
            measure_panel_recall(Path(sys.argv[2]), Path(scratch))
        else:
            measure_scaling(int(sys.argv[2]), Path(scratch))
