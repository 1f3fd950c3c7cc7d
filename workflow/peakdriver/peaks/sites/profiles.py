"""The read profile: where fragments lie around a site.

An *offset* is the distance from a fragment's 5′ end, along its own direction, to the site.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import special

from peakdriver.io.alignments.reads import MAX_FRAGMENT_LENGTH, MIN_FRAGMENT_LENGTH, MINUS, PLUS
from peakdriver.peaks.smoothing import smooth_gaussian

# The standard deviation of fragment lengths over their mean, in the parametric profiles.
LENGTH_VARIATION = 0.25


def compute_fixed_density(offsets: np.ndarray, mean: np.ndarray | float) -> np.ndarray:
    """Return the density at `offsets` (bp) when every fragment is `mean` bp long."""
    return ((offsets >= 0) & (offsets < mean)) / mean


def compute_gamma_density(
    offsets: np.ndarray, mean: np.ndarray | float, length_sd: np.ndarray | float
) -> np.ndarray:
    """Return the density at `offsets` (bp) for Gamma lengths with `mean` and `length_sd` (bp)."""
    shape, scale = (mean / length_sd) ** 2, length_sd**2 / mean
    tail = special.gammaincc(shape - 1, np.maximum(offsets, 0) / scale)
    return (offsets >= 0) * tail / ((shape - 1) * scale)


def compute_normal_density(offsets: np.ndarray, mean: float, length_sd: float) -> np.ndarray:
    """Return the density at `offsets` (bp) for positive Normal lengths (`mean`, `length_sd`)."""
    edges = np.geomspace(0.01, mean + 10 * length_sd, 8000)
    mass = np.diff(special.ndtr((edges - mean) / length_sd)) / special.ndtr(mean / length_sd)
    tail = np.cumsum((mass / np.sqrt(edges[1:] * edges[:-1]))[::-1])[::-1]
    return (offsets >= 0) * np.interp(offsets, edges[:-1], tail, right=0)


@dataclass(frozen=True)
class ReadProfile:
    """Two curves over `offsets`, for a library whose fragments are about `length` bp.

    `density` is the distribution of one end's offset. For a pair, whose length is known, the
    probability of its two offsets is the product of the `cuts` curve at each.
    """

    name: str
    length: int
    density: np.ndarray
    cuts: np.ndarray

    @property
    def offsets(self) -> np.ndarray:
        """The offset, in bp, of each element of the curves."""
        return np.arange(len(self.density)) - len(self.density) // 2

    @property
    def half_width(self) -> int:
        """The maximum distance, in bp, from a fragment's centre to its site."""
        return len(self.density) // 2 - MAX_FRAGMENT_LENGTH // 2

    def get_smoothed(self, width: float) -> "ReadProfile":
        """Return the profile smoothed by a Gaussian with a standard deviation of `width` bp."""
        return ReadProfile(
            self.name,
            self.length,
            smooth_gaussian(self.density, width),
            smooth_gaussian(self.cuts, width),
        )

    def get_offset_indices(self, layouts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the curve indices of the left and right ends, each `layouts` × distances."""
        lengths = np.where(layouts >= MIN_FRAGMENT_LENGTH, layouts, self.length)[:, None]
        left = np.arange(-self.half_width, self.half_width + 1) + lengths // 2
        return left + len(self.density) // 2, lengths - 1 - left + len(self.density) // 2

    def tabulate(self, max_layout: int) -> np.ndarray:
        """Return likelihoods as layouts (to `max_layout`) × distances; each row sums to 1."""
        left, right = self.get_offset_indices(np.arange(max(max_layout, MINUS) + 1))
        table = self.cuts[left] * self.cuts[right]
        table[PLUS], table[MINUS] = self.density[left[PLUS]], self.density[right[MINUS]]
        return table / np.maximum(table.sum(axis=1, keepdims=True), 1e-300)


def build_parametric_profile(name: str, length: int, half_width: int) -> ReadProfile:
    """Build a parametric profile, in which a pair covers its site uniformly.

    Args:
        name: "fixed", "gamma" or "normal".
        length: Mean fragment length, in bp.
        half_width: Maximum distance from a fragment's centre to its site, in bp.

    Returns:
        The profile.
    """
    max_offset = half_width + MAX_FRAGMENT_LENGTH // 2
    offsets = np.arange(-max_offset, max_offset + 1)
    # Each whole offset represents the interval from it to the next.
    if name == "fixed":
        density = compute_fixed_density(offsets, length)
    else:
        forms: dict[str, Callable[..., np.ndarray]] = {
            "gamma": compute_gamma_density,
            "normal": compute_normal_density,
        }
        density = forms[name](offsets + 0.5, length, LENGTH_VARIATION * length)
    return ReadProfile(name, length, density, 1.0 * (offsets >= 0))
