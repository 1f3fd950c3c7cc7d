"""Gaussian smoothing of a curve."""

import numpy as np


def smooth_gaussian(values: np.ndarray, width: float) -> np.ndarray:
    """Return `values` convolved with a Gaussian of SD `width` elements, mirrored at the ends."""
    # Importing scipy.ndimage for this would add 5% to a small sample's run.
    radius = int(4 * width) + 1
    kernel = np.exp(-0.5 * (np.arange(-radius, radius + 1) / width) ** 2)
    return np.convolve(np.pad(values, radius, "reflect"), kernel / kernel.sum(), "valid")
