from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from regulatory_studies import (
    add_kataegis,
    analyse_elements,
    draw_elements,
    draw_regulatory_cohort,
    get_contig_interval,
)
from selection_studies import simulate_world

from peakdriver.genomics.intervals import find_contained, merge_intervals
from peakdriver.io.contigs import to_locus
from peakdriver.selection.regulatory.element_test import (
    compute_detectable_enrichment,
    find_selected_elements,
)
from peakdriver.selection.regulatory.elements import assign_sites, compute_proximity_weight
from peakdriver.simulate.tumours import APOBEC, draw_passengers, draw_tumours
from peakdriver.stats.count_tests import Count


@pytest.fixture(scope="module")
def whole_genome(tmp_path_factory):
    world = simulate_world(tmp_path_factory.mktemp("wide"), genes=400)
    origins = to_locus(np.arange(4), 0)
    return world, (origins + 1, origins + world.genome.contigs.lengths - 4)


def check_null(world, simulated):
    cohort = world.annotate(simulated.tumours, simulated.mutations)
    analysis, fit = analyse_elements(world, cohort, simulated.elements)
    genes = analysis.genes
    assert fit.summary["negative_control"]["passed"]
    assert 0.01 < (genes["p"] < 0.05).mean() <= 0.06
    assert genes["q"].min() > 0.1
    for phenotype in ("subtype", "smoker"):
        table = analysis.differential(phenotype, family=genes["gene"].to_numpy(str))
        assert (table["p"] < 0.05).mean() <= 0.06
        assert table["q"].min() > 0.1
    # Without the correction for the site effect, the negative control must catch the fault.
    naive, naive_fit = analyse_elements(world, cohort, simulated.elements, flanks_only=True)
    assert (find_selected_elements(naive_fit.background)["p"] < 0.05).mean() > 0.1
    assert not naive_fit.summary["negative_control"]["passed"]
    assert (naive.genes["p"] < 0.05).mean() <= 0.06


def check_drivers(world, simulated):
    cohort = world.annotate(simulated.tumours, simulated.mutations)
    analysis, fit = analyse_elements(world, cohort, simulated.elements)
    differential = analysis.differential("subtype").query("q < 0.1")
    for called_genes in (set(analysis.selected), set(differential.index)):
        assert len(called_genes & simulated.drivers) >= 8
        assert len(called_genes - simulated.drivers) <= 2
    assert fit.summary["negative_control"]["passed"]
    step = fit.summary["samples"]["sites"]
    assert step["site_effect"] == pytest.approx(3, rel=0.15)
    assert step["radius"] == 50
    assert step["held_out_gain"] > 50


@pytest.mark.slow
def test_fast_mutating_sites_are_not_drivers(whole_genome):
    check_null(
        whole_genome[0], draw_regulatory_cohort(*whole_genome, seed=1, sites=1200, burden=100)
    )


@pytest.mark.slow
def test_planted_drivers_and_the_site_effect_are_found(whole_genome):
    check_drivers(
        whole_genome[0],
        draw_regulatory_cohort(*whole_genome, seed=2, sites=1200, burden=50, drivers=10),
    )


@pytest.mark.slow
def test_fast_mutating_sites_on_real_chr20(human):
    check_null(human, draw_regulatory_cohort(human, get_contig_interval(human, "20"), seed=1))


@pytest.mark.slow
def test_planted_drivers_on_real_chr20(human):
    check_drivers(
        human, draw_regulatory_cohort(human, get_contig_interval(human, "20"), seed=2, drivers=10)
    )


@pytest.mark.parametrize("name", ["breast21", "CLL"])
@pytest.mark.slow
def test_real_genomes_are_calibrated_even_with_kataegis(human, real_data, name, tmp_path):
    elements = draw_elements(
        human, get_contig_interval(human, "20"), 6000, rng=np.random.default_rng(1)
    )
    calls = real_data / "wgs" / f"{name}.mutations.tsv.gz"
    cohort, gene = add_kataegis(human, calls, elements, tmp_path)
    analysis, fit = analyse_elements(human, cohort, elements)
    genes = analysis.genes.set_index("gene")
    assert fit.summary["sequenced"] == "genome"
    assert genes["mutations"][gene] >= 15
    assert (genes["p"] < 0.05).mean() <= 0.05
    assert genes["q"].min() > 0.1


@pytest.mark.slow
def test_a_site_effect_that_follows_a_signature_is_not_differential_selection(whole_genome):
    world, callable_regions = whole_genome
    rng = np.random.default_rng(3)
    elements, tumours = (
        draw_elements(*whole_genome, 1200, rng=rng),
        draw_tumours(300, burden=400, rng=rng),
    )
    apobec = np.arange(3) == APOBEC
    parts = [
        draw_passengers(
            world.genome,
            replace(tumours, signature_fractions=tumours.signature_fractions * part),
            rng=rng,
            callable_regions=callable_regions,
            sites=elements.sites["centre"].to_numpy(),
            site_effect=effect,
        )
        for part, effect in [(apobec, 8), (~apobec, 1)]
    ]
    analysis, _ = analyse_elements(world, world.annotate(tumours, parts), elements)
    table = analysis.differential("exposure")
    assert (table["p"] < 0.05).mean() <= 0.06 < 0.12 < (table["p_regression"] < 0.05).mean()
    assert (analysis.genes["p"] < 0.05).mean() <= 0.06


@pytest.mark.slow
def test_an_exome_is_tested_only_where_it_was_sequenced(whole_genome):
    world, rng = whole_genome[0], np.random.default_rng(4)
    starts, ends = (world.reference.segments[edge].to_numpy() for edge in ("start", "end"))
    captured, tumours = (
        merge_intervals(starts - 50, ends + 50),
        draw_tumours(300, burden=60, rng=rng),
    )
    cohort = world.annotate(
        tumours, [draw_passengers(world.genome, tumours, rng=rng, callable_regions=captured)]
    )
    elements = draw_elements(*whole_genome, 2000, rng=rng)
    window = elements.sites["centre"].to_numpy()[:, None] + np.arange(-100, 101)
    bases = np.unique(
        window[
            find_contained(captured, window)
            & ~find_contained(merge_intervals(starts, ends), window)
        ]
    )
    declared = replace(cohort, covered=captured, declared_covered=True)
    for sequenced_cohort, design in [(cohort, "exome"), (declared, "covered")]:
        analysis, fit = analyse_elements(world, sequenced_cohort, elements)
        assert fit.summary["sequenced"] == design
        assert fit.summary["bases_tested"] == len(bases) == fit.sites["sequenced_bases"].sum()
        assert 0 < fit.summary["sites_tested"] < 400
        genes = analysis.genes
        assert genes["observed"].sum() == pytest.approx(genes["expected"].sum(), rel=0.15)
        assert genes["q"].min() > 0.1


def test_sites_go_to_the_nearest_tss_on_their_contig():
    genes = pd.DataFrame({"tss": to_locus(0, np.array([9000, 1000]))})
    centre = to_locus(np.array([0, 0, 0, 1]), np.array([5001, 4999, 20_000, 50]))
    half = np.array([5, 5, 300, 5000])
    peaks = pd.DataFrame({"centre": centre, "start": centre - half, "end": centre + half})
    sites = assign_sites({"a": peaks}, genes, window=100).sites
    assert sites["gene"].tolist() == [1, 0, 0, -1]
    assert sites["half_width"].tolist() == [100, 100, 300, 500]


def test_weight_falls_with_distance_and_more_slowly_for_a_blurred_site():
    sharp, blurred = (
        compute_proximity_weight(np.array([0, 30, 100]), np.array(position_sd))
        for position_sd in (0, 60)
    )
    assert (np.diff(sharp) < 0).all()
    assert sharp[0] > blurred[0] > blurred[2] > sharp[2]


def test_a_site_beyond_the_limit_has_no_gene():
    genes, centre = pd.DataFrame({"tss": [10_000, 90_000]}), np.array([8_000, 12_001, 70_000])
    peaks = {"sample": pd.DataFrame({"centre": centre, "start": centre, "end": centre + 1})}
    assert assign_sites(peaks, genes, window=100).sites["gene"].tolist() == [0, 0, 1]
    near = assign_sites(peaks, genes, window=100, max_distance=2000)
    assert near.sites["gene"].tolist() == [0, -1, -1]


def test_the_detectable_enrichment_is_found_four_times_in_five():
    mean, size = np.array([0.05, 2, 30, 90]), np.array([3, 20, 8, 8])
    enrichment = compute_detectable_enrichment(
        Count(np.zeros(4), mean, size), tumours=200, level=1e-4
    )
    assert np.isnan(enrichment[3])
    mean, size, enrichment = mean[:3], size[:3], enrichment[:3]
    draws = np.random.default_rng(1).negative_binomial(
        size, size / (size + enrichment * mean), (9000, 3)
    )
    power = (Count(draws, mean, size).compute_upper_tail() <= 1e-4).mean(axis=0)
    np.testing.assert_allclose(power, 0.8, atol=0.015)
