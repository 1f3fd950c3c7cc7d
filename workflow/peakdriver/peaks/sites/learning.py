"""Learn the profile from a library's strong sites.

Each iteration locates those sites and pools their fragments' offsets over each site's whole
posterior. Pooling at the best position alone would sharpen the profile around its noise.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, MINUS, PLUS, get_layout
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.candidates import CandidateIslands
from peakdriver.peaks.sites.mixture import compile_entry_point
from peakdriver.peaks.sites.profiles import ReadProfile, build_parametric_profile
from peakdriver.peaks.sites.scan import scan_islands
from peakdriver.peaks.smoothing import smooth_gaussian

# The profile has converged after this many iterations.
ITERATION_COUNT = 6
# With fewer strong sites, a learned profile's variance exceeds a parametric one's bias.
MIN_TRAINING_COUNT = 15
# The same limit, in fragments.
MIN_TRAINING_FRAGMENT_COUNT = 500
# More training islands only cost time.
_MAX_ISLAND_COUNT = 1000
# A site needs about this many fragments for a position precise enough to learn from.
_MIN_SITE_READ_COUNT = 12
# In fragments. Caps a site's weight, so that no single site determines the profile.
_MAX_SITE_WEIGHT = 150
# A close pair fitted as one site blurs the profile, which then hides further pairs. So learning
# starts from a sharp edge outside a footprint, and splits sites more readily than the scan does.
_SPLIT_PENALTY = 2.5
# In fragment lengths: the initial edge's distance from the site, half a typical footprint.
_EDGE_OFFSET = 0.06
# In fragment lengths: the initial edge's blur.
_LEARNING_EDGE_SD = 0.02
# In fragment lengths: the blur of an edge that is not learned, and so is less certain.
_FALLBACK_EDGE_SD = 0.05
# In fragment lengths: the smoothing bandwidth far from the edge.
_MAX_SMOOTHING = 0.05
# In fragment lengths. Sites this close may be one site whose footprint is narrower than assumed.
_CLOSE_PAIR_DISTANCE = 0.2
# If such sites hold more than this fraction of the reads, learning also starts without a footprint.
_MAX_CLOSE_PAIR_FRACTION = 0.3
# In footprint widths: the initial scale of read ends about a footprint's border.
_BORDER_SCALE = 0.15
# Pileups mark a footprint if one separation is this many times as frequent as the upper quartile.
_MIN_FOOTPRINT_RATIO = 2.5
# An island whose pileups' counts multiply to this has half weight in that estimate.
_HALF_WEIGHT_PRODUCT = 100
# In bp. Undigested fragments end this far from their site, and would be fitted as other sites.
_UNDIGESTED_DISTANCE = 200


@compile_entry_point
def _pool_offsets(
    centres: np.ndarray,
    codes: np.ndarray,
    table: np.ndarray,
    sites: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    ranges: np.ndarray,
    pooled: np.ndarray,
) -> None:
    """Add to `pooled` the fragments expected from the sites in each cell of `table`."""
    modes, reads, rates, posterior = sites
    half_width, max_shift = table.shape[1] // 2, posterior.shape[1] // 2
    for site in range(len(modes)):
        first_row, end_row, low, high = ranges[site]
        scale = min(1.0, _MAX_SITE_WEIGHT / reads[site])
        for i in range(first_row, end_row):
            layout, shift = (
                get_layout(codes[i]),
                modes[site] - max_shift - centres[i] + half_width,
            )
            other_intensity = rates[site]
            for neighbour in range(max(0, site - 3), min(len(modes), site + 4)):
                if neighbour != site and abs(modes[neighbour] - centres[i]) <= half_width:
                    other_intensity += (
                        reads[neighbour] * table[layout, modes[neighbour] - centres[i] + half_width]
                    )
            for step in range(max(low, -shift), min(high, 2 * half_width + 1 - shift)):
                site_intensity = reads[site] * table[layout, shift + step]
                pooled[layout, shift + step] += (
                    scale
                    * posterior[site, step]
                    * site_intensity
                    / (site_intensity + other_intensity)
                )


def _smooth_offsets(counts: np.ndarray, profile: ReadProfile, total: float) -> np.ndarray:
    """Smooth finely at the profile's edge, which determines position, and widely elsewhere."""
    slopes, bandwidth_factor = np.gradient(profile.density), (20_000 / total) ** 0.2
    edge, rise = slopes.argmax(), profile.density.max() / slopes.max()
    wide = _MAX_SMOOTHING * profile.length * bandwidth_factor
    fine = min(max(rise / 10, 1.0) * bandwidth_factor, wide)
    distance, result = np.abs(np.arange(len(counts)) - edge), smooth_gaussian(counts, fine)
    for width in np.geomspace(fine, wide, 4)[1:]:
        blend_weight = np.clip((distance - rise / 2) / width - 1.5, 0, 1)
        result += blend_weight * (smooth_gaussian(counts, width) - result)
    return result


def _over_relax(new: np.ndarray, old: np.ndarray, floor: float) -> np.ndarray:
    """Double an EM step on the log scale, to speed up convergence."""
    return new * np.clip((new + floor) / (old + floor), 0.5, 2)


def update_profile(profile: ReadProfile, table: np.ndarray, pooled: np.ndarray) -> ReadProfile:
    """Run one M-step of the read profile.

    Args:
        profile: The current profile.
        table: Its likelihood table, layouts × distances.
        pooled: Expected fragment count in each cell of `table`.

    Returns:
        The updated profile, named "learned".
    """
    left, right = profile.get_offset_indices(np.arange(len(table)))
    size, total, pairs = len(profile.density), pooled.sum(), slice(MIN_FRAGMENT_LENGTH, None)

    def sum_by_offset(cells: np.ndarray, lefts: slice | int, rights: slice | int) -> np.ndarray:
        counts = np.bincount(left[lefts].ravel(), cells[lefts].ravel(), size)
        return counts + np.bincount(right[rights].ravel(), cells[rights].ravel(), size)

    pair_ends = sum_by_offset(pooled, pairs, pairs)
    density = _smooth_offsets(sum_by_offset(pooled, PLUS, MINUS) + pair_ends / 2, profile, total)
    density = _over_relax(density / density.sum(), profile.density / profile.density.sum(), 1e-5)
    cuts = profile.cuts
    if pair_ends.sum() > MIN_TRAINING_FRAGMENT_COUNT:
        # Iterative proportional fitting; the square root is because a pair has two ends.
        observed = _smooth_offsets(pair_ends, profile, total)
        per_length = pooled.sum(axis=1, keepdims=True)
        for _ in range(3):
            exposure = sum_by_offset(table * per_length, pairs, pairs) / cuts
            prior = 0.005 * exposure[size // 2 :].max()
            fitted = (observed + prior * cuts) / (_smooth_offsets(exposure, profile, total) + prior)
            cuts = np.sqrt(cuts * fitted) + 1e-4
            table = ReadProfile("", profile.length, density, cuts).tabulate(len(table) - 1)
        cuts = _over_relax(cuts, profile.cuts, 3e-3)
    return ReadProfile("learned", profile.length, density / density.sum() + 1e-7, cuts)


def _blur_edge(profile: ReadProfile, width: float, shift: int = 0) -> ReadProfile:
    """The profile with a blurred edge, `shift` bp from the site, and no offset ruled out."""
    blurred = profile.get_smoothed(width)
    source = np.maximum(np.arange(len(profile.density)) - shift, 0)
    density, cuts = blurred.density[source] + 1e-5, blurred.cuts[source] + 3e-3
    return ReadProfile(profile.name, profile.length, density, cuts)


def _estimate_footprint_width(fragments: Fragments, islands: CandidateIslands) -> int | None:
    """The bp between a site's plus and minus pileups, or None if no separation dominates.

    The fragment length counts each position once, so it reflects the undigested fragments.
    """
    length = fragments.length
    first_row, end_row = np.searchsorted(fragments.centres, [islands.starts, islands.ends])
    inside = fragments[expand_ranges(first_row, end_row - first_row)[1]]
    (plus, plus_counts), (minus, minus_counts) = (
        np.unique(inside.centres[inside.layouts == strand], return_counts=True)
        for strand in (PLUS, MINUS)
    )
    # Two reads whose ends span `length` bp have the same centre.
    first_row, end_row = np.searchsorted(minus, [plus - length + 1, plus + length])
    left, right = expand_ranges(first_row, end_row - first_row)
    weights = (plus_counts[left] - 1.0) * (minus_counts[right] - 1)
    # Each island has a total weight of at most 1, so that no single pileup dominates.
    island = np.searchsorted(islands.starts, plus[left], "right")
    weights /= np.bincount(island, weights)[island] + _HALF_WEIGHT_PRODUCT
    curve = smooth_gaussian(
        np.bincount(minus[right] - plus[left] + length, weights, 2 * length), 1.5
    )
    is_sharp = curve.max() > _MIN_FOOTPRINT_RATIO * np.quantile(curve, 0.75)
    return int(curve.argmax()) if is_sharp else None


def _add_footprint_borders(profile: ReadProfile, width: int) -> ReadProfile:
    """The profile with half its reads where an enzyme would stop, at a footprint of `width` bp."""
    distance = np.abs(profile.offsets - width / 2) / (_BORDER_SCALE * max(width, 20))
    border = 1 / (1 + distance**2)
    return replace(profile, density=(profile.density + border / border.sum()) / 2)


def _select_training_islands(candidates: CandidateIslands, length: int) -> CandidateIslands:
    """An even sample of the strong islands; of the stronger half, if there are many."""
    background = candidates.rates * length
    excess = candidates.depths - background
    strong = np.flatnonzero(
        excess >= np.maximum(0.6 * _MIN_SITE_READ_COUNT, 5 * np.sqrt(background))
    )
    if len(strong) > 2 * _MAX_ISLAND_COUNT:
        strong = strong[excess[strong] >= np.median(excess[strong])]
    return candidates[strong[:: 1 + len(strong) // _MAX_ISLAND_COUNT]]


def _learn_profile(
    fragments: Fragments, training: CandidateIslands, profile: ReadProfile, *, threads: int
) -> tuple[ReadProfile, float]:
    """Refine the starting `profile` on the `training` islands, if they hold enough strong sites.

    Returns:
        The profile, and the fraction of the strong sites that have another within a footprint.
    """
    length, half_width, close_fraction = fragments.length, profile.half_width, 0.0
    for _ in range(ITERATION_COUNT):
        table = profile.tabulate(fragments.max_layout)
        scan = scan_islands(
            fragments, training, table, penalty=_SPLIT_PENALTY, misfit=0.0, threads=threads
        )
        # Enzyme-generated pileups fail the strand test until the profile has learned them.
        is_site_like = (scan.strand_score >= 0) | fragments.has_pileups
        scan = scan[(scan.reads >= _MIN_SITE_READ_COUNT) & is_site_like]
        if len(scan) < MIN_TRAINING_COUNT or scan.reads.sum() < MIN_TRAINING_FRAGMENT_COUNT:
            break
        is_close = np.diff(scan.mode) < _CLOSE_PAIR_DISTANCE * length
        has_close_neighbour = np.append(is_close, False) | np.append(False, is_close)
        close_fraction = float(np.average(has_close_neighbour, weights=scan.reads))
        posterior = scan.compute_untempered_posterior()
        is_probable, pooled = posterior > 1e-3, np.zeros_like(table)
        bounds = [scan.mode - half_width - length // 2, scan.mode + half_width + length // 2]
        steps = [
            is_probable.argmax(axis=1),
            is_probable.shape[1] - is_probable[:, ::-1].argmax(axis=1),
        ]
        ranges = np.column_stack([*np.searchsorted(fragments.centres, bounds), *steps])
        sites = scan.mode, scan.reads, training.rates[scan.island], posterior
        _pool_offsets(fragments.centres, fragments.codes, table, sites, ranges, pooled)
        profile = update_profile(profile, table, pooled)
    return profile, close_fraction


def choose_profile(
    fragments: Fragments, candidates: CandidateIslands, name: str = "learned", *, threads: int = 1
) -> tuple[ReadProfile, np.ndarray]:
    """Build a parametric read profile, or learn one from the strong sites.

    Args:
        fragments: The ChIP fragments.
        candidates: The candidate islands.
        name: "fixed", "gamma", "normal" or "learned". With too few strong sites, "learned" falls
            back to gamma with a blurred edge.
        threads: Number of worker threads.

    Returns:
        The profile, and its likelihood table for this library (layouts × distances).
    """
    length, layouts = fragments.length, fragments.count_regular_layouts()
    max_layout = fragments.max_layout
    max_pair_length = int(np.searchsorted(np.cumsum(layouts), 0.99 * layouts.sum()))
    half_width = max(3 * length // 2, 3 * max_pair_length // 4, 100)
    if fragments.has_pileups:
        half_width = max(half_width, _UNDIGESTED_DISTANCE)
    parametric = build_parametric_profile(
        "gamma" if name == "learned" else name, length, half_width
    )
    if name != "learned":
        return parametric, parametric.tabulate(max_layout)

    is_regular = fragments.is_on_regular_contig(candidates.starts)
    training = _select_training_islands(candidates[is_regular], length)
    profile = _blur_edge(parametric, _LEARNING_EDGE_SD * length, round(_EDGE_OFFSET * length))
    footprint = _estimate_footprint_width(fragments, training) if fragments.has_pileups else None
    if fragments.has_pileups:
        profile = _add_footprint_borders(profile, footprint or length)
    learn = partial(_learn_profile, fragments, training, threads=threads)
    profile, close_fraction = learn(profile)
    if close_fraction > _MAX_CLOSE_PAIR_FRACTION and not fragments.has_pileups:
        # Two sites with a footprint fit the same reads as one site without, which is simpler.
        unprotected, other_fraction = learn(_blur_edge(parametric, _FALLBACK_EDGE_SD * length))
        if other_fraction < close_fraction / 2:
            profile = unprotected
    if profile.name != "learned" and not footprint:
        profile = _blur_edge(parametric, _FALLBACK_EDGE_SD * length, round(_EDGE_OFFSET * length))
    return profile, profile.tabulate(max_layout)
