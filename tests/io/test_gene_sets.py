import pytest

from peakdriver.errors import InputError
from peakdriver.io.genes.sets import read_gene_sets


def test_sets_are_read_as_msigdb_enrichr_and_spreadsheets_write_them(tmp_path):
    path = tmp_path / "sets.gmt"
    path.write_bytes(b"\xef\xbb\xbfone\tnote\tA\tB\tA\t\t\r\n\r\nset two\t\tC,1.0\tD,0.5\r\n")
    assert read_gene_sets(path) == {"one": ["A", "B"], "set two": ["C", "D"]}


@pytest.mark.parametrize(
    "text",
    [
        "one\tTP53\tKRAS\tC1orf9\ntwo\tMYC\tKRAS\n",
        "My sets\t\t\none\tTP53\tKRAS\tC1orf9\ntwo\tMYC\tKRAS\n",
        "one\tna\tTP53,KRAS,C1orf9\ntwo\tna\tMYC, KRAS\n",
        "one\tTP53,KRAS,C1orf9\ntwo\tMYC, KRAS\n",
        "one\tKEGG\tTP53 KRAS C1orf9\ntwo\tKEGG\tMYC;KRAS\n",
        "one\tApoptosis\tTP53\tKRAS\tC1orf9\ntwo\tGrowth\tMYC\tKRAS\n",
        "one\tGO:1\tTP53\tKRAS\tC1orf9\ntwo\tGO:2\tMYC\tKRAS\n",
        'one,"Death, of cells",TP53,KRAS,C1orf9\ntwo,,MYC,KRAS\n',
    ],
)
def test_no_gene_is_lost_or_invented(tmp_path, text):
    (tmp_path / "sets.gmt").write_text(text)
    expected = {"one": ["TP53", "KRAS", "C1orf9"], "two": ["MYC", "KRAS"]}
    assert read_gene_sets(tmp_path / "sets.gmt") == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("one\tA\n", "lacks"),
        ("one\ta note\tA\tB\ntwo\tB\tC\n", "line 2: the description is the gene B"),
        ("one note A B\n", "lacks"),
        ("a\t\tA\na\t\tB\n", "two different"),
    ],
)
def test_other_layouts_are_rejected(tmp_path, text, cause):
    (tmp_path / "sets.gmt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_gene_sets(tmp_path / "sets.gmt")
