"""Indels as different callers write and place them."""

import re

import pytest
from small_study import build_study

from peakdriver.errors import InputError


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return build_study(tmp_path_factory.mktemp("study"))


def find_coding_repeats(study, pattern):
    """Yield the contig, 0-based start and text of each match inside an exon."""
    for exon in study.exons.itertuples():
        for match in re.finditer(
            pattern, study.sequences[exon.chrom][exon.start + 5 : exon.end - 5]
        ):
            yield exon.chrom, exon.start + 5 + match.start(), match[0]


def test_equivalent_positions_in_a_repeat_are_one_event(study):
    chrom, start, text = next(find_coding_repeats(study, r"(AC|AG|CT|GT)\1{3,}"))
    offsets = range(len(text) - 1)
    deletions = [[chrom, start + 1 + i, text[i : i + 2], "-", "a"] for i in offsets]
    insertions = [[chrom, start + i, "-", text[i : i + 2], "a"] for i in offsets]
    for rows in (deletions, insertions):
        annotation = study.annotate(rows)
        assert annotation.summary["fates"] == {"used": 1, "repeated_row": len(rows) - 1}
        assert annotation.cohort.events["in_repeat"].tolist() == [True]
    other_insertion = [chrom, start, "-", text[1::-1], "a"]
    assert study.annotate([insertions[0], other_insertion]).summary["fates"] == {"used": 2}


@pytest.mark.parametrize("exonic_bases", [0, 3, 4])
def test_a_deletion_across_a_splice_site_is_splice(study, exonic_bases):
    rows = []
    for strand in "+-":
        exons = study.exons[study.exons["strand"] == strand].sort_values(["chrom", "start"])
        exon = exons[exons["gene"].duplicated()].iloc[0]
        deleted = study.sequences[exon["chrom"]][exon["start"] - 5 : exon["start"] + exonic_bases]
        rows.append([exon["chrom"], exon["start"] - 4, deleted, "-", "a"])
    assert study.annotate(rows).rows["consequence"].tolist() == ["splice", "splice"]


def test_every_spelling_of_an_empty_allele_gives_the_same_event(study):
    chrom, start, text = next(find_coding_repeats(study, "ACGT"))
    deletions = [(2, "C", "-"), (2, "C", "DEL"), (1, "A", "-C"), (1, "AC", "A")]
    insertions = [(1, "-", "TT"), (1, "INS", "TT"), (1, "A", "+TT"), (1, "A", "ATT")]
    rows = [[chrom, start + shift, ref, alt, "a"] for shift, ref, alt in deletions + insertions]
    assert study.annotate(rows).summary["fates"] == {"used": 2, "repeated_row": 6}
    unknown_bases = study.annotate([[chrom, start + 1, text[0], "INS", "a"]]).rows
    assert unknown_bases[["kind", "consequence"]].values.tolist() == [["insertion", "frameshift"]]


@pytest.mark.parametrize("allele", ["D", "0", ""])
def test_many_unreadable_alleles_are_rejected_but_structural_variants_are_not(study, allele):
    rows = sorted(study.draw_neutral_calls(), key=lambda row: row[1])
    with pytest.raises(InputError, match=f"50 rows have alleles that are not bases.*'{allele}'"):
        study.annotate(rows[50:] + [[*row[:3], allele, row[4]] for row in rows[:50]])
    annotation = study.annotate(rows[50:] + [[*row[:3], "<DEL>", row[4]] for row in rows[:50]])
    assert annotation.summary["fates"]["unreadable_allele"] == 50
