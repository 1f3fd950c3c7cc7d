"""Deconvolve one library's fragments between neighbouring sites and the background.

With the sites' positions fixed, each one's signal is fitted by Fisher scoring. Unlike a count in
a window, the result holds none of a neighbour's fragments, and its variance reflects the overlap.
The last step may be negative, which keeps weak sites unbiased.
"""

from dataclasses import replace

import numba
import numpy as np

from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, MINUS, PLUS, get_layout
from peakdriver.peaks.fragments.model import Fragments, count_layouts
from peakdriver.peaks.sites.profiles import ReadProfile
from peakdriver.peaks.smoothing import smooth_gaussian

# The pooled estimate is a close starting value, so few iterations are needed.
_ITERATION_COUNT = 3
# The Fisher information is integrated over this many quantiles of the insert size.
_INSERT_SIZE_COUNT = 6
# It is also integrated over this many positions of a site's profile.
_POSITION_COUNT = 100
# In a library's read profile, the pooled one counts for this many fragments.
_POOLED_WEIGHT = 300
# The weights of each iteration keep this fraction of the pooled strength, so that none is zero.
_POOLED_FRACTION = 0.15
# Sites at nearly the same position would make the information singular.
_RIDGE = 1e-6


@numba.njit(cache=True, nogil=True)
def _score_sites(
    centres: np.ndarray,
    codes: np.ndarray,
    table: np.ndarray,
    sites: tuple[np.ndarray, np.ndarray, np.ndarray],
    ranges: np.ndarray,
    layouts: tuple[np.ndarray, np.ndarray],
    outputs: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Accumulate each site's score, its information with later neighbours, and the read profile."""
    (loci, strengths, rates), (scores, information, observed) = sites, outputs
    half_width = table.shape[1] // 2
    stride = max(1, 2 * half_width // _POSITION_COUNT)

    def get_density(site: int, layout: int, centre: int) -> float:
        distance = loci[site] - centre
        return table[layout, distance + half_width] if abs(distance) <= half_width else 0.0

    for site in range(len(loci)):
        first_row, end_row, left, right = ranges[site]
        for i in range(first_row, end_row):
            layout, intensity = get_layout(codes[i]), rates[site]
            for neighbour in range(left, right):
                intensity += strengths[neighbour] * get_density(neighbour, layout, centres[i])
            score = get_density(site, layout, centres[i]) / intensity
            scores[site] += score
            observed[layout, loci[site] - centres[i] + half_width] += strengths[site] * score
        for layout_index in range(len(layouts[0])):
            layout, layout_weight = layouts[0][layout_index], layouts[1][layout_index] * stride
            for centre in range(loci[site] - half_width, loci[site] + half_width + 1, stride):
                intensity = rates[site]
                for neighbour in range(left, right):
                    intensity += strengths[neighbour] * get_density(neighbour, layout, centre)
                weight = layout_weight * get_density(site, layout, centre) / intensity
                for neighbour in range(site, right):
                    information[site, neighbour - site] += weight * get_density(
                        neighbour, layout, centre
                    )


def _select_layouts(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return quadrature nodes and weights for the distribution of the layouts in `codes`."""
    fractions = count_layouts(codes) / max(len(codes), 1)
    singles, pairs = (
        fractions[:MIN_FRAGMENT_LENGTH].sum(),
        np.cumsum(fractions[MIN_FRAGMENT_LENGTH:]),
    )
    quantiles = (np.arange(_INSERT_SIZE_COUNT) + 0.5) / _INSERT_SIZE_COUNT * pairs[-1]
    layouts = np.array([PLUS, MINUS, *(MIN_FRAGMENT_LENGTH + np.searchsorted(pairs, quantiles))])
    weights = np.array([singles / 2] * 2 + [pairs[-1] / _INSERT_SIZE_COUNT] * _INSERT_SIZE_COUNT)
    return layouts[weights > 0], weights[weights > 0]


def _solve_clusters(
    information: np.ndarray, gradients: np.ndarray, cluster_starts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the Newton step and its variance, for the clusters that begin at `cluster_starts`."""
    steps, variances = np.empty((2, len(gradients)))
    sizes = np.diff(cluster_starts, append=len(gradients))
    for size in np.unique(sizes):
        rows = cluster_starts[sizes == size, None] + np.arange(size)
        matrices = np.zeros((len(rows), size, size))
        for offset in range(min(size, information.shape[1])):
            positions = np.arange(size - offset)
            values = information[rows[:, positions], offset] * (1 + _RIDGE * (offset == 0))
            matrices[:, positions, positions + offset] = matrices[
                :, positions + offset, positions
            ] = values
        covariance = np.linalg.inv(matrices)
        steps[rows] = np.einsum("nij,nj->ni", covariance, gradients[rows])
        variances[rows] = np.abs(np.einsum("nii->ni", covariance))
    return steps, variances


def _adapt_profile(
    table: np.ndarray, pooled: np.ndarray, observed: np.ndarray, length: int
) -> None:
    """Scale the single reads' rows of `table` by their smoothed ratio to the `observed` profile.

    A pair's row is for one insert size, so it does not depend on the library.
    """
    for layout in (PLUS, MINUS):
        counts = observed[layout] + _POOLED_WEIGHT * pooled[layout]
        ratio = smooth_gaussian(counts, length / 20) / (
            smooth_gaussian(table[layout], length / 20) + 1e-12
        )
        table[layout] *= ratio / (table[layout] @ ratio)


def deconvolve_sites(
    library: Fragments,
    profile: ReadProfile,
    loci: np.ndarray,
    *,
    expected: np.ndarray,
    rates: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Estimate each site's fragments in one library.

    Args:
        library: The library's fragments.
        profile: The read profile of the pool.
        loci: The sites' sorted loci.
        expected: Each site's fragments if the library were like the pool.
        rates: The library's background at each site, in fragments per bp.

    Returns:
        Each site's fragments, and their variance beyond a Poisson count's.
    """
    pooled = replace(profile, length=library.length).tabulate(library.max_layout)
    table, half_width = pooled.copy(), pooled.shape[1] // 2
    fragments = np.searchsorted(library.centres, [loci - half_width, loci + half_width + 1])
    left, right = np.searchsorted(loci, [loci - 2 * half_width, loci + 2 * half_width + 1])
    ranges, site_indexes = np.column_stack([*fragments, left, right]), np.arange(len(loci))
    layouts, cluster_starts = _select_layouts(library.codes), np.flatnonzero(left == site_indexes)
    signal = expected
    for _ in range(_ITERATION_COUNT):
        strengths = (1 - _POOLED_FRACTION) * np.maximum(signal, 0) + _POOLED_FRACTION * expected
        scores, observed = np.zeros(len(loci)), np.zeros_like(table)
        information = np.zeros((len(loci), (right - site_indexes).max(initial=1)))
        sites, outputs = (loci, strengths, rates), (scores, information, observed)
        _score_sites(library.centres, library.codes, table, sites, ranges, layouts, outputs)
        steps, variances = _solve_clusters(information, scores - 1, cluster_starts)
        signal = strengths + steps
        _adapt_profile(table, pooled, observed, library.length)
    return signal, np.maximum(variances - strengths, rates * library.length)
