"""A site's score and its p-value under the local background, corrected for the scan.

A site's score adds up its fragments, each weighed by how well it fits. Under the background the
score is compound negative binomial, and a saddlepoint gives its tail.
"""

import numpy as np
from scipy import special

from peakdriver.io.alignments.reads import get_layout, get_tag
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import GammaRate
from peakdriver.peaks.sites.mixture import compile_entry_point

# Weights are scaled so that a fragment at its best offset has 1 on average, and capped at this, so
# that no rare layout can produce a site alone.
_MAX_WEIGHT = 1.5
# The weights' distribution is binned, so that the cumulant function is a short sum.
_WEIGHT_BIN_COUNT = 64
# The saddlepoint is interpolated among these values of the cumulant function's argument.
_TILTS = np.geomspace(1e-4, 300, 1500)


@compile_entry_point
def _add_scores(
    centres: np.ndarray,
    codes: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    loci: np.ndarray,
    reads: np.ndarray,
    rates: np.ndarray,
    ranges: np.ndarray,
    library_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Scores and expected fragments by site and library, net of the neighbours' fragments."""
    size = len(loci), library_count
    scores, explained, half_width = np.zeros(size), np.zeros(size), table.shape[1] // 2
    for site in range(len(loci)):
        first_row, end_row, left, right = ranges[site]
        for i in range(first_row, end_row):
            layout, library = get_layout(codes[i]), get_tag(codes[i]) % library_count
            column, neighbours = loci[site] - centres[i] + half_width, 0.0
            for neighbour in range(left, right):
                if neighbour != site and abs(loci[neighbour] - centres[i]) <= half_width:
                    neighbours += (
                        reads[neighbour] * table[layout, loci[neighbour] - centres[i] + half_width]
                    )
            site_intensity = reads[site] * table[layout, column]
            intensity = site_intensity + neighbours + rates[site]
            scores[site, library] += weights[layout, column] * (1 - neighbours / intensity)
            explained[site, library] += site_intensity / intensity
    return scores, explained


class MatchedFilter:
    """The weights that best distinguish a barely detectable site from the background.

    Args:
        table: A smooth profile's likelihoods, layouts × distances.
        layout_counts: The number of fragments with each layout.
        rate: Background fragments per bp.
        length: Fragment length, in bp.
    """

    def __init__(
        self, table: np.ndarray, layout_counts: np.ndarray, rate: float, length: int
    ) -> None:
        self._table, self._length = table, length
        # About five standard deviations above the background, in fragments.
        detectable = 5 + 5 * np.sqrt(rate * length)
        weights = np.log1p(detectable * table / rate)
        layout_fractions = layout_counts[: len(table)] / layout_counts.sum()
        weights /= (layout_fractions * weights.max(axis=1)).sum()
        self._weights = weights = np.minimum(weights, _MAX_WEIGHT)
        rows = np.flatnonzero(layout_fractions)
        cells, cell_weights = (
            weights[rows].ravel(),
            np.repeat(layout_fractions[rows], table.shape[1]),
        )
        bins = (cells / _MAX_WEIGHT * (_WEIGHT_BIN_COUNT - 1)).astype(int)
        mass = np.bincount(bins, cell_weights, _WEIGHT_BIN_COUNT)
        value = np.bincount(bins, cell_weights * cells, _WEIGHT_BIN_COUNT) / np.maximum(
            mass, 1e-300
        )
        slopes = np.gradient(weights[rows], axis=1).ravel() ** 2
        steepness = np.bincount(bins, cell_weights * slopes, _WEIGHT_BIN_COUNT)
        self.total, self._square = (mass * value).sum(), (mass * value**2).sum()
        # The cumulant function per unit rate, its two derivatives, and the same for the slope.
        tilted = np.exp(np.outer(_TILTS, value))
        terms = [
            (tilted - 1) * mass,
            tilted * mass * value,
            tilted * mass * value**2,
            tilted * steepness,
        ]
        self._log_terms = np.log([term.sum(axis=1) + 1e-300 for term in terms])

    def compute_scores(
        self,
        fragments: Fragments,
        loci: np.ndarray,
        reads: np.ndarray,
        rates: np.ndarray,
        library_count: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Sum the weights of the fragments at each site.

        Args:
            fragments: The fragments to score.
            loci: Sorted loci of the sites.
            reads: Each site's expected fragments.
            rates: Each site's background fragments per bp.
            library_count: Number of libraries to score separately; 1 pools them.

        Returns:
            Scores and expected fragments, both sites × libraries.
        """
        offsets = np.array([[-1], [1]]) * (self._table.shape[1] // 2)
        ranges = np.searchsorted(fragments.centres, loci + offsets + [[0], [1]])
        # Candidates and control loci have no fitted fragments, and so no neighbours.
        neighbours = np.searchsorted(loci, loci + 2 * offsets) if reads.any() else 0 * ranges
        arrays = fragments.centres, fragments.codes, self._weights, self._table, loci, reads, rates
        return _add_scores(*arrays, np.column_stack([*ranges, *neighbours]), library_count)

    def compute_pooled_scores(self, fragments: Fragments, loci: np.ndarray) -> np.ndarray:
        """Return the score of all `fragments` at each of the sorted `loci`, ignoring neighbours."""
        scores, _ = self.compute_scores(fragments, loci, np.zeros(len(loci)), np.ones(len(loci)), 1)
        return scores[:, 0]

    def count_control(self, control: Fragments, loci: np.ndarray) -> tuple[np.ndarray, float]:
        """Return `control`'s scores at `loci` as the counts and bp of an equally noisy window."""
        scores = self.compute_pooled_scores(control, loci)
        return scores * self.total / self._square, self.total**2 / self._square

    def compute_log_p(
        self, scores: np.ndarray, rate: GammaRate, *, is_scanned: bool = True
    ) -> np.ndarray:
        """Compute p-values by Barndorff-Nielsen's r* for a compound negative binomial sum.

        Args:
            scores: One score per site.
            rate: Each site's Gamma background, in fragments per bp.
            is_scanned: Whether a score is the maximum within one fragment length.

        Returns:
            The natural log of each p-value.
        """
        mean, shape = rate.mean, rate.shape
        logs, grid = self._log_terms, np.arange(len(_TILTS))
        terms = np.exp(logs[:2])
        low, high = np.zeros(len(scores), int), np.full(len(scores), len(_TILTS) - 1)

        def compute_residual(index: np.ndarray) -> np.ndarray:
            return mean * (terms[1, index] + scores * terms[0, index] / shape) - scores

        while (high - low > 1).any():
            middle = (low + high) // 2
            above = compute_residual(middle) > 0
            low, high = np.where(above, low, middle), np.where(above, middle, high)
        below, above = compute_residual(low), compute_residual(high)
        grid_index = low + np.clip(-below / np.maximum(above - below, 1e-300), 0, 1)
        tilt = np.exp(np.interp(grid_index, grid, np.log(_TILTS)))
        cumulant, first_derivative, second_derivative, slope = (
            mean * np.exp(np.interp(grid_index, grid, r)) for r in logs
        )
        # At the saddlepoint, tilting multiplies the rate by score / first_derivative.
        rate_factor = np.maximum(scores / first_derivative, 1)
        cumulant = shape * np.log1p(cumulant * rate_factor / shape)
        root = np.sqrt(2 * np.maximum(tilt * scores - cumulant, 1e-12))
        wald = tilt * np.sqrt(rate_factor * second_derivative + scores**2 / shape)
        log_p = special.log_ndtr(-(root + np.log(wald / root) / root))
        if is_scanned:
            # Rice's formula for how often a smooth score crosses this level upwards.
            log_p += np.log1p(self._length * tilt * np.sqrt(rate_factor * slope / (2 * np.pi)))
        return np.where((scores > mean * self.total) & (root > 0.3), np.minimum(log_p, 0), 0)
