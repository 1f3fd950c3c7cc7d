"""Artefacts and germline leaks among simulated calls, and the gene test's negative control."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from selection_studies import plant_drivers

import peakdriver
from peakdriver.api import Reference
from peakdriver.errors import InputError
from peakdriver.genomics.intervals import merge_intervals
from peakdriver.selection.background import neutrality
from peakdriver.selection.codes import Consequence
from peakdriver.selection.gene_test.counts import remove_shared_artefacts
from peakdriver.selection.gene_test.excess import tabulate_genes
from peakdriver.selection.gene_test.negative_control import describe_negative_control
from peakdriver.simulate.tumours import draw_passengers, draw_tumours, to_maf

pytestmark = pytest.mark.slow

TUMOUR_COUNT = 300
DRIVER_GENES = [0, 1, 2, 3]
SAMPLE = "Tumor_Sample_Barcode"


class Simulation:
    """Exomes with four suppressors. A somatic call's allele fraction follows purity."""

    def __init__(self, world):
        self.world, rng = world, np.random.default_rng(1)
        self.names = world.reference.genes["gene"]
        self.tumours = draw_tumours(TUMOUR_COUNT, burden=25, rng=rng)
        self.purity = rng.uniform(0.3, 0.8, TUMOUR_COUNT)
        segments = world.reference.segments
        exons = merge_intervals(segments["start"].to_numpy(), segments["end"].to_numpy())
        passengers = draw_passengers(world.genome, self.tumours, rng=rng, callable_regions=exons)
        drivers = plant_drivers(world, self.tumours, dict.fromkeys(DRIVER_GENES, 0.2), rng=rng)
        self.somatic = pd.concat([passengers, *drivers], ignore_index=True)
        self.somatic["cell_fraction"] = rng.beta(6, 2, len(self.somatic))

    def draw_alleles(self, genes, consequence, *, carrier_count, count=1, seed=2, **columns):
        """Draw `count` alleles in each of `genes`, each in `carrier_count` tumours."""
        rng, tables = np.random.default_rng(seed), []
        for gene in genes:
            bases = self.world.reference.get_bases(np.array([gene]))
            cells = rng.choice(np.flatnonzero(bases.consequence == consequence), count, False)
            carriers = [rng.choice(TUMOUR_COUNT, carrier_count, False) for _ in cells]
            cells = np.repeat(cells, carrier_count)
            alleles = {"locus": bases.locus[cells // 3], "change": bases.alt.ravel()[cells]}
            tables.append(pd.DataFrame({"tumour": np.concatenate(carriers)} | alleles | columns))
        return pd.concat(tables)

    def build_maf(self, *added, scale=1.0, depth=120):
        """Added calls have a `cell_fraction`, or else an allele `fraction` that ignores purity."""
        calls = pd.concat([self.somatic, *added], ignore_index=True)
        calls = calls.drop_duplicates(["tumour", "locus"]).sort_values(["tumour", "locus"])
        fraction = scale * calls["cell_fraction"] * self.purity[calls["tumour"]] / 2
        fraction = fraction.fillna(calls.get("fraction", 0))
        alt_count = np.maximum(np.random.default_rng(3).binomial(depth, fraction), 2)
        maf = to_maf(self.world.genome, self.tumours, [calls])
        return maf.assign(t_ref_count=depth - alt_count, t_alt_count=alt_count)

    def read_cohort(self, maf, **options):
        reference = Reference(self.world.genome, self.world.reference)
        return peakdriver.read_cohort(maf, reference, **options)

    def find_drivers(self, maf, **options):
        return peakdriver.find_drivers(self.read_cohort(maf, **options))

    def list_selected(self, genes):
        return np.flatnonzero(self.names.isin(genes["gene"][genes["q"] < 0.1])).tolist()

    def draw_private_germline(self):
        return [
            self.draw_alleles(range(200), consequence, carrier_count=1, count=30, fraction=0.5)
            for consequence in (Consequence.SYNONYMOUS, Consequence.MISSENSE)
        ]


@pytest.fixture(scope="module")
def simulation(world):
    return Simulation(world)


@pytest.fixture(scope="module")
def clean(simulation):
    return simulation.find_drivers(simulation.build_maf())


def drop_read_counts(maf):
    return maf.drop(columns=["t_ref_count", "t_alt_count"])


def test_clean_calls_are_all_used_and_pass_the_control(simulation, clean):
    assert set(clean.cohort.mutations["fate"]) == {"used"}
    assert simulation.list_selected(clean.genes) == DRIVER_GENES
    control = clean.summary["negative_control"]
    assert control["passed"]
    assert control["statistic"] == pytest.approx(control["expected"], abs=0.1)


def test_artefacts_are_removed_and_subclonal_hotspots_are_kept(simulation):
    draw = simulation.draw_alleles
    maf = simulation.build_maf(
        draw([0, 10, 11], Consequence.MISSENSE, carrier_count=12, fraction=0.03),
        draw([12], Consequence.MISSENSE, carrier_count=6, fraction=0.02),
        draw([20], Consequence.MISSENSE, carrier_count=12, cell_fraction=1.0),
        draw([21], Consequence.MISSENSE, carrier_count=12, cell_fraction=0.35),
    )
    drivers = simulation.find_drivers(maf)
    assert simulation.list_selected(drivers.genes) == [*DRIVER_GENES, 20, 21]
    flagged = drivers.genes["gene"][drivers.genes["flag"].str.contains("low allele fractions")]
    assert set(flagged) == set(simulation.names[[0, 10, 11, 12]])
    hotspots = drivers.hotspots
    assert set(hotspots["gene"][hotspots["tumours"] > 5]) == set(simulation.names[[20, 21]])
    assert drivers.driver_mutations.groupby(["gene", "start"]).size()[simulation.names[0]].max() < 6
    unfiltered = simulation.find_drivers(maf, call_filters=[])
    assert {10, 11} <= set(simulation.list_selected(unfiltered.genes))


def test_a_clonal_call_at_an_artefact_site_is_kept(simulation):
    calls = simulation.draw_alleles([10], Consequence.MISSENSE, carrier_count=14)
    calls["fraction"] = [0.03] * 12 + [0.3] * 2
    statuses = simulation.read_cohort(simulation.build_maf(calls)).mutations["fate"]
    assert (statuses == "artefact").sum() == 12


def test_hotspots_are_kept_where_every_allele_fraction_is_low(simulation):
    hotspot = simulation.draw_alleles([10], Consequence.MISSENSE, carrier_count=12, fraction=0.02)
    cohort = simulation.read_cohort(simulation.build_maf(hotspot, scale=0.1, depth=1000))
    assert set(cohort.mutations["fate"]) == {"used"}


def test_one_cohorts_artefact_is_removed_from_the_others_of_a_pool(simulation):
    artefact = simulation.draw_alleles([10], Consequence.MISSENSE, carrier_count=12, fraction=0.03)
    parts = [artefact, artefact[:1], artefact[:1].assign(fraction=0.3)]
    before = [
        simulation.find_drivers(simulation.build_maf(part)).analysis.coding.counts for part in parts
    ]
    pairs = zip(before, remove_shared_artefacts(before), strict=True)
    assert [(old.observed - new.observed).sum() for old, new in pairs] == [0, 1, 0]


@pytest.mark.parametrize("has_read_counts", [True, False])
def test_recurrent_snps_are_removed_and_hotspots_are_kept(simulation, has_read_counts):
    draw = simulation.draw_alleles
    maf = simulation.build_maf(
        draw(range(100, 106), Consequence.SYNONYMOUS, carrier_count=14, fraction=0.5),
        draw(range(106, 115), Consequence.MISSENSE, carrier_count=14, fraction=0.5),
        draw([0, 20], Consequence.MISSENSE, carrier_count=14, cell_fraction=1.0),
    )
    drivers = simulation.find_drivers(maf if has_read_counts else drop_read_counts(maf))
    # By recurrence alone, a gene's only hotspot is not distinguishable from a SNP.
    assert simulation.list_selected(drivers.genes) == DRIVER_GENES + [20] * has_read_counts
    flagged = drivers.genes["gene"][drivers.genes["flag"].str.contains("germline")]
    assert set(flagged) == set(simulation.names[[*range(100, 115), *[20] * (not has_read_counts)]])


def test_allele_fractions_alone_identify_frequent_missense_snps(simulation):
    draw = simulation.draw_alleles
    maf = simulation.build_maf(
        draw([0, 100, 101], Consequence.MISSENSE, carrier_count=30, fraction=0.5),
        draw([20], Consequence.MISSENSE, carrier_count=30, cell_fraction=1.7),
        draw([21], Consequence.MISSENSE, carrier_count=30, fraction=0.43),
    )
    rows = simulation.read_cohort(maf).mutations
    assert set(rows["gene"][rows["fate"] == "germline"]) == set(simulation.names[[0, 100, 101]])


def test_private_germline_is_removed_where_allele_fractions_separate_it(simulation, clean):
    maf = simulation.build_maf(*simulation.draw_private_germline(), depth=300)
    drivers = simulation.find_drivers(maf)
    assert simulation.list_selected(drivers.genes) == DRIVER_GENES
    assert drivers.summary["dnds_all"] == pytest.approx(clean.summary["dnds_all"], rel=0.04)
    with pytest.raises(InputError, match=r"negative control failed.*germline"):
        simulation.find_drivers(maf, call_filters=[])


def test_private_germline_that_overlaps_somatic_fractions_is_rejected(simulation):
    maf = simulation.build_maf(*simulation.draw_private_germline(), scale=1.6, depth=50)
    with pytest.raises(InputError, match=r"germline.*overlap"):
        simulation.read_cohort(maf)


def test_pure_tumours_are_no_germline_leak(simulation):
    cohort = simulation.read_cohort(simulation.build_maf(scale=2.2))
    assert set(cohort.mutations["fate"]) == {"used"}


def test_lost_synonymous_calls_are_recalibrated(simulation, clean, monkeypatch):
    maf, rows = simulation.build_maf(), clean.cohort.mutations
    is_lost = (rows["consequence"] == "silent") & (np.arange(len(rows)) % 5 < 3)
    cohort = simulation.read_cohort(maf[~is_lost.to_numpy()])
    drivers = peakdriver.find_drivers(cohort)
    control = drivers.summary["negative_control"]
    assert (control["passed"], control["recalibrated"]) == (False, ["background"])
    assert control["statistic"] == pytest.approx(2.5, rel=0.15)
    assert simulation.list_selected(drivers.genes) == DRIVER_GENES
    monkeypatch.setattr(neutrality, "TOLERANCE", np.inf)
    assert len(simulation.list_selected(peakdriver.find_drivers(cohort).genes)) > 10


def test_synonymous_calls_stripped_from_some_small_tumours_are_rejected(simulation, clean):
    maf, rows = simulation.build_maf(), clean.cohort.mutations
    is_lost = (rows["consequence"] == "silent") & (rows["tumour"].astype(str) < "T150")
    is_sampled = np.arange(len(rows)) % 4 == 0
    assert simulation.read_cohort(maf[is_sampled]).annotation.summary["rows"] > 2000
    with pytest.raises(InputError, match=r"about \d+% of the tumours have no synonymous call"):
        simulation.read_cohort(maf[is_sampled & ~is_lost.to_numpy()])


def test_decoys_catch_a_missing_gene_effect(simulation):
    bursts = [
        simulation.draw_alleles(genes, consequence, carrier_count=1, count=40, cell_fraction=0.8)
        for genes, consequence in [
            (range(30, 38), Consequence.SYNONYMOUS),
            (range(40, 52), Consequence.MISSENSE),
        ]
    ]
    counts = simulation.find_drivers(simulation.build_maf(*bursts)).analysis.coding.counts
    counts = replace(counts, size=np.full(len(counts.size), 1e4))
    control = describe_negative_control(counts)
    assert (control["passed"], control["recalibrated"]) == (False, ["q"])
    assert control["synonymous_discoveries"]["statistic"] >= 8
    uncontrolled = tabulate_genes(replace(counts, synonymous_repeats=None))
    assert len(simulation.list_selected(uncontrolled)) > 10
    assert set(simulation.list_selected(tabulate_genes(counts))) <= set(DRIVER_GENES)


def test_decoys_catch_artefacts_when_their_filter_is_off(simulation):
    maf = simulation.build_maf(
        simulation.draw_alleles(
            [10, 11, 12], Consequence.SYNONYMOUS, carrier_count=4, fraction=0.02
        ),
        simulation.draw_alleles([13], Consequence.SYNONYMOUS, carrier_count=4, fraction=0.02),
    )
    assert simulation.find_drivers(maf).summary["negative_control"]["passed"]
    control = simulation.find_drivers(maf, call_filters=[]).summary["negative_control"]
    assert not control["synonymous_discoveries"]["passed"]


def test_tumours_with_a_panels_few_calls_leave_the_differential_tests(simulation):
    maf = simulation.build_maf()
    maf = maf[maf[SAMPLE].isin(maf[SAMPLE].value_counts().loc[lambda count: count >= 25].index)]
    panel = maf[:5].assign(**{SAMPLE: [f"panel{index}" for index in range(5)]})
    cohort = simulation.read_cohort(pd.concat([maf, panel]))
    assert cohort.annotation.summary["low_burden_outliers"] == panel[SAMPLE].tolist()
    table = peakdriver.find_drivers(cohort).differential("burden")
    assert table["tumours"].max() == maf[SAMPLE].nunique()
