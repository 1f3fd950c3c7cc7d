"""Generated sentences and labels against the numbers that they describe."""

import re

import numpy as np
import pandas as pd
import pytest
from browsing import Table, find_contradictions, open_page

from peakdriver.config.cohorts import CohortEntry
from peakdriver.io.contigs import Contigs
from peakdriver.io.tables import write_table
from peakdriver.report.cohort.differential import add_test, summarise_test
from peakdriver.report.cohort.differential_results import DifferentialResults
from peakdriver.report.cohort.findings import add_pairs
from peakdriver.report.formatting import format_peak_title
from peakdriver.report.methods import format_genome
from peakdriver.report.section import Section

GENES = [f"G{number}" for number in range(24)]
SUMMARY = {
    **dict.fromkeys(["skipped", "mutated", "order", "regrouped", "unknown_genes"]),
    **{"phenotype": "stage", "reference": "I", "model": "driver", "read_as": "categories"},
    **{"fdr": 0.1, "tumours": 300, "family": len(GENES), "covariates_read_as": {}},
    **{"adjust_for": [], "burden_adjusted": True, "adjust_for_burden": "both"},
}


def draw_results(rng, row_count):
    """Effects that are independent of the frequencies, so that half of them disagree."""
    effects, q = rng.normal(0, 1, row_count), np.sort(rng.uniform(0, 0.2, row_count))
    columns = {"effect": effects, "ci_low": effects - 1, "ci_high": effects + 1, "p": q / 9, "q": q}
    return pd.DataFrame(columns)


def draw_test(rng, kind, levels):
    genes = draw_results(rng, len(GENES)).assign(
        gene=GENES, level=rng.choice(levels[1:], len(GENES)), reference="I"
    )
    counts = pd.MultiIndex.from_product([GENES, levels], names=["gene", "level"]).to_frame(False)
    counts = counts.assign(tumours=100, mutated=rng.integers(0, 60, len(counts)))
    summary = SUMMARY | {"kind": kind, "levels": dict.fromkeys(levels, 100)}
    return DifferentialResults(kind, "differential", summary, genes, counts)


@pytest.fixture(scope="module")
def cohort(browser, write_report, tmp_path_factory):
    rng, section = np.random.default_rng(1), Section("selection", "c", tmp_path_factory.mktemp("c"))
    tests = [
        draw_test(rng, "binary", ["I", "II"]),
        draw_test(rng, "levels", ["I", "II", "III"]),
        draw_test(rng, "continuous", ["I", "II"]),
    ]
    for test in tests:
        summarise_test(section, test)
        add_test(section, test)
    pairs = draw_results(rng, len(GENES) - 1).assign(gene=GENES[1:], other=GENES[0], tumours=300)
    pairs = pairs.assign(mutated=60, other_mutated=100, both=rng.integers(0, 41, len(pairs)))
    section.directory.mkdir(parents=True)
    write_table(pairs.assign(negative_control_passed=True), section.directory / "pairs.tsv")
    add_pairs(section, pd.Series(GENES), CohortEntry.model_construct())
    with open_page(browser, write_report(section)) as page:
        yield page, tests


def test_every_direction_agrees_with_the_figures_beside_it(cohort):
    text = "\n".join(cohort[0].locator(".findings p").all_inner_texts())
    contradictions, claim_count = find_contradictions(text)
    assert contradictions == []
    assert claim_count > 20
    assert "after adjustment" in text
    assert find_contradictions("selection is weaker in TP53 (49% against 34% mutated).")[0]


def test_findings_and_headlines_name_the_direction_of_the_effect(cohort):
    page, tests = cohort
    for test, finding, headline in zip(
        tests,
        page.locator(".findings p").all_inner_texts(),
        page.locator(".headline").all_inner_texts(),
        strict=False,
    ):
        effects = test.significant.set_index("gene")["effect"]
        for text in [finding] if test.name == "levels" else [finding, headline]:
            stronger, weaker = (re.findall(r"G\d+", part) for part in text.split("weaker in"))
            assert effects[stronger].min() > 0 > effects[weaker].max()


@pytest.mark.parametrize(
    ("stem", "column", "positive", "percentages"),
    [
        ("differential_binary", "selection", "stronger", "percent_mutated - percent_in_reference"),
        ("pairs", "relation", "together", "percent_with_other - percent_without"),
    ],
)
def test_only_significant_rows_are_labelled(cohort, stem, column, positive, percentages):
    rows = Table(cohort[0], f"c_{stem}").download()
    assert (rows[column].notna() == (rows["q"] <= 0.1)).all()
    rows = rows.dropna(subset=column)
    assert (rows[column].str.startswith(positive) == (rows["effect"] > 0)).all()
    is_opposed = rows.eval(percentages) * rows["effect"] <= 0
    assert 0 < is_opposed.sum() < len(rows)
    assert (rows[column].str.endswith("after adjustment") == is_opposed).all()


def test_the_reported_level_is_described_by_its_significance(cohort):
    assert "level with the most significant difference from I" in cohort[0].inner_text(".findings")


@pytest.mark.parametrize(
    ("name", "length", "expected"),
    [
        ("chr22", 51_304_566, "genome build GRCh37"),
        ("1", 248_956_422, "genome build GRCh38"),
        ("chr1", 195_471_971, "genome build GRCm38 (mm10)"),
        ("chr1", 4_600_000, "a genome of unrecognised build (1 contig, 4.6 Mb)"),
        ("chr1", 0, "a genome whose build the input files do not record"),
    ],
)
def test_the_genome_build_is_named_only_if_lengths_identify_it(name, length, expected):
    assert format_genome(Contigs([name], np.array([length]))) == expected


def test_a_panel_is_titled_by_gene_distance_and_position():
    site = pd.Series({"chrom": "chr8", "position": 1999, "gene": "MYC", "gene_distance": -546_000})
    assert format_peak_title(site) == "MYC, 546 kb from TSS\nchr8:2,000"
    region = pd.Series({"chrom": "2", "start": 0, "end": 1500, "gene_distance": np.nan})
    assert format_peak_title(region) == "2:1–1,500"
