import pytest

from peakdriver.io.json_files import read_json
from peakdriver.io.tables import read_result
from peakdriver.report.formatting import format_percent


@pytest.fixture(scope="module")
def section(demo):
    return read_json(demo / "work" / "report" / "selection" / "tumours.json")


def test_a_finding_names_its_test_with_direction_and_the_tests_own_percentages(demo, section):
    directory = demo / "results" / "selection" / "tumours" / "differential"
    top = read_result(directory / "subtype.tsv").iloc[0]
    levels = read_result(directory / "subtype" / "levels.tsv").query("gene == @top.gene")
    reference, other = map(format_percent, levels["mutated"] / levels["tumours"])
    finding = next(one for one in section["findings"] if one["lead"].startswith("Test subtype"))
    way = "stronger" if top["effect"] > 0 else "weaker"
    assert f"{way} in {top['gene']} ({other} against {reference} mutated)" in finding["detail"]
    assert "adjusted for age and sex, with and without adjustment for burden" in finding["detail"]
    assert "Read subtype as 2 categories" in finding["detail"]


def test_the_mutations_tile_counts_the_used_rows(demo, section):
    rows = read_result(demo / "results" / "selection" / "tumours" / "mutations.tsv.gz")
    assert section["facts"]["mutations used"] == f"{(rows['fate'] == 'used').sum():,}"


def test_signatures_without_a_catalogue_have_letters(demo):
    table = read_result(demo / "results" / "selection" / "tumours" / "signatures.tsv")
    assert list(table)[2:4] == ["signature_A", "signature_B"]
