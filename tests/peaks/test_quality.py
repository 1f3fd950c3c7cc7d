"""Each quality metric against a slow, direct implementation of its definition."""

from collections import Counter

import numpy as np
import pytest
from reads_in_memory import build_reads
from scipy import stats

from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.peaks.calling import call_peaks
from peakdriver.peaks.fragments.build import make_fragments
from peakdriver.peaks.quality.idr import compute_idr, fit_idr
from peakdriver.simulate.reads import (
    Library,
    draw_spaced_sites,
    simulate_landscape,
    simulate_library,
)

BASES = 2_000_000
GENOME = Contigs(["chr1"], np.array([BASES]))


@pytest.fixture(scope="module")
def library():
    landscape = simulate_landscape(GENOME, block=50_000, altered=0.5, pileups=100)
    positions = draw_spaced_sites(GENOME, 200)
    sites = np.sort(np.append(positions, positions[:40] + 120))
    return simulate_library(
        landscape, background=60_000, sites=sites, site_reads=60, duplicates=0.3
    )


def get_five_prime_ends(library):
    return library.starts + library.reverse * (library.lengths - 1)


@pytest.mark.parametrize("paired", [False, True])
def test_complexity_is_as_encode_defines_it(library, paired):
    keys = (
        (library.starts, library.lengths)
        if paired
        else (get_five_prime_ends(library), library.reverse)
    )
    duplicate_sets = Counter(zip(*keys, strict=True))
    sizes = Counter(duplicate_sets.values())
    (summary,) = make_fragments([[build_reads(library, paired=paired)]])[0].libraries
    assert summary.nrf == len(duplicate_sets) / len(library.starts)
    assert (summary.pbc1, summary.pbc2) == (sizes[1] / len(duplicate_sets), sizes[1] / sizes[2])


def test_complexity_excludes_even_a_few_mitochondrial_reads():
    contigs = Contigs(["chr1", "chrM"], np.array([BASES, 16_569]))
    starts = np.append(np.arange(85) * 1000, np.full(15, to_locus(1, 0)))
    reads = build_reads(Library(contigs, starts, np.full(100, 200), np.zeros(100, bool), 50))
    assert make_fragments([[reads]])[0].libraries[0].nrf == 1


def test_nsc_and_rsc_equal_a_plain_implementation_of_spp(library):
    bins = np.floor((get_five_prime_ends(library) + library.reverse) / 5 + 0.5).astype(int)
    bins -= bins.min()
    plus, minus = (np.bincount(bins, library.reverse == is_minus) for is_minus in (False, True))
    limit = 10 * len(bins) / (np.count_nonzero(plus) + np.count_nonzero(minus))
    plus, minus = (counts * (counts < limit) for counts in (plus, minus))
    plus, minus = plus - 5 * plus.mean(), minus - 5 * minus.mean()
    covariances = np.array([plus @ np.roll(minus, -shift) for shift in range(301)])
    peak, phantom, baseline = covariances[13:].max(), covariances[8:13].max(), covariances[-1]

    strands = make_fragments([[build_reads(library)]])[0].libraries[0].strands
    assert strands.nsc == pytest.approx(peak / baseline, rel=0.02)
    assert strands.rsc == pytest.approx((peak - baseline) / (phantom - baseline), rel=0.02)


def test_frip_counts_each_fragment_in_a_narrow_peak_once(library, tmp_path):
    library.write_bed(tmp_path / "a.bedpe", paired=True)
    peaks = call_peaks(tmp_path / "a.bedpe", duplicates="keep")
    is_in_peak = np.zeros(BASES, bool)
    for peak in peaks.narrow_peaks.itertuples():
        is_in_peak[peak.start : peak.end] = True
    assert is_in_peak.sum() < (peaks.narrow_peaks["end"] - peaks.narrow_peaks["start"]).sum()
    assert peaks.qc["frip"] == pytest.approx(
        is_in_peak[library.starts + library.lengths // 2].mean()
    )


@pytest.mark.parametrize("replicates", [2, 3])
def test_idr_equals_that_of_the_true_mixture(replicates):
    rng, real_fraction = np.random.default_rng(1), 0.6
    signal = stats.multivariate_normal(np.full(replicates, 2.5), 0.8 + 0.2 * np.eye(replicates))
    noise = stats.multivariate_normal(np.zeros(replicates))
    real = rng.random(5000) < real_fraction
    latent = np.where(real[:, None], signal.rvs(5000, rng), noise.rvs(5000, rng))
    local = 1 / (1 + real_fraction * signal.pdf(latent) / ((1 - real_fraction) * noise.pdf(latent)))
    expected = np.array([local[local <= value].mean() for value in local])
    # Only ranks matter, so any rising function of the latent scores will do.
    idr = fit_idr(np.exp(latent))
    assert np.abs(idr - expected).mean() < 0.01
    assert np.mean((idr <= 0.05) == (expected <= 0.05)) > 0.98
    assert 0.03 < np.mean(~real[idr <= 0.05]) < 0.07


@pytest.mark.parametrize("single_fraction", [0, 0.3])
def test_idr_passes_real_peaks_without_noise_in_the_list_but_none_of_one_replicate(single_fraction):
    rng = np.random.default_rng(1)
    strength = rng.lognormal(3, 0.8, (1000, 1)) * np.ones(2)
    is_single = rng.random(1000) < single_fraction
    strength[is_single, rng.integers(2, size=is_single.sum())] = 0
    passes = (
        compute_idr(stats.poisson.logsf(rng.poisson(1.5 + strength) - 1, 1.5).clip(-700)) <= 0.05
    )
    assert passes[~is_single].mean() > 0.9
    assert passes[is_single].sum() <= 0.05 * passes.sum()
