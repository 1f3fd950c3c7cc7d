"""Where the reads put a site, relative to its motif."""

from functools import cache

import numpy as np

from peakdriver.peaks.motifs.model import SEARCH_RADIUS, STRAND_SIGNS, Spacing

# In bp: the maximum offset of a site from its motif's centre.
_MAX_OFFSET = 40
# In bp: the standard deviations that are tried.
_SCATTERS = (0.7, 1.5, 3.0, 5.0, 8.0, 12.0, 18.0, 27.0, 40.0)
# This fraction of real sites lie further from their motif than the rest,
_OUTLIER_FRACTION = 0.1
# with this many times the standard deviation.
_OUTLIER_SCALE = 3.0
# The log-likelihood that an offset must gain, so that noise gives a centred motif none.
_OFFSET_PENALTY = 2.0
# Matches with a lower likelihood ratio carry almost no information on the spacing.
_WEAK_RATIO = 10.0
# A second match above this ratio may be bound too.
_SECOND_MATCH_RATIO = 50.0
# In bp: the distances over which a spacing's density is evaluated.
_MAX_DISTANCE = 80
# Below 1, so that the reads can override a motif.
MAX_BOUND_FRACTION = 0.97


def _compute_density(distances: np.ndarray, spacing: Spacing) -> np.ndarray:
    """The density of a site's read position at `distances` bp along its motif."""
    density = np.zeros(distances.shape, np.float32)
    for fraction, factor in ((1 - _OUTLIER_FRACTION, 1.0), (_OUTLIER_FRACTION, _OUTLIER_SCALE)):
        scale = spacing.scatter * factor
        # The floor avoids single-precision subnormal numbers, which are very slow.
        exponent = np.maximum(-0.5 * ((distances - spacing.offset) / scale) ** 2, -20)
        density += fraction * np.exp(exponent) / (scale * np.sqrt(2 * np.pi))
    return density


def crop_posteriors(posteriors: np.ndarray) -> np.ndarray:
    """Return the rows of `posteriors`, cropped or padded to `SEARCH_RADIUS` bp either side."""
    half_width = posteriors.shape[1] // 2
    padded = np.pad(posteriors, [(0, 0), (max(0, SEARCH_RADIUS - half_width),) * 2])
    middle = padded.shape[1] // 2
    cropped = padded[:, middle - SEARCH_RADIUS : middle + SEARCH_RADIUS + 1]
    return np.where(cropped > 1e-9, cropped, 0).astype(np.float32)


@cache
def _build_kernels(spacing: Spacing) -> np.ndarray:
    steps = np.arange(2 * SEARCH_RADIUS + 1)
    return (
        _compute_density(STRAND_SIGNS[:, None, None] * np.subtract.outer(steps, steps), spacing) / 2
    )


def compute_centre_priors(posteriors: np.ndarray, spacing: Spacing) -> np.ndarray:
    """Return the prior on the motif's centre (strands × sites × centres) from `posteriors`.

    `spacing` is the distribution of a site about its motif.
    """
    return posteriors @ _build_kernels(spacing)


def discount_unbound_copies(ratios: np.ndarray, unbound_rate: float) -> np.ndarray:
    """Return likelihood `ratios` for being bound, given `unbound_rate` copies per bp and strand.

    Any match may be an unbound copy, so no ratio exceeds 1 / `unbound_rate`.
    """
    return ratios / (1 + unbound_rate * ratios)


def has_single_match(ratios: np.ndarray, width: int) -> np.ndarray:
    """Return which sites' `ratios` have no two disjoint matches of a motif of `width` bp.

    The read position of a pair of matches is on neither, and would bias the spacing.
    """
    matched = (
        ratios[:, :, SEARCH_RADIUS // 2 : -SEARCH_RADIUS // 2].max(axis=0) > _SECOND_MATCH_RATIO
    )
    extent = matched.shape[1] - matched[:, ::-1].argmax(axis=1) - matched.argmax(axis=1)
    return (extent < width) | ~matched.any(axis=1)


def fit_bound_fraction(
    evidence: np.ndarray, fraction: float, iteration_count: int = 10
) -> np.ndarray:
    """Fit the fraction of sites on a motif by EM.

    Args:
        evidence: Likelihood ratios, sites × alternatives.
        fraction: The initial value.
        iteration_count: The number of iterations.

    Returns:
        One fraction per column of `evidence`.
    """
    fractions = np.full(evidence.shape[1:], fraction, np.float32)
    for _ in range(iteration_count):
        on_motif = fractions * evidence
        fractions = np.clip(
            (on_motif / (on_motif + 1 - fractions)).mean(axis=0), 1e-4, MAX_BOUND_FRACTION
        )
    return fractions


def fit_spacing(ratios: np.ndarray, posteriors: np.ndarray, fraction: float) -> Spacing:
    """Fit a motif's spacing by a grid search.

    Args:
        ratios: Its likelihood ratios, strands × sites × centres.
        posteriors: The sites' posteriors, from `crop_posteriors`.
        fraction: The initial fraction of sites on the motif.

    Returns:
        The spacing with the highest penalised likelihood.
    """
    strand, site, centre = matches = np.nonzero(ratios > _WEAK_RATIO)
    distances = np.arange(-_MAX_DISTANCE, _MAX_DISTANCE + 1)
    padded = np.pad(posteriors, [(0, 0), (_MAX_DISTANCE, _MAX_DISTANCE)])
    columns = centre[:, None] + _MAX_DISTANCE + STRAND_SIGNS[strand, None] * distances
    cells = (site[:, None] * len(distances) + distances + _MAX_DISTANCE).ravel()
    weights = (padded[site[:, None], columns] * ratios[matches][:, None] / 2).ravel()
    by_distance = np.bincount(cells, weights, len(padded) * len(distances))
    by_distance = by_distance.reshape(len(padded), -1).astype(np.float32)
    weak = np.where(ratios > _WEAK_RATIO, 0, ratios).mean(axis=(0, 2))
    spacings, densities = _list_spacings()
    evidence = by_distance @ densities + weak[:, None]
    fractions = fit_bound_fraction(evidence, fraction, iteration_count=2)
    log_likelihoods = np.log(1 - fractions + fractions * evidence).sum(axis=0)
    log_likelihoods -= _OFFSET_PENALTY * np.array([spacing.offset != 0 for spacing in spacings])
    return spacings[log_likelihoods.argmax()]


@cache
def _list_spacings() -> tuple[list[Spacing], np.ndarray]:
    """The spacings that are tried, with their densities as columns. Wide ones need few offsets."""
    spacings = [
        Spacing(offset, scatter)
        for scatter in _SCATTERS
        for offset in range(-_MAX_OFFSET, _MAX_OFFSET + 1)
        if offset % max(1, int(scatter / 2)) == 0
    ]
    distances = np.arange(-_MAX_DISTANCE, _MAX_DISTANCE + 1)
    return spacings, np.column_stack([_compute_density(distances, spacing) for spacing in spacings])
