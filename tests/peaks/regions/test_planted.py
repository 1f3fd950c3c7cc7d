"""Shapes, regions and domains against planted truth."""

from dataclasses import replace

import numpy as np
import pytest
from reads_in_memory import build_reads

from peakdriver.config.peaks import PeakSettings
from peakdriver.genomics.intervals import find_contained
from peakdriver.io.contigs import Contigs, contig_of, to_locus
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.pipeline import fit_sample
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.regions import plant_marks, score_intervals, simulate_marked_library

pytestmark = pytest.mark.slow
GENOME = Contigs(["chr1", "chr2"], np.array([5_000_000, 3_000_000]))
DOMAINS = {"widths": (5000, 250_000), "folds": (2, 5), "genome_fraction": 0.25}
REGIONS = {"widths": (400, 4000), "folds": (4, 40), "genome_fraction": 0.02}
LANDSCAPE = simulate_landscape(GENOME, block=200_000, altered=0.4, pileups=10)
FRAGMENTS = 120_000


def call_library(chip, control=None, *, shape="auto", paired=False, **options):
    controls = [build_reads(control, paired=paired)] if control else []
    fragments = make_fragments([[build_reads(chip, paired=paired)]], controls, **options)
    return fit_sample(*fragments, PeakSettings(shape=shape)).select_peaks(0.05)


def get_intervals(peaks):
    return peaks.starts, peaks.ends


def simulate_input(landscape=LANDSCAPE, fragments=FRAGMENTS, seed=99):
    return simulate_library(landscape, background=fragments, seed=seed)


def append_fragments(library, starts, contigs=GENOME):
    """The library with a forward fragment of 200 bp at each of `starts`."""
    return Library(
        contigs,
        np.append(library.starts, starts),
        np.append(library.lengths, np.full(len(starts), 200)),
        np.append(library.reverse, np.zeros(len(starts), bool)),
        library.read_length,
    )


@pytest.mark.parametrize("fraction", [0.05, 0.25, 0.6])
def test_domains_are_found_whole_over_changes_in_copy_number(fraction):
    marks = plant_marks(GENOME, **DOMAINS | {"genome_fraction": fraction})
    peaks = call_library(
        simulate_marked_library(LANDSCAPE, marks, fragments=FRAGMENTS), simulate_input()
    )
    score = score_intervals(get_intervals(peaks), (marks.starts, marks.ends))
    assert peaks.peak_type == "domains"
    assert score.f1 >= 0.93 and score.calls_per_interval <= 1.3


@pytest.mark.parametrize(("control", "paired"), [(FRAGMENTS, False), (20_000, True), (0, False)])
def test_regions_get_their_extents(control, paired):
    landscape = LANDSCAPE if control else replace(LANDSCAPE, pileups=LANDSCAPE.pileups[:0])
    marks = plant_marks(GENOME, **REGIONS)
    chip = simulate_marked_library(landscape, marks, fragments=FRAGMENTS)
    peaks = call_library(chip, control and simulate_input(fragments=control), paired=paired)
    score = score_intervals(get_intervals(peaks), (marks.starts, marks.ends))
    assert peaks.peak_type == "regions"
    assert score.f1 >= 0.9 and score.calls_per_interval <= 1.1 and score.false_fraction <= 0.05


@pytest.mark.parametrize("has_control", [True, False])
def test_a_weak_factor_over_changes_in_copy_number_is_sites(has_control):
    sites = draw_spaced_sites(GENOME, 30)
    chip = simulate_library(LANDSCAPE, background=FRAGMENTS, sites=sites, site_reads=30)
    peaks = call_library(chip, simulate_input() if has_control else None)
    assert peaks.peak_type == "sites"


@pytest.mark.parametrize("shape", ["regions", "domains"])
def test_two_inputs_with_the_same_biases_rarely_give_a_call(shape):
    biased = replace(LANDSCAPE, bias=lambda loci: 0.6 + 0.4 * np.sin(loci / 300))
    control = simulate_input(biased, 60_000)
    calls = [
        len(call_library(simulate_input(biased, seed=s), control, shape=shape)) for s in range(8)
    ]
    assert sum(calls) <= 1


def test_a_spike_in_that_the_control_lacks_is_no_domain():
    contigs = Contigs([*GENOME.names, "spike"], np.append(GENOME.lengths, 100_000))
    marks = plant_marks(GENOME, **DOMAINS)
    spike = to_locus(2, np.random.default_rng(1).integers(99_000, size=20_000))
    chip = append_fragments(
        simulate_marked_library(LANDSCAPE, marks, fragments=FRAGMENTS), spike, contigs
    )
    starts, ends = get_intervals(call_library(chip, simulate_input()))
    assert 2 not in contig_of(starts)
    assert score_intervals((starts, ends), (marks.starts, marks.ends)).f1 >= 0.93


def test_a_blacklisted_interval_is_no_region():
    marks = plant_marks(GENOME, **REGIONS)
    blacklist = marks.starts[::2] - 500, marks.ends[::2] + 500
    chip = simulate_marked_library(LANDSCAPE, marks, fragments=FRAGMENTS)
    peaks = call_library(chip, simulate_input(), blacklist=lambda _: blacklist)
    summits = peaks.summits
    assert len(summits) > 30 and not find_contained(blacklist, summits).any()


@pytest.mark.parametrize("shape", ["auto", "regions", "domains"])
@pytest.mark.parametrize("fragments", [1, 3, 40])
@pytest.mark.parametrize("has_control", [True, False])
def test_very_few_reads_give_no_call(shape, fragments, has_control):
    starts = np.random.default_rng(1).integers(1_000_000, size=(2, fragments))
    chip, control = (
        Library(GENOME, row, np.full(fragments, 200), np.zeros(fragments, bool), 50)
        for row in starts
    )
    peaks = call_library(chip, control if has_control else None, shape=shape)
    assert (peaks.peak_type, len(peaks)) == ("sites" if shape == "auto" else shape, 0)


@pytest.mark.parametrize("shape", ["sites", "regions"])
def test_a_small_library_still_gives_its_one_peak(shape):
    landscape = simulate_landscape(GENOME, altered=0)
    chip = simulate_library(landscape, background=400, sites=np.array([500_000]), site_reads=30)
    peaks = call_library(chip, simulate_input(landscape, 400), shape=shape)
    assert len(peaks) == 1 and abs(peaks.summits[0] - 500_000) < 100


@pytest.mark.parametrize("gap", [150, 250, 350])
def test_sites_that_all_come_in_pairs_are_no_regions(gap):
    positions = draw_spaced_sites(GENOME, 100)
    sites = np.append(positions, positions + gap)
    chip = simulate_library(LANDSCAPE, background=60_000, sites=sites, site_reads=50)
    assert call_library(chip, simulate_input(), paired=True).peak_type == "sites"


def test_strong_domains_over_a_nearly_empty_background_stay_apart():
    marks = plant_marks(GENOME, widths=(20_000, 200_000), folds=(20, 60), genome_fraction=0.3)
    peaks = call_library(
        simulate_marked_library(LANDSCAPE, marks, fragments=12_000), simulate_input()
    )
    assert score_intervals(get_intervals(peaks), (marks.starts, marks.ends)).f1 >= 0.9


def test_a_duplicate_set_that_was_kept_is_no_region():
    chip, control = make_fragments(
        [
            [
                build_reads(
                    append_fragments(simulate_input(seed=1), np.repeat([777_000, 777_050], 40))
                )
            ]
        ],
        [build_reads(simulate_input())],
        duplicates="keep",
    )
    with_pileups = replace(chip, libraries=[replace(chip.libraries[0], stacks_kept=True)])
    for sample, expected in ((chip, True), (with_pileups, False)):
        peaks = fit_sample(sample, control, PeakSettings(shape="regions")).select_peaks(0.05)
        assert find_contained(get_intervals(peaks), np.array([777_125])).tolist() == [expected]


@pytest.mark.parametrize("has_control", [True, False])
def test_an_unenriched_aneuploid_library_gives_no_peak_even_against_a_diploid_input(has_control):
    aneuploid = simulate_landscape(GENOME, block=500_000, altered=0.4)
    control = simulate_input(simulate_landscape(GENOME, altered=0)) if has_control else None
    peaks = call_library(simulate_input(aneuploid, seed=1), control)
    assert (peaks.peak_type, len(peaks)) == ("sites", 0)


@pytest.mark.parametrize("copy_ratio", [1.5, 2, 4])
def test_without_a_control_a_long_gain_is_no_domain_but_its_domains_are(copy_ratio):
    marks = plant_marks(GENOME, widths=(20_000, 100_000), folds=(3, 6), genome_fraction=0.15)
    flat = simulate_landscape(GENOME, altered=0)
    chip = simulate_marked_library(flat, marks, fragments=FRAGMENTS)
    extra = simulate_marked_library(
        flat, marks, fragments=int(FRAGMENTS * (copy_ratio - 1)), seed=7
    )
    chip = append_fragments(chip, extra.starts[abs(extra.starts - 2_520_000) < 1_800_000])
    peaks = call_library(chip, shape="domains")
    assert score_intervals(get_intervals(peaks), (marks.starts, marks.ends)).f1 >= 0.9
