"""Users' score tracks, such as conservation or CADD, as weights on missense mutations."""

from collections.abc import Mapping

import numpy as np

from peakdriver.selection.background.model import Background
from peakdriver.selection.background.track_effects import (
    MutationSample,
    ValueTrack,
    fit_effects,
    sample_bases,
    weight_opportunities,
)
from peakdriver.selection.classes import MISSENSE
from peakdriver.selection.codes import N_SNV_TYPES
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.reference import CodingReference, split_gene_batches
from peakdriver.selection.weights.model import Scores
from peakdriver.stats.count_tests import Count

# A Gamma effect this wide leaves each gene its own level, so bases are compared within genes.
_WITHIN_GENES = 1e-6
# The effects change little after this many iterations.
_EM_ITERATION_COUNT = 8
# The gene test counts the missense SNVs that score in this top fraction as damaging.
_DAMAGING_FRACTION = 0.3
# With less variation between log weights, that count is not worth a degree of freedom.
_MIN_LOG_WEIGHT_SD = 0.3
# Their count is binomial given the gene's missense alleles. A Poisson's tail is a little wider.
_POISSON_SIZE = 1e4


def _learn_effects(
    possible: MutationSample, observed: MutationSample, excess: np.ndarray
) -> np.ndarray:
    """Expectation-maximisation: each mutation counts by its driver probability."""
    coefficients = np.zeros(possible.features.shape[1] + 1)
    total = np.bincount(possible.gene, possible.mass, len(excess)) + 1e-300
    for _ in range(_EM_ITERATION_COUNT):
        factor = np.exp(possible.features @ coefficients[:-1])
        mean = np.bincount(possible.gene, possible.mass * factor, len(excess)) / total + 1e-9
        weight = (excess / mean)[observed.gene] * np.exp(observed.features @ coefficients[:-1])
        drivers = observed._replace(mass=weight / (1 + weight))
        coefficients, _ = fit_effects(possible, drivers, size=_WITHIN_GENES)
    return coefficients[:-1]


def fit_scores(
    cohort: Cohort,
    reference: CodingReference,
    background: Background,
    tracks: Mapping[str, ValueTrack],
    *,
    by_class: np.ndarray,
    selected: np.ndarray,
    fixed_effects: Mapping[str, float | None],
) -> Scores:
    """Fit factors exp(score · effect) on missense SNVs, with mean 1 in each gene.

    Args:
        cohort: The annotated mutations.
        reference: The coding genes.
        background: The neutral rates.
        tracks: The scores, by name.
        by_class: γ − 1, genes × classes.
        selected: A mask of the genes to learn from.
        fixed_effects: Pre-trained effects per unit of score, by name; the others are learned.

    Returns:
        The factors and the effects.
    """
    rates = background.rates[:, :N_SNV_TYPES].sum(axis=0)
    opportunities = cohort.opportunities[:, :, MISSENSE]
    is_sampled = selected if selected.any() else opportunities.any(axis=1)
    genes = np.flatnonzero(is_sampled)
    parts = split_gene_batches(3 * reference.genes["codons"].to_numpy()[genes])
    possible, features = sample_bases(
        (reference.get_bases(genes[part], cohort.covered) for part in parts),
        {f"score {name}": track for name, track in tracks.items()},
        lambda _, types, consequence: (consequence == MISSENSE) * rates[types],
        bases=cohort.opportunities[is_sampled].sum() / 3,
    )
    mutations = background.mutations
    scored = ((mutations["class"] == MISSENSE) & (mutations["type"] < N_SNV_TYPES)).to_numpy()
    snvs = mutations[scored]
    gene, values = snvs["gene"].to_numpy(), features.get_snv_features(snvs)
    # A hotspot counts once: its recurrence has a weight of its own.
    distinct = ~snvs.duplicated(["gene", "locus", "alt"]).to_numpy()
    rows = selected[gene] & distinct
    coefficients = _learn_effects(
        possible,
        MutationSample(gene[rows], np.ones(rows.sum()), values[rows]),
        by_class[:, MISSENSE],
    )
    for index, name in enumerate(tracks):
        if fixed_effects.get(name) is not None:
            coefficients[index] = fixed_effects[name]

    threshold = _find_damaging_threshold(possible.features @ coefficients, possible.mass)
    weighted, damaging = weight_opportunities(
        reference.iterate_batches(cohort.covered),
        features,
        coefficients,
        genes=len(opportunities),
        weights=[np.exp, lambda predictor: predictor >= threshold],
    )[..., MISSENSE]
    total_rate = opportunities @ rates + 1e-300
    mean, predictor = (weighted @ rates + 1e-300) / total_rate, values @ coefficients
    by_mutation = np.ones(len(mutations))
    by_mutation[scored] = np.exp(predictor) / mean[gene]
    # Distinct alleles in distinct tumours, since recurrence has a count of its own.
    distinct &= ~snvs.duplicated(["gene", "tumour"]).to_numpy()
    count = Count(
        np.bincount(gene[distinct & (predictor >= threshold)], minlength=len(opportunities)),
        np.bincount(gene[distinct], minlength=len(opportunities)) * (damaging @ rates) / total_rate,
        np.full(len(opportunities), _POISSON_SIZE),
    )
    effects = dict(zip(tracks, coefficients.tolist(), strict=True))
    return Scores(
        weighted / np.maximum(opportunities, 1) / mean[:, None], by_mutation, count, effects
    )


def _find_damaging_threshold(predictor: np.ndarray, mass: np.ndarray) -> float:
    """Return the minimum score · effect of a damaging SNV; infinite for uninformative scores."""
    centre = np.average(predictor, weights=mass)
    if np.sqrt(np.average((predictor - centre) ** 2, weights=mass)) < _MIN_LOG_WEIGHT_SD:
        return np.inf
    quantile = np.quantile(predictor, 1 - _DAMAGING_FRACTION, weights=mass, method="inverted_cdf")
    # With a score of few values, the quantile may be the lowest of them.
    return max(quantile, predictor[predictor > centre].min())
