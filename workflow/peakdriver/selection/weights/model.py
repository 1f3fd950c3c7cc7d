"""The functional weights, and their estimation by consequence class and by recurrence."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import gammaln, softmax

from peakdriver.io.store.saved import Saved
from peakdriver.selection.background.model import Background
from peakdriver.selection.classes import CLASSES, INFRAME, MISSENSE, SYNONYMOUS
from peakdriver.selection.codes import N_SNV_TYPES
from peakdriver.selection.control_mutations import ControlMutations, collect_control_mutations
from peakdriver.selection.coverage import Coverage
from peakdriver.selection.dosage import ChromosomeCounts
from peakdriver.selection.gene_test.counts import count_missense_repeats
from peakdriver.selection.spectra.signatures import normalise_rows
from peakdriver.stats.count_tests import Count

PATTERNS = ("oncogene", "suppressor")
# Where learning starts: γ − 1 of the nonsynonymous classes, relative to missense.
_INITIAL_PATTERNS = np.array([[1, 0.1, 0.1, 0.1, 0.1, 1], [1, 10, 8, 3, 15, 3]])
# The prior pseudocount, in drivers, for a gene following its pattern.
_GENE_PRIOR = 5.0
# The same for a pattern keeping its initial value.
_PATTERN_PRIOR = 3.0
# No gene counts as more than this many drivers in a pattern, or TP53 would be the pattern.
_MAX_DRIVER_COUNT = 20
# Fixed, so that the user's fdr changes what is reported and not what is learned.
_HIGH_CONFIDENCE_FDR = 0.1
# The pre-trained weight that a class takes when it has none of its own.
_FALLBACK_CLASS = dict.fromkeys(["nonsense", "splice", "frameshift"], "truncating")
_FALLBACK_CLASS |= dict.fromkeys(["start_stop_lost", "inframe"], "missense")


@dataclass(frozen=True)
class Weights(Saved):
    """All that a differential test needs, for coding genes or regulatory elements.

    `excess` (genes × types) @ `rates`ᵀ (types × tumours) is X = λ Σ (γ − 1) μ. `level` is each
    tumour's overall rate. `mutations` has `gene`, `tumour` and `weight` = γ − 1, sorted by gene.
    `chromosomes` and `coverage` say how a gene's rate differs further between tumours. `control`
    has the neutral mutations of the negative control, by class. `snv_level` is proportional to each
    tumour's rate of SNVs alone; if None, `level` serves.
    """

    names: np.ndarray
    excess: np.ndarray
    rates: np.ndarray
    level: np.ndarray
    mutations: pd.DataFrame
    chromosomes: ChromosomeCounts | None = None
    coverage: Coverage | None = None
    control: dict[str, ControlMutations] = field(default_factory=dict)
    snv_level: np.ndarray | None = None


class Scores(NamedTuple):
    """Factors on γ − 1 of missense SNVs: their mean per gene and type, and one per mutation.

    `damaging` is each gene's count of high-scoring missense alleles, for the gene test. `effects`
    has each score's effect on log(γ − 1) per unit.
    """

    by_type: np.ndarray
    by_mutation: np.ndarray
    damaging: Count
    effects: dict[str, float]


class ClassWeights(NamedTuple):
    """γ − 1 as genes × classes, each gene's probability of being a suppressor, and a summary."""

    excess: np.ndarray
    suppressor: np.ndarray
    summary: dict[str, Any]

    def build_table(self, background: Background) -> pd.DataFrame:
        """Return weights.tsv: the mean γ by class of each mutated gene of `background`."""
        names = [f"gamma_{name}" for name in CLASSES[MISSENSE:]]
        table = background.genes[["gene"]].assign(suppressor_probability=self.suppressor)
        table = table.join(pd.DataFrame(1 + self.excess[:, MISSENSE:], columns=names))
        return table[background.get_counts()[0][:, MISSENSE:].any(axis=1)]


def _get_nonsynonymous_counts(background: Background) -> tuple[np.ndarray, np.ndarray]:
    observed, expected = background.get_counts()
    return observed[:, MISSENSE:], (expected * background.compute_gene_effects())[
        :, MISSENSE:
    ] + 1e-9


def _learn_class_weights(background: Background, selected: np.ndarray) -> ClassWeights:
    """Shrink each gene towards two patterns, which are learned from the `selected` genes."""
    observed, expected = _get_nonsynonymous_counts(background)
    drivers = np.maximum(observed - expected, 0)
    total = np.maximum(drivers.sum(axis=1, keepdims=True), 1)
    patterns = _INITIAL_PATTERNS
    for _ in range(10):
        fractions = normalise_rows(patterns[:, None] * expected)
        prior = _GENE_PRIOR * fractions
        responsibility = softmax((gammaln(drivers + prior) - gammaln(prior)).sum(axis=2), axis=0)
        weight = np.where(
            selected, responsibility * np.minimum(1, _MAX_DRIVER_COUNT / total[:, 0]), 0
        )
        predicted = (
            np.einsum("pg,pgc->pc", weight, fractions * total) * _INITIAL_PATTERNS / patterns
        )
        patterns = (
            _INITIAL_PATTERNS * (weight @ drivers + _PATTERN_PRIOR) / (predicted + _PATTERN_PRIOR)
        )
        patterns /= patterns[:, :1]
    prior = np.einsum("pg,pgc->gc", responsibility, prior)
    for _ in range(10):
        excess = total * normalise_rows(drivers + prior) / expected
        drivers = observed * excess / (1 + excess)
    summary = {
        name: dict(zip(CLASSES[MISSENSE:], pattern, strict=True))
        for name, pattern in zip(PATTERNS, patterns, strict=True)
    }
    return ClassWeights(np.pad(excess, ((0, 0), (1, 0))), responsibility[1], {"patterns": summary})


def _rescale_class_weights(
    background: Background, selected: np.ndarray, gamma: Mapping[str, float], rescale: bool
) -> ClassWeights:
    excess = np.array(
        [
            gamma.get(name, gamma[_FALLBACK_CLASS.get(name, name)]) - 1.0
            for name in CLASSES[MISSENSE:]
        ]
    )
    observed, expected = (counts[selected] for counts in _get_nonsynonymous_counts(background))
    scale = 1.0
    if rescale and selected.any() and excess.any():
        scale = max((observed - expected)[:, excess > 0].sum(), 1) / (expected @ excess).sum()
    table = np.tile(np.append(0, scale * excess), (len(selected), 1))
    return ClassWeights(table, np.full(len(selected), np.nan), {"scale": scale})


def list_selected_genes(results: pd.DataFrame, *, fdr: float = _HIGH_CONFIDENCE_FDR) -> np.ndarray:
    """Return the names of the genes whose `q` in `results` (genes.tsv) is below `fdr`."""
    return results["gene"][results["q"] < fdr].to_numpy(str)


def clear_drivers(background: Background, results: pd.DataFrame) -> np.ndarray:
    """Return a mask of the genes of `background` that `results` (genes.tsv) has at q < 0.1."""
    return background.genes["gene"].isin(list_selected_genes(results)).to_numpy()


def fit_class_weights(
    background: Background,
    selected: np.ndarray,
    *,
    gamma: Mapping[str, float] | None = None,
    rescale: bool = True,
) -> ClassWeights:
    """Learn each gene's γ by consequence class, or use one pre-trained set for all genes.

    Args:
        background: The coding mutations and their neutral rates.
        selected: A mask of the genes to learn from, from `clear_drivers`.
        gamma: Pre-trained rate ratios by class, or None to learn them.
        rescale: Scale a pre-trained γ − 1 to the excess in the `selected` genes.

    Returns:
        The weights by class.
    """
    if gamma is None:
        return _learn_class_weights(background, selected)
    return _rescale_class_weights(background, selected, gamma, rescale)


def compute_hotspot_weights(
    mutations: pd.DataFrame, repeats: Count, rates: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the part of γ − 1 that recurrence adds.

    A mutation's weight comes from the other tumours at its position, never from itself, and is
    shrunk by the fraction of the gene's repeats that the null explains.

    Args:
        mutations: `gene`, `tumour`, `type`, the `place` (codon or locus) at which it may recur,
            its `allele` (one possible mutation), and that allele's `exposure`.
        repeats: Each gene's observed and expected recurrences.
        rates: The rate of each type, summed over tumours.

    Returns:
        The addition to each mutation's weight, and to the excess as genes × types.
    """
    position = mutations.groupby(["gene", "place"]).ngroup().to_numpy()
    table = mutations.assign(place=position)
    position_count, gene = position.max(initial=-1) + 1, table["gene"].to_numpy()
    other_tumour_count = (
        np.bincount(table.drop_duplicates(["place", "tumour"])["place"], minlength=position_count)
        - 1
    )
    is_first = ~table.duplicated(["place", "type", "allele"]).to_numpy()
    types, exposure = table["type"].to_numpy(), np.where(is_first, table["exposure"], 0)
    expected = np.bincount(position, exposure * rates[types], position_count) + 1e-300
    excess_fraction = np.maximum(repeats.observed - repeats.mean, 0) / (repeats.observed + 1)
    extra = excess_fraction[gene] * np.maximum(other_tumour_count / expected - 1, 0)[position]
    excess = np.zeros((len(excess_fraction), len(rates)))
    np.add.at(excess, (gene, types), extra * exposure)
    return extra, excess


def count_non_hotspot_drivers(drivers: np.ndarray, at_hotspots: np.ndarray) -> np.ndarray:
    """Return each gene's `drivers` less those `at_hotspots`, with a positive floor."""
    return np.maximum(drivers - at_hotspots, np.minimum(0.1 * drivers, 1))


def _compute_coding_hotspots(
    background: Background, class_index: int
) -> tuple[np.ndarray, np.ndarray]:
    mutations = background.mutations[background.mutations["class"] == class_index]
    gene, is_snv = mutations["gene"].to_numpy(), mutations["type"].to_numpy() < N_SNV_TYPES
    per_allele = (
        background.genes["scale"] * background.compute_gene_effects()[:, class_index]
    ).to_numpy()
    codons = background.exposure[:, :N_SNV_TYPES].sum(axis=(1, 2)) / background.genes["scale"] / 9
    per_codon = background.exposure[gene, mutations["type"], class_index] / codons.to_numpy()[gene]
    table = mutations.assign(
        place=mutations["codon"],
        allele=np.where(is_snv, mutations["locus"], 0),
        exposure=np.where(is_snv, per_allele[gene], per_codon),
    )
    repeats = count_missense_repeats(background)
    if class_index == INFRAME:
        distinct = table.drop_duplicates(["gene", "place", "tumour"])
        repeat_count = np.bincount(
            distinct["gene"], distinct.duplicated(["gene", "place"]), len(per_allele)
        )
        # Repeats slip by themselves, so the first recurrence of an indel proves nothing.
        repeats = Count(repeat_count, np.ones(len(per_allele)), repeats.size)
    return compute_hotspot_weights(table, repeats, background.rates.sum(axis=0))


def assemble_weights(
    background: Background,
    by_class: np.ndarray,
    *,
    hotspots: bool = True,
    scores: Scores | None = None,
) -> Weights:
    """Distribute each class's excess over its alleles, by recurrence and scores.

    Args:
        background: The coding mutations and their neutral rates.
        by_class: γ − 1 as genes × classes, from `fit_class_weights`.
        hotspots: Whether to upweight codons that are mutated in other tumours.
        scores: Factors on missense SNVs, or None.

    Returns:
        The input of a differential test.
    """
    mutations, rates = background.mutations, background.rates.sum(axis=0)
    gene, classes = mutations["gene"].to_numpy(), mutations["class"].to_numpy()
    effects = background.compute_gene_effects()
    weight, excess = np.zeros(len(gene)), np.zeros(background.exposure.shape[:2])
    for index in range(MISSENSE, len(CLASSES)):
        rows, base = classes == index, by_class[:, index]
        exposure = background.exposure[:, :, index] * effects[:, [index]]
        if hotspots and index in (MISSENSE, INFRAME):
            weight[rows], hotspot_excess = _compute_coding_hotspots(background, index)
            excess += hotspot_excess
            expected = exposure @ rates + 1e-300
            base = count_non_hotspot_drivers(base * expected, hotspot_excess @ rates) / expected
        factor = np.ones(rows.sum())
        if scores and index == MISSENSE:
            exposure[:, :N_SNV_TYPES] *= scores.by_type
            factor = scores.by_mutation[rows]
        weight[rows] += base[gene[rows]] * factor
        excess += base[:, None] * exposure
    is_counted, coverage = classes != SYNONYMOUS, background.coverage
    if coverage:
        tumour, locus = mutations["tumour"].to_numpy(), mutations["locus"].to_numpy()
        is_counted &= coverage.is_comparable(gene, tumour, locus)
        # From the average over all tumours, to a tumour in which the gene was sequenced.
        excess *= (
            coverage.common / (coverage.compute_callable_fraction(background.level) + 1e-12)
        )[:, None]
    table = mutations[["gene", "tumour", "locus"]].assign(weight=weight)[is_counted]
    snv_exposure = np.einsum("gtc->t", background.exposure, dtype=float)[:N_SNV_TYPES]
    return Weights(
        background.genes["gene"].to_numpy(str),
        excess,
        background.rates,
        background.level,
        table.sort_values("gene", kind="stable", ignore_index=True),
        background.chromosomes,
        coverage,
        collect_control_mutations(background),
        background.rates[:, :N_SNV_TYPES] @ snv_exposure,
    )
