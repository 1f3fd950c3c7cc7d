from itertools import product

import numpy as np
import pytest

from peakdriver.peaks.regions.segments import find_segments, mark_segments


@pytest.mark.parametrize("seed", range(8))
def test_the_segments_are_the_best_of_every_possible_path(seed):
    scores, penalty = np.random.default_rng(seed).normal(0, 2, 11), 1.5
    paths = np.array(list(product([0, 1], repeat=len(scores))))
    runs = (np.diff(paths, prepend=0) == 1).sum(axis=1)
    best = paths[np.argmax(paths @ scores - penalty * runs)]
    assert mark_segments(len(scores), *find_segments(scores, penalty)).tolist() == best.tolist()
