"""Every setting of the selection pipeline, through the workflow."""

import numpy as np
import pandas as pd
import pybigtools
import pytest
from measure import run_workflow
from selection_studies import simulate_world

from peakdriver.errors import InputError
from peakdriver.io.bed.sites import read_called_sites, read_peaks
from peakdriver.io.contigs import Contigs, position_of, to_locus
from peakdriver.io.json_files import read_json
from peakdriver.io.tables import read_result, write_table
from peakdriver.simulate.tumours import simulate_cohort

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    directory, rng = tmp_path_factory.mktemp("settings"), np.random.default_rng(1)
    world = simulate_world(directory, genes=100)
    contigs, genes = world.genome.contigs, world.reference.genes
    sites = (genes["start"].to_numpy()[:, None] - [400, 1500, 2700]).ravel()
    cohort = simulate_cohort(world.genome, world.reference, sites=sites, driver_site=sites[30])
    write_table(cohort.mutations, directory / "calls.maf")
    write_table(cohort.phenotypes.assign(site="lung"), directory / "clinical.tsv")
    bed = pd.DataFrame({"chrom": contigs.get_names(sites), "start": position_of(sites) - 10})
    bed["end"] = bed["start"] + 21
    write_table(bed[::2], directory / "a.bed", header=False)
    write_table(bed[1::2], directory / "b.bed", header=False)
    write_table(genes[["gene"]].assign(expression=rng.normal(size=100)), directory / "genes.tsv")
    lengths = dict(zip(contigs.names, contigs.lengths.tolist(), strict=True))
    rows = [(name, s, s + 50, rng.random()) for name, n in lengths.items() for s in range(0, n, 50)]
    pybigtools.open(str(directory / "noise.bw"), "w").write(lengths, rows)
    (directory / "listed.txt").write_text("\n".join([*cohort.truth["gene"], "NOPE"]))

    common = {"mutations": "calls.maf", "phenotypes": "clinical.tsv"}
    subtype = {"phenotype": "subtype", "adjust_for": ["age", "stage"]}
    learned = {
        "peaks": ["a.bed", "b.bed"],
        "tracks": {"noise": "noise.bw"},
        "sample_covariates": ["age", "sex"],
        "weights": {"scores": {"noise": {"file": "noise.bw"}}},
        "tests": {"subtype": subtype},
    }
    pretrained = {
        "genes": "listed.txt",
        "weights": {"gamma": {"missense": 2, "truncating": 5}, "hotspots": False},
        "tests": {
            "mixture": subtype | {"model": "mixture"},
            "groups": subtype | {"model": "groups", "reference": 1},
            "constant": {"phenotype": "site"},
            "burden": {"phenotype": "burden"},
        },
    }
    reference = {"fasta": "genome.fa", "genes": "genes.gtf", "gene_covariates": "genes.tsv"}
    sheet = {"cohorts": {"learned": common | learned, "pretrained": common | pretrained}}
    run_workflow(directory, sheet, "selection", reference=reference)
    return directory / "results" / "selection", cohort.truth.set_index("gene")


def read_significant_rows(path):
    return read_result(path).query("q < 0.01").set_index("gene")


def test_planted_genes_and_site_are_found(run):
    results, truth = run[0] / "learned", run[1]
    coding = truth[truth["pattern"] != "regulatory"]
    change = np.sign(truth["chance_1"] - truth["chance_0"])
    assert set(read_significant_rows(results / "genes.tsv").index) == set(coding.index)
    assert read_significant_rows(results / "regulatory.tsv").index.tolist() == [truth.index[-1]]
    effects = pd.concat(
        [
            read_significant_rows(results / f"{kind}/subtype.tsv")
            for kind in ("differential", "regulatory_differential")
        ]
    )["effect"]
    assert np.sign(effects).to_dict() == change[change != 0].to_dict()


def test_covariates_and_sites_are_reported(run):
    results = run[0] / "learned"
    table = read_result(results / "covariates.tsv")
    assert table["kind"].tolist() == ["track", "peaks", "peaks", "gene", "sample", "sample"]
    assert read_json(results / "weights.json")["scores"]["noise"] == pytest.approx(0, abs=1)
    samples = read_json(results / "regulatory.json")["samples"]
    assert [samples[name]["site_effect"] for name in ("a.bed", "b.bed")] == pytest.approx(
        [3, 3], rel=0.15
    )
    assert len(read_result(results / "regulatory_sites.tsv")) == 300


def test_models_references_lists_and_skips(run):
    results, truth = run[0] / "pretrained" / "differential", run[1]
    mixture, groups = (
        read_result(results / f"{n}.tsv").set_index("gene") for n in ("mixture", "groups")
    )
    assert set(mixture.index) == set(truth.index)
    rising = truth.index[truth["chance_1"] > 2 * truth["chance_0"]][:2]
    assert mixture["effect"][rising].min() > 0 > groups["effect"][rising].max()
    assert read_json(results / "groups" / "test.json")["unknown_genes"] == ["NOPE"]
    assert "same in every tumour" in read_json(results / "constant" / "test.json")["skipped"]
    assert read_result(results / "constant.tsv").empty
    assert not read_json(results / "burden" / "test.json")["burden_adjusted"]


def test_peaks_of_another_build_raise_an_error(tmp_path):
    contigs = Contigs(["1"], np.array([5000]))
    (tmp_path / "sites.tsv").write_text("chrom\tposition\tci_low\tci_high\nchr1\t100\t95\t108\n")
    (tmp_path / "contigs.tsv").write_text("chrom\tlength\nchr1\t5000\n")
    files = tmp_path / "sites.tsv", tmp_path / "contigs.tsv"
    assert read_called_sites(*files, contigs).to_numpy().tolist() == [[100, 95, 108]]
    with pytest.raises(InputError, match="different genome builds"):
        read_called_sites(*files, Contigs(["1"], np.array([5001])))
    (tmp_path / "p.narrowPeak").write_text("chr1\t4000\t4900\t.\t0\t.\t1\t1\t1\t100\n")
    assert read_peaks(tmp_path / "p.narrowPeak", contigs)["centre"].tolist() == [to_locus(0, 4100)]
    with pytest.raises(InputError, match="different genome builds"):
        read_peaks(tmp_path / "p.narrowPeak", Contigs(["1"], np.array([3000])))
