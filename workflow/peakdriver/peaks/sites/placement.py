"""Place and test the sites in a sample's candidate islands."""

from dataclasses import dataclass, replace

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.genome import Genome
from peakdriver.io.indexed_fasta import IndexedFasta
from peakdriver.io.motifs import MotifMatrix
from peakdriver.io.store.saved import Saved
from peakdriver.peaks.annotations import KnownSites
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import LocalBackground
from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.motifs.assignment import MIN_POSTERIOR, Assignment
from peakdriver.peaks.motifs.fitting import build_unassigned_sites, fit_site_motifs
from peakdriver.peaks.motifs.model import MotifSites
from peakdriver.peaks.motifs.site_reads import SiteReads
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.quality.replicates import ReplicateSupport
from peakdriver.peaks.regions.motifs import fit_region_motifs, list_known_sites
from peakdriver.peaks.sequence import match_genome
from peakdriver.peaks.sites.known_sites import find_motif
from peakdriver.peaks.sites.learning import choose_profile
from peakdriver.peaks.sites.positions import (
    KnownSiteMatches,
    SitePositions,
    assign_known_sites,
    describe_candidates,
    estimate_positions,
    list_user_motif_matches,
    move_to_motifs,
    widen_for_shoulders,
)
from peakdriver.peaks.sites.profiles import ReadProfile
from peakdriver.peaks.sites.scan import scan_islands
from peakdriver.peaks.sites.significance import Significance, SiteTest

# Known sites and motifs adjust the positions of sites with log q below this.
_MAX_LOG_Q_FOR_ASSIGNMENT = np.log(0.2)
# Motifs are learned from sites with log q below this.
_MAX_LOG_Q_FOR_TRAINING = np.log(0.05)


@dataclass(frozen=True)
class Sites(Saved):
    """Every fitted site, significant or not. Rows are unsorted; see `get_called_indices`.

    Attributes:
        positions: Each site's locus and 95% interval.
        read_position: Its locus from the reads alone.
        island: Its row among the candidate islands.
        reads: The expected number of fragments from it.
        split_evidence: Twice the log-likelihood gained by splitting it off, or NaN.
        significance: Its background, p and q.
        known: The assignment to known sites, if there are any.
        motifs: The motifs, and the assignment to them.
        profile: The read profile used.
    """

    positions: SitePositions
    read_position: np.ndarray
    island: np.ndarray
    reads: np.ndarray
    split_evidence: np.ndarray
    significance: Significance
    known: KnownSiteMatches | None
    motifs: MotifSites
    profile: ReadProfile

    def get_called_indices(self, fdr: float) -> np.ndarray:
        """Return the rows of the sites with q ≤ `fdr`, in order of position."""
        test = self.significance
        rows = np.flatnonzero((test.log_q <= np.log(fdr)) & (test.log_p < 0))
        return rows[np.argsort(self.positions.position[rows], kind="stable")]


def _split_sites(sites: Sites, assignment: Assignment) -> Sites:
    """The sites with a row for each of the assignment's. Both halves of a site keep its p and q."""
    parent, fraction, test = assignment.parent, assignment.fraction, sites.significance
    support = test.replicates and ReplicateSupport(
        test.replicates.reads[parent] * fraction[:, None],
        test.replicates.log_p[parent],
        test.replicates.idr[parent],
    )
    return replace(
        sites,
        read_position=sites.read_position[parent],
        island=sites.island[parent],
        reads=sites.reads[parent] * fraction,
        split_evidence=sites.split_evidence[parent],
        significance=Significance(
            test.background[parent], test.log_p[parent], test.log_q[parent], support
        ),
    )


def _apply_motif_assignment(
    sites: Sites, motif_sites: MotifSites, assignment: Assignment | None, test: SiteTest
) -> Sites:
    """Move the sites to their motifs. A known site that the user listed takes precedence."""
    if assignment is None:
        return replace(sites, motifs=motif_sites)
    positions, known = move_to_motifs(sites.positions, assignment), sites.known
    if known:
        positions = SitePositions(
            *np.where(known.best_probability > MIN_POSTERIOR, sites.positions, positions)
        )
    elif any(motif.is_user_supplied for motif in motif_sites.motifs):
        known = list_user_motif_matches(assignment, motif_sites.motifs, test)
    return replace(
        _split_sites(sites, assignment), positions=positions, known=known, motifs=motif_sites
    )


def fit_sites(
    chip: Fragments,
    control: Fragments,
    candidate_regions: CandidateRegions,
    *,
    profile: str = "learned",
    known_sites: str | KnownSites | list[MotifMatrix] | None = None,
    genome: Genome | IndexedFasta | None = None,
    find_motifs: bool = False,
    regions: PeakSet | None = None,
    threads: int = 1,
) -> Sites:
    """Fit sites to the candidate islands, and test them against the background.

    Known sites and motifs adjust positions, and never change p.

    Args:
        chip: The ChIP fragments.
        control: The control fragments; may be empty.
        candidate_regions: The candidate islands and the background model.
        profile: Name of the read profile.
        known_sites: An IUPAC motif, intervals or matrices, as from `read_known_sites`.
        genome: Required for a known motif, and if the background model has a GC trend.
        find_motifs: Whether to learn motifs, if there is a `genome`.
        regions: The regions of a sample of that peak type, strongest first. It has no islands to
            scan, and its motifs are searched for in these.
        threads: Number of worker threads.

    Returns:
        All fitted sites.

    Raises:
        InputError: If `known_sites` is a motif and `genome` is None.
    """
    needs_sequence = isinstance(known_sites, str | list)
    sequence = match_genome(genome, chip.contigs, is_required=needs_sequence)
    if needs_sequence and sequence is None:
        source = known_sites if isinstance(known_sites, str) else "known_sites"
        raise InputError(source, "a motif needs the genome", "Give its FASTA too")
    read_profile, table = choose_profile(
        chip, candidate_regions.candidates, profile, threads=threads
    )
    scan = scan_islands(chip, candidate_regions.candidates, table, threads=threads)
    positions = estimate_positions(scan, has_pileups=chip.has_pileups)
    background = LocalBackground(candidate_regions.background, chip, control, sequence)
    test = SiteTest.from_profile(chip, control, background, read_profile)
    significance = test.compute_significance(
        scan, positions.position, window_count=candidate_regions.window_count
    )
    is_significant = (significance.log_q < _MAX_LOG_Q_FOR_TRAINING) & chip.is_on_regular_contig(
        scan.mode
    )
    positions = widen_for_shoulders(positions, chip, is_significant, significance.background)
    sites = Sites(
        positions=positions,
        read_position=positions.position,
        island=scan.island,
        reads=scan.reads,
        split_evidence=2 * scan.gain,
        significance=significance,
        known=None,
        motifs=build_unassigned_sites(len(scan)),
        profile=read_profile,
    )

    user_motifs = known_sites if isinstance(known_sites, list) else []
    if regions is not None:
        if sequence and (find_motifs or user_motifs):
            motifs = fit_region_motifs(chip, sequence, regions, user_motifs, learn=find_motifs)
            sites = replace(sites, motifs=motifs)
        if known_sites is None:
            return sites
        candidates = list_known_sites(known_sites, sequence, regions)
        return replace(sites, known=describe_candidates(candidates, test))

    rows = np.flatnonzero(significance.log_q < _MAX_LOG_Q_FOR_ASSIGNMENT)
    if sequence and isinstance(known_sites, str):
        known_sites = find_motif(known_sites, sequence, scan.mode[rows], within=chip.length // 2)
    if isinstance(known_sites, KnownSites):
        positions, matches = assign_known_sites(positions, scan, rows, known_sites, test)
        sites = replace(sites, positions=positions, known=matches)
    if sequence is None or not (find_motifs or user_motifs):
        return sites
    training = np.flatnonzero(is_significant)
    motif_sites, assignment = fit_site_motifs(
        SiteReads(chip, scan, read_profile, table, candidate_regions.candidates.rates[scan.island]),
        sequence,
        training=training[np.argsort(significance.log_p[training], kind="stable")],
        rows=rows,
        user_motifs=user_motifs,
        learn=find_motifs,
        allow_split=sites.known is None,
        threads=threads,
    )
    return _apply_motif_assignment(sites, motif_sites, assignment, test)
