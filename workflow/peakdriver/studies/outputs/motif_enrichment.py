"""Enrichment of known motifs in changed peaks, against unchanged peaks of equal GC content."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from peakdriver.io.genome import UNKNOWN_BASE
from peakdriver.io.motifs import MotifMatrix
from peakdriver.peaks.motifs.scoring import find_matches
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.stats.enrichment import compute_stratified_enrichment
from peakdriver.studies.outputs.changes import (
    MAX_STRENGTH_BIN_COUNT,
    UNCHANGED,
    assign_strength_bins,
    tabulate_directions,
)

COLUMNS = ["motif", "name", "change", "peaks", "observed", "expected", "enrichment", "p", "q"]
COLUMNS += ["fraction", "unchanged_fraction"]
# In bp from the summit: HOMER's default window of 200 bp.
WINDOW_RADIUS = 100
# Peaks are matched within GC bins this wide, in which a motif's frequency is almost constant.
_GC_BIN_WIDTH = 0.02
# A window with more unknown bases has fewer matches for that reason alone, and is left out.
_MAX_UNKNOWN_FRACTION = 0.1
# A random sample of this many changed peaks detects a 1.4-fold enrichment of a motif in a tenth.
_MAX_CHANGED_COUNT = 2000
# Unchanged peaks sampled per direction, in proportion to the changed ones in each stratum.
_UNCHANGED_COUNT = 4000
# Peaks per chunk, which bounds the memory of their sequence.
_CHUNK_SIZE = 10_000


def _assign_gc_bins(genome: SampleGenome, summits: np.ndarray) -> np.ndarray:
    """The GC bin of each window, or -1 if too much of its sequence is unknown."""
    bins = np.empty(len(summits), int)
    for start in range(0, len(summits), _CHUNK_SIZE):
        chunk = slice(start, start + _CHUNK_SIZE)
        bases = genome.fetch_windows(summits[chunk] - WINDOW_RADIUS, 2 * WINDOW_RADIUS + 1)
        unknown = (bases == UNKNOWN_BASE).mean(axis=1)
        gc = ((bases == 1) | (bases == 2)).mean(axis=1) / np.maximum(1 - unknown, 1e-9)
        bins[chunk] = np.where(unknown <= _MAX_UNKNOWN_FRACTION, gc // _GC_BIN_WIDTH, -1)
    return bins


def _select_disjoint(summits: np.ndarray, mean_counts: np.ndarray) -> np.ndarray:
    """The row of the strongest peak in each run of overlapping windows, which share matches."""
    order = np.argsort(summits, kind="stable")
    runs = np.cumsum(np.diff(summits[order], prepend=summits[order[:1]]) > 2 * WINDOW_RADIUS)
    return pd.Series(mean_counts[order], order).groupby(runs).idxmax().to_numpy(int)


def _sample_matched_rows(
    is_changed: np.ndarray, is_unchanged: np.ndarray, strata: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Random rows of changed peaks, and of unchanged peaks with the same mix of `strata`."""
    changed = rng.permutation(np.flatnonzero(is_changed))[:_MAX_CHANGED_COUNT]
    unchanged = rng.permutation(np.flatnonzero(is_unchanged))
    counts = np.bincount(strata[changed], minlength=strata.max(initial=0) + 1)
    quotas = counts * _UNCHANGED_COUNT / max(len(changed), 1)
    ranks = pd.Series(unchanged).groupby(strata[unchanged]).cumcount().to_numpy()
    return np.append(changed, unchanged[ranks < quotas[strata[unchanged]]])


def _compute_match_fractions(
    has_match: np.ndarray, is_changed: np.ndarray, strata: np.ndarray
) -> dict[str, np.ndarray]:
    """Each motif's frequency in the changed peaks, and in unchanged ones weighted to match them."""
    totals, changed_counts = np.bincount(strata)[strata], np.bincount(strata, is_changed)[strata]
    matching_weights = ~is_changed * changed_counts / np.maximum(totals - changed_counts, 1)
    return {
        name: (has_match @ weights / (weights.sum() or np.nan)).round(4)
        for name, weights in (
            ("fraction", 1.0 * is_changed),
            ("unchanged_fraction", matching_weights),
        )
    }


def compute_motif_enrichment(
    summits: np.ndarray,
    changes: np.ndarray,
    mean_counts: np.ndarray,
    matrices: Sequence[MotifMatrix],
    genome: SampleGenome,
    *,
    seed: int = 1,
) -> pd.DataFrame:
    """Build a contrast's motif_enrichment.tsv.

    Args:
        summits: The locus of each tested peak.
        changes: Each peak's `change`: "none", or a direction such as "gained".
        mean_counts: Each peak's mean normalised count.
        matrices: The known motifs.
        genome: The reference sequence.
        seed: Seeds the samples of peaks.

    Returns:
        A row for each matrix and direction, with `COLUMNS`, the most significant first. Of `peaks`
        changed peaks, `observed` have a match, where the null predicts `expected`.
    """
    rng, rows = np.random.default_rng(seed), _select_disjoint(summits, mean_counts)
    gc_bins = _assign_gc_bins(genome, summits[rows])
    rows, gc_bins = rows[gc_bins >= 0], gc_bins[gc_bins >= 0]
    strength_bins = assign_strength_bins(mean_counts[rows])
    strata, is_unchanged = (
        gc_bins * MAX_STRENGTH_BIN_COUNT + strength_bins,
        changes[rows] == UNCHANGED,
    )

    def test_direction(change: str) -> pd.DataFrame:
        is_changed = changes[rows] == change
        sample = _sample_matched_rows(is_changed, is_unchanged, strata, rng)
        matches = find_matches(matrices, genome, summits[rows[sample]], within=WINDOW_RADIUS)
        has_match = np.zeros((len(matrices), len(sample)), bool)
        has_match[matches.motif, matches.locus] = True
        members = [np.flatnonzero(row) for row in has_match]
        return compute_stratified_enrichment(members, is_changed[sample], strata[sample]).assign(
            motif=[matrix.name for matrix in matrices],
            name=[matrix.label or matrix.name for matrix in matrices],
            peaks=is_changed[sample].sum(),
            **_compute_match_fractions(has_match, is_changed[sample], strata[sample]),
        )

    return tabulate_directions(changes[rows], test_direction, COLUMNS)
