"""Libraries unlike the model's ideal, each of which could give confident false results."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from reads_in_memory import build_reads, split_reads

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.peaks.calling import call_sites
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.islands.power import forecast_sites
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.trials import find_nearest_site

GENOME = Contigs(["chr1"], np.array([8_000_000]))
SITES = draw_spaced_sites(GENOME, 400)
STRENGTHS = np.random.default_rng(1).gamma(1, 20, len(SITES))


def simulate_chip(seed, strengths=STRENGTHS, **options):
    reads = np.random.default_rng(seed).poisson(strengths, len(SITES))
    options = {"background": 40_000, "sites": SITES, "site_reads": reads} | options
    return simulate_library(simulate_landscape(GENOME), seed=seed, **options)


def concat_libraries(contigs, *libraries):
    names = ("starts", "lengths", "reverse")
    arrays = (np.concatenate([getattr(one, name) for one in libraries]) for name in names)
    return Library(contigs, *arrays, 50)


def append_contig(library, name, bases, reads):
    """A library with one more contig, whose fragments are shorter and often copied."""
    landscape = simulate_landscape(Contigs([name], np.array([bases])), altered=0)
    extra = simulate_library(landscape, background=reads, fragment_length=120, duplicates=0.4)
    contigs = Contigs(["chr1", name], np.append(GENOME.lengths, bases))
    return concat_libraries(contigs, library, replace(extra, starts=extra.starts + to_locus(1, 0)))


@pytest.mark.parametrize("paired", [False, True])
def test_a_control_with_the_same_peaks_leaves_no_sites(paired):
    one, other = split_reads(build_reads(simulate_chip(1), paired=paired))
    assert len(call_sites([one], [other])) <= 2


def test_a_knock_out_leaves_the_sites_that_it_lost():
    lost = np.arange(len(SITES)) % 2 == 0
    chip, knock_out = simulate_chip(1), simulate_chip(2, np.where(lost, 0, STRENGTHS))
    called = call_sites([build_reads(chip)], [build_reads(knock_out)])["position"].to_numpy()
    assert np.mean(find_nearest_site(called, SITES[lost])[1] > 100) < 0.05
    assert np.mean(find_nearest_site(SITES[lost & (STRENGTHS > 15)], called)[1] < 100) > 0.9


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize(
    ("name", "bases", "reads", "in_control"),
    [
        ("chrM", 16_569, 35_000, 300),
        ("NC_012920.1", 16_569, 100_000, None),
        ("spike", 1_000_000, 15_000, 0),
        ("spike", 4_000_000, 15_000, 2000),
    ],
)
@pytest.mark.slow
def test_a_foreign_contig_changes_nothing_on_the_others(name, bases, reads, in_control, paired):
    chip, control = simulate_chip(1), simulate_chip(2, 0)
    plain = [build_reads(chip, paired=paired)], [build_reads(control, paired=paired)]
    mixed = (
        [build_reads(append_contig(chip, name, bases, reads), paired=paired)],
        [build_reads(append_contig(control, name, bases, in_control or 0), paired=paired)],
    )
    argument_slice = slice(1 if in_control is None else 2)
    expected, actual = call_sites(*plain[argument_slice]), call_sites(*mixed[argument_slice])
    pd.testing.assert_frame_equal(actual, expected)
    before, after = (make_fragments([s[0]], *s[argument_slice][1:])[0] for s in (plain, mixed))
    assert after.outlier_contigs == [1]
    assert replace(after.libraries[0], atypical_reads=0) == before.libraries[0]


def test_sites_on_an_amplified_contig_are_still_called():
    episome = Contigs(["EBV"], np.array([170_000]))
    planted = draw_spaced_sites(episome, 10)
    extra = simulate_library(
        simulate_landscape(episome), background=12_000, sites=planted, site_reads=300
    )
    contigs = Contigs(["chr1", "EBV"], np.array([8_000_000, 170_000]))
    chip = concat_libraries(
        contigs, simulate_chip(1), replace(extra, starts=extra.starts + to_locus(1, 0))
    )
    called = call_sites([build_reads(chip)]).query("chrom == 'EBV'")["position"].to_numpy()
    assert len(called) <= 11 and find_nearest_site(planted, called)[1].max() < 20


def test_a_control_that_shares_only_the_mitochondrion_is_rejected():
    chip, control = (append_contig(simulate_chip(seed), "chrM", 16_569, 20) for seed in (1, 2))
    renamed = replace(control, contigs=Contigs(["NC_000001.11", "chrM"], control.contigs.lengths))
    with pytest.raises(InputError, match="no reads on the contigs"):
        call_sites([build_reads(chip)], [build_reads(renamed)])


@pytest.mark.parametrize("paired", [False, True])
def test_a_copied_or_merged_replicate_is_rejected(paired):
    one, two = simulate_chip(1), simulate_chip(2)
    for replicates in ([one, one], [one, two, concat_libraries(GENOME, one, two)]):
        with pytest.raises(InputError, match="not independent"):
            call_sites([build_reads(replicate, paired=paired) for replicate in replicates])


def test_a_lane_in_two_replicates_counts_once():
    a, b, c, d, shared = split_reads(build_reads(simulate_chip(1, duplicates=0)), 5)
    once, _ = make_fragments([[a, b, shared], [c, d]])
    twice, _ = make_fragments([[a, b, shared], [c, d, shared]])
    assert len(twice) == pytest.approx(len(once), rel=0.01)


@pytest.mark.parametrize(("length", "read_length"), [(100, 100), (75, 75), (160, 150)])
def test_fragments_as_short_as_the_reads_give_their_sites(length, read_length):
    options = {"fragment_length": length, "fragment_length_sd": length / 5}
    reads = build_reads(replace(simulate_chip(1, 60, **options), read_length=read_length))
    assert make_fragments([[reads]])[0].length == pytest.approx(length, rel=0.15)
    assert (
        np.mean(find_nearest_site(SITES, call_sites([reads])["position"].to_numpy())[1] < 20) > 0.97
    )


@pytest.mark.parametrize("read_length", [100, 150])
def test_pileups_are_not_mistaken_for_short_fragments(read_length):
    landscape = simulate_landscape(GENOME, pileups=60)
    library = simulate_library(landscape, background=40_000, read_length=read_length)
    assert make_fragments([[build_reads(library)]])[0].length_source == "fallback"


@pytest.mark.parametrize("weak", [0, 2, 10])
def test_sites_that_are_all_found_forecast_no_more(weak):
    reads = np.append(np.random.default_rng(1).poisson(60, 100), np.full(weak, 9)).astype(float)
    log_p = reads - 1 - reads * np.log(reads)
    forecast = forecast_sites(reads, log_p, np.ones(len(reads)), log_threshold=-9.0)
    deeper = forecast[forecast["depth_multiple"] >= 0.5]
    assert deeper["sites"].between(95, 130).all() and deeper["high"].max() < 170
