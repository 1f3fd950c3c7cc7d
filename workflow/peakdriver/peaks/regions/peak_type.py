"""Infer the peak type (`shape`): point-source sites, narrow regions or broad domains."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from peakdriver.config.assays import get_target_shape
from peakdriver.errors import InputError
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH
from peakdriver.peaks.assays.model import ATAC
from peakdriver.peaks.fragments.effective_genome import estimate_genome_size
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import GammaRate
from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.regions.significance import count_in_intervals

SITES = "sites"
REGIONS = "regions"
DOMAINS = "domains"

#: A point source has a focus of 1, and a flat interval of a third. Real factors have 0.65 or more,
#: and open chromatin and promoter marks 0.6 or less.
MIN_SITE_FOCUS = 0.63
# A site with a close neighbour is still sharp on its other side. Real regions have up to 0.7.
MIN_ONE_SIDED_FOCUS = 0.78
# A high-confidence peak has this z-score and this fold against its flanks.
MIN_PEAK_Z_SCORE = 5
MIN_FLANK_FOLD = 3
# In bp from the peak: beyond a narrow region, but within a domain.
FLANK_RANGE = (3000, 8000)
# Below this fold against the control, the peak may be a shared artefact.
MIN_CONTROL_FOLD = 2
# Fewer high-confidence peaks cannot show the peak type.
MIN_PEAK_COUNT = 5
# More do not improve the median focus.
MAX_PEAK_COUNT = 400
# In bp. A fragment counts as covering a point this far beyond its end.
END_TOLERANCE = 10
# In bp. A nuclease cuts next to a site, so a short pair covers at least this far from its centre.
MIN_PAIR_HALF_WIDTH = 40
# In bp. A single read's fragment has an uncertain length, so it covers at least this far.
MIN_READ_HALF_WIDTH = 100
# Sites decide without a search for domains if there are this many and their focus is this high,
# which peaks within a broad mark never have. Copy number then cannot mimic domains.
MIN_DECISIVE_PEAK_COUNT = 20
MIN_DECISIVE_FOCUS = 0.75
# Each random half of the strong peaks needs this many, or its median focus is mostly noise.
MIN_HALF_PEAK_COUNT = 40
# In bp: distances between fragments of one peak, of one region, and of one domain.
PEAK_LAGS = (20, 200)
REGION_LAGS = (500, 1000)
DOMAIN_LAGS = (5000, 10_000)
# The autocorrelation is measured at about this many fragments.
SAMPLED_FRAGMENT_COUNT = 100_000
# The fragments in the densest loci are excluded from the autocorrelation: they may be repeats.
MAX_DENSITY_QUANTILE = 0.98
# Real broad marks have a `breadth` of 0.25 or more, and open chromatin and factors far less.
MIN_DOMAIN_BREADTH = 0.21
# Domains of this many bp or more hold at least this fraction of the fragments, and this many times
# as much as the peaks do.
MIN_DOMAIN_LENGTH = 5000
MIN_DOMAIN_FRACTION = 0.02
MIN_DOMAIN_TO_PEAK_RATIO = 3
# Only domains that pass this false discovery rate count, whatever `fdr` is.
DOMAIN_FDR = 0.05
# Without a control, copy number and open chromatin can raise broad intervals up to this fold.
MIN_FOLD_WITHOUT_CONTROL = 4
# A copy-number gain is flat, so a lower fold suffices where the density at `_REGION_LAGS` is this
# many times that at `_DOMAIN_LAGS`.
MIN_UNEVEN_FOLD = 2.5
MIN_UNEVENNESS = 1.15
# In bp: a distance that most copy-number segments exceed, and most domains do not.
COPY_NUMBER_LAGS = (100_000, 150_000)
# Flat enrichment is copy number if this fraction of it at `DOMAIN_LAGS` persists at that distance,
# and its fold is one that aneuploidy can give.
MIN_COPY_NUMBER_PERSISTENCE = 0.55
MAX_COPY_NUMBER_FOLD = 5
# With less of a library at its summits, the input's open chromatin makes up many of the peaks, and
# lowers a factor's focus. Regions are then inferred only from a significantly low focus.
MIN_STRONG_PEAK_FRACTION = 0.02


@dataclass(frozen=True)
class PeakTypeDecision:
    """A peak type and its evidence, which is None where not measured, as in qc.json.

    Attributes:
        name: "sites", "regions" or "domains".
        reason: The reason, in words.
        clear_peaks: The number of high-confidence peaks.
        peak_share: The fraction of the fragments at their summits.
        focus: The fraction of the fragments near a strong peak that cover its summit.
        domain_share: The fraction of the fragments above the background in domains ≥ 5 kb.
        domain_fold: The enrichment of those domains.
        breadth: The fragments' autocorrelation at 5 to 10 kb over that within 200 bp.
        contradiction: How the reads contradict the declared `target` or `assay`, if they do.
        is_stable: False if two random halves of the peaks give different types. Not in qc.json.
    """

    name: str
    reason: str
    clear_peaks: int | None = None
    peak_share: float | None = None
    focus: float | None = None
    domain_share: float | None = None
    domain_fold: float | None = None
    breadth: float | None = None
    contradiction: str | None = None
    is_stable: bool = True


def _select_confident_peaks(
    chip: Fragments, control: Fragments, candidates: CandidateRegions
) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows of the high-confidence islands, and their depths above the flanks."""
    islands, (near, far) = candidates.candidates, FLANK_RANGE
    middles, spans = (islands.starts + islands.ends) // 2, (islands.starts, islands.ends)
    flank_count = count_in_intervals(chip.centres, (middles - far, middles - near))
    flank_count += count_in_intervals(chip.centres, (middles + near, middles + far))
    rates = np.maximum(flank_count / (2 * (far - near)), candidates.background.median_rate)
    is_confident = (
        GammaRate.from_mean(rates).compute_z_score(islands.depths, chip.length) > MIN_PEAK_Z_SCORE
    )
    is_confident &= islands.depths > MIN_FLANK_FOLD * rates * chip.length
    is_confident &= chip.is_on_regular_contig(middles)
    if len(control):
        scaled_control = count_in_intervals(control.centres, spans) * candidates.background.scale
        is_confident &= count_in_intervals(chip.centres, spans) > MIN_CONTROL_FOLD * scaled_control
    return np.flatnonzero(is_confident), (islands.depths - rates * chip.length)[is_confident]


def _compute_focus(
    chip: Fragments, start: int, end: int, rate: float, rng: np.random.Generator
) -> tuple[float, float]:
    """Return the fraction of one island's fragments, above the background `rate`, on its summit.

    The second value assumes that both sides of the summit are like the sparser one. Each half of
    the fragments selects the summit and side for the other, or sparse peaks would be overfitted.
    """
    margin = 3 * max(chip.length, MIN_READ_HALF_WIDTH)
    nearby = chip[slice(*np.searchsorted(chip.centres, [start - margin, end + margin]))]
    layouts, centres = nearby.layouts.astype(int), nearby.centres - start
    half_widths = np.where(
        layouts >= MIN_FRAGMENT_LENGTH,
        np.maximum(layouts // 2 + END_TOLERANCE, MIN_PAIR_HALF_WIDTH),
        max(chip.length // 2 + END_TOLERANCE, MIN_READ_HALF_WIDTH),
    )
    in_first_half, points = rng.random(len(centres)) < 0.5, np.arange(0, end - start, 5)
    summit_count, flank_count, sparser_count = np.zeros(3)
    for is_training in (in_first_half, ~in_first_half):
        depths = np.searchsorted(np.sort((centres - half_widths)[is_training]), points, "right")
        depths -= np.searchsorted(np.sort((centres + half_widths)[is_training]), points)
        maxima = points[depths == depths.max()]
        zone = np.digitize((centres - maxima[len(maxima) // 2]) / half_widths, [-3, -1, 1, 3])
        training, held_out = (
            np.bincount(zone[rows], minlength=5) for rows in (is_training, ~is_training)
        )
        summit_count, flank_count = (
            summit_count + held_out[2],
            flank_count + held_out[1] + held_out[3],
        )
        sparser_count += held_out[1] if training[1] < training[3] else held_out[3]
    background = 2 * half_widths.mean() * rate
    sides = np.array([flank_count, 2 * sparser_count]) - 2 * background
    two_sided, one_sided = np.clip(
        (summit_count - background) / np.maximum(summit_count - background + sides, 1), 0, 1
    )
    return two_sided, one_sided


def _measure_focus(chip: Fragments, candidates: CandidateRegions, rows: np.ndarray) -> np.ndarray:
    """Return `_compute_focus` for the candidate islands in `rows`, in random order."""
    islands, rng = candidates.candidates[rows], np.random.default_rng(0)
    spans = zip(islands.starts.tolist(), islands.ends.tolist(), strict=True)
    return rng.permutation(
        [_compute_focus(chip, *span, candidates.background.median_rate, rng) for span in spans]
    )


def _classify_focus(focus: np.ndarray) -> str:
    two_sided, one_sided = np.median(focus, axis=0)
    return SITES if two_sided >= MIN_SITE_FOCUS or one_sided >= MIN_ONE_SIDED_FOCUS else REGIONS


def _measure_autocorrelation(chip: Fragments) -> tuple[float, float]:
    """Return the fragments' breadth and unevenness, whose expectations do not depend on depth."""
    centres, regular = chip.centres, chip.regular_centres
    queries = regular[:: max(1, len(regular) // SAMPLED_FRAGMENT_COUNT)]
    mean_density = len(regular) / estimate_genome_size(regular)
    # Selecting on the other side of a fragment leaves the counting noise of this side unbiased.
    upstream_counts = count_in_intervals(centres, (queries - REGION_LAGS[1], queries))
    queries = queries[upstream_counts <= np.quantile(upstream_counts, MAX_DENSITY_QUANTILE)]
    peak, region, domain = (
        count_in_intervals(centres, (queries + start, queries + end)).mean()
        / (end - start)
        / mean_density
        for start, end in (PEAK_LAGS, REGION_LAGS, DOMAIN_LAGS)
    )
    breadth = np.clip((domain - 1) / max(peak - 1, 1e-9), 0, 1)
    return float(breadth), float(region / max(domain, 1e-9))


def _measure_domains(chip: Fragments, domains: PeakSet) -> tuple[float, float]:
    """Return the fraction of the fragments above the background in long domains, and their fold."""
    domains = domains.select_significant(DOMAIN_FDR)
    is_long = domains.ends - domains.starts >= MIN_DOMAIN_LENGTH
    is_long &= chip.is_on_regular_contig(domains.starts)
    if not is_long.any():
        return 0.0, 1.0
    reads, background = domains.reads[is_long].sum(), domains.background[is_long].sum()
    return float((reads - background) / len(chip.regular_centres)), float(reads / background)


def _measure_persistence(chip: Fragments, control: Fragments) -> float:
    """Return the enrichment near a fragment at `COPY_NUMBER_LAGS` over that at `DOMAIN_LAGS`."""
    regular = chip.regular_centres
    queries = regular[:: max(1, len(regular) // SAMPLED_FRAGMENT_COUNT)]

    def compute_excess(start: int, end: int) -> float:
        windows = queries + start, queries + end
        expected = (end - start) / estimate_genome_size(regular)
        if control_count := len(control.regular_centres):
            expected = count_in_intervals(control.centres, windows).mean() / control_count
        return count_in_intervals(chip.centres, windows).mean() / len(regular) / (expected or 1) - 1

    return compute_excess(*COPY_NUMBER_LAGS) / max(compute_excess(*DOMAIN_LAGS), 1e-9)


def _infer_narrow_type(
    chip: Fragments, control: Fragments, candidates: CandidateRegions
) -> PeakTypeDecision:
    """Decide between sites and regions. Without evidence of regions, it is sites."""
    rows, heights = _select_confident_peaks(chip, control, candidates)
    peak_fraction = float(heights.sum() / len(chip.regular_centres))
    if len(rows) < MIN_PEAK_COUNT:
        reason = "too few peaks stand out to tell their shape"
        return PeakTypeDecision(SITES, reason, len(rows), peak_fraction)
    strong_rows = rows[heights >= np.median(heights)]
    focus = _measure_focus(chip, candidates, strong_rows[:: 1 + len(strong_rows) // MAX_PEAK_COUNT])
    name, median = _classify_focus(focus), float(np.median(focus[:, 0]))
    halves = np.array_split(focus, 2)
    is_stable = len(halves[1]) < MIN_HALF_PEAK_COUNT or len(set(map(_classify_focus, halves))) == 1
    # The median's rank has a standard deviation of half the square root of the count.
    upper_bound = np.quantile(focus[:, 0], min(1, 0.5 + len(focus) ** -0.5))
    criterion = f"and {MIN_SITE_FOCUS:.0%} or more would mean sites"
    if name == SITES and median < MIN_SITE_FOCUS:
        criterion = "and the rest lie to one side, as at a second site"
    elif peak_fraction < MIN_STRONG_PEAK_FRACTION and median < MIN_SITE_FOCUS <= upper_bound:
        name, is_stable = SITES, True
        criterion = f"which in so weak a sample is not significantly under {MIN_SITE_FOCUS:.0%}"
    reason = f"{median:.0%} of the fragments at a strong peak cover one point, {criterion}"
    return PeakTypeDecision(name, reason, len(rows), peak_fraction, median, is_stable=is_stable)


def _infer_peak_type(
    chip: Fragments,
    control: Fragments,
    candidates: CandidateRegions,
    call_domains: Callable[[], PeakSet],
) -> PeakTypeDecision:
    """Infer the peak type from the fragments: domains, or else `_infer_narrow_type`."""
    breadth, unevenness = _measure_autocorrelation(chip)
    decision = replace(_infer_narrow_type(chip, control, candidates), breadth=breadth)
    peak_count, peak_fraction = decision.clear_peaks or 0, decision.peak_share or 0
    has_sharp_peaks = (decision.focus or 0) >= MIN_DECISIVE_FOCUS
    if breadth < MIN_DOMAIN_BREADTH or (has_sharp_peaks and peak_count >= MIN_DECISIVE_PEAK_COUNT):
        return decision
    domain_fraction, fold = _measure_domains(chip, call_domains())
    decision = replace(decision, domain_share=domain_fraction, domain_fold=fold)
    if domain_fraction < max(MIN_DOMAIN_FRACTION, MIN_DOMAIN_TO_PEAK_RATIO * peak_fraction):
        return decision
    is_flat = unevenness < MIN_UNEVENNESS
    if not len(control) and fold < (MIN_FOLD_WITHOUT_CONTROL if is_flat else MIN_UNEVEN_FOLD):
        caveat = "without a control that may be copy number"
    elif (
        is_flat
        and fold < MAX_COPY_NUMBER_FOLD
        and _measure_persistence(chip, control) >= MIN_COPY_NUMBER_PERSISTENCE
    ):
        caveat = "as long and flat as copy-number gains; if they are a mark, set `shape` to domains"
    else:
        reason = (
            f"domains of {MIN_DOMAIN_LENGTH // 1000} kb or more hold {domain_fraction:.0%} of "
            "the fragments above the background, and high-confidence peaks only "
            f"{peak_fraction:.1%}"
        )
        return replace(decision, name=DOMAINS, reason=reason, is_stable=True)
    reason = f"{decision.reason}; broad intervals are {fold:.1f} times the rest, but {caveat}"
    return replace(decision, reason=reason)


def _apply_declarations(observed: PeakTypeDecision, chip: Fragments) -> PeakTypeDecision:
    """Return the peak type that the target or assay implies, checked against the `observed` one."""
    assay = chip.assay
    # Sites are also the default without any enrichment, which contradicts nothing.
    has_sites = observed.name == SITES and observed.focus is not None
    if name := get_target_shape(assay.target):
        reason = f"target is {assay.target}"
        if name == DOMAINS:
            is_contradicted = observed.focus is not None and observed.domain_share is None
        else:
            is_contradicted = observed.name == DOMAINS or has_sites
    elif assay.name == ATAC and (assay.source == "declared" or observed.name == SITES):
        # Short pairs in a narrow accessible region all cover its summit, as those of a site do.
        name, reason = REGIONS, "the assay is atac"
        is_single_end = chip.max_layout < MIN_FRAGMENT_LENGTH
        is_contradicted = observed.name == DOMAINS or (has_sites and is_single_end)
    else:
        return replace(observed, is_stable=observed.is_stable or assay.name == ATAC)
    contradiction = None
    if is_contradicted:
        contradiction = f"{reason}, but the reads form {observed.name}: {observed.reason}"
    return replace(observed, name=name, reason=reason, contradiction=contradiction, is_stable=True)


def decide_peak_type(
    chip: Fragments,
    control: Fragments,
    candidates: CandidateRegions,
    call_domains: Callable[[], PeakSet],
    *,
    shape: str,
) -> PeakTypeDecision:
    """Decide one sample's peak type: by `shape`, else by its target or assay, else by its reads.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        candidates: The sample's candidate regions.
        call_domains: Calls the sample's domains. It is used only if the enrichment is broad.
        shape: The `shape` setting.

    Returns:
        The peak type and its evidence.
    """
    if shape != "auto":
        return PeakTypeDecision(shape, "the settings say so")
    return _apply_declarations(_infer_peak_type(chip, control, candidates, call_domains), chip)


def merge_peak_types(
    decision: PeakTypeDecision, compared: Sequence[PeakTypeDecision], *, source: object
) -> PeakTypeDecision:
    """Give a sample the one peak type of all samples that are compared.

    A type that `shape` declares has priority. Otherwise each sample with stable evidence has a
    vote, and the fraction of fragments at summits breaks a tie.

    Args:
        decision: The sample's separate decision.
        compared: The decisions of all compared samples, this one included; none if it is alone.
        source: The file that an error names.

    Returns:
        `decision` with the joint type. A sample that declares `shape` keeps its type.

    Raises:
        InputError: The only evidence differs between two random halves of the peaks.
    """
    if decision.clear_peaks is None:
        return decision
    decisions = compared or [decision]
    voters = [one for one in decisions if one.clear_peaks is None] or [
        one for one in decisions if one.is_stable and (one.focus is not None or one.name != SITES)
    ]
    if not voters and not all(one.is_stable for one in decisions):
        raise InputError(
            source,
            "`shape` cannot be inferred: one random half of the peaks gives sites, and the other "
            "regions",
            "Set `shape` to sites or regions, or `target` to the histone mark, or `assay` to atac",
        )

    def count_votes(name: str) -> tuple[int, float]:
        fractions = [voter.peak_share or 0 for voter in voters if voter.name == name]
        return len(fractions), max(fractions, default=0)

    name = max((SITES, REGIONS, DOMAINS), key=count_votes)
    if name == decision.name:
        return decision
    reason = f"the compared samples have {name}; alone, it would have {decision.name}"
    return replace(decision, name=name, reason=reason)
