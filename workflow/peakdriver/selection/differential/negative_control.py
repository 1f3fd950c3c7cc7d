"""The negative control of a differential test, and the recalibration after a failure.

Neutral mutations must be distributed over the phenotype as the background model expects. Four
departures would each pass for differential selection:

- `coverage`: a group of tumours has no calls in some genes. Those genes are withheld.
- `synonymous` and `passenger_genes`: the relative rates of genes differ with the phenotype. The
  variance of that difference is added to the variance of every effect.
- `spectrum`: the rates of substitution classes and indels differ with the phenotype by more than
  the signatures explain. The variance of that difference is added likewise.
- `common_shift`: the passenger rate differs, and most selected genes differ by one shared factor,
  as when one group's calls are less sensitive. Passed or not, effects are tested against that
  shift, which `sensitivity` estimates.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import betaln, ndtr, ndtri

from peakdriver.selection.differential.expected_counts import (
    Dosage,
    NeutralCounts,
    count_by_variant_class,
)
from peakdriver.selection.differential.fitting import GeneEstimates
from peakdriver.selection.differential.sensitivity import (
    Sensitivity,
    estimate_sensitivity,
)
from peakdriver.selection.question import Design
from peakdriver.selection.weights.model import Weights
from peakdriver.stats.multiple_testing import MIN_P_VALUE

#: The significance level of each check. Five checks then fail in at most 5% of clean analyses.
ALPHA = 0.01
# A gene's weight falls beyond an information of 1 / this, so that the longest genes do not decide.
_WEIGHT_DAMPING = 0.1
# The variance of a gene's log rate ratio that tissues and signatures cause under equal coverage.
_NATURAL_RATE_VARIANCE = 0.1
# No gene's lack of calls counts as less probable than this, since it may be an undetected driver.
_MIN_ZERO_PROBABILITY = 0.01
# Spectra are shrunk towards the cohort's, which leaves a log ratio of up to this unexplained.
_SPECTRUM_TOLERANCE = 0.2
_UNCOVERED_FRACTIONS = np.geomspace(0.01, 0.9, 30)
# With this many mutations expected in a group, a covered gene has none with probability 0.05.
_MIN_EXPECTED_COUNT = 3.0


class Check(NamedTuple):
    """One check's `statistic`, its `expected` value under the null, its `p` and its verdict."""

    statistic: float
    expected: float
    p: float
    passed: bool


@dataclass(frozen=True)
class NegativeControl:
    """The checks of one differential test, and the corrections that their failures require.

    Attributes:
        checks: By name. A check without data is absent.
        is_withheld: Per gene, whether a group with incomplete coverage has no call in it.
        is_unconfirmed: Per gene, whether it is withheld, or has too few calls to show coverage.
        is_incomplete: Per group of tumours, whether its coverage is incomplete.
        effect_variance: The null variance of an effect, beyond its sampling variance.
        sensitivity: The null log ratio of driver frequencies, or None if it is taken as 0.
    """

    checks: dict[str, Check]
    is_withheld: np.ndarray
    is_unconfirmed: np.ndarray
    is_incomplete: np.ndarray | bool = False
    effect_variance: float = 0.0
    sensitivity: Sensitivity | None = None

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks.values())

    def build_summary(self) -> dict[str, Any]:
        """Return `negative_control` of test.json. The top level repeats the worst check."""
        return summarise_checks({name: check._asdict() for name, check in self.checks.items()}) | {
            "recalibrated": any(
                not check.passed for name, check in self.checks.items() if "coverage" not in name
            ),
            "withheld_gene_count": int(self.is_withheld.sum()),
        }


def summarise_checks(checks: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Return `checks` below the name and fields of the failed, or most significant, check."""
    if not checks:
        return {"passed": True, "check": None, "statistic": None, "expected": None, "checks": {}}
    name = min(checks, key=lambda name: (checks[name]["passed"], checks[name]["p"]))
    return {"check": name, **checks[name], "checks": checks}


def check_neutral_mutations(
    weights: Weights,
    design: Design,
    dosage: Dosage,
    is_driver: np.ndarray,
    coding: NegativeControl | None = None,
) -> NegativeControl:
    """Run the checks of coverage and of gene rates, on `weights.control`.

    Args:
        weights: The neutral mutations and their rates.
        design: The phenotype and its covariates.
        dosage: Each chromosome's relative passenger rate.
        is_driver: A mask of the selected genes, which the check `passenger_genes` leaves out.
        coding: For non-coding elements, the control of the coding genes. These have more calls,
            and a group that lacks some genes is taken to lack some elements too.

    Returns:
        The checks, and the corrections that they require.
    """

    def count_mutations(is_included: np.ndarray) -> dict[str, NeutralCounts]:
        return {
            name: NeutralCounts.from_mutations(
                control,
                weights,
                design.tumours,
                dosage,
                is_included & (~is_driver | (name == "synonymous")),
            )
            for name, control in weights.control.items()
        }

    no_genes = np.zeros(len(weights.names), bool)
    control = NegativeControl({}, no_genes, no_genes)
    if not weights.control:
        return control
    neutral = count_mutations(~no_genes)
    control = _check_coverage(list(neutral.values()), weights, design, coding)
    if not control.passed:
        neutral = count_mutations(~control.is_unconfirmed)
    contrasts = _compute_residuals(design.phenotype, design.covariates)
    checks = {
        name: _check_rate_variance(counts, contrasts, weights.control[name].natural_variance)
        for name, counts in neutral.items()
    }
    if "type" in (passengers := weights.control["passenger_genes"]).mutations:
        counts = count_by_variant_class(passengers, weights, design.tumours, ~is_driver)
        checks["spectrum"] = _check_spectrum(*counts, contrasts)
    excesses = [check.statistic - check.expected for check in checks.values() if not check.passed]
    variance = max(excesses, default=0.0)
    return replace(control, checks=checks | control.checks, effect_variance=variance)


def _compute_residuals(values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
    return values - covariates @ np.linalg.lstsq(covariates, values)[0]


def _check_rate_variance(neutral: NeutralCounts, contrasts: np.ndarray, expected: float) -> Check:
    """Estimate the variance between genes of the phenotype's effect on the log neutral rate.

    The estimator is a U-statistic over pairs of a gene's mutations in different tumours, so that
    kataegis does not inflate it. Its standard error comes from the genes' own terms.
    """
    counts, squared_counts = neutral.counts, neutral.counts.power(2)
    mean, mean_square = np.hsplit(
        neutral.compute_expected_means(np.column_stack([contrasts, contrasts**2])), 2
    )
    variance = np.maximum(mean_square - mean**2, 0)
    total, total_squared = counts.sum(axis=1)[:, None], squared_counts.sum(axis=1)[:, None]
    within_tumours = (
        squared_counts @ contrasts**2
        - 2 * mean * (squared_counts @ contrasts)
        + mean**2 * total_squared
    )
    pair_count = total**2 - total_squared
    weight = (pair_count > 0) / (1 + _WEIGHT_DAMPING * total * variance) ** 2
    terms = np.vecdot(weight, (counts @ contrasts - total * mean) ** 2 - within_tumours)
    slopes = np.vecdot(weight * pair_count, variance**2)
    terms -= expected * slopes
    p = float(ndtr(-terms.sum() / np.sqrt(terms @ terms + 1e-300)))
    return Check(float(expected + terms.sum() / (slopes.sum() + 1e-300)), expected, p, p >= ALPHA)


def _check_spectrum(observed: np.ndarray, expected: np.ndarray, contrasts: np.ndarray) -> Check:
    """Test each variant class's log ratio of `observed` to `expected` (tumours × classes).

    The statistic is the mean squared log ratio, weighted by information.
    """
    centred = contrasts[:, None] - (expected.T @ contrasts) / (expected.sum(axis=0)[:, None] + 1e-9)
    fraction = expected / (expected.sum(axis=1, keepdims=True) + 1e-300)
    information = np.einsum("tc,tck->ck", expected * (1 - fraction), centred**2) + 1e-9
    scores = (observed - expected)[:, :, None] * centred
    log_ratio = scores.sum(axis=0) / information
    error = np.sqrt(np.maximum((scores**2).sum(axis=0), information)) / information
    z_score = (np.abs(log_ratio) - _SPECTRUM_TOLERANCE) / error
    p = float(min(2 * z_score.size * ndtr(-z_score.max()), 1))
    return Check(float(np.average(log_ratio**2, weights=information)), 0.0, p, p >= ALPHA)


def _check_coverage(
    neutral: list[NeutralCounts], weights: Weights, design: Design, coding: NegativeControl | None
) -> NegativeControl:
    """Test each group of tumours for zero inflation: too many genes without any call."""
    membership = design.split_groups()
    observed = np.sum([part.counts @ membership for part in neutral], axis=0)
    total = observed.sum(axis=1, keepdims=True)
    expected = np.sum(
        [
            part.counts.sum(axis=1)[:, None] * part.compute_expected_means(membership)
            for part in neutral
        ],
        axis=0,
    )
    fraction = np.clip(expected / np.maximum(total, 1), 1e-9, 1 - 1e-9)
    size = 1 / (_NATURAL_RATE_VARIANCE * fraction * (1 - fraction))
    alpha, beta = fraction * size, (1 - fraction) * size
    zero_probability = np.exp(betaln(alpha, beta + total) - betaln(alpha, beta))
    ratio = (observed == 0) / np.maximum(zero_probability, _MIN_ZERO_PROBABILITY) - 1
    log_ratios = np.array([np.log1p(value * ratio).sum(axis=0) for value in _UNCOVERED_FRACTIONS])
    best = np.maximum(log_ratios.max(axis=0), 0)
    p = np.minimum(membership.shape[1] * ndtr(-np.sqrt(2 * best)), 1)
    uncovered = np.where(best > 0, _UNCOVERED_FRACTIONS[log_ratios.argmax(axis=0)], 0)
    worst, is_incomplete = best.argmax(), p < ALPHA
    check = Check(float(uncovered[worst]), 0.0, float(p[worst]), not is_incomplete.any())
    checks = {"coverage": check}
    if coding and np.any(coding.is_incomplete):
        checks["coding_coverage"] = coding.checks["coverage"]
        is_incomplete |= coding.is_incomplete

    gene, tumour = (weights.mutations[name].to_numpy() for name in ("gene", "tumour"))
    group = np.full(len(weights.level), -1)
    group[design.tumours] = membership.argmax(axis=1)
    is_tested = group[tumour] >= 0
    has_call = observed > 0
    has_call[gene[is_tested], group[tumour[is_tested]]] = True
    is_withheld = has_call.any(axis=1) & ~has_call[:, is_incomplete].all(axis=1)
    # Retaining sparse genes only where they have a call would inflate that group's rate.
    count = np.maximum(total[:, 0], np.bincount(gene[is_tested], minlength=len(total)))
    group_fraction = observed.sum(axis=0) / max(total.sum(), 1)
    is_sparse = (count[:, None] * group_fraction[is_incomplete] < _MIN_EXPECTED_COUNT).any(axis=1)
    return NegativeControl(checks, is_withheld, is_withheld | is_sparse, is_incomplete)


def check_common_shift(
    control: NegativeControl,
    design: Design,
    level: np.ndarray,
    fits: dict[str, GeneEstimates],
    mutated_count: np.ndarray,
) -> NegativeControl:
    """Return `control` with the estimate of sensitivity, and its likelihood ratio test.

    Args:
        control: From `check_neutral_mutations`.
        design: The phenotype and its covariates.
        level: The passenger rate of each tumour of `design`.
        fits: The estimates of each test that enters p.
        mutated_count: Per row of the estimates, the mutated tumours; 0 unless it is selected.
    """
    contrasts = _compute_residuals(design.phenotype, design.drop_burden_terms().covariates)
    passenger_effect = np.linalg.lstsq(contrasts, np.log(level))[0]
    sensitivity = estimate_sensitivity(passenger_effect, fits, mutated_count)
    gain = sensitivity.log_likelihood_ratio
    p = float(min(2 * len(gain) * ndtr(-np.sqrt(2 * gain.max())), 1))
    check = Check(float(sensitivity.mean[-1, gain.argmax()]), 0.0, p, p >= ALPHA)
    checks = control.checks | {"common_shift": check}
    return replace(control, checks=checks, sensitivity=sensitivity)


def recalibrate_p_values(
    control: NegativeControl, estimates: GeneEstimates, column: np.ndarray, *, is_adjusted: bool
) -> np.ndarray:
    """Return `estimates.p` under the empirical null of `control`.

    `column` is, per gene, the column of the phenotype whose effect is reported. `is_adjusted` says
    whether the estimates are adjusted for burden, which removes a part of a shift.
    """
    rows = np.arange(len(column))
    effect, information = estimates.effect[rows, column], estimates.information[rows, column]
    bias, variance = np.zeros((2, len(rows)))
    if sensitivity := control.sensitivity:
        # A control that comes from other rows has only the estimate from all of them.
        cells = np.minimum(rows, len(sensitivity.mean) - 1), column
        shift = sensitivity.mean[cells]
        # A ratio of frequencies is a larger odds ratio in a frequently mutated gene.
        scale = (effect * shift > 0) / (1 - estimates.frequency)
        bias = scale * np.abs(shift) * (sensitivity.adjusted_fraction[column] if is_adjusted else 1)
        variance = scale**2 * sensitivity.variance[cells]
    z_score = np.maximum(-ndtri(estimates.p / 2) - bias * np.sqrt(information), 0)
    z_score /= np.sqrt(1 + np.maximum(control.effect_variance, variance) * information)
    return np.maximum(2 * ndtr(-z_score), MIN_P_VALUE)
