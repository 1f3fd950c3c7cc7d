"""A sample's fragments, and the statistics of its libraries."""

from dataclasses import dataclass, replace
from typing import Any

import numba
import numpy as np

from peakdriver.genomics.intervals import Intervals
from peakdriver.io.alignments.reads import MAX_FRAGMENT_LENGTH, get_layout, get_tag
from peakdriver.io.contigs import Contigs, contig_of
from peakdriver.io.store.saved import Saved
from peakdriver.io.store.scratch import allocate_array
from peakdriver.peaks.assays.model import DEFAULT_ASSAY, Assay
from peakdriver.peaks.fragments.chunks import CHUNK_SIZE
from peakdriver.peaks.fragments.outlier_contigs import RegularView, split_at_contigs, take_ranges


@numba.njit(cache=True, nogil=True)
def count_layouts(codes: np.ndarray) -> np.ndarray:
    """Return how many of `codes` have each layout: the two strands, and then each insert size."""
    counts = np.zeros(MAX_FRAGMENT_LENGTH + 1, np.int64)
    for code in codes:
        counts[get_layout(code)] += 1
    return counts


@dataclass(frozen=True)
class CrossCorrelation:
    """The strand cross-correlation of one library.

    Attributes:
        fragment_length: In bp; None if the curve has no significant peak.
        nsc: ENCODE's normalised strand coefficient.
        rsc: ENCODE's relative strand coefficient; None without a phantom peak.
        correlation: The curve at shifts of 0, 5, … 995 bp.
    """

    fragment_length: int | None
    nsc: float
    rsc: float | None
    correlation: list[float]


@dataclass(frozen=True)
class LibrarySummary:
    """The statistics of one replicate or control. The field names are keys of qc.json.

    Attributes:
        files: Each lane's `path`, `read_length`, and reads `removed` by each filter.
        read_length: In bp; 0 if unknown.
        reads: The read count, outside outlier contigs as are all counts but `atypical_reads`.
        usable_fragments: The reads that are neither `duplicates` nor `blacklisted`.
        nrf: ENCODE's non-redundant fraction.
        pbc1: ENCODE's first PCR bottlenecking coefficient.
        pbc2: ENCODE's second one.
        atypical_reads: The reads on outlier contigs.
        duplicates: The reads removed as duplicates.
        stacks_kept: Whether the duplicate model keeps pileups in peaks, as for ChIP-exo.
        strands: The strand cross-correlation; None for a control.
        blacklisted: The reads removed by the blacklist.
        assay_contradiction: How the reads contradict a declared assay, if they do.
    """

    files: list[dict[str, Any]]
    read_length: int
    reads: int
    usable_fragments: int
    nrf: float
    pbc1: float
    pbc2: float
    atypical_reads: int
    duplicates: int
    stacks_kept: bool
    strands: CrossCorrelation | None
    blacklisted: int
    assay_contradiction: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the library's entry in qc.json."""
        entry: dict[str, Any] = {}
        for name, value in vars(self).items():
            if name != "strands":
                entry[name] = value
            elif value:
                entry |= vars(value)
        return entry


@dataclass(frozen=True)
class Fragments(Saved):
    """The ChIP's or the control's fragments, sorted by centre.

    Attributes:
        centres: The locus of each fragment's centre (int64).
        codes: Each fragment's layout, with its library's index as the tag (uint16).
        contigs: The contigs that the loci refer to.
        length: The fragment length in bp, to which single reads were extended.
        length_source: "config", "cross-correlation", "pairs" or "fallback".
        libraries: The statistics of each library.
        blacklist: Sorted start and end loci.
        outlier_contigs: The indices of the contigs that are excluded from every estimate.
        assay: The assay of all libraries with which the sample is compared.
    """

    centres: np.ndarray
    codes: np.ndarray
    contigs: Contigs
    length: int
    length_source: str
    libraries: list[LibrarySummary]
    blacklist: Intervals
    outlier_contigs: list[int]
    assay: Assay = DEFAULT_ASSAY

    def __len__(self) -> int:
        return len(self.centres)

    def __getitem__(self, rows: np.ndarray | slice) -> "Fragments":
        """Return the fragments in `rows`, with the `libraries` of the whole sample."""
        return replace(self, centres=self.centres[rows], codes=self.codes[rows])

    @property
    def layouts(self) -> np.ndarray:
        """`PLUS` or `MINUS` for each extended read, and the insert size for each pair."""
        return get_layout(self.codes)

    @property
    def library_numbers(self) -> np.ndarray:
        """Each fragment's index in `libraries`."""
        return get_tag(self.codes)

    @property
    def max_layout(self) -> int:
        """The largest insert size in bp, or at most `MINUS` if there are no pairs."""
        return get_layout(int(self.codes.max(initial=0)))

    @property
    def has_pileups(self) -> bool:
        """Whether an enzyme made the reads' ends, as in ChIP-exo, so that pileups were kept."""
        return any(library.stacks_kept for library in self.libraries)

    @property
    def regular_centres(self) -> RegularView:
        """The centres outside the outlier contigs, without a copy."""
        return RegularView(self.centres, self.outlier_contigs)

    def is_on_regular_contig(self, loci: np.ndarray) -> np.ndarray:
        """Return whether each of `loci` lies outside the outlier contigs."""
        return ~np.isin(contig_of(loci), self.outlier_contigs)

    def drop_outlier_contigs(self) -> "Fragments":
        """Return the fragments outside the outlier contigs."""
        ranges, _ = split_at_contigs(self.centres, self.outlier_contigs)
        centres, codes = take_ranges(self.centres, ranges), take_ranges(self.codes, ranges)
        return replace(self, centres=centres, codes=codes)

    def select_library(self, index: int) -> "Fragments":
        """Return the fragments of element `index` of `libraries`; a copy if there are several."""
        if len(self.libraries) == 1:
            return self
        centres, codes = allocate_array(len(self), np.int64), allocate_array(len(self), np.uint16)
        count = 0
        for first_row in range(0, len(self), CHUNK_SIZE):
            chunk = self[first_row : first_row + CHUNK_SIZE]
            chunk = chunk[np.flatnonzero(chunk.library_numbers == index)]
            rows = slice(count, count := count + len(chunk))
            centres[rows], codes[rows] = chunk.centres, chunk.codes
        return replace(self, centres=centres[:count], codes=codes[:count])

    def count_regular_layouts(self) -> np.ndarray:
        """Return `count_layouts` of the fragments outside the outlier contigs."""
        _, outlier_ranges = split_at_contigs(self.centres, self.outlier_contigs)
        return count_layouts(self.codes) - count_layouts(take_ranges(self.codes, outlier_ranges))
