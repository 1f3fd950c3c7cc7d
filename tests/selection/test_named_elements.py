import numpy as np
import pandas as pd
import pytest
from regulatory_studies import draw_elements

from peakdriver.config.cohorts import CohortOptions
from peakdriver.config.selection import DifferentialTest
from peakdriver.genomics.intervals import find_contained, merge_intervals
from peakdriver.io.contigs import position_of
from peakdriver.io.tables import write_table
from peakdriver.selection.phenotype_test import run_phenotype_test
from peakdriver.selection.regulatory.named_elements import run_named_element_test
from peakdriver.selection.spectra import fit_spectra
from peakdriver.simulate.tumours import draw_passengers, draw_site_drivers, draw_tumours
from peakdriver.stats.calibration import check_calibration

pytestmark = pytest.mark.slow
HALF_WIDTH = 700


@pytest.fixture(scope="module")
def planted(world):
    """Elements that all mutate three times faster; the first has drivers at one edge."""
    rng = np.random.default_rng(1)
    sites = draw_elements(world, world.genome.contigs.get_whole_intervals(), 400, rng=rng).sites
    centres, tumours = sites["centre"].to_numpy(), draw_tumours(200, burden=80, rng=rng)
    centres = centres[(centres == centres[0]) | (centres > centres[0] + 2 * HALF_WIDTH)]
    passengers = draw_passengers(
        world.genome, tumours, rng=rng, sites=centres, site_radius=HALF_WIDTH
    )
    is_selected = rng.random(200) < 0.5 * tumours.phenotypes["subtype"].to_numpy()
    drivers = draw_site_drivers(world.genome, centres[:1] + HALF_WIDTH - 30, is_selected, rng=rng)
    return world.annotate(tumours, [passengers, drivers]), centres


def run_test(world, cohort, centres, directory):
    start = np.maximum(position_of(centres) - HALF_WIDTH, 0)
    table = pd.DataFrame({"chrom": world.genome.contigs.get_names(centres), "start": start})
    table["end"] = position_of(centres) + HALF_WIDTH
    table["name"] = [f"E{index}" for index in range(len(centres))]
    write_table(table, directory / "elements.bed", header=False)
    inputs = cohort, world.reference, world.genome, fit_spectra(cohort, seed=1)
    return run_named_element_test(*inputs, directory / "elements.bed", CohortOptions())


def test_a_driver_at_an_edge_is_found_and_fast_elements_are_not(world, planted, tmp_path):
    cohort, centres = planted
    selection, summary = run_test(world, cohort, centres, tmp_path)
    genes = selection.genes
    assert genes["gene"][genes["q"] < 0.1].tolist() == ["E0"]
    assert 0.005 < (genes["p"] < 0.05).mean() <= 0.06
    assert summary["rate_ratio"] == pytest.approx(3, rel=0.15)
    assert summary["negative_control"]["passed"]
    loci = centres[0] + np.arange(-HALF_WIDTH, HALF_WIDTH)
    exons = merge_intervals(*world.reference.segments[["start", "end"]].to_numpy().T)
    assert genes["bases"][0] == (~find_contained(exons, loci) & (loci > 0)).sum()
    for phenotype, is_dependent in (("subtype", True), ("smoker", False)):
        test = run_phenotype_test(cohort, selection, DifferentialTest(phenotype=phenotype))
        table = test.tables.genes.set_index("gene")
        assert (table["q"]["E0"] < 0.01) == is_dependent
        assert (table["p"] < 0.05).mean() <= 0.06


def test_a_mutation_in_overlapping_elements_is_no_recurrence(world, planted, tmp_path):
    cohort, centres = planted
    genes = run_test(world, cohort, np.tile(centres[1:100], 2), tmp_path).selection.genes
    by_index = genes.set_index(genes["gene"].str[1:].astype(int)).sort_index()
    first, second = np.split(by_index[["observed", "p_hotspot"]].to_numpy(), 2)
    np.testing.assert_array_equal(first, second)
    assert genes["q"].min() > 0.1


def test_a_lone_element_does_not_mask_itself(world, planted, tmp_path):
    cohort, centres = planted
    assert run_test(world, cohort, centres[:1], tmp_path).selection.genes["p_count"][0] < 0.01


def test_a_failed_control_restores_the_false_positive_rate():
    uniform = np.random.default_rng(1).random((2, 2000))
    assert check_calibration(uniform[0]).inflation == 1
    calibration = check_calibration(uniform[0] ** 2)
    assert not calibration.build_summary("permutations")["passed"]
    assert (calibration.recalibrate(uniform[1] ** 2) < 0.05).mean() == pytest.approx(
        0.05, abs=0.015
    )
