import numpy as np
import pytest

from peakdriver.genomics.intervals import merge_intervals
from peakdriver.io.contigs import contig_of, to_locus
from peakdriver.peaks.fragments.counting import WindowCounter, count_below
from peakdriver.peaks.fragments.outlier_contigs import RegularView


@pytest.mark.parametrize("seed", range(10))
def test_windows_equal_a_count_base_by_base(seed):
    rng = np.random.default_rng(seed)

    def draw_loci(count, contigs):
        return to_locus(rng.choice(contigs, count), rng.integers(0, 400, count))

    centres, starts, loci = (
        np.sort(draw_loci(150, [0, 2])),
        draw_loci(seed, [0, 2]),
        draw_loci(30, [0, 1, 2, 5]),
    )
    ends, offsets = starts + rng.integers(0, 60, seed), [-150, -7, 0, 40]
    masked = {base for start, end in zip(starts, ends, strict=True) for base in range(start, end)}
    counts, widths = WindowCounter(centres, merge_intervals(starts, ends)).count_between(
        loci, offsets
    )
    for column, locus in enumerate(loci):
        contig_centres = centres[contig_of(centres) == contig_of(locus)]
        unmasked = (
            set(range(contig_centres[0], contig_centres[-1] + 1) if len(contig_centres) else [])
            - masked
        )
        for row in range(3):
            window = unmasked & set(range(locus + offsets[row], locus + offsets[row + 1]))
            assert widths[row, column] == len(window)
            assert counts[row, column] == sum(centre in window for centre in contig_centres)
    assert count_below(centres, loci).tolist() == np.searchsorted(centres, loci).tolist()


@pytest.mark.parametrize("outliers", [[], [0], [4, 1, 2], [3, 5], [5, 7]])
def test_the_regular_view_equals_a_filtered_copy(outliers):
    rng = np.random.default_rng(1)
    loci = np.sort(to_locus(rng.choice([0, 1, 2, 4, 5], 200), rng.integers(0, 400, 200)))
    view, expected = RegularView(loci, outliers), loci[~np.isin(contig_of(loci), outliers)]
    assert len(view) == len(expected)
    for positions in (slice(None), slice(1, None, 7), slice(None, -1, 3), slice(30, 900)):
        assert view[positions].tolist() == expected[positions].tolist()
