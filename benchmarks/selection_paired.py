"""Calibration and power of the tests within patients: truncal against private, and paired.

Usage: python benchmarks/selection_paired.py
"""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from selection_studies import FDR, World, simulate_world

import peakdriver
from peakdriver.api import Drivers, Reference
from peakdriver.genomics.intervals import merge_intervals
from peakdriver.simulate.tumours import (
    APOBEC,
    SIGNATURES,
    draw_drivers,
    draw_excess,
    draw_passengers,
    draw_tumours,
    to_maf,
)

SEEDS = (1, 2)
PATIENT_COUNT = 200
#: The first genes have drivers. The first `PLANTED_COUNT` of those differ between the sides.
DRIVER_COUNT = 60
PLANTED_COUNT = 10
PLANTED_FOLD = 6.0
DRIVER_FREQUENCY = 0.08
CLONES = ("trunk", "primary", "relapse")


class Scenario(NamedTuple):
    """A test's `phenotype`, and a null for it. The tuples have an element for each of `CLONES`.

    Attributes:
        phenotype: "truncal" or "timepoint".
        burden: The relative passenger rates.
        drivers: The relative driver frequencies of a null gene.
        relapse_apobec: The factor on the relapse's odds of an APOBEC mutation.
        primary_sensitivity: The fraction of its mutations that the primary sample shows.
    """

    phenotype: str
    burden: tuple[float, float, float]
    drivers: tuple[float, float, float]
    relapse_apobec: float = 1.0
    primary_sensitivity: float = 1.0


SCENARIOS = {
    "truncal, no difference": Scenario("truncal", (2, 1, 1), (2, 1, 1)),
    "truncal, more passengers": Scenario("truncal", (1, 1.5, 1.5), (2, 1, 1)),
    "truncal, drivers follow burden": Scenario("truncal", (3, 0.5, 0.5), (3, 0.5, 0.5)),
    "paired, no difference": Scenario("timepoint", (1, 1, 1), (1, 1, 1)),
    "paired, more passengers": Scenario("timepoint", (1, 0.7, 2.1), (1, 1, 1)),
    "paired, drivers follow burden": Scenario("timepoint", (1, 0.7, 2.1), (1, 0.7, 2.1)),
    "paired, signatures": Scenario("timepoint", (1, 1, 1), (1, 1, 1), relapse_apobec=9),
    "paired, missed calls": Scenario("timepoint", (1, 1, 1), (4, 1, 1), primary_sensitivity=0.7),
}


def simulate_patients(
    world: World, scenario: Scenario, *, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the MAF and the phenotypes of a primary and a relapse sample of each patient."""
    rng = np.random.default_rng(seed)
    patients = draw_tumours(PATIENT_COUNT, burden=15, rng=rng)
    segments = world.reference.segments
    exons = merge_intervals(segments["start"].to_numpy(), segments["end"].to_numpy())
    bases = [world.reference.get_bases(np.array([gene])) for gene in range(DRIVER_COUNT)]
    excess = [
        draw_excess(part, ["oncogene", "suppressor"][gene % 2], rng=rng, signature=APOBEC)
        for gene, part in enumerate(bases)
    ]
    calls = {}
    for clone, burden, frequency in zip(CLONES, scenario.burden, scenario.drivers, strict=True):
        fractions = patients.signature_fractions.copy()
        fractions[:, APOBEC] *= scenario.relapse_apobec if clone == "relapse" else 1
        fractions /= fractions.sum(axis=1, keepdims=True)
        tumours = replace(patients, burden=burden * patients.burden, signature_fractions=fractions)
        parts = [
            draw_passengers(world.genome, tumours, rng=rng, callable_regions=exons, variation=0)
        ]
        is_high = clone == ("trunk" if scenario.phenotype == "truncal" else "relapse")
        for gene in range(DRIVER_COUNT):
            # A signature that suits the selected bases brings more drivers.
            supply = SIGNATURES[:, bases[gene].type.ravel()] @ excess[gene].ravel()
            factor = (fractions @ supply) / (patients.signature_fractions @ supply).mean()
            if gene < PLANTED_COUNT:
                factor *= PLANTED_FOLD ** ((is_high - 0.5) * (1 if gene % 4 < 2 else -1))
            has_driver = rng.random(PATIENT_COUNT) < DRIVER_FREQUENCY * frequency * factor
            parts.append(draw_drivers(bases[gene], excess[gene], tumours, has_driver, rng=rng))
        calls[clone] = pd.concat(parts)
    mafs, tables = [], []
    for timepoint, sensitivity in (("primary", scenario.primary_sensitivity), ("relapse", 1)):
        table = patients.phenotypes.assign(patient=patients.phenotypes["sample"])
        tables.append(table.assign(sample=table["sample"] + timepoint, timepoint=timepoint))
        samples = replace(patients, phenotypes=tables[-1])
        maf = to_maf(world.genome, samples, [calls["trunk"], calls[timepoint]])
        mafs.append(maf[rng.random(len(maf)) < sensitivity])
    return pd.concat(mafs), pd.concat(tables)


def fit_patients(world: World, maf: pd.DataFrame, phenotypes: pd.DataFrame) -> Drivers:
    """Analyse the samples in `maf` and `phenotypes` by their `patient`, with default settings."""
    reference = Reference(world.genome, world.reference)
    cohort = peakdriver.read_cohort(maf, reference, phenotypes=phenotypes, patient="patient")
    return peakdriver.find_drivers(cohort)


def run_scenario(world: World, name: str, *, seed: int) -> pd.DataFrame:
    """Return the driver genes' rows of the scenario's test, with the `planted` sign or 0."""
    scenario, genes = SCENARIOS[name], world.reference.genes["gene"][:DRIVER_COUNT]
    drivers = fit_patients(world, *simulate_patients(world, scenario, seed=seed))
    options = {"reference": "primary"} if scenario.phenotype == "timepoint" else {}
    result = drivers.test(scenario.phenotype, genes=genes.tolist(), **options)
    signs = np.where(genes.index % 4 < 2, 1, -1) * (genes.index < PLANTED_COUNT)
    return result.tables.genes.assign(
        planted=result.tables.genes["gene"].map(pd.Series(signs, genes)),
        passed=result.summary["negative_control"]["passed"],
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        simulated = simulate_world(Path(scratch))
        print("| Scenario | Null p < 0.05 | Adjusted alone | Unadjusted alone | Found | Control")
        for index, scenario_name in enumerate(SCENARIOS):
            rows = pd.concat(
                run_scenario(simulated, scenario_name, seed=100 * seed + index) for seed in SEEDS
            )
            null, planted = rows[rows["planted"] == 0], rows[rows["planted"] != 0]
            rates = [*(null[["p", "p_adjusted", "p_unadjusted"]] < 0.05).mean()]
            rates.append(
                ((planted["q"] < FDR) & (planted["effect"] * planted["planted"] > 0)).mean()
            )
            cells = " | ".join(f"{rate:.1%}" for rate in [*rates, rows["passed"].mean()])
            print(f"| {scenario_name} | {cells} |", flush=True)
