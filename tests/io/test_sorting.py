import numpy as np
import pytest

from peakdriver.io.alignments import sorting
from peakdriver.io.contigs import contig_of, position_of, to_locus


@pytest.mark.parametrize("jitter", [0, 300, 10**7])
@pytest.mark.parametrize("new_contig", [[0, 1, 2], [2, 0, 1]])
def test_sorting_by_runs_equals_one_sort(jitter, new_contig):
    rng, count, new_contig = np.random.default_rng(1), 8 * sorting._BLOCK_SIZE, np.array(new_contig)
    loci = np.sort(to_locus(rng.integers(3, size=count), rng.integers(10**7, size=count)))
    loci += rng.integers(jitter + 1, size=count)
    codes = rng.integers(1 << 16, size=count).astype(np.uint16)
    expected_loci = to_locus(new_contig[contig_of(loci)], position_of(loci))
    order = np.lexsort((codes, expected_loci))
    expected_codes = codes[order]
    sorting.sort_reads(loci, codes, new_contig)
    assert np.array_equal(loci, expected_loci[order]) and np.array_equal(codes, expected_codes)
