"""Patients with several samples, hypermutators, exclusions, gene panels and unequal depth."""

import numpy as np
import pandas as pd
import pytest
from selection_studies import plant_drivers

import peakdriver
from peakdriver.api import Reference
from peakdriver.errors import InputError
from peakdriver.genomics.intervals import merge_intervals
from peakdriver.io.contigs import position_of
from peakdriver.selection.codes import Consequence
from peakdriver.selection.cohort import Cohort
from peakdriver.simulate.tumours import draw_passengers, draw_tumours, to_maf

pytestmark = pytest.mark.slow

SAMPLE = "Tumor_Sample_Barcode"
ALLELE = ["Chromosome", "Start_Position", "Reference_Allele", "Tumor_Seq_Allele2"]
DRIVER_GENES = [0, 1, 2, 3]


class Exomes:
    """200 tumours with four driver genes, as `maf`."""

    def __init__(self, world):
        self.world, self.reference = world, Reference(world.genome, world.reference)
        self.genes, rng = world.reference.genes, np.random.default_rng(1)
        self.names = self.genes["gene"]
        self.drivers = set(self.names[DRIVER_GENES])
        self.tumours = draw_tumours(200, burden=25, rng=rng)
        self.passengers = self.draw_passengers(self.tumours, rng)
        drivers = plant_drivers(world, self.tumours, dict.fromkeys(DRIVER_GENES, 0.2), rng=rng)
        self.maf = to_maf(world.genome, self.tumours, [self.passengers, *drivers])

    def draw_passengers(self, tumours, rng):
        segments = self.world.reference.segments
        exons = merge_intervals(segments["start"].to_numpy(), segments["end"].to_numpy())
        return draw_passengers(self.world.genome, tumours, rng=rng, callable_regions=exons)

    def build_snvs(self, gene, consequence, samples, *, step=0):
        """Return a call in each of `samples`: of one allele, or of every `step`th."""
        bases = self.world.reference.get_bases(np.array([gene]))
        cells = np.flatnonzero(bases.consequence == consequence)[9 + step * np.arange(len(samples))]
        calls = {"tumour": 0, "locus": bases.locus[cells // 3], "change": bases.alt.ravel()[cells]}
        calls = pd.DataFrame(calls).assign(tumour=np.arange(len(samples)))
        return to_maf(self.world.genome, self.tumours, [calls]).assign(**{SAMPLE: samples})

    def find_gene_indices(self, calls):
        order = np.argsort(self.genes["start"].to_numpy())
        return order[np.searchsorted(self.genes["start"].iloc[order], calls["locus"], "right") - 1]

    def read_cohort(self, maf, **options):
        return peakdriver.read_cohort(maf, self.reference, **options)

    def find_drivers(self, maf, **options):
        return peakdriver.find_drivers(self.read_cohort(maf, **options))


@pytest.fixture(scope="module")
def exomes(world):
    return Exomes(world)


@pytest.fixture(scope="module")
def baseline(exomes):
    return exomes.find_drivers(exomes.maf)


def list_selected(drivers, column="q"):
    return set(drivers.genes["gene"][drivers.genes[column] < 0.1])


def split_into_regions(maf):
    """Return three samples for each tumour, which share 40% of its calls, and their table."""
    # Adjacent SNVs stay in one sample.
    region = (maf["Start_Position"] // 1000 % 5).to_numpy()
    parts = [maf[(region == index) | (region > 2)].assign(region=index) for index in range(3)]
    calls = pd.concat(parts).assign(person=lambda table: table[SAMPLE])
    calls[SAMPLE] += "_R" + calls["region"].astype("str")
    return calls, calls[[SAMPLE, "person", "region"]].drop_duplicates()


def test_split_tumours_give_the_unsplit_results(exomes, baseline, tmp_path):
    calls, samples = split_into_regions(exomes.maf)
    drivers = exomes.find_drivers(calls, phenotypes=samples, patient="person")
    pd.testing.assert_frame_equal(drivers.genes, baseline.genes, rtol=1e-6)
    assert drivers.cohort.phenotypes["person"].notna().all()
    has_one_sample = samples.groupby("person").size() == 1
    assert (drivers.cohort.phenotypes["region"].notna() == has_one_sample).all()
    drivers.cohort.annotation.cohort.save(tmp_path / "cohort.arrays")
    cohort = Cohort.load(tmp_path / "cohort.arrays")
    assert len(cohort.samples.table) == len(samples)
    sample_counts = cohort.samples.calls["mutation"].value_counts()
    assert set(sample_counts) == {1, 3}
    assert len(sample_counts) == cohort.tumours["burden"].sum()


def test_independent_clones_of_one_donor_each_count(exomes):
    names = exomes.tumours.phenotypes["sample"]
    samples = pd.DataFrame({"sample": names, "person": np.arange(len(names)) // 20})
    clones = exomes.build_snvs(50, Consequence.NONSENSE, names[:12].tolist(), step=3)
    drivers = exomes.find_drivers([exomes.maf, clones], phenotypes=samples, patient="person")
    assert list_selected(drivers) == exomes.drivers | {exomes.names[50]}
    cluster = clones.assign(**{SAMPLE: names[0]})
    drivers = exomes.find_drivers([exomes.maf, cluster], phenotypes=samples, patient="person")
    assert list_selected(drivers) == exomes.drivers


def test_hypermutators_count_only_at_hotspots(exomes):
    rng = np.random.default_rng(2)
    tumours = draw_tumours(6, burden=1500, rng=rng)
    calls = to_maf(exomes.world.genome, tumours, [exomes.draw_passengers(tumours, rng)])
    hotspot = exomes.build_snvs(60, Consequence.MISSENSE, tumours.phenotypes["sample"].tolist())
    drivers = exomes.find_drivers([exomes.maf, calls, hotspot], hypermutators=300)
    assert set(drivers.cohort.hypermutators["tumour"]) == set(calls[SAMPLE])
    assert list_selected(drivers) == exomes.drivers
    hotspots = drivers.hotspots[drivers.hotspots["q"] < 0.1]
    assert set(hotspots["gene"]) - exomes.drivers == {exomes.names[60]}


def test_a_hypermutators_process_follows_its_spectrum(exomes):
    bases = exomes.world.reference.get_bases(np.arange(len(exomes.genes)))
    # T[C>A]T, on the coding strand.
    rows = np.flatnonzero(bases.context == 16 * 3 + 4 * 1 + 3)[::5]
    calls = pd.DataFrame({"tumour": 0, "locus": bases.locus[rows], "change": bases.alt[rows, 2]})
    cohort = exomes.read_cohort([exomes.maf, to_maf(exomes.world.genome, exomes.tumours, [calls])])
    assert cohort.hypermutators["process"].tolist() == ["polymerase epsilon"]


@pytest.mark.parametrize("file_format", ["table", "vcf"])
def test_excluded_alleles_are_left_out(exomes, tmp_path, file_format):
    is_deletion = exomes.maf["Tumor_Seq_Allele2"] == "-"
    listed = exomes.maf[~is_deletion][ALLELE].iloc[:3]
    path = tmp_path / "artefacts.txt"
    if file_format == "vcf":
        lines = [
            f"{chrom}\t{at}\t.\t{ref}\t{alt}\t.\tpon\t.\n" for chrom, at, ref, alt in listed.values
        ]
        path.write_text("#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n" + "".join(lines))
    else:
        listed = pd.concat([listed, exomes.maf[is_deletion][ALLELE].iloc[:2]])
        listed.set_axis(["chrom", "pos", "ref", "alt"], axis=1).to_csv(path, index=False)
    statuses = exomes.read_cohort(exomes.maf, exclude=path).mutations["fate"]
    expected = pd.MultiIndex.from_frame(exomes.maf[ALLELE]).isin(pd.MultiIndex.from_frame(listed))
    assert ((statuses == "excluded") == expected).all()


def test_excluded_intervals_are_not_callable(exomes, tmp_path):
    gene = exomes.genes.iloc[[0]]
    [chrom] = exomes.world.genome.contigs.get_names(gene["start"].to_numpy())
    start, end = position_of(gene[["start", "end"]].to_numpy()[0])
    (tmp_path / "exclude.bed").write_text(f"{chrom}\t{start}\t{end}\n")
    drivers = exomes.find_drivers(exomes.maf, exclude=tmp_path / "exclude.bed")
    assert set(drivers.genes["gene"]) == set(exomes.names[1:])
    assert drivers.cohort.annotation.summary["fates"]["excluded"] > 30


def test_a_panel_without_synonymous_calls_gives_its_drivers(exomes, baseline, tmp_path):
    path = tmp_path / "panel.txt"
    path.write_text("\n".join([*exomes.names[:100], "RENAMED1"]))
    stripped = exomes.maf[(baseline.cohort.mutations["consequence"] != "silent").to_numpy()]
    with pytest.raises(InputError, match="`synonymous` to absent"):
        exomes.read_cohort(stripped, panel_genes=path)
    drivers = exomes.find_drivers(stripped, panel_genes=path, synonymous="absent")
    assert set(drivers.genes["gene"]) == set(exomes.names[:100])
    assert list_selected(drivers) == exomes.drivers
    assert (drivers.genes["p"] < 0.05).sum() <= len(DRIVER_GENES) + 9
    assert drivers.summary["negative_control"]["passed"]
    assert drivers.cohort.annotation.summary["unknown_panel_genes"] == ["RENAMED1"]
    intact = exomes.find_drivers(exomes.maf, panel_genes=path, synonymous="absent")
    pd.testing.assert_frame_equal(intact.genes, drivers.genes)


def test_control_without_synonymous_calls_catches_undeclared_low_depth(exomes):
    rng = np.random.default_rng(2)
    tumours = draw_tumours(400, burden=60, rng=rng)
    calls = exomes.draw_passengers(tumours, rng)
    is_shallow = exomes.find_gene_indices(calls) % 20 == 0
    maf = to_maf(
        exomes.world.genome, tumours, [calls[~is_shallow | (rng.random(len(calls)) < 0.02)]]
    )
    control = exomes.find_drivers(maf, synonymous="absent").summary["negative_control"]
    assert not control["depleted_genes"]["passed"]
    assert control["recalibrated"] == ["q"]


def test_a_cbioportal_study_supplies_its_gene_panels(exomes, tmp_path):
    exomes.maf.to_csv(tmp_path / "data_mutations.txt", sep="\t", index=False)
    names = exomes.tumours.phenotypes["sample"]
    matrix = pd.DataFrame({"SAMPLE_ID": names, "mutations": np.resize(["V1", "V2"], len(names))})
    matrix.to_csv(tmp_path / "data_gene_panel_matrix.txt", sep="\t", index=False)

    def write_panel(name, gene_count):
        genes = "\t".join(exomes.names[:gene_count])
        text = f"stable_id: {name}\ndescription: A panel\ngene_list: {genes}\n"
        (tmp_path / f"data_gene_panel_{name.lower()}.txt").write_text(text)

    write_panel("V1", 60)
    write_panel("UNUSED", 150)
    with pytest.raises(InputError, match="the gene panel V2"):
        exomes.read_cohort(tmp_path)
    write_panel("V2", 100)
    cohort = exomes.read_cohort(tmp_path).annotation.cohort
    assert cohort.coverage.compared.sum(axis=0).tolist() == [60, 100]


@pytest.mark.parametrize("layout", ["gene", "interval", "sample"])
def test_tenfold_depth_variation_causes_no_false_call(exomes, tmp_path, layout):
    rng = np.random.default_rng(3)
    tumours = draw_tumours(100, burden=400, rng=rng)
    calls = exomes.draw_passengers(tumours, rng)
    depth = np.where(rng.random((len(exomes.genes), 2)) < 0.1, 1000, 100)
    batch = np.arange(100) % 2 * (layout == "sample")
    is_called = (
        rng.random(len(calls)) * 1000
        < depth[exomes.find_gene_indices(calls), batch[calls["tumour"]]]
    )
    table = pd.DataFrame({"gene": exomes.names, "depth": depth[:, 0]})
    if layout == "interval":
        starts, ends = (exomes.genes[name].to_numpy() for name in ("start", "end"))
        table = table[["depth"]].assign(
            chrom=exomes.world.genome.contigs.get_names(starts),
            start=position_of(starts),
            end=position_of(ends),
        )
    elif layout == "sample":
        pairs = zip(tumours.phenotypes["sample"], batch, strict=True)
        table = pd.concat(table.assign(sample=name, depth=depth[:, index]) for name, index in pairs)
    table.to_csv(tmp_path / "depth.tsv", sep="\t", index=False)
    maf = to_maf(exomes.world.genome, tumours, [calls[is_called]])
    # Without synonymous calls, nothing but `depth` can explain a gene's rate.
    for synonymous in ("present", "absent"):
        drivers = exomes.find_drivers(maf, depth=tmp_path / "depth.tsv", synonymous=synonymous)
        assert not list_selected(drivers) | list_selected(drivers, "q_negative")
        genes = drivers.genes.set_index("gene").loc[exomes.names]
        for is_member in (depth[:, 0] == 1000, depth[:, 0] == 100):
            totals = genes[is_member].sum(numeric_only=True)
            assert totals["observed_missense"] == pytest.approx(
                totals["expected_missense"], rel=0.2
            )


def test_a_paired_test_omits_a_gene_whose_depth_differs_between_sides(exomes, tmp_path):
    calls, samples = split_into_regions(exomes.maf)
    table = pd.DataFrame({"gene": exomes.names}).merge(samples, how="cross")
    is_shallow = (table["gene"] == exomes.names[0]) & (table["region"] == 2)
    table.assign(depth=np.where(is_shallow, 30, 100)).to_csv(tmp_path / "depth.csv", index=False)
    drivers = exomes.find_drivers(
        calls, phenotypes=samples, patient="person", depth=tmp_path / "depth.csv"
    )
    test = drivers.test("region")
    assert test.summary["model"] == "paired"
    assert test.summary["depth_confounded_genes"] == [exomes.names[0]]
    assert exomes.drivers - set(test.tables.genes["gene"]) == {exomes.names[0]}


def test_a_pool_omits_a_gene_whose_depth_differs_between_cohorts(exomes, baseline, tmp_path):
    depth = np.where(exomes.names == exomes.names[0], 30, 100)
    pd.DataFrame({"gene": exomes.names, "depth": depth}).to_csv(tmp_path / "depth.csv", index=False)
    passengers = exomes.draw_passengers(exomes.tumours, np.random.default_rng(2))
    maf = to_maf(exomes.world.genome, exomes.tumours, [passengers])
    cohorts = {"exome": baseline, "duplex": exomes.find_drivers(maf, depth=tmp_path / "depth.csv")}
    genes = peakdriver.pool_cohorts(cohorts).differential("cohort")["gene"]
    assert exomes.drivers - set(genes) == {exomes.names[0]}


def test_a_gene_whose_depth_follows_the_phenotype_is_not_tested(exomes, tmp_path):
    phenotypes = exomes.tumours.phenotypes
    table = pd.DataFrame({"gene": exomes.names}).merge(phenotypes, how="cross")
    is_shallow = (table["gene"] == exomes.names[0]) & (table["subtype"] == 1)
    table["depth"] = np.random.default_rng(5).gamma(10, np.where(is_shallow, 30, 100))
    table.to_csv(tmp_path / "depth.tsv", sep="\t", index=False)
    drivers = exomes.find_drivers(exomes.maf, phenotypes=phenotypes, depth=tmp_path / "depth.tsv")
    test = drivers.test("subtype")
    assert test.summary["depth_confounded_genes"] == [exomes.names[0]]
    assert exomes.drivers - set(test.tables.genes["gene"]) == {exomes.names[0]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene\tdepth\nA\t-1\n", "not a number of 0 or more"),
        ("name\tdepth\nA\t1\n", "neither a gene column"),
        ("gene\tdepth\nA\t1\n", "none of its genes"),
        ("gene\tsample\tdepth\n{gene}\tT001\t1\n", "no depth for the sample T002"),
    ],
)
def test_unusable_depth_tables_are_rejected(exomes, tmp_path, text, cause):
    (tmp_path / "depth.tsv").write_text(text.format(gene=exomes.names[0]))
    with pytest.raises(InputError, match=cause):
        exomes.read_cohort(exomes.maf, depth=tmp_path / "depth.tsv")


def test_purifying_selection_is_found(exomes):
    rng = np.random.default_rng(4)
    tumours = draw_tumours(300, burden=150, rng=rng)
    maf = to_maf(exomes.world.genome, tumours, [exomes.draw_passengers(tumours, rng)])
    rows = exomes.read_cohort(maf).mutations
    gene = rows["gene"].value_counts().index[0]
    is_purged = (rows["gene"] == gene) & (rows["consequence"] != "silent")
    drivers = exomes.find_drivers(maf[~is_purged.to_numpy() | (rng.random(len(maf)) < 0.3)])
    assert list_selected(drivers, "q_negative") == {gene}
    assert 0.005 < (drivers.genes["p_negative"] < 0.05).mean() <= 0.07
