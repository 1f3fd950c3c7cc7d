"""Find a sample's motifs, and put its sites on them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from peakdriver.io.motifs import MotifMatrix
from peakdriver.peaks.motifs.assignment import MIN_POSTERIOR, Assignment, assign_motifs
from peakdriver.peaks.motifs.candidates import find_candidates
from peakdriver.peaks.motifs.discovery import Discovery
from peakdriver.peaks.motifs.model import FLANK_RADIUS, SEARCH_RADIUS, Motif, MotifSites
from peakdriver.peaks.motifs.names import build_consensus
from peakdriver.peaks.motifs.orientation import OrientedSites, compute_oriented_profile
from peakdriver.peaks.motifs.scoring import UNIFORM_FREQUENCIES, SequenceBackground, fetch_windows
from peakdriver.peaks.motifs.site_reads import SiteReads
from peakdriver.peaks.motifs.spacing import crop_posteriors
from peakdriver.peaks.sequence import SampleGenome

# Motifs are learned from at most this many sites, and profiles pooled over as many.
_MAX_SITE_COUNT = 2000
# In bp: how far a region's summit is taken to lie from the motif under it.
_SUMMIT_ERROR = 30


def _select_separated_sites(loci: np.ndarray) -> np.ndarray:
    """Indices of the first loci over `SEARCH_RADIUS` bp from every earlier selected one."""
    selected: list[int] = []
    occupied: dict[int, int] = {}
    for index, locus in enumerate(loci[: 5 * _MAX_SITE_COUNT].tolist()):
        cell = locus // SEARCH_RADIUS
        neighbours = (
            occupied[neighbour] for neighbour in (cell - 1, cell, cell + 1) if neighbour in occupied
        )
        if all(abs(locus - neighbour) > SEARCH_RADIUS for neighbour in neighbours):
            occupied[cell] = locus
            selected.append(index)
    return np.array(selected[:_MAX_SITE_COUNT], int)


def _discover_motifs(
    genome: SampleGenome,
    loci: np.ndarray,
    posteriors: np.ndarray,
    user_motifs: Sequence[MotifMatrix],
    *,
    learn: bool,
) -> tuple[list[Motif], SequenceBackground]:
    discovery = Discovery(fetch_windows(genome, loci, FLANK_RADIUS), crop_posteriors(posteriors))
    motifs = discovery.find_motifs(user_motifs, learn=learn)
    learned = [index for index, motif in enumerate(motifs) if not motif.is_user_supplied]
    used_names = {matrix.name for matrix in user_motifs}
    names = (f"motif_{n}" for n in range(1, 2 * len(motifs) + 1) if f"motif_{n}" not in used_names)
    for index, name in zip(learned, names, strict=False):
        matrix = motifs[index].matrix
        matrix = replace(matrix, name=name, label=build_consensus(matrix.probabilities))
        motifs[index] = replace(motifs[index], matrix=matrix)
    return motifs, discovery.background


def build_unassigned_sites(
    site_count: int, motifs: Sequence[Motif] = (), background: np.ndarray = UNIFORM_FREQUENCIES
) -> MotifSites:
    """Return `site_count` sites on none of `motifs`, with base frequencies `background`."""
    unassigned = np.full(site_count, -1), np.zeros(site_count, int), np.zeros(site_count)
    return MotifSites(
        list(motifs), background, *unassigned, np.zeros((len(motifs), 2, 2 * FLANK_RADIUS + 1))
    )


def find_motifs_at_summits(
    genome: SampleGenome,
    summits: np.ndarray,
    user_motifs: Sequence[MotifMatrix] = (),
    *,
    learn: bool = True,
) -> MotifSites:
    """Fit motifs around the summits of regions.

    Args:
        genome: The reference sequence.
        summits: Loci, strongest first.
        user_motifs: Matrices to fit before any is learned.
        learn: Whether to discover further motifs.

    Returns:
        The motifs, with no sites assigned.
    """
    if not len(summits):
        return build_unassigned_sites(0)
    summits = summits[_select_separated_sites(summits)]
    density = np.exp(-0.5 * (np.arange(-SEARCH_RADIUS, SEARCH_RADIUS + 1) / _SUMMIT_ERROR) ** 2)
    posteriors = np.tile(density / density.sum(), (len(summits), 1))
    motifs, background = _discover_motifs(genome, summits, posteriors, user_motifs, learn=learn)
    return build_unassigned_sites(
        0, [replace(motif, determines_position=False) for motif in motifs], background.frequencies
    )


def fit_site_motifs(
    reads: SiteReads,
    genome: SampleGenome,
    *,
    training: np.ndarray,
    rows: np.ndarray,
    user_motifs: Sequence[MotifMatrix] = (),
    learn: bool = True,
    allow_split: bool = True,
    threads: int = 1,
) -> tuple[MotifSites, Assignment | None]:
    """Fit motifs to sites, and assign the sites to their matches.

    Args:
        reads: The sites and their fragments.
        genome: The reference sequence.
        training: Rows of the scan to learn from, strongest first.
        rows: Sorted rows of the scan to assign.
        user_motifs: Matrices to fit before any is learned.
        learn: Whether to discover further motifs.
        allow_split: Whether a site with two matches may become two sites.
        threads: Number of worker threads.

    Returns:
        The motifs, with a row for each site of the assignment; and the assignment, or None if
        there is no motif.
    """
    scan = reads.scan
    if not len(training):
        return build_unassigned_sites(len(scan)), None
    training = training[_select_separated_sites(scan.mode[training])]
    motifs, background = _discover_motifs(
        genome, scan.mode[training], scan.posterior[training], user_motifs, learn=learn
    )
    if not motifs:
        return build_unassigned_sites(len(scan), motifs, background.frequencies), None
    candidates, weak_weights = find_candidates(
        motifs, genome, background, scan, rows, threads=threads
    )
    assignment = assign_motifs(
        motifs, candidates, weak_weights, reads, rows, allow_split=allow_split
    )
    bound = np.flatnonzero(assignment.probability > MIN_POSTERIOR)
    matches = assignment.candidates[assignment.best[bound]]
    result = build_unassigned_sites(len(assignment.best), motifs, background.frequencies)
    result.motif[bound], result.strand[bound] = matches.motif, matches.strand
    for motif_index in range(len(motifs)):
        motif_rows = np.flatnonzero(
            (matches.motif == motif_index) & (assignment.fraction[bound] == 1)
        )
        sampled = matches[motif_rows[:: 1 + len(motif_rows) // _MAX_SITE_COUNT]]
        oriented_sites = OrientedSites(sampled.site, sampled.centre, sampled.strand)
        result.profiles[motif_index] = compute_oriented_profile(reads, oriented_sites)
    return replace(result, probability=assignment.probability), assignment
