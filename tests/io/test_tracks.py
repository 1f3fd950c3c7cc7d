import numpy as np
import pybigtools
import pysam
import pytest

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.tracks import Track

CONTIGS = Contigs(["1", "2", "3"], np.array([5_000_000, 1000, 1000]))
SPANS = [("chr1", 10, 12, 1.5), ("chr1", 3_000_000, 3_000_001, -2.0), ("chr2", 0, 1, 0.0)]
LOCI = to_locus([1, 0, 0, 0, 0, 0, 2, 0], [0, 9, 10, 11, 12, 3_000_000, 5, 10])
EXPECTED = [0, np.nan, 1.5, 1.5, np.nan, -2, np.nan, 1.5]


def write_track(path, text, index):
    path.write_text(text)
    return pysam.tabix_index(str(path), **index) if index else path


def test_bigwig_scores_are_read(tmp_path):
    path = tmp_path / "scores.bw"
    pybigtools.open(str(path), "w").write({"chr1": 5_000_000, "chr2": 1000}, iter(SPANS))
    np.testing.assert_array_equal(Track(path, CONTIGS).get_values(LOCI), EXPECTED)
    assert Track(path, CONTIGS).get_values(LOCI, np.zeros((8, 3), int)).shape == (8, 3)
    with pytest.raises(InputError, match="different genome builds"):
        Track(path, Contigs(["2"], np.array([999])))
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="truncated"):
        Track(path, CONTIGS)


@pytest.mark.parametrize("index", [None, {"preset": "bed"}])
def test_bedgraph_scores_are_read(tmp_path, index):
    text = "".join("\t".join(map(str, span)) + "\n" for span in SPANS)
    track = Track(write_track(tmp_path / "scores", text, index), CONTIGS)
    np.testing.assert_array_equal(track.get_values(LOCI), EXPECTED)
    assert np.isnan(track.get_values(LOCI[6:7])).all()


@pytest.mark.parametrize("index", [None, {"seq_col": 0, "start_col": 1, "end_col": 1}])
def test_scores_are_read_by_allele(tmp_path, index):
    text = "## CADD\n#Chrom\tPos\tRef\tAlt\tRawScore\tPHRED\n"
    text += "1\t11\tA\tC\t0.5\t10\n1\t11\tA\tT\t1.5\t30\n1\t11\tAG\tG\t9\t99\n"
    path, loci = write_track(tmp_path / "cadd", text, index), to_locus(0, np.array([10]))
    alts = np.array([[3, 2, 1]])
    np.testing.assert_array_equal(Track(path, CONTIGS).get_values(loci, alts), [[30, np.nan, 10]])
    assert Track(path, CONTIGS, column="rawscore").get_values(loci).tolist() == [1.5]


def test_an_old_bigwig_has_no_mark_at_its_end(tmp_path):
    path = tmp_path / "scores.bw"
    pybigtools.open(str(path), "w").write({"chr1": 5_000_000, "chr2": 1000}, iter(SPANS))
    old = path.read_bytes()[:4] + b"\3" + path.read_bytes()[5:-4]
    path.write_bytes(old)
    np.testing.assert_array_equal(Track(path, CONTIGS).get_values(LOCI), EXPECTED)
    path.write_bytes(old[:100])
    with pytest.raises(InputError, match="truncated"):
        Track(path, CONTIGS).get_values(LOCI)


@pytest.mark.parametrize(
    "text",
    [
        "chr1\t0\t1e+05\t1.5\n\n# note\t\t\t\nchr1\t1e+05\t200000\t2.5\n\n\n",
        '"chrom","start","end","score"\n"chr1",0.0,100000.0,1.5\n"chr1",100000.0,200000.0,2.5\n',
        "chr1;0;100000;1,5\nchr1;100000;200000;2,5\n",
    ],
)
def test_tables_saved_by_r_pandas_and_spreadsheets_give_the_same_scores(tmp_path, text):
    (tmp_path / "track").write_text(text)
    track = Track(tmp_path / "track", Contigs(["1"], np.array([200_000])))
    assert track.get_values(np.array([99_999, 100_000])).tolist() == [1.5, 2.5]
