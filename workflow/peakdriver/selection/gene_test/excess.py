"""Test each gene's nonsynonymous mutations against the background rate."""

import numpy as np
import pandas as pd
from scipy.special import betainc, betaincinv, chdtrc, softmax

from peakdriver.selection.background.model import Background
from peakdriver.selection.classes import CLASSES, INDELS, MISSENSE, SYNONYMOUS, TRUNCATING
from peakdriver.selection.gene_test.counts import GeneCounts, count_genes
from peakdriver.selection.gene_test.negative_control import compute_decoy_p, recalibrate_q
from peakdriver.stats.count_tests import Count, combine_count_tests, condition_on_neutral
from peakdriver.stats.multiple_testing import MIN_P_VALUE, compute_q_values
from peakdriver.stats.regression import compute_log_pmf, fit_counts, standardise_columns

# With this many genes, most are passengers, and an excess that they share is not selection.
_MIN_EXOME_GENE_COUNT = 1000
# Real gene rates have a heavier tail than a Gamma. This fraction of genes may be outliers.
_OUTLIER_FRACTION = 0.1
# α of an outlier's effect: so wide that only the gene's mutations determine it.
_OUTLIER_SIZE = 0.5
# A higher rate than this is selection, and says nothing of the gene's indels.
_MAX_GENE_EFFECT = 4.0
SUBSTITUTIONS = {"missense": [MISSENSE], "truncating": TRUNCATING}


def find_selected_genes(background: Background) -> pd.DataFrame:
    """Test each gene for more nonsynonymous mutations than `background` expects.

    Returns:
        genes.tsv: one row per sequenced gene, by rising p. Its index is the background's row.
    """
    return tabulate_genes(count_genes(background))


def tabulate_genes(counts: GeneCounts) -> pd.DataFrame:
    """Return genes.tsv for `counts`, as `find_selected_genes` does."""
    observed, expected = counts.observed, counts.expected
    table = {"gene": counts.genes["gene"].to_numpy()}
    for index, name in enumerate(CLASSES):
        is_local = index != SYNONYMOUS and index not in INDELS
        mean = _condition_on_synonymous(counts, [index]).mean if is_local else expected[:, index]
        table |= {f"observed_{name}": observed[:, index], f"expected_{name}": mean}
    for name, classes in SUBSTITUTIONS.items():
        table |= estimate_rate_ratio(f"dnds_{name}", _condition_on_synonymous(counts, classes))
    table |= estimate_rate_ratio("dnds_indel", get_indel_count(counts)) | compute_excess_p_values(
        counts
    )
    result = pd.DataFrame(table)[expected.sum(axis=1) > 0]
    result["q"] = recalibrate_q(result["p"].to_numpy(), compute_decoy_p(counts))
    if counts.flags is not None:
        result["flag"] = pd.array(counts.flags[result.index], "str")
    result["p_negative"] = compute_deficit_p(counts)[result.index]
    result["q_negative"] = compute_q_values(result["p_negative"].to_numpy())
    return result.sort_values(["p", "gene"])


def compute_excess_p_values(counts: GeneCounts) -> dict[str, np.ndarray]:
    """Return the `p` of each gene of `counts`, and its parts: `p_missense` and so on.

    Missense, truncating, indel and recurrent mutations are each negative binomial, given the
    gene's synonymous ones. Their combined p is averaged over whether the gene's
    rate is ordinary or an outlier.
    """
    passenger, indels = counts.genes["passenger"].to_numpy(), get_indel_count(counts)
    substitutions = {
        name: Count(
            counts.independent[:, classes].sum(axis=1),
            counts.expected[:, classes].sum(axis=1) * estimate_passenger_excess(counts, classes),
            counts.size,
        )
        for name, classes in SUBSTITUTIONS.items()
    }
    within_missense = {"hotspot": counts.count_repeats()}
    if counts.damaging:
        within_missense["score"] = counts.damaging
    p_values: dict[str, np.ndarray] = {}
    for synonymous, probability in compute_rate_components(get_synonymous_count(counts)):
        parts = (
            condition_on_gene_rate(synonymous, substitutions, indels, passenger) | within_missense
        )
        part_p_values = {f"p_{name}": count.compute_upper_tail() for name, count in parts.items()}
        for name, p in (part_p_values | {"p": combine_count_tests(list(parts.values()))}).items():
            p_values[name] = np.minimum(p_values.get(name, 0) + probability * p, 1)
    return p_values


def compute_deficit_p(counts: GeneCounts) -> np.ndarray:
    """Return the p of each gene of `counts` for too few nonsynonymous substitutions.

    This is Fisher's combination of the lower tails of the missense count, given the synonymous
    one, and of the truncating count, given both. It is averaged as the test of an excess is.
    """
    p = np.zeros(len(counts.observed))
    for synonymous, probability in compute_rate_components(get_synonymous_count(counts)):
        observed, mean, size = synonymous
        log_p = np.zeros(len(p))
        for classes in SUBSTITUTIONS.values():
            class_observed = counts.observed[:, classes].sum(axis=1)
            class_mean = counts.expected[:, classes].sum(axis=1)
            class_mean *= min(1, _estimate_passenger_factor(counts, classes))
            # The negative binomial's distribution function, as a regularised beta function.
            odds = class_mean / (size + mean)
            tail = betainc(size + observed, class_observed + 1, 1 / (1 + odds))
            log_p += np.log(np.maximum(tail, MIN_P_VALUE))
            observed, mean = observed + class_observed, mean + class_mean
        p += probability * chdtrc(2 * len(SUBSTITUTIONS), -2 * log_p)
    return np.clip(p, MIN_P_VALUE, 1)


def get_synonymous_count(counts: GeneCounts) -> Count:
    """Return the observed and expected synonymous mutations of each gene of `counts`."""
    return Count(
        counts.observed[:, SYNONYMOUS], counts.expected[:, SYNONYMOUS] + 1e-12, counts.size
    )


def compute_rate_components(synonymous: Count) -> list[tuple[Count, np.ndarray]]:
    """Return `synonymous` as an ordinary gene's and an outlier's, with posterior probabilities."""
    components = [synonymous, synonymous._replace(size=np.minimum(synonymous.size, _OUTLIER_SIZE))]
    prior = np.log([[1 - _OUTLIER_FRACTION], [_OUTLIER_FRACTION]])
    probabilities = softmax(
        [compute_log_pmf(*component) for component in components] + prior, axis=0
    )
    return list(zip(components, probabilities, strict=True))


def estimate_passenger_excess(counts: GeneCounts, classes: list[int]) -> float:
    """Return the factor, at least 1, by which the passengers of `counts` exceed `classes`' rate.

    Some call filters cause such an excess in every gene.
    """
    return max(1.0, _estimate_passenger_factor(counts, classes))


def _estimate_passenger_factor(counts: GeneCounts, classes: list[int]) -> float:
    """Return the passengers' observed over expected count of `classes`; 1 on a panel."""
    if np.count_nonzero(counts.expected.any(axis=1)) < _MIN_EXOME_GENE_COUNT:
        return 1.0
    count, passenger = _condition_on_synonymous(counts, classes), counts.genes["passenger"]
    return count.observed[passenger].sum() / count.mean[passenger].sum()


def _condition_on_synonymous(counts: GeneCounts, classes: list[int]) -> Count:
    synonymous = get_synonymous_count(counts)
    return condition_on_neutral(
        counts.observed[:, classes].sum(axis=1),
        counts.expected[:, classes].sum(axis=1),
        neutral=synonymous.observed,
        expected_neutral=synonymous.mean,
        size=synonymous.size,
    )


def get_indel_count(counts: GeneCounts) -> Count:
    """Return the independent and expected indels of each gene of `counts`."""
    observed, mean = (part[:, INDELS].sum(axis=1) for part in (counts.independent, counts.expected))
    return Count(observed, mean, np.full(len(mean), counts.indel_size))


def estimate_rate_ratio(name: str, count: Count) -> dict[str, np.ndarray]:
    """Return the columns `name`, `name_low` and `name_high`: observed over expected `count`.

    The 95% interval is exact, and allows for the gene effect.
    """
    observed, mean, size = count.observed, np.where(count.mean > 0, count.mean, np.nan), count.size
    low = np.where(observed > 0, betaincinv(np.maximum(observed, 1), size, 0.025), 0)
    high = betaincinv(observed + 1, size, 0.975)
    return {
        name: observed / mean,
        f"{name}_low": low / (1 - low) * size / mean,
        f"{name}_high": high / (1 - high) * size / mean,
    }


def condition_on_gene_rate(
    synonymous: Count, substitutions: dict[str, Count], indels: Count, passenger: np.ndarray
) -> dict[str, Count]:
    """Condition each count on those before it, which makes them independent.

    Args:
        synonymous: Each gene's synonymous count; its size is α of the Gamma gene effect.
        substitutions: Nonsynonymous counts by name.
        indels: The indel count. It follows the gene effect as far as the passengers' does.
        passenger: A mask over the genes.

    Returns:
        The conditional counts of `substitutions`, and of "indel".
    """
    counts, (observed, mean, size) = {}, synonymous
    for name, count in substitutions.items():
        counts[name] = condition_on_neutral(
            count.observed, count.mean, neutral=observed, expected_neutral=mean, size=size
        )
        observed, mean = observed + count.observed, mean + count.mean
    rate = np.log(np.minimum((size + observed) / (size + mean), _MAX_GENE_EFFECT))
    fit = fit_counts(
        indels.observed, indels.mean, standardise_columns(rate[:, None]), use=passenger
    )
    return counts | {"indel": Count(indels.observed, fit.mean, np.full(len(rate), fit.size))}
