import gzip
import random

import numpy as np
import pysam
import pytest

from peakdriver.errors import InputError
from peakdriver.io.alignments import read_alignments
from peakdriver.io.alignments.reads import MINUS, PLUS, get_layout
from peakdriver.io.alignments.sorting import merge_contigs
from peakdriver.io.contigs import Contigs, position_of
from peakdriver.simulate.genome import simulate_genome
from peakdriver.simulate.reads import simulate_landscape, simulate_library

HEADER = "@SQ\tSN:chr1\tLN:2000000000\n@SQ\tSN:chr2\tLN:5000\n"


def list_reads(reads):
    names, shapes = reads.contigs.get_names(reads.loci), get_layout(reads.codes)
    return list(zip(names, position_of(reads.loci).tolist(), shapes.tolist(), strict=True))


def write_sam(path, *records):
    """Records are flag, 1-based position, MAPQ, CIGAR and, for mates, RNEXT, PNEXT and TLEN."""
    rows = [["r", flag, "chr1", *rest, "*", 0, 0][:9] for flag, *rest in records]
    path.write_text(HEADER + "".join("\t".join(map(str, [*row, "*", "*"])) + "\n" for row in rows))
    return path


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    genome, directory = simulate_genome(length=50_000, genes=3), tmp_path_factory.mktemp("reads")
    genome.write_fasta(directory / "g.fa")
    return simulate_library(simulate_landscape(genome.contigs), background=6000), directory / "g.fa"


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.slow
def test_every_format_and_order_gives_the_same_reads(tmp_path, library, paired):
    library, fasta = library
    bam, write_bed = tmp_path / "a.bam", tmp_path / "a.bed"
    library.write_bam(bam, paired=paired)
    library.write_bed(write_bed, paired=paired)
    pysam.view("-h", "-o", str(tmp_path / "a.sam"), str(bam), catch_stdout=False)
    pysam.view("-C", "-T", str(fasta), "-o", str(tmp_path / "a.cram"), str(bam), catch_stdout=False)
    pysam.sort("-n", "-o", str(tmp_path / "by name é.bam"), str(bam))
    lines = write_bed.read_text().splitlines()
    random.Random(1).shuffle(lines)
    untidy = "\ufefftrack name=a\r\n" + "\r\n".join([*lines[:9], "", "# note", *lines[9:]])
    (tmp_path / "a.tagAlign.gz").write_bytes(gzip.compress(untidy.encode()))
    (tmp_path / "a.sam.gz").write_bytes(gzip.compress((tmp_path / "a.sam").read_bytes()))
    with pysam.AlignmentFile(str(tmp_path / "by name é.bam")) as records:
        rows = [
            (
                r.reference_name,
                r.reference_start,
                r.reference_end,
                "+-"[r.is_reverse],
                r.template_length,
            )
            for r in records
        ]
    if paired:
        expected = [(name, start, size) for name, start, _, strand, size in rows if strand == "+"]
        mates = zip(rows[::2], rows[1::2], strict=True)
        bedpe = ["\t".join(map(str, [*a[:3], *b[:3], "r", 60, a[3], b[3]])) for a, b in mates]
        (tmp_path / "mates.bedpe").write_text(
            "\n".join([*bedpe, ".\t-1\t-1\tchr1\t5\t55\tr\t0\t.\t+"])
        )
        tags = ["\t".join(map(str, [*row[:3], "N", 1000, row[3]])) + "\n" for row in rows]
        (tmp_path / "mates.tagAlign").write_text("".join(tags))
    else:
        expected = [(n, a, PLUS) if s == "+" else (n, b - 1, MINUS) for n, a, b, s, _ in rows]
    before = sorted(tmp_path.iterdir())
    for path in before:
        assert list_reads(read_alignments(path)) == sorted(expected), path.name
    assert sorted(tmp_path.iterdir()) == before


def test_flags_and_cigars_follow_the_specification(tmp_path):
    valid_records = [
        (0, 101, 60, "5S20M"),
        (16, 101, 255, "3H2S10M5D2I3=100N2X4S"),
        (0, 1_900_000_001, 60, "9M"),
    ]
    filtered_records = [
        (4, 5, 0, "*"),
        (256, 5, 60, "9M"),
        (2048, 5, 60, "9M"),
        (512, 5, 60, "9M"),
        (0, 5, 9, "9M"),
    ]
    reads = read_alignments(write_sam(tmp_path / "a.sam", *valid_records, *filtered_records))
    assert list_reads(reads) == [
        ("chr1", 100, PLUS),
        ("chr1", 219, MINUS),
        ("chr1", 1_900_000_000, PLUS),
    ]
    assert [count for count in reads.removed.values() if count] == [1, 2, 1, 1]


def test_pairs_need_neither_proper_flags_nor_template_lengths(tmp_path):
    pairs = [(97, 101, 60, "50M", "=", 251, 200), (145, 251, 60, "50M", "=", 101, -200)]
    pairs += [(97, 501, 60, "50M", "=", 601, 0), (145, 601, 60, "50M", "=", 501, 0)]
    astray = [(97, 901, 60, "50M", "chr2", 5, 0), (65, 901, 60, "50M", "=", 999, 148)]
    astray += [(97, 901, 60, "50M", "=", 701, -150), (97, 901, 60, "50M", "=", 9001, 8150)]
    reads = read_alignments(write_sam(tmp_path / "a.sam", *pairs, *astray, (0, 2001, 60, "50M")))
    assert list_reads(reads) == [("chr1", 100, 200), ("chr1", 500, 150), ("chr1", 2000, PLUS)]


def test_mapq_that_is_always_zero_filters_nothing(tmp_path):
    assert (
        len(read_alignments(write_sam(tmp_path / "a.sam", (0, 5, 0, "9M"), (16, 9, 0, "9M")))) == 2
    )
    with pytest.raises(InputError, match=r"2 below min_mapq. Lower peaks.min_mapq"):
        read_alignments(write_sam(tmp_path / "a.sam", (0, 5, 3, "9M"), (16, 9, 0, "9M")))


def test_soft_clips_in_tlen_do_not_lengthen_a_fragment(tmp_path):
    pairs = [(97, 101, 60, "60M40S", "=", 100, -140), (145, 100, 60, "39S61M", "=", 101, 140)]
    pairs += [(99, 501, 60, "10S40M", "=", 601, 160), (147, 601, 60, "50M", "=", 501, -160)]
    reads = read_alignments(write_sam(tmp_path / "a.sam", *pairs))
    assert list_reads(reads) == [("chr1", 100, 60), ("chr1", 500, 150)]


def test_first_mates_alone_still_give_their_fragments(tmp_path):
    firsts = [(99, 101, 60, "50M", "=", 251, 200), (83, 601, 60, "50M", "=", 501, -150)]
    reads = read_alignments(write_sam(tmp_path / "a.sam", *firsts))
    assert list_reads(reads) == [("chr1", 100, 200), ("chr1", 500, 150)]


def write_bed(path, *columns):
    rows = zip(*np.broadcast_arrays("chr1", *columns), strict=True)
    path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    return path


def test_fragments_and_trimmed_reads_are_told_apart_by_their_lengths(tmp_path):
    rng = np.random.default_rng(1)
    starts, strands = np.arange(500) * 900, rng.choice(["+", "-"], 500)
    whole, trimmed = rng.integers(120, 400, 500), np.minimum(rng.integers(70, 120, 500), 100)
    fragments = read_alignments(
        write_bed(tmp_path / "a.bed", starts, starts + whole, "N", 60, strands)
    )
    assert [shape for *_, shape in list_reads(fragments)] == whole.tolist()
    reads = read_alignments(
        write_bed(tmp_path / "a.bed", starts, starts + trimmed, "N", 60, strands)
    )
    assert [shape for *_, shape in list_reads(reads)] == (strands == "-").tolist()
    for rest in ([], [".", 0, "."]):
        with pytest.raises(InputError, match="no strand"):
            read_alignments(write_bed(tmp_path / "a.bed", starts, starts + trimmed, *rest))


@pytest.mark.parametrize(("scores", "expected_count"), [([0, 60], 1), ([0, 2], 2), ([5, 1000], 2)])
def test_bed_scores_filter_only_where_they_are_mapping_qualities(tmp_path, scores, expected_count):
    assert (
        len(read_alignments(write_bed(tmp_path / "a.bed", [0, 90], [50, 140], "r", scores, "+")))
        == expected_count
    )


@pytest.mark.parametrize(
    ("name", "scores", "kept_count"),
    [
        ("AAACGAAAGACTCGGA-1", np.tile([1, 25], 500), 1000),
        ("cell_7", np.random.default_rng(1).geometric(0.15, 1000), 1000),
        ("N", np.tile([1, 60], 500), 500),
    ],
)
def test_duplicate_counts_of_fragments_are_not_mapq(tmp_path, name, scores, kept_count):
    starts = np.arange(1000) * 900
    path = write_bed(
        tmp_path / "a.tsv", starts, starts + 50 + np.arange(1000) % 300, name, scores, "+"
    )
    assert len(read_alignments(path)) == kept_count


def read_one_read_per_contig(path, names):
    path.write_text("".join(f"{name}\t10\t60\t.\t0\t+\n" for name in names.split()))
    return read_alignments(path)


def test_two_genomes_keep_their_contigs_and_two_spellings_are_merged(tmp_path):
    path = tmp_path / "a.bed"
    assert read_one_read_per_contig(path, "chr1 chrX 1 X").contigs.names == ["chr1", "chrX"]
    hybrid = read_one_read_per_contig(path, "chr1 chrX 2L X").contigs
    assert sorted(hybrid.names) == ["2L", "X", "chr1", "chrX"]
    united, (_, indexes) = merge_contigs([Contigs(["chrX"], np.zeros(1, int)), hybrid], "ab")
    assert [united.names[index] for index in indexes] == hybrid.names
    with pytest.raises(InputError, match="chr1 and 1 could be one contig"):
        read_one_read_per_contig(path, "chr1 chr20 1")


@pytest.mark.parametrize("bases", [400_000, 20_000_000])
def test_sorted_mates_without_names_count_once_or_are_rejected(tmp_path, bases):
    contigs = Contigs(["chr1"], np.array([bases]))
    pairs = simulate_library(simulate_landscape(contigs), background=5000)
    starts = np.append(pairs.starts, pairs.starts + pairs.lengths - 50)
    order = np.argsort(starts)
    starts, strands = starts[order], np.repeat(["+", "-"], len(pairs.starts))[order]
    reads = read_alignments(write_bed(tmp_path / "a.bed", starts, starts + 50, "N", 1000, strands))
    _, first, length = map(np.array, zip(*list_reads(reads), strict=True))
    assert np.array_equal(first, np.sort(pairs.starts))
    assert np.array_equal(np.sort(first + length), np.sort(pairs.starts + pairs.lengths))
    is_retained = np.arange(len(starts)) % 101 > 0
    with pytest.raises(InputError, match="count twice"):
        read_alignments(
            write_bed(
                tmp_path / "a.bed",
                starts[is_retained],
                starts[is_retained] + 50,
                "N",
                0,
                strands[is_retained],
            )
        )


def test_mates_in_sorted_bed_count_once(tmp_path):
    (tmp_path / "a.bed").write_text(
        "1\t10\t60\ta/1\t0\t+\nchr1\t30\t80\tb/1\t0\t+\n1\t200\t250\ta/2\t0\t-\n"
    )
    assert list_reads(read_alignments(tmp_path / "a.bed")) == [("1", 10, PLUS), ("1", 30, PLUS)]


@pytest.mark.parametrize("kind", ["bam", "cram", "sam"])
@pytest.mark.parametrize("cut", [28, 38, 5000])
def test_truncated_alignments_are_rejected(tmp_path, library, kind, cut):
    library[0].write_bam(tmp_path / "whole")
    path = tmp_path / f"a.{kind}"
    pysam.view(
        "-h", "-T", str(library[1]), "-o", str(path), str(tmp_path / "whole"), catch_stdout=False
    )
    path.write_bytes(path.read_bytes()[:-cut])
    with pytest.raises(InputError, match="truncated"):
        read_alignments(path)
    if kind == "cram":
        with pytest.raises(InputError, match="needs its reference"):
            read_alignments(path, has_reference=False)


def test_threads_give_the_same_reads(tmp_path):
    contigs = Contigs(["chr1", "chr2"], np.full(2, 10**6))
    simulate_library(simulate_landscape(contigs), background=60_000).write_bam(tmp_path / "a.bam")
    one, two = (read_alignments(tmp_path / "a.bam", threads=threads) for threads in (1, 2))
    assert len(one) > 60_000
    assert np.array_equal(one.loci, two.loci) and np.array_equal(one.codes, two.codes)


@pytest.mark.parametrize("threads", [1, 2])
def test_a_damaged_block_is_rejected(tmp_path, library, threads):
    library[0].write_bam(tmp_path / "a.bam")
    data = bytearray((tmp_path / "a.bam").read_bytes())
    data[len(data) // 2] ^= 1
    (tmp_path / "a.bam").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        read_alignments(tmp_path / "a.bam", threads=threads)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("@read\nACGT\n+\nIIII\n", "not aligned"),
        ("r\t0\tchr1\t5\t60\t4M\t*\t0\t0\tACGT\tIIII\n", "no header"),
        (HEADER, "holds no reads"),
        ("# nothing\n", "holds no reads"),
        ("1\t10\t60\n1\t30\t80\n", "no strand"),
        ("1\t10\t60\t.\t0\t+\n1\t30\t80\t.\t0\t.\n", "line 2: the strand is '.'"),
        ("1\t10\t60\t.\t0\t+\n1\t90\t80\t.\t0\t+\n", "line 2: 90-80 is not an interval"),
        ("1\t10\t60\t.\t0\t+\n1\t1.23E+08\t80\t.\t0\t+\n", "line 2: '1.23E.08' is not a whole"),
        ("1\tten\t60\t.\t0\t+\n1\t30\t80\t.\t0\t+\n", "line 1: this is not a BED record"),
        ("1\t10\t60\t.\t0\t+\n1\t30\t8", "line 2: the file is truncated"),
    ],
)
def test_what_is_not_reads_is_rejected(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match=message):
        read_alignments(tmp_path / "a")


def test_files_share_contigs_across_spellings_but_not_builds(tmp_path):
    first = Contigs(["chr10", "chr2", "chrX"], np.array([0, 0, 0]))
    second = Contigs(["2", "23", "1"], np.array([50, 70, 90]))
    united, indexes = merge_contigs([first, second], "ab")
    assert united == Contigs(["1", "chr2", "chr10", "chrX"], np.array([90, 50, 0, 70]))
    assert [index.tolist() for index in indexes] == [[2, 1, 3], [1, 3, 0]]
    with pytest.raises(InputError, match="different genome builds"):
        merge_contigs([second, Contigs(["chr1"], np.array([91]))], "ab")
    (tmp_path / "a.bed").write_text("chr1\t9000\t9050\t.\t0\t+\n")
    with pytest.raises(InputError, match="different genome builds"):
        read_alignments(tmp_path / "a.bed").validate_build(second, source="fasta")
