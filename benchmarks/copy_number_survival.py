"""Known findings and calibration of the tests of named elements, copy number and survival.

Usage: python benchmarks/copy_number_survival.py REAL_DATA [elements | copy_number | survival]
"""

import io
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

import peakdriver
from peakdriver.api.results import Drivers, Reference
from peakdriver.config.cohorts import SurvivalSettings
from peakdriver.config.selection import DifferentialTest, SelectionSettings
from peakdriver.io.copy_number import AMPLIFICATION
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.copy_number.differential import run_copy_number_test
from peakdriver.selection.gene_lookup import find_gene_indices
from peakdriver.selection.mutation_status import MUTATED, get_mutation_status
from peakdriver.selection.survival import run_survival_test

COHORTS = ("BLCA", "BRCA", "LUAD", "UCEC")
DRAW_COUNT = 5
COPY_NUMBER_NULLS = ("shuffled", "follows FGA", "splits FGA", "raises FGA", "raises amplifications")
SURVIVAL_NULLS = ("shuffled", "follows burden", "raises burden")


def standardise(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()


def draw_copy_number_null(cohort: Cohort, null: str, rng: np.random.Generator) -> Cohort:
    """Return `cohort` with the phenotype `null_phenotype`, which affects no selection."""
    copy_number = cohort.copy_number
    fraction, calls = copy_number.fraction_altered, copy_number.calls
    is_case = rng.random(len(fraction)) < rng.uniform(0.1, 0.5)
    if null == "follows FGA":
        is_case = rng.random(len(fraction)) < expit(2 * standardise(fraction))
    elif null == "splits FGA":
        is_case = fraction > np.quantile(fraction, rng.uniform(0.3, 0.7))
    elif null == "raises FGA":
        fraction = fraction + is_case * (1 - fraction) * rng.uniform(0.1, 0.4, len(fraction))
    elif null == "raises amplifications":
        # Each case also gets the amplifications of another tumour, which doubles every gene's.
        is_added = (calls[:, rng.permutation(len(fraction))] == AMPLIFICATION) & is_case
        calls = np.where(is_added, np.int8(AMPLIFICATION), calls)
    phenotype = pd.Series(is_case, copy_number.tumours).reindex(cohort.tumours["tumour"])
    return replace(
        cohort,
        phenotypes=pd.DataFrame({"null_phenotype": phenotype.array}).astype("str"),
        copy_number=replace(copy_number, fraction_altered=fraction, calls=calls),
    )


def draw_survival_null(cohort: Cohort, null: str, rng: np.random.Generator) -> Cohort:
    """Return `cohort` with the outcome `time` and `event`, which no gene affects."""
    burden = cohort.tumours["burden"].to_numpy()
    log_hazard = np.zeros(len(burden))
    if null == "follows burden":
        log_hazard = 0.7 * standardise(np.log(burden + 0.5))
    elif null == "raises burden":
        # An exposure, such as smoking, both shortens survival and triples the passengers.
        is_exposed = rng.random(len(burden)) < 0.5
        log_hazard, burden = np.log(3) * is_exposed, burden * (1 + 2 * is_exposed)
    event_time = rng.exponential(1500 / np.exp(log_hazard))
    follow_up = rng.uniform(0, 2000, len(burden))
    outcome = {"time": np.minimum(event_time, follow_up).round(-1), "event": event_time < follow_up}
    return replace(
        cohort,
        tumours=cohort.tumours.assign(burden=burden),
        phenotypes=pd.DataFrame(outcome).astype("str"),
    )


def run_copy_number_null(cohort: Cohort, null: str, seed: int) -> pd.DataFrame:
    """Return the events of one draw of `null`, with whether its control passed."""
    cohort = draw_copy_number_null(cohort, null, np.random.default_rng(seed))
    result = run_copy_number_test(cohort, DifferentialTest(phenotype="null_phenotype"), seed=seed)
    return result.events.assign(passed=result.summary["negative_control"]["passed"])


def run_survival_null(cohort: Cohort, genes: pd.DataFrame, null: str, seed: int) -> pd.DataFrame:
    """Return the drivers' survival tests in one draw of `null`, with whether its control passed."""
    cohort = draw_survival_null(cohort, null, np.random.default_rng(seed))
    settings = SurvivalSettings(time="time", event="event")
    result = run_survival_test(cohort, genes, settings, SelectionSettings(), seed=seed)
    return result.genes.assign(passed=result.summary["negative_control"]["passed"])


def print_null_rates(tables: dict[tuple[str, str, int], pd.DataFrame]) -> None:
    table = pd.concat(tables, names=["null", "cohort", "seed"])
    rates = (table[["p", "p_adjusted", "p_unadjusted"]] < 0.05).assign(
        p_under_001=table["p"] < 0.001, control_failed=~table["passed"]
    )
    by_null = rates.groupby("null", sort=False)
    print((100 * by_null.mean()).round(2).assign(tests=by_null.size()).to_string(), flush=True)


def compare_with_coxph(drivers: Drivers, *, time: str, event: str) -> float:
    """Return the largest relative difference from R of any hazard ratio or confidence limit."""
    cohort = drivers.cohort.annotation.cohort
    table = drivers.test_survival(time=time, event=event, adjust_for="age").genes.set_index("gene")
    patients = cohort.phenotypes[[time, event]].set_axis(["time", "event"], axis=1)
    patients = patients.assign(burden=cohort.tumours["burden"], age=cohort.phenotypes["age"])
    for gene in table.index:
        status = get_mutation_status(cohort, find_gene_indices(cohort, [gene]))
        patients[gene] = (status == MUTATED).astype(int)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "patients.tsv")
        patients.dropna().to_csv(path, sep="\t", index=False)
        command = ["Rscript", Path(__file__).with_name("survival_coxph.R"), path]
        output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    expected = pd.read_csv(io.StringIO(output), sep=r"\s+", header=None, index_col=0).to_numpy()
    actual = table[["hazard_ratio", "ci_low", "ci_high", "hazard_ratio_unadjusted"]].to_numpy()
    return float(np.abs(actual / expected - 1)[table["ci_low"].notna()].max())


def find_tcga_drivers(data: Path, reference: Reference, name: str, **options: Path) -> Drivers:
    phenotypes = [
        data / f"cohorts/{name}.phenotypes.tsv",
        data / "somatic/survival/tcga_survival.tsv.gz",
    ]
    calls = data / f"cohorts/{name}.maf.tsv.gz"
    return peakdriver.find_drivers(
        peakdriver.read_cohort(calls, reference, phenotypes=phenotypes, **options)
    )


def benchmark_elements(data: Path, reference: Reference) -> None:
    directory = data / "somatic/tert"
    for name, phenotypes in {
        "glioma": [],
        "medulloblastoma": ["medulloblastoma.samples.tsv"],
    }.items():
        cohort = peakdriver.read_cohort(
            directory / f"{name}.mutations.tsv.gz",
            reference,
            phenotypes=[directory / path for path in phenotypes],
        )
        drivers = peakdriver.find_drivers(cohort, elements={"tss": directory / "promoters.bed.gz"})
        print(name, drivers.analysis.named_elements["tss"].summary)
        print(drivers.elements["tss"].genes[:3].to_string())
        if phenotypes:
            print(drivers.elements["tss"].differential("age").dropna(subset="q").T.to_string())


def benchmark_copy_number(data: Path, reference: Reference) -> None:
    tables = {}
    for name in COHORTS:
        segments = data / f"somatic/copy_number/{name}.seg.gz"
        drivers = find_tcga_drivers(data, reference, name, copy_number=segments)
        if name == "BRCA":
            print(drivers.test_copy_number("her2_ihc_positive").events[:5].T.to_string())
        cohort = drivers.cohort.annotation.cohort
        for null in COPY_NUMBER_NULLS:
            for seed in range(DRAW_COUNT):
                tables[null, name, seed] = run_copy_number_null(cohort, null, seed)
    print_null_rates(tables)


def benchmark_survival(data: Path, reference: Reference) -> None:
    tables, outcome = {}, {"time": "os_days", "event": "os_event"}
    for name in (*COHORTS, "ACC", "KIRC", "LAML", "PAAD"):
        drivers = find_tcga_drivers(data, reference, name)
        result = drivers.test_survival(**outcome)
        print(name, result.summary["negative_control"], compare_with_coxph(drivers, **outcome))
        print(result.genes[:2].to_string(header=name == COHORTS[0]), flush=True)
        cohort = drivers.cohort.annotation.cohort
        for null in SURVIVAL_NULLS if name in COHORTS else ():
            for seed in range(DRAW_COUNT):
                tables[null, name, seed] = run_survival_null(cohort, drivers.genes, null, seed)
    print_null_rates(tables)


def main(data: Path, parts: list[str]) -> None:
    files = data / "reference"
    reference = peakdriver.load_reference(
        files / "GRCh37.partial.fa.gz", files / "genes.genomic.gtf.gz"
    )
    benchmarks = {
        "elements": benchmark_elements,
        "copy_number": benchmark_copy_number,
        "survival": benchmark_survival,
    }
    for part in parts or benchmarks:
        benchmarks[part](data, reference)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
