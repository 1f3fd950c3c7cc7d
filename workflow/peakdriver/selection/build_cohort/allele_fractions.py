"""Tell artefacts and germline variants from somatic mutations by their allele fractions.

A call's empirical logit of the allele fraction is taken as normal. A somatic call lies round its
tumour's median, which follows purity. An artefact lies at its site's error rate, and a germline
variant at a half or one, in every tumour. docs/methods/call-filters.md gives the method.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit, logsumexp

# Fewer carriers cannot show that an allele's fraction is the same in every tumour.
MIN_CARRIER_COUNT = 3
# The prior's weight, in calls, that a tumour's median is the cohort's.
_MEDIAN_PRIOR_COUNT = 2
# Even clonal mutations vary this much in logit, through local copy number.
_MIN_SOMATIC_SD = 0.3
# A recurrent somatic allele may be subclonal, by these shifts of its logit, or amplified.
_SOMATIC_SHIFTS = np.array([0.7, 0, -0.7, -1.4])
_SOMATIC_SHIFT_PRIOR = np.array([0.15, 0.6, 0.2, 0.05])
# The allele fractions that a recurrent artefact may have, with equal prior probability.
_ERROR_RATES = np.array([0.005, 0.01, 0.02, 0.03, 0.045, 0.06])
# Polymerase slippage in a repeat gives higher error rates than substitution errors do.
_REPEAT_ERROR_FACTOR = 1.7
# Variation of one site's logit error rate between libraries.
_ERROR_SD = 0.25
# An error is this far below its tumour's median logit. In normal tissue and duplex data, real
# mutations are as rare as errors, and so are never taken for them.
_MIN_ERROR_DISTANCE = 1.1
# Few recurrent SNVs are artefacts.
_ARTEFACT_PRIOR = 0.02
# Many recurrent indels in repeats are.
_REPEAT_ARTEFACT_PRIOR = 0.3
# The fraction of calls at an artefact's site that are real mutations.
_REAL_CALL_FRACTION = 0.1
# Reference bias, and copy-number imbalance in a tumour, widen a heterozygous variant's logit.
_BALANCED_SD = 0.1
_IMBALANCED_SD = 0.7
# A homozygous variant has a few reference reads from errors.
_HOMOZYGOUS_LOGIT = 4.5
_HOMOZYGOUS_SD = 1.0
_HOMOZYGOUS_FRACTION = 0.1
# Somatic alternatives to a SNP. Copy-number change raises a hotspot's logit, or scatters it.
_CLONAL_SHIFTS = np.array([0, 0.35])
_PURE_LOGIT = -0.3
_AMPLIFIED_SHIFTS = np.array([-1.4, -0.7, 0, 0.7, 1.4])
_OUTLIER_FRACTION = 0.05
_OUTLIER_SD = 3.0
# The log likelihood ratio from which an allele, or a tumour's leak, is taken for germline.
MIN_GERMLINE_LOG_RATIO = 3.0
# The two-component mixture converges in fewer iterations.
_EM_ITERATIONS = 30


def tabulate_fractions(
    tumour: np.ndarray, alt_count: np.ndarray, depth: np.ndarray
) -> pd.DataFrame:
    """Return `tumour`, the `logit` allele fraction and its sampling `variance` for each call.

    `tumour`, `alt_count` and `depth` have one item for each call. Calls without read counts
    are omitted; the index is the position in the arguments.
    """
    rows = np.flatnonzero((alt_count > 0) & (depth >= alt_count))
    alt, ref = alt_count[rows] + 0.5, depth[rows] - alt_count[rows] + 0.5
    columns = {"tumour": tumour[rows], "logit": np.log(alt / ref), "variance": 1 / alt + 1 / ref}
    return pd.DataFrame(columns, rows)


def add_somatic_distribution(calls: pd.DataFrame, *, use: np.ndarray) -> pd.DataFrame:
    """Add the `centre` and `somatic_sd` of its tumour to each of `calls`, from the mask `use`."""
    sample = calls[use] if use.any() else calls
    cohort_median = sample["logit"].median()
    by_tumour = sample.groupby("tumour")["logit"].agg(["median", "size"])
    weight = by_tumour["size"] / (by_tumour["size"] + _MEDIAN_PRIOR_COUNT)
    centres = cohort_median + weight * (by_tumour["median"] - cohort_median)
    centre = calls["tumour"].map(centres).fillna(cohort_median)
    residual = sample["logit"] - centre[sample.index]
    variance = max((residual**2 - sample["variance"]).mean(), _MIN_SOMATIC_SD**2)
    return calls.assign(centre=centre, somatic_sd=np.sqrt(variance))


def _compute_log_density(
    calls: pd.DataFrame, mean: np.ndarray | float, sd: np.ndarray | float
) -> np.ndarray:
    """Return calls × means: the normal log density, without its constant."""
    variance = calls[["variance"]].to_numpy() + np.square(sd)
    return -((calls[["logit"]].to_numpy() - mean) ** 2 / variance + np.log(variance)) / 2


def _compute_somatic_density(calls: pd.DataFrame, shifts: np.ndarray | float = 0) -> np.ndarray:
    centre, sd = (calls[[name]].to_numpy() for name in ("centre", "somatic_sd"))
    return _compute_log_density(calls, centre + shifts, sd)


def _compute_germline_density(calls: pd.DataFrame, *, imbalanced_fraction: float) -> np.ndarray:
    balanced_fraction = 1 - imbalanced_fraction - _HOMOZYGOUS_FRACTION
    densities = _compute_log_density(
        calls,
        np.array([0, 0, _HOMOZYGOUS_LOGIT]),
        np.array([_BALANCED_SD, _IMBALANCED_SD, _HOMOZYGOUS_SD]),
    )
    return np.log(
        np.exp(densities) @ [balanced_fraction, imbalanced_fraction, _HOMOZYGOUS_FRACTION] + 1e-300
    )


def _compute_error_density(calls: pd.DataFrame) -> np.ndarray:
    """Return calls × `_ERROR_RATES`."""
    rates = np.where(calls[["in_repeat"]], _REPEAT_ERROR_FACTOR, 1) * _ERROR_RATES
    mean = np.minimum(logit(rates), calls[["centre"]].to_numpy() - _MIN_ERROR_DISTANCE)
    return _compute_log_density(calls, mean, _ERROR_SD)


def _sum_by_allele(calls: pd.DataFrame, values: np.ndarray) -> np.ndarray:
    """Return, for each call, the sum of `values` over its allele's carriers."""
    weighted = pd.DataFrame(values * calls[["weight"]].to_numpy())
    return weighted.groupby(calls["allele"].to_numpy()).transform("sum").to_numpy()


def _compute_somatic_evidence(calls: pd.DataFrame) -> np.ndarray:
    """Return the log marginal likelihood of each call's allele, if it is somatic."""
    sums = _sum_by_allele(calls, _compute_somatic_density(calls, _SOMATIC_SHIFTS))
    return logsumexp(sums + np.log(_SOMATIC_SHIFT_PRIOR), axis=1)


def compute_artefact_probability(calls: pd.DataFrame) -> np.ndarray:
    """Return the posterior probability that each call of a recurrent allele is an artefact.

    Args:
        calls: From `add_somatic_distribution`, with `allele`, `in_repeat`, and a `weight` that
            sums to 1 over a patient's calls of an allele.
    """
    error = _compute_error_density(calls) + np.log1p(-_REAL_CALL_FRACTION)
    mixture = np.logaddexp(error, _compute_somatic_density(calls) + np.log(_REAL_CALL_FRACTION))
    by_rate = _sum_by_allele(calls, mixture) - np.log(len(_ERROR_RATES))
    evidence = logsumexp(by_rate, axis=1)
    prior = np.where(calls["in_repeat"], _REPEAT_ARTEFACT_PRIOR, _ARTEFACT_PRIOR)
    site_probability = expit(logit(prior) + evidence - _compute_somatic_evidence(calls))
    return site_probability * np.exp(by_rate - evidence[:, None] + error - mixture).sum(axis=1)


def resembles_error(calls: pd.DataFrame) -> np.ndarray:
    """Return which `calls` would be taken for artefacts at a site that is known to have them."""
    error = logsumexp(_compute_error_density(calls), axis=1) - np.log(len(_ERROR_RATES))
    return error - _compute_somatic_density(calls)[:, 0] > logit(_REAL_CALL_FRACTION)


def compute_snp_log_ratio(calls: pd.DataFrame) -> np.ndarray:
    """Return the log likelihood ratio of germline to somatic for each call's recurrent allele.

    `calls` is as for `compute_artefact_probability`.
    """
    germline = _compute_germline_density(calls, imbalanced_fraction=0.2)
    centre, sd = (calls[[name]].to_numpy() for name in ("centre", "somatic_sd"))
    # A clonal hotspot varies less than its tumours' other calls, and in pure ones is near a half.
    clonal_mean = np.column_stack([centre + _CLONAL_SHIFTS, np.full(len(calls), _PURE_LOGIT)])
    densities = np.column_stack(
        [
            _compute_log_density(calls, clonal_mean, _BALANCED_SD),
            _compute_log_density(calls, centre + _AMPLIFIED_SHIFTS, sd),
        ]
    )
    outlier = _compute_log_density(calls, 0, _OUTLIER_SD) + logit(_OUTLIER_FRACTION)
    densities = np.logaddexp(densities, outlier) + np.log1p(-_OUTLIER_FRACTION)
    return _sum_by_allele(calls, germline[:, None] - densities).min(axis=1)


def resembles_germline(calls: pd.DataFrame) -> np.ndarray:
    """Return which `calls` are within two SDs of a heterozygous or a homozygous variant."""
    logits, variance = calls["logit"].to_numpy(), calls["variance"].to_numpy()
    is_heterozygous = logits**2 < 4 * (variance + _BALANCED_SD**2)
    return is_heterozygous | (logits > _HOMOZYGOUS_LOGIT - 2 * _HOMOZYGOUS_SD)


def fit_germline_log_odds(calls: pd.DataFrame) -> np.ndarray:
    """Fit each tumour as a mixture of somatic and germline calls, by EM.

    Args:
        calls: From `tabulate_fractions`.

    Returns:
        Each call's posterior log odds of being germline; -inf in tumours that show no leak.
    """
    tumour, logits = pd.factorize(calls["tumour"])[0], calls["logit"].to_numpy()
    germline = _compute_germline_density(calls, imbalanced_fraction=0)
    call_counts = np.bincount(tumour)

    def fit_somatic_density(weight: np.ndarray) -> np.ndarray:
        mean = np.average(logits, weights=weight + 1e-9)
        totals = np.bincount(tumour, weight * logits) + _MEDIAN_PRIOR_COUNT * mean
        centre = (totals / (np.bincount(tumour, weight) + _MEDIAN_PRIOR_COUNT))[tumour]
        variance = np.average((logits - centre) ** 2 - calls["variance"], weights=weight + 1e-9)
        sd = np.sqrt(max(variance, _MIN_SOMATIC_SD**2))
        return _compute_log_density(calls, centre[:, None], sd)[:, 0]

    responsibility = resembles_germline(calls).astype(float)
    for _ in range(_EM_ITERATIONS):
        fraction = ((np.bincount(tumour, responsibility) + 0.5) / (call_counts + 1))[tumour]
        log_odds = logit(fraction) + germline - fit_somatic_density(1 - responsibility)
        responsibility = expit(log_odds)
    gain = np.bincount(tumour, np.log1p(-fraction) + np.logaddexp(0, log_odds))
    return np.where(gain[tumour] > MIN_GERMLINE_LOG_RATIO, log_odds, -np.inf)
