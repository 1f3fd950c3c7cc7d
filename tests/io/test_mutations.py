import gzip
import io

import numpy as np
import pandas as pd
import pysam
import pytest

from peakdriver.config.cohort_files import find_cohort_files
from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs
from peakdriver.io.mutations.calls import check_calls_filtered, read_calls
from peakdriver.io.mutations.filter_status import FilterStatus
from peakdriver.selection.build_cohort.assembly import build_cohort

MAF = """Hugo_Symbol\tChromosome\tStart_Position\tReference_Allele\tTumor_Seq_Allele1\tTumor_Seq_Allele2\tTumor_Sample_Barcode
A\t1\t100\tC\tC\tT\t001
A\t1\t200\tG\tA\tG\tno
A\t2\t300\t-\t\tTT\t1e3
"""  # noqa: E501
EXPECTED = [["001", "1", 100, "C", "T"], ["no", "1", 200, "G", "A"], ["1e3", "2", 300, "-", "TT"]]
HEADER = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"


def read_used_calls(*paths):
    rows = read_calls(paths).rows
    return rows[rows["fate"] == 0][["tumour", "chrom", "position", "ref", "alt"]].values.tolist()


def write_vcf(path, samples, *records, meta=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    body = "".join("\t".join(record.split()) + "\n" for record in records)
    path.write_text(f"##fileformat=VCFv4.2\n{meta}{HEADER}{samples}\n{body}")
    return path


@pytest.mark.parametrize(
    "content",
    [
        MAF.encode(),
        gzip.compress(MAF.encode()),
        ("\ufeff#version 2.4\nMy calls\n\n" + MAF + "\n\n").replace("\n", "\r\n").encode(),
        MAF.replace("\t", ",").encode(),
        MAF.replace("\t", " ; ").replace("Chromosome", "CHROMOSOME").encode(),
        b"sampleID\tchr\tpos\tref\tmut\n001\t1\t100\tC\tT\nno\t1\t200\tG\tA\n1e3\t2\t300\t-\tTT\n",
    ],
)
def test_tables_however_saved(tmp_path, content):
    (tmp_path / "my calls é").write_bytes(content)
    assert read_used_calls(tmp_path / "my calls é") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (gzip.compress(MAF.encode())[:-12], "truncated"),
        (MAF[:-9].encode(), "truncated"),
        (MAF.replace("Reference_Allele", "x").encode(), "no column named Reference_Allele"),
        (MAF.replace("200", "1.23E+08").encode(), "line 3.*not a whole position"),
    ],
)
def test_broken_tables_are_rejected(tmp_path, content, cause):
    (tmp_path / "calls").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_calls([tmp_path / "calls"])


def test_a_mafs_filter_status_and_sample_list(tmp_path):
    table = "chr,pos,ref,alt,sample,FILTER,Mutation_Status\n"
    table += "1,1,A,C,a,wga,Somatic\n1,2,A,C,a,oxog,\n1,3,A,C,b,PASS,Germline\n"
    for listed, trusted in (("a b c", True), ("a b c d e", False)):
        (tmp_path / "calls").write_text(f"#sequenced_samples: {listed}\n{table}")
        calls = read_calls([tmp_path / "calls"])
        assert calls.rows["fate"].tolist() == [
            FilterStatus.USED,
            FilterStatus.FILTERED,
            FilterStatus.NOT_SOMATIC,
        ]
        assert calls.sequenced == listed.split() * trusted


def test_mutect2_gives_the_tumours_passing_alleles(tmp_path):
    path = write_vcf(
        tmp_path / "x.vcf",
        "T\tN",
        "1 10 . A C . PASS . GT:AD 0/1:5,5 0/0:9,0",
        "1 20 . A C . germline . GT:AD 0/1:5,5 0/1:5,5",
        "1 30 . A C,G,T . PASS AS_FilterStatus=SITE|weak_evidence|SITE GT 0/1/2 0/0",
        "1 40 . A C . PASS . GT 0/0 0/1",
        meta="##normal_sample=N\n##tumor_sample=T\n",
    )
    assert read_used_calls(path) == [["T", "1", 10, "A", "C"], ["T", "1", 30, "A", "C"]]


def test_a_directory_of_strelka_runs(tmp_path):
    for tumour in ("p1", "p2"):
        directory = tmp_path / tumour / "results" / "variants"
        write_vcf(directory / "somatic.snvs.vcf", "NORMAL\tTUMOR", "1 10 . A C . PASS . DP 9 9")
        write_vcf(directory / "somatic.indels.vcf", "NORMAL\tTUMOR", "1 20 . A AC . PASS . DP 9 9")
    write_vcf(tmp_path / "quiet.somatic.vcf", "NORMAL\tTUMOR")
    paths = find_cohort_files([str(tmp_path)]).mutations
    assert [row[0] for row in read_used_calls(*paths)] == ["p1", "p1", "p2", "p2"]
    assert set(read_calls(paths).sequenced) == {"p1", "p2", "quiet"}


def test_vcfs_of_one_name_are_told_apart_by_directory(tmp_path):
    record = "1 10 . A C . PASS . DP 9"
    paths = [write_vcf(tmp_path / name / "calls.vcf", "TUMOR", record) for name in "ab"]
    assert [row[0] for row in read_used_calls(*paths)] == ["a", "b"]


def test_ambiguous_vcfs_are_rejected(tmp_path):
    with pytest.raises(InputError, match="which of its samples"):
        read_used_calls(write_vcf(tmp_path / "a.vcf", "X\tY"))
    with pytest.raises(InputError, match=r"line 3.*truncated"):
        read_used_calls(write_vcf(tmp_path / "a.vcf", "TUMOR", "1 10 . A"))
    path = write_vcf(tmp_path / "a.vcf", "TUMOR", meta="##contig=<ID=chr1,length=99>\n")
    with pytest.raises(InputError, match="different genome builds"):
        read_calls([path], contigs=Contigs(["1"], np.array([100])))


@pytest.mark.parametrize(
    ("name", "passing", "tumour"),
    [
        ("mutect1_vcf2maf.vcf", 5, "mutect1_vcf2maf"),
        ("strelka_vcf2maf.vcf", 240, "strelka_vcf2maf"),
        ("strelka2_demo.somatic.snvs.vcf.gz", 16, "strelka2_demo"),
        ("strelka2_demo.somatic.indels.vcf.gz", 2, "strelka2_demo"),
    ],
)
def test_real_vcfs(real_data, name, passing, tumour):
    assert [row[0] for row in read_used_calls(real_data / "formats" / name)] == [tumour] * passing


def test_real_mutect2_gdc_and_cbioportal(real_data):
    calls = read_calls([real_data / "formats" / "mutect2_WES_EA_T_1.vep.vcf"])
    assert calls.sequenced == ["WES_EA_T_1"]
    assert calls.unfiltered
    assert calls.rows["line"].nunique() == 87
    gdc = read_used_calls(real_data / "formats" / "gdc_TCGA-LUSC.GRCh38.maf")
    assert gdc[0] == ["TCGA-94-7557-01A-11D-2122-08", "chr1", 2156152, "G", "A"]
    study = find_cohort_files([str(real_data / "formats" / "cbioportal_study")])
    assert read_used_calls(*study.mutations)[0] == ["P-0086233-T01-IM7", "17", 7577121, "G", "A"]


@pytest.mark.parametrize(
    ("record", "status"),
    [
        ("PASS SS=1 GT 0/1 0/1", "NOT_SOMATIC"),
        ("PASS DP=9;SS=3 GT 0/1 1/1", "NOT_SOMATIC"),
        (". . GT:SS 0/0:1 1/1:3", "NOT_SOMATIC"),
        ("PASS STATUS=Germline DP 9 9", "NOT_SOMATIC"),
        ("PASS SOMATIC;NT=het DP 9 9", "NOT_SOMATIC"),
        ("PASS . GT 0|1 0/1", "NOT_SOMATIC"),
        ("PASS SOMATIC GT 1/1 1/1", "NOT_SOMATIC"),
        ("PASS . AD 20,18 20,20", "NOT_SOMATIC"),
        ("PASS . AD 40,2 20,20", "USED"),
        ("PASS STATUS=LikelySomatic GT 0/1 0/1", "USED"),
        ("PASS . GT:AD:SS 0/0:40,0:0 0/0:40,5:2", "USED"),
        ("PASS SOMATIC GT:SS 0/1:2 0:0", "USED"),
        ("PASS . GT 0/0 0/0", "NOT_IN_TUMOUR"),
        ("Tier4 SOMATIC GT 0/0 0/1", "USED"),
        ("Tier5 SOMATIC GT 0/0 0/1", "FILTERED"),
    ],
)
def test_callers_verdicts_and_the_normals_genotype(tmp_path, record, status):
    path = write_vcf(tmp_path / "a.vcf", "NORMAL\tTUMOR", f"1 10 . A C . {record}")
    assert read_calls(path).rows["fate"].tolist() == [FilterStatus[status]]


def test_a_mafs_normal_shows_germline_calls(tmp_path):
    (tmp_path / "calls").write_text(
        "chr,pos,ref,alt,sample,Match_Norm_Seq_Allele1,Match_Norm_Seq_Allele2,n_ref_count,"
        "n_alt_count\n1,1,A,C,a,A,C,,\n1,2,A,C,a,,,20,19\n1,3,A,C,a,A,A,50,1\n1,4,A,-,a,-,-,.,.\n"
    )
    assert [row[2] for row in read_used_calls(tmp_path / "calls")] == [3, 4]


def test_genotypes_show_which_of_two_samples_is_the_tumour(tmp_path):
    records = ["1 10 . A C . PASS . GT 0/1 0/0", "1 20 . A C . PASS . GT 0/1 0/1"]
    assert read_used_calls(write_vcf(tmp_path / "a.vcf", "X\tY", *records)) == [
        ["X", "1", 10, "A", "C"]
    ]
    with pytest.raises(InputError, match="which of its samples"):
        read_used_calls(
            write_vcf(tmp_path / "a.vcf", "X\tY", *records, "1 30 . A C . PASS . GT 0/0 0/1")
        )


def test_bcf_gives_what_its_vcf_does(tmp_path):
    meta = '##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    records = ["1 10 . A C . PASS . GT 0/0 0/1", "1 20 . A C . PASS . GT 0/1 0/1"]
    path = write_vcf(tmp_path / "a.vcf", "NORMAL\tTUMOR", *records, meta=meta)
    with (
        pysam.VariantFile(path) as text,
        pysam.VariantFile(tmp_path / "a.bcf", "wb", header=text.header) as binary,
    ):
        for record in text:
            binary.write(record)
    assert (
        read_used_calls(tmp_path / "a.bcf") == read_used_calls(path) == [["a", "1", 10, "A", "C"]]
    )


@pytest.mark.parametrize("separator", "\t,")
@pytest.mark.parametrize("note", [b'"big', b'5" wide', b'"a, b"', b"Z\xfcrich"])
@pytest.mark.parametrize("column_index", [0, 5])
def test_an_unused_cell_loses_no_row(tmp_path, separator, note, column_index):
    rows = [[b"chr", b"pos", b"ref", b"alt", b"sample"]]
    rows += [[b"1", b"%d" % n, b"A", b"C", b"T%d" % n] for n in range(1, 10)]
    for number, row in enumerate(rows):
        row.insert(column_index, note if number in (3, 6) else b"note")
    (tmp_path / "calls").write_bytes(b"".join(separator.encode().join(r) + b"\n" for r in rows))
    assert [row[0] for row in read_used_calls(tmp_path / "calls")] == [
        f"T{n}" for n in range(1, 10)
    ]


@pytest.mark.parametrize(
    "text",
    [
        '"chr" "pos" "ref" "mut" "donor"\n"7" "1" 100 "C" "T" "a b"\n',
        "chr\tpos\tref\tmut\tsampleID\n7\t1\t100\tC\tT\ta b\n",
        "icgc_donor_id,icgc_sample_id,chromosome,chromosome_start,reference_genome_allele,"
        "mutated_to_allele\nDO1,a b,1,100,C,T\n",
    ],
)
def test_tables_from_r_dndscv_and_icgc(tmp_path, text):
    (tmp_path / "calls").write_text(text)
    assert read_used_calls(tmp_path / "calls") == [["a b", "1", 100, "C", "T"]]


def test_a_dataframe_or_workbook_gives_what_its_text_does(tmp_path):
    frame = pd.read_csv(io.StringIO(MAF), sep="\t", dtype={"Start_Position": float})
    frame.to_excel(tmp_path / "calls.xlsx", index=False)
    (tmp_path / "calls.txt").write_text(MAF, encoding="utf-16")
    assert (
        read_used_calls(frame)
        == read_used_calls(tmp_path / "calls.xlsx")
        == read_used_calls(tmp_path / "calls.txt")
        == EXPECTED
    )


def read_statuses(tmp_path, text):
    (tmp_path / "calls").write_text(text)
    return [FilterStatus(status).name for status in read_calls(tmp_path / "calls").rows["fate"]]


@pytest.mark.parametrize(
    ("columns", "passing", "failing", "status"),
    [
        ("t_ref_count,t_alt_count", "30,5", "30,0", "NOT_IN_TUMOUR"),
        ("STATUS", "StrongSomatic", "Germline", "NOT_SOMATIC"),
        ("STATUS", "1", "LikelyLOH", "NOT_SOMATIC"),
        ("SS", "2", "1", "NOT_SOMATIC"),
        ("gnomAD_AF", "0.0004", "0.2", "GERMLINE"),
        ("FILTER,GDC_FILTER", "PASS,NonExonic", "t_lod_fstar,", "FILTERED"),
        ("FILTER,GDC_FILTER,MC3_Overlap", "PASS,gdc_pon,True", "PASS,gdc_pon,False", "FILTERED"),
    ],
)
def test_a_tables_optional_columns_decide_the_filter_status(
    tmp_path, columns, passing, failing, status
):
    text = f"chr,pos,ref,alt,sample,{columns}\n1,1,A,C,a,{passing}\n1,2,A,C,a,{failing}\n"
    assert read_statuses(tmp_path, text) == ["USED", status]


def test_placeholder_counts_and_gdcs_rescued_calls_are_used(tmp_path):
    text = "chr,pos_start,ref,alt,sample,t_alt_count,FILTER\n1,1,A,C,a,0,panel_of_normals\n"
    assert read_statuses(tmp_path, f"#annotation.spec gdc-1.0.1-public\n{text}") == ["USED"]
    assert read_statuses(tmp_path, f"#annotation.spec gdc-1.0.1-protected\n{text}") == ["FILTERED"]


@pytest.mark.parametrize(
    "sample",
    [
        "GT:AD 0/1:70,12",
        "GT:AD 0/0:70,12",
        "GT:RD:AD 0/1:70:12",
        "GT:RO:AO 0/1:70:12",
        "AU:CU:GU:TU 70,75:12,13:0,0:0,1",
    ],
)
def test_read_counts_of_each_caller(tmp_path, sample):
    rows = read_calls(write_vcf(tmp_path / "a.vcf", "T", f"1 10 . A C . PASS . {sample}")).rows
    assert rows[["fate", "alt_count", "depth"]].values.tolist() == [[FilterStatus.USED, 12, 82]]


def test_a_reference_genotype_with_a_stray_read_is_not_in_the_tumour(tmp_path):
    assert not read_used_calls(
        write_vcf(tmp_path / "a.vcf", "T", "1 10 . A C . PASS . GT:AD 0/0:70,1")
    )


def test_genotypes_label_the_further_pairs_of_a_merged_vcf(tmp_path):
    meta, samples = "##normal_sample=N1\n##tumor_sample=T1\n", "N1\tT1\tT2\tN2"
    records = ["1 10 . A C . PASS . GT 0/0 0/1 ./. ./.", "1 20 . A C . PASS . GT ./. ./. 0/1 0/0"]
    path = write_vcf(tmp_path / "a.vcf", samples, *records, meta=meta)
    assert read_calls(path).sequenced == ["T1", "T2"]
    assert [row[:3] for row in read_used_calls(path)] == [["T1", "1", 10], ["T2", "1", 20]]
    shared = "1 30 . A C . PASS . GT ./. ./. 0/1 0/1"
    with pytest.raises(InputError, match=r"does not label.*\(N2\)"):
        read_used_calls(write_vcf(tmp_path / "a.vcf", samples, *records, shared, meta=meta))


def test_a_primary_that_is_the_original_of_a_relapse_is_no_normal(tmp_path):
    meta = "##PEDIGREE=<Derived=P,Original=N>\n##PEDIGREE=<Derived=R,Original=P>\n"
    path = write_vcf(tmp_path / "a.vcf", "N\tP\tR", "1 10 . A C . PASS . GT 0/0 0/1 0/1", meta=meta)
    assert [row[0] for row in read_used_calls(path)] == ["P", "R"]


@pytest.mark.parametrize(
    "meta", ["##filtering_status=Warning: unfiltered Mutect 2 calls.\n", "##source=Mutect2\n"]
)
def test_raw_mutect2_calls_are_rejected_unless_filtered_ones_lie_beside_them(tmp_path, meta):
    raw = write_vcf(tmp_path / "T1.raw.vcf", "T1", "1 10 . A C . . . GT 0/1", meta=meta)
    filtered = write_vcf(tmp_path / "T1.filtered.vcf", "T1", "1 10 . A C . PASS . GT 0/1")
    check_calls_filtered([raw, filtered])
    with pytest.raises(InputError, match="FilterMutectCalls"):
        check_calls_filtered([raw])
    with pytest.raises(InputError, match="FilterMutectCalls"):
        build_cohort(read_calls(raw), reference=None, genome=None)
