"""Recognise panels among exomes, exomes among genomes, or a capture kit that lacks many genes.

Tumours that were sequenced more narrowly than the others have their mutations in fewer genomic
bins than expected for their number.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
from scipy.special import betaln, gammainc

from peakdriver.errors import InputError
from peakdriver.selection.cohort import Cohort

# About the span of a gene, in base pairs.
_BIN_WIDTH = 20_000
# More mutations than this say nothing new of a tumour, and would cost time.
_MAX_MUTATIONS_PER_TUMOUR = 1000
# The most mutated bins hold the drivers, which dominate low-burden tumours on any platform.
_MAX_DRIVER_BIN_COUNT = 30
# A bin with fewer mutations is no evident driver.
_MIN_DRIVER_BIN_MUTATIONS = 5
# Tissues and signatures make two groups' log rates in a bin differ with up to this variance.
_NATURAL_VARIANCE = 0.3
# Low, since many groups are tested.
_MAX_P = 1e-6
# Exomes differ harmlessly in how far beyond the exons they report. So mutations outside genes are
# evidence only against a group with as small a fraction of them as a panel has.
_MAX_PANEL_FRACTION = 0.1
# A smaller group changes no result.
_MIN_GROUP_SIZE = 4


def group_low_burden_tumours(burden: np.ndarray) -> dict[str, np.ndarray]:
    """Return masks of nested groups with the lowest `burden`, where panel tumours would be."""
    rank, groups = np.argsort(np.argsort(burden, kind="stable")), {}
    size = len(burden) * 0.75
    while size >= _MIN_GROUP_SIZE:
        groups[f"the {int(size):,} least mutated tumours"] = rank < int(size)
        size /= 1.5
    return groups


def validate_equal_coverage(
    source: str, cohort: Cohort, groups: Mapping[str, np.ndarray], *, max_coverage: float = 1.0
) -> None:
    """Raise `InputError`, naming `source`, if a group of `cohort` has narrower coverage.

    `groups` has a mask over the tumours for each description, such as "the tumours from site A".
    Only a group that occupies less than `max_coverage` times the expected bins is rejected.
    """
    in_genes = _bin_mutations_by_panel(cohort, cohort.events["gene"].to_numpy() >= 0)
    anywhere = _bin_mutations_by_panel(cohort, cohort.events["first"].to_numpy())
    views = [(*binned, 1.0) for binned in in_genes] + [
        (*binned, _MAX_PANEL_FRACTION) for binned in anywhere
    ]
    for tumour, bin_index, max_fraction in views:
        total = np.bincount(bin_index)
        for description, members in groups.items():
            group_bins = bin_index[members[tumour]]
            occupied_count = np.count_nonzero(np.bincount(group_bins))
            if not 0 < len(group_bins) < max_fraction * len(bin_index):
                continue
            expected, variance = _compute_expected_occupancy(
                total, len(group_bins) / len(bin_index)
            )
            # The shortfall is a count of coincidences, and as skewed as a Poisson count.
            if occupied_count < max_coverage * expected and (
                gammainc(variance + expected - occupied_count, variance) < _MAX_P
            ):
                raise InputError(
                    source,
                    f"the {len(group_bins):,} mutations of {description} lie in "
                    f"{occupied_count:,} bins of the genome, where the other tumours' would "
                    f"occupy {expected:,.0f}, so their coverage is narrower, as with a panel "
                    "among exomes or exomes among genomes",
                    "Map a phenotype column's values to BED files under `covered`, or set "
                    "`covered` to what all tumours share",
                )


def _bin_mutations_by_panel(
    cohort: Cohort, mask: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield, for each declared panel, the tumour and bin of its independent mutations."""
    tumour, locus = (cohort.events[name].to_numpy()[mask] for name in ("tumour", "locus"))
    stride = (1 + np.bincount(tumour) // _MAX_MUTATIONS_PER_TUMOUR)[tumour]
    rows = np.arange(len(tumour)) % stride == 0
    table = pd.DataFrame({"tumour": tumour[rows], "locus": locus[rows]}).drop_duplicates("locus")
    table = table.assign(bin=table["locus"] // _BIN_WIDTH).drop_duplicates(["tumour", "bin"])
    panel = cohort.coverage.panel if cohort.coverage else np.zeros(len(cohort.tumours), int)
    for _, panel_table in table.groupby(panel[table["tumour"]]):
        bin_index, _ = pd.factorize(panel_table["bin"])
        total = np.bincount(bin_index)
        top_bins = np.argsort(-total, kind="stable")[: min(_MAX_DRIVER_BIN_COUNT, len(total) // 10)]
        is_passenger = ~np.isin(bin_index, top_bins[total[top_bins] >= _MIN_DRIVER_BIN_MUTATIONS])
        yield panel_table["tumour"].to_numpy()[is_passenger], bin_index[is_passenger]


def _compute_expected_occupancy(total: np.ndarray, fraction: float) -> tuple[float, float]:
    """Return the mean and variance of the bins occupied by a `fraction` of the mutations.

    `total` is each bin's mutations, of which the group's are beta-binomial. The variance is
    that which is left once the group's number of mutations is known.
    """
    total, bin_counts = np.unique(total[total > 0], return_counts=True)
    size = 1 / (_NATURAL_VARIANCE * fraction * (1 - fraction))
    alpha, beta = fraction * size, (1 - fraction) * size
    empty_probability = np.exp(betaln(alpha, beta + total) - betaln(alpha, beta))
    count_variance = bin_counts @ (total * fraction * (1 - fraction) * (size + total) / (size + 1))
    covariance = bin_counts @ (total * fraction * empty_probability)
    variance = (
        bin_counts @ (empty_probability * (1 - empty_probability)) - covariance**2 / count_variance
    )
    return bin_counts @ (1 - empty_probability), max(variance, 0.1)
