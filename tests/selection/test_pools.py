"""Pools and hotspots, against planted truth and on real cohorts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from selection_pools import (
    count_pooled_census,
    find_real_drivers,
    score_hotspots,
    score_pool,
    simulate_pool,
)
from selection_studies import ALL_COHORTS, COHORTS, plant_drivers

import peakdriver
from peakdriver.api import Reference
from peakdriver.errors import InputError
from peakdriver.selection.classes import MISSENSE
from peakdriver.selection.pools.genes import find_pool_genes
from peakdriver.simulate.tumours import draw_passengers, draw_tumours, to_maf
from peakdriver.stats.count_tests import compute_weighted_sum_tail

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def simulated(world):
    return simulate_pool(world, seed=1, cohorts=5)


def test_a_weighted_sums_tail_matches_random_draws():
    rng, mean, weights = np.random.default_rng(1), np.array([4, 0.3, 0.05]), np.array([1, 4, 16])
    totals = rng.poisson(rng.gamma(3, 1 / 3, (400_000, 1)) * mean) @ weights
    observed = np.array([[0, 0, 0], [5, 1, 0], [3, 2, 1], [12, 1, 2]])
    p = compute_weighted_sum_tail(
        observed, np.tile(mean, (4, 1)), np.tile(weights, (4, 1)), np.full(4, 3.0)
    )
    assert p == pytest.approx([(totals >= total).mean() for total in observed @ weights], rel=0.1)


def test_the_prior_finds_more_and_promotes_neither_neutral_nor_fast_genes(world, simulated):
    score = score_pool(world, *simulated)
    assert score["true"] > 1.1 * score["true alone"]
    assert score["false"] <= 0.1 * (score["true"] + score["false"])
    assert score["false, fast gene"] <= min(2, score["false alone, fast gene"])
    assert score["false overall"] <= 0.1 * score["true overall"]


def test_a_cohort_is_not_its_own_prior(world, simulated):
    counts = {
        name: drivers.analysis.coding.counts for name, drivers in simulated[0].cohorts.items()
    }
    cohort = counts["cohort_1"]
    observed, independent = cohort.observed.copy(), cohort.independent.copy()
    observed[150, MISSENSE] = independent[150, MISSENSE] = 500
    counts["cohort_1"] = replace(cohort, observed=observed, independent=independent)
    table = find_pool_genes(counts, world.reference).genes_by_cohort
    rows = table[table["gene"] == world.reference.genes["gene"][150]].set_index("cohort")
    assert rows["known"].to_dict() == {name: name != "cohort_1" for name in counts}
    assert rows.index[rows["q"] < 0.1].tolist() == ["cohort_1"]


def test_cohorts_with_common_tumours_raise_an_error(simulated):
    first, second, *_ = simulated[0].cohorts.values()
    with pytest.raises(InputError, match="a and c hold the same tumours"):
        peakdriver.pool_cohorts({"a": first, "b": second, "c": first})


def test_hotspots_are_the_planted_codons(world, simulated):
    """Even genes are oncogenes with four hotspots, and those from 50 on are passengers."""
    hotspots = pd.concat([drivers.hotspots for drivers in simulated[0].cohorts.values()])
    hotspots = hotspots[hotspots["q"] < 0.1]
    gene = pd.Index(world.reference.genes["gene"]).get_indexer(hotspots["gene"])
    assert len(hotspots) > 30
    assert ((gene < 40) & (gene % 2 == 0)).mean() > 0.9


@pytest.fixture(scope="module")
def by_subtype(world):
    """Gene 0 follows subtype in both cohorts, 1 in opposite ways, and 2 only the cohort.

    Subtype 1 is commoner in the cohort where gene 2 is, which also spells it its own way.
    """
    rng, cohorts = np.random.default_rng(1), {}
    for name, fraction, sign in [("a", 0.2, 1), ("b", 0.8, -1)]:
        tumours = draw_tumours(400, burden=60, rng=rng)
        second = rng.random(400) < fraction
        labels = np.where(second, "Basal", "Luminal")
        tumours.phenotypes["subtype"] = labels if name == "a" else np.char.lower(labels)
        probabilities = {
            0: 0.08 + 0.2 * second,
            1: 0.2 + sign * 0.3 * (second - 0.5),
            2: 0.5 * fraction,
            3: 0.2,
        }
        parts = [
            draw_passengers(world.genome, tumours, rng=rng),
            *plant_drivers(world, tumours, probabilities, rng=rng),
        ]
        calls, reference = (
            to_maf(world.genome, tumours, parts),
            Reference(world.genome, world.reference),
        )
        phenotypes = tumours.phenotypes if name == "a" else tumours.phenotypes.drop(columns="age")
        cohorts[name] = peakdriver.find_drivers(
            peakdriver.read_cohort(calls, reference, phenotypes=phenotypes)
        )
    return peakdriver.pool_cohorts(cohorts), world.reference.genes["gene"][:4].tolist()


def test_within_cohorts_the_effects_are_combined_and_their_disagreement_shown(by_subtype):
    pool, (shared, opposite, by_cohort, even) = by_subtype
    table = pool.differential("subtype", reference="Luminal").set_index("gene")
    assert table["ci_low"][shared] < np.log(0.28 / 0.72 / (0.08 / 0.92)) < table["ci_high"][shared]
    assert table["p"][shared] < 1e-4 < 0.01 < table["p"][[opposite, by_cohort, even]].min()
    assert table["p_heterogeneity"][opposite] < 1e-4 < 0.01 < table["p_heterogeneity"][shared]
    # Each cohort's commonest level is the other's rarer one.
    assert pool.differential("subtype").set_index("gene")["p"][shared] == pytest.approx(
        table["p"][shared]
    )


def test_effects_of_three_levels_are_combined_over_the_cohorts(by_subtype):
    pool, (shared, opposite, *_) = by_subtype
    for drivers in pool.cohorts.values():
        phenotypes = drivers.cohort.annotation.cohort.phenotypes
        phenotypes["three"] = phenotypes["subtype"].mask(phenotypes["stage"] == "I", "other")
    result = pool.test("three", reference="Luminal").test
    table = result.tables.genes.set_index("gene")
    assert table["p_heterogeneity"][opposite] < 1e-3 < 0.01 < table["p_heterogeneity"][shared]
    levels = result.tables.levels.query("gene == @opposite")
    effects = levels["effect"][levels["level"].str.lower() == table["level"][opposite].lower()]
    assert effects.min() < table["effect"][opposite] < effects.max()


def test_between_cohorts_only_the_gene_that_differs_is_found(by_subtype):
    pool, (_, _, by_cohort, even) = by_subtype
    table = pool.differential("cohort", adjust_for="subtype", reference="a").set_index("gene")
    assert table.index[0] == by_cohort
    assert table["effect"][by_cohort] > 1
    assert table["p"][even] > 0.01
    assert table["p"][table["q"].isna()].min() > 1e-3


def test_a_cohort_without_the_column_is_left_out_and_named(by_subtype):
    summary = by_subtype[0].test("age").test.summary
    assert (summary["cohorts"], list(summary["cohorts_left_out"])) == (["a"], ["b"])
    with pytest.raises(InputError, match="no column named height"):
        by_subtype[0].test("height")


def test_columns_that_cohorts_code_differently(by_subtype):
    first, second = (
        cohort.cohort.annotation.cohort.phenotypes for cohort in by_subtype[0].cohorts.values()
    )
    first["grade"], second["grade"] = first["exposure"], second["stage"]
    with pytest.raises(InputError, match=r"number.* text such as"):
        by_subtype[0].test("grade")
    # The commonest level drops out of the second cohort with the tumours that lack the covariate.
    first["group"], second["group"] = first["stage"].replace("II", "I"), second["stage"]
    first["size"], second["size"] = (
        first["exposure"],
        second["exposure"].mask(second["stage"] == "I"),
    )
    assert by_subtype[0].test("group", adjust_for="size").test.summary["cohorts"] == ["a", "b"]


def test_sixteen_real_cohorts(human, real_data):
    cohorts = {name: find_real_drivers(human, real_data, name) for name in ALL_COHORTS}
    census, others = count_pooled_census(peakdriver.pool_cohorts(cohorts), real_data)
    assert census >= max(245, 0.88 * (census + others))
    hotspots = score_hotspots(human, real_data, [cohorts[name] for name in COHORTS])
    assert hotspots["listed"] >= max(160, 0.88 * hotspots["calls"])
    assert hotspots["synonymous"] <= 3
