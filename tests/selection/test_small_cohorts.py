"""Cohorts at the edge of what can be analysed finish, with finite results and no false drivers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from regulatory_studies import analyse_elements, draw_elements, get_contig_interval
from scipy.stats import binom
from selection_studies import analyse

from peakdriver.genomics.intervals import find_contained
from peakdriver.selection.differential.likelihood import MODELS
from peakdriver.simulate.tumours import draw_passengers, draw_tumours

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("error::RuntimeWarning")]


def build_small_cohort(world, count, burden):
    rng = np.random.default_rng(1)
    tumours = draw_tumours(count, burden=burden, rng=rng)
    return world.annotate(tumours, [draw_passengers(world.genome, tumours, rng=rng)])


def select_events(cohort, rows):
    return replace(cohort, events=cohort.events[rows])


def assert_no_findings(analysis):
    genes = analysis.genes
    assert len(genes) > 0
    # Neutral p-values are at most uniform: no more small ones than a binomial count allows.
    for level in (0.01, 0.1, 0.5):
        assert (~(genes["p"] >= level)).sum() <= binom.ppf(0.999, len(genes), level)
    assert (genes["q"] >= 0.05).all()
    for model in MODELS:
        table = analysis.differential("age", model=model)
        assert np.isfinite(table[["effect", "ci_low", "ci_high", "p"]].to_numpy(float)).all()
        assert not (table["p"] < 1e-4).any()


@pytest.mark.parametrize(("count", "burden"), [(1, 300), (2, 3), (12, 2), (12, 2000), (300, 0.5)])
def test_few_tumours_or_few_mutations(world, count, burden):
    cohort = build_small_cohort(world, count, burden)
    assert_no_findings(analyse(world, cohort))
    elements = draw_elements(
        world, get_contig_interval(world, "chr1"), 50, rng=np.random.default_rng(1)
    )
    assert_no_findings(analyse_elements(world, cohort, elements)[0])


def test_no_indels_and_tumours_without_a_mutation(world):
    cohort = build_small_cohort(world, 60, 200)
    cohort = select_events(cohort, (cohort.events["kind"] == 0) & (cohort.events["tumour"] >= 10))
    cohort.tumours["burden"] = np.bincount(cohort.events["tumour"])
    assert_no_findings(analyse(world, cohort))


def test_no_coding_mutation(world):
    cohort = build_small_cohort(world, 30, 50)
    assert_no_findings(analyse(world, select_events(cohort, cohort.events["gene"] < 0)))


def test_a_panel_of_one_gene(world):
    cohort, gene = build_small_cohort(world, 100, 300), world.reference.genes.iloc[[3]]
    covered = gene["start"].to_numpy(), gene["end"].to_numpy()
    cohort = select_events(cohort, find_contained(covered, cohort.events["locus"].to_numpy()))
    analysis = analyse(
        world, replace(cohort, opportunities=world.reference.count_opportunities(covered))
    )
    assert analysis.genes["gene"].tolist() == gene["gene"].tolist()
    assert_no_findings(analysis)


def test_a_sample_without_sites(world):
    elements = draw_elements(
        world, get_contig_interval(world, "chr1"), 0, rng=np.random.default_rng(1)
    )
    analysis, fit = analyse_elements(world, build_small_cohort(world, 30, 50), elements)
    assert analysis.genes.empty
    assert fit.summary["sites_tested"] == 0
    assert pd.isna(fit.summary["samples"]["sites"]["site_effect"])
    assert analysis.differential("age").empty
