"""Enzymatic duplicate sets are kept, but not as independent reads; pileups are not sites."""

from dataclasses import replace

import numpy as np
import pytest
from reads_in_memory import build_reads, split_reads

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.peaks.calling import call_sites
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_exonuclease,
    simulate_landscape,
    simulate_library,
)
from peakdriver.simulate.trials import find_nearest_site, score_against_motifs

pytestmark = pytest.mark.slow
GENOME = Contigs(["chr1"], np.array([2_000_000]))
LANDSCAPE = simulate_landscape(GENOME, altered=0)
SITES = draw_spaced_sites(GENOME, 150)
MOLECULES = np.random.default_rng(1).lognormal(4.2, 0.8, len(SITES)).astype(int) + 20


def simulate_exo(seed=1, **options):
    planted = {"sites": SITES, "site_molecules": MOLECULES}
    return build_reads(
        simulate_exonuclease(LANDSCAPE, background=8000, **planted, seed=seed, **options)
    )


def simulate_sonicated(**options):
    planted = {"sites": SITES, "site_reads": MOLECULES}
    return simulate_library(LANDSCAPE, background=12_000, **planted, **options)


@pytest.mark.parametrize(("border", "copies"), [(14, 3), (25, 1.2), (8, 6)])
def test_exonuclease_sites_are_found_once_each_with_calibrated_intervals(border, copies):
    sites = call_sites([simulate_exo(border=border, copies=copies)])
    score = score_against_motifs(sites, SITES)
    assert score["motifs_found"] >= 0.97 and score["median_distance"] <= 1
    assert score["calls"] <= 1.1 * len(SITES) and score["covered"] >= 0.9
    assert (sites["ci_high"] > sites["ci_low"]).all()


def test_a_duplicate_set_counts_as_its_molecules():
    sites = call_sites([simulate_exo()])
    index, _ = find_nearest_site(SITES, sites["position"].to_numpy())
    assert np.median(sites["reads"].to_numpy()[index] / MOLECULES) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("halves", [False, True])
def test_replicates_that_share_their_pileups_are_independent(halves):
    replicates = (
        split_reads(simulate_exo(copies=6)) if halves else [simulate_exo(1), simulate_exo(2)]
    )
    score = score_against_motifs(call_sites(replicates), SITES)
    assert score["motifs_found"] >= 0.97 and score["calls"] <= 1.15 * len(SITES)


def test_a_copy_of_a_chip_exo_library_is_rejected():
    with pytest.raises(InputError, match="not independent"):
        make_fragments([[simulate_exo()], [simulate_exo()]])


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("duplicates", [0.1, 0.8])
def test_pcr_copies_are_not_mistaken_for_enzymatic_pileups(paired, duplicates):
    chip, _ = make_fragments(
        [[build_reads(simulate_sonicated(duplicates=duplicates), paired=paired)]]
    )
    assert not chip.has_pileups
    assert len(chip) == pytest.approx(12_000 + MOLECULES.sum(), rel=0.07)


def test_copies_that_are_kept_do_not_narrow_the_intervals():
    library = simulate_sonicated(duplicates=0)
    names = ("starts", "lengths", "reverse")
    copied = replace(library, **{name: np.repeat(getattr(library, name), 5) for name in names})
    once, copies = (call_sites([build_reads(one)], duplicates="keep") for one in (library, copied))
    widths = [(sites["ci_high"] - sites["ci_low"]).median() for sites in (once, copies)]
    # Counted as independent, five copies would make them a fifth as wide.
    assert widths[1] >= 0.7 * widths[0]


@pytest.mark.parametrize(("width", "pairs"), [(300, 200), (600, 200), (1500, 400)])
def test_a_flat_pileup_of_pairs_is_no_site_without_a_control(width, pairs):
    rng, library = np.random.default_rng(1), simulate_sonicated()
    pileup_starts = (SITES[1:] + SITES[:-1])[::8] // 2
    lengths = rng.gamma(25, 8, len(pileup_starts) * pairs).astype(np.int32)
    starts = np.repeat(pileup_starts, pairs) + rng.integers(width, size=len(lengths)) - lengths // 2
    starts, lengths = np.append(library.starts, starts), np.append(library.lengths, lengths)
    with_pileups = Library(GENOME, starts, lengths, lengths < 0, 50)
    called = call_sites([build_reads(with_pileups, paired=True)])["position"].to_numpy()
    assert np.mean(find_nearest_site(SITES, called)[1] < 20) >= 0.98
    assert (
        np.mean(find_nearest_site(pileup_starts + width // 2, called)[1] < width / 2 + 100) <= 0.12
    )


def test_mates_piled_on_a_repeat_are_no_site_without_a_control():
    landscape = simulate_landscape(GENOME, altered=0, pileups=20)
    planted = {"sites": SITES, "site_reads": MOLECULES}
    library = simulate_library(landscape, background=12_000, pileup_reads=200, **planted)
    called = call_sites([build_reads(library, paired=True)])["position"].to_numpy()
    assert np.mean(find_nearest_site(landscape.pileups, called)[1] < 200) <= 0.3
    assert np.mean(find_nearest_site(SITES, called)[1] < 20) >= 0.98


def test_intervals_are_wider_where_peaks_have_shoulders():
    rng = np.random.default_rng(1)
    shoulder_sites = np.repeat(SITES, 60) + rng.integers(-400, 400, 60 * len(SITES))
    planted = {"sites": np.append(SITES, shoulder_sites), "background": 12_000}
    widths = []
    for shoulder in (0, 1):
        reads = np.append(MOLECULES, np.full(len(shoulder_sites), shoulder))
        sites = call_sites([build_reads(simulate_library(LANDSCAPE, site_reads=reads, **planted))])
        widths.append((sites["ci_high"] - sites["ci_low"]).min())
    assert widths[0] < 10 and widths[1] > 30
