"""Infer from the calls whether the tumours' callable regions are the declared ones."""

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import Intervals, find_overlaps, merge_intervals
from peakdriver.selection.reference import CodingReference

# A contig with no call, where its genes should have had this many, was not sequenced.
_MIN_EXPECTED_ON_CONTIG = 12
# Fewer coding mutations cannot show which genes were sequenced.
_MIN_CODING_COUNT = 20
# Bases by which a BED file is shifted, to measure its overlap with exons under the null.
_CONTROL_SHIFTS = [sign * 300 * 2**step for sign in (-1, 1) for step in range(5)]


def find_unsequenced_contigs(
    called_contigs: np.ndarray, genes: pd.DataFrame, sizes: np.ndarray, coding_count: int
) -> np.ndarray:
    """Return the contigs that have no calls, although their genes should have many.

    Args:
        called_contigs: The indices of the contigs with any call.
        genes: `CodingReference.genes`.
        sizes: Each gene's callable bases.
        coding_count: The cohort's number of coding mutations.
    """
    is_uncalled = ~genes["contig"].isin(called_contigs).to_numpy()
    size = pd.Series(sizes[is_uncalled]).groupby(genes["contig"].to_numpy()[is_uncalled]).sum()
    expected = size * max(coding_count, 1) / max(sizes[~is_uncalled].sum(), 1)
    # Calls on one contig of a genome leave the rest empty together, even if each is small.
    is_mostly_empty = expected.sum() > _MIN_EXPECTED_ON_CONTIG and size.sum() > sizes.sum() / 2
    return size.index[is_mostly_empty | (expected > _MIN_EXPECTED_ON_CONTIG)].to_numpy()


def validate_no_undeclared_panel(source: str, events: pd.DataFrame, sizes: np.ndarray) -> None:
    """Raise `InputError` if some genes have many calls while most others of their size have none.

    The rate comes from the median mutated gene, less the mutation that made it count, so neither
    drivers nor sparse data raise it.

    Args:
        source: The name of the mutation files, for the error.
        events: `Cohort.events`.
        sizes: Each gene's callable bases.
    """
    counts = np.bincount(events["gene"][events["gene"] >= 0], minlength=len(sizes))
    is_mutated = (counts > 0) & (sizes > 0)
    if counts.sum() < _MIN_CODING_COUNT or not is_mutated.any():
        return
    rate = np.median((counts[is_mutated] - 1) / sizes[is_mutated])
    # Such a gene is empty one time in seven, so 15 of them and over a half is significant.
    expects_calls = rate * sizes >= 2
    unmutated_count = int((expects_calls & ~is_mutated).sum())
    if unmutated_count >= 15 and unmutated_count > expects_calls.sum() / 2:
        raise InputError(
            source,
            f"{unmutated_count:,} of the {expects_calls.sum():,} genes that should each have "
            "several mutations have none, so these calls come from a gene panel or were cut to "
            "some genes",
            "Set the cohort's `covered` to a BED file of what was sequenced, or list its "
            "`panel_genes`",
        )


def validate_regions_build(
    covered: Intervals, reference: CodingReference, *, outside_fraction: float
) -> None:
    """Raise `InputError` if `covered` misses many calls and is unrelated to `reference`'s genes.

    Regions that restrict wider calls either target exons, or cover whole genes.
    `outside_fraction` is the fraction of the calls that lie outside `covered`.
    """
    if outside_fraction < 1 / 3:
        return
    exons = reference.segments
    starts, ends = exons["start"].to_numpy(), exons["end"].to_numpy()

    def count_covered_bases(shift: int) -> np.ndarray:
        low, high = merge_intervals(covered[0] + shift, covered[1] + shift)
        region, exon = find_overlaps(low, high, starts, ends)
        bases = np.minimum(high[region], ends[exon]) - np.maximum(low[region], starts[exon])
        return np.bincount(exons["gene"].to_numpy()[exon], bases, len(reference.genes))

    covered_bases, length = count_covered_bases(0), np.bincount(exons["gene"], ends - starts)
    shifted_totals = [count_covered_bases(shift).sum() for shift in _CONTROL_SHIFTS]
    targets_exons = covered_bases.sum() > max(*shifted_totals, 1.5 * np.median(shifted_totals))
    covers_whole_genes = covered_bases.sum() > 0.8 * length[covered_bases > 0].sum()
    if not (targets_exons or covers_whole_genes):
        raise InputError(
            "covered",
            f"{outside_fraction:.0%} of the calls lie outside it, and its regions do not line up "
            "with the genes' exons, so it seems to be of another genome build",
            "Use the BED file for the build of reference.fasta; if these regions are meant, cut "
            "the calls to them first",
        )
