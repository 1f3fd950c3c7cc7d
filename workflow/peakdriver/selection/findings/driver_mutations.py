"""Each mutation of a selected gene, with its probability of being a driver.

Selection multiplies an allele's rate by γ, so its odds of being a driver are γ − 1. Four steps
turn the weights, which were learned from these same mutations, into probabilities that hold:

1. A mutation at a hotspot is a driver, and a codon that recurs has some probability of being one.
2. Passengers are in proportion to a tumour's burden and drivers seldom are, so the odds are
   multiplied by burden^(slope − 1), with a slope that each gene's mutations estimate.
3. In each gene and class, the odds away from hotspots are scaled to leave as many passengers as
   the background makes likely.
4. The result is multiplied by the probability that the gene is selected at all, and for a loss of
   function by the probability that it is selected for that.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp, softmax

from peakdriver.io.contigs import Contigs, position_of
from peakdriver.selection.background.model import Background
from peakdriver.selection.build_cohort.row_table import label_codes
from peakdriver.selection.classes import (
    FRAMESHIFT,
    INDELS,
    INFRAME,
    MISSENSE,
    SYNONYMOUS,
    TRUNCATING,
)
from peakdriver.selection.codes import BASES, Consequence, VariantType, format_protein_changes
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.gene_test.counts import GeneCounts
from peakdriver.selection.results import GeneSelection
from peakdriver.selection.weights.model import Weights, list_selected_genes
from peakdriver.stats.regression import compute_log_pmf

# From drivers that are commoner in tumours with few mutations, to drivers that follow burden.
_SLOPES = np.linspace(-0.5, 1, 7)
# The grid of log factors on the odds, wide enough to make any mutation either kind.
_LOG_SCALES = np.linspace(-12, 12, 241)
# For each codon that is a certain hotspot, this many more are expected to have only two hits.
_DOUBLES_PER_HOTSPOT = 0.25
# Drivers are spread about evenly over this many natural logs of p.
_LOG_P_RANGE = 10
# Of the Gamma prior on a class's drivers: the weights say its mean, but only roughly.
_DRIVER_SIZE = 3
_LOSS_OF_FUNCTION = [*TRUNCATING, FRAMESHIFT]
_KEY = ["gene", "tumour", "locus"]
_SYNONYMOUS_CONSEQUENCES = [Consequence.SYNONYMOUS, Consequence.SYNONYMOUS_SHARED]


def list_driver_mutations(
    cohort: Cohort,
    background: Background,
    counts: GeneCounts,
    selection: GeneSelection,
    contigs: Contigs,
    *,
    fdr: float,
) -> pd.DataFrame:
    """Estimate the driver probability of each mutation of a selected gene.

    A synonymous mutation has probability 0. One without a weight, since not every panel covers
    it, takes its gene's mean.

    Args:
        cohort: The annotated mutations.
        background: The neutral rates.
        counts: Each gene's observed and expected mutations.
        selection: genes.tsv and the weights.
        contigs: Supplies the chromosome names.
        fdr: The false discovery rate at which a gene counts as selected.

    Returns:
        driver_mutations.tsv, with the genes in the order of genes.tsv.
    """
    weights, selected = selection.weights, list_selected_genes(selection.genes, fdr=fdr)
    genes = pd.Index(weights.names).get_indexer(selected)
    events = cohort.events[np.isin(cohort.events["gene"], genes)]
    probabilities = _estimate_driver_probabilities(
        background, counts, weights, genes
    ).drop_duplicates(_KEY)
    gene_probability = pd.Series(_estimate_selection_probability(selection.genes, selected), genes)
    probabilities["probability"] *= probabilities["gene"].map(gene_probability)
    events = events.merge(probabilities, how="left", on=_KEY)
    gene_mean = events.groupby("gene")["probability"].transform("mean")
    probability = (
        events["probability"]
        .fillna(gene_mean)
        .mask(events["consequence"].isin(_SYNONYMOUS_CONSEQUENCES), 0)
    )

    long_changes = events[_KEY].merge(
        cohort.long_changes.drop_duplicates(_KEY), how="left", on=_KEY
    )
    is_snv, letters = events["kind"] == VariantType.SNV, np.array(list(BASES))
    locus = events["locus"].to_numpy()
    table = pd.DataFrame(
        {
            "gene": weights.names[events["gene"]],
            "tumour": cohort.tumours["tumour"].to_numpy()[events["tumour"]],
            "chrom": contigs.get_names(locus),
            "start": position_of(locus),
            "end": position_of(events["end"].to_numpy()),
            "ref": long_changes["ref"].mask(is_snv, letters[events["ref"]]),
            "alt": long_changes["alt"].mask(is_snv, letters[events["alt"]]),
            "consequence": label_codes(events["consequence"], Consequence),
            "codon": events["codon"] + 1,
            "protein_change": long_changes["protein_change"].mask(
                is_snv, format_protein_changes(events)
            ),
            "driver_probability": probability,
        }
    )
    rank = pd.Index(genes).get_indexer(events["gene"])
    return table.iloc[np.lexsort([events["tumour"], locus, rank])].reset_index(drop=True)


def _estimate_driver_probabilities(
    background: Background, counts: GeneCounts, weights: Weights, genes: np.ndarray
) -> pd.DataFrame:
    """Return `gene`, `tumour`, `locus` and `probability` of the weighted mutations of `genes`."""
    weighted = weights.mutations[np.isin(weights.mutations["gene"], genes)].drop_duplicates(_KEY)
    mutations = background.mutations.merge(weighted, on=_KEY)
    if mutations.empty:
        return mutations[_KEY].assign(probability=0.0)
    at_codon = mutations.groupby(["gene", "class", "codon"])["tumour"].transform("nunique")
    hits = np.where(mutations["class"].isin([MISSENSE, INFRAME]), at_codon, 1)
    weight, factor = (
        mutations["weight"].to_numpy(),
        _compute_burden_factors(mutations, weights.level),
    )
    expected, probability = (
        counts.expected * background.compute_gene_effects(),
        np.zeros(len(mutations)),
    )
    for (gene, index), rows in mutations.groupby(["gene", "class"]).indices.items():
        is_single = hits[rows] == 1
        median_weight = (
            np.median(weight[rows][is_single]) if is_single.any() else weight[rows].min()
        )
        odds = np.where(is_single, weight[rows], median_weight) * factor[rows]
        hotspot = _estimate_hotspot_probability(hits[rows], counts.same_codon_probability[gene])
        # With several panels, only a part of the class's mutations is weighted.
        mean = expected[gene, index] * len(rows) / counts.observed[gene, index]
        size = counts.size[gene] + counts.observed[gene, SYNONYMOUS]
        if (is_outside_hotspot := hotspot < 0.5).any():
            passengers = _estimate_passenger_count(
                odds[is_outside_hotspot], mean, counts.indel_size if index in INDELS else size
            )
            odds *= _find_scale(odds[is_outside_hotspot], passengers)
        probability[rows] = 1 - (1 - hotspot) / (1 + odds)
        if index in _LOSS_OF_FUNCTION:
            probability[rows] *= _estimate_excess_probability(
                counts.observed[gene, _LOSS_OF_FUNCTION].sum(),
                expected[gene, _LOSS_OF_FUNCTION].sum(),
                size,
            )
    return mutations[_KEY].assign(probability=probability)


def _estimate_selection_probability(selection: pd.DataFrame, genes: np.ndarray) -> np.ndarray:
    """Return one minus each gene's local false discovery rate.

    Per unit of log p, the null density is gene count × p. The drivers' density is that of the
    genes whose p is a little smaller.
    """
    p = selection.set_index("gene")["p"]
    ordered, gene_p = np.sort(p.to_numpy()), p[genes].to_numpy()
    nearby = np.searchsorted(ordered, gene_p) - np.searchsorted(
        ordered, gene_p * np.exp(-_LOG_P_RANGE)
    )
    drivers = np.maximum(nearby - len(p) * gene_p, 1) / _LOG_P_RANGE
    return drivers / (drivers + len(p) * gene_p)


def _estimate_excess_probability(observed: int, mean: float, size: float) -> float:
    """Return the posterior, from even odds, that a count includes a geometric number of drivers."""
    passengers = np.arange(observed + 1)
    neutral = compute_log_pmf(passengers, np.array(mean + 1e-9), size)
    drivers = compute_log_pmf(observed - passengers, np.array(max(observed - mean, 1)), 1)
    return float(expit(logsumexp(neutral + drivers) - neutral[-1]))


def _estimate_hotspot_probability(hits: np.ndarray, same_codon: float) -> np.ndarray:
    """Return the probability that each mutation of a gene is at a hotspot, from its codon's `hits`.

    The odds for a codon hit twice are the hotspots that the gene's other codons predict, over
    the codons that the null would hit twice. Each further hit raises the odds.
    """
    scattered_count, doubles = int(np.sum(hits <= 2)), int(np.sum(hits == 2)) / 2
    collision_probability = min(max(scattered_count, 2) * same_codon, 0.5)
    null_doubles = max(scattered_count - 1, 1) * collision_probability / 2
    other_hotspots = np.sum(1 / hits[hits > 2]) - (hits > 2)
    expected = max(doubles - 1 - null_doubles, 0) + _DOUBLES_PER_HOTSPOT * (other_hotspots + 0.2)
    log_odds = np.log(expected / null_doubles) - (hits - 2) * np.log(collision_probability)
    return np.where(hits > 1, expit(log_odds), 0)


def _compute_burden_factors(mutations: pd.DataFrame, level: np.ndarray) -> np.ndarray:
    """Return the factor on each mutation's odds, from its tumour's passenger rate `level`."""
    relative = level[:, None] / level.mean()
    # Each column leaves the expected number of drivers as it is.
    factors = relative ** (_SLOPES - 1) / np.mean(relative**_SLOPES, axis=0)
    odds = mutations["weight"].to_numpy()[:, None] * factors[mutations["tumour"]]
    gene = pd.factorize(mutations["gene"])[0]
    evidence = pd.DataFrame(np.log1p(odds)).groupby(gene).sum().to_numpy()
    # The genes share a prior on the slope, which is the mean of their posteriors.
    posterior = softmax(evidence, axis=1)
    for _ in range(10):
        prior = posterior.sum(axis=0) + 1 / len(_SLOPES)
        posterior = softmax(evidence + np.log(prior), axis=1)
    return np.vecdot(factors[mutations["tumour"]], posterior[gene])


def _estimate_passenger_count(odds: np.ndarray, mean: float, size: float) -> float:
    """Return the posterior mean of the negative binomial part of some mutations.

    The other part, the drivers, has a wide prior with the mean that the `odds` give.
    """
    passengers, drivers = np.arange(len(odds) + 1), np.sum(odds / (1 + odds)) + 1e-9
    logs = compute_log_pmf(passengers, np.array(mean + 1e-9), size)
    logs += compute_log_pmf(len(odds) - passengers, drivers, _DRIVER_SIZE)
    return float(softmax(logs) @ passengers)


def _find_scale(odds: np.ndarray, passengers: float) -> float:
    """Return the factor on `odds` at which the expected passengers equal `passengers`."""
    passenger_counts = (1 / (1 + np.outer(np.exp(_LOG_SCALES), odds))).sum(axis=1)
    return float(np.exp(np.interp(-passengers, -passenger_counts, _LOG_SCALES)))
