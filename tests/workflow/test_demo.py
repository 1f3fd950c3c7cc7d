import numpy as np
import pandas as pd

from peakdriver.io.tables import read_result


def read_significant_genes(demo, table):
    genes = read_result(demo / "results" / "selection" / "tumours" / table)
    return genes[genes["q"] <= 0.1].set_index("gene")


def test_planted_sites_are_recovered(demo):
    truth = read_result(demo / "truth" / "sites.tsv")
    sites = read_result(demo / "results" / "peaks" / "factor" / "sites.tsv")
    pairs = pd.merge(truth, sites, on="chrom", suffixes=("_true", ""))
    pairs["error"] = (pairs["position"] - pairs["position_true"]).abs()
    nearest = pairs.loc[pairs.groupby(["chrom", "position_true"])["error"].idxmin()]
    strong = nearest[nearest["reads_true"] >= 30]
    assert (strong["error"] <= 25).mean() >= 0.97
    assert strong["error"].median() <= 5
    assert strong["position_true"].between(strong["ci_low"], strong["ci_high"]).mean() >= 0.9
    assert (pairs.groupby(["chrom", "position"])["error"].min() > 100).mean() <= 0.05


def test_planted_genes_are_recovered_with_the_right_signs(demo):
    truth = read_result(demo / "truth" / "genes.tsv").set_index("gene")
    truth["sign"] = np.sign(truth["chance_1"] - truth["chance_0"])
    for planted, overall, differential in (
        (truth[truth["pattern"] != "regulatory"], "genes.tsv", "differential"),
        (truth[truth["pattern"] == "regulatory"], "regulatory.tsv", "regulatory_differential"),
    ):
        selected = read_significant_genes(demo, overall).index
        assert set(planted.index) <= set(selected)
        assert len(selected) <= len(planted) + 1
        signs = np.sign(read_significant_genes(demo, f"{differential}/subtype.tsv")["effect"])
        assert signs.to_dict() == planted["sign"][planted["sign"] != 0].to_dict()


def test_the_pool_finds_more_drivers_in_the_small_cohort(demo):
    planted = set(read_result(demo / "truth" / "genes.tsv")["gene"])
    alone = read_result(demo / "results" / "selection" / "few" / "genes.tsv").query("q <= 0.1")
    pooled = read_result(demo / "results" / "pools" / "both" / "genes_by_cohort.tsv")
    pooled = pooled.query("cohort == 'few' and q <= 0.1")
    assert len(planted.intersection(pooled["gene"])) > len(planted.intersection(alone["gene"]))


def test_the_weak_pathway_is_found_and_a_set_carried_by_one_gene_is_told_from_it(demo):
    sets = read_result(demo / "results" / "selection" / "tumours" / "gene_sets.tsv")
    assert {"weak_drivers", "one_driver"} <= set(sets["gene_set"][sets["q"] < 0.1])
    assert sets["gene_set"][sets["q_without_selected"] < 0.1].tolist() == ["weak_drivers"]
