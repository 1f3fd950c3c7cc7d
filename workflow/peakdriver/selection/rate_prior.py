"""The background of calls without synonymous mutations, from passenger genes' missense ones.

A gene's own rate is then unknown. It keeps the Gamma prior that the passenger genes show, so the
gene test rests on an excess beyond that prior, on recurrent codons and on truncating mutations.
"""

import numpy as np

from peakdriver.selection.classes import INDELS, MISSENSE, TRUNCATING
from peakdriver.stats.count_tests import Count

# α of the gene effect in the screen: the middle of what TCGA's synonymous mutations show.
_SCREEN_SIZE = 6.0
# A gene with an excess of one class at this p is no passenger.
_MIN_PASSENGER_P = 1e-3
# Each round removes weaker drivers; the set is stable after a few.
_ROUND_COUNT = 10


def screen_without_synonymous(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Return a mask of the genes that have no significant excess over the other genes.

    Drivers make up much of a panel's calls, so the rate is refitted without them until it is that
    of the rest.

    Args:
        observed: Mutations, as genes × classes.
        expected: The same without selection, up to a factor for each class.
    """
    is_passenger, size = np.ones(len(observed), bool), np.full(len(observed), _SCREEN_SIZE)
    for _ in range(_ROUND_COUNT):
        for classes in ([MISSENSE], TRUNCATING, INDELS):
            counts, means = observed[:, classes].sum(axis=1), expected[:, classes].sum(axis=1)
            rate = (counts[is_passenger].sum() + 0.5) / (means[is_passenger].sum() + 1e-9)
            p = Count(counts, rate * means, size).compute_upper_tail()
            is_passenger &= p > _MIN_PASSENGER_P
    return is_passenger
