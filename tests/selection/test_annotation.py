import numpy as np
import pandas as pd
import pytest
from small_study import build_study, load_reference

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import merge_intervals
from peakdriver.io.contigs import position_of, to_locus
from peakdriver.io.genome import Genome
from peakdriver.io.mutations.calls import read_calls
from peakdriver.io.phenotypes import read_phenotypes
from peakdriver.selection.build_cohort.assembly import build_cohort
from peakdriver.selection.codes import Consequence, VariantType
from peakdriver.selection.cohort import Cohort


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return build_study(tmp_path_factory.mktemp("study"))


@pytest.fixture(scope="module")
def exon(study):
    """The first exon of a plus-strand gene."""
    exons = study.exons[study.exons["strand"] == "+"].drop_duplicates("gene")
    # Where an exon ends in G, a deletion of the donor's G is one of the exon's last base.
    return next(
        row for _, row in exons.iterrows() if study.sequences[row.chrom][row.end - 1] != "G"
    )


def test_events_agree_with_the_reference_sites(study, tmp_path):
    study.annotate(study.draw_neutral_calls()).cohort.save(tmp_path / "cohort")
    cohort = Cohort.load(tmp_path / "cohort")
    sites = study.reference.get_bases(np.arange(120))
    possible = pd.DataFrame(
        {name: np.repeat(getattr(sites, name), 3) for name in ("gene", "locus", "codon")}
        | {name: getattr(sites, name).ravel() for name in ("alt", "type", "consequence")}
    )
    snvs = cohort.events[cohort.events["kind"] == VariantType.SNV]
    assert len(snvs.merge(possible)) == len(snvs) > 1190
    assert cohort.tumours["burden"].sum() == cohort.events["first"].sum()
    assert cohort.phenotypes.shape == (30, 0)


def test_row_order_contig_spelling_and_case_change_nothing(study):
    rows = study.draw_neutral_calls()
    respelt = [[c[3:], p, r.lower(), a.lower(), t] for c, p, r, a, t in rows[::-1]]
    expected, actual = study.annotate(rows), study.annotate(respelt)
    pd.testing.assert_frame_equal(expected.cohort.events, actual.cohort.events)
    assert set(actual.rows["chrom"]) == {"1", "2", "3"}


def test_maf_and_vcf_indel_styles_give_the_same_events(study, exon):
    chrom, at, text = exon["chrom"], exon["start"] + 9, study.sequences[exon["chrom"]]
    maf = [
        [chrom, at + 1, text[at : at + 2], "-", "a"],
        [chrom, at + 1, text[at : at + 3], "-", "b"],
        [chrom, at, "-", "T", "c"],
        [chrom, exon["end"] + 1, "G", "-", "d"],
    ]
    vcf = [
        [chrom, at, text[at - 1 : at + 2], text[at - 1], "a"],
        [chrom, at, text[at - 1 : at + 5], text[at - 1] + text[at + 3 : at + 5], "b"],
        [chrom, at, text[at - 1], text[at - 1] + "T", "c"],
        [chrom, exon["end"], text[exon["end"] - 1] + "G", text[exon["end"] - 1], "d"],
    ]
    expected, actual = study.annotate(maf), study.annotate(vcf)
    pd.testing.assert_frame_equal(expected.cohort.events, actual.cohort.events)
    assert expected.rows["consequence"].tolist() == [
        "frameshift",
        "inframe",
        "frameshift",
        "splice",
    ]
    assert expected.rows["start"].tolist() == actual.rows["start"].tolist()
    assert expected.rows["start"][3] == exon["end"]
    assert study.annotate(maf + vcf).summary["fates"] == {"used": 4, "repeated_row": 4}


def test_a_doublet_is_one_event_with_its_joint_consequence(study, exon):
    text = study.sequences[exon["chrom"]]
    at = next(
        at
        for at in range(exon["start"] + 3, exon["end"] - 3, 3)
        if text[at] != "T" and text[at + 1] != "A" and text[at + 2] in "AG"
    )
    split = [[exon["chrom"], at + 1 + i, text[at + i], "TA"[i], "a"] for i in (0, 1)]
    joined = [[exon["chrom"], at + 1, text[at : at + 2], "TA", "a"]]
    for rows in (split, joined, split + joined, split + split):
        events = study.annotate(rows).cohort.events
        assert events[["kind", "consequence"]].to_numpy().tolist() == [
            [VariantType.MNV, Consequence.NONSENSE]
        ]
        assert position_of(events[["locus", "end"]].to_numpy()).tolist() == [[at, at + 2]]
    split[1][-1] = "b"
    assert study.annotate(split).cohort.events["kind"].tolist() == [VariantType.SNV] * 2


def test_every_row_has_a_filter_status(study):
    good = study.build_snv("chr1", 500, "T00")
    rows = [
        good,
        good,
        ["chrUn", 5, "A", "C", "T00"],
        [*good[:2], good[3], good[2], "T01"],
        ["chr1", 10**7, "A", "C", "T01"],
        [*good[:3], "<DEL>", "T01"],
        [*good[:3], good[2], "T01"],
        ["chr1", "NA", "A", "C", "T01"],
    ]
    annotation = study.annotate(rows + study.draw_neutral_calls())
    assert annotation.rows["line"].tolist() == list(range(2, 1210))
    assert annotation.rows["fate"][:8].tolist() == [
        "used",
        "repeated_row",
        "unknown_contig",
        "reference_mismatch",
        "reference_mismatch",
        "unreadable_allele",
        "no_change",
        "no_tumour_or_position",
    ]
    assert annotation.rows["consequence"][0] == "noncoding"


def test_wrong_build_is_rejected_for_a_cohort_and_for_one_tumour(study):
    rows = study.draw_neutral_calls()
    shifted = [[chrom, position + 1000, *rest] for chrom, position, *rest in rows]
    with pytest.raises(InputError, match=r"calls\.tsv.*line \d+.*another build"):
        study.annotate(shifted)
    with pytest.raises(InputError, match=r"1 tumours \(T00\)"):
        study.annotate(shifted[:40] + rows[40:])
    with pytest.raises(InputError, match="1,200 unknown_contig"):
        study.annotate([["NC_1", *row[1:]] for row in rows])


def test_stripped_synonymous_mutations_are_rejected(study):
    rows = study.draw_neutral_calls()
    statuses = study.annotate(rows).rows
    synonymous = (statuses["consequence"] == "silent").to_numpy()
    with pytest.raises(InputError, match=r"only 0 of .* are synonymous"):
        study.annotate(np.array(rows, object)[~synonymous])
    rows = study.draw_neutral_calls(calls_per_tumour=80)
    statuses = study.annotate(rows).rows
    some = (statuses["consequence"] == "silent") & (statuses["tumour"].astype(str) < "T12")
    with pytest.raises(InputError, match="12 of the 30 tumours"):
        study.annotate(np.array(rows, object)[~some])


def test_a_panel_needs_covered(study):
    panel = study.exons[study.exons["gene"].str[-1].isin(["1", "5"])]
    rows = study.draw_neutral_calls(exons=panel, calls_per_tumour=15)
    with pytest.raises(InputError, match=r"panel.*`covered`"):
        study.annotate(rows)
    contig = study.genome.contigs.get_index(panel["chrom"])
    covered = merge_intervals(
        *(to_locus(contig, panel[edge].to_numpy()) for edge in ("start", "end"))
    )
    annotation = study.annotate([study.build_snv("chr1", 500, "T00"), *rows], covered=covered)
    assert annotation.rows["fate"][0] == "not_covered"
    assert annotation.summary["genes_sequenced"] == 24


def test_one_contig_and_sparse_calls_are_no_panel(study):
    annotation = study.annotate(
        study.draw_neutral_calls(exons=study.exons[study.exons["chrom"] == "chr2"])
    )
    assert annotation.summary["contigs_without_calls"] == ["chr1", "chr3"]
    assert annotation.summary["genes_sequenced"] == 40
    assert (
        study.annotate(study.draw_neutral_calls(calls_per_tumour=1)).summary["genes_sequenced"]
        == 120
    )


@pytest.mark.parametrize(("rule", "excluded"), [("auto", 1), ("keep", 0), (5000, 0), (100, 1)])
def test_hypermutators(study, rule, excluded):
    extreme = [
        [*row[:4], "POLE"]
        for row in study.draw_neutral_calls(tumours=1, calls_per_tumour=1500, seed=2)
    ]
    annotation = study.annotate(study.draw_neutral_calls() + extreme, hypermutators=rule)
    assert annotation.summary["hypermutators"] == ["POLE"] * excluded
    assert len(annotation.cohort.tumours) == 31 - excluded
    assert annotation.cohort.events["tumour"].max() == 30 - excluded


def test_one_tumour_per_patient(study, tmp_path):
    rows = study.draw_neutral_calls()
    names = {"T00": "TCGA-AA-0001-06A", "T01": "TCGA-AA-0001-01A"}
    rows = [[*row[:4], names.get(row[4], row[4])] for row in rows]
    rows += [[*row[:4], "T29 relapse"] for row in rows[-25:]]
    (tmp_path / "p.csv").write_text("sample,patient\nT05,p\nT06,p\n")
    phenotypes = [read_phenotypes(tmp_path / "p.csv")]
    annotation = study.annotate(rows, phenotypes=phenotypes)
    assert annotation.summary["same_patient"] == ["T06", "T29 relapse", "TCGA-AA-0001-06A"]
    annotation = study.annotate(rows, phenotypes=phenotypes, one_per_patient=False)
    assert (annotation.tumours["fate"] == "used").all()
    # Only T29 and its relapse share mutations, which must count once.
    assert len(annotation.cohort.tumours) == 30
    assert annotation.cohort.tumours["burden"].max() <= 40


def test_only_a_sample_list_makes_a_tumour_unmutated(study, tmp_path):
    (tmp_path / "p.tsv").write_text("sample\tage\nT00\t50\nquiet\t60\nnever\t70\n")
    phenotypes = [read_phenotypes(tmp_path / "p.tsv")]
    cohort = study.annotate(
        study.draw_neutral_calls(), phenotypes=phenotypes, sequenced=["quiet"]
    ).cohort
    assert cohort.tumours.iloc[-1].tolist() == ["quiet", "quiet", 0, 0]
    assert cohort.phenotypes["age"].dropna().tolist() == ["50", "60"]


@pytest.fixture(scope="module")
def human(real_data, tmp_path_factory) -> tuple[Genome, object]:
    directory = real_data / "reference"
    fasta, gtf = directory / "GRCh37.partial.fa.gz", directory / "genes.genomic.gtf.gz"
    return load_reference(tmp_path_factory.mktemp("human"), fasta, gtf)


@pytest.mark.parametrize("name", ["BLCA", "BRCA"])
def test_consequences_agree_with_tcga_labels(real_data, human, name):
    path = real_data / "cohorts" / f"{name}.maf.tsv.gz"
    annotation = build_cohort(read_calls([path]), human[1], human[0])
    maf = pd.read_csv(path, sep="\t", dtype=str)
    coding = (maf["Variant_Type"] == "SNP") & annotation.rows["gene"].notna()
    labels = maf["Variant_Classification"][coding].str.lower().str.removesuffix("_mutation")
    labels = labels.replace(
        {"splice_site": "splice", "nonstop": "stop_lost", "translation_start_site": "start_lost"}
    )
    ours = annotation.rows["consequence"][coding].astype(str).str.removesuffix("_shared")
    print(f"{name}: {(ours == labels).mean():.2%} of {coding.sum()} coding SNVs agree")
    assert coding.sum() > 10_000
    assert (ours == labels).mean() >= 0.99


def test_real_files_that_must_be_rejected_or_accepted(real_data, human):
    def annotate_file(path, keep=None):
        calls = read_calls([real_data / path])
        calls.rows = calls.rows if keep is None else calls.rows[keep(calls.rows)]
        return build_cohort(calls, human[1], human[0])

    with pytest.raises(InputError, match="another build"):
        annotate_file("formats/gdc_TCGA-LUSC.GRCh38.maf")
    with pytest.raises(InputError, match="silent"):
        annotate_file("formats/cbioportal_study/data_mutations.txt")
    luad = "cohorts/LUAD.maf.tsv.gz"
    symbols = pd.read_csv(real_data / luad, sep="\t", dtype=str)["Hugo_Symbol"]
    census = (real_data / "reference" / "cancer_gene_census_v81.txt").read_text().split()
    with pytest.raises(InputError, match="panel"):
        annotate_file(luad, lambda _: symbols.isin(census).to_numpy())
    for path in ("wgs/CLL.mutations.tsv.gz", "wgs/breast21.mutations.tsv.gz", luad):
        assert annotate_file(path).summary["genes_sequenced"] == 1837
        assert (
            annotate_file(path, lambda rows: rows["chrom"] == "20").summary["genes_sequenced"] < 900
        )
