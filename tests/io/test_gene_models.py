import gzip

import pandas as pd
import pytest

from peakdriver.errors import InputError
from peakdriver.io.gene_models import read_gene_models

ATTRIBUTES = 'gene_id "G1"; transcript_id "T1"; gene_name "A;B"; gene_biotype "protein_coding";'
GTF = f"""#!genome-build test
1\t.\tgene\t101\t900\t.\t-\t.\tgene_id "G1"; gene_name "other";
1\t.\ttranscript\t101\t800\t.\t-\t.\t{ATTRIBUTES} tag "Ensembl_canonical";
1\t.\texon\t601\t800\t.\t-\t.\t{ATTRIBUTES}
1\t.\tCDS\t601\t700\t.\t-\t0\t{ATTRIBUTES}
1\t.\tCDS\t204\t253\t.\t-\t2\t{ATTRIBUTES}
1\t.\tstop_codon\t201\t203\t.\t-\t0\t{ATTRIBUTES}
""".replace("A;B", "A,B")
GFF3 = """##gff-version 3
1\t.\tgene\t101\t900\t.\t-\t.\tID=gene:G1;Name=A%2CB;biotype=protein_coding;gene_id=G1
1\t.\tmRNA\t101\t800\t.\t-\t.\tID=transcript:T1;Parent=gene:G1;Name=A-201;tag=basic,Ensembl_canonical;transcript_id=T1
1\t.\tCDS\t201\t253\t.\t-\t2\tID=CDS:P1;Parent=transcript:T1;protein_id=P1
1\t.\tCDS\t601\t700\t.\t-\t0\tID=CDS:P1;Parent=transcript:T1;protein_id=P1
###
##FASTA
>1
ACGT
"""


@pytest.mark.parametrize(
    "content",
    [
        GTF.encode(),
        GFF3.encode(),
        gzip.compress(GTF.encode()),
        ("\ufefftrack name=genes\n\n" + GTF).replace("\n", "\r\n").encode(),
    ],
)
def test_formats_and_ways_of_saving_agree(tmp_path, content):
    (tmp_path / "genes").write_bytes(content)
    models = read_gene_models(tmp_path / "genes")
    assert models.transcripts.to_numpy().tolist() == [
        ["T1", "A,B", "G1", "1", -1, 799, 1, True, True, 153]
    ]
    assert models.cds_segments[["start", "end"]].to_numpy().tolist() == [[200, 253], [600, 700]]


def test_without_transcript_rows_the_start_comes_from_exons(tmp_path):
    lines = [line for line in GTF.splitlines(True) if "\ttranscript\t" not in line]
    (tmp_path / "genes").write_text("".join(lines))
    assert read_gene_models(tmp_path / "genes").transcripts["tss"].tolist() == [799]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (gzip.compress(GTF.encode())[:-20], "truncated"),
        (GTF[: GTF.index("\t-\t2")].encode(), "line 6.*truncated"),
        (GTF.replace("\t", " ").encode(), "no CDS rows"),
        (GTF.replace("204", "2.04E+02").encode(), "line 6.*not a whole position"),
        (GTF.replace("\t-\t2", "\t.\t2").encode(), "lacks a transcript, strand"),
    ],
)
def test_broken_files_are_rejected(tmp_path, content, cause):
    (tmp_path / "genes").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_gene_models(tmp_path / "genes")


def test_gencode_gtf_and_gff3_agree(real_data):
    gtf, gff3 = (
        read_gene_models(real_data / "formats" / f"excerpt.gencode.v19.annotation.{suffix}")
        for suffix in ("gtf", "gff3")
    )
    pd.testing.assert_frame_equal(gtf.transcripts, gff3.transcripts)
    pd.testing.assert_frame_equal(gtf.cds_segments, gff3.cds_segments)
    assert gtf.transcripts["length"].max() == 3 * (2016 + 1)


@pytest.mark.parametrize(
    ("name", "gene", "residues"),
    [("Homo_sapiens.GRCh37.87", "NOTCH2", 2471), ("ensembl_grch37.head", "OR4F5", 305)],
)
def test_ensembl_proteins_have_their_known_lengths(real_data, name, gene, residues):
    table = read_gene_models(real_data / "formats" / f"excerpt.{name}.gtf.gz").transcripts
    assert table[table["complete"] & (table["gene"] == gene)]["length"].max() == 3 * residues + 3


def read_rows(tmp_path, *rows):
    """Gene models from rows of feature, start, end and attributes."""
    cells = (row.split(" ", 3) for row in rows)
    lines = [f"1\t.\t{kind}\t{start}\t{end}\t.\t+\t0\t{rest}\n" for kind, start, end, rest in cells]
    (tmp_path / "genes").write_text("".join(lines))
    return read_gene_models(tmp_path / "genes").transcripts.set_index("transcript")


def test_transcripts_without_genes_are_grouped_by_shared_exons(tmp_path):
    spans = {"a": ["1 30", "61 90"], "b": ["67 90"], "c": ["88 120"]}
    rows = [
        f'CDS {span} gene_id "{name}"; transcript_id "{name}";'
        for name in spans
        for span in spans[name]
    ]
    assert read_rows(tmp_path, *rows)["gene"].to_dict() == {"a": "a", "b": "a", "c": "c"}


def test_refseq_select_gene_segments_and_prokka(tmp_path):
    table = read_rows(
        tmp_path,
        "mRNA 1 90 ID=NM_1;gene=A;tag=RefSeq Select",
        "CDS 1 30 ID=p1;Parent=NM_1",
        "mRNA 1 90 ID=XM_1;gene=A",
        "CDS 1 60 ID=p2;Parent=XM_1",
        "gene 101 190 ID=G2;Name=IGKV1",
        "V_gene_segment 101 190 ID=V;Parent=G2",
        "CDS 101 130 ID=p3;Parent=V",
        "CDS 201 230 ID=PROKKA_1;gene=dnaA",
    )
    assert table[["gene", "rank", "coding"]].T.to_dict("list") == {
        "NM_1": ["A", 1, True],
        "XM_1": ["A", 2, True],
        "V": ["IGKV1", 2, False],
        "PROKKA_1": ["dnaA", 2, True],
    }
