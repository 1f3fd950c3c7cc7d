"""Test regulatory elements for selection, and compute their weights for differential tests."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from peakdriver.selection.control_mutations import ControlMutations, select_control_mutations
from peakdriver.selection.gene_test.excess import estimate_rate_ratio
from peakdriver.selection.regulatory.background import CORE, OUTER, WEIGHTED, ElementBackground
from peakdriver.selection.regulatory.flanks import UNCLUSTERED
from peakdriver.selection.weights.model import (
    Weights,
    compute_hotspot_weights,
    count_non_hotspot_drivers,
)
from peakdriver.stats.calibration import check_calibration
from peakdriver.stats.count_tests import (
    Count,
    combine_count_tests,
    compute_expected_repeats,
    condition_on_neutral,
    count_repeats,
)
from peakdriver.stats.multiple_testing import compute_q_values

# Bounds the memory of a genes × tumours matrix.
_BATCH_GENE_COUNT = 500
# The conventional power of a sample-size calculation.
_POWER = 0.8


def _select_independent_mutations(background: ElementBackground) -> pd.DataFrame:
    """Mutations, closest to a site first, less the indels that recur at one locus."""
    mutations = background.mutations.sort_values("proximity_weight", ascending=False, kind="stable")
    return mutations[(mutations["alt"] >= 0) | ~mutations.duplicated(["gene", "locus", "type"])]


def _compute_expected_tumours(background: ElementBackground) -> tuple[np.ndarray, np.ndarray]:
    """How many tumours should be mutated in each gene's cores, and anywhere in its windows."""
    totals = np.zeros((2, len(background.genes)))
    for start in range(0, len(background.genes), _BATCH_GENE_COUNT):
        part = slice(start, start + _BATCH_GENE_COUNT)
        mean = np.cumsum(background.exposure[:WEIGHTED, part] @ background.rates.T, axis=0)
        totals[:, part] = -np.expm1(-mean).sum(axis=2)
    return totals[CORE], totals[OUTER]


def _count_recurrent_snvs(background: ElementBackground) -> Count:
    """SNVs at a base that another tumour has hit, given how many the gene's windows have."""
    genes = background.genes
    snvs = background.mutations[background.mutations["alt"] >= 0]
    repeats = np.bincount(snvs["gene"][snvs.duplicated(["gene", "locus"])], minlength=len(genes))
    # Bases differ in rate, by a factor that `count_repeats` learns.
    null_mean = compute_expected_repeats(
        np.bincount(snvs["gene"], minlength=len(genes)), 1 / (genes["bases"].to_numpy() + 1)
    )
    return count_repeats(repeats, null_mean, passengers=genes["passenger"].to_numpy())


def compute_detectable_enrichment(count: Count, *, tumours: int, level: float) -> np.ndarray:
    """Return the factor on each mean of `count` that gives 80% power at p ≤ `level`.

    It is NaN where a mutation in each of the `tumours` would not be significant.
    """
    lower, upper = np.zeros(len(count.mean), int), np.full(len(count.mean), tumours + 1)
    while (upper - lower > 1).any():
        middle = (lower + upper + 1) // 2
        is_significant = count._replace(observed=middle).compute_upper_tail() <= level
        lower, upper = (
            np.where(is_significant, lower, middle),
            np.where(is_significant, middle, upper),
        )
    probability = betaincinv(upper, count.size, _POWER)
    mean = np.where((upper <= tumours) & (count.mean > 0), count.mean, np.nan)
    return probability / (1 - probability) * count.size / mean


def find_selected_elements(background: ElementBackground, *, fdr: float = 0.1) -> pd.DataFrame:
    """Test each gene's binding sites for an excess of mutations.

    Args:
        background: From `fit_element_background`.
        fdr: `detectable_enrichment` is what a gene needs to be the only discovery at this level.

    Returns:
        A row for each gene with a callable site, sorted by p. `observed` and `expected` count
        tumours, so that a cluster in one tumour is one event.
    """
    genes, size = background.genes, background.genes["size"].to_numpy()
    mutations = _select_independent_mutations(background).sort_values("outer", kind="stable")
    tumours = mutations.drop_duplicates(["gene", "tumour"])
    observed = np.bincount(tumours["gene"], minlength=len(genes))
    core = np.bincount(tumours["gene"][~tumours["outer"]], minlength=len(genes))
    expected_core, expected = _compute_expected_tumours(background)
    counts = {
        "core": Count(core, expected_core, size),
        "outer": condition_on_neutral(
            observed - core,
            expected - expected_core,
            neutral=core,
            expected_neutral=expected_core,
            size=size,
        ),
        "hotspot": _count_recurrent_snvs(background),
    }
    table = genes[["gene", "sites", "bases"]].assign(
        mutations=np.bincount(background.mutations["gene"], minlength=len(genes)),
        observed=observed,
        expected=expected,
        **estimate_rate_ratio("enrichment", Count(observed, expected, size)),
        **{f"p_{name}": count.compute_upper_tail() for name, count in counts.items()},
        p=combine_count_tests(list(counts.values())),
    )
    table = table[table["sites"] > 0]
    table["q"] = compute_q_values(table["p"].to_numpy())
    table["detectable_enrichment"] = compute_detectable_enrichment(
        Count(observed[table.index], expected[table.index], size[table.index]),
        tumours=len(background.level),
        level=fdr / max(1, len(table)),
    )
    return table.sort_values(["p", "gene"])


def find_calibrated_elements(
    background: ElementBackground, *, fdr: float = 0.1
) -> tuple[pd.DataFrame, dict[str, Any] | None]:
    """Run `find_selected_elements(background, fdr=fdr)` with its negative control.

    The control is the p-values of the passenger elements. Intervals next to the sites would not
    do, since only bound DNA shows a site effect that the background misses.

    Returns:
        regulatory.tsv, with p and q recalibrated if the control failed; and the `negative_control`
        object of regulatory.json, which is None without a passenger element.
    """
    table = find_selected_elements(background, fdr=fdr)
    p, is_passenger = table["p"].to_numpy(), background.genes["passenger"].to_numpy()[table.index]
    calibration = check_calibration(p[is_passenger])
    p = calibration.recalibrate(p)
    table = table.assign(p=p, q=compute_q_values(p)).reset_index(drop=True)
    return table, calibration.build_summary("passenger_elements")


def _collect_neutral_mutations(background: ElementBackground) -> ControlMutations:
    """Return the mutations of unselected elements and of all flanks, as one class.

    The flanks have the base composition of their windows, nearly enough for a relative rate.
    """
    mutations = background.mutations
    is_passenger = background.genes["passenger"].to_numpy()[mutations["gene"]]
    neutral = pd.concat([mutations[is_passenger], background.flank_mutations], join="inner")
    return select_control_mutations(background.exposure[CORE] + background.exposure[OUTER], neutral)


def compute_element_weights(background: ElementBackground, *, hotspots: bool = True) -> Weights:
    """Return the driver weights of the elements of `background`, for differential tests.

    γ − 1 follows the proximity weight, scaled to each gene's excess. With `hotspots`, recurrent
    bases get additional weight.
    """
    mutations = _select_independent_mutations(background)
    mutations = mutations[
        (mutations["cluster"] == UNCLUSTERED) | ~mutations.duplicated(["gene", "tumour"])
    ]
    mutations = mutations.sort_values("gene", kind="stable", ignore_index=True)
    gene, rates = mutations["gene"].to_numpy(), background.rates.sum(axis=0)
    expected = background.exposure @ rates
    observed = np.bincount(gene, minlength=len(background.genes))
    drivers = np.maximum(observed - expected[CORE] - expected[OUTER], 1)
    weight, excess = np.zeros(len(gene)), np.zeros(background.exposure.shape[1:])
    if hotspots:
        positions = mutations.assign(place=mutations["locus"], allele=0)
        weight, excess = compute_hotspot_weights(
            positions, _count_recurrent_snvs(background), rates
        )
    base = count_non_hotspot_drivers(drivers, excess @ rates) / (expected[WEIGHTED] + 1e-12)
    return Weights(
        background.genes["gene"].to_numpy(str),
        excess + base[:, None] * background.exposure[WEIGHTED],
        background.rates,
        background.level,
        mutations[["gene", "tumour", "locus"]].assign(
            weight=weight + base[gene] * mutations["proximity_weight"]
        ),
        background.chromosomes,
        control={"passenger_genes": _collect_neutral_mutations(background)},
    )
