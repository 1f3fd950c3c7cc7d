"""Flat pile-ups of pairs, which have no strand pattern to identify them.

A site's fragments all cover it. In a collapsed repeat, whole fragments or one mate of each lie
anywhere along an interval. Both are fitted to an island, and compared with its sites.
"""

import math

import numpy as np

from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH
from peakdriver.peaks.sites.mixture import Island, IslandFit, compile_kernel, compute_log_likelihood

# In fragment lengths. One site's fragments are centred within a narrower interval than this.
_MIN_WIDTH = 1.2
# A plateau with fewer fragments is as likely to be a weak site in open chromatin.
_MIN_FRAGMENT_COUNT = 40
# So is one with a lower fold enrichment.
_MIN_FOLD = 6
# The log-likelihood that each further site gains on a plateau by overfitting.
_OVERFIT_PER_SITE = 2.0
# A pileup of mates resembles two sites, and its hard edges overfit, so it pays this log-likelihood.
_MATE_MODEL_PENALTY = 4.0
# Real sites depart from the profile by up to this log-likelihood per fragment.
_MISFIT = 0.02
# In bp: a mate's length where the file does not give it.
_DEFAULT_MATE_LENGTH = 50
# In bp: the initial step of the pattern search.
_INITIAL_STEP = 32
# The score of an island that cannot be a plateau; finite, because of fastmath.
NOT_FLAT = 1e9


@compile_kernel
def _fit_centres(island: Island) -> tuple[float, int, int]:
    """Fit a uniform excess of centres over an interval: its gain, first and last fragment."""
    centres, rate = island.centres, island.rate
    height = max(len(centres) / len(island.observable), 2 * rate)
    gain, first_row, last_row = 0.0, 0, 0
    for _ in range(5):
        # At one height, the best interval is the run of fragments with the greatest sum.
        log_ratio, gain, run, start = math.log(height / rate), 0.0, 0.0, 0
        for i in range(len(centres)):
            if i:
                run -= (height - rate) * (centres[i] - centres[i - 1])
            if run <= 0:
                run, start = 0.0, i
            run += log_ratio
            if run > gain:
                gain, first_row, last_row = run, start, i
        height = max(
            (last_row - first_row + 1) / (centres[last_row] - centres[first_row] + 1), 1.01 * rate
        )
    return gain, first_row, last_row


@compile_kernel
def _compute_mate_gain(island: Island, low: int, high: int, mate_length: int) -> float:
    """The log-likelihood gain of a pileup in which either mate starts in [`low`, `high`]."""
    single_count = double_count = 0
    for i in range(len(island.centres)):
        start = island.centres[i] - island.layouts[i] // 2
        left, right = low <= start <= high, low <= start + island.layouts[i] - mate_length <= high
        if left and right:
            double_count += 1
        elif left or right:
            single_count += 1
    span = 2 * (high - low + 1)
    excess_count = max(single_count + double_count - island.rate * span, 1.0)
    fold = excess_count / span / island.rate
    return single_count * math.log1p(fold) + double_count * math.log1p(2 * fold) - excess_count


@compile_kernel
def _fit_mates(island: Island, first_row: int, last_row: int, mate_length: int) -> float:
    """Maximise `_compute_mate_gain` by a pattern search from the fragments' interval."""
    middle = (island.centres[first_row] + island.centres[last_row]) // 2
    half_width = max(
        (island.centres[last_row] - island.centres[first_row] - island.length) // 2, _INITIAL_STEP
    )
    low, high = middle - half_width - mate_length // 2, middle + half_width - mate_length // 2
    gain, step = _compute_mate_gain(island, low, high, mate_length), _INITIAL_STEP
    while step:
        before = gain
        for move in range(9):
            new_low, new_high = low + (move % 3 - 1) * step, high + (move // 3 - 1) * step
            if new_low < new_high:
                trial = _compute_mate_gain(island, new_low, new_high, mate_length)
                if trial > gain:
                    gain, low, high = trial, new_low, new_high
        if gain == before:
            step //= 2
    return gain


@compile_kernel
def compare_with_plateau(island: Island, fit: IslandFit, count: int, read_length: int) -> float:
    """Compare an island's sites with a flat pileup of pairs.

    Args:
        island: The island's data.
        fit: Its fitted sites.
        count: The number of sites in `fit`.
        read_length: In bp, or 0 if unknown.

    Returns:
        The sites' log-likelihood minus the pileup's, or `NOT_FLAT` if it cannot be a pileup.
    """
    pair_count = np.int64(0)
    for layout in island.layouts:
        if layout >= MIN_FRAGMENT_LENGTH:
            pair_count += 1
    if 2 * pair_count <= len(island.layouts):
        return NOT_FLAT
    gain, first_row, last_row = _fit_centres(island)
    width, fragments = (
        island.centres[last_row] - island.centres[first_row] + 1,
        last_row - first_row + 1,
    )
    min_fragment_count = max(_MIN_FRAGMENT_COUNT, _MIN_FOLD * island.rate * width)
    if width < _MIN_WIDTH * island.length or fragments < min_fragment_count:
        return NOT_FLAT
    window = len(island.observable) + island.table.shape[1] - 1
    background = len(island.centres) * math.log(island.rate) - island.rate * window
    mates = (
        _fit_mates(island, first_row, last_row, read_length or _DEFAULT_MATE_LENGTH)
        - _MATE_MODEL_PENALTY
    )
    flat = background + max(gain, mates) - _MISFIT * fragments
    return compute_log_likelihood(island, fit, count) - flat - _OVERFIT_PER_SITE * (count - 1)
