"""Whole contrasts, from simulated reads whose truth is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from peakdriver.io.contigs import Contigs, contig_of, position_of, to_locus
from peakdriver.report.contrast_section import describe_contrast
from peakdriver.simulate.conditions import Design, simulate_study
from peakdriver.simulate.contrast_trials import (
    compare_simulated,
    compare_study,
    score_calls,
    sequence_study,
)
from peakdriver.studies.copy_number import build_depth_bins, estimate_depth_ratio
from peakdriver.studies.pipeline import count_samples

pytestmark = pytest.mark.slow

SMALL = Design(sites=300)


def run_study(design=SMALL, options=None, **changes):
    study = simulate_study(replace(design, **changes))
    contrast = compare_study(study, **(options or {}))
    return contrast, score_calls(study, contrast.sites)


def format_findings(contrast, directory):
    contrast.write(directory / "contrasts" / "x")
    return " ".join(
        f"{f['lead']} {f['detail']}" for f in describe_contrast(directory, "x").findings
    )


def test_changes_are_found_even_in_opposite_directions_100_bp_apart():
    _, score = run_study(sites=1000, gained=0.1, lost=0.1, opposed=50)
    assert score.found >= 0.9
    assert score.false <= 0.06
    assert score.opposed >= 0.85
    assert score.covered >= 0.92


def test_a_global_loss_is_reported_and_spares_the_unchanged(tmp_path):
    contrast, score = run_study(sites=500, lost=0.8, fold=4)
    shift = contrast.summary["global_shift"]
    assert shift["ci_low"] < -2 < shift["ci_high"] < 0
    assert score.unchanged_gained < 0.05
    assert score.found > 0.95
    assert "A global loss" in format_findings(contrast, tmp_path)


def test_a_motif_that_sets_the_gained_apart_is_told(tmp_path):
    contrast, _ = run_study(sites=100, gained=0.2, lost=0.2)
    row = ["motif_1", "TGACTCA", "FOS", 0.6, 0.02, 0.03, 1e-9]
    motifs = pd.DataFrame([row], columns=contrast.motifs.columns)
    told = format_findings(replace(contrast, motifs=motifs), tmp_path)
    assert "TGACTCA (FOS) is at 60% of the gained sites" in told


def test_the_settings_force_a_normalisation():
    samples = sequence_study(simulate_study(replace(SMALL, lost=1, fold=4)))
    counts = count_samples(samples)
    for method, expected_median in {"auto": 0, "background": -2, "sites": 0}.items():
        contrast = compare_simulated(counts, samples, normalise=method)
        assert contrast.sites["log2_fold"].median() == pytest.approx(expected_median, abs=0.3)
        assert contrast.sites["log2_fold_absolute"].median() == pytest.approx(-2, abs=0.3)
        assert contrast.sites["log2_fold_relative"].median() == pytest.approx(0, abs=1e-3)
        shift = contrast.summary["global_shift"]
        assert (shift["evident"], shift["ambiguous"]) == (
            expected_median != 0,
            expected_median == 0,
        )


def test_a_shift_that_ip_efficiency_explains_is_stated_both_ways(tmp_path):
    contrast, score = run_study(lost=1, fold=3)
    assert score.calls == 0
    assert contrast.summary["absolute"]["lost"] > 0.8 * len(contrast.sites)
    text = format_findings(contrast, tmp_path)
    assert "IP efficiency" in text
    assert f"{contrast.summary['absolute']['lost']} lost" in text


def test_a_knock_out_is_a_global_loss():
    contrast, score = run_study(lost=1, fold=50)
    assert contrast.summary["global_shift"]["evident"]
    assert score.found > 0.9


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ({"depth": (2, 0.5), "replicates": (2, 2)}, {}),
        ({"fragment_length": (300, 150), "opposed": 100, "fold": 1}, {}),
        ({"opposed": 100, "fold": 1}, {"paired": (True, False)}),
        ({"altered": 0.3}, {}),
        ({"altered": 0.3}, {"controls": False}),
    ],
)
def test_differences_that_are_not_binding_call_nothing(changes, options):
    contrast, score = run_study(options=options, **changes)
    assert score.calls == 0
    assert 0.015 < (contrast.sites["p"] < 0.05).mean() < 0.08
    assert not contrast.summary["global_shift"]["evident"]


def test_blocks_take_out_what_pairs_share():
    study = simulate_study(replace(SMALL, gained=0.1, lost=0.1, block_noise=0.8))
    samples = sequence_study(study)
    counts = count_samples(samples)
    paired, unpaired = (
        score_calls(study, compare_simulated(counts, samples, blocks=blocks).sites)
        for blocks in (list("abcabc"), [])
    )
    assert paired.found > 0.9 > 0.5 > unpaired.found
    assert paired.false < 0.1


def test_one_replicate_a_side_gives_folds_but_no_p(tmp_path):
    contrast, _ = run_study(replicates=(1, 1), gained=0.2, fold=8)
    assert contrast.sites[["p", "q", "ci_low"]].isna().all(axis=None)
    assert (contrast.sites["log2_fold"] > 1.7).mean() == pytest.approx(0.2, abs=0.04)
    assert contrast.gained_bed.empty
    assert "no replicate is left over" in format_findings(contrast, tmp_path)


def test_reads_without_binding_give_empty_tables(tmp_path):
    contrast = compare_study(simulate_study(replace(SMALL, strength=1e-3)))
    assert contrast.sites.empty
    assert "No site to compare" in format_findings(contrast, tmp_path)


def test_regions_are_compared_and_handed_on_whole():
    contrast, score = run_study(sites=150, spacing=25_000, width=1500, strength=200, gained=0.2)
    assert contrast.summary["shape"] == "regions"
    assert score.found > 0.9
    assert score.false < 0.15
    assert contrast.gained.sites.empty
    assert contrast.gained.regions.eval("end - start").median() > 1000


def test_a_spike_in_shows_a_loss_that_the_background_shares():
    design = Design(sites=40, spacing=100_000, width=20_000, strength=600, background=0.012)
    contrast, score = run_study(design, lost=1, spike_in=3000, background_follows=True)
    assert (contrast.summary["shape"], contrast.summary["normalisation"]) == ("domains", "spike_in")
    assert contrast.summary["global_shift"]["log2_fold"] == pytest.approx(-np.log2(3), abs=0.2)
    assert score.found > 0.9
    assert not contrast.sites["chrom"].str.startswith("spike").any()


def test_sites_on_an_atypical_contig_are_compared_too():
    study = simulate_study(replace(SMALL, gained=0.2))
    treated, reference = sequence_study(study)
    odd = replace(reference, load_chip=lambda: replace(reference.load_chip(), outlier_contigs=[1]))
    sites = compare_simulated(count_samples([treated, odd]), [treated, odd]).sites
    assert sites["chrom"].is_monotonic_increasing
    assert score_calls(study, sites).found > 0.93


def test_samples_may_spell_and_number_their_contigs_differently():
    treated, reference = sequence_study(simulate_study(replace(SMALL, gained=0.1)))

    def rename_contigs(fragments):
        names = ["0", *(name.removeprefix("chr") for name in fragments.contigs.names)]
        contigs = Contigs(names, np.append(5000, fragments.contigs.lengths))
        centres = to_locus(contig_of(fragments.centres) + 1, position_of(fragments.centres))
        return lambda: replace(fragments, contigs=contigs, centres=centres)

    loaders = {
        key: rename_contigs(getattr(reference, key)()) for key in ("load_chip", "load_control")
    }
    plain, mixed = (
        compare_simulated(count_samples(samples), samples)
        for samples in ([treated, reference], [treated, replace(reference, **loaders)])
    )
    assert plain.sites.equals(mixed.sites)
    assert plain.loci.equals(mixed.loci)


def test_copy_number_is_unsure_only_beside_a_breakpoint():
    rng = np.random.default_rng(1)
    anchor = np.sort(rng.integers(3_000_000, size=20_000))
    extra = rng.integers(1_000_000, 1_300_000, 8000)
    amplified = np.sort(np.append(rng.integers(3_000_000, size=40_000), extra))
    loci, mask = np.array([500_000, 1_000_000, 1_150_000]), (np.array([0]), np.array([90_000]))
    bins = build_depth_bins([np.sort(np.append(anchor, amplified))], mask, sample_count=2)
    low, high = (estimate_depth_ratio(centres, bins, loci) for centres in (anchor, amplified))
    log_ratios, errors = high.log_ratio - low.log_ratio, high.error + low.error
    assert log_ratios[[0, 2]] == pytest.approx([0, np.log(3)], abs=0.07)
    assert errors[1] > 0.25 > 0.07 > errors[[0, 2]].max()
    assert high.genome_ratio / low.genome_ratio == pytest.approx(1.2, abs=0.04)
