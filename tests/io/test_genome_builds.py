import numpy as np
import pandas as pd
import pytest

from peakdriver.errors import InputError
from peakdriver.io.alignments.coordinate_shift import Library, validate_no_coordinate_shift
from peakdriver.io.bed.site_validation import validate_sites_on_genome
from peakdriver.io.contig_patterns import match_contigs
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.genome import load_genome, read_contigs
from peakdriver.io.indexed_fasta import open_sequence
from peakdriver.peaks.annotations import read_blacklist

HEADERLESS = Contigs(["chr22"], np.zeros(1, np.int64))


def simulate_library(rng, mappability, offsets=(0,)):
    """Draw reads from 1 kb bins, and move each equal part of the contig by its offset."""
    bins = np.sort(rng.choice(len(mappability), 40_000, p=mappability / mappability.sum()))
    shifts = np.array(offsets)[bins * len(offsets) // len(mappability)]
    loci = 1_000_000 + 1000 * bins + rng.integers(0, 1000, len(bins)) + shifts
    return Library(np.sort(loci), HEADERLESS, "reads.bed")


@pytest.mark.parametrize("offsets", [(-350_000,), (22_000, -400_000, 910_000)])
def test_libraries_at_an_offset_are_different_builds(offsets):
    rng = np.random.default_rng(1)
    mappability = rng.gamma(1, size=30_000)
    libraries = [simulate_library(rng, mappability) for _ in range(2)]
    validate_no_coordinate_shift(libraries)
    with pytest.raises(InputError, match="different genome builds"):
        validate_no_coordinate_shift([*libraries, simulate_library(rng, mappability, offsets)])


def test_libraries_with_unrelated_or_periodic_depth_are_accepted():
    rng = np.random.default_rng(1)
    validate_no_coordinate_shift(
        [simulate_library(rng, rng.gamma(1, size=30_000)) for _ in range(30)]
    )
    periodic = np.tile([50.0] + [1.0] * 19, 1500)
    validate_no_coordinate_shift([simulate_library(rng, np.roll(periodic, n)) for n in (0, 0, 10)])


def test_a_blacklist_may_miss_the_reads_but_not_use_other_names(tmp_path):
    path = tmp_path / "blacklist.bed"
    path.write_text("1\t5\t9\nX\t5\t9\n")
    assert len(read_blacklist(path, HEADERLESS)[0]) == 0
    path.write_text("NC_000022.10\t5\t9\n")
    with pytest.raises(InputError, match=r"NC_000022\.10.*chr22"):
        read_blacklist(path, HEADERLESS)


def write_genome(path, sequences):
    path.write_text("".join(f">chr{n}\n{bases}\n" for n, bases in enumerate(sequences, 1)))
    return load_genome(path)


def validate_sites(genome, contig, positions):
    sites = pd.DataFrame({"centre": to_locus(contig, positions)})
    validate_sites_on_genome({"peaks.bed": sites}, genome)


def test_sites_in_gaps_are_rejected_unless_the_contig_is_masked(tmp_path):
    gap, bases = "N" * 60_000, "ACGT" * 100_000
    genome = write_genome(tmp_path / "g.fa", [bases + gap, gap + bases, bases[:4000] + gap * 8])
    positions = np.arange(0, 460_000, 2000)
    validate_sites(genome, 1, positions[positions > 57_000])
    validate_sites(genome, 2, positions)
    for contig in (0, 1):
        with pytest.raises(InputError, match=r"peaks\.bed: 30 of its sites lie in gaps"):
            validate_sites(genome, contig, positions)


def test_sites_of_a_genome_with_fewer_chromosomes_are_rejected(tmp_path):
    genome = write_genome(tmp_path / "g.fa", ["ACGT" * 250] * 22)
    for contigs in (range(22), range(3), [*range(7), *range(9, 22)]):
        validate_sites(genome, np.repeat(contigs, 10), 500)
    with pytest.raises(InputError, match="none of 20 to 22"):
        validate_sites(genome, np.repeat(range(19), 10), 500)


def test_a_contig_over_the_limit_is_rejected_before_its_end(tmp_path, monkeypatch):
    fasta = tmp_path / "g.fa"
    fasta.write_text(">big\nACGT\n")
    (tmp_path / "g.fa.fai").write_text("big\t8600000000\t5\t4\t5\n")
    for read, path in ((open_sequence, fasta), (read_contigs, f"{fasta}.fai")):
        with pytest.raises(InputError, match="big is longer than the limit of 4,294,967,295"):
            read(path)
    monkeypatch.setattr("peakdriver.io.contigs.MAX_POSITION", 100)
    monkeypatch.setattr("peakdriver.io.genome._CHUNK_BYTES", 1000)
    fasta.write_text(">big\n" + "ACGT\n" * 1000 + "never read!\n")
    with pytest.raises(InputError, match="longer than the limit"):
        load_genome(fasta)


@pytest.mark.parametrize("pattern", ["*_dm6", r"(\w+_?)+dm6$", "^(?!chr)"])
def test_contig_patterns_match_without_catastrophic_backtracking(pattern):
    names = ["chr1", "chrUn_JTFH01001998v1_decoy_with_a_long_name", "2L_dm6"]
    assert match_contigs(pattern, names, source="spike_in") == [2]
