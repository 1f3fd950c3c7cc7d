"""Simulated studies of three conditions and two batches."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from peakdriver import analyse_study
from peakdriver.config.peaks import PeakSettings
from peakdriver.config.studies import StudySettings
from peakdriver.simulate.nuisance_trials import NUISANCES
from peakdriver.simulate.study_trials import count_simulated_study, simulate_batched_study
from peakdriver.studies.consensus import tabulate_study
from peakdriver.studies.formulas import parse_design
from peakdriver.studies.libraries import count_library, gather_libraries
from peakdriver.studies.plan import build_counting_plan

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def study():
    return simulate_batched_study("regions", changed_fraction=0.2)


@pytest.fixture(scope="module")
def counted(study):
    return count_simulated_study(study)


def assert_changes_are_called(study, counted):
    sites = counted.test_contrast(["condition", "B", "A"]).sites
    tally = study.score_calls(sites[sites["change"] != "none"], "B")
    assert tally.found_count >= 0.9 * tally.planted_count
    # A true rate of 5% gives more than this in one trial of a hundred.
    assert tally.false_count <= 2 + 0.1 * tally.call_count


def test_pairwise_and_any_level_tests_call_the_changes(study, counted):
    assert_changes_are_called(study, counted)
    contrast = counted.test_contrast(["condition"])
    is_changed = (study.signs["B"] != 0) | (study.signs["C"] != 0)
    peak_indexes = np.searchsorted(study.chromatin.peaks[0], contrast.sites["end"]) - 1
    assert ((contrast.sites["change"] != "none") == is_changed[peak_indexes]).mean() > 0.95
    assert set(contrast.sites["comparison"]) == {"B vs A", "C vs A", "C vs B"}
    assert contrast.sites["name"].tolist() == counted.tabulate().counts["peak"].tolist()


def test_a_subsampled_pool_gives_the_same_calls(study, counted):
    plan = build_counting_plan(counted.samples, PeakSettings(), max_fragments=300_000)
    assert plan.chip_stride > 2
    libraries = [count_library(one, plan, [], duplicates="auto") for one in counted.samples]
    counts = gather_libraries(plan, libraries, study.rows)
    assert_changes_are_called(study, replace(counted, counts=counts))


@pytest.mark.parametrize("labels", [{}, {"A1": "B"}, {"A2": "C", "C1": "A"}])
def test_exactly_the_wrong_labels_are_flagged(counted, labels):
    flags = counted.relabel(**labels).tabulate().summary["flags"]
    assert flags == {
        name: f"swapped label: condition is {label}, but it resembles {name[0]}"
        for name, label in labels.items()
    }


def test_a_noisy_library_and_a_failed_one_are_outliers(counted):
    libraries = list(counted.counts.libraries)
    noise = np.random.default_rng(1).lognormal(0, 0.7, len(libraries[0].signal))
    libraries[1] = replace(libraries[1], signal=libraries[1].signal * noise)
    libraries[6] = replace(libraries[6], signal=libraries[6].signal / 30)
    degraded = replace(counted, counts=replace(counted.counts, libraries=libraries))
    flags = degraded.tabulate().summary["flags"]
    assert {name: flag.split(":")[0] for name, flag in flags.items()} == {
        "A2": "outlier",
        "B3": "outlier",
    }


@pytest.mark.parametrize(
    ("shape", "name"),
    [("sites", "GC bias"), ("regions", "signal-to-noise"), ("regions", "copy number")],
)
def test_a_confounded_nuisance_gives_no_call_and_no_flag(shape, name):
    counted = count_simulated_study(
        simulate_batched_study(
            shape, changed_fraction=0, nuisance=NUISANCES[name], replicate_count=3
        )
    )
    contrast = counted.test_contrast(["condition", "B", "A"])
    assert (contrast.sites["change"] != "none").sum() <= 1
    assert contrast.summary["negative_control"]["passed"]
    assert not counted.tabulate().summary["flags"]


@pytest.mark.parametrize("column", ["spike_in_reads", "size_factor"])
def test_external_scales_reveal_a_global_loss_in_the_user_s_peaks(study, tmp_path, column):
    """Both conditions have the same reads per peak, but B has four times the spike-in."""
    rows = []
    for index, (name, library) in enumerate(list(study.libraries.items())[:4]):
        library.write_bed(tmp_path / f"{name}.bed")
        protocol = study.protocols[name]
        factor = protocol.depth * protocol.ip_efficiency * (4 if index > 1 else 1)
        starts = np.arange(round(1000 * factor)) * 300
        spike_in = pd.DataFrame({"chrom": "2L", "start": starts, "end": starts + 200})
        spike_in.to_csv(tmp_path / f"{name}.fly.bedpe", sep="\t", header=False, index=False)
        scale = factor if column == "size_factor" else tmp_path / f"{name}.fly.bedpe"
        rows.append([name, tmp_path / f"{name}.bed", "AABB"[index], scale])
    starts, ends = study.chromatin.peaks
    peaks = pd.DataFrame({"chrom": "chr1", "start": starts, "end": ends})
    peaks = peaks.assign(name=[f"enhancer{index}" for index in peaks.index])
    peaks[::-1].to_csv(tmp_path / "peaks.bed", sep="\t", header=False, index=False)
    libraries = pd.DataFrame(rows, columns=["library", "reads", "condition", column])
    result = analyse_study(libraries, peaks=tmp_path / "peaks.bed")
    contrast = result.test_contrast("condition", "B", "A")
    assert result.peaks.to_numpy().tolist() == peaks.to_numpy().tolist()
    assert contrast.sites["log2_fold"].median() == pytest.approx(-2, abs=0.4)
    assert contrast.summary["global_shift"]["evident"]


def test_size_factors_keep_a_global_loss_whatever_the_order_of_terms(counted):
    """With a spike-in that follows the signal, B's libraries lose 90% of theirs."""
    libraries = [
        replace(
            library,
            spike_in=round(library.signal.sum()),
            signal=library.signal / (10 if library.name.startswith("B") else 1),
        )
        for library in counted.counts.libraries
    ]
    counts = replace(counted.counts, libraries=libraries)
    design = parse_design("~ condition + batch", counted.rows, "test")
    table = tabulate_study(counts, counted.rows, design, StudySettings()).libraries
    ratios = table["size_factor"] / table["spike_in"]
    assert ratios.max() / ratios.min() < 1.5
    assert not table["flag"].str.contains("enrichment").any()
