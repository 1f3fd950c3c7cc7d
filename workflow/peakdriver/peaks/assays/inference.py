"""One assay for all libraries that are compared, from a small summary of each."""

from collections.abc import Sequence

import numpy as np

from peakdriver.errors import InputError
from peakdriver.peaks.assays.evidence import AssayEvidence
from peakdriver.peaks.assays.model import ATAC, CHIP, CHIP_EXO, CUT_AND_RUN, CUT_AND_TAG, Assay

# A ratio whose two terms sum to less than this is not used: it has about ten peaks or fewer.
MIN_EVIDENCE_WEIGHT = 400
# Fragment lengths are independent even within a peak, so their ratios need fewer reads. Few
# positions lie at the shortest lags, so `stop_sharpness` needs more.
MIN_EVIDENCE_WEIGHTS = {"nucleosome_free": 150, "mononucleosome": 150, "stop_sharpness": 1500}
# Each limit lies between the values of real libraries; docs/guide/assays.md lists them.
MIN_EXO_STOP_SHARPNESS = 2.0
MIN_EXO_PROFILE_SHARPNESS = 1.4
MIN_EXO_STRAND_OVERLAP = 1.4
MIN_ENZYME_END_PREFERENCE = 2.0
MIN_ATAC_NUCLEOSOME_FREE = 1.4
MIN_ATAC_MONONUCLEOSOME = 0.35
# Sonication gives an `end_preference` of 1.2 at most.
MAX_SONICATION_END_PREFERENCE = 1.25
# Real libraries without linear amplification have `linear_copies` under half of this.
MIN_LINEAR_COPIES = 0.1
ALL_READS = slice(None)
HALVES = (slice(0, 1), slice(1, 2))


def _pool_ratio(evidence: Sequence[AssayEvidence], name: str, halves: slice) -> float:
    """The statistic `name` over all files, in some `halves`; NaN if there are too few reads."""
    terms = sum((getattr(summary, name) for summary in evidence), np.zeros((2, 2)))
    numerator, denominator = terms[halves].sum(axis=0)
    min_weight = MIN_EVIDENCE_WEIGHTS.get(name, MIN_EVIDENCE_WEIGHT)
    if np.abs(terms).sum() < min_weight or not (numerator or denominator):
        return np.nan
    return float(numerator / max(denominator, 1))


def _has_linear_copies(evidence: Sequence[AssayEvidence]) -> bool:
    return any(
        _pool_ratio([summary], "linear_copies", ALL_READS) >= MIN_LINEAR_COPIES
        for summary in evidence
    )


def _classify_reads(evidence: Sequence[AssayEvidence], halves: slice, *, is_ip: bool) -> str:
    """The assay that the reads show. `is_ip` says that a target or a control rules out ATAC."""
    has_atac_lengths = (
        _pool_ratio(evidence, "nucleosome_free", halves) >= MIN_ATAC_NUCLEOSOME_FREE
        and _pool_ratio(evidence, "mononucleosome", halves) >= MIN_ATAC_MONONUCLEOSOME
    )
    if has_atac_lengths:
        return CUT_AND_TAG if is_ip else ATAC
    # An exonuclease that stops at scattered bases still trims both strands to the footprint.
    is_trimmed = (
        _pool_ratio(evidence, "strand_overlap", halves) >= MIN_EXO_STRAND_OVERLAP
        and _pool_ratio(evidence, "profile_sharpness", halves) >= MIN_EXO_PROFILE_SHARPNESS
    )
    if is_trimmed or _pool_ratio(evidence, "stop_sharpness", halves) >= MIN_EXO_STOP_SHARPNESS:
        return CHIP_EXO
    # Linear amplification also makes distinct fragments share an end.
    unamplified = [summary for summary in evidence if not _has_linear_copies([summary])]
    if _pool_ratio(unamplified, "end_preference", halves) >= MIN_ENZYME_END_PREFERENCE:
        return CUT_AND_RUN
    return CHIP


def resolve_assay(
    replicates: Sequence[AssayEvidence],
    controls: Sequence[AssayEvidence] = (),
    *,
    assay: str = "auto",
    target: str | None = None,
) -> Assay:
    """Decide the assay once for all libraries that are compared.

    Args:
        replicates: The summary of each file of every sample that is compared.
        controls: The same for their controls.
        assay: The `assay` setting. Any value but "auto" is returned as declared.
        target: The `target` setting.

    Returns:
        The assay, and whether any library was linearly amplified.

    Raises:
        InputError: `assay` is "auto", and a random half of the reads gives another assay.
    """
    is_linear = _has_linear_copies([*replicates, *controls])
    if assay != "auto":
        return Assay(assay, "declared", target, is_linear)
    is_ip = bool(target or controls)
    names = [_classify_reads(replicates, rows, is_ip=is_ip) for rows in (ALL_READS, *HALVES)]
    if len(set(names)) > 1:
        raise InputError(
            min(summary.path for summary in replicates),
            f"`assay` cannot be inferred: the reads give {names[0]}, but their random halves give "
            f"{names[1]} and {names[2]}",
            "Set `assay` (chip, chip_exo, cut_and_run, cut_and_tag or atac) under `peaks` or for "
            "the sample, or pass --assay",
        )
    return Assay(names[0], "inferred", target, is_linear)


def _describe_contradiction(
    evidence: Sequence[AssayEvidence], halves: slice, name: str
) -> str | None:
    observed = _classify_reads(evidence, halves, is_ip=False)
    has_random_ends = (
        _pool_ratio(evidence, "end_preference", halves) <= MAX_SONICATION_END_PREFERENCE
    )
    if observed == ATAC and name in (CHIP, CHIP_EXO):
        return "fragment lengths show nucleosome-free and nucleosomal modes, as after tagmentation"
    if observed == CHIP_EXO and name in (CHIP, ATAC):
        return "5′ ends in peaks are trimmed to a footprint, as after exonuclease digestion"
    if observed == CUT_AND_RUN and name == CHIP:
        return "distinct fragments in peaks share their ends, as after a nuclease or tagmentation"
    # Size selection can remove some nucleosome-free fragments, but not nearly all.
    has_few_short = _pool_ratio(evidence, "nucleosome_free", halves) < MIN_ATAC_NUCLEOSOME_FREE / 3
    if name == ATAC and has_few_short:
        return "the pairs lack the nucleosome-free mode below 100 bp"
    if name not in (CHIP, ATAC) and observed != ATAC and has_random_ends:
        return "fragments in peaks end at random bases, as after sonication"
    is_broad = _pool_ratio(evidence, "profile_sharpness", halves) < MIN_EXO_PROFILE_SHARPNESS
    if name == CHIP_EXO and is_broad:
        return "5′ ends spread evenly over 60 bp or more in peaks, as after sonication"
    return None


def find_contradiction(evidence: Sequence[AssayEvidence], assay: Assay) -> str | None:
    """Describe how one library's reads contradict a declared `assay`.

    Args:
        evidence: The summary of each of the library's lanes.
        assay: The resolved assay. An inferred one is never contradicted.

    Returns:
        The cause if both random halves of the reads contradict it, and otherwise None.
    """
    if assay.source != "declared":
        return None
    causes = [_describe_contradiction(evidence, rows, assay.name) for rows in (ALL_READS, *HALVES)]
    return causes[0] if all(causes) else None
