"""How many planted artefacts, SNPs and hotspots the call filters remove from a real cohort.

Usage: python benchmarks/call_filters.py REAL_DATA
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from selection_studies import load_real_world

import peakdriver
from peakdriver.api import Reference

SAMPLE = "Tumor_Sample_Barcode"
ALLELES_PER_CELL = 30
CARRIER_COUNTS = (3, 5, 12, 25)
#: The allele fraction of an artefact or a SNP, which is the same in every tumour.
CONSTANT_FRACTIONS = (0.02, 0.03, 0.05, 0.08, 0.5)
#: A hotspot's allele fraction is this multiple of that of a random call of its tumour.
SOMATIC_FACTORS = (1.0, 0.5, 0.25)


def plant_alleles(calls: pd.DataFrame, donors: pd.DataFrame) -> pd.DataFrame:
    """Return rows for `donors`' alleles in tumours of `calls`, with `origin` and `carriers`."""
    rng, tables = np.random.default_rng(1), []
    origins = [("constant", value) for value in CONSTANT_FRACTIONS]
    origins += [("somatic", value) for value in SOMATIC_FACTORS]
    cells = list(product(origins, CARRIER_COUNTS, range(ALLELES_PER_CELL)))
    rows_by_tumour = list(calls.groupby(SAMPLE).indices.values())
    alleles = rng.choice(len(donors), len(cells), replace=False)
    for ((origin_type, value), carrier_count, _), allele in zip(cells, alleles, strict=True):
        carriers = rng.choice(len(rows_by_tumour), carrier_count, replace=False)
        models = calls.iloc[[rng.choice(rows_by_tumour[tumour]) for tumour in carriers]]
        depth = rng.integers(80, 140, carrier_count)
        observed = models["t_alt_count"] / (models["t_alt_count"] + models["t_ref_count"])
        fraction = value * observed if origin_type == "somatic" else value
        alt_count = np.maximum(rng.binomial(depth, fraction), 3)
        columns = {"t_alt_count": alt_count, "t_ref_count": depth - alt_count}
        columns |= {SAMPLE: models[SAMPLE].to_numpy()}
        table = donors.iloc[[allele] * carrier_count].assign(**columns)
        tables.append(table.assign(origin=f"{origin_type} {value}", carriers=carrier_count))
    return pd.concat(tables, ignore_index=True)


def main(data: Path, directory: Path) -> None:
    world = load_real_world(data, directory)
    calls, donors = (
        pd.read_csv(data / "cohorts" / f"{name}.maf.tsv.gz", sep="\t", dtype={"Chromosome": str})
        for name in ("BLCA", "BRCA")
    )
    donors = donors.query("Variant_Type == 'SNP' and Variant_Classification == 'Missense_Mutation'")
    planted = plant_alleles(calls, donors.drop_duplicates(["Chromosome", "Start_Position"]))
    cohort = peakdriver.read_cohort([planted, calls], Reference(world.genome, world.reference))
    statuses = cohort.mutations["fate"]
    is_removed = statuses.isin(["artefact", "germline"]).to_numpy()
    planted = planted.assign(removed=is_removed[: len(planted)])
    planted = planted[~statuses[: len(planted)].isin(["hypermutator", "same_patient"])]
    print(
        planted.pivot_table("removed", "origin", "carriers").to_string(float_format="{:.0%}".format)
    )
    print(f"Real calls removed: {is_removed[-len(calls) :].sum()} of {len(calls):,}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
