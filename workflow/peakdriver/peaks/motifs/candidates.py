"""The matches on which sites may sit, and the evidence for each."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from peakdriver.peaks.motifs.model import SEARCH_RADIUS, STRAND_SIGNS, Motif
from peakdriver.peaks.motifs.scoring import CHUNK_SIZE, SequenceBackground, Windows, fetch_windows
from peakdriver.peaks.motifs.spacing import (
    compute_centre_priors,
    crop_posteriors,
    discount_unbound_copies,
)
from peakdriver.peaks.sequence import SampleGenome
from peakdriver.peaks.sites.scan import Scan

# A match with a lower likelihood ratio is not listed as a candidate.
_MIN_MATCH_RATIO = 3.0
# A match with a higher likelihood ratio is reported even if it is unbound.
STRONG_MATCH_RATIO = 30.0


@dataclass(frozen=True)
class Candidates:
    """Motif matches near sites, in order of `site`.

    Attributes:
        site: Row of the scan.
        motif: Motif index.
        centre: Locus of the match's centre.
        anchor: Locus at which the reads would position a site bound there.
        strand: 1 or -1.
        ratio: Likelihood ratio of the motif over the background sequence.
        weight: `ratio` times the probability, from the reads, that the site's motif lies there.
    """

    site: np.ndarray
    motif: np.ndarray
    centre: np.ndarray
    anchor: np.ndarray
    strand: np.ndarray
    ratio: np.ndarray
    weight: np.ndarray

    def __len__(self) -> int:
        return len(self.site)

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(**{name: values[rows] for name, values in vars(self).items()})


def find_candidates(
    motifs: Sequence[Motif],
    genome: SampleGenome,
    background: SequenceBackground,
    scan: Scan,
    rows: np.ndarray,
    *,
    threads: int,
) -> tuple[Candidates, np.ndarray]:
    """List the matches of the motifs that determine positions.

    Args:
        motifs: All motifs.
        genome: The reference sequence.
        background: The background sequence model.
        scan: The fitted sites.
        rows: Sorted rows of `scan` to search around.
        threads: Number of worker threads.

    Returns:
        The candidates, and the total weight of weaker matches as sites × motifs.
    """
    weak_weights = np.zeros((len(scan), len(motifs)))
    positioning = [
        (index, motif) for index, motif in enumerate(motifs) if motif.determines_position
    ]

    def search_chunk(first_row: int) -> list[tuple[np.ndarray, ...]]:
        sites = rows[first_row : first_row + CHUNK_SIZE]
        parts: list[tuple[np.ndarray, ...]] = []
        windows = Windows(fetch_windows(genome, scan.mode[sites], SEARCH_RADIUS), background)
        posteriors = crop_posteriors(scan.posterior[sites])
        for index, motif in positioning:
            ratios = np.exp(
                np.maximum(windows.compute_log_ratios(motif.matrix.get_smoothed()), -20)
            )
            ratios = discount_unbound_copies(ratios, motif.unbound_rate)
            priors = compute_centre_priors(posteriors, motif.spacing)
            weights = priors * ratios
            strand, row, column = matches = np.nonzero(ratios > _MIN_MATCH_RATIO)
            centre, sign = scan.mode[sites[row]] + column - SEARCH_RADIUS, STRAND_SIGNS[strand]
            anchor, motif_indices = (centre + sign * motif.spacing.offset, np.full(len(row), index))
            parts.append(
                (sites[row], motif_indices, centre, anchor, sign, ratios[matches], weights[matches])
            )
            weights[matches] = 0
            outside_mass = np.maximum(1 - priors.sum(axis=(0, 2)), 0)
            weak_weights[sites, index] = weights.sum(axis=(0, 2)) + outside_mass
        return parts

    with ThreadPoolExecutor(threads) as pool:
        parts = [
            part
            for matches in pool.map(search_chunk, range(0, len(rows), CHUNK_SIZE))
            for part in matches
        ]
    site, motif, centre, anchor, strand, ratio, weight = map(
        np.concatenate, zip(*parts, strict=True)
    )
    matches = Candidates(
        site, motif, centre, anchor, strand, ratio.astype(float), weight.astype(float)
    )
    return matches[np.argsort(site, kind="stable")], weak_weights
