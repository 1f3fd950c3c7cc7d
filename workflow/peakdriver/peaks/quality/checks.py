"""ENCODE's quality metrics for a sample, each with a verdict."""

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from peakdriver.config.assays import get_target_shape
from peakdriver.genomics.intervals import merge_intervals, sum_interval_lengths
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH
from peakdriver.io.contigs import position_of
from peakdriver.peaks.assays.model import ATAC, CHIP_EXO
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.candidate_regions import CandidateRegions
from peakdriver.peaks.peak_set import PeakSet
from peakdriver.peaks.quality.atac import MIN_TSS_ENRICHMENT, measure_atac_quality
from peakdriver.peaks.quality.dominant_locus import find_dominant_locus
from peakdriver.peaks.quality.negative_control import NegativeControl
from peakdriver.peaks.quality.replicates import IDR_THRESHOLD, SUPPORT_P
from peakdriver.peaks.regions.peak_type import DOMAINS, REGIONS, SITES, PeakTypeDecision
from peakdriver.peaks.regions.significance import count_in_intervals
from peakdriver.peaks.sites.placement import Sites

if TYPE_CHECKING:
    from peakdriver.io.gene_models.tss import TranscriptionStartSites

# A metric passes from the first value, and fails below the second. The third is its label.
Standards = dict[str, tuple[float, float, str]]
_FRAGMENTS, _FRIP = "usable fragments", "fraction of fragments in peaks (FRiP)"
_COMMON_STANDARDS: Standards = {
    "usable_fragments": (20e6, 10e6, _FRAGMENTS),
    "nrf": (0.9, 0.5, "fraction of reads at distinct positions (NRF)"),
    "pbc1": (0.9, 0.5, "fraction of positions with one read (PBC1)"),
    "pbc2": (10, 1, "positions with one read over those with two (PBC2)"),
    # The value depends on the annotation, so a low one only warns.
    "tss_enrichment": (MIN_TSS_ENRICHMENT, 0, "TSS enrichment"),
    "reproducible": (0.5, 0.25, f"fraction of the stronger half of peaks at IDR ≤ {IDR_THRESHOLD}"),
    "least_support": (0.5, 0.25, "fraction of peaks that the weakest replicate supports"),
}
_STANDARDS: dict[str, Standards] = {
    # Only point sources correlate the strands, so NSC and RSC judge no other shape.
    SITES: _COMMON_STANDARDS
    | {
        "nsc": (1.05, 1.05, "normalised strand cross-correlation (NSC)"),
        "rsc": (0.8, 0.5, "relative strand cross-correlation (RSC)"),
        "frip": (0.01, 0.003, _FRIP),
        SITES: (100, 20, "sites found"),
    },
    # Wider peaks hold more background fragments, and broad marks need deeper sequencing.
    REGIONS: _COMMON_STANDARDS | {"frip": (0.1, 0.01, _FRIP), REGIONS: (100, 20, "regions found")},
    DOMAINS: _COMMON_STANDARDS
    | {
        "usable_fragments": (45e6, 10e6, _FRAGMENTS),
        "frip": (0.1, 0.01, _FRIP),
        DOMAINS: (20, 3, "domains found"),
    },
}
_VERDICTS = ["pass", "warn", "fail"]
# In bp: the effective genome size for which ENCODE's depth standard holds.
MAMMALIAN_GENOME_SIZE = 2.7e9
# Below this size in bp the depth standard is scaled down. That is approximate, so it can only warn.
SMALL_GENOME_SIZE = 1e9
# Below this size in bp, about yeast's, the required peak counts are scaled down too.
MIN_UNSCALED_GENOME_SIZE = 1e7
_COMPLEXITY = ("nrf", "pbc1", "pbc2")


def _choose_standards(chip: Fragments, peak_type: str, genome_size: int) -> Standards:
    standards = dict(_STANDARDS[peak_type])
    if genome_size < SMALL_GENOME_SIZE:
        min_passing = round(standards["usable_fragments"][0] * genome_size / MAMMALIAN_GENOME_SIZE)
        standards["usable_fragments"] = min_passing, 0, _FRAGMENTS
    if genome_size < MIN_UNSCALED_GENOME_SIZE:
        min_passing_count, min_warning, label = standards[peak_type]
        fraction = genome_size / MIN_UNSCALED_GENOME_SIZE
        standards[peak_type] = (
            math.ceil(min_passing_count * fraction),
            math.ceil(min_warning * fraction),
            label,
        )
    if chip.assay.name == CHIP_EXO:
        # The peak at the footprint's width cannot be told from the phantom peak.
        standards = {key: value for key, value in standards.items() if key not in ("nsc", "rsc")}
    if chip.has_pileups and chip.max_layout < MIN_FRAGMENT_LENGTH:
        # Single reads of independent molecules share the 5′ ends that an enzyme made.
        return {key: value for key, value in standards.items() if key not in _COMPLEXITY}
    return standards


def _check_cause(
    name: str, label: str, cause: str | None, *, verdict: str = "fail", replicate: int | None = None
) -> dict[str, Any]:
    """Return a check without a value: `verdict` if there is a `cause`, and else a pass."""
    return {
        "name": name,
        "label": label,
        "replicate": replicate,
        "value": int(cause is None),
        "wanted": 1,
        "verdict": verdict if cause else "pass",
        "cause": cause,
    }


def _check_concentration(chip: Fragments, genome_size: int) -> Iterator[dict[str, Any]]:
    """Warn if one locus holds much of the library, as a nuclear copy of chrM does in ATAC."""
    locus = find_dominant_locus(chip, genome_size)
    if locus is None:
        return
    centres, fraction = locus
    start, end = np.quantile(position_of(centres), [0.01, 0.99])
    cause = (
        f"{fraction:.0%} of the fragments lie in {chip.contigs.get_names(centres[:1])[0]}:"
        f"{start + 1:.0f}-{end + 1:.0f}, which inflates FRiP. A nuclear copy of mitochondrial "
        "DNA or a collapsed repeat does this; add the interval to reference.blacklist"
    )
    yield _check_cause("locus_concentration", "one locus holds many reads", cause, verdict="warn")


def _check_negative_control(outcome: NegativeControl, peak_count: int) -> dict[str, Any]:
    cause = None
    if not outcome.passed:
        cause = (
            f"the negative control ({outcome.method}) gave {outcome.statistic:,} calls where `fdr` "
            f"allows about {outcome.expected:.1f}, so q was raised to the empirical false "
            f"discovery rate, which {peak_count:,} peaks pass"
        )
    verdict = "warn" if peak_count else "fail"
    return _check_cause("negative_control", "the negative control", cause, verdict=verdict)


def _check_declarations(chip: Fragments, peak_type: PeakTypeDecision) -> Iterator[dict[str, Any]]:
    """Check that the reads agree with the declared `assay` and `target`."""
    assay = chip.assay
    if assay.source == "declared":
        for number, library in enumerate(chip.libraries, 1):
            cause = library.assay_contradiction
            cause = cause and f"assay is {assay.name}, but {cause}"
            yield _check_cause("assay", "reads agree with the assay", cause, replicate=number)
    if peak_type.contradiction or get_target_shape(assay.target):
        name = "target" if assay.target else "assay"
        yield _check_cause(name, f"peak type agrees with the {name}", peak_type.contradiction)


def _check_metric(
    standards: Standards, name: str, value: float, replicate: int | None = None
) -> dict[str, Any]:
    min_passing, min_warning, label = standards[name]
    verdict = "pass"
    if value < min_warning:
        verdict = "fail"
    elif value < min_passing:
        verdict = "warn"
    keys = {"name": name, "label": label, "replicate": replicate}
    return keys | {"value": value, "wanted": min_passing, "verdict": verdict}


def _compute_peak_metrics(chip: Fragments, peaks: PeakSet) -> dict[str, float]:
    """Return FRiP, the peak count, and the replicates' agreement on the stronger half of peaks."""
    metrics: dict[str, float] = {"frip": 0.0, peaks.peak_type: len(peaks)}
    peaks = peaks[chip.is_on_regular_contig(peaks.summits)]
    peak_fragments = count_in_intervals(chip.centres, merge_intervals(peaks.starts, peaks.ends))
    metrics["frip"] = float(peak_fragments.sum() / len(chip.regular_centres))
    if peaks.replicates and len(peaks):
        support = peaks.replicates[peaks.log_p <= np.median(peaks.log_p)]
        metrics["reproducible"] = float(np.mean(support.idr <= IDR_THRESHOLD))
        metrics["least_support"] = (support.log_p < np.log(SUPPORT_P)).mean(axis=0).min()
    return metrics


def assess_quality(
    chip: Fragments,
    control: Fragments,
    candidates: CandidateRegions,
    peak_type: PeakTypeDecision,
    peaks: PeakSet,
    sites: Sites,
    *,
    negative_control: NegativeControl,
    unused_settings: Sequence[str] = (),
    tss: "TranscriptionStartSites | None" = None,
) -> dict[str, Any]:
    """Compute a sample's QC metrics, and compare each with its standard.

    Args:
        chip: The ChIP's fragments.
        control: The control's fragments, which may be empty.
        candidates: The candidate regions and background.
        peak_type: The peak type and its evidence.
        peaks: The significant peaks.
        sites: The fitted sites, for the read profile and known sites.
        negative_control: The outcome of the negative control.
        unused_settings: A warning for each setting that had no effect.
        tss: Transcription start sites, for the TSS enrichment of ATAC-seq.

    Returns:
        The content of qc.json.
    """
    replicates = [library.to_dict() for library in chip.libraries]
    if chip.assay.name == ATAC:
        for index, replicate in enumerate(replicates):
            quality = measure_atac_quality(chip.select_library(index), tss)
            replicate |= quality.to_dict() | quality.get_curves()
    metrics = _compute_peak_metrics(chip, peaks)
    genome_size = round(candidates.window_count * chip.length)
    standards = _choose_standards(chip, peak_type.name, genome_size)
    checks = [
        _check_metric(standards, name, replicate[name], number)
        for number, replicate in enumerate(replicates, 1)
        for name in standards
        if replicate.get(name) is not None
    ]
    checks += _check_declarations(chip, peak_type)
    checks += _check_concentration(chip, genome_size)
    checks.append(_check_negative_control(negative_control, len(peaks)))
    checks += [
        _check_cause("unused_setting", cause, cause, verdict="warn") for cause in unused_settings
    ]
    checks += [_check_metric(standards, name, value) for name, value in metrics.items()]
    return {
        "verdict": max((check["verdict"] for check in checks), key=_VERDICTS.index),
        "assay": chip.assay.name,
        "assay_from": chip.assay.source,
        "target": chip.assay.target,
        "linear_amplification": chip.assay.linear_amplification,
        "shape": peak_type.name,
        "shape_evidence": {
            key: value for key, value in vars(peak_type).items() if key not in ("name", "is_stable")
        },
        "sites": 0,
        **metrics,
        "bases_in_peaks": sum_interval_lengths(merge_intervals(peaks.starts, peaks.ends)),
        "fragment_length": chip.length,
        "fragment_length_from": chip.length_source,
        "profile": sites.profile.name if peak_type.name == SITES else None,
        "searched_bases": genome_size,
        "background_coverage": np.median(candidates.coverage.mean),
        "atypical_contigs": [chip.contigs.names[i] for i in chip.outlier_contigs],
        "control_scale": candidates.background.scale,
        "share_on_known_sites": sites.known.bound_fraction if sites.known else None,
        "negative_control": {
            "method": negative_control.method,
            "passed": negative_control.passed,
            "statistic": negative_control.statistic,
            "expected": negative_control.expected,
            "recalibrated": not negative_control.passed,
        },
        "checks": checks,
        "replicates": replicates,
        "controls": [library.to_dict() for library in control.libraries],
    }
