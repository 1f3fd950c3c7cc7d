"""The likelihood of one island: fragments from a flat background and from K sites.

Fragment i has intensity λᵢ = b + Σₖ aₖ · table[layoutᵢ, tₖ − centreᵢ], where aₖ is the number of
fragments from the site at tₖ. These are Numba kernels, written as plain loops because those
compile several times sooner than array expressions.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np

# An island with more sites than this is a domain, and further ones would only tile it.
MAX_SITE_COUNT = 40
# Splitting a site with fewer fragments cannot gain the penalty, so it is not tried.
_MIN_SPLIT_READ_COUNT = 12
# The same for adding a site whose predicted gain in log-likelihood is below this.
_MIN_PREDICTED_GAIN = 1.5
# How far, in bp, a site may move in each iteration of refinement after the first.
_MAX_STEP = 14

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "fastmath": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}
# An entry point is called from Python and cached. A kernel is only called from compiled code.
compile_entry_point = numba.njit(cache=True, **_OPTIONS)
compile_kernel = numba.njit(**_OPTIONS, no_cpython_wrapper=True)  # type: ignore[call-overload]
# Given a literal 0, Numba compiles a second copy of a kernel for that one value.
ZERO: Any = np.int64(0)


class Island(NamedTuple):
    """The data of one island.

    Attributes:
        centres: Sorted fragment centres, in bp from the island's start.
        layouts: Each fragment's layout.
        table: The profile's likelihoods, layouts × distances.
        observable: For a site at each position, the fraction of its fragments that fit
            on the contig.
        duplicates: For each fragment, how many others have the same end, beyond the number
            expected from the adjacent bases.
        rate: Background fragments per bp.
        length: Fragment length, in bp.
    """

    centres: np.ndarray
    layouts: np.ndarray
    table: np.ndarray
    observable: np.ndarray
    duplicates: np.ndarray
    rate: float
    length: int


class IslandFit(NamedTuple):
    """Sites' `positions` and `weights` (fragments), fragments' `intensity`, and b in `level[0]`."""

    positions: np.ndarray
    weights: np.ndarray
    intensity: np.ndarray
    level: np.ndarray


@compile_kernel
def _count_below(values: np.ndarray, limit: int) -> int:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) >> 1
        low, high = (middle + 1, high) if values[middle] < limit else (low, middle)
    return low


@compile_kernel
def find_fragment_range(island: Island, low: int, high: int) -> tuple[int, int]:
    """Return the row range of `island`'s fragments that a site in [`low`, `high`] could give."""
    half_width = island.table.shape[1] // 2
    return _count_below(island.centres, low - half_width), _count_below(
        island.centres, high + half_width + 1
    )


@compile_kernel
def _find_argmax(values: np.ndarray) -> int:
    best = 0
    for index in range(len(values)):
        best = index if values[index] > values[best] else best
    return best


@compile_kernel
def add_site(island: Island, intensity: np.ndarray, position: int, weight: float) -> None:
    """Add to `intensity` that of a site at `position` of `island` with `weight` fragments."""
    centres, layouts, table = island.centres, island.layouts, island.table
    column = position + table.shape[1] // 2
    first_row, end_row = find_fragment_range(island, position, position)
    for i in range(first_row, end_row):
        intensity[i] += weight * table[layouts[i], column - centres[i]]


@compile_kernel
def compute_position_likelihoods(
    island: Island, other_intensity: np.ndarray, weight: float, low: int, high: int
) -> np.ndarray:
    """Compute the likelihood of one more site along a range of positions.

    Factors are multiplied, which vectorises, and logs are taken only to avoid overflow.

    Args:
        island: The island's data.
        other_intensity: Each fragment's intensity without this site.
        weight: The site's expected fragments.
        low: First position, in bp from the island's start.
        high: End position, exclusive.

    Returns:
        The likelihood at each position, up to a constant factor.
    """
    centres, layouts, width = island.centres, island.layouts, island.table.shape[1]
    table, observable = island.table.reshape(-1), island.observable
    product, logs = np.ones(high - low), np.zeros(high - low)
    bound, uses_logs = 1.0, observable[low] < 1 or observable[high - 1] < 1
    first_row, end_row = find_fragment_range(island, low, high - 1)
    for i in range(first_row, end_row):
        start, stop = max(low, centres[i] - width // 2), min(high, centres[i] + width // 2 + 1)
        source = np.uint64(layouts[i] * width + start - centres[i] + width // 2)
        target, ratio = np.uint64(start - low), weight / other_intensity[i]
        for step in range(np.uint64(stop - start)):
            product[target + step] *= 1 + ratio * table[source + step]
        bound *= 1 + ratio * 0.5
        if bound > 1e280:
            bound = product[_find_argmax(product)]
            if bound > 1e200:
                for index in range(high - low):
                    logs[index], product[index] = logs[index] + math.log(product[index]), 1.0
                bound, uses_logs = 1.0, True
    if uses_logs:
        for index in range(high - low):
            logs[index] += math.log(product[index]) - weight * observable[low + index]
        maximum = logs[_find_argmax(logs)]
        for index in range(high - low):
            product[index] = math.exp(logs[index] - maximum)
    return product


@compile_kernel
def _fit_weight(island: Island, other_intensity: np.ndarray, position: int, weight: float) -> float:
    """A site's most likely number of fragments, by Newton's method on its concave likelihood."""
    centres, layouts, table = island.centres, island.layouts, island.table
    column = position + table.shape[1] // 2
    first_row, end_row = find_fragment_range(island, position, position)
    for _ in range(20):
        responsibility_sum, square_sum = 0.0, 1e-12
        for i in range(first_row, end_row):
            site_term = weight * table[layouts[i], column - centres[i]]
            site_term /= other_intensity[i] + site_term
            responsibility_sum += site_term
            square_sum += site_term * site_term
        # The step is taken on 1 / slope, which is nearly linear in the weight.
        step = (
            weight
            * (responsibility_sum / square_sum)
            * (responsibility_sum / (weight * island.observable[position]) - 1)
        )
        weight = max(weight + step, weight / 10, 1e-3)
        if abs(step) < 0.01 * weight or weight == 1e-3:
            break
    return weight


@compile_kernel
def compute_log_likelihood(island: Island, fit: IslandFit, count: int) -> float:
    """Return the log-likelihood of `island` under the first `count` sites of `fit`."""
    total, product = (-fit.level[0] * (len(island.observable) + island.table.shape[1] - 1), 1.0)
    for intensity in fit.intensity:
        product *= intensity
        if not 1e-200 < product < 1e200:
            total, product = total + math.log(product), 1.0
    for site in range(count):
        total -= fit.weights[site] * island.observable[fit.positions[site]]
    return total + math.log(product)


@compile_kernel
def _fit_level(island: Island, fit: IslandFit) -> None:
    """Let the flat level rise above the background, so that a plateau is not tiled with sites."""
    from_level, intensity = 0.0, fit.intensity
    for value in intensity:
        from_level += fit.level[0] / value
    level = max(island.rate, from_level / (len(island.observable) + island.table.shape[1] - 1))
    for i in range(len(intensity)):
        intensity[i] += level - fit.level[0]
    fit.level[0] = level


@compile_kernel
def _refine_positions(
    island: Island, fit: IslandFit, count: int, target_position: int, step: int
) -> float:
    """Refit in turn each site near `target_position`, and return the log-likelihood."""
    likelihood = -1e300
    for _ in range(15):
        for site in range(count - 1, -1, -1):
            position, weight = fit.positions[site], fit.weights[site]
            if abs(position - target_position) < island.table.shape[1]:
                add_site(island, fit.intensity, position, -weight)
                low, high = (
                    max(0, position - step),
                    min(len(island.observable), position + step + 1),
                )
                position = low + _find_argmax(
                    compute_position_likelihoods(island, fit.intensity, weight, low, high)
                )
                weight = _fit_weight(island, fit.intensity, position, weight)
                add_site(island, fit.intensity, position, weight)
                fit.positions[site], fit.weights[site] = position, weight
        _fit_level(island, fit)
        step, before, likelihood = _MAX_STEP, likelihood, compute_log_likelihood(island, fit, count)
        if likelihood - before < 0.05:
            break
    return likelihood


@compile_kernel
def _find_best_residual(
    island: Island, intensity: np.ndarray, is_excluded: np.ndarray
) -> tuple[int, float]:
    """The best position for a further site by the score test, and its predicted gain."""
    centres, layouts, width = island.centres, island.layouts, island.table.shape[1]
    table, size = island.table.reshape(-1), len(island.observable)
    slope, curvature = np.zeros(size), np.zeros(size)
    for i in range(len(centres)):
        start, stop = max(0, centres[i] - width // 2), min(size, centres[i] + width // 2 + 1)
        source = np.uint64(layouts[i] * width + start - centres[i] + width // 2)
        target, scale = np.uint64(start), 1 / intensity[i]
        for step in range(np.uint64(stop - start)):
            ratio = scale * table[source + step]
            slope[target + step] += ratio
            curvature[target + step] += ratio * ratio
    best, gain = 0, 0.0
    for position in range(size):
        excess = slope[position] - island.observable[position]
        if excess > 0 and not is_excluded[position]:
            predicted = excess * excess / (2 * curvature[position])
            if predicted > gain:
                best, gain = position, predicted
    return best, gain


@compile_kernel
def _copy_with_site(
    island: Island, fit: IslandFit, count: int, position: int, parent: int
) -> IslandFit:
    """A copy with one more site: a new one, or half of `parent`, the other half mirroring it."""
    new = IslandFit(
        fit.positions.copy(), fit.weights.copy(), fit.intensity.copy(), fit.level.copy()
    )
    if parent < 0:
        weight = _fit_weight(island, new.intensity, position, 5.0)
    else:
        weight, old = fit.weights[parent] / 2, fit.positions[parent]
        mirrored = min(max(2 * old - position, 0), len(island.observable) - 1)
        add_site(island, new.intensity, old, -2 * weight)
        add_site(island, new.intensity, mirrored, weight)
        new.positions[parent], new.weights[parent] = mirrored, weight
    add_site(island, new.intensity, position, weight)
    new.positions[count], new.weights[count] = position, weight
    return new


@compile_kernel
def compute_design_effect(island: Island, fit: IslandFit, site: int) -> float:
    """Return the variance inflation (≥ 1) from duplicate ends at `site` of `island`'s `fit`."""
    position, table = fit.positions[site], island.table
    column, total, duplicates = position + table.shape[1] // 2, 1e-9, 0.0
    first_row, end_row = find_fragment_range(island, position, position)
    for i in range(first_row, end_row):
        site_intensity = fit.weights[site] * table[island.layouts[i], column - island.centres[i]]
        total += site_intensity / fit.intensity[i]
        duplicates += site_intensity / fit.intensity[i] * island.duplicates[i]
    return max(1.0, 1 + duplicates / total)


@compile_kernel
def compute_purity(island: Island, fit: IslandFit, site: int) -> float:
    """Return the mean responsibility of `site` for its fragments, among `fit`'s in `island`."""
    position, table = fit.positions[site], island.table
    column, total, site_total = position + table.shape[1] // 2, 1e-9, 1e-9
    first_row, end_row = find_fragment_range(island, position, position)
    for i in range(first_row, end_row):
        site_term = fit.weights[site] * table[island.layouts[i], column - island.centres[i]]
        total += site_term / fit.intensity[i]
        site_total += (
            site_term
            / fit.intensity[i]
            * site_term
            / max(fit.intensity[i] - fit.level[0], site_term, 1e-12)
        )
    return site_total / total


@compile_kernel
def _count_overlapping_fragments(fit: IslandFit, count: int, span: int) -> float:
    """Fragments of the newest site and of those that overlap it, weighed by the overlap."""
    total, closest = 0.0, 0.0
    for site in range(count - 1):
        overlap = max(0.0, 1 - abs(fit.positions[site] - fit.positions[count - 1]) / span)
        total, closest = total + overlap * fit.weights[site], max(closest, overlap)
    return total + closest * fit.weights[count - 1]


@compile_kernel
def fit_island(island: Island, penalty: float, misfit: float) -> tuple[IslandFit, int, np.ndarray]:
    """Add sites by forward selection.

    Real sites differ in shape, so a second site always gains in proportion to the first one's
    fragments.

    Args:
        island: The island's data.
        penalty: Minimum gain in log-likelihood of a further site.
        misfit: Minimum gain per fragment of the sites that it overlaps.

    Returns:
        The fit, the number of sites, and the log-likelihood that each gained.
    """
    size, length = len(island.observable), island.length
    fit = IslandFit(
        np.zeros(MAX_SITE_COUNT, np.int64),
        np.zeros(MAX_SITE_COUNT),
        np.full(len(island.centres), island.rate),
        np.full(1, island.rate),
    )
    is_excluded, gains = np.zeros(size, np.bool_), np.zeros(MAX_SITE_COUNT)
    count = split_count = ZERO
    likelihood = compute_log_likelihood(island, fit, count)
    is_searching, span = True, max(2 * length, island.table.shape[1] // 2)
    while count < MAX_SITE_COUNT and (is_searching or split_count < count):
        # Two close sites leave little residual, so each site is also tried as two halves.
        parent = -1
        if split_count < count:
            parent, split_count = split_count, split_count + 1
            if fit.weights[parent] < _MIN_SPLIT_READ_COUNT:
                continue
            position = min(fit.positions[parent] + length // 6, size - 1)
        else:
            position, predicted = _find_best_residual(island, fit.intensity, is_excluded)
            if predicted < (_MIN_PREDICTED_GAIN if count else 1e-9):
                is_searching = False
                continue
        trial = _copy_with_site(island, fit, count, position, parent)
        gain = _refine_positions(
            island, trial, count + 1, position, length // 6 if count else length // 2
        )
        gain -= likelihood
        min_gain = max(
            penalty * compute_design_effect(island, trial, count),
            misfit * _count_overlapping_fragments(trial, count + 1, span),
        )
        if count == 0 or gain > min_gain:
            fit, likelihood, gains[count] = trial, likelihood + gain, gain
            count += 1
            if parent >= 0:
                split_count -= 1
        elif parent < 0:
            for index in range(max(0, position - length), min(size, position + length)):
                is_excluded[index] = True
    return fit, count, gains
