import numpy as np
import pandas as pd
import pytest

from peakdriver.errors import InputError
from peakdriver.io.bed.named_intervals import read_named_intervals
from peakdriver.io.contigs import Contigs
from peakdriver.io.copy_number import NO_CALL, read_copy_number
from peakdriver.io.survival import parse_survival

SEGMENT_HEADER = "Sample\tChromosome\tStart\tEnd\tSegment_Mean\n"


def read_text(tmp_path, text):
    (tmp_path / "calls.txt").write_bytes(text.encode())
    return read_copy_number(tmp_path / "calls.txt")


@pytest.mark.parametrize(
    "text",
    [
        SEGMENT_HEADER + "007\t1\t1\t100000\t-0.5\n007\t2\t1\t9\tNA\n",
        '"ID","chrom","loc.start","loc.end","num.mark","seg.mean"\r\n"007","1",1,1e+05,8,-.5\r\n',
        "\ufeff#track\nbarcode;chr;start;end;log2\n007;1;1;100000;-0,5\n",
    ],
)
def test_segments_are_read_alike_in_every_dialect(tmp_path, text):
    assert read_text(tmp_path, text).to_numpy().tolist() == [["007", "1", 0, 100_000, -0.5]]


@pytest.mark.parametrize(
    "text",
    [
        "Hugo_Symbol\tEntrez_Gene_Id\tA\tB\nERBB2\t2064\t2\tNA\nPTEN\t\t-1.5\t1\nPTEN\t\t0\t0\n",
        "Gene Symbol\tLocus ID\tCytoband\tA\tB\r\nERBB2\t1\tq\t2.0\t\r\nPTEN\t2\tq\t-2\t1\r\n\r\n",
        '"","Hugo_Symbol","A","B"\n"1","ERBB2",2,NA\n"2","PTEN",-2,1\n',
    ],
)
def test_gene_calls_are_read_alike_in_every_dialect(tmp_path, text):
    genes, samples, calls = read_text(tmp_path, text)
    assert (genes, samples) == (["ERBB2", "PTEN"], ["A", "B"])
    assert calls.tolist() == [[2, NO_CALL], [-2, 1]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SEGMENT_HEADER + "A\t1\t1\t1000\t2\nA\t1\t1001\t1100\t0\n", "no log2 ratio"),
        (SEGMENT_HEADER, "no segment"),
        ("Hugo_Symbol\tA\tB\nERBB2\t0.31\t2\n", "not a discrete call"),
        ("Hugo_Symbol\tA\tB\nERBB2\t0\t2\nPTEN\t0", "2 cells where the header has 3"),
        ("chr1\t5\t10\n", "no header"),
    ],
)
def test_other_scales_and_malformed_files_are_rejected(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path, text)


@pytest.mark.parametrize(
    "events", [["1", "0.0"], ["1:DECEASED", "0:LIVING"], ["Dead", "Alive"], ["TRUE", "FALSE"]]
)
def test_event_codes_are_parsed_and_a_negative_time_is_missing(events):
    time, event = pd.Series(["0", "-3", None], dtype="str"), pd.Series([*events, None], dtype="str")
    expected = [[0, 1], [np.nan, 0], [np.nan, np.nan]]
    np.testing.assert_array_equal(parse_survival(time, event), expected)


def test_an_ambiguous_event_code_is_rejected():
    with pytest.raises(InputError, match="'2' could be an event or censoring"):
        parse_survival(pd.Series(["5", "6"]), pd.Series(["1", "2"]))


def test_intervals_merge_only_within_one_name(tmp_path):
    rows = [
        "chr1\t10\t30\tA",
        "chr1\t20\t40\tB",
        "chr1\t25\t35\tA",
        "chr1\t90\t95\tA",
        "1\t5\t8\t.",
    ]
    (tmp_path / "a.bed").write_text("\n".join(rows) + "\n")
    table = read_named_intervals(tmp_path / "a.bed", Contigs(["1"], np.array([100])))
    expected = [["1:5-8", 5, 8], ["A", 10, 35], ["A", 90, 95], ["B", 20, 40]]
    assert table.to_numpy().tolist() == expected
