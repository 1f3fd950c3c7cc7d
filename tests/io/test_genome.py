import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import find_contained, merge_intervals, subtract_intervals
from peakdriver.io.bed.regions import convert_to_loci, read_bed
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.genome import Genome, pack_genome


def pack_text(directory, text):
    (directory / "g.fa").write_bytes(text)
    pack_genome(directory / "g.fa", directory / "g.arrays")
    return Genome(directory / "g.arrays")


@given(
    st.lists(st.text("ACGTacgtNnR", min_size=1, max_size=90), min_size=1, max_size=4),
    st.integers(1, 70),
)
@pytest.mark.slow
def test_every_base_comes_back(tmp_path_factory, sequences, width):
    text = "".join(
        f">c{i} a contig\r\n" + "".join(s[j : j + width] + "\r\n" for j in range(0, len(s), width))
        for i, s in enumerate(sequences)
    )
    genome = pack_text(tmp_path_factory.mktemp("g"), gzip.compress(text.encode()))
    for i, sequence in enumerate(sequences):
        expected = ["ACGT".index(b) if b in "ACGT" else 4 for b in f"N{sequence.upper()}N"]
        assert genome.get_bases(to_locus(i, np.arange(-1, len(sequence) + 1))).tolist() == expected


def test_gc_fraction_counts_whole_bins_and_avoids_n(tmp_path):
    sequence = "".join(np.random.default_rng(1).choice(list("ACGT"), 1280)) + "N" * 200
    gc = pack_text(tmp_path, f">1\n{sequence}\n".encode()).get_gc_fraction(np.array([300, 1270]))
    assert gc[0] == sum(base in "CG" for base in sequence[128:512]) / 384
    assert np.isnan(gc[1])


@pytest.mark.parametrize("text", [b"ACGT\n", b">a\nAC\n>a\nGT\n", b">p\nMEEPQ\n", b">a\n"])
def test_what_is_no_genome_is_rejected(tmp_path, text):
    with pytest.raises(InputError):
        pack_text(tmp_path, text)


def test_contigs_match_across_spellings():
    human = Contigs(["chr1", "chrX", "chrM"], np.array([100, 50, 16571]))
    assert human.get_index(["1", "23", "MT", "Chr1", "2"]).tolist() == [0, 1, 2, 0, -1]
    assert Contigs(["27", "X"], np.zeros(2)).get_index(["23"]).tolist() == [-1]
    human.validate_same_build(
        Contigs(["1", "MT"], np.array([100, 16569])), source="a", other_source="b"
    )
    with pytest.raises(InputError, match="different genome builds"):
        human.validate_same_build(Contigs(["1"], np.array([101])), source="a", other_source="b")


spans = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 12)), max_size=8)


@given(spans, spans)
def test_interval_sets_equal_sets_of_bases(first, second):
    def arrays(rows):
        starts, lengths = np.array(rows, np.int64).reshape(-1, 2).T
        return to_locus(7, starts), to_locus(7, starts + lengths)

    def collect_bases(intervals):
        return set(np.flatnonzero(find_contained(intervals, to_locus(7, np.arange(80)))))

    one, other = (
        {b for start, length in rows for b in range(start, start + length)}
        for rows in (first, second)
    )
    assert collect_bases(merge_intervals(*arrays(first))) == one
    assert collect_bases(subtract_intervals(arrays(first), arrays(second))) == one - other


@pytest.mark.parametrize(
    "text",
    [
        "1\t10\t20\n1\t100000\t100040\n",
        "track name=x\r\nchr1\t10\t20\r\n\r\n# note\r\nchr1\t1e+05\t100040\r\n",
        "My sites\nchrom,start,end\n1,10,20\n1,100000,100040\n,,\n",
        "1  10 20\n1 100000   100040\n",
    ],
)
def test_bed_reads_alike_however_saved(tmp_path, text):
    (tmp_path / "a.bed").write_text(text)
    table = convert_to_loci(
        read_bed(tmp_path / "a.bed"), Contigs(["chr1"], np.array([10**6])), against="x"
    )
    assert table["centre"].tolist() == [15, 100020]


def test_narrowpeak_summits_and_other_builds(tmp_path):
    (tmp_path / "a").write_text(
        "1\t10\t50\t.\t0\t.\t1\t1\t1\t3\n1\t110\t150\t.\t0\t.\t1\t1\t1\t-1\n"
    )
    table = read_bed(tmp_path / "a")
    assert table["centre"].tolist() == [13, 130]
    with pytest.raises(InputError, match=r"line 2.*different genome builds"):
        convert_to_loci(table, Contigs(["1"], np.array([100])), against="x")
