"""The negative control for peaks: the same caller, run where nothing should be found.

With a control, that library is called against the ChIP. Without one, the ChIP's molecules are split
in two, and one half is called against the other.
"""

from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from scipy import special

from peakdriver.errors import InputError
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, encode_layout
from peakdriver.io.indexed_fasta import ReferenceSequence
from peakdriver.peaks.assays.model import CHIP
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import LocalBackground
from peakdriver.peaks.islands.candidate_regions import find_candidate_regions
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.regions.domains import call_domains
from peakdriver.peaks.regions.narrow import call_regions
from peakdriver.peaks.regions.peak_type import DOMAINS, REGIONS, SITES
from peakdriver.peaks.regions.significance import count_in_intervals
from peakdriver.peaks.sequence import match_genome
from peakdriver.peaks.sites.profiles import ReadProfile
from peakdriver.peaks.sites.scan import scan_islands
from peakdriver.peaks.sites.significance import Significance, SiteTest

Tests = TypeVar("Tests", PeakSet, Significance)

# The test uses the interval that holds this many of the ChIP's fragments, to bound its cost.
MAX_FRAGMENT_COUNT = 500_000
# With fewer fragments in either library, no background can be fitted.
MIN_FRAGMENT_COUNT = 20
# The control fails if the false discovery rate allows so many null calls less often than this.
FAILURE_P_VALUE = 0.01
# ENCODE's minimum FRiP for a successful ChIP. A control with as much in its peaks is enriched.
MIN_ENRICHED_FRACTION = 0.01
# An input's biases can hold as many fragments as a weak ChIP's peaks, but not this many times more.
MIN_SWAPPED_RATIO = 5
# Fewer peaks in the control do not show that the libraries were swapped.
MIN_SWAPPED_PEAK_COUNT = 20
# The minimum fold by which a control must be denser outside domains to be the enriched library.
MIN_SWAPPED_FOLD = 2
# A control with this fraction of its fragments in domains is a broad mark.
MIN_DOMAIN_FRACTION = 0.25
# Domains over more of the genome than this leave no background to compare them with.
MAX_DOMAIN_COVERAGE = 0.98


@dataclass(frozen=True)
class NegativeControl:
    """The outcome of the negative control.

    Attributes:
        method: "control_against_chip" or "half_against_half".
        passed: Whether the `statistic` does not significantly exceed the `expected` value.
        statistic: The null calls that are at least as significant as the weakest peak.
        expected: The most that the false discovery rate allows on average.
        tested_fraction: The fraction of the ChIP's fragments in the tested interval.
        null_log_p: The sorted log p-values of the null calls.
    """

    method: str
    passed: bool
    statistic: int
    expected: float
    tested_fraction: float
    null_log_p: np.ndarray

    def recalibrate(self, tests: Tests) -> Tests:
        """Return `tests` with each q raised to the empirical FDR: null calls over peaks."""
        log_p = tests.log_p
        order = np.argsort(log_p, kind="stable")
        peak_counts = np.searchsorted(log_p[order], log_p[order], "right")
        null_counts = np.searchsorted(self.null_log_p, log_p[order], "right") / self.tested_fraction
        rates = np.empty(len(log_p))
        rates[order] = np.minimum.accumulate((null_counts / peak_counts)[::-1])[::-1]
        return replace(tests, log_q=np.maximum(tests.log_q, np.log(np.clip(rates, 1e-300, 1))))


def _merge_libraries(fragments: Fragments, template: Fragments) -> Fragments:
    """Return `fragments` without replicates, which only the caller's IDR needs."""
    return replace(
        fragments,
        codes=encode_layout(fragments.layouts, 0),
        libraries=template.libraries[:1],
        outlier_contigs=[],
    )


def _split_molecules(chip: Fragments) -> tuple[Fragments, Fragments]:
    """Return two random halves. After sonication, reads that share an end stay together.

    They are then rarely independent, so a fault in the duplicate model shows as null calls.
    """
    lengths = np.where(chip.layouts >= MIN_FRAGMENT_LENGTH, chip.layouts, chip.length)
    keys = chip.centres - lengths // 2 if chip.assay.name == CHIP else np.arange(len(chip))
    distinct_keys, indexes = np.unique(keys, return_inverse=True)
    in_first = (np.random.default_rng(0).random(len(distinct_keys)) < 0.5)[indexes]
    return chip[in_first], chip[~in_first]


def _call_null_peaks(
    signal: Fragments,
    background: Fragments,
    peak_type: str,
    profile: ReadProfile,
    peaks: PeakSet,
    genome: ReferenceSequence | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the log p and the fragments above the background of each peak of `signal`.

    The libraries are scaled to each other outside the sample's `peaks`.
    """
    if peak_type == DOMAINS:
        signal_count, background_count = (
            len(library) - count_in_intervals(library.centres, (peaks.starts, peaks.ends)).sum() + 1
            for library in (signal, background)
        )
        regions = call_domains(signal, background, min_baseline=signal_count / background_count)
        return regions.log_p, regions.reads - regions.background
    masked = peaks.starts - signal.length, peaks.ends + signal.length
    candidates = find_candidate_regions(signal, background, genome=genome, masked=masked)
    if peak_type != SITES:
        regions = call_regions(signal, background, candidates, genome)
        return regions.log_p, regions.reads - regions.background
    scan = scan_islands(signal, candidates.candidates, profile.tabulate(signal.max_layout))
    rates = LocalBackground(
        candidates.background, signal, background, match_genome(genome, signal.contigs)
    )
    test = SiteTest.from_profile(signal, background, rates, profile)
    significance = test.compute_significance(scan, scan.mode, window_count=candidates.window_count)
    return significance.log_p, scan.reads


def _raise_swapped(chip: Fragments, control: Fragments, evidence: str) -> None:
    raise InputError(
        control.libraries[0].files[0]["path"],
        f"the control is more enriched than the ChIP ({chip.libraries[0].files[0]['path']}): "
        f"{evidence}",
        "Check whether `reads` and `control` are swapped",
    )


def _measure_fold(library: Fragments, domains: PeakSet, genome_size: float) -> float:
    """Return the `library`'s density in `domains` over its density elsewhere."""
    width = (domains.ends - domains.starts).sum()
    if not 0 < width < MAX_DOMAIN_COVERAGE * genome_size:
        return 1.0
    inside = count_in_intervals(library.centres, (domains.starts, domains.ends)).sum()
    return float((inside + 1) / width * (genome_size - width) / (len(library) - inside + 1))


def _validate_domains(
    chip: Fragments, control: Fragments, domains: PeakSet, genome_size: float, min_fold: float
) -> None:
    """Raise if the ratio in `domains` is high because the control is enriched everywhere else."""
    chip_fold = _measure_fold(chip, domains, genome_size)
    control_fold = 1 / _measure_fold(control, domains, genome_size)
    if control_fold > max(chip_fold, min_fold):
        evidence = (
            f"outside the ChIP's domains it is {control_fold:.1f} times as dense as inside, while "
            f"the ChIP is enriched {chip_fold:.1f}-fold"
        )
        _raise_swapped(chip, control, evidence)


def _validate_no_control_domains(
    chip: Fragments, control: Fragments, genome_size: float, fdr: float
) -> None:
    """Raise if the control is a broad mark, and the `chip` is flat where it is enriched."""
    domains = call_domains(_merge_libraries(control, chip), chip).select_significant(fdr)
    control_fold, chip_fold = (
        _measure_fold(library, domains, genome_size) for library in (control, chip)
    )
    fraction = (domains.reads - domains.background).sum() / len(control)
    is_enriched = control_fold > MIN_SWAPPED_FOLD * max(chip_fold, 1 / chip_fold)
    if is_enriched and fraction > MIN_DOMAIN_FRACTION:
        _raise_swapped(
            chip, control, f"it has domains at {control_fold:.1f}-fold, and the ChIP none"
        )


def run_negative_control(
    chip: Fragments,
    control: Fragments,
    peaks: PeakSet,
    *,
    profile: ReadProfile,
    genome_size: float,
    fdr: float,
    genome: ReferenceSequence | None = None,
) -> NegativeControl:
    """Count the calls under the null that are as significant as the sample's peaks.

    Args:
        chip: The sample's fragments.
        control: Its control's, which may be empty.
        peaks: The sites, regions or domains that pass `fdr`.
        profile: The read profile, for sites.
        genome_size: The effective genome size in bp.
        fdr: The false discovery rate.
        genome: The sequence, if the sample's background has a GC trend.

    Returns:
        The outcome, which can recalibrate q-values.

    Raises:
        InputError: The control is more enriched than the ChIP.
    """
    peak_type, peaks = peaks.peak_type, peaks[chip.is_on_regular_contig(peaks.summits)]
    if peak_type == DOMAINS or not len(peaks):
        # Only the checks for swapped libraries use whole libraries, and this copies them.
        chip, control = chip.drop_outlier_contigs(), control.drop_outlier_contigs()
    chip_count, has_control = len(chip.regular_centres), len(control.regular_centres) > 0
    if peak_type == DOMAINS and has_control:
        _validate_domains(chip, control, peaks, genome_size, MIN_SWAPPED_FOLD)
        if len(peaks) and _measure_fold(chip, peaks, genome_size) <= 1:
            # The ChIP is not enriched in its domains, so the control's peaks may cause them.
            peak_type, peaks = REGIONS, peaks[np.zeros(0, int)]
    if len(control) >= MIN_FRAGMENT_COUNT and not len(peaks):
        _validate_no_control_domains(chip, control, genome_size, fdr)
    # Without any peak, the threshold is that for a first discovery.
    max_log_p = max(peaks.log_p.max(initial=-np.inf), np.log(fdr * chip.length / genome_size))

    first_row = max(0, (chip_count - MAX_FRAGMENT_COUNT) // 2)
    tested = chip[chip.regular_centres.get_rows(slice(first_row, first_row + MAX_FRAGMENT_COUNT))]
    edges = [tested.centres[0], tested.centres[-1] + 1]
    tested_peaks = peaks[(peaks.summits >= edges[0]) & (peaks.summits < edges[1])]
    if has_control:
        method = "control_against_chip"
        signal = control[slice(*np.searchsorted(control.centres, edges))].drop_outlier_contigs()
        background = tested
    else:
        method, (signal, background) = "half_against_half", _split_molecules(tested)
    null_log_p, null_reads = np.zeros((2, 0))
    if min(len(signal), len(background)) >= MIN_FRAGMENT_COUNT:
        null_log_p, null_reads = _call_null_peaks(
            _merge_libraries(signal, chip),
            _merge_libraries(background, chip),
            peak_type,
            profile,
            tested_peaks,
            genome,
        )
    is_called = null_log_p <= max_log_p
    statistic, expected = int(is_called.sum()), fdr * max(len(tested_peaks), 1)
    if not has_control:
        # Both halves hold every true peak, and each differs between them with probability `fdr`.
        expected *= 2
    passed = bool(not statistic or special.pdtrc(statistic - 1, expected) >= FAILURE_P_VALUE)

    if has_control and not passed and peak_type == DOMAINS:
        _validate_domains(chip, control, peaks, genome_size, min_fold=1)
    elif has_control and not passed:
        control_fraction = null_reads[is_called].sum() / len(signal)
        chip_fraction = (tested_peaks.reads - tested_peaks.background).sum() / len(tested)
        is_enriched = control_fraction > max(
            MIN_SWAPPED_RATIO * chip_fraction, MIN_ENRICHED_FRACTION
        )
        if is_enriched and statistic >= max(MIN_SWAPPED_PEAK_COUNT, len(tested_peaks)):
            evidence = (
                f"it has {statistic:,} peaks with {control_fraction:.1%} of its fragments, and "
                f"the ChIP {len(tested_peaks):,} with {chip_fraction:.1%}"
            )
            _raise_swapped(chip, control, evidence)
    tested_fraction = len(tested) / chip_count
    return NegativeControl(
        method, passed, statistic, expected, tested_fraction, np.sort(null_log_p)
    )
