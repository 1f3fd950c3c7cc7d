"""The one-site likelihood along a region, for plotting.

At each position t, a read is background with probability p, and otherwise follows the profile,
scaled to a fragment length μ. Both are refitted at every t.
"""

import numpy as np
import pandas as pd

from peakdriver.config.peaks import parse_region
from peakdriver.errors import InputError
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, MINUS, PLUS
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.sites.mixture import compile_entry_point
from peakdriver.peaks.sites.placement import Sites
from peakdriver.peaks.sites.profiles import ReadProfile
from peakdriver.peaks.smoothing import smooth_gaussian

# Profiles are traced along this many of the most significant islands, to fit one figure.
TOP_ISLAND_COUNT = 4
# Positions per region: enough for a smooth plot.
_POSITION_COUNT = 120
# More reads per region only cost time, so they are subsampled.
_MAX_READ_COUNT = 600
# The values of μ that are tried, as multiples of the library's fragment length.
_LENGTH_FACTORS = np.geomspace(0.4, 2.5, 25)


def _get_read_ends(
    chip: Fragments, start: int, end: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A region's 5′ ends: offsets from its start, directions (±1) and weights (½ for a mate)."""
    length = chip.length
    rows = slice(*np.searchsorted(chip.centres, [start - 1000, end + 1000]))
    layouts = chip[rows].layouts.astype(int)
    lengths = np.where(layouts >= MIN_FRAGMENT_LENGTH, layouts, length)
    origin = chip.centres[rows] - lengths // 2 - start
    weight = np.where(layouts >= MIN_FRAGMENT_LENGTH, 0.5, 1)
    ends = np.concatenate([origin, origin + lengths - 1])
    is_observed = (
        np.concatenate([layouts != MINUS, layouts != PLUS]) & (ends >= 0) & (ends < end - start)
    )
    return (
        ends[is_observed],
        np.repeat([1, -1], len(layouts))[is_observed],
        np.tile(weight, 2)[is_observed],
    )


@compile_entry_point
def _compute_cumulative_mass(
    density: np.ndarray, origin: int, points: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Scales × points: the mass below each scaled point, of a `density` from `origin`."""
    cumulative, mass = np.zeros(len(density)), np.empty((len(scales), len(points)))
    for cell in range(1, len(density)):
        cumulative[cell] = cumulative[cell - 1] + density[cell - 1]
    for row in range(len(scales)):
        for i in range(len(points)):
            coordinate = min(max(points[i] * scales[row] - origin, 0.0), float(len(density)))
            cell = min(int(coordinate), len(density) - 1)
            mass[row, i] = cumulative[cell] + (coordinate - cell) * density[cell]
    return mass


@compile_entry_point
def _fit_site_fractions(excess: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each row of site-to-background density ratios, less one: 1 − p and its error."""
    fractions, errors = np.empty(len(excess)), np.empty(len(excess))
    for row in range(len(excess)):
        fraction = 0.5
        for _ in range(8):
            gradient, curvature = 0.0, 1e-9
            for i in range(len(weights)):
                slope = excess[row, i] / (1 + fraction * excess[row, i])
                gradient += weights[i] * slope
                curvature += weights[i] * slope * slope
            fraction = min(
                max(fraction + gradient / curvature, fraction / 8), 1 - (1 - fraction) / 8
            )
        fractions[row], errors[row] = fraction, curvature**-0.5
    return fractions, errors


def fit_position(
    offsets: np.ndarray, weights: np.ndarray, position: int, width: int, profile: ReadProfile
) -> tuple[float, ...]:
    """Fit the background fraction p and the fragment length μ for one site.

    Args:
        offsets: Each read's offset to the site, in bp.
        weights: Each read's weight.
        position: The site, in bp from the region's start.
        width: The region's width, in bp.
        profile: The read profile.

    Returns:
        −2 log L against background alone, p, its standard error, μ (bp) and its standard error.
    """
    lengths = profile.length * _LENGTH_FACTORS
    if profile.name == "fixed":
        # The likelihood only steps up where μ includes another read, so those are its maxima.
        steps = np.unique(offsets + 1)
        lengths = np.append(lengths[0], steps[(steps > lengths[0]) & (steps <= lengths[-1])])

    def compute_mass(points: np.ndarray) -> np.ndarray:
        return _compute_cumulative_mass(
            profile.density, profile.offsets[0], points, profile.length / lengths
        )

    # Only the part of the profile that falls in the region, on either strand, is observable.
    bounds = np.array([position + 1, width - position, position + 1 - width, -position])
    observable_mass = (compute_mass(bounds) * [1, 1, -1, -1]).sum(axis=1, keepdims=True)
    excess = (compute_mass(offsets + 1) - compute_mass(offsets)) * (
        2 * width / np.maximum(observable_mass, 1e-9)
    ) - 1
    fraction, error = _fit_site_fractions(excess, weights)
    background, log_likelihoods = 1 - fraction, np.log1p(fraction[:, None] * excess) @ weights
    best = log_likelihoods.argmax()
    # Half the range within two standard errors; the grid is too coarse for one.
    plausible = lengths[log_likelihoods >= log_likelihoods[best] - 2]
    length_error = max(np.ptp(plausible) / 4, 0.02 * lengths[best])
    return (
        -2 * max(log_likelihoods[best], 0),
        background[best],
        min(error[best], 0.5),
        lengths[best],
        length_error,
    )


def scan_region(chip: Fragments, profile: ReadProfile, start: int, end: int) -> pd.DataFrame:
    """Return `fit_position` and `chip`'s reads per bp under `profile`, from `start` to `end`."""
    ends, directions, weights = _get_read_ends(chip, start, end)
    width = end - start
    positions = np.arange(0, width, max(1, min(width // _POSITION_COUNT, profile.length // 4)))
    stride = 1 + len(ends) // _MAX_READ_COUNT
    offsets = (positions[:, None] - ends[::stride]) * directions[::stride]
    fits = [
        fit_position(row, weights[::stride] * stride, position, width, profile)
        for row, position in zip(offsets, positions.tolist(), strict=True)
    ]
    table = pd.DataFrame(fits, columns=["minus_2_log_likelihood", "p", "p_error", "mu", "mu_error"])
    table.insert(0, "position", position_of(start) + positions)
    for name, direction in (("plus", 1), ("minus", -1)):
        counts = np.bincount(ends, weights * (directions == direction), width)
        table[name] = smooth_gaussian(counts, profile.length / 20)[positions]
    return table.round(4)


def _scan_regions(
    chip: Fragments, profile: ReadProfile, regions: dict[str, tuple[int, int]]
) -> pd.DataFrame:
    """`scan_region` for each named pair of loci, in one table."""
    tables = [scan_region(chip, profile, 0, 1).iloc[:0].assign(region="", chrom="")]
    for name, (start, end) in regions.items():
        chrom = chip.contigs.get_names(np.array([start]))[0]
        tables.append(scan_region(chip, profile, start, end).assign(region=name, chrom=chrom))
    table = pd.concat(tables)
    return table[["region", "chrom", *table.columns[:-2]]]


def _choose_regions(
    chip: Fragments, candidate_regions: CandidateRegions, sites: Sites, requested_regions: list[str]
) -> dict[str, tuple[int, int]]:
    """The user's regions, then the islands of the most significant sites, as loci."""
    regions, contigs = {}, chip.contigs
    for region in requested_regions:
        name, start, end = parse_region(region)
        (contig,) = contigs.get_index([name])
        if contig < 0 or start >= (contigs.lengths[contig] or np.inf):
            raise InputError(
                f"region {region}", "it is not on the reads' contigs", "Check its contig and build"
            )
        regions[region] = to_locus(contig, np.array([start, end]))
    test, candidates = sites.significance, candidate_regions.candidates
    best = np.argsort(test.log_p, kind="stable")[:100]
    islands = dict.fromkeys(sites.island[best[test.log_q[best] < np.log(0.05)]].tolist())
    margin = chip.length
    for island in list(islands)[:TOP_ISLAND_COUNT]:
        edges = candidates.starts[island] - margin, candidates.ends[island] + margin
        regions[f"island_{island + 1}"] = np.array(edges)
    return {name: tuple(contigs.clip(edges).tolist()) for name, edges in regions.items()}


def compute_scan_profiles(
    chip: Fragments, candidate_regions: CandidateRegions, sites: Sites, regions: list[str]
) -> pd.DataFrame:
    """Trace the one-site likelihood along requested regions and the most significant islands.

    Args:
        chip: The ChIP fragments.
        candidate_regions: The candidate islands.
        sites: The fitted sites.
        regions: Regions such as "chr1:1-900".

    Returns:
        The table of scan_profiles.tsv.
    """
    return _scan_regions(
        chip, sites.profile, _choose_regions(chip, candidate_regions, sites, regions)
    )
