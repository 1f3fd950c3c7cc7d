import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from selection_pools import find_real_drivers
from selection_questions import (
    EXCLUSIVE,
    draw_random_sets,
    find_simulated_drivers,
    run_passenger_tests,
    run_pathway_study,
    run_probability_study,
    tabulate_calibration,
)
from selection_studies import plant_drivers

from peakdriver.errors import InputError
from peakdriver.selection.findings.all_tests import join_tests
from peakdriver.selection.findings.totals import fit_rate_ratios
from peakdriver.simulate.tumours import draw_passengers, draw_tumours

pytestmark = pytest.mark.slow


def simulate_planted_cohort(world, seed):
    """Genes 0 and 1 exclude each other; 2 and 3 only share a subtype; 4 is independent."""
    rng = np.random.default_rng(seed)
    tumours = draw_tumours(400, burden=60, rng=rng)
    passengers = draw_passengers(world.genome, tumours, rng=rng)
    uniform, subtype = rng.random(400), tumours.phenotypes["subtype"].to_numpy()
    probabilities = {
        0: uniform < 0.35,
        1: uniform > 0.7,
        2: 0.6 * subtype,
        3: 0.5 * subtype,
        4: 0.2,
    }
    parts = plant_drivers(world, tumours, probabilities, rng=rng)
    drivers = find_simulated_drivers(world, tumours, [passengers, *parts])
    return drivers, world.reference.genes["gene"][:5].tolist(), sum(map(len, parts))


@pytest.fixture(scope="module")
def replicates(world):
    return [simulate_planted_cohort(world, seed) for seed in (1, 2, 3)]


@pytest.fixture(scope="module")
def planted(replicates):
    return replicates[0]


def list_significant_pairs(pairs):
    significant = pairs[pairs["q"] < 0.01]
    return {
        (*sorted([a, b]), np.sign(c)) for a, b, c in significant[["gene", "other", "effect"]].values
    }


def test_pairs_find_exclusion_and_lose_what_a_covariate_explains(planted):
    drivers, genes, _ = planted
    assert list_significant_pairs(drivers.pairs()) == {(*genes[:2], -1), (*genes[2:4], 1)}
    assert list_significant_pairs(drivers.pairs(adjust_for="subtype")) == {(*genes[:2], -1)}


def test_each_pair_comes_once_and_equals_its_mutated_test(planted):
    drivers, _, _ = planted
    pairs, selected = drivers.pairs(), (drivers.genes["q"] < 0.1).sum()
    assert len({frozenset(pair) for pair in pairs[["gene", "other"]].values}) == len(pairs)
    assert len(pairs) == selected * (selected - 1) / 2
    pair = pairs.iloc[0]
    row = drivers.differential(mutated=pair["other"]).set_index("gene").loc[pair["gene"]]
    assert [pair["effect"], np.log(pair["p"])] == pytest.approx([row["effect"], np.log(row["p"])])


def test_passengers_as_the_phenotype_give_few_small_p(replicates):
    tests = pd.concat([run_passenger_tests(drivers, count=20) for drivers, _, _ in replicates])
    assert len(tests) >= 250
    assert 0.01 <= (tests["p"] < 0.05).mean() <= 0.08


def test_drivers_per_tumour_cover_the_planted_number(planted, world, neutral):
    drivers, _, count = planted
    summary = drivers.summary
    for name in ("drivers_per_tumour", "drivers_per_tumour_in_selected_genes"):
        assert summary[f"{name}_low"] < count / 400 < summary[f"{name}_high"]
    unselected = find_simulated_drivers(world, neutral[0], [neutral[1]])
    assert unselected.summary["dnds_all_low"] < 1 < unselected.summary["dnds_all_high"]
    assert unselected.pairs().empty


def test_rate_ratios_equal_a_plain_poisson_regression():
    rng = np.random.default_rng(1)
    possible = rng.gamma(2, 50, (12, 3))
    counts = rng.poisson(possible * rng.gamma(2, 0.2, (12, 1)) * [1, 1.3, 2])
    design = np.column_stack([np.eye(12).repeat(3, axis=0), np.tile(np.eye(3)[:, 1:], (12, 1))])

    def mean(coefficients):
        return possible.ravel() * np.exp(design @ coefficients)

    best = minimize(lambda b: mean(b).sum() - counts.ravel() @ design @ b, np.zeros(14)).x
    errors = np.sqrt(np.diag(np.linalg.inv(design.T * mean(best) @ design)))
    expected = np.exp(best[12:, None] + np.outer(errors[12:], [0, -1.96, 1.96]))
    np.testing.assert_allclose(fit_rate_ratios(counts, possible), expected, rtol=1e-3)
    assert np.isnan(fit_rate_ratios(counts * [0, 1, 1], possible)).all()


def test_driver_probabilities_are_calibrated(world):
    studies = [
        run_probability_study(world, follows_burden=bool(seed % 2), seed=seed) for seed in (1, 2)
    ]
    table = pd.concat(studies, ignore_index=True)
    for groups in (pd.qcut(table["driver_probability"], 4), pd.qcut(table["burden"], 3)):
        fractions = tabulate_calibration(table, groups)
        np.testing.assert_allclose(fractions["predicted"], fractions["true"], atol=0.07)


def test_driver_mutations_are_the_selected_genes_rows(planted):
    drivers = planted[0]
    table, rows = drivers.driver_mutations, drivers.cohort.mutations
    rows = rows[rows["gene"].isin(drivers.genes["gene"][drivers.genes["q"] < 0.1])]
    columns = ["gene", "tumour", "chrom", "start", "ref", "alt", "protein_change"]
    rows = rows[rows["kind"] != "mnv"]
    assert set(map(tuple, rows[columns].values)) <= set(map(tuple, table[columns].values))
    assert table["driver_probability"].between(0, 1).all()
    assert (table["driver_probability"][table["consequence"] == "silent"] == 0).all()


def test_random_sets_are_calibrated_once_their_selected_genes_are_out(replicates):
    drivers, genes, _ = replicates[0]
    sets = draw_random_sets(drivers.genes["gene"], count=1000)
    table = pd.concat(
        [replicate.gene_sets(sets) for replicate, _, _ in replicates], ignore_index=True
    )
    assert 0.03 <= (table["p_without_selected"] < 0.05).mean() <= 0.07
    assert (table["q"][table["selected_genes"].str.contains(genes[0])] < 0.01).all()
    by_age = drivers.gene_set_differential(dict(list(sets.items())[::4]), "age")
    assert (by_age["p_without_selected"] < 0.05).mean() <= 0.09


def test_a_pathway_is_found_where_no_gene_is(world):
    drivers, sets = run_pathway_study(world, seed=1)
    assert not drivers.genes["gene"][drivers.genes["q"] < 0.1].isin(sets["planted"]).any()
    table = drivers.gene_sets(sets)
    assert table["gene_set"][table["q"] < 0.05].tolist() == ["planted"]
    row = drivers.gene_set_differential(sets, "subtype").set_index("gene_set").loc["planted"]
    assert row["effect"] > 0
    assert row["q"] < 0.05


def test_a_set_of_one_gene_is_that_gene_and_never_its_own_phenotype(planted):
    drivers, genes, _ = planted
    sets = {"one": [genes[2].lower(), "NOSUCH"], "other": genes[:1]}
    table = drivers.gene_set_differential(sets, "subtype").set_index("gene_set")
    alone = drivers.differential("subtype").set_index("gene").loc[genes[2]]
    assert table["effect"]["one"] == pytest.approx(alone["effect"], rel=1e-4)
    assert table["p_without_selected"].isna().all()
    assert drivers.gene_set_differential(sets, mutated=genes[2])["gene_set"].tolist() == ["other"]
    with pytest.raises(InputError, match="none of its genes"):
        drivers.gene_sets({"entrez": ["7157"]})


def test_q_across_tests_counts_every_family_and_nothing_else(planted):
    tests = {name: planted[0].differential(name) for name in ("subtype", "age")}
    table = join_tests(tests)
    family = table.dropna(subset="q").sort_values("p")
    assert len(table) == sum(map(len, tests.values()))
    assert len(family) == sum(test["q"].count() for test in tests.values())
    ranked = family["p"].to_numpy() * len(family) / np.arange(1, len(family) + 1)
    np.testing.assert_allclose(family["q"], np.minimum.accumulate(ranked[::-1])[::-1])


@pytest.mark.parametrize(("name", "gene", "other"), EXCLUSIVE)
def test_real_cohorts_show_known_exclusions_and_dndscvs_totals(human, real_data, name, gene, other):
    drivers = find_real_drivers(human, real_data, name)
    pairs = drivers.pairs()
    [pair] = pairs[pairs[["gene", "other"]].isin([gene, other]).all(axis=1)].to_dict("records")
    assert pair["effect"] < 0
    assert pair["q"] < 0.1
    peer = pd.read_csv(real_data / "cohorts" / "dndscv_global.tsv", sep="\t")
    summary_keys = {"wmis": "dnds_missense", "wtru": "dnds_truncating", "wall": "dnds_all"}
    for row in peer[(peer["cohort"] == name) & peer["name"].isin(summary_keys)].itertuples():
        assert row.cilow < drivers.summary[summary_keys[row.name]] < row.cihigh
