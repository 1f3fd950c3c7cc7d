import html
import io
import re
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browsing import (
    A4,
    PHONE,
    Table,
    find_accessibility_violations,
    find_clipped_text,
    find_contradictions,
    open_page,
)
from running import peakdriver, replace_in_file

from peakdriver.config.selection import DifferentialTest
from peakdriver.io.json_files import read_json
from peakdriver.io.tables import read_result, write_table
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.cohort.gene_sets import add_gene_sets
from peakdriver.report.cohort.groups import Grouping
from peakdriver.report.section import Section
from peakdriver.selection.cohort import Cohort


@pytest.fixture(scope="module")
def page(browser, demo, tmp_path_factory):
    """The demo's report on a phone, alone in an empty directory."""
    copy_path = tmp_path_factory.mktemp("alone") / "report.html"
    shutil.copy(demo / "results" / "report.html", copy_path)
    with open_page(browser, copy_path, PHONE) as page:
        yield page


def test_filters_agree_with_the_result_files(demo, page):
    for stem, file, query, expression in [
        ("factor_sites", "peaks/factor/sites", "chr2 reads>100", "chrom == 'chr2' & reads > 100"),
        ("tumours_genes", "selection/tumours/genes", "q ≤ 0.1", "q <= 0.1"),
        (
            "tumours_differential_subtype",
            "selection/tumours/differential/subtype",
            "ci low>0",
            "ci_low > 0",
        ),
    ]:
        expected = len(read_result(demo / "results" / f"{file}.tsv").query(expression))
        assert Table(page, stem).search(query) == expected > 0
        Table(page, stem).search("")


def test_gene_and_codon_searches_agree_with_the_result_files(demo, page):
    directory = demo / "results" / "selection" / "tumours"
    genes = read_result(directory / "genes.tsv")["gene"][:3].tolist()
    pairs = read_result(directory / "pairs.tsv").query("gene in @genes and other in @genes")
    assert Table(page, "tumours_pairs").search(", ".join(genes)) == len(pairs) == 3
    gene, codon = read_result(directory / "hotspots.tsv").loc[0, ["gene", "codon"]]
    rows = read_result(directory / "driver_mutations.tsv").query("gene == @gene & codon == @codon")
    query = f"{gene} {rows['protein_change'].iloc[0][0]}{codon}"
    assert Table(page, "tumours_driver_mutations").search(query) == len(rows) > 10


def test_every_stated_direction_agrees_with_its_figures(demo, page):
    text = "\n".join(page.locator(".findings p").all_inner_texts())
    contradictions, claim_count = find_contradictions(text)
    assert contradictions == []
    assert claim_count >= 3
    sites = read_result(demo / "results" / "contrasts" / "stimulation" / "sites.tsv")
    log2_folds = sites["log2_fold"][sites["q"] <= 0.05]
    expected = f"{(log2_folds > 0).sum()} sites gained and {(log2_folds < 0).sum()} lost"
    assert expected in text
    assert expected in page.inner_text(".dashboard")


def test_every_dashboard_row_has_a_chart_and_axe_finds_no_violation(page):
    assert page.locator(".dashboard .chart").count() == page.locator(".headline").count() >= 9
    assert find_accessibility_violations(page) == []


def test_sections_name_the_inputs_whose_warnings_they_inherit(demo):
    for key, expected in {
        "contrasts/stimulation": {"peaks/factor", "peaks/stimulated"},
        "selection/tumours": {"peaks/factor"},
        "pools/both": {"selection/tumours", "selection/few"},
    }.items():
        inputs = read_json(demo / "work" / "report" / f"{key}.json")["inputs"]
        assert {input_key for input_key, _ in inputs} == expected


def test_a_burden_dependent_gene_set_is_shown_with_its_frequencies(demo, tmp_path):
    section = Section("selection", "tumours", tmp_path)
    shutil.copytree(demo / "results" / "selection" / "tumours", section.directory)
    path = section.directory / "gene_set_differential" / "subtype.tsv"
    write_table(read_result(path)[:1].assign(gene_set="single", burden_dependent=True), path)
    cohort = Cohort.load(demo / "work" / "selection" / "tumours" / "cohort.arrays")
    grouping = Grouping.from_test(cohort, "subtype", DifferentialTest(phenotype="subtype"))
    test = replace(DifferentialResults.read(section, "differential", "subtype"), grouping=grouping)
    gene = test.genes[:1]
    add_gene_sets(section, cohort, {"single": gene["gene"].tolist()}, [test], 0.1)
    table = pd.read_csv(io.StringIO(section.blocks[-1]["text"]), sep="\t")
    for column, level in (("percent_mutated", "level"), ("percent_in_reference", "reference")):
        expected = 100 * test.get_frequencies(gene, level).item()
        assert table[column].item() == pytest.approx(expected, rel=1e-5)


def test_no_link_is_dead_and_every_figure_shows(demo, page):
    links = page.evaluate("[...document.links].map((link) => link.getAttribute('href'))")
    targets = page.evaluate("[...document.querySelectorAll('[id]')].map(({ id }) => '#' + id)")
    files = [link for link in links if link not in targets]
    assert all(link.startswith("data:application/pdf") for link in files)
    image_count = page.evaluate("[...document.images].filter((image) => image.naturalWidth).length")
    assert (
        image_count == len(files) == len(list((demo / "results" / "figures").rglob("*.pdf"))) > 20
    )
    sources = page.locator(".table code").all_text_contents()
    assert sources and all((demo / source).is_file() for source in sources)


def test_no_text_leaves_any_figure(browser, demo):
    sections = [read_json(path) for path in (demo / "work" / "report").rglob("*.json")]
    svgs = [block["svg"] for section in sections for block in section["blocks"] if "svg" in block]
    assert len(svgs) > 20
    assert find_clipped_text(browser, svgs) == []


def test_nothing_runs_off_a_phone_or_off_a4(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.set_viewport_size(A4)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    widest = page.evaluate("""Math.max(...[...document.querySelectorAll("th, img")].map(
        (element) => element.getBoundingClientRect().right))""")
    page.emulate_media(media="null")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert 0.9 * A4["width"] < widest <= A4["width"] + 1


def test_the_findings_name_the_drivers_and_the_methods_list_their_citations(demo, page):
    findings = " ".join(page.locator(".findings").all_inner_texts())
    methods = page.inner_text("#methods")
    assert all(gene in findings for gene in read_result(demo / "truth" / "genes.tsv")["gene"])
    assert "random seed 1." in methods
    assert "adjusted for age and sex, with and without adjustment for burden" in methods
    paragraphs = " ".join(page.locator("#methods > p").all_inner_texts())
    years = re.findall(r"[a-z],? (?:19|20)\d\d[);]", paragraphs)
    assert len(years) == page.locator("#methods p a").count() > 5, "every citation is listed"


def test_users_text_stays_text_and_untestable_phenotypes_are_explained(project):
    path, name = project / "data" / "phenotypes.tsv", "</script><img src=x>$a_$"
    table = pd.read_csv(path, sep="\t").assign(constant=1)
    table[name] = np.where(table["subtype"], "<b>$(x)", "=1+1")
    table.to_csv(path, sep="\t", index=False)
    tests = f"odd: {{phenotype: '{name}'}}"
    for phenotype in ("constant", "stage", "burden"):
        tests += f"\n      {phenotype}: {{phenotype: {phenotype}}}"
    replace_in_file(project / "config" / "samples.yaml", "    peaks: [factor]\n", "")
    replace_in_file(
        project / "config" / "samples.yaml",
        "subtype: {phenotype: subtype, adjust_for: [age, sex]}",
        tests,
    )
    peakdriver(project, "run")
    page = (project / "results" / "report.html").read_text()
    assert html.escape(name) in page
    assert "<img src=x" not in page
    assert "<b>$(x)" not in page
    assert "Test constant was skipped" in page
