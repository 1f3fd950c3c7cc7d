"""Who is a tumour, under the file layouts of common callers and pipelines."""

import numpy as np
import pytest

from peakdriver.config.cohort_files import find_cohort_files
from peakdriver.errors import InputError
from peakdriver.io.barcodes import match_names
from peakdriver.io.mutations.calls import read_calls

HEADER = "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t"
TUMOURS = ["T1", "T2", "T3", "T4"]


def write_vcf(path, seed, *, indels=False, column="TUMOR", meta=""):
    """Twelve calls, which are the same for the same seed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    positions = np.random.default_rng(seed).integers(1, 10**7, 12)
    alt = "AT" if indels else "C"
    if path.suffix == ".maf":
        lines = ["chr\tpos\tref\talt\tsample"]
        lines += [f"{n % 3 + 1}\t{at}\tA\t{alt}\t{column}" for n, at in enumerate(positions)]
    else:
        lines = [f"##fileformat=VCFv4.2\n{meta}{HEADER}{column}"]
        lines += [
            f"{n % 3 + 1}\t{at}\t.\tA\t{alt}\t.\t.\t.\tGT\t0/1" for n, at in enumerate(positions)
        ]
    path.write_text("\n".join(lines) + "\n")


def read_directory(directory):
    return read_calls(find_cohort_files([str(directory)]).mutations)


def list_tumour_names(directory):
    return sorted(set(read_directory(directory).rows["tumour"]))


@pytest.mark.parametrize("count", [1, 2, 4])
@pytest.mark.parametrize(
    ("snvs", "indels"),
    [
        ("@.snp.vcf", "@.indel.vcf"),
        ("@.snp.Somatic.hc.vcf", "@.indel.Somatic.hc.vcf"),
        ("@.flagged.muts.vcf", "@.flagged.vcf"),
        ("@_point.vcf", "@_gaps.vcf"),
        ("@/my_point.vcf", "@/my_gaps.vcf"),
        ("point/@.vcf", "gaps/@.vcf"),
        ("snv_@.vcf", "indel_@.vcf"),
        ("@/@.strelka.somatic_snvs_VEP.ann.vcf", "@/@.strelka.somatic_indels_VEP.ann.vcf"),
        ("@/strelka/run/results/variants/somatic.snvs.vcf", "@/pindel/out.vcf"),
        ("mutect/@.vcf strelka/@.vcf", ""),
        ("newcaller/@.vcf othercaller/@.vcf", ""),
        ("@.newcaller.vcf @.othercaller.vcf", ""),
        ("@/mutect2/calls.vcf", ""),
        ("@/pipeline_v2/analysis/hits.vcf", ""),
        ("@.hard-filtered.vcf", ""),
        ("@.dedup.bqsr2.vcf", ""),
        ("@.maf", ""),
    ],
)
def test_each_tumours_files_come_together(tmp_path, snvs, indels, count):
    for seed, name in enumerate(TUMOURS[:count]):
        for layout in [*snvs.split(), *indels.split()]:
            write_vcf(tmp_path / layout.replace("@", name), seed, indels=layout == indels)
    actual = list_tumour_names(tmp_path)
    assert len(actual) == count
    if count > 1:
        assert actual == TUMOURS[:count]


@pytest.mark.parametrize(
    "names",
    [
        ["LUAD_001", "LUAD_002"],
        ["P1.1", "P1.2", "P2.1"],
        ["P1_primary", "P1_relapse", "P2_primary"],
        ["P1.primary", "P1.relapse", "P2.primary"],
        ["TCGA-AB-1234-01A", "TCGA-AB-5678-01A"],
        ["TCGA.AB.1234.01A", "TCGA.AB.5678.01A"],
        ["alice", "bob"],
    ],
)
def test_names_are_kept_whole(tmp_path, names):
    for seed, name in enumerate(names):
        write_vcf(tmp_path / f"batch{seed % 2}" / f"{name}.somatic.vcf", seed)
    assert list_tumour_names(tmp_path) == names


@pytest.mark.parametrize("column", ["Sample1", "20", "unknown"])
@pytest.mark.parametrize("suffix", ["vcf", "maf"])
def test_a_name_that_every_file_uses_is_a_placeholder(tmp_path, column, suffix):
    for seed, name in enumerate(TUMOURS):
        write_vcf(tmp_path / f"{name}.{suffix}", seed, column=column)
    assert list_tumour_names(tmp_path) == TUMOURS


@pytest.mark.parametrize(
    "meta",
    [
        "##SAMPLE=<ID=NORMAL,NAME=N>\n##SAMPLE=<ID=TUMOR,NAME=@,ALIQUOT_ID=1>\n",
        '##SAMPLE=<ID=TUMOR,Description="Tumour",SampleName=@,Source=.>\n',
        '##TUMOR="Sample=@,File=t.bam"\n',
        '##TUMOR="Sample=TUMOR"\n##SAMPLE=<ID=TUMOR,NAME=x,SampleTCGABarcode=@>\n',
        "##tumor_sample=@\n",
    ],
)
def test_a_header_names_the_tumour(tmp_path, meta):
    for seed, name in enumerate(TUMOURS):
        for caller in range(2):
            write_vcf(tmp_path / f"9f{seed}c{caller}.vcf", seed, meta=meta.replace("@", name))
    assert list_tumour_names(tmp_path) == TUMOURS


def test_sarek_gives_one_tumour_and_only_the_filtered_calls(tmp_path):
    raw = "##filtering_status=Warning: unfiltered Mutect 2 calls\n"
    for seed, name in enumerate(TUMOURS):
        pair = f"{name}_vs_N{seed}"
        mutect = tmp_path / "mutect2" / pair
        write_vcf(mutect / f"{pair}.mutect2.vcf", 99, column=f"P_{name}", meta=raw)
        write_vcf(mutect / f"{pair}.mutect2.filtered.vcf", seed, column=f"P_{name}")
        write_vcf(tmp_path / "strelka" / pair / f"{pair}.strelka.somatic_snvs.vcf", seed)
    calls = read_directory(tmp_path)
    used = calls.rows[calls.rows["fate"] == 0].groupby("tumour")["position"].nunique()
    assert used.to_dict() == {f"P_{name}": 12 for name in TUMOURS}
    assert not calls.unfiltered
    assert (
        match_names(["T1_vs_N1"], ["N1", "T1"]) == match_names(["T1"], ["N1", "T1_vs_N1"]) == [[1]]
    )


@pytest.mark.parametrize("directories", [("batch1", "batch2"), ("leeds", "paris")])
@pytest.mark.parametrize("others", [0, 3])
@pytest.mark.parametrize("column", ["TUMOR", "T001"])
def test_two_tumours_of_one_name_are_rejected(tmp_path, directories, others, column):
    for seed, directory in enumerate(directories):
        write_vcf(tmp_path / directory / "T001.vcf", seed, column=column)
    for seed in range(2, 2 + others):
        write_vcf(tmp_path / directories[seed % 2] / f"T00{seed}.vcf", seed)
    with pytest.raises(InputError, match=f"{directories[0]}/T001.vcf.*{directories[1]}/T001.vcf"):
        read_directory(tmp_path)


def test_tumours_split_by_variant_type_are_rejected(tmp_path):
    for seed in range(6):
        write_vcf(tmp_path / f"{seed}.vcf", seed, indels=seed % 2, column=f"library{seed}x")
    with pytest.raises(InputError, match="3 of its tumours have only indels"):
        read_directory(tmp_path)


@pytest.mark.parametrize(
    ("snvs", "indels"),
    [("@_this.vcf @_that.vcf", ""), ("@.20160830.snv_mnv.vcf", "@.20161006.indel.vcf")],
)
def test_calls_show_which_words_describe_files(tmp_path, snvs, indels):
    for seed, name in enumerate(TUMOURS):
        for layout in [*snvs.split(), *indels.split()]:
            write_vcf(tmp_path / layout.replace("@", name), seed, indels=layout == indels)
    assert list_tumour_names(tmp_path) == TUMOURS


def test_specimens_with_other_calls_stay_apart(tmp_path):
    names = [f"{name}_{organ}" for name in TUMOURS for organ in ("liver", "lung")]
    for seed, name in enumerate(names):
        write_vcf(tmp_path / f"{name}.vcf", seed)
    assert list_tumour_names(tmp_path) == names


@pytest.mark.parametrize("prefix", ["chr", ""])
def test_a_file_for_each_chromosome(tmp_path, prefix):
    for name in TUMOURS:
        for contig in "123":
            rows = "".join(f"{contig}\t{at}\t.\tA\tC\t.\t.\t.\tGT\t0/1\n" for at in range(1, 9))
            (tmp_path / f"{name}.{prefix}{contig}.vcf").write_text(f"{HEADER}TUMOR\n{rows}")
    if prefix:
        assert list_tumour_names(tmp_path) == TUMOURS
    else:
        with pytest.raises(InputError, match="pieces of tumours"):
            read_directory(tmp_path)
