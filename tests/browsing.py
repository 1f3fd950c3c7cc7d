"""Use the report as a reader does."""

import io
import re
from contextlib import contextmanager

import pandas as pd
from axe_playwright_python.sync_playwright import Axe

DESKTOP, PHONE = {"width": 1300, "height": 900}, {"width": 390, "height": 800}

# What is left of the sheet within the margins, in CSS pixels.
A4 = {"width": 688, "height": 1016}

# A new tab costs more than most tests, so tabs with the usual options are used again.
_IDLE_TABS = []


@contextmanager
def _reuse_tab(browser, **options):
    if options:
        with browser.new_page(offline=True, **options) as tab:
            yield tab
        return
    permissions = ["clipboard-read", "clipboard-write"]
    tab = (
        _IDLE_TABS.pop() if _IDLE_TABS else browser.new_page(offline=True, permissions=permissions)
    )
    yield tab
    tab.goto("about:blank")
    _IDLE_TABS.append(tab)


@contextmanager
def open_page(browser, path, viewport=DESKTOP, **options):
    """The page at `path`, which must raise no error and ask for no other file."""
    with _reuse_tab(browser, **options) as page:
        errors, requests = [], []
        listeners = {
            "pageerror": lambda error: errors.append(error),
            "console": lambda message: errors.append(message.text),
            "request": lambda request: requests.append(request.url),
        }
        for event, listener in listeners.items():
            page.on(event, listener)
        # A loaded machine can need more than the default 30 s for the demo's page.
        page.set_default_timeout(120_000)
        page.set_viewport_size(viewport)
        page.goto(path.as_uri())
        if options.get("java_script_enabled", True):
            page.wait_for_selector("body.settled")
        yield page
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        assert not errors
        assert all(url.startswith((path.as_uri(), "data:", "blob:", "about:")) for url in requests)


def capture_download(button):
    """The name and bytes of the file that a button or link gives."""
    # Chromium silently drops a frame's eleventh download within one second.
    button.page.wait_for_timeout(110)
    with button.page.expect_download() as download:
        button.dispatch_event("click")
    return download.value.suggested_filename, download.value.path().read_bytes()


class Table:
    """The page's table that downloads as `stem`.tsv."""

    def __init__(self, page, stem):
        self.container = page.locator(f'.table[data-stem="{stem}"]')

    def search(self, query):
        """How many rows the table says that `query` leaves."""
        self.container.locator("input").fill(query)
        return self.get_row_count()

    def get_row_count(self):
        words = self.container.locator(".dt-info").text_content().replace(",", "").split()
        return int(words[-1] if words[0] == "Rows" else words[0])

    def get_message(self):
        return self.container.locator("output").text_content()

    def get_column(self, name):
        position = self.container.locator("th").all_text_contents().index(name) + 1
        return self.container.locator(f"td:nth-child({position})").all_text_contents()

    def sort(self, name):
        self.container.locator("th").get_by_text(name, exact=True).click()

    def download(self):
        _, content = capture_download(self.container.get_by_text("Download", exact=True))
        return pd.read_csv(io.BytesIO(content), sep="\t")


# Matplotlib puts each text element in a separate group.
_FIND_CLIPPED_TEXT = """(svgs) => svgs.flatMap((source) => {
  const wrapper = document.body.appendChild(document.createElement("div"));
  wrapper.innerHTML = source.slice(source.indexOf("<svg"));
  const frame = wrapper.querySelector("svg").getBoundingClientRect();
  const clipped = [...wrapper.querySelectorAll('[id^="text_"]')].filter((text) => {
    const box = text.getBoundingClientRect();
    return box.width && (box.left < frame.left || box.right > frame.right
      || box.top < frame.top || box.bottom > frame.bottom);
  });
  wrapper.remove();
  return clipped.map((text) => text.innerHTML.match(/<!-- (.*) -->/)[1]);
})"""


def find_clipped_text(browser, svgs):
    """The texts that leave their figures, as a browser draws them."""
    with _reuse_tab(browser) as page:
        return page.evaluate(_FIND_CLIPPED_TEXT, svgs)


def find_accessibility_violations(page):
    """Run every default rule of axe-core; return each violation's rule and first element."""
    violations = Axe().run(page).response["violations"]
    return [(violation["id"], violation["nodes"][0]["html"][:200]) for violation in violations]


def find_contradictions(text):
    """Check each `stronger in GENE (figures)` and `weaker in ...` of `text` against its figures.

    Returns the claims whose figures point the other way, and the number of claims checked.
    """
    contradictions, claim_count = [], 0
    pattern = r"(stronger|weaker) in (.*?)(?=; and weaker in |\)\.|more\.|$)"
    for direction, clause in re.findall(pattern, text, re.MULTILINE):
        for figures in re.findall(r"\(([^()]*)", clause):
            if match := re.search(r"([\d.]+)% against (?:under )?([\d.]+)%", figures):
                is_higher = float(match[1]) > float(match[2])
            elif match := re.search(r"× (e\^)?(-?[\d.,]+(?:e-\d+)?)", figures):
                is_higher = float(match[2].replace(",", "")) > (0 if match[1] else 1)
            else:
                is_higher = re.search(r"([+−])[\d.]+%", figures)[1] == "+"
            claim_count += 1
            if is_higher != (direction == "stronger"):
                contradictions.append(f"{direction}: {figures}")
    return contradictions, claim_count
