"""A quick part of the nuisance matrix for reads, and the negative control of contrasts."""

import numpy as np
import pytest

from peakdriver.simulate.nuisance_trials import NUISANCES, run_calling_trial, run_contrast_trial
from peakdriver.studies import counting
from peakdriver.studies.copy_number import DepthRatio
from peakdriver.studies.gc_bias import UNKNOWN_GC, fit_gc_bias

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("shape", "name"),
    [
        ("sites", "duplicates"),
        ("sites", "GC bias"),
        ("sites", "signal-to-noise"),
        ("regions", "GC bias"),
        ("regions", "spike-in amount"),
        ("domains", "copy number"),
    ],
)
def test_a_confounded_nuisance_neither_makes_nor_hides_changes(shape, name):
    contrast, tally = run_contrast_trial(shape, NUISANCES[name], changed_fraction=0.2)
    assert contrast.summary["shape"] == shape
    assert tally.found_count >= 0.8 * tally.planted_count
    # A true rate of 5% gives more than this in one trial of a hundred.
    assert tally.false_count <= 1 + 0.1 * tally.call_count
    assert contrast.summary["negative_control"]["passed"]
    assert not contrast.summary["global_shift"]["evident"]


@pytest.mark.parametrize("name", ["duplicates", "fragment length"])
def test_a_chip_without_enrichment_has_no_peak_over_a_different_control(name):
    assert run_calling_trial("sites", NUISANCES[name], has_peaks=False).call_count == 0


def fit_no_gc_bias(percentages, counts, expected):
    return np.ones(UNKNOWN_GC + 1)


def estimate_no_depth_ratio(centres, bins, loci):
    return DepthRatio(np.zeros(len(loci)), np.zeros(len(loci)), 1.0)


@pytest.mark.parametrize(
    ("name", "function_name", "replacement"),
    [
        ("GC bias", "fit_gc_bias", fit_no_gc_bias),
        ("copy number", "estimate_depth_ratio", estimate_no_depth_ratio),
    ],
)
def test_the_negative_control_catches_a_correction_that_is_switched_off(
    monkeypatch, name, function_name, replacement
):
    monkeypatch.setattr(counting, function_name, replacement)
    contrast, tally = run_contrast_trial("regions", NUISANCES[name])
    control = contrast.summary["negative_control"]
    assert control["passed"] is False
    assert control["statistic"] > 2 * control["expected"]
    assert (contrast.sites["log2_fold"].abs() > 0.5).mean() > 0.15
    assert tally.call_count == 0


def test_gc_bias_without_a_genome_is_caught_and_gives_no_call():
    contrast, tally = run_contrast_trial("sites", NUISANCES["GC bias"], has_genome=False)
    assert contrast.summary["negative_control"]["passed"] is False
    assert tally.call_count == 0


def test_a_curved_gc_bias_is_recovered():
    rng = np.random.default_rng(1)
    percentages = rng.normal(45, 9, 50_000).clip(10, 90).astype(np.uint8)
    all_percentages = np.arange(UNKNOWN_GC)
    log_bias = 0.03 * (all_percentages - 45) - 0.001 * (all_percentages - 45) ** 2
    expected = rng.gamma(4, 0.5, len(percentages))
    fitted = fit_gc_bias(
        percentages, rng.poisson(expected * np.exp(log_bias[percentages])), expected
    )
    assert np.log(fitted[25:66] / fitted[45]) == pytest.approx(log_bias[25:66], abs=0.06)
