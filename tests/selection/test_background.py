"""The background, the gene test and the weights, against planted truth."""

import numpy as np
import pandas as pd
import pytest
from selection_studies import analyse, fit_default_background

from peakdriver.genomics.intervals import find_nearest, merge_intervals
from peakdriver.selection.background.model import Background, fit_background
from peakdriver.selection.classes import MISSENSE, MNV_TYPE, NONSENSE
from peakdriver.selection.codes import CHANNEL, Consequence
from peakdriver.selection.gene_test.counts import count_genes
from peakdriver.selection.gene_test.excess import find_selected_genes, tabulate_genes
from peakdriver.selection.regulatory.elements import WindowTrack
from peakdriver.selection.spectra import fit_spectra
from peakdriver.selection.spectra.signatures import fit_signatures
from peakdriver.selection.weights.model import (
    assemble_weights,
    compute_hotspot_weights,
    fit_class_weights,
)
from peakdriver.selection.weights.scores import fit_scores
from peakdriver.simulate.tumours import (
    SIGNATURES,
    draw_drivers,
    draw_excess,
    draw_passengers,
    draw_tumours,
)
from peakdriver.stats.count_tests import Count
from peakdriver.stats.regression import fit_counts

pytestmark = pytest.mark.slow


class Stripes:
    """A track of 0 and 1 that alternates every `width` bases."""

    def __init__(self, width):
        self.width = width

    def get_values(self, loci, alts=None):
        stripe = (loci // self.width % 2).astype(np.float32)
        return stripe if alts is None else np.broadcast_to(stripe[:, None], alts.shape)


def plant_drivers(world, tumours, patterns, *, driver_probability=0.15, weight_sites=None, seed=2):
    rng, parts = np.random.default_rng(seed), []
    for gene, pattern in patterns.items():
        sites = world.reference.get_bases(np.array([gene]))
        excess = (
            draw_excess(sites, pattern, rng=rng) if weight_sites is None else weight_sites(sites)
        )
        selected = rng.random(len(tumours.burden)) < driver_probability
        parts.append(draw_drivers(sites, excess, tumours, selected, rng=rng))
    return parts


@pytest.fixture(scope="module")
def planted(world, neutral):
    patterns = dict.fromkeys(range(5), "oncogene") | dict.fromkeys(range(5, 10), "suppressor")
    cohort = world.annotate(neutral[0], [neutral[1], *plant_drivers(world, neutral[0], patterns)])
    return fit_default_background(world, cohort)


def test_regression_recovers_effects_and_size_and_ignores_noise():
    rng = np.random.default_rng(1)
    columns, exposure = rng.normal(size=(8000, 4)), rng.lognormal(1, 0.7, 8000)
    mean = exposure * np.exp(0.5 + columns @ [0.3, -0.2, 0, 0]) * rng.gamma(5, 1 / 5, 8000)
    fit = fit_counts(rng.poisson(mean), exposure, columns)
    assert fit.coefficients == pytest.approx([0.5, 0.3, -0.2, 0, 0], abs=0.02)
    assert fit.size == pytest.approx(5, rel=0.1)


def test_signatures_are_recovered_and_beat_both_raw_and_pooled_spectra():
    rng = np.random.default_rng(1)
    profiles = np.array([np.bincount(CHANNEL, row) / row.sum() for row in SIGNATURES])
    truth = rng.dirichlet([0.5] * 3, 500) @ profiles
    counts = rng.multinomial(rng.poisson(80, 500) * (np.arange(500) > 0), truth)
    fit = fit_signatures(counts, seed=1)
    assert len(fit.profiles) == 3
    assert np.corrcoef(profiles, fit.profiles)[:3, 3:].max(axis=1).min() > 0.97
    others = [counts / np.maximum(counts.sum(axis=1, keepdims=True), 1), truth.mean(axis=0)]
    assert np.abs(fit.spectra - truth).sum() < min(np.abs(x - truth).sum() for x in others) / 3
    assert len(fit_signatures(rng.multinomial([80] * 500, truth[0]), seed=1).profiles) == 1


def test_expected_counts_equal_a_sum_over_positions_and_tumours(world, planted):
    sites = world.reference.get_bases(np.array([17]))
    every = planted.rates[:, sites.type] * planted.genes["scale"][17]
    doublets = planted.rates[:, MNV_TYPE].sum() * planted.exposure[17, MNV_TYPE, :4]
    expected = doublets + [every[:, sites.consequence == effect].sum() for effect in range(4)]
    assert planted.get_counts()[1][17, :4] == pytest.approx(expected, rel=1e-5)


def test_neutral_genes_are_neutral(world, neutral):
    genes = analyse(world, world.annotate(neutral[0], [neutral[1]])).genes
    for name in ("silent", "missense", "nonsense", "frameshift"):
        observed, expected = genes[f"observed_{name}"].sum(), genes[f"expected_{name}"].sum()
        assert abs(observed - expected) < 3 * np.sqrt(expected * (1 + 3 * (name == "missense")))
    assert (genes["p"] < 0.05).mean() < 0.07
    assert genes["q"].min() > 0.1
    assert ((genes["dnds_missense_low"] < 1) & (genes["dnds_missense_high"] > 1)).mean() > 0.93


def test_drivers_are_found_and_their_patterns_learned(planted, tmp_path):
    planted.save(tmp_path / "background")
    genes = find_selected_genes(Background.load(tmp_path / "background")).sort_index()
    assert (genes["q"][:10] < 0.01).all()
    assert (genes["q"][10:] < 0.1).sum() <= 2
    assert genes["p_hotspot"][:5].max() < 1e-4 < genes["p_hotspot"][5:].min()
    by_class = fit_class_weights(planted, (genes["q"] < 0.1).to_numpy())
    assert by_class.suppressor[:5].max() < 0.5 < by_class.suppressor[5:10].min()
    ratios = by_class.excess[5:10, NONSENSE] / by_class.excess[5:10, MISSENSE]
    assert 9 < np.median(ratios) < 25


def test_weights_account_for_the_planted_drivers(planted):
    weights = assemble_weights(planted, fit_class_weights(planted, np.arange(200) < 10).excess)
    assert (weights.excess @ weights.rates.sum(axis=0))[:10].mean() == pytest.approx(60, rel=0.15)


def test_pretrained_weights_keep_their_ratio_and_are_rescaled(planted):
    selected, gamma = np.arange(200) < 10, {"missense": 2, "truncating": 5, "splice": 3}
    fixed = fit_class_weights(planted, selected, gamma=gamma, rescale=False).excess
    assert fixed[0].tolist() == [0, 1, 4, 2, 1, 4, 1]
    scaled = fit_class_weights(planted, selected, gamma=gamma).excess
    assert scaled == pytest.approx(fixed * scaled[0, 1])
    weights = assemble_weights(planted, scaled, hotspots=False)
    assert (weights.excess @ weights.rates.sum(axis=0))[:10].mean() == pytest.approx(60, rel=0.15)


def test_a_mutation_is_not_its_own_hotspot():
    positions, tumours = [1, 2, 2, 3, 3, 3, 4, 4], [0, 1, 2, 3, 4, 5, 6, 6]
    table = pd.DataFrame({"place": positions, "tumour": tumours})
    table = table.assign(gene=0, type=0, allele=0, exposure=1.0)
    repeats = Count(np.array([3]), np.array([0.0]), np.array([1.0]))
    extra, excess = compute_hotspot_weights(table, repeats, np.array([0.01]))
    assert extra == pytest.approx(0.75 * np.array([0, 99, 99, 199, 199, 199, 0, 0]))
    assert excess[0, 0] == pytest.approx(0.75 * (99 + 199))


def test_kataegis_makes_no_coding_driver_even_in_a_sparse_cohort(world):
    rng = np.random.default_rng(1)
    tumours, sites = draw_tumours(30, burden=15, rng=rng), world.reference.get_bases(np.array([30]))
    parts = [draw_passengers(world.genome, tumours, rng=rng)]
    for consequence, step in [(Consequence.MISSENSE, 40), (Consequence.NONSENSE, 8)]:
        row, k = (index[::step][:12] for index in np.nonzero(sites.consequence == consequence))
        parts.append(
            pd.DataFrame({"tumour": 0, "locus": sites.locus[row], "change": sites.alt[row, k]})
        )
    genes = analyse(world, world.annotate(tumours, parts)).genes
    assert min(genes["observed_missense"][30], genes["observed_nonsense"][30]) >= 8
    assert genes["q"][30] > 0.1


def test_gene_sample_and_site_covariates_are_recovered(world, neutral):
    tumours, mutations = neutral
    rng, genes = np.random.default_rng(3), world.reference.genes
    expression, locus = rng.choice([-1.0, 1.0], len(genes)), mutations["locus"].to_numpy()
    centres = (genes["start"] + genes["end"]).to_numpy() // 2
    old = np.arange(400) % 2
    # Older tumours lose mutations in genes but not between them, which burden cannot explain.
    near = np.abs(centres[find_nearest(centres, locus)] - locus) < 5000
    log_rate = 0.3 * (expression[find_nearest(centres, locus)] - 1) - 0.7 * Stripes(40).get_values(
        locus
    )
    is_retained = rng.random(len(locus)) < np.exp(log_rate - 0.8 * near * old[mutations["tumour"]])
    cohort = world.annotate(tumours, [mutations[is_retained]])
    starts = genes["start"].to_numpy()
    fit = fit_background(
        cohort,
        world.reference,
        fit_spectra(cohort, seed=1),
        gene_covariates=pd.DataFrame({"expression": expression}, genes["gene"]).iloc[::-1],
        sample_covariates=pd.DataFrame(
            {"old": old[cohort.tumours["tumour"].str[1:].astype(int) - 1]}
        ),
        tracks={"stripes": Stripes(40)},
        peaks={"idle": WindowTrack(merge_intervals(starts, starts + 300))},
    )
    table = fit.covariates.set_index("covariate")
    assert table["kind"].tolist() == ["track", "peaks", "gene", "sample"]
    for name, truth in {"stripes": -0.7, "idle": 0, "expression": 0.3}.items():
        error = (table["ci_high"][name] - table["effect"][name]) / 1.96
        assert abs(table["effect"][name] - truth) < 3 * error < 0.4
    assert table["ci_high"]["old"] < -0.15
    assert table["held_out_gain"]["stripes"] > 15 > 3 > table["held_out_gain"]["idle"]


def test_score_effect_is_learned_or_given(world, neutral):
    def weight_sites(sites):
        return (sites.consequence == MISSENSE) * np.exp(2 * Stripes(30).get_values(sites.locus))[
            :, None
        ]

    parts = plant_drivers(world, neutral[0], dict.fromkeys(range(15)), weight_sites=weight_sites)
    cohort = world.annotate(neutral[0], [neutral[1], *parts])
    background, selected = fit_default_background(world, cohort), np.arange(200) < 15
    by_class = fit_class_weights(background, selected).excess
    tracks = {"conservation": Stripes(30), "noise": Stripes(7)}

    def fit(fixed_effect):
        options = {"by_class": by_class, "selected": selected, "fixed_effects": fixed_effect}
        return fit_scores(cohort, world.reference, background, tracks, **options)

    assert fit({}).effects == pytest.approx({"conservation": 2, "noise": 0}, abs=0.4)
    scores = fit({"conservation": np.log(3), "noise": 0.0})
    plain, scored = (
        assemble_weights(background, by_class, hotspots=False, scores=s) for s in (None, scores)
    )
    factors = (scored.mutations["weight"] / plain.mutations["weight"])[plain.mutations["gene"] == 0]
    assert factors.max() / factors.min() == pytest.approx(3)
    totals = [weights.excess @ weights.rates.sum(axis=0) for weights in (plain, scored)]
    assert totals[1] == pytest.approx(totals[0], rel=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_scores_sharpen_the_gene_test_whichever_end_is_damaging(world, neutral, sign):
    """Ten clear and forty weak genes have their drivers only in one base of four."""

    class Quarters:
        def get_values(self, loci, alts):
            return np.broadcast_to(sign * (loci[:, None] % 4 == 0).astype(np.float32), alts.shape)

    def weight_sites(bases):
        return (bases.consequence == Consequence.MISSENSE) * (bases.locus % 4 == 0)[:, None] * 1.0

    strong = plant_drivers(world, neutral[0], dict.fromkeys(range(10)), weight_sites=weight_sites)
    weak = plant_drivers(
        world,
        neutral[0],
        dict.fromkeys(range(10, 50)),
        weight_sites=weight_sites,
        driver_probability=0.025,
    )
    cohort = world.annotate(neutral[0], [neutral[1], *strong, *weak])
    background, selected = fit_default_background(world, cohort), np.arange(200) < 10
    options = {"by_class": fit_class_weights(background, selected).excess, "fixed_effects": {}}
    scores = fit_scores(
        cohort, world.reference, background, {"s": Quarters()}, selected=selected, **options
    )
    plain, scored = (
        tabulate_genes(count_genes(background, damaging=damaging)).sort_index()
        for damaging in (None, scores.damaging)
    )
    assert (scored["q"][10:50] < 0.1).sum() >= 5 + (plain["q"][10:50] < 0.1).sum()
    assert (scored["p_score"][50:] < 0.05).mean() <= 0.05
