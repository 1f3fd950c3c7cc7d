"""Twice the copies of a chromosome are not selection, whatever it is called."""

from dataclasses import replace

import numpy as np
import pytest
from selection_studies import analyse, plant_drivers

from peakdriver.io.contigs import contig_of
from peakdriver.simulate.tumours import draw_passengers, draw_tumours

pytestmark = pytest.mark.slow
X, Y = 2, 3


@pytest.fixture(scope="module")
def study(world):
    """Men have one X and women no Y. Of two drivers on X, the second is commoner in men."""
    rng = np.random.default_rng(1)
    tumours = draw_tumours(600, burden=200, rng=rng)
    male = (tumours.phenotypes["sex"] == "male").to_numpy()
    passengers = draw_passengers(world.genome, tumours, rng=rng)
    contig, in_man = contig_of(passengers["locus"].to_numpy()), male[passengers["tumour"]]
    lost = (contig == X) & in_man & (rng.random(len(contig)) < 0.5) | (contig == Y) & ~in_man
    genes = world.reference.genes
    even, uneven = genes.index[genes["contig"] == X][:2]
    probabilities = {even: 0.2, uneven: np.where(male, 0.3, 0.05)}
    parts = [passengers[~lost], *plant_drivers(world, tumours, probabilities, rng=rng)]
    tumours = replace(tumours, phenotypes=tumours.phenotypes.drop(columns="sex"))
    cohort = world.annotate(tumours, parts)
    is_retained = tumours.phenotypes["sample"].isin(cohort.tumours["tumour"])
    return analyse(world, cohort), male[is_retained], genes["gene"][[even, uneven]]


@pytest.mark.parametrize("noise", [0, 0.4])
def test_a_phenotype_correlated_with_sex_is_not_selection(world, study, noise):
    analysis, male, (even, uneven) = study
    phenotype = male + np.random.default_rng(2).normal(0, noise, len(male))
    table, genes = analysis.differential(phenotype), world.reference.genes
    for contig in (X, Y):
        names = genes["gene"][genes["contig"] == contig]
        neutral = table[table.index.isin(names)].drop([even, uneven], errors="ignore")
        assert (neutral["p_fisher"] < 0.05).mean() > 0.2
        assert (neutral["p"] < 0.05).mean() <= 0.08
        assert contig == Y or 0.2 < (neutral["effect"] > 0).mean() < 0.8
    assert table["p"][even] > 0.05
    assert table["p"][uneven] < 1e-5
    assert table["effect"][uneven] > 0


def test_dosages_are_those_planted(world, study):
    analysis, male, _ = study
    all_tumours = np.arange(len(male))
    dosage = analysis.weights.chromosomes.estimate_dosage(
        all_tumours, male[:, None] - 0.5, np.ones((len(male), 1))
    )
    ratios = dosage[:, male].mean(axis=1) / dosage[:, ~male].mean(axis=1)
    assert ratios[X] / ratios[0] == pytest.approx(0.5, rel=0.05)
    assert ratios[Y] > 100
