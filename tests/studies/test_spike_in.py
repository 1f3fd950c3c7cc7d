"""Spike-ins and ATAC quality, by changing the summaries of one simulated study."""

from dataclasses import replace

import numpy as np
import pytest

from peakdriver import InputError
from peakdriver.simulate.conditions import Design, simulate_study
from peakdriver.simulate.contrast_trials import sequence_study
from peakdriver.stats.multiple_testing import compute_q_values
from peakdriver.studies.design import build_design
from peakdriver.studies.inference import infer_changes
from peakdriver.studies.pipeline import count_samples
from peakdriver.studies.size_factors import fit_scales

DESIGN = build_design([True, True, False, False])


@pytest.fixture(scope="module")
def counts():
    study = simulate_study(Design(sites=200, replicates=(2, 2), efficiency_range=0.05))
    return count_samples(sequence_study(study))


def replace_libraries(counts, **fields):
    libraries = [
        replace(library, **{name: values[index] for name, values in fields.items()})
        for index, library in enumerate(counts.libraries)
    ]
    return replace(counts, libraries=libraries)


def add_spike_in(counts, chip_ratios, control_ratios=(0, 0)):
    """Ratios are spike-in fragments per fragment of the genome."""
    return replace_libraries(
        counts,
        spike_in=counts.get_matrix("background_depth") * chip_ratios,
        control_spike_in=counts.get_matrix("control_depth") * 10 * np.repeat(control_ratios, 2),
        control_depth=counts.get_matrix("control_depth") * 10,
    )


def scale_treated_signal(counts, fold):
    return replace_libraries(counts, signal=(counts.get_matrix("signal") * [fold, fold, 1, 1]).T)


def count_calls(inference):
    return (inference.changes["q"] < 0.05).sum()


def test_a_sound_spike_in_shows_a_global_loss(counts):
    inference = infer_changes(add_spike_in(scale_treated_signal(counts, 1 / 3), 0.05), DESIGN)
    assert inference.normalisation.is_global
    assert inference.changes["log2_fold"].median() == pytest.approx(-np.log2(3), abs=0.2)
    assert count_calls(inference) > 0.8 * len(counts.features)
    assert (compute_q_values(inference.changes["p_relative"].to_numpy()) > 0.05).all()


def test_a_shift_within_the_scatter_of_replicates_neither_makes_nor_hides_changes(counts):
    is_changed = np.arange(len(counts.features)) % 10 == 0
    efficiencies = np.array([0.5, 0.8, 0.8, 1.25])
    signal = counts.get_matrix("signal") * efficiencies
    signal[is_changed, :2] *= 3
    spiked = add_spike_in(replace_libraries(counts, signal=signal.T), 0.05)
    inference = infer_changes(spiked, DESIGN)
    assert inference.normalisation.method == "spike_in"
    assert not inference.normalisation.is_global
    assert not (inference.changes["q"][~is_changed] < 0.05).any()
    unshrunk = infer_changes(spiked, DESIGN, method="spike_in")
    errors = [
        abs(one.changes["log2_fold"][is_changed].median() - np.log2(3))
        for one in (inference, unshrunk)
    ]
    assert errors[0] < 0.6 * errors[1]


@pytest.mark.parametrize("sd", [0.15, 0.4])
def test_the_shift_against_a_spike_in_is_calibrated_at_any_scatter(sd):
    design, depths = build_design([True] * 4 + [False] * 4), np.ones(8)
    signal_sums = np.random.default_rng(1).lognormal(0, sd, (2000, 8))
    fits = [fit_scales(sums, "spike_in", depths, design) for sums in signal_sums]
    assert 0.03 < np.mean([fit.compute_p(fit.shift) < 0.05 for fit in fits]) < 0.08


def test_an_erratic_spike_in_is_not_used_and_cannot_be_forced(counts):
    spiked = add_spike_in(counts, [0.01, 0.025, 0.06, 0.13])
    inference = infer_changes(spiked, DESIGN)
    assert (inference.spike_in.fault, count_calls(inference)) == ("erratic", 0)
    with pytest.raises(InputError, match="disagrees between replicates"):
        infer_changes(spiked, DESIGN, method="spike_in")


@pytest.mark.parametrize("control_ratios", [(1, 0.4), (0.0015, 0.0006), (0.1, 0.04)])
def test_igg_or_stray_reads_do_not_show_the_amount_added(counts, control_ratios):
    inference = infer_changes(add_spike_in(counts, 0.05, control_ratios), DESIGN, method="spike_in")
    assert not inference.spike_in.uses_controls
    assert count_calls(inference) == 0


def test_inputs_correct_for_the_amount_added_and_keep_a_true_loss(counts):
    spiked = add_spike_in(
        scale_treated_signal(counts, 1 / 3), [0.02, 0.02, 0.06, 0.06], (0.02, 0.06)
    )
    inference = infer_changes(spiked, DESIGN)
    assert inference.spike_in.uses_controls
    assert inference.changes["log2_fold"].median() == pytest.approx(-np.log2(3), abs=0.2)


def test_a_shift_that_only_the_spike_in_shows_at_sites_needs_the_setting(counts):
    spiked = add_spike_in(counts, [0.15, 0.15, 0.05, 0.05])
    assert count_calls(infer_changes(spiked, DESIGN)) == 0
    assert infer_changes(spiked, DESIGN, method="spike_in").normalisation.is_global


def test_atac_quality_is_neither_a_global_loss_nor_copy_number(counts):
    compartments = np.resize([0.4, -0.3], len(counts.features))
    degraded = replace_libraries(
        replace(scale_treated_signal(counts, 0.3), assay="atac", depth_ratio_source="background"),
        log_depth_ratio=np.outer([0.5, 0.5, -0.5, -0.5], compartments),
    )
    inference = infer_changes(degraded, DESIGN)
    assert inference.offsets.copy_number_source == "none"
    assert not (inference.normalisation.is_global or inference.normalisation.is_ambiguous)
    assert count_calls(inference) == 0
