"""Tumours that were sequenced differently, and calls that are not what they seem."""

import numpy as np
import pandas as pd
import pytest
from selection_studies import plant_drivers

import peakdriver
from peakdriver.api import Reference
from peakdriver.errors import InputError
from peakdriver.genomics.intervals import find_contained, merge_intervals
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.selection.codes import Consequence
from peakdriver.simulate.tumours import draw_passengers, draw_tumours, to_maf

pytestmark = pytest.mark.slow

PANEL_GENES = 40


class Exomes:
    """400 exomes with eight drivers, of which only the first depends on `kit`."""

    def __init__(self, world, directory):
        self.world, self.directory, rng = world, directory, np.random.default_rng(1)
        self.tumours = draw_tumours(400, burden=30, rng=rng)
        self.on_panel = self.tumours.phenotypes["subtype"].to_numpy() == 1
        self.tumours.phenotypes["kit"] = np.where(self.on_panel, "panel", "exome")
        probabilities = {0: np.where(self.on_panel, 0.35, 0.08)} | dict.fromkeys(
            [*range(1, 6), 90, 91], 0.2
        )
        passengers = draw_passengers(
            world.genome, self.tumours, rng=rng, callable_regions=self.exons()
        )
        self.calls = pd.concat(
            [passengers, *plant_drivers(world, self.tumours, probabilities, rng=rng)]
        )

    def exons(self, genes=slice(None)):
        segments = self.world.reference.segments
        exons = segments[segments["gene"].isin(self.world.reference.genes.index[genes])]
        return merge_intervals(exons["start"].to_numpy(), exons["end"].to_numpy())

    def write_bed(self, regions, shift=0):
        starts, ends = (position_of(edge) + shift for edge in regions)
        table = pd.DataFrame([self.world.genome.contigs.get_names(regions[0]), starts, ends]).T
        table.to_csv(self.directory / "kit.bed", sep="\t", header=False, index=False)
        return self.directory / "kit.bed"

    def select_calls(self, regions):
        inside = find_contained(regions, self.calls["locus"].to_numpy())
        return self.calls[inside | ~self.on_panel[self.calls["tumour"]]]

    def read_cohort(self, calls, **options):
        maf = to_maf(self.world.genome, self.tumours, [calls])
        reference = Reference(self.world.genome, self.world.reference)
        return peakdriver.read_cohort(maf, reference, phenotypes=self.tumours.phenotypes, **options)


@pytest.fixture(scope="module")
def exomes(world, tmp_path_factory):
    return Exomes(world, tmp_path_factory.mktemp("exomes"))


def test_panel_tumours_among_exomes_are_rejected(exomes):
    with pytest.raises(InputError, match=r"coverage is narrower.*`covered`"):
        exomes.read_cohort(exomes.select_calls(exomes.exons(slice(PANEL_GENES))))


def test_a_kit_that_lacks_a_quarter_of_the_genes_is_tested_on_the_others(world, exomes):
    is_covered = np.arange(200) % 4 > 0
    calls = exomes.select_calls(exomes.exons(is_covered))
    result = peakdriver.find_drivers(exomes.read_cohort(calls)).test("kit")
    tested = world.reference.genes["gene"].isin(result.tables.genes["gene"])
    assert tested[is_covered].mean() > 0.8
    assert not tested[~is_covered].any()
    assert result.summary["negative_control"]["check"] == "coverage"


def test_exomes_among_genomes_are_rejected(world, exomes):
    tumours = draw_tumours(400, burden=120, rng=np.random.default_rng(2))
    wide = draw_passengers(world.genome, tumours, rng=np.random.default_rng(3))
    wide = wide[~find_contained(exomes.exons(), wide["locus"].to_numpy()) & (wide["tumour"] < 200)]
    # Genes of a real genome lie far apart, which only a few of them do here.
    sparse = exomes.calls[find_contained(exomes.exons(slice(50)), exomes.calls["locus"].to_numpy())]
    with pytest.raises(InputError, match="coverage is narrower"):
        exomes.read_cohort(pd.concat([sparse, wide]), covered=exomes.write_bed(whole(world)))


def whole(world):
    starts = to_locus(np.arange(len(world.genome.contigs)), 0)
    return starts, starts + world.genome.contigs.lengths


def assert_like_whole_exomes(table, exomes):
    drivers = exomes.world.reference.genes["gene"][:6]
    uncut = peakdriver.find_drivers(exomes.read_cohort(exomes.calls)).differential(
        "kit", reference="exome"
    )
    difference = table["effect"][drivers] - uncut.set_index("gene")["effect"][drivers]
    assert abs(difference.mean()) < 0.2
    assert (difference.abs() < (table["ci_high"] - table["ci_low"])[drivers] / 2).all()
    assert table.index[0] == drivers[0]


def test_a_declared_panel_gives_the_drivers_and_only_the_true_difference(world, exomes):
    panel, names = exomes.exons(slice(PANEL_GENES)), world.reference.genes["gene"]
    cohort = exomes.read_cohort(
        exomes.select_calls(panel), covered={"kit": {"Panel": exomes.write_bed(panel)}}
    )
    drivers = peakdriver.find_drivers(cohort)
    genes = drivers.genes.set_index("gene")
    assert set(genes.index[genes["q"] < 0.01]) == set(names[[*range(6), 90, 91]])
    for part in (names[6:PANEL_GENES], names[PANEL_GENES:]):
        totals = genes.loc[part, ["observed_silent", "expected_silent"]].sum()
        assert totals.iloc[0] == pytest.approx(totals.iloc[1], rel=0.15)

    by_kit = drivers.differential("kit", reference="exome").set_index("gene")
    assert_like_whole_exomes(by_kit, exomes)
    assert set(by_kit.index) <= set(names[:PANEL_GENES])
    by_age = drivers.differential("age").set_index("gene")
    assert by_age["tumours"][names[90]] < 0.6 * by_age["tumours"][names[1]]
    assert np.isnan(by_age["p_fisher"][names[90]])
    assert by_age["p"].min() > 1e-4


def test_a_panel_of_part_of_a_gene_is_compared_on_that_part(world, exomes):
    bases = world.reference.get_bases(np.arange(PANEL_GENES))
    codons = world.reference.genes["codons"].to_numpy()[bases.gene]
    loci = bases.locus[bases.codon < 0.6 * codons]
    panel = merge_intervals(loci, loci + 1)
    cohort = exomes.read_cohort(
        exomes.select_calls(panel), covered={"kit": {"panel": exomes.write_bed(panel)}}
    )
    table = peakdriver.find_drivers(cohort).differential("kit", reference="exome").set_index("gene")
    assert_like_whole_exomes(table, exomes)


def test_a_value_of_covered_that_no_tumour_has_is_rejected(exomes):
    with pytest.raises(InputError, match=r"no tumour's kit is 'pannel'.*panel"):
        exomes.read_cohort(
            exomes.calls, covered={"kit": {"pannel": exomes.write_bed(exomes.exons())}}
        )


@pytest.mark.parametrize("shift", [900, 2500])
def test_covered_of_another_build_is_rejected_but_a_part_of_the_calls_is_not(exomes, shift):
    with pytest.raises(InputError, match="another genome build"):
        exomes.read_cohort(exomes.calls, covered=exomes.write_bed(exomes.exons(slice(190)), shift))
    cut = exomes.read_cohort(
        exomes.calls, covered=exomes.write_bed(exomes.exons(slice(PANEL_GENES)))
    )
    assert (cut.mutations["fate"] == "not_covered").mean() > 0.6


@pytest.mark.parametrize(
    ("respell", "cause"),
    [
        (lambda names: "sample_" + names, "lacks 400 of the 400"),
        (lambda names: names.where(names.index >= 20, names + "_T"), "lacks 20 of the 400"),
        (lambda names: pd.concat([names, "other" + names]), "calls seem to be missing"),
    ],
)
def test_a_list_of_sequenced_tumours_that_does_not_fit_is_rejected(exomes, respell, cause):
    path = exomes.directory / "sequenced.txt"
    path.write_text("\n".join(respell(exomes.tumours.phenotypes["sample"])))
    with pytest.raises(InputError, match=cause):
        exomes.read_cohort(exomes.calls, sequenced=path)


@pytest.mark.parametrize(("snps", "carriers"), [(12, 16), (60, 7), (12, 60)])
def test_leaked_snps_are_removed_unless_they_could_be_the_main_drivers(
    world, exomes, snps, carriers
):
    rng, bases = np.random.default_rng(4), world.reference.get_bases(np.arange(100, 200))
    row = rng.choice(len(bases.locus), 4 * snps, replace=False)
    is_synonymous = bases.consequence[row, 0] == Consequence.SYNONYMOUS
    row = np.repeat(
        np.append(row[is_synonymous][: snps // 4], row[~is_synonymous][:snps]), carriers
    )
    leak = {"tumour": rng.integers(400, size=len(row)), "locus": bases.locus[row]}
    calls = pd.concat([exomes.calls, pd.DataFrame(leak | {"change": bases.alt[row, 0]})])
    if carriers > 40:
        with pytest.raises(InputError, match="germline SNPs"):
            exomes.read_cohort(calls)
    else:
        genes = peakdriver.find_drivers(exomes.read_cohort(calls)).genes
        assert set(genes.index[genes["q"] < 0.01]) == set(range(8))
        assert set(genes["gene"][:8]) == set(world.reference.genes["gene"][[*range(6), 90, 91]])


def test_further_tests_count_a_gene_only_where_it_was_sequenced(world, exomes):
    panel, names = exomes.exons(slice(PANEL_GENES)), world.reference.genes["gene"]
    calls, covered = exomes.select_calls(panel), {"kit": {"panel": exomes.write_bed(panel)}}
    drivers = peakdriver.find_drivers(exomes.read_cohort(calls, covered=covered))
    pairs = drivers.pairs()
    off_panel = pairs[["gene", "other"]].isin(names[PANEL_GENES:].tolist()).any(axis=1)
    assert pairs["tumours"][off_panel].max() <= (~exomes.on_panel).sum()
    assert pairs["tumours"][~off_panel].min() > (~exomes.on_panel).sum()
    assert pairs["q"].min() > 0.01
    sets = {"mixed": names[[3, 4, 90, 91]].tolist(), "on both": names[[3, 4]].tolist()}
    by_kit = drivers.gene_set_differential(sets, "kit")
    assert by_kit["p"][0] == pytest.approx(by_kit["p"][1])
    assert by_kit["p"][0] > 0.01
    assert drivers.driver_mutations["driver_probability"].notna().all()
    only_exomes = exomes.read_cohort(calls, covered=covered, where={"kit": "exome"})
    assert only_exomes.annotation.cohort.coverage is None
