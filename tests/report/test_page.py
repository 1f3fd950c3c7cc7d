import io
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from browsing import PHONE, Table, capture_download, open_page
from PIL import Image
from pypdf import PdfReader

from peakdriver.io.tables import read_result
from peakdriver.report import packing
from peakdriver.report import page as page_module
from peakdriver.report.section import Section


def test_the_page_alone_gives_its_tables_and_figures_as_files(browser, report, section):
    sites = read_result(section.directory / "sites.tsv")
    with open_page(browser, report) as page:
        table = Table(page, "one_sites")
        saved = table.download()
        pd.testing.assert_frame_equal(saved.drop(columns="locus"), sites, rtol=1e-5)
        position = sites["position"][1] + 1
        assert saved["locus"][0] == "chr1:1-71"
        assert saved["locus"][1] == f"{sites['chrom'][1]}:{position - 50}-{position + 50}"

        rows = table.search("chr2")
        name, content = capture_download(table.container.get_by_text("Download"))
        assert (name, content.count(b"\n")) == ("one_sites_filtered.tsv", rows + 1)
        table.container.get_by_text("Copy", exact=True).click()
        table.container.get_by_text(f"Copied {rows} rows.").wait_for()
        assert page.evaluate("navigator.clipboard.readText()") == content.decode()

        figure = page.locator("figure.wide")
        pdf = (section.figure_directory / "wide.pdf").read_bytes()
        assert capture_download(figure.get_by_text("PDF")) == ("one_wide.pdf", pdf)
        assert b"<svg" in capture_download(figure.get_by_text("SVG"))[1]
        image = Image.open(io.BytesIO(capture_download(figure.get_by_text("PNG"))[1]))
        assert image.size == (2700, 900)
        assert image.info["dpi"] == pytest.approx((300, 300), abs=0.01)
        assert np.asarray(image)[..., :3].min() < 128


def test_a_region_becomes_a_locus_that_counts_from_one(tmp_path):
    section = Section("peaks", "one", tmp_path)
    section.add_table(pd.DataFrame({"chrom": ["2"], "start": [0], "end": [10]}), "Regions")
    assert section.blocks[0]["preview_rows"] == [("2:1-10", "2", "0", "10")]


def test_the_same_sections_give_the_same_bytes(write_report, section, report):
    assert write_report(section).read_bytes() == report.read_bytes()


def test_a_preview_without_scripts_shows_the_same_first_rows(browser, report):
    cells = []
    for options in ({}, {"java_script_enabled": False}):
        with open_page(browser, report, **options) as page:
            cells.append(page.locator("td").all_text_contents())
    assert cells[0] == cells[1]
    assert "4.9e-04" in cells[0]


def test_a4_cuts_off_no_column_and_prints_every_shaded_row(browser, report, section):
    with open_page(browser, report) as page:
        printed = PdfReader(io.BytesIO(page.pdf(format="A4")))
        assert len(Table(page, "one_genes").get_column("gene")) == 12
    text = "\n".join(sheet.extract_text() for sheet in printed.pages)
    assert text.count("Everything found") == 2, "in the contents, and as a heading"
    assert "4.9e-04 7.7e-05" in text
    genes = read_result(section.directory / "genes.tsv")
    shaded = genes["gene"][genes["q"] <= 0.2]
    assert len(shaded) > 50
    assert set(shaded) <= set(text.split())


def test_a_phone_has_legible_figures_and_a_contents_list(browser, report):
    with open_page(browser, report, PHONE) as page:
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        for image, inches in zip(page.locator("img").all(), (4.4, 9), strict=True):
            assert 8.5 / 72 * image.bounding_box()["width"] / inches >= 9, "px of 8.5 pt text"
        link = page.locator("nav").get_by_text("Everything found")
        assert not link.is_visible()
        page.get_by_text("Contents").click()
        link.click()
        assert not link.is_visible()
        assert 40 < page.locator("#s1-1").bounding_box()["y"] < 100


def test_users_text_stays_text_and_saves_as_no_formula(browser, write_report, tmp_path):
    names = ["</script><img src=x onerror=alert(1)>", "=1+1", "@SUM(A1)", 'a "b"', "é\u2028&amp;"]
    names += ["-1+1", "'=2"]
    section = Section("selection", "<i>x</i>", tmp_path)
    section.add_table(pd.DataFrame({"gene": names * 3, "=<b>level": 1}), "Genes")
    with open_page(browser, write_report(section)) as page:
        table = Table(page, "_i_x_i__genes")
        assert table.get_column("gene")[:7] == names
        assert table.get_column("=<b>level") == ["1"] * 12
        assert table.search(names[0]) == table.search("=1+1") == 3
        table.search("")
        assert page.locator("img, h2 i, th i, th b").count() == 0
        saved = table.download()
    assert saved["gene"][1:4].tolist() == ["'=1+1", "'@SUM(A1)", 'a "b"']
    assert saved["gene"][5:7].tolist() == ["'-1+1", "''=2"]
    assert saved.columns[1] == "'=<b>level"


def test_warnings_come_most_severe_first_and_apart_from_the_rest(
    browser, write_report, section, tmp_path
):
    checked = Section("selection", "doubtful", tmp_path)
    checked.add_check("pass", "Fine.")
    checked.add_note("Does not apply.")
    checked.add_check("warn", "Slight.", severity=0.1)
    checked.add_check("warn", "Grave.", severity=0.9)
    checked.add_check("fail", "Fatal.")
    with open_page(browser, write_report(section, checked)) as page:
        warnings = page.locator(".warnings li > :last-child").all_text_contents()
        assert warnings == ["Fatal.", "Grave.", "Slight."]
        assert page.locator(".passed li > :last-child").all_text_contents() == [
            "Fine.",
            "Does not apply.",
        ]
        assert page.locator(".alert a").all_text_contents() == ["doubtful"]


def test_methods_have_parts_and_list_only_what_they_cite(write_report, tmp_path):
    sections = [Section("peaks", name, tmp_path, methods=["Reads were read."]) for name in "abc"]
    sections[2].add_methods("Domains", ["They were segmented (Viterbi 1967)."])
    page = write_report(*sections).read_text()
    assert "<h3>Sample: a and b</h3>\n  <p>Reads were read.</p>" in page
    assert '<b>Domains.</b> They were segmented (<a href="#Viterbi-1967">' in page
    assert '<li id="Viterbi-1967">Viterbi AJ (1967).' in page
    assert "Hochberg" not in page


@pytest.fixture
def many_genes():
    rng = np.random.default_rng(1)
    return pd.DataFrame({"gene": [f"G{n}" for n in range(5000)], "p": rng.random(5000)})


def test_a_cut_table_says_so_and_knows_its_lost_genes(
    browser, write_report, many_genes, tmp_path, monkeypatch
):
    monkeypatch.setattr(
        page_module,
        "MAX_PAGE_BYTES",
        len(write_report(Section("selection", "large", tmp_path)).read_bytes()) + 35_000,
    )
    section = Section("selection", "large", tmp_path)
    section.add_table(many_genes, "Genes", file="genes.tsv")
    with open_page(browser, write_report(section)) as page:
        table = Table(page, "large_genes")
        assert 500 < (row_count := table.get_row_count()) < 5000
        assert f"the first {row_count:,} of 5,000 rows" in table.container.text_content()
        assert (
            capture_download(table.container.get_by_text("Download"))[0]
            == "large_genes_first_rows.tsv"
        )
        assert table.search("p<0.5") == (many_genes["p"][:row_count] < 0.5).sum()
        assert f"Only the first {row_count:,} rows were searched" in table.get_message()
        table.search("G4999, KRAS")
        assert "The row of G4999 was cut" in table.get_message()
        assert "No match for “KRAS”" in table.get_message()


def test_figures_are_packed_before_any_is_left_off(browser, write_report, section, monkeypatch):
    monkeypatch.setattr(packing, "MAX_PLAIN_IMAGE_BYTES", 10_000)
    with open_page(browser, write_report(section, section)) as page:
        widths = page.evaluate("""Promise.all([...document.images].map(
            (image) => image.decode().then(() => image.naturalWidth)))""")
    assert len(widths) == 4
    assert all(widths)


def test_every_sample_of_many_keeps_a_figure_within_the_size_limit(section, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "MAX_PAGE_BYTES", 600_000)
    paths = [tmp_path / "peaks" / "one.json"] * 50 + [tmp_path / "selection" / "one.json"]
    section.save(paths[0])
    replace(section, category="selection").save(paths[-1])
    provenance = {"versions": defaultdict(str), "settings": {"seed": 1}, "inputs": []}
    page_module.write_page(page_module.read_sections(paths), [provenance], tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_size < 1.01 * 600_000
    _, *samples, cohort = (tmp_path / "page.html").read_text().split('class="details"')
    assert len(samples) == 50
    assert all("<img" in html and "Left off" in html for html in samples)
    assert cohort.count("<figure") == 2
    assert "Left off" not in cohort


def test_a_large_page_activates_sections_as_they_scroll_into_view(
    browser, write_report, section, monkeypatch
):
    monkeypatch.setattr(page_module, "_MAX_EAGER_TABLE_COUNT", 2)
    with open_page(browser, write_report(*[section] * 5)) as page:
        assert page.locator("body.large").count() == 1
        page.locator('nav a[href="#s5"]').click()
        page.wait_for_selector("#s5 .dt-container")


def test_a_whole_genome_fits_uncut_and_many_stay_small_enough_to_send(write_report, tmp_path):
    rng, size = np.random.default_rng(1), 60_000
    sites = pd.DataFrame(rng.random((size, 4))).assign(
        chrom=rng.choice(["chr1", "chr22"], size), position=rng.integers(0, 2e8, size)
    )
    section = Section("peaks", "large", tmp_path)
    section.add_table(sites, "Sites")
    assert "This page holds the first" not in write_report(section).read_text()
    section.blocks *= 8
    crowded = write_report(section)
    assert 10e6 < crowded.stat().st_size < 15e6
    assert "of 60,000 rows" in crowded.read_text()
