import numpy as np
import pytest
from browsing import DESKTOP, find_accessibility_violations, open_page

from peakdriver.report.dashboard import ControlSummary, make_bar_chart, make_line_chart
from peakdriver.report.section import Section


@pytest.fixture(scope="module")
def page(browser, write_report, tmp_path_factory):
    results = tmp_path_factory.mktemp("results")
    samples = [Section("peaks", f"sample{number}", results) for number in range(10)]
    for sample in samples:
        chart = make_line_chart("Coverage", {"ChIP": np.array([1, 5, 1]), "Control": np.ones(3)})
        sample.add_dashboard_entry("9 sites", chart, ControlSummary(True, "0 calls"))
    samples[7].add_check("fail", "The library is shallow.")
    contrast = Section("contrasts", "treatment", results)
    chart = make_bar_chart("Sites", {"gained": 40, "lost": -10, "missing": np.nan}, signed=True)
    contrast.add_dashboard_entry("40 gained", chart, ControlSummary(False, "inflation 3"))
    contrast.add_input("peaks/sample7")
    cohort = Section("selection", "lung", results)
    cohort.add_dashboard_entry("3 genes")
    cohort.add_dashboard_entry("Skipped", analysis="Test sex")
    cohort.add_heading("Test sex: selection by sex")
    cohort.add_check("warn", "Only the test is affected.", analysis="Test sex")
    pool = Section("pools", "all", results)
    pool.add_dashboard_entry("4 genes", None, ControlSummary(None, "too few genes"))
    pool.add_input("selection/lung")
    with open_page(browser, write_report(*samples, contrast, cohort, pool)) as page:
        yield page


def test_each_analysis_has_its_own_verdict_and_many_samples_come_last(page):
    names = page.locator(".dashboard tbody th a").all_text_contents()
    verdicts = [text.split()[1] for text in page.locator(".quality .verdict").all_text_contents()]
    assert list(zip(names, verdicts, strict=True))[:6] == [
        ("treatment", "Fail"),
        ("lung", "Pass"),
        ("Test sex", "Check"),
        ("all", "Pass"),
        ("sample7", "Fail"),
        ("sample0", "Pass"),
    ]
    controls = page.locator(".control").all_text_contents()
    assert controls[:4] == [
        "✕ Failinflation 3",
        "None defined",
        "None defined",
        "Not runtoo few genes",
    ]
    assert page.locator(".dashboard tbody tr").nth(8).bounding_box()["y"] < DESKTOP["height"]
    assert page.locator(".dashboard tbody th a").nth(2).get_attribute("href") == "#s12-1"


def test_a_long_name_breaks_at_underscores_and_stays_text(browser, write_report, tmp_path):
    section = Section("contrasts", "<i>knockout_versus_wildtype", tmp_path)
    section.add_dashboard_entry("No change")
    with open_page(browser, write_report(section)) as page:
        link = page.locator(".dashboard tbody th a")
        assert link.text_content() == section.name
        assert link.locator("wbr").count() == 2


def test_a_contrast_repeats_the_warning_of_its_input(page):
    assert "Input sample7: The library is shallow." in page.inner_text("#s11 .warnings")


def test_signed_bars_extend_from_one_axis_in_proportion(page):
    gained, lost = (bar.bounding_box() for bar in page.locator(".chart i i").all())
    assert lost["x"] + lost["width"] == pytest.approx(gained["x"], abs=1.5)
    assert gained["width"] == pytest.approx(4 * lost["width"], rel=0.1)


def test_the_dashboard_is_accessible(page):
    assert find_accessibility_violations(page) == []
