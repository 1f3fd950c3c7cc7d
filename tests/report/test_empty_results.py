import numpy as np
import pandas as pd
from browsing import PHONE, Table, open_page

from peakdriver.config.peaks import PeakSettings
from peakdriver.io.contigs import Contigs
from peakdriver.peaks.calling import call_peaks
from peakdriver.report.cohort.differential import add_test, summarise_test
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.sample.section import describe_sample
from peakdriver.report.section import Section
from peakdriver.simulate.reads import simulate_landscape, simulate_library


def test_no_sites_a_failed_verdict_and_a_skipped_test_are_explained(
    browser, write_report, tmp_path
):
    landscape = simulate_landscape(Contigs(["chr1"], np.array([1_000_000])), altered=0)
    simulate_library(landscape, background=8000, seed=1).write_bed(tmp_path / "noise.bed")
    peaks = call_peaks(tmp_path / "noise.bed", shape="sites", fragment_length=200)
    peaks.write(tmp_path / "peaks" / "noise", coverage=False)
    sample = describe_sample(tmp_path, "noise", settings=PeakSettings())

    cohort = Section("selection", "tumours", tmp_path)
    summary = {"skipped": "every tumour has one value", "phenotype": "sex", "mutated": None}
    summary["fdr"], empty = 0.1, pd.DataFrame({"q": []})
    test = DifferentialResults("by_sex", "differential", summary, empty, empty)
    summarise_test(cohort, test)
    add_test(cohort, test)

    with open_page(browser, write_report(sample, cohort), PHONE) as page:
        assert page.locator(".alert a").all_text_contents() == ["noise", "tumours"]
        assert "No binding site" in page.inner_text("#s1")
        assert "Fail" in page.locator("#s1 .warnings li").first.inner_text()
        assert "by_sex was skipped: every tumour has one value" in page.inner_text("#s2 .warnings")
        assert "Skipped: every tumour has one value" in page.inner_text("#s2")
        sites = Table(page, "noise_sites")
        assert "No rows" in sites.container.inner_text()
        saved = sites.download()
        assert saved.empty and "position" in saved
        assert page.pdf(format="A4").startswith(b"%PDF")
