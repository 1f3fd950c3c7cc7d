import gzip

import numpy as np
import pandas as pd
import pysam
import pytest

from peakdriver.errors import InputError
from peakdriver.io.bed.regions import read_bed
from peakdriver.io.genes import read_gene_list
from peakdriver.io.genes.sets import read_gene_sets
from peakdriver.io.json_files import read_json, write_json
from peakdriver.io.motifs import read_motifs
from peakdriver.io.mutations.calls import check_mutation_file
from peakdriver.io.store.arrays import read_arrays, write_arrays
from peakdriver.io.tables import (
    find_column,
    parse_numbers,
    read_result,
    read_table,
    to_numbers,
    write_table,
)
from peakdriver.io.text import write_atomically

CLEAN = "sample\tage\n001\t61.5\nno\t7\n1e3\t40\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        gzip.compress(CLEAN.encode()),
        b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.rstrip().encode(),
        CLEAN.replace("\t", ",").encode(),
        CLEAN.replace("\t", ";").replace(".", ",").encode(),
        b"My cohort\n\n# made on Monday\n" + CLEAN.encode(),
        b"#sample\tage\n001\t61.5\n\n#gone\t3\nno\t7\n\t\n1e3\t40\t\t\n",
        b'"Sample", AGE ,,\n"001", 61.5 ,,\n no ,7,,\n1e3,40,,\n,,,\n',
        b"sample\tage\n001\t61.5\nsample\tage\nno\t7\n1e3\t40\n",
    ],
)
def test_tables_read_alike_however_saved(tmp_path, content):
    (tmp_path / "é a.txt").write_bytes(content)
    table = read_table(tmp_path / "é a.txt", header=["sample"])
    assert table[find_column(table, "sample")].tolist() == ["001", "no", "1e3"]
    assert to_numbers(table, find_column(table, "age")).tolist() == [61.5, 7, 40]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (gzip.compress(b""), "is empty"),
        (gzip.compress(CLEAN.encode() * 500)[:-20], "truncated"),
        (CLEAN.encode() + b"cut", "line 5: the file is truncated"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"sample,age\na,1,5\n", "line 2: this row has 3 cells"),
        (b'sample,age\na,"1\n2"\nb,2\n', "quotation mark"),
        (b"sample\tage\tage\na\t1\t2\n", "two columns are named 'age'"),
        (b"name\tage\na\t1\n", "no header row"),
        (b"sample\tage\n\n#x\na\t1\nb\t1,234\n", "line 5: '1,234' in column age"),
        (b"sample\tage\n" + b"x" * (40 << 20), "longer than the limit"),
    ],
    ids=range(11),
)
def test_bad_tables_are_rejected_with_their_cause(tmp_path, content, message):
    (tmp_path / "t").write_bytes(content)
    with pytest.raises(InputError, match=message):
        to_numbers(read_table(tmp_path / "t", header=["sample"]), "age")


def test_bgzip_cut_at_a_block_is_truncated(tmp_path):
    with pysam.BGZFile(str(tmp_path / "t.gz"), "wb") as handle:
        handle.write(CLEAN.encode())
    assert len(read_table(tmp_path / "t.gz")) == 3
    (tmp_path / "t.gz").write_bytes((tmp_path / "t.gz").read_bytes()[:-28])
    with pytest.raises(InputError, match="truncated"):
        read_table(tmp_path / "t.gz")


def test_text_stays_text_and_comes_back(tmp_path):
    genes = ["=1+1", "@a", "-2+f(x)", "-", "NA", "001", 'a"b']
    table = pd.DataFrame({"gene": genes, "p": [1e-300, np.nan, -0.0, 1 / 3, 1, 2, 3]})
    write_table(table, tmp_path / "t.tsv")
    lines = (tmp_path / "t.tsv").read_text().splitlines()
    assert lines[1:5] == ["'=1+1\t1e-300", "'@a\tNA", "'-2+f(x)\t0", "-\t0.333333"]
    assert read_result(tmp_path / "t.tsv")["gene"].tolist() == genes


@pytest.mark.parametrize("name", ["-1+1", "+A1", "-A1*2", " =1", "'=1", "''-x"])
def test_a_formula_is_escaped_and_every_reader_restores_it(tmp_path, name):
    path, genes = tmp_path / "t.tsv", [name, "-", "+", "-1.5", "'quoted"]
    write_table(pd.DataFrame({"gene": genes, name: 1}), path)
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    assert rows[0][1] == f"'{name}"
    assert [row[0] for row in rows[1:]] == [f"'{name}", *genes[1:]]
    assert read_result(path).to_dict("list") == {"gene": genes, name: [1] * 5}
    assert read_table(path)["gene"].tolist() == read_gene_list(path) == genes


@pytest.mark.parametrize("blank", [b"\n", b"\r\n", b"\t \n", b"#\n"])
@pytest.mark.parametrize("read", [read_motifs, read_bed, read_gene_sets, check_mutation_file])
def test_blank_lines_beyond_the_limit_are_rejected(tmp_path, monkeypatch, read, blank):
    monkeypatch.setattr("peakdriver.io.text.MAX_BLANK_LINES", 10_000)
    (tmp_path / "t.gz").write_bytes(gzip.compress(blank * 20_000))
    with pytest.raises(InputError, match="limit of 10,000 blank lines"):
        read(tmp_path / "t.gz")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "t").write_text("old")
    with pytest.raises(RuntimeError), write_atomically(tmp_path / "t") as partial:
        partial.write_text("half")
        raise RuntimeError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("t", "old")]


def test_arrays_and_json_come_back(tmp_path):
    arrays = {"a": np.arange(6).reshape(2, 3).T, "none": np.zeros(0), "word": "é", "b": [True]}
    write_arrays(arrays, tmp_path / "a")
    for name, array in read_arrays(tmp_path / "a").items():
        np.testing.assert_array_equal(array, arrays[name])
    write_json({"x": np.array([1.5, np.inf, np.nan])}, tmp_path / "j")
    assert read_json(tmp_path / "j") == {"x": [1.5, None, None]}


def test_points_group_thousands_beside_a_decimal_comma():
    cells = pd.Series(["1.234,5", "-0,25", "2.000", "1.5"])
    np.testing.assert_array_equal(parse_numbers(cells), [1234.5, -0.25, 2000, np.nan])
