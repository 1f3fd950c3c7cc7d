from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from browsing import Table, open_page

from peakdriver.io.tables import read_result, write_table
from peakdriver.report.section import Section


@pytest.fixture(scope="module")
def page(browser, report):
    with open_page(browser, report) as page:
        yield page


@pytest.mark.parametrize(
    ("query", "expression"),
    [
        ("reads>100", "reads > 100"),
        ("reads = 100.04", "reads == 100.04"),
        ("q ≤ 0.1", "q <= 0.1"),
        ("Q>=1e-1", "q >= 0.1"),
        ("ci low>0", "ci_low > 0"),
        ("ci_low < −0.5", "ci_low < -0.5"),
        ("chr2", "chrom == 'chr2'"),
        ("22", "chrom == 'chr22'"),
        ("chr2, chr10 gained", "chrom in ['chr2', 'chr10'] and change == 'gained'"),
        ("chr2 ci low>0 and q<0.1,reads>99", "chrom == 'chr2' & ci_low > 0 & q < 0.1 & reads > 99"),
        ("change != none", "change != 'none'"),
        ("gene distance < 50,000,000", "gene_distance < 50e6"),
        ("chr2:1,000,000-90,000,000", "chrom == 'chr2' and 1e6 < position < 90e6"),
    ],
)
def test_a_filter_keeps_the_rows_that_it_would_in_the_file(page, section, query, expression):
    expected = len(read_result(section.directory / "sites.tsv").query(expression))
    assert 0 < expected < 2000
    assert Table(page, "one_sites").search(query) == expected


def test_a_chromosome_without_rows_matches_no_other(page):
    assert Table(page, "one_sites").search("chr3") == 0


@pytest.mark.parametrize(
    ("query", "genes"),
    [
        ("ttn", ["TTN"]),
        ("TTN–AS1", ["TTN-AS1"]),
        ("TTN-AS1–BRCA2", ["TTN-AS1", "BRCA2"]),
        ("TTN, BRCA2", ["TTN", "BRCA2"]),
        ("TTN BRCA2 NA q<1", ["TTN", "BRCA2"]),
        ("CHRM2", ["CHRM2"]),
        ("NA", ["NA"]),
    ],
)
def test_genes_are_found_by_name(page, query, genes):
    table = Table(page, "one_genes")
    table.search(query)
    assert table.get_column("gene") == genes
    assert table.get_message() == ""


@pytest.mark.parametrize(
    ("query", "rows", "message"),
    [
        ("KRAS", 0, "No match for “KRAS” in this table."),
        ("KRAS, TTN", 1, "No match for “KRAS” in this table."),
        ("BRCA", 1, "No exact match for “BRCA”; these rows contain it."),
        ("fdr<0.1", 0, "No column is called “fdr”. There are: gene, measurement 0"),
        ("q<0,1", 0, "“0,1” is not a number."),
        ("q<", 0, "Give a value"),
        ("q<0.1 or p<0.5", 0, "“or” cannot join them"),
    ],
)
def test_a_search_that_fails_says_why(page, query, rows, message):
    table = Table(page, "one_genes")
    assert table.search(query) == rows
    assert message in table.get_message()


def test_columns_sort_by_true_value_with_blanks_last(browser, report, section):
    sites = read_result(section.directory / "sites.tsv")
    with open_page(browser, report) as page:
        table = Table(page, "one_sites")
        table.sort("reads")
        assert table.download()["reads"].tolist() == sorted(sites["reads"])
        table.sort("chrom")
        order = ["chr1", "chr2", "chr2_random", "chr10", "chr22"]
        assert table.download()["chrom"].unique().tolist() == order
        for _ in range(2):
            table.sort("gene distance")
            assert "" not in table.get_column("gene distance")


def test_the_box_and_the_filter_agree_after_back(browser, report):
    with open_page(browser, report) as page:
        table = Table(page, "one_sites")
        for leave in (
            lambda: page.click('nav [href="#methods"]'),
            lambda: page.goto("about:blank"),
        ):
            table.search("chr2")
            leave()
            if page.url != "about:blank":
                table.search("chr1 gained")
            page.go_back()
            page.wait_for_selector("body.ready")
            assert table.get_row_count() == table.search(
                table.container.locator("input").input_value()
            )


@pytest.fixture(scope="module")
def cohort(browser, write_report, tmp_path_factory):
    """The open page of a table of pairs and one of mutations, and their directory."""
    genes = ["TP53", "TP53BP1", "PIK3CA", "CDH1", "ERBB2", "HLA-A", "KRAS"]
    genes += ["CDKN2A.p16INK4a", "CDKN2A.p14arf"]
    changes = ["H1047R", "H1047L", "H1047fs", "H104Y", "E545K", "G12D", "G125V", "G12*"]
    rng, section = np.random.default_rng(1), Section("selection", "c", tmp_path_factory.mktemp("c"))
    mutations = {
        "gene": rng.choice(genes, 900),
        "consequence": rng.choice(["missense", "nonsense"], 900),
        "protein_change": rng.choice(changes, 900),
    }
    section.directory.mkdir(parents=True)
    for stem, table in (
        ("pairs", pd.DataFrame(combinations(genes, 2), columns=["gene", "other"])),
        ("mutations", pd.DataFrame(mutations)),
    ):
        write_table(table, section.directory / f"{stem}.tsv")
        section.add_table(table, stem, file=f"{stem}.tsv")
    with open_page(browser, write_report(section)) as page:
        yield page, section.directory


def select_pairs_among(*genes):
    return f"gene in {list(genes)} and other in {list(genes)}"


def select_changes(gene, pattern):
    return f"(gene == '{gene}' and protein_change.str.fullmatch('{pattern}'))"


@pytest.mark.parametrize(
    ("stem", "query", "expression"),
    [
        ("pairs", "TP53, PIK3CA, CDH1", select_pairs_among("TP53", "PIK3CA", "CDH1")),
        ("pairs", "cdh1 tp53", select_pairs_among("TP53", "CDH1")),
        ("pairs", "TP53–CDH1", select_pairs_among("TP53", "CDH1")),
        ("pairs", "CDH1 - TP53", select_pairs_among("TP53", "CDH1")),
        ("pairs", "HLA-A-HER2", select_pairs_among("HLA-A", "ERBB2")),
        ("pairs", "TP53, MYC, KRAS", select_pairs_among("TP53", "KRAS")),
        ("pairs", "TP53", "gene == 'TP53' or other == 'TP53'"),
        ("pairs", "CDKN2A", "gene.str.startswith('CDKN2A') or other.str.startswith('CDKN2A')"),
        ("mutations", "HER2", "gene == 'ERBB2'"),
        ("mutations", "K-ras", "gene == 'KRAS'"),
        ("mutations", "CDKN2A.p14arf", "gene == 'CDKN2A.p14arf'"),
        ("mutations", "gene = CDKN2A", "gene.str.startswith('CDKN2A')"),
        ("mutations", "PIK3CA H1047", select_changes("PIK3CA", "H1047[RLf]s?")),
        ("mutations", "PIK3CA 1047", select_changes("PIK3CA", "H1047[RLf]s?")),
        ("mutations", "PIK3CA:p.His1047Arg", select_changes("PIK3CA", "H1047R")),
        ("mutations", "PIK3CA H104", select_changes("PIK3CA", "H104Y")),
        ("mutations", "G12", "protein_change in ['G12D', 'G12*']"),
        ("mutations", "KRAS miss", "gene == 'KRAS' and consequence == 'missense'"),
        (
            "mutations",
            "KRAS G12D, PIK3CA E545",
            f"{select_changes('KRAS', 'G12D')} or {select_changes('PIK3CA', 'E545K')}",
        ),
    ],
)
def test_genes_and_codons_select_the_rows_of_the_result_file(cohort, stem, query, expression):
    page, directory = cohort
    expected = read_result(directory / f"{stem}.tsv").query(expression)
    table = Table(page, f"c_{stem}")
    assert table.search(query) == len(expected) > 0
    assert table.download().to_numpy().tolist() == expected.to_numpy().tolist()


def test_an_alias_is_named_and_a_pair_with_an_unknown_gene_has_no_rows(cohort):
    table = Table(cohort[0], "c_pairs")
    table.search("HER2")
    assert table.get_message() == "“HER2” is shown as ERBB2."
    assert table.search("TP53–MYC") == 0
    assert table.get_message() == "No match for “MYC” in this table."
