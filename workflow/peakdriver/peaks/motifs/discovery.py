"""Learn motifs by expectation-maximisation, with each site's reads as the prior on position.

A site has one match of the motif or none, as in MEME's ZOOPS model (Bailey and Elkan 1994).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy
from scipy import special

from peakdriver.io.genome import UNKNOWN_BASE
from peakdriver.io.motifs import MotifMatrix
from peakdriver.peaks.motifs.model import (
    DENSITY_BIN_EDGES,
    FLANK_RADIUS,
    SEARCH_RADIUS,
    STRAND_SIGNS,
    Motif,
    Spacing,
)
from peakdriver.peaks.motifs.names import compute_similarity
from peakdriver.peaks.motifs.scoring import (
    COMPLEMENT,
    WINDOW_MARGIN,
    SequenceBackground,
    Windows,
    compute_match_threshold,
)
from peakdriver.peaks.motifs.seeds import find_long_seeds, find_seeds
from peakdriver.peaks.motifs.spacing import (
    compute_centre_priors,
    discount_unbound_copies,
    fit_bound_fraction,
    fit_spacing,
    has_single_match,
)

# Each motif is learned from this many of the strongest sites that no earlier one explains.
_MAX_TRAINING_COUNT = 700
# Fewer sites cannot support a motif.
_MIN_SITE_COUNT = 10
# Few factors have more motifs than this.
_MAX_MOTIF_COUNT = 4
# One more search than motifs, since a repeat may be found and rejected.
_MAX_ATTEMPT_COUNT = 5
# Seeds per search; EM is only locally optimal.
_SEED_COUNT = 3
# EM iterations for each seed: enough to rank them.
_SEED_ITERATION_COUNT = 3
# EM iterations for the best seed.
_MAX_ITERATION_COUNT = 20
# EM stops when an iteration changes the log-likelihood by less than this.
_TOLERANCE = 0.3
# With more sites than this, short k-mers recur often enough to seed any motif.
_MAX_LONG_SEED_SITES = 150
# Wide enough to include the motif at any ordinary offset.
_INITIAL_SPACING = Spacing(0, 18.0)
# Low, so that a seed first attracts only its best matches.
_INITIAL_BOUND_FRACTION = 0.2
# Per bp and strand; also the prior mean.
_INITIAL_UNBOUND_RATE = 3e-4
# With fewer sites that have a single match, the spacing is fitted to all sites.
_MIN_SINGLE_MATCH_COUNT = 50
# In bp: the width of the ring in which unbound copies are counted.
_RING_WIDTH = 80
# The ring starts this many scatters from the site, beyond the bound copies.
_RING_SCATTERS = 5
# In bp: limits on that start, which keep the ring within the flanks.
_RING_START_RANGE = (60, 170)
# In bp: wide enough for zinc-finger arrays such as REST's.
_MAX_WIDTH = 31
# In bp: a narrower motif matches everywhere.
_MIN_WIDTH = 5
# In nats per site. A position with less information, about a tenth of a bit, is trimmed.
_MIN_INFORMATION = 0.07
# Jeffreys' prior on each position's four probabilities.
_PSEUDOCOUNT = 0.5
# The log-likelihood that the search over seeds and spacings gains on any sequence.
_SEARCH_GAIN = 12.0
# The log-likelihood by which matches must fit better at the sites than across their flanks.
_MIN_CENTRALITY = 10.0
# Matches must also be this many times denser at the sites than in their flanks.
_MIN_ENRICHMENT = 1.5
# In bp from a site: the windows in which central enrichment is tested.
_CENTRAL_RADII = (12, 50)
# A window counts in that test if it has a match with this likelihood ratio.
_MIN_CENTRALITY_MATCH_RATIO = 200.0
# A motif this similar to an earlier one is only its weaker matches.
_MAX_SIMILARITY = 0.75
# A further motif determines positions if its scatter is at most this many times the first's.
# A looser one, such as a partner's or a promoter's, lies near the site and not under it.
_MAX_SCATTER_RATIO = 1.5
# In bp: a scatter this low always determines positions.
_NEGLIGIBLE_SCATTER = 3.0


@dataclass(frozen=True)
class _Fit:
    """A matrix, and its `counts`. `gain` is the log-likelihood over having no motif."""

    probabilities: np.ndarray
    counts: np.ndarray
    spacing: Spacing = _INITIAL_SPACING
    bound_fraction: float = _INITIAL_BOUND_FRACTION
    gain: float = 0.0
    unbound_rate: float = 0.0

    @property
    def log_bayes_factor(self) -> float:
        """The log Bayes factor for the motif: its gain, less what fitting the matrix gains."""
        fitted = (self.counts * np.log(self.probabilities)).sum(axis=1)
        return self.gain - float((fitted - _compute_log_marginal(self.counts)).sum()) - _SEARCH_GAIN


def _compute_log_marginal(counts: np.ndarray) -> np.ndarray:
    """The Dirichlet-multinomial log marginal likelihood of each position's base counts."""
    base_terms = special.gammaln(counts + _PSEUDOCOUNT) - special.gammaln(_PSEUDOCOUNT)
    total = special.gammaln(counts.sum(axis=1) + 4 * _PSEUDOCOUNT)
    return base_terms.sum(axis=1) - total + special.gammaln(4 * _PSEUDOCOUNT)


def _find_informative_span(counts: np.ndarray) -> slice:
    """The run of positions, odd in number, that differ most from the bases around the matches."""
    frequencies = counts.sum(axis=0) + 1
    frequencies = (frequencies + frequencies[::-1]) / (2 * frequencies.sum())
    information = _compute_log_marginal(counts) - counts @ np.log(frequencies)
    cumulative = np.append(0, np.cumsum(information - _MIN_INFORMATION * counts.sum(axis=1)))
    starts, ends = np.triu_indices(len(cumulative), _MIN_WIDTH)
    odd = (ends - starts) % 2 == 1
    best = np.argmax(np.where(odd, cumulative[ends] - cumulative[starts], -np.inf))
    return slice(int(starts[best]), int(ends[best]))


class _Training:
    """Sites to learn from: their `bases` and their `posteriors`."""

    def __init__(
        self, bases: np.ndarray, posteriors: np.ndarray, background: SequenceBackground
    ) -> None:
        self.bases, self.posteriors, self.background = bases, posteriors, background
        self._central_windows = Windows(
            bases[:, FLANK_RADIUS - SEARCH_RADIUS : SEARCH_RADIUS - FLANK_RADIUS], background
        )

    def _compute_ratios(self, fit: _Fit) -> np.ndarray:
        return np.exp(np.maximum(self._central_windows.compute_log_ratios(fit.probabilities), -20))

    def _count_unbound(self, fit: _Fit) -> float:
        """Copies of the motif per known bp and strand, just too far from the sites to be bound."""
        windows = Windows(self.bases, self.background)
        ratios = np.exp(windows.compute_log_ratios(fit.probabilities)).sum(axis=0)
        # Overlapping matches are one copy.
        ratios *= ratios == scipy.ndimage.maximum_filter1d(ratios, len(fit.probabilities), axis=1)
        distances = np.abs(np.arange(-FLANK_RADIUS, FLANK_RADIUS + 1))
        inner = np.clip(_RING_SCATTERS * fit.spacing.scatter, *_RING_START_RANGE)
        in_ring = (distances >= inner) & (distances <= inner + _RING_WIDTH)
        is_known = (self.bases[:, WINDOW_MARGIN:-WINDOW_MARGIN] != UNKNOWN_BASE) & in_ring
        ratios, unbound_rate = ratios[is_known & (ratios > 1)], _INITIAL_UNBOUND_RATE
        for _ in range(10):
            copies = unbound_rate * discount_unbound_copies(ratios, unbound_rate).sum()
            unbound_rate = float(copies + 0.1) / (2 * is_known.sum() + 1 / _INITIAL_UNBOUND_RATE)
        return unbound_rate

    def refit_spacing(self, fit: _Fit) -> _Fit:
        """Allow for the motif's unbound copies, and refit its spacing to single matches."""
        unbound_rate = self._count_unbound(fit)
        ratios = discount_unbound_copies(self._compute_ratios(fit), unbound_rate)
        is_single = has_single_match(ratios, len(fit.probabilities))
        if is_single.sum() < _MIN_SINGLE_MATCH_COUNT:
            is_single[:] = True
        spacing = fit_spacing(ratios[:, is_single], self.posteriors[is_single], fit.bound_fraction)
        return replace(fit, spacing=spacing, unbound_rate=unbound_rate)

    def run_e_step(self, fit: _Fit, *, update_spacing: bool) -> tuple[_Fit, np.ndarray]:
        """Return the fit with its bound fraction and gain, and each match's responsibility."""
        ratios = self._compute_ratios(fit)
        spacing = (
            fit_spacing(ratios, self.posteriors, fit.bound_fraction)
            if update_spacing
            else fit.spacing
        )
        weights = compute_centre_priors(self.posteriors, spacing)
        outside_mass = np.maximum(1 - weights.sum(axis=(0, 2)), 0)
        weights *= ratios
        evidence = weights.sum(axis=(0, 2)) + outside_mass
        bound_fraction = float(fit_bound_fraction(evidence, fit.bound_fraction))
        totals = 1 - bound_fraction + bound_fraction * evidence
        weights *= (bound_fraction / totals)[:, None]
        return replace(
            fit, spacing=spacing, bound_fraction=bound_fraction, gain=float(np.log(totals).sum())
        ), weights

    def _run_m_step(self, fit: _Fit, responsibilities: np.ndarray) -> _Fit:
        """The matrix of the bases at the matches, weighted by responsibility, and trimmed."""
        strand, site, centre = matches = np.nonzero(responsibilities > 0.002)
        steps = np.arange(_MAX_WIDTH) - _MAX_WIDTH // 2
        bases = self._central_windows.bases[
            site[:, None], WINDOW_MARGIN + centre[:, None] + STRAND_SIGNS[strand, None] * steps
        ]
        bases = np.where(strand[:, None], COMPLEMENT[bases], bases)
        cells = (np.arange(_MAX_WIDTH) * (UNKNOWN_BASE + 1) + bases).ravel()
        counts = np.bincount(
            cells, np.repeat(responsibilities[matches], _MAX_WIDTH), _MAX_WIDTH * (UNKNOWN_BASE + 1)
        )
        counts = counts.reshape(_MAX_WIDTH, -1)[:, :UNKNOWN_BASE]
        span = _find_informative_span(counts)
        moved = (span.start + span.stop) // 2 - _MAX_WIDTH // 2
        smoothed = counts[span] + _PSEUDOCOUNT
        return replace(
            fit,
            probabilities=smoothed / smoothed.sum(axis=1, keepdims=True),
            counts=counts[span],
            spacing=fit.spacing._replace(offset=fit.spacing.offset - moved),
        )

    def run_em(self, fit: _Fit, iteration_count: int) -> _Fit:
        """Alternate between the matches and the matrix, and every third iteration the spacing."""
        fit, responsibilities = self.run_e_step(fit, update_spacing=False)
        for iteration in range(iteration_count):
            previous_fit, update_spacing = fit, iteration % 3 == 1
            fit, responsibilities = self.run_e_step(
                self._run_m_step(fit, responsibilities), update_spacing=update_spacing
            )
            if update_spacing and abs(fit.gain - previous_fit.gain) < _TOLERANCE + 1e-3 * fit.gain:
                break
        return fit

    def learn_motif(self) -> _Fit | None:
        """The best motif from the seeds, if its Bayes factor exceeds 1."""
        fit = self._fit_seeds(find_seeds(self.bases, self.background, _SEED_COUNT))
        if fit is None and len(self.bases) <= _MAX_LONG_SEED_SITES:
            return self._fit_seeds(find_long_seeds(self.bases, self.background, _SEED_COUNT))
        return fit

    def _fit_seeds(self, seeds: Sequence[np.ndarray]) -> _Fit | None:
        trials = [self.run_em(_Fit(seed, 0 * seed), _SEED_ITERATION_COUNT) for seed in seeds]
        if not trials:
            return None
        best = self.run_em(
            max(trials, key=lambda trial: trial.log_bayes_factor), _MAX_ITERATION_COUNT
        )
        return best if best.log_bayes_factor > 0 else None

    def compute_centrality(self, fit: _Fit) -> float:
        """The log-likelihood ratio for matches gathering at the sites, as repeats' do not."""
        ratios = np.exp(Windows(self.bases, self.background).compute_log_ratios(fit.probabilities))
        matched = ratios.max(axis=(0, 2)) > _MIN_CENTRALITY_MATCH_RATIO
        if not matched.any():
            return 0.0
        ratios, is_known = (
            ratios[:, matched],
            self.bases[matched, WINDOW_MARGIN:-WINDOW_MARGIN] != UNKNOWN_BASE,
        )
        distances = np.abs(
            np.arange(-FLANK_RADIUS, FLANK_RADIUS + 1) + STRAND_SIGNS[:, None] * fit.spacing.offset
        )
        best = 0.0
        for radius in _CENTRAL_RADII:
            zone = (distances <= radius)[:, None]
            observed = np.mean((ratios * zone).sum(axis=(0, 2)) / ratios.sum(axis=(0, 2)))
            expected = np.mean((is_known * zone).sum(axis=(0, 2)) / (2 * is_known.sum(axis=1) + 1))
            if observed > expected:
                divergence = special.rel_entr(
                    [observed, 1 - observed], [expected, 1 - expected]
                ).sum()
                best = max(best, float(matched.sum() * divergence))
        return best


def _orient_to_purines(fit: _Fit) -> _Fit:
    """The motif on the strand with more A and G, so that two samples of one factor agree."""
    if fit.probabilities[:, [0, 2]].mean() >= 0.25:
        return fit
    return replace(
        fit,
        probabilities=fit.probabilities[::-1, ::-1].copy(),
        counts=fit.counts[::-1, ::-1].copy(),
        spacing=fit.spacing._replace(offset=-fit.spacing.offset),
    )


def _measure_density(windows: Windows, probabilities: np.ndarray) -> tuple[np.ndarray, float]:
    """Matches per known kilobase in each bin around the sites, and their central enrichment."""
    matched = (
        windows.compute_log_ratios(probabilities) >= compute_match_threshold(probabilities)
    ).any(axis=0)
    is_known, distances = (
        windows.bases[:, WINDOW_MARGIN:-WINDOW_MARGIN] != UNKNOWN_BASE,
        np.arange(-FLANK_RADIUS, FLANK_RADIUS + 1),
    )
    matches, bases = matched.sum(axis=0), is_known.sum(axis=0)
    binned = [np.histogram(distances, DENSITY_BIN_EDGES, weights=v)[0] for v in (matches, bases)]
    central, flank = (
        (matches[zone].sum() + 1) / (bases[zone].sum() + 1)
        for zone in (np.abs(distances) <= _CENTRAL_RADII[-1], np.abs(distances) > SEARCH_RADIUS)
    )
    return 1000 * binned[0] / np.maximum(binned[1], 1), float(central / flank)


class Discovery:
    """Finds motifs sequentially, masking each one's matches before the next search.

    Args:
        bases: Base codes within `FLANK_RADIUS` of each site, strongest site first.
        posteriors: The sites' posteriors, from `crop_posteriors`.
    """

    def __init__(self, bases: np.ndarray, posteriors: np.ndarray) -> None:
        self.background = SequenceBackground(bases)
        self._unmasked_windows, self._posteriors = Windows(bases), posteriors
        self._bases, self._remaining = bases.copy(), np.arange(len(bases))
        self._motifs: list[Motif] = []

    def _build_training_set(self, rows: np.ndarray) -> _Training:
        return _Training(self._bases[rows], self._posteriors[rows], self.background)

    def _mask_matches(self, fit: _Fit) -> np.ndarray:
        """Mask the probable matches with N, and return which remaining sites have one."""
        _, responsibilities = self._build_training_set(self._remaining).run_e_step(
            fit, update_spacing=False
        )
        _, site, centre = np.nonzero(responsibilities > 0.1)
        width = len(fit.probabilities)
        columns = (
            centre[:, None]
            + FLANK_RADIUS
            - SEARCH_RADIUS
            + WINDOW_MARGIN
            - width // 2
            + np.arange(width)
        )
        self._bases[self._remaining[site, None], columns] = UNKNOWN_BASE
        return responsibilities.sum(axis=(0, 2)) > 0.5

    def _add_motif(self, matrix: MotifMatrix, fit: _Fit, *, is_user_supplied: bool) -> None:
        evidence = fit.gain / min(len(self._remaining), _MAX_TRAINING_COUNT) * len(self._remaining)
        scatters = [motif.spacing.scatter for motif in self._motifs if motif.evidence > 0]
        determines_position = (
            is_user_supplied
            or not scatters
            or fit.spacing.scatter <= max(_MAX_SCATTER_RATIO * scatters[0], _NEGLIGIBLE_SCATTER)
        )
        density, enrichment = _measure_density(self._unmasked_windows, fit.probabilities)
        evidence = max(0.0, evidence - _SEARCH_GAIN * is_user_supplied) / len(self._bases)
        self._motifs.append(
            Motif(
                matrix,
                is_user_supplied,
                fit.spacing,
                density,
                enrichment,
                fit.unbound_rate,
                evidence,
                determines_position,
            )
        )
        explained = self._mask_matches(fit)
        if determines_position and (~explained).sum() >= (
            _MIN_SITE_COUNT if is_user_supplied else 0
        ):
            self._remaining = self._remaining[~explained]

    def find_motifs(self, user_motifs: Sequence[MotifMatrix], *, learn: bool) -> list[Motif]:
        """Return `user_motifs` with their spacings and, if `learn`, new ones, best first."""
        for matrix in user_motifs:
            training = self._build_training_set(self._remaining[:_MAX_TRAINING_COUNT])
            fit = _Fit(matrix.get_smoothed(), np.zeros((matrix.width, 4)))
            for _ in range(2):
                fit, _ = training.run_e_step(fit, update_spacing=True)
            self._add_motif(matrix, training.refit_spacing(fit), is_user_supplied=True)
        for _ in range(_MAX_ATTEMPT_COUNT if learn else 0):
            if (
                len(self._remaining) < _MIN_SITE_COUNT
                or len(self._motifs) == len(user_motifs) + _MAX_MOTIF_COUNT
            ):
                break
            training = self._build_training_set(self._remaining[:_MAX_TRAINING_COUNT])
            if not (learned := training.learn_motif()):
                break
            fit = _orient_to_purines(learned)
            earlier = [
                compute_similarity(fit.probabilities, m.matrix.probabilities) for m in self._motifs
            ]
            is_new = max(earlier, default=0) < _MAX_SIMILARITY
            enriched = (
                _measure_density(self._unmasked_windows, fit.probabilities)[1] >= _MIN_ENRICHMENT
            )
            if is_new and enriched and training.compute_centrality(fit) > _MIN_CENTRALITY:
                sites = float(fit.counts.sum(axis=1).max())
                self._add_motif(
                    MotifMatrix("", "", fit.probabilities, sites),
                    training.refit_spacing(fit),
                    is_user_supplied=False,
                )
            else:
                self._mask_matches(fit)
        return sorted(self._motifs, key=lambda motif: -motif.evidence)
