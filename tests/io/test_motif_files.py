import gzip

import numpy as np
import pysam
import pytest

from peakdriver.errors import InputError
from peakdriver.io.contigs import to_locus
from peakdriver.io.genome import Genome, load_genome
from peakdriver.io.indexed_fasta import IndexedFasta, open_sequence
from peakdriver.io.motifs import format_meme, is_motif_file, read_motifs

COUNTS = np.array([[16, 2, 1, 1], [0, 0, 20, 0], [5, 5, 0, 10]])
JASPAR = ">MA0001.1\tABC\nA  [ 16 0 5 ]\nC  [ 2 0 5 ]\nG  [ 1 20 0 ]\nT  [ 1 0 10 ]\n"
MEME = """MEME version 4

ALPHABET= ACGT

Background letter frequencies
A 0.25 C 0.25 G 0.25 T 0.25

MOTIF MA0001.1 ABC
letter-probability matrix: alength= 4 w= 3 nsites= 20 E= 0
 0.8 0.1 0.05 0.05
 0 0 1 0
 0.25 0.25 0 0.5
URL none
"""
TRANSFAC = """AC MA0001.1
XX
ID ABC
XX
PO A C G T
01 16 2 1 1 A
02 0 0 20 0 G
03 5 5 0 10 N
XX
CC a comment
//
"""
HOMER = ">AGT\tABC(Zf)/Homer\t6.5\t-1e3\t0\n.8\t.1\t.05\t.05\n0\t0\t1\t0\n.25\t.25\t0\t.5\n"
FORMS = {
    "jaspar": JASPAR.encode(),
    "rows in another order": b">MA0001.1 ABC\nT [1 0 10]\nG [1 20 0]\nC [2 0 5]\nA [16 0 5]",
    "pfm": b">MA0001.1 ABC\n16.00 0 5\n2 0 5\n1 20 0\n1 0 10\n",
    "hocomoco": b">MA0001.1 ABC\n16 2 1 1\n0 0 20 0\n5 5 0 10\n",
    "transfac": TRANSFAC.encode(),
    "cis-bp": b"TF\tT1\nTF Name\tABC\nMotif\tMA0001.1\nPos\tA\tC\tG\tT\n"
    b"1\t.8\t.1\t.05\t.05\n2\t0\t0\t1\t0\n3\t.25\t.25\t0\t.5\n",
    "meme": MEME.encode(),
    "from windows": ("\ufeff" + MEME).replace("\n", "\r\n").encode(),
    "gzip": gzip.compress(MEME.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_matrix(tmp_path, form):
    (tmp_path / "m").write_bytes(FORMS[form])
    (matrix,) = read_motifs(tmp_path / "m")
    assert (matrix.name, matrix.label, matrix.sites) == ("MA0001.1", "ABC", 20)
    assert matrix.probabilities == pytest.approx(COUNTS / 20)
    (tmp_path / "again").write_text(format_meme([matrix], np.full(4, 0.25)))
    assert read_motifs(tmp_path / "again")[0].probabilities == pytest.approx(COUNTS / 20)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (MEME[: MEME.index(" 0.25 0.25 0 ")], "should have 3 positions"),
        (MEME.replace(" 0 0 1 0", " 0 0 1 0 0"), "each of A, C, G and T"),
        (MEME.replace(" 0 0 1 0", " 0 0 0 0"), "only zeros"),
        (MEME.replace(" 0 0 1 0", " 0 0 x 0"), "not all numbers"),
        (MEME[: MEME.index("MOTIF")], "no motif"),
        (JASPAR[: JASPAR.index("T  [")], "four rows"),
        (">chr1\nACGTACGT\n", "no row of a matrix"),
        ("chr1\t5\t9\n", "not a file of motif"),
        (">m\n1 -2 0.5 0.1\n1 -2 0.5 0.1\n", "log-odds"),
        (">m\n7 1 1 1\n1 1 7 1\n1 1 1 7\n1 7 1 1\n", "either rows or columns"),
        pytest.param(">m\nA" + " " * 100_000 + "x\n", "no row of a matrix", id="long row"),
    ],
)
def test_a_damaged_file_is_rejected_with_its_cause(tmp_path, text, cause):
    (tmp_path / "m").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_motifs(tmp_path / "m")


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (HOMER, ["ABC(Zf)/Homer"]),
        ("16 0 5\n2 0 5\n1 20 0\n1 0 10\n", ["matrix_1"]),
        ("16 2 1 1\n0 0 20 0\n5 5 0 10\n", ["matrix_1"]),
        (TRANSFAC + TRANSFAC.replace("MA0001", "MA0002"), ["MA0001.1", "MA0002.1"]),
    ],
)
def test_homer_headerless_and_concatenated_matrices_are_read(tmp_path, text, names):
    (tmp_path / "m").write_text(text)
    matrices = read_motifs(tmp_path / "m")
    assert [matrix.name for matrix in matrices] == names
    assert all(np.allclose(matrix.probabilities, COUNTS / 20) for matrix in matrices)


@pytest.mark.parametrize("transpose", [False, True])
def test_a_square_matrix_is_oriented_by_its_totals(tmp_path, transpose):
    counts = np.vstack([COUNTS, COUNTS[:1]])
    np.savetxt(tmp_path / "m", counts.T if transpose else counts, "%d")
    assert read_motifs(tmp_path / "m")[0].probabilities == pytest.approx(counts / 20)


@pytest.mark.parametrize(
    "text", ["track name=MOTIF\nA\t5\t9\tMOTIF 1\n", "1\t100\t110\t7\n" * 4, "1\t5\t9\n" * 4]
)
def test_bed_is_not_taken_for_matrices(tmp_path, text):
    (tmp_path / "m").write_text(text)
    assert not is_motif_file(tmp_path / "m")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_indexed_fasta_gives_the_packed_bases_and_a_stale_index_is_not_used(tmp_path, newline):
    fasta = tmp_path / "genome.fa"
    fasta.write_bytes(">a x\nACGTN\nacgtt\nGG\n>b\nTTGCA\nC\n".replace("\n", newline).encode())
    pysam.faidx(str(fasta))
    loci = to_locus(np.arange(-1, 3)[:, None], np.arange(-2, 15))
    assert isinstance(open_sequence(fasta), IndexedFasta)
    assert np.array_equal(open_sequence(fasta).get_bases(loci), load_genome(fasta).get_bases(loci))
    fasta.write_text(">a x\nACGTNacg\nttGG\n>b\nTTGCAC\n")
    assert isinstance(open_sequence(fasta), Genome)
