import numpy as np
import pysam
import pytest

from peakdriver.io.contigs import to_locus
from peakdriver.io.genome import load_genome
from peakdriver.io.indexed_fasta import IndexedFasta, open_sequence


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("lengths", [(9000, 50, 3, 7000), (300,), (1024, 1024)])
def test_gc_content_equals_that_of_the_packed_genome(tmp_path, lengths, newline):
    rng, lines = np.random.default_rng(1), []
    for contig, length in enumerate(lengths):
        bases = rng.choice(list("ACGTacgt"), length)
        bases[640:700] = bases[5000:5001] = "N"
        lines += [f">c{contig}", *("".join(bases[i : i + 60]) for i in range(0, length, 60))]
    fasta = tmp_path / "genome.fa"
    fasta.write_bytes(newline.join([*lines, ""]).encode())
    pysam.faidx(str(fasta))
    indexed, packed = open_sequence(fasta), load_genome(fasta)
    assert isinstance(indexed, IndexedFasta)
    loci = to_locus(rng.integers(-1, 5, 5000), rng.integers(-20, max(lengths) + 20, 5000))
    for bins in (1, 3, 19):
        actual, expected = (one.get_gc_fraction(loci, bins=bins) for one in (indexed, packed))
        np.testing.assert_array_equal(actual, expected)
    assert np.isfinite(indexed.get_gc_fraction(loci, bins=1)).any()
