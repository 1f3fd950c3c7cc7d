"""Remove recurrent artefacts and leaked germline variants, where the data identify them."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc, expit

from peakdriver.errors import InputError
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.selection.build_cohort import allele_fractions
from peakdriver.selection.build_cohort.germline import (
    find_snp_like_alleles,
    has_snp_leak,
    select_leaked_alleles,
)
from peakdriver.selection.codes import N_SNV_CONSEQUENCES, Consequence, VariantType

CALL_FILTERS = ("artefacts", "germline")
# Purifying selection leaves about half of germline coding SNVs synonymous, against a quarter of
# somatic ones. A leak must raise the fraction by this factor, at this p.
_MIN_SYNONYMOUS_EXCESS = 1.2
_MAX_LEAK_P = 1e-5
# Calls that are removed as germline must be this much more often synonymous than expected.
_MIN_GERMLINE_EXCESS = 1.35
# Misclassified calls, as a fraction of the somatic ones. More would cost the weaker drivers.
_MAX_MISCLASSIFIED_FRACTION = 0.05
# Allele fractions alone show a leak if this many alleles have this log likelihood ratio.
_MIN_EVIDENT_SNP_COUNT = 2
_MIN_EVIDENT_LOG_RATIO = 7
# The prior's weight, in calls, that a gene has no excess of nonsynonymous somatic calls.
_GENE_PRIOR_COUNT = 2


class FilteredEvents(NamedTuple):
    """Per event: its `FilterStatus`, and whether its allele fraction is as low as an artefact's."""

    status: np.ndarray
    is_low_fraction: np.ndarray


def filter_events(
    source: str,
    events: pd.DataFrame,
    opportunities: np.ndarray,
    tumours: pd.DataFrame,
    *,
    filters: Collection[str] = CALL_FILTERS,
) -> FilteredEvents:
    """Classify each event as used, an artefact or germline.

    Args:
        source: The name of the mutation files, for errors.
        events: One row for each event, with the columns of `Cohort.events` for its worst
            consequence, and `alt_count` and `depth`, which are -1 where unknown.
        opportunities: Possible SNVs, as genes × types × consequences.
        tumours: Each tumour's `patient`, `burden` and `fate`.
        filters: Those of `CALL_FILTERS` to apply.

    Returns:
        Each event's status, and whether its allele fraction is as low as an artefact's.

    Raises:
        InputError: Germline variants have leaked, and overlap the somatic allele fractions.
    """
    status, is_low_fraction = np.zeros(len(events), np.uint8), np.zeros(len(events), bool)
    calls = allele_fractions.tabulate_fractions(
        *(events[name].to_numpy() for name in ("tumour", "alt_count", "depth"))
    )
    is_snp, patients = np.zeros(len(events), bool), tumours["patient"]
    if len(calls):
        calls = _add_alleles(calls, events, patients)
        if "germline" in filters:
            status[_find_private_germline(source, calls, events, opportunities)] = (
                FilterStatus.GERMLINE
            )
        is_recurrent = (calls["carriers"] >= allele_fractions.MIN_CARRIER_COUNT).to_numpy()
        is_private = ~is_recurrent & (status[calls.index] == FilterStatus.USED)
        calls = allele_fractions.add_somatic_distribution(calls, use=is_private)
        recurrent = calls[is_recurrent]
        # Private germline variants would pull their tumour's median towards a half.
        is_somatic = is_private & ~allele_fractions.resembles_germline(calls)
        log_ratio = allele_fractions.compute_snp_log_ratio(
            allele_fractions.add_somatic_distribution(calls, use=is_somatic)[is_recurrent]
        )
        is_snp[recurrent.index] = log_ratio > allele_fractions.MIN_GERMLINE_LOG_RATIO
        evident = recurrent[log_ratio > _MIN_EVIDENT_LOG_RATIO]
        if "germline" in filters and evident["allele"].nunique() >= _MIN_EVIDENT_SNP_COUNT:
            status[evident.index] = FilterStatus.GERMLINE
        if "artefacts" in filters:
            probability = allele_fractions.compute_artefact_probability(recurrent)
            status[recurrent.index[probability > 0.5]] = FilterStatus.ARTEFACT
            coding = calls[events["gene"].to_numpy()[calls.index] >= 0]
            is_low_fraction[coding.index] = allele_fractions.resembles_error(coding)
    if "germline" in filters:
        is_leaked = _find_recurrent_germline(
            events, status != FilterStatus.ARTEFACT, is_snp, opportunities, tumours
        )
        status[is_leaked] = FilterStatus.GERMLINE
    return FilteredEvents(status, is_low_fraction)


def _find_recurrent_germline(
    events: pd.DataFrame,
    is_used: np.ndarray,
    is_snp: np.ndarray,
    opportunities: np.ndarray,
    tumours: pd.DataFrame,
) -> np.ndarray:
    """Return which events are leaked SNPs, if synonymous alleles recur significantly.

    `is_snp` marks the alleles whose fractions are germline. If a leak remains without them, the
    recurrence itself is the evidence.
    """
    is_used_tumour = (tumours["fate"] == FilterStatus.USED).to_numpy()
    burden, patient = (
        tumours["burden"].to_numpy()[is_used_tumour],
        pd.factorize(tumours["patient"])[0],
    )
    coding = events[is_used & is_used_tumour[events["tumour"]] & (events["gene"] >= 0)]
    # A patient's samples share their synonymous mutations too.
    carriers = coding[["locus", "alt"]].assign(patient=patient[coding["tumour"]])
    distinct = coding.assign(tumour=(np.cumsum(is_used_tumour) - 1)[coding["tumour"]])[
        ~carriers.duplicated()
    ]
    if distinct.empty or not has_snp_leak(
        find_snp_like_alleles(distinct, opportunities, burden), tumour_count=len(burden)
    ):
        return np.zeros(len(events), bool)
    is_leaked, distinct = is_snp & is_used, distinct[~is_snp[distinct.index]]
    if has_snp_leak(
        find_snp_like_alleles(distinct, opportunities, burden), tumour_count=len(burden)
    ):
        alleles = find_snp_like_alleles(distinct, opportunities, burden, has_leak=True)
        gene_sizes = opportunities.sum(axis=(1, 2))
        alleles = select_leaked_alleles(alleles, distinct, gene_sizes, tumour_count=len(burden))
        keys = pd.MultiIndex.from_frame(alleles[["locus", "alt"]])
        is_leaked[coding.index] |= pd.MultiIndex.from_frame(coding[["locus", "alt"]]).isin(keys)
    return is_leaked


def _add_alleles(calls: pd.DataFrame, events: pd.DataFrame, patients: pd.Series) -> pd.DataFrame:
    """Add `allele`, its number of `carriers`, and `in_repeat`.

    A patient is one carrier: of that patient's calls of an allele, one `is_first`, and their
    `weight` sums to 1.
    """
    keys = events[["locus", "alt", "kind", "length"]].iloc[calls.index]
    calls = calls.assign(
        allele=keys.groupby(list(keys), sort=False).ngroup().to_numpy(),
        in_repeat=events["in_repeat"].to_numpy()[calls.index],
    )
    carrier = calls["allele"].to_numpy() * len(patients)
    carrier += pd.factorize(patients)[0][calls["tumour"]]
    carrier, distinct = pd.factorize(carrier)
    carrier_counts = np.bincount(distinct // len(patients))
    return calls.assign(
        weight=1 / np.bincount(carrier)[carrier],
        is_first=~pd.Series(carrier).duplicated().to_numpy(),
        carriers=carrier_counts[calls["allele"]],
    )


def _find_private_germline(
    source: str, calls: pd.DataFrame, events: pd.DataFrame, opportunities: np.ndarray
) -> np.ndarray:
    """Return the indices of germline events, if calls near a half are too often synonymous."""
    call_events = events[["gene", "kind", "type", "consequence"]].iloc[calls.index]
    gene, consequence = (call_events[name].to_numpy() for name in ("gene", "consequence"))
    is_coding_snv = (call_events["kind"] == VariantType.SNV).to_numpy() & (
        consequence < N_SNV_CONSEQUENCES
    )
    is_coding_snv &= calls["is_first"].to_numpy()
    is_synonymous = is_coding_snv & (consequence == Consequence.SYNONYMOUS)
    by_type = opportunities.sum(axis=0)
    synonymous_fraction = by_type[:, Consequence.SYNONYMOUS] / np.maximum(by_type.sum(axis=1), 1)
    expected = np.where(is_coding_snv, synonymous_fraction[call_events["type"]], 0)

    def compute_excess(rows: np.ndarray) -> float:
        return (is_synonymous[rows].sum() + 1) / (expected[rows].sum() + 1)

    is_candidate = allele_fractions.resembles_germline(calls) & is_coding_snv
    null_excess = max(1, compute_excess(~is_candidate))
    if compute_excess(is_candidate) < _MIN_SYNONYMOUS_EXCESS * null_excess:
        return np.zeros(0, int)
    synonymous_count, snv_count = is_synonymous[is_candidate].sum(), is_candidate.sum()
    null_fraction = null_excess * expected[is_candidate].mean()
    if not bdtrc(synonymous_count - 1, snv_count, null_fraction) < _MAX_LEAK_P:
        return np.zeros(0, int)

    log_odds = allele_fractions.fit_germline_log_odds(calls)
    is_nonsynonymous = (gene >= 0) & (consequence != Consequence.SYNONYMOUS)
    log_odds[is_nonsynonymous] -= _estimate_log_selection(
        gene[is_nonsynonymous], expit(-log_odds[is_nonsynonymous]), opportunities.sum(axis=(1, 2))
    )
    is_germline = log_odds > 0
    misclassified = expit(-np.abs(log_odds)).sum() / expit(-log_odds).sum()
    if (
        misclassified > _MAX_MISCLASSIFIED_FRACTION
        or compute_excess(is_germline) < _MIN_GERMLINE_EXCESS
    ):
        raise InputError(
            source,
            f"{synonymous_count / snv_count:.0%} of the {snv_count:,} coding SNVs with an allele "
            f"fraction near 0.5 or 1 are synonymous, not {null_fraction:.0%}, so germline variants "
            "have leaked into the calls; their allele fractions overlap the somatic ones too much "
            "to remove them",
            "Filter the calls against the matched normals, a panel of normals or gnomAD",
        )
    return calls.index[is_germline].to_numpy()


def _estimate_log_selection(
    gene: np.ndarray, somatic_probability: np.ndarray, gene_sizes: np.ndarray
) -> np.ndarray:
    """Return, for each nonsynonymous call, the log excess of other somatic calls in its gene.

    A driver gene's calls are far more often somatic than others at the same allele fraction.
    """
    counts = np.bincount(gene, somatic_probability, len(gene_sizes))
    expected = counts.sum() * gene_sizes / gene_sizes.sum()
    other_counts = counts[gene] - somatic_probability
    return np.log((other_counts + _GENE_PRIOR_COUNT) / (expected[gene] + _GENE_PRIOR_COUNT))
