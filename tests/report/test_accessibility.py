import pytest
from browsing import A4, DESKTOP, PHONE, Table, find_accessibility_violations, open_page

from peakdriver.report.section import Section

GET_FOCUSED_OUTLINE = """() => {
  const element = document.activeElement.closest("th") ?? document.activeElement;
  return [element.tagName, getComputedStyle(element).outlineStyle];
}"""


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_axe_finds_no_violation(browser, report, viewport):
    with open_page(browser, report, viewport) as page:
        assert find_accessibility_violations(page) == []


def test_focus_stays_visible_while_sorting_and_paging_by_keyboard(browser, report):
    with open_page(browser, report) as page:
        table = Table(page, "one_genes")
        table.search("p<0.1")
        while page.evaluate(GET_FOCUSED_OUTLINE)[0] != "TH":
            page.keyboard.press("Tab")
        page.keyboard.press("Enter")
        table.container.locator("th[aria-sort=ascending]").wait_for()
        assert page.evaluate(GET_FOCUSED_OUTLINE) == ["TH", "solid"]
        table.container.get_by_label("Next").focus()
        for first_row in (13, 25, 25):
            page.keyboard.press("Enter")
            assert f"Rows {first_row}–" in table.container.inner_text()
            assert page.evaluate(GET_FOCUSED_OUTLINE) == ["BUTTON", "solid"]


def test_only_a_wide_table_names_its_hidden_columns(browser, report):
    with open_page(browser, report) as page:
        hint = Table(page, "one_genes").container.locator(".hidden-columns")
        hint.get_by_text("p, q").wait_for()
        hint.click()
        page.wait_for_function("document.querySelector('.dt-layout-table:has(.gene)').scrollLeft")
        assert not Table(page, "one_sites").container.locator(".hidden-columns").is_visible()


def test_a_printed_number_stays_on_one_line(browser, write_report, tmp_path):
    facts = {f"count {number}": "12,108,652" for number in range(8)}
    with open_page(browser, write_report(Section("peaks", "a", tmp_path, facts=facts)), A4) as page:
        page.emulate_media(media="print")
        heights = [value.bounding_box()["height"] for value in page.locator("dd").all()]
        page.emulate_media(media="null")
    assert max(heights) < 30
