"""The shoulders of strong sites, as part of their neighbours' background.

Chromatin that was not fully sheared spreads a few per cent of a site's fragments over a kilobase.
Beside a site with thousands of fragments, that is far above the genome's background.
"""

import numpy as np

from peakdriver.genomics.intervals import expand_ranges
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import GammaRate
from peakdriver.peaks.sites.scan import Scan

# In fragment lengths from a site. The first edge excludes the site's fragments.
RING_EDGES = np.array([1.25, 2, 3, 4.5, 6, 8])
# The shoulder is measured at up to this many of the strongest sites.
MAX_TRAINING_COUNT = 200
# The median over fewer sites is too noisy to use.
MIN_TRAINING_COUNT = 5
# Shoulders differ between sites with about this squared coefficient of variation.
SHOULDER_VARIANCE = 0.5
# A neighbour is in a site's shoulder only if the site has this many times its fragments.
MIN_READ_RATIO = 5


def _measure_shoulder(chip: Fragments, scan: Scan, rows: np.ndarray, rate: float) -> np.ndarray:
    """In each ring, the median fragments per bp above `rate`, per fragment of the site."""
    edges = np.round(RING_EDGES * chip.length).astype(int)
    densities = [
        np.abs(np.diff(np.searchsorted(chip.centres, scan.mode[rows, None] + side * edges)))
        / np.diff(edges)
        for side in (-1, 1)
    ]
    fractions = (np.array(densities) - rate) / scan.reads[rows, None]
    return np.maximum(np.median(fractions, axis=(0, 1)), 0)


def add_shoulders(rate: GammaRate, chip: Fragments, scan: Scan, median_rate: float) -> GammaRate:
    """Add the shoulders of stronger neighbours to each site's background.

    Args:
        rate: Background fragments per bp at each site of `scan`.
        chip: The ChIP fragments.
        scan: The fitted sites.
        median_rate: The genome's median background, in fragments per bp.

    Returns:
        The increased rate, with the shoulders' variance included.
    """
    max_distance = round(RING_EDGES[-1] * chip.length)
    first_rows, end_rows = np.searchsorted(
        scan.mode, [scan.mode - max_distance, scan.mode + max_distance]
    )
    site, neighbour = expand_ranges(first_rows, end_rows - first_rows)
    is_weaker = np.bincount(site, scan.reads[neighbour] > scan.reads[site], len(scan)) > 0
    rows = np.flatnonzero(~is_weaker & chip.is_on_regular_contig(scan.mode))
    rows = rows[np.argsort(-scan.reads[rows], kind="stable")[:MAX_TRAINING_COUNT]]
    if len(rows) < MIN_TRAINING_COUNT:
        return rate
    # Sites far weaker than the strongest ones have no measurable shoulder.
    min_reads = scan.reads[rows[MIN_TRAINING_COUNT - 1]] / MIN_READ_RATIO
    shoulder = _measure_shoulder(chip, scan, rows[scan.reads[rows] >= min_reads], median_rate)

    in_shoulder = scan.reads[neighbour] >= MIN_READ_RATIO * scan.reads[site]
    site, neighbour = site[in_shoulder], neighbour[in_shoulder]
    distances = np.abs(scan.mode[site] - scan.mode[neighbour]) / chip.length
    fractions = np.interp(distances, (RING_EDGES[1:] + RING_EDGES[:-1]) / 2, shoulder)
    added = np.bincount(site, fractions * scan.reads[neighbour], len(scan))
    variance = rate.mean**2 / rate.shape + SHOULDER_VARIANCE * added**2
    return rate.replace(
        added > 0, GammaRate(rate.mean + added, (rate.mean + added) ** 2 / variance)
    )
