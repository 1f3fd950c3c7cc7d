"""The gene test's negative control: synonymous mutations as decoys, and passengers' dN/dS."""

from typing import Any

import numpy as np
from scipy.special import betainc

from peakdriver.selection.background.neutrality import TOLERANCE
from peakdriver.selection.classes import MISSENSE, SYNONYMOUS
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.stats.count_tests import combine_count_tests, condition_on_neutral
from peakdriver.stats.multiple_testing import compute_q_values

# Fixed, so that the user's fdr changes what is reported and not the q-values.
DECOY_FDR = 0.1
# Clean cohorts have a few synonymous hotspots, from splicing drivers and APOBEC's hairpins.
MAX_DECOY_DISCOVERIES = 2
# A fault that strikes alleles at random gives this many nonsynonymous for each synonymous one.
_TARGETS_PER_DECOY = 2.5


def compute_decoy_p(counts: GeneCounts) -> np.ndarray:
    """Test each gene of `counts` with the roles of synonymous and missense mutations swapped.

    Without synonymous calls, the decoy is a deficit of missense mutations, which shows that genes'
    rates vary more than their prior allows.

    Returns:
        p for an excess and a recurrence of synonymous mutations; empty for a pool's sum.
    """
    if counts.synonymous_repeats is None:
        return np.zeros(0)
    is_tested = counts.expected.any(axis=1)
    if not counts.expected[:, SYNONYMOUS].any():
        observed, mean = counts.observed[:, MISSENSE], counts.expected[:, MISSENSE]
        return betainc(counts.size, observed + 1, counts.size / (counts.size + mean))[is_tested]
    # Selected missense mutations overstate a gene's rate, which can only raise its p here.
    excess = condition_on_neutral(
        counts.observed[:, SYNONYMOUS],
        counts.expected[:, SYNONYMOUS] + 1e-12,
        neutral=counts.observed[:, MISSENSE],
        expected_neutral=counts.expected[:, MISSENSE],
        size=counts.size,
    )
    return combine_count_tests([excess, counts.synonymous_repeats])[is_tested]


def _count_discoveries(decoy_p: np.ndarray) -> int:
    return int((compute_q_values(decoy_p) < DECOY_FDR).sum())


def recalibrate_q(p: np.ndarray, decoy_p: np.ndarray) -> np.ndarray:
    """Return Benjamini-Hochberg q for `p`, raised to the target-decoy q if `decoy_p` fails."""
    q = compute_q_values(p)
    if _count_discoveries(decoy_p) <= MAX_DECOY_DISCOVERIES:
        return q
    ordered = np.sort(p)
    false_counts = _TARGETS_PER_DECOY * np.searchsorted(np.sort(decoy_p), ordered, "right")
    rates = false_counts / np.searchsorted(ordered, ordered, "right")
    decoy_q = np.minimum.accumulate(rates[::-1])[::-1][np.searchsorted(ordered, p)]
    return np.clip(decoy_q, q, 1)


def describe_negative_control(counts: GeneCounts) -> dict[str, Any]:
    """Return the `negative_control` object of summary.json, for one cohort's `counts`."""
    ratio, discoveries = counts.passenger_ratio, _count_discoveries(compute_decoy_p(counts))
    if counts.synonymous_repeats is None:
        raise ValueError("counts.synonymous_repeats is None: counts must be those of one cohort")
    decoys_passed = discoveries <= MAX_DECOY_DISCOVERIES
    decoys = {"passed": decoys_passed, "statistic": discoveries, "expected": 0}
    if ratio is None:
        return decoys | {
            "recalibrated": [] if decoys_passed else ["q"],
            "depleted_genes": decoys | {"limit": MAX_DECOY_DISCOVERIES},
        }
    recalibrated = ["background"] * ratio.is_too_high + ["q"] * (not decoys_passed)
    return {
        "passed": not recalibrated,
        "statistic": ratio.estimate,
        "expected": 1.0,
        "recalibrated": recalibrated,
        "passenger_dnds": {
            "passed": not ratio.is_too_high,
            "low": ratio.low,
            "high": ratio.high,
            "tolerance": TOLERANCE,
        },
        "synonymous_discoveries": decoys | {"limit": MAX_DECOY_DISCOVERIES},
    }
