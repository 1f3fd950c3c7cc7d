import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from selection_studies import run_power_study, run_signature_study

from peakdriver.errors import InputError
from peakdriver.selection.differential.genes import COLUMNS, find_differential_genes
from peakdriver.selection.differential.likelihood import MODELS
from peakdriver.selection.question import choose_family, pose_question
from peakdriver.selection.weights.model import Weights


def build_weights(counts, weights, rates, level):
    """`counts` is genes × classes × tumours; a class has γ − 1 in `weights`, and a mean rate."""
    gene, class_index, tumour = np.nonzero(counts)
    table = pd.DataFrame({"gene": gene, "tumour": tumour, "weight": np.take(weights, class_index)})
    return Weights(
        np.array([f"G{number}" for number in range(len(counts))]),
        np.full((len(counts), 1), np.dot(weights, rates)),
        level[:, None],
        level,
        table.loc[table.index.repeat(counts[gene, class_index, tumour])],
    )


def run_test(weights, phenotype, *, covariates=(), reference=None, burden=True, **options):
    names = [f"T{number}" for number in range(len(weights.level))]
    design = pose_question(
        pd.DataFrame({"tumour": names, "burden": np.round(100 * weights.level)}),
        pd.Series(phenotype, name="trait"),
        covariates=[pd.Series(values) for values in covariates],
        reference=reference,
        adjust_for_burden=burden,
    )
    selection = pd.DataFrame({"gene": weights.names, "p": 0.0, "q": 0.0})
    return design, find_differential_genes(
        weights, design, family=weights.names, selection=selection, **options
    )


def draw_weights(probability, *, genes, rng, level=None):
    """Draw a driver in each tumour at its `probability`, and passengers that follow burden."""
    level = rng.lognormal(0, 0.8, len(probability)) if level is None else level
    rates, weights = np.array([0.02, 0.002]), np.array([2.0, 40.0])
    counts = rng.poisson(rates[:, None] * level, (genes, 2, len(level)))
    selected = rng.random((genes, len(level))) < probability
    truncating = rng.random(selected.shape) < 2 / 3
    counts += np.stack([selected & ~truncating, selected & truncating], axis=1)
    return build_weights(counts, weights, rates, level)


def get_p_by_gene(result):
    return result.genes.sort_values("gene")["p"].to_numpy()


@pytest.mark.parametrize("model", MODELS)
def test_two_benign_against_five_damaging_is_none_against_five(model):
    counts, group = np.zeros((2, 2, 200), int), np.arange(200) // 100
    counts[:, 1, 100:105] = counts[0, 0, :2] = 1
    weights = build_weights(counts, [0.0, 100.0], [0.01, 0.0005], np.ones(200))
    genes = run_test(weights, group, model=model)[1].genes.set_index("gene")
    assert genes.loc["G0", "p"] == pytest.approx(genes.loc["G1", "p"])
    assert genes.loc["G0", "p"] < 0.05 < 0.4 < genes.loc["G0", "p_fisher"]
    assert 0 < genes.loc["G0", "effect"] < 6


def test_groups_recovers_lambda_from_rate_ratios():
    """With γ = 5 and 2, rate ratios of 9 and 3 are λ = 2, and 3 and 1.5 are λ = 0.5."""
    counts, group = np.zeros((1, 2, 2000), int), np.arange(2000) // 1000
    counts[0, 0, :300] = counts[0, 1, 300:750] = counts[0, 0, 1000:1900] = counts[0, 1, 1100:] = 1
    weights = build_weights(counts, [5 - 1.0, 2 - 1.0], [0.1, 0.3], np.ones(2000))
    _, result = run_test(weights, group, model="groups")
    assert result.levels["selection"].tolist() == pytest.approx([0.5, 2], rel=0.01)
    assert result.genes["effect"][0] == pytest.approx(np.log(4), rel=0.01)
    assert result.genes["p"][0] < 1e-50


@pytest.mark.parametrize("model", MODELS)
def test_units_sign_and_order_change_nothing(model):
    rng = np.random.default_rng(1)
    age = rng.normal(60, 10, 300)
    weights = draw_weights(expit((age - 90) / 12), genes=12, rng=rng)
    for values in (age, (age > 62) * 1.0):
        baseline = run_test(weights, values, model=model)[1]
        for scale, shift in [(1000, 0), (1, -1e4), (-1, 0), (-1e-6, 3)]:
            transformed = run_test(weights, scale * values + shift, model=model)[1]
            assert get_p_by_gene(transformed) == pytest.approx(get_p_by_gene(baseline), rel=1e-5)
            assert (scale * transformed.genes["effect"]).tolist() == pytest.approx(
                baseline.genes["effect"].tolist(), rel=1e-4
            )
    order = rng.permutation(300)
    mutations = weights.mutations.assign(tumour=np.argsort(order)[weights.mutations["tumour"]])
    shuffled = Weights(
        weights.names, weights.excess, weights.rates[order], weights.level[order], mutations
    )
    assert get_p_by_gene(run_test(shuffled, values[order], model=model)[1]) == pytest.approx(
        get_p_by_gene(baseline)
    )


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("probability", [0.01, 0.2])
@pytest.mark.slow
def test_null_is_calibrated_also_when_the_phenotype_tracks_burden(model, probability):
    rng = np.random.default_rng(2)
    weights = draw_weights(np.full(400, probability), genes=1000, rng=rng)
    tracking = 0.6 * np.log(weights.level) / 0.8 + 0.8 * rng.normal(size=400)
    for values in (tracking, tracking > 1.28, rng.choice(list("abc"), 400)):
        p = run_test(weights, values, model=model)[1].genes["p"]
        assert (0.03 if model == "driver" and probability > 0.1 else 0) < (p < 0.05).mean() < 0.07
        assert (p < 0.001).mean() <= 0.004


@pytest.mark.slow
def test_intervals_cover_and_the_detectable_effect_is_detected():
    rng, group = np.random.default_rng(3), np.arange(600) % 2

    def simulate_results(effect):
        probability = expit(logit(0.15) + effect * (group - 0.5))
        return run_test(draw_weights(probability, genes=500, rng=rng), group)[1].genes

    results = simulate_results(1.0)
    assert results["effect"].mean() == pytest.approx(1, abs=0.06)
    assert 0.92 < ((results["ci_low"] < 1) & (results["ci_high"] > 1)).mean() < 0.98
    assert (
        0.72 < (simulate_results(results["detectable_effect"].median())["p"] < 0.05).mean() < 0.88
    )


def test_adjustment_removes_a_confounder():
    rng = np.random.default_rng(4)
    sex = rng.choice(["female", "male"], 600)
    smoker = rng.random(600) < np.where(sex == "male", 0.75, 0.25)
    weights = draw_weights(np.where(sex == "male", 0.3, 0.05), genes=300, rng=rng)
    assert (run_test(weights, smoker)[1].genes["p"] < 0.05).mean() > 0.8
    assert (run_test(weights, smoker, covariates=[sex])[1].genes["p"] < 0.05).mean() < 0.08


def test_levels_share_one_p_whichever_is_the_reference():
    rng = np.random.default_rng(5)
    stage = rng.choice(["I", "II", "III"], 600)
    weights = draw_weights(np.where(stage == "III", 0.4, 0.1), genes=5, rng=rng)
    first, last = (run_test(weights, stage, reference=level)[1] for level in ("I", "III"))
    assert get_p_by_gene(first) == pytest.approx(get_p_by_gene(last), rel=1e-6)
    assert (first.genes["level"] == "III").all()
    assert first.genes["effect"].min() > 0 > last.genes["effect"].max()
    fractions = first.levels.groupby("level")["selection"].mean()
    assert fractions.tolist() == pytest.approx([0.1, 0.1, 0.4], abs=0.04)
    assert (
        first.drivers.groupby("gene").size()
        == first.genes.set_index("gene")["mutated"].sort_index()
    ).all()


def test_burden_itself_is_not_adjusted_away():
    rng = np.random.default_rng(6)
    level = rng.lognormal(0, 0.8, 500)
    weights = draw_weights(expit(-2 + 1.5 * np.log(level)), genes=5, rng=rng, level=level)
    for values in (level, -np.log(level), level > 1.5):
        design, result = run_test(weights, values)
        assert not design.burden_adjusted
        assert result.genes["p"].max() < 1e-5


@pytest.mark.parametrize(
    ("phenotype", "covariates", "reason"),
    [
        (["x"] * 40, [], "the same in every tumour"),
        (["x", "y"] * 3 + [None] * 34, [], "only 6 tumours"),
        (["x", "y"] * 20, [[2, 7] * 20], "covariates determine trait"),
    ],
)
def test_a_test_that_cannot_be_made_is_skipped_with_its_reason(phenotype, covariates, reason):
    weights = draw_weights(np.full(40, 0.3), genes=3, rng=np.random.default_rng(1))
    design, result = run_test(weights, phenotype, covariates=covariates)
    assert reason in design.build_summary()["skipped"]
    assert result.genes.empty
    assert tuple(result.genes) == COLUMNS


def test_missing_values_drop_their_tumours():
    weights = draw_weights(np.full(100, 0.3), genes=3, rng=np.random.default_rng(1))
    phenotype, age = np.arange(100) % 2 * 1.0, np.arange(100.0)
    phenotype[:10] = age[5:20] = np.nan
    result = run_test(weights, phenotype, covariates=[age])[1]
    assert set(result.genes["tumours"]) == {80}
    assert result.drivers["tumour"].str[1:].astype(int).min() >= 20


def test_multiple_testing_set_is_the_selected_or_the_listed_genes():
    names = np.array(["TP53", "KRAS", "TTN"])
    results = pd.DataFrame({"gene": names, "q": [0.001, 0.09, 0.9]})
    assert choose_family(results, names, listed=None, fdr=0.1)[0].tolist() == ["TP53", "KRAS"]
    family, unknown = choose_family(results, names, listed=["ttn", "NOPE"], fdr=0.1)
    assert (family.tolist(), unknown) == (["TTN"], ["NOPE"])
    with pytest.raises(InputError, match="none of the listed genes"):
        choose_family(results, names, listed=["NOPE"], fdr=0.1)


@pytest.mark.parametrize("truth", ["rates", "extra"])
@pytest.mark.slow
def test_a_phenotype_that_tracks_a_signature_is_not_selection(world, truth):
    results = pd.concat([run_signature_study(world, truth=truth, seed=seed) for seed in range(4)])
    assert (results["p"] < 0.01).mean() <= 0.02
    assert truth == "extra" or (results["p_regression"] < 0.01).mean() > 0.3


@pytest.mark.parametrize("pattern", ["suppressor", "oncogene"])
@pytest.mark.slow
def test_power_beats_the_simple_tests(world, pattern):
    results = sum(
        run_power_study(world, pattern=pattern, strength=3, seed=seed) for seed in range(4)
    )
    assert results["true"]["p"] > results["true"].drop("p").max()
    assert results["false"]["p"] < 0.1 * results.loc["p"].sum()
