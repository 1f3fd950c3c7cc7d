"""The negative control passes on clean reads, and fails when a correction is switched off."""

from dataclasses import replace

import numpy as np
import pytest
from reads_in_memory import build_reads

from peakdriver.config.peaks import PeakSettings
from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.peaks.assays.model import Assay
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.islands.background import GammaRate, LocalBackground
from peakdriver.peaks.pipeline import calibrate_peaks, fit_sample
from peakdriver.peaks.sites import significance
from peakdriver.simulate.nuisance_reads import build_genome
from peakdriver.simulate.reads import draw_spaced_sites, simulate_landscape, simulate_library
from peakdriver.simulate.regions import plant_marks, simulate_marked_library

GENOME = Contigs(["chr1"], np.array([1_500_000]))
FLAT = simulate_landscape(GENOME, altered=0)
SITES = draw_spaced_sites(GENOME, 40)


def simulate_chip(landscape=FLAT, background=15_000, **options):
    return simulate_library(landscape, background=background, sites=SITES, site_reads=50, **options)


def call_sample(chip, control=None, *, shape="sites", genome=None, **options):
    """The negative control's outcome, and the numbers of sites before and after it."""
    chip, control = make_fragments([[chip]], [control] if control else [], **options)
    settings = PeakSettings(shape=shape, profile="gamma", find_motifs=False)
    sample = fit_sample(chip, control, settings, genome=genome)
    calibrated, outcome = calibrate_peaks(sample, 0.05)
    return outcome, len(sample.select_peaks(0.05)), len(calibrated.select_peaks(0.05))


@pytest.mark.parametrize("has_control", [True, False])
def test_pcr_copies_fail_it_only_if_they_are_kept(has_control):
    chip = build_reads(simulate_chip(duplicates=0.9))
    control = build_reads(simulate_library(FLAT, background=15_000, duplicates=0.9, seed=2))
    libraries = chip, control if has_control else None
    assert call_sample(*libraries)[0].passed
    outcome, raw_count, calibrated_count = call_sample(*libraries, duplicates="keep")
    assert not outcome.passed and outcome.statistic > outcome.expected
    if has_control:
        assert raw_count > 1.3 * len(SITES) and calibrated_count <= 1.15 * len(SITES)


def test_linear_copies_fail_it_only_without_their_model():
    rng, molecules = np.random.default_rng(1), simulate_chip(duplicates=0, background=6000)
    starts = np.repeat(molecules.starts, rng.geometric(0.3, len(molecules.starts)))
    lengths = rng.gamma(25, 8, len(starts)).astype(np.int32)
    reads = build_reads(replace(molecules, starts=starts, lengths=lengths), paired=True)
    assert call_sample(reads)[0].passed
    assert not call_sample(reads, assay=Assay(linear_amplification=False))[0].passed


def test_copy_number_fails_it_only_without_the_local_background(monkeypatch):
    aneuploid = simulate_landscape(GENOME, altered=0.4)
    chip = build_reads(simulate_chip(aneuploid, 90_000))
    control = build_reads(simulate_library(aneuploid, background=90_000, seed=2))
    assert call_sample(chip, control)[0].passed

    def get_global_rate(self, loci, centre=None):
        return GammaRate.from_mean(np.full(len(loci), self.model.median_rate))

    monkeypatch.setattr(LocalBackground, "get_rate_without_gc", get_global_rate)
    monkeypatch.setattr(significance, "count_shared_peaks", lambda _: 0)
    assert not call_sample(chip, control)[0].passed


@pytest.mark.slow
def test_a_gc_bias_of_one_library_fails_it_only_without_the_genome():
    genome, _ = build_genome()

    def compute_bias(loci):
        return np.exp(-8 * (np.nan_to_num(genome.get_gc_fraction(loci), nan=0.5).clip(0.25) - 0.25))

    flat = replace(FLAT, contigs=genome.contigs)
    chip = build_reads(simulate_chip(flat, 60_000))
    control = build_reads(
        simulate_library(replace(flat, bias=compute_bias), background=300_000, seed=2)
    )
    assert call_sample(chip, control, genome=genome)[0].passed
    assert not call_sample(chip, control)[0].passed


@pytest.mark.parametrize("shape", ["auto", "sites", "domains"])
def test_a_factor_given_as_the_control_is_rejected(shape):
    chip = simulate_library(FLAT, background=10_000, sites=SITES, site_reads=900)
    control = simulate_library(FLAT, background=20_000, seed=2)
    with pytest.raises(InputError, match="control is more enriched than the ChIP"):
        call_sample(build_reads(control), build_reads(chip), shape=shape)


def test_a_broad_mark_given_as_the_control_is_rejected_but_not_as_the_chip():
    marks = plant_marks(GENOME, widths=(20_000, 80_000), folds=(4, 8), genome_fraction=0.25)
    chip = build_reads(simulate_marked_library(FLAT, marks, fragments=30_000))
    control = build_reads(simulate_library(FLAT, background=30_000, seed=2))
    assert call_sample(chip, control, shape="auto")[0].passed
    with pytest.raises(InputError, match="control is more enriched than the ChIP"):
        call_sample(control, chip, shape="auto")
