"""One library's reads, and which of them are kept as fragments."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import Intervals
from peakdriver.io.alignments.reads import MIN_FRAGMENT_LENGTH, LociAndCodes, Reads, get_layout
from peakdriver.io.store.scratch import allocate_array
from peakdriver.peaks.assays.evidence import summarise_reads
from peakdriver.peaks.assays.inference import find_contradiction
from peakdriver.peaks.assays.model import CHIP_EXO, Assay
from peakdriver.peaks.fragments.duplicates import Complexity, reduce_to_read1, select_molecules
from peakdriver.peaks.fragments.length import cross_correlate
from peakdriver.peaks.fragments.model import CrossCorrelation, LibrarySummary, count_layouts
from peakdriver.peaks.fragments.outlier_contigs import split_at_contigs, take_ranges
from peakdriver.peaks.fragments.pileups import mark_reads_in_peaks, select_pileup_molecules
from peakdriver.peaks.fragments.shared_reads import (
    estimate_shared_fraction,
    find_shared_reads,
    is_subset,
)

# If two libraries share more than this fraction of their reads, the copies are removed.
MIN_SHARED_FRACTION = 0.05
# If they share more than this, they are not independent replicates.
MAX_SHARED_FRACTION = 0.6


def _deduplicate_reads(
    loci: np.ndarray, codes: np.ndarray, assay: Assay, duplicates: str
) -> tuple[np.ndarray, Complexity]:
    """Return a mask of the reads that the `assay`'s duplicate model keeps, and the complexity."""
    rows = None
    if assay.linear_amplification and _has_pairs(codes):
        loci, codes, rows = reduce_to_read1(loci, codes)
    is_paired = _has_pairs(codes)
    is_selected, complexity = select_molecules(
        loci, codes, duplicates, has_end_preference=assay.has_pileups and is_paired
    )
    if assay.has_pileups and duplicates == "auto" and not is_paired:
        is_selected |= select_pileup_molecules(loci, codes)
    if rows is not None:
        is_selected[rows] = is_selected.copy()
    return is_selected, complexity


def _has_pairs(codes: np.ndarray) -> bool:
    return get_layout(int(codes.max())) >= MIN_FRAGMENT_LENGTH


class FilteredLibrary:
    """One replicate's or control's reads, with the mask `is_kept` of those that pass the filters.

    Args:
        lanes: The library's files.
        reads: Their pooled, sorted loci and codes.
        outlier_contigs: The indices of the contigs that are excluded from estimates.
        assay: Selects the duplicate model.
        duplicates: The `duplicates` setting.
        is_chip: False for a control library, whose reads cannot contradict the assay.
    """

    def __init__(
        self,
        lanes: Sequence[Reads],
        reads: LociAndCodes,
        *,
        outlier_contigs: list[int],
        assay: Assay,
        duplicates: str,
        is_chip: bool,
    ) -> None:
        if assay.name == CHIP_EXO and _has_pairs(reads[1]):
            # The exonuclease trims only the end of read 1.
            reads = reduce_to_read1(*reads)[:2]
        self.lanes, (self.loci, self.codes) = lanes, reads
        self.assay, self._duplicates = assay, duplicates
        self._contradiction = None
        if is_chip and assay.source == "declared":
            self._contradiction = find_contradiction(list(map(summarise_reads, lanes)), assay)
        self.read_length = max(lanes, key=len).read_length
        self._regular_ranges, self._outlier_ranges = split_at_contigs(self.loci, outlier_contigs)
        self.regular_reads = self._take_reads(self._regular_ranges)
        self.layout_counts = count_layouts(self.regular_reads[1])
        self.is_kept = allocate_array(len(self.loci), bool)
        self.strands: CrossCorrelation | None = None
        self._blacklisted_count = 0

    def _take_reads(self, ranges: Sequence[slice]) -> LociAndCodes:
        return take_ranges(self.loci, ranges), take_ranges(self.codes, ranges)

    def remove_duplicates(self) -> None:
        """Fill `is_kept`. Outlier contigs get a duplicate model of their own."""
        self._complexity = self._select_molecules(self.regular_reads, self._regular_ranges)
        if self._outlier_ranges:
            self._select_molecules(self._take_reads(self._outlier_ranges), self._outlier_ranges)

    def _select_molecules(self, reads: LociAndCodes, ranges: Sequence[slice]) -> Complexity:
        is_selected, complexity = _deduplicate_reads(*reads, self.assay, self._duplicates)
        for rows in ranges:
            self.is_kept[rows], is_selected = np.split(is_selected, [rows.stop - rows.start])
        return complexity

    def correlate_strands(self, *, has_control: bool) -> None:
        """Fill `strands`, for a sample that `has_control` or not, from all regular reads."""
        self.strands = cross_correlate(
            *self.regular_reads,
            self.read_length,
            has_control=has_control,
            is_exo=self.assay.name == CHIP_EXO,
        )

    def drop_shared_reads(self, library: "FilteredLibrary") -> None:
        """Drop the reads that `library` also has, unless they may be independent molecules."""
        rows = find_shared_reads((self.loci, self.codes), (library.loci, library.codes))
        if self.assay.has_pileups:
            rows = rows[~mark_reads_in_peaks(self.loci, self.codes)[rows]]
        self.is_kept[rows] = False

    def count_kept(self) -> int:
        """Return the number of kept reads, on all contigs."""
        return int(np.count_nonzero(self.is_kept))

    def _count_usable(self) -> int:
        return sum(int(np.count_nonzero(self.is_kept[rows])) for rows in self._regular_ranges)

    def drop_blacklisted(self, blacklist: Intervals) -> None:
        """Drop the reads whose locus lies in the `blacklist` intervals."""
        usable_count = self._count_usable()
        for first_row, end_row in np.searchsorted(self.loci, blacklist).T.tolist():
            self.is_kept[first_row:end_row] = False
        self._blacklisted_count = usable_count - self._count_usable()

    def summarise(self) -> LibrarySummary:
        """Return the library's statistics. Raises `InputError` if no read is usable."""
        reads, usable = int(self.layout_counts.sum()), self._count_usable()
        duplicates = reads - usable - self._blacklisted_count
        if not usable:
            raise InputError(
                self.lanes[0].path,
                f"no read is left after removing {duplicates:,} duplicates and "
                f"{self._blacklisted_count:,} blacklisted",
                "Check reference.blacklist and peaks.duplicates",
            )
        return LibrarySummary(
            files=[
                {"path": lane.path, "removed": lane.removed, "read_length": lane.read_length}
                for lane in self.lanes
            ],
            read_length=self.read_length,
            reads=reads,
            usable_fragments=usable,
            **self._complexity._asdict(),
            atypical_reads=len(self.loci) - reads,
            duplicates=duplicates,
            stacks_kept=self.assay.has_pileups and self._duplicates == "auto",
            strands=self.strands,
            blacklisted=self._blacklisted_count,
            assay_contradiction=self._contradiction,
        )


def count_shared_reads_once(libraries: Sequence[FilteredLibrary], duplicates: str) -> None:
    """Drop the reads that an earlier one of `libraries` has, unless `duplicates` is "keep".

    Raises:
        InputError: The shared reads are most of a library.
    """
    if len(libraries) < 2:
        return
    reads = {library: library.regular_reads for library in libraries}
    for earlier_library, later_library in combinations(libraries, 2):
        fraction = max(
            estimate_shared_fraction(reads[earlier_library], reads[later_library]),
            estimate_shared_fraction(reads[later_library], reads[earlier_library]),
        )
        # Independent libraries share enzymatic pileups, but not their sizes.
        is_copy = fraction > MAX_SHARED_FRACTION
        if is_copy and earlier_library.assay.has_pileups:
            is_copy = is_subset(reads[earlier_library], reads[later_library]) or is_subset(
                reads[later_library], reads[earlier_library]
            )
        if is_copy:
            raise InputError(
                later_library.lanes[0].path,
                f"it and {earlier_library.lanes[0].path} share {fraction:.0%} of the reads of one "
                "of them, so they are not independent libraries",
                "Remove a copied or merged file, and list runs of one library as its lanes",
            )
        if fraction > MIN_SHARED_FRACTION and duplicates != "keep":
            later_library.drop_shared_reads(earlier_library)
