"""Recognise inherited SNPs among somatic calls, by the synonymous ones."""

import numpy as np
import pandas as pd
from scipy.special import gammainc

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, position_of
from peakdriver.selection.codes import BASES, N_SNV_CONSEQUENCES, N_SNV_TYPES, Consequence
from peakdriver.stats.count_tests import Count

# Single bases, as in APOBEC's hairpins, commonly mutate this much faster than their context says.
_MAX_BASE_RATE_FACTOR = 5
# Alleles in the callable regions that may recur as often under the null.
_MAX_EXPECTED_ALLELE_COUNT = 0.05
# Two tumours share a passenger in any large cohort.
_MIN_CARRIER_COUNT = 3
# A clean cohort has a few such synonymous alleles, from splicing drivers and mapping errors.
_MAX_CLEAN_GENE_COUNT = 3
# Two synonymous alleles that are each in this fraction of the tumours show a leak too.
_MIN_COMMON_FRACTION = 0.015
# A quarter or more of coding SNPs are synonymous, but hardly any hotspots.
_MIN_SYNONYMOUS_FRACTION = 0.1
# A gene is a driver whatever its SNP-like alleles if its other calls exceed those of its size at
# this p, given a Gamma gene effect of this size.
_MAX_DRIVER_P = 1e-3
_GENE_EFFECT_SIZE = 4.0
_TRUNCATING = [Consequence.NONSENSE, Consequence.SPLICE, Consequence.FRAMESHIFT]
# An allele in more tumours could be the cohort's main driver, as BRAF V600E is in thyroid cancer.
_MAX_REMOVED_FRACTION = 0.1
# In a small cohort, that fraction would be one or two tumours.
_MAX_REMOVED_CARRIERS = 5


def find_snp_like_alleles(
    events: pd.DataFrame, opportunities: np.ndarray, burden: np.ndarray, *, has_leak: bool = False
) -> pd.DataFrame:
    """Find coding SNVs that recur significantly, as often in low-burden tumours as in others.

    A base with a high mutation rate is hit in the high-burden tumours, so it is not returned.
    Both SNPs and driver hotspots are.

    Args:
        events: `Cohort.events`.
        opportunities: Possible SNVs, as genes × types × consequences.
        burden: Each tumour's number of mutations.
        has_leak: Whether a leak is known. Then only strong dependence on burden exempts an allele.

    Returns:
        Each allele's `locus`, `alt`, `gene`, `codon`, `consequence` and number of `carriers`.
    """
    snvs = events[
        events["first"] & (events["consequence"] < N_SNV_CONSEQUENCES) & (events["type"] >= 0)
    ]
    snvs = snvs.assign(log_burden=np.log(burden[snvs["tumour"]] / burden.mean()))
    alleles = snvs.groupby(["locus", "alt"], as_index=False).agg(
        gene=("gene", "first"),
        codon=("codon", "first"),
        type=("type", "first"),
        consequence=("consequence", "first"),
        carriers=("tumour", "size"),
        log_burden=("log_burden", "sum"),
    )
    possible = opportunities.sum(axis=(0, 2))
    mutated_fraction = (np.bincount(alleles["type"], minlength=N_SNV_TYPES) + 0.5) / (possible + 1)
    rate = -np.log1p(-np.minimum(mutated_fraction, 0.99))
    tail_probability = gammainc(alleles["carriers"], _MAX_BASE_RATE_FACTOR * rate[alleles["type"]])
    is_recurrent = (tail_probability * possible.sum() < _MAX_EXPECTED_ALLELE_COUNT) & (
        alleles["carriers"] >= _MIN_CARRIER_COUNT
    )
    # This sum is the log likelihood ratio of carriers drawn by burden against drawn evenly. A
    # little over zero is let through, for cohorts whose burdens hardly differ.
    return alleles[is_recurrent & (alleles["log_burden"] < (5 if has_leak else 1))]


def has_snp_leak(alleles: pd.DataFrame, *, tumour_count: int) -> bool:
    """Return whether SNP-like `alleles` of `tumour_count` tumours are too often synonymous."""
    synonymous = alleles[alleles["consequence"] == Consequence.SYNONYMOUS]
    common = synonymous[synonymous["carriers"] >= _MIN_COMMON_FRACTION * tumour_count]
    is_clean = (
        synonymous["gene"].nunique() <= _MAX_CLEAN_GENE_COUNT and common["gene"].nunique() < 2
    )
    return not is_clean and len(synonymous) >= _MIN_SYNONYMOUS_FRACTION * len(alleles)


def select_leaked_alleles(
    alleles: pd.DataFrame, events: pd.DataFrame, gene_sizes: np.ndarray, *, tumour_count: int
) -> pd.DataFrame:
    """Return the SNP-like `alleles` to remove from a leak, where read counts do not identify them.

    Hotspots are spared by the evidence of other alleles: an excess in the gene, or a second
    recurrent change of the codon. Nothing is returned if a frequent allele has no such evidence.

    Args:
        alleles: From `find_snp_like_alleles`.
        events: The coding events that they were found in.
        gene_sizes: Each gene's number of possible SNVs.
        tumour_count: The cohort's size.
    """
    keys = ["locus", "alt"]
    is_listed = pd.MultiIndex.from_frame(events[keys]).isin(pd.MultiIndex.from_frame(alleles[keys]))
    other_events = events[~is_listed & (events["gene"] >= 0)]
    is_synonymous = other_events["consequence"].isin(
        [Consequence.SYNONYMOUS, Consequence.SYNONYMOUS_SHARED]
    )
    is_truncating = other_events["consequence"].isin(_TRUNCATING)
    p = np.minimum(
        *(
            _test_excess(other_events["gene"][rows], gene_sizes)
            for rows in (~is_synonymous, is_truncating)
        )
    )
    is_nonsynonymous = alleles["consequence"] != Consequence.SYNONYMOUS
    shares_codon = (
        is_nonsynonymous.groupby([alleles["gene"], alleles["codon"]]).transform("sum") > 1
    )
    leaked = alleles[~(is_nonsynonymous & ((p[alleles["gene"]] < _MAX_DRIVER_P) | shares_codon))]
    max_carriers = max(_MAX_REMOVED_CARRIERS, _MAX_REMOVED_FRACTION * tumour_count)
    return leaked[:0] if (leaked["carriers"] > max_carriers).any() else leaked


def _test_excess(call_genes: pd.Series, gene_sizes: np.ndarray) -> np.ndarray:
    """Return each gene's p for having more of the calls than its size explains."""
    observed = np.bincount(call_genes, minlength=len(gene_sizes))
    expected = observed.sum() * gene_sizes / gene_sizes.sum()
    return Count(observed, expected, np.full(len(observed), _GENE_EFFECT_SIZE)).compute_upper_tail()


def validate_no_snp_leak(
    source: str, alleles: pd.DataFrame, contigs: Contigs, *, tumour_count: int
) -> None:
    """Raise `InputError` for a leak that the call filters did not remove.

    `alleles` and `tumour_count` are as for `has_snp_leak`. `source` and `contigs` give the
    message its file and contig names.
    """
    if not has_snp_leak(alleles, tumour_count=tumour_count):
        return
    synonymous = alleles[alleles["consequence"] == Consequence.SYNONYMOUS]
    most_frequent = synonymous.nlargest(3, "carriers")
    loci = most_frequent["locus"].to_numpy()
    examples = ", ".join(
        f"{chrom}:{position + 1} {BASES[alt]} in {carriers}"
        for chrom, position, alt, carriers in zip(
            contigs.get_names(loci),
            position_of(loci),
            most_frequent["alt"],
            most_frequent["carriers"],
            strict=True,
        )
    )
    raise InputError(
        source,
        f"{len(synonymous):,} identical synonymous mutations each recur in many tumours "
        f"({examples}), so germline SNPs or artefacts have leaked into the calls; the "
        "nonsynonymous ones would pass for drivers",
        "Filter the calls against the matched normals, a panel of normals or gnomAD, or give "
        "them the columns t_ref_count and t_alt_count, or gnomAD_AF. If samples "
        "share a patient, set `patient`",
    )
