import numpy as np
import pytest

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.gene_models.tss import read_tss

GENCODE = [
    ("gene", 101, 900, "+", 'gene_id "g1"; gene_name "A";'),
    ("transcript", 101, 900, "+", 'gene_id "g1"; transcript_id "t1"; gene_name "A";'),
    ("exon", 501, 900, "+", 'gene_id "g1"; transcript_id "t1"; gene_name "A";'),
    ("gene", 4001, 5000, "-", 'gene_id "g2"; gene_name "B";'),
    ("transcript", 4001, 5000, "-", 'gene_id "g2"; transcript_id "t2"; gene_name "B";'),
]
ENSEMBL_GFF3 = [
    ("gene", 101, 900, "+", "ID=gene:g1;Name=A;gene_id=g1"),
    ("mRNA", 101, 900, "+", "ID=transcript:t1;Parent=gene:g1;Name=A-201;transcript_id=t1"),
    ("ncRNA_gene", 4001, 5000, "-", "ID=gene:g2;Name=B;gene_id=g2"),
    ("lnc_RNA", 4001, 5000, "-", "ID=transcript:t2;Parent=gene:g2;Name=B-201"),
]
ONLY_EXONS = [
    ("exon", 101, 200, "+", 'gene_id "A"; transcript_id "t1";'),
    ("exon", 501, 900, "+", 'gene_id "A"; transcript_id "t1";'),
    ("exon", 4001, 4100, "-", 'gene_id "B"; transcript_id "t2";'),
    ("exon", 4801, 5000, "-", 'gene_id "B"; transcript_id "t2";'),
]
PROKKA = [
    ("CDS", 101, 900, "+", "ID=X_1;gene=A;locus_tag=X_1"),
    ("tRNA", 4001, 5000, "-", "ID=B;locus_tag=B"),
]
CONTIGS = Contigs(["chr2", "chr1"], np.zeros(2, np.int64))


def write_gene_models(path, rows, chrom="1"):
    lines = [
        f"{chrom}\t.\t{kind}\t{a}\t{b}\t.\t{way}\t.\t{tags}\n" for kind, a, b, way, tags in rows
    ]
    path.write_text("##gff-version 3\n" + "".join(lines))
    return path


@pytest.mark.parametrize("rows", [GENCODE, ENSEMBL_GFF3, ONLY_EXONS, PROKKA])
def test_every_dialect_gives_the_same_genes_and_signed_distances(tmp_path, rows):
    loci = to_locus([1, 1, 1, 1, 0], np.array([90, 600, 4990, 5100, 100]))
    nearest = read_tss(write_gene_models(tmp_path / "genes", rows)).find_nearest_genes(
        loci, CONTIGS
    )
    assert nearest["gene"][:4].tolist() == ["A", "A", "B", "B"]
    assert nearest["gene_distance"][:4].tolist() == [-10, 500, 9, -101]
    assert nearest["gene"].isna()[4] and nearest["gene_distance"].isna()[4]


def test_genes_with_other_contig_names_are_rejected(tmp_path):
    genes = read_tss(write_gene_models(tmp_path / "genes", GENCODE, "NC_000001.11"))
    with pytest.raises(InputError, match=r"none of its contigs \(such as NC_000001.11"):
        genes.find_nearest_genes(np.array([5]), CONTIGS)


def test_headerless_reads_on_a_chromosome_without_genes_get_no_gene(tmp_path):
    genes = read_tss(write_gene_models(tmp_path / "genes", GENCODE, "7"))
    assert genes.find_nearest_genes(np.array([5]), CONTIGS)["gene"].isna().all()


def test_a_tss_beyond_the_contig_is_another_build(tmp_path):
    rows = [*GENCODE, ("gene", 9001, 9500, "+", 'gene_id "g3"; gene_name "C";')]
    genes = read_tss(write_gene_models(tmp_path / "genes", rows))
    genes.validate_build(Contigs(["chr1"], np.array([9600])))
    with pytest.raises(InputError, match="TSS of C lies beyond the end of 1"):
        genes.find_nearest_genes(np.array([5]), Contigs(["chr1"], np.array([8000])))


def test_a_gene_may_span_the_origin_of_a_circular_contig(tmp_path):
    genes = read_tss(write_gene_models(tmp_path / "genes", PROKKA))
    assert (
        genes.find_nearest_genes(np.array([4400]), Contigs(["1"], np.array([4500])))["gene"][0]
        == "B"
    )


@pytest.mark.parametrize(
    "header",
    ["#!genome-build GRCh37.p13", "##description: human (GRCh38), version 44, mapped to GRCh37"],
)
def test_the_build_in_the_header_must_match_the_contig_lengths(tmp_path, header):
    path = write_gene_models(tmp_path / "genes", GENCODE)
    path.write_text(f"{header}\n{path.read_text()}")
    genes = read_tss(path)
    genes.validate_build(Contigs(["chr1"], np.array([249_250_621])))
    with pytest.raises(InputError, match=r"names GRCh37.*lengths of GRCh38"):
        genes.validate_build(Contigs(["chr1"], np.array([248_956_422])))


def test_a_file_without_genes_is_rejected(tmp_path):
    with pytest.raises(InputError, match="no gene"):
        read_tss(write_gene_models(tmp_path / "genes", [("region", 1, 9, "+", "ID=a")]))
