import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from copy_number_survival import SURVIVAL_NULLS, compare_with_coxph, draw_survival_null
from scipy.optimize import minimize_scalar

import peakdriver
from peakdriver.api.results import Reference
from peakdriver.config.cohorts import SurvivalSettings
from peakdriver.config.selection import SelectionSettings
from peakdriver.selection import survival
from peakdriver.selection.gene_lookup import find_gene_indices
from peakdriver.selection.mutation_status import MUTATED, get_mutation_status
from peakdriver.simulate.tumours import simulate_cohort

pytestmark = pytest.mark.slow
OUTCOME = {"time": "months", "event": "status"}


@pytest.fixture(scope="module")
def planted(world):
    """The drivers of a cohort, and the gene whose mutation triples the hazard."""
    simulated = simulate_cohort(world.genome, world.reference, tumours=300, burden=100)
    reference, gene = Reference(world.genome, world.reference), simulated.truth["gene"][1]
    cohort = peakdriver.read_cohort(simulated.mutations, reference).annotation.cohort
    is_mutated = get_mutation_status(cohort, find_gene_indices(cohort, [gene])) == MUTATED
    rng = np.random.default_rng(1)
    event_time, follow_up = rng.exponential(40 / 3.0**is_mutated), rng.uniform(0, 60, 300)
    # Whole months have many ties, and times of 0.
    phenotypes = simulated.phenotypes.assign(
        months=np.floor(np.minimum(event_time, follow_up)),
        status=(event_time < follow_up).astype(int),
    )
    cohort = peakdriver.read_cohort(simulated.mutations, reference, phenotypes=phenotypes)
    return peakdriver.find_drivers(cohort), gene, phenotypes.assign(is_mutated=is_mutated)


def test_only_the_planted_gene_shortens_survival(planted):
    drivers, gene, _ = planted
    genes, _, summary = drivers.test_survival(**OUTCOME, adjust_for=["age", "stage"])
    assert genes["gene"][genes["q"] < 0.05].tolist() == [gene]
    assert genes["ci_low"][0] < 3 < genes["ci_high"][0]
    assert summary["negative_control"]["passed"]


def test_the_estimates_equal_those_of_the_textbook_formulas(planted):
    drivers, gene, patients = planted
    time, event, is_mutated = patients[["months", "status", "is_mutated"]].to_numpy(float).T

    def compute_efron_deviance(effect):
        risk, total = np.exp(effect * is_mutated), effect * is_mutated @ event
        for value in np.unique(time[event == 1]):
            tied = risk[(time == value) & (event == 1)]
            total -= np.log(risk[time >= value].sum() - np.arange(len(tied)) * tied.mean()).sum()
        return -total

    genes, curves, _ = drivers.test_survival(**OUTCOME, genes=[gene], adjust_for_burden=False)
    expected_ratio = np.exp(minimize_scalar(compute_efron_deviance).x)
    assert genes["hazard_ratio"][0] == pytest.approx(expected_ratio, rel=1e-6)
    time, event = time[is_mutated == 1], event[is_mutated == 1]
    factors = [1 - event[time == value].sum() / (time >= value).sum() for value in range(11)]
    curve = curves.query("level == 'mutated' and time <= 10")
    assert curve["survival"].iloc[-1] == pytest.approx(np.prod(factors))


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R with its survival package")
def test_hazard_ratios_equal_those_of_coxph(planted):
    assert compare_with_coxph(planted[0], **OUTCOME) < 1e-5


def test_null_outcomes_are_calibrated(planted):
    cohort = planted[0].cohort.annotation.cohort
    settings, rng = SurvivalSettings(time="time", event="event"), np.random.default_rng(2)
    status = None
    for null in SURVIVAL_NULLS:
        tables = []
        for _ in range(5):
            drawn = draw_survival_null(cohort, null, rng)
            patients = survival._select_patients(drawn, settings, SelectionSettings(), [])
            if status is None:
                _, status = survival._get_status(
                    drawn, patients, cohort.genes["gene"].to_numpy(str)
                )
            null_fits = survival._fit_null_models(patients)
            tables.append(survival._compute_p_values(status, patients, null_fits))
        rates = (pd.concat(tables) < 0.05).mean()
        assert rates["p"] <= 0.06
        assert null != "follows burden" or rates["p_unadjusted"] > 0.12


def test_a_patient_counts_once_and_too_few_events_skip_the_test(planted):
    drivers = planted[0]
    cohort, options = drivers.cohort.annotation.cohort, SelectionSettings()
    for patient_count, is_skipped in ((150, False), (4, True)):
        tumours = cohort.tumours.assign(patient=np.arange(300) % patient_count, comparable=False)
        inputs = replace(cohort, tumours=tumours), drivers.genes, SurvivalSettings(**OUTCOME)
        genes, _, summary = survival.run_survival_test(*inputs, options, seed=1)
        assert summary["patients"] == patient_count
        assert genes.empty == bool(summary["skipped"]) == is_skipped


def test_the_hazard_of_a_cancer_type_is_not_attributed_to_its_driver(planted):
    drivers, gene, phenotypes = planted
    cohort, rng = drivers.cohort.annotation.cohort, np.random.default_rng(3)
    is_lung = phenotypes["is_mutated"].to_numpy() ^ (rng.random(300) < 0.15)
    outcome = pd.DataFrame({"months": rng.exponential(40 / 8.0**is_lung), "status": 1})
    p_values = {}
    for column in ("CANCER_TYPE", "unrecognised"):
        table = outcome.assign(**{column: np.where(is_lung, "lung", "breast")}).astype("str")
        inputs = replace(cohort, phenotypes=table), drivers.genes, SurvivalSettings(**OUTCOME)
        genes = survival.run_survival_test(*inputs, SelectionSettings(), seed=1).genes
        p_values[column] = genes.set_index("gene")["p"][gene]
    assert p_values["unrecognised"] < 1e-4
    assert p_values["CANCER_TYPE"] > 0.05
