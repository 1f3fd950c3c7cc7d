"""Pool, filter and extend a sample's reads into fragments."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numba
import numpy as np

from peakdriver.genomics.intervals import Intervals
from peakdriver.io.alignments.coordinate_shift import Library, validate_no_coordinate_shift
from peakdriver.io.alignments.reads import (
    MAX_FRAGMENT_LENGTH,
    MIN_FRAGMENT_LENGTH,
    MINUS,
    LociAndCodes,
    Reads,
    encode_layout,
    get_layout,
    get_tag,
)
from peakdriver.io.alignments.sorting import merge_contigs, sort_reads
from peakdriver.io.contigs import Contigs, contig_of, position_of, to_locus
from peakdriver.io.store.scratch import allocate_array, concatenate_arrays
from peakdriver.peaks.assays.evidence import summarise_reads
from peakdriver.peaks.assays.inference import resolve_assay
from peakdriver.peaks.assays.model import CHIP_EXO, Assay
from peakdriver.peaks.fragments.length import FALLBACK_FOOTPRINT, FALLBACK_LENGTH
from peakdriver.peaks.fragments.library import FilteredLibrary, count_shared_reads_once
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.fragments.outlier_contigs import find_outlier_contigs

# In bp: the minimum of the `fragment_length` setting.
MIN_ESTIMATED_LENGTH = 20
# Loci are renumbered this many at a time, to bound the memory.
CHUNK_SIZE = 1 << 20


def _pool_lanes(
    lanes: Sequence[LociAndCodes], indexes: Sequence[np.ndarray], contigs: Contigs
) -> LociAndCodes:
    """Return `lanes` as one sorted set. A lane's contig i becomes element i of its `indexes`."""
    if len(lanes) == 1 and np.array_equal(indexes[0], np.arange(len(indexes[0]))):
        return lanes[0]
    loci, codes = map(concatenate_arrays, zip(*lanes, strict=True))
    offset = 0
    for (lane, _), index in zip(lanes, indexes, strict=True):
        shifts = to_locus(index - np.arange(len(index)), 0)
        for first_row in range(offset, offset + len(lane), CHUNK_SIZE):
            chunk = loci[first_row : min(first_row + CHUNK_SIZE, offset + len(lane))]
            chunk += shifts[contig_of(chunk)]
        offset += len(lane)
    sort_reads(loci, codes, np.arange(len(contigs)))
    return loci, codes


@numba.njit(cache=True, nogil=True)
def _write_centres(
    reads: LociAndCodes, is_kept: np.ndarray, length: int, library: int, output: LociAndCodes
) -> None:
    (loci, codes), (centres, new_codes) = reads, output
    count = 0
    for i in range(len(loci)):
        if is_kept[i]:
            layout = get_layout(codes[i])
            start = loci[i] - (length - 1) if layout == MINUS else loci[i]
            centres[count] = start + (layout if layout >= MIN_FRAGMENT_LENGTH else length) // 2
            new_codes[count] = encode_layout(layout, get_tag(library))
            count += 1


def _extend_reads(
    libraries: Sequence[FilteredLibrary], contigs: Contigs, length: int, overwrite: bool
) -> LociAndCodes:
    """Return the sorted centres and codes of the fragments of the kept reads."""
    counts = [library.count_kept() for library in libraries]
    total = sum(counts)
    if overwrite and len(libraries) == 1:
        centres, codes = libraries[0].loci[:total], libraries[0].codes[:total]
    else:
        centres, codes = allocate_array(total, np.int64), allocate_array(total, np.uint16)
    for library_index, library in enumerate(libraries):
        offset = sum(counts[:library_index])
        output = centres[offset:], codes[offset:]
        _write_centres(
            (library.loci, library.codes), library.is_kept, length, library_index, output
        )
    sort_reads(centres, codes, np.arange(len(contigs)))
    return centres, codes


def _choose_length(
    libraries: Sequence[FilteredLibrary], setting: int | str, assay: Assay
) -> tuple[int, str]:
    """Return the length in bp for single reads, or else the mean insert size, and its source."""
    if setting != "auto":
        return int(setting), "config"
    lengths, weights = [], []
    for library in libraries:
        single_reads = library.layout_counts[:MIN_FRAGMENT_LENGTH].sum()
        if single_reads and library.strands and library.strands.fragment_length:
            lengths.append(library.strands.fragment_length)
            weights.append(single_reads)
    if lengths:
        return round(np.average(lengths, weights=weights)), "cross-correlation"
    pairs = np.sum([library.layout_counts for library in libraries], axis=0)[MIN_FRAGMENT_LENGTH:]
    if pairs.any():
        mean = np.average(np.arange(MIN_FRAGMENT_LENGTH, MAX_FRAGMENT_LENGTH + 1), weights=pairs)
        return max(MIN_ESTIMATED_LENGTH, round(mean)), "pairs"
    return FALLBACK_FOOTPRINT if assay.name == CHIP_EXO else FALLBACK_LENGTH, "fallback"


def make_fragments(
    replicates: Sequence[Sequence[Reads]],
    controls: Sequence[Reads] = (),
    *,
    assay: Assay | str = "auto",
    target: str | None = None,
    fragment_length: int | str = "auto",
    duplicates: str = "auto",
    blacklist: Callable[[Contigs], Intervals] | None = None,
    reference: Contigs | None = None,
    overwrite: bool = False,
    threads: int = 1,
) -> tuple[Fragments, Fragments]:
    """Remove duplicates and blacklisted reads, and extend the rest to fragments.

    Args:
        replicates: The reads of each lane of each replicate.
        controls: The reads of each control library.
        assay: The `assay` setting, or the assay resolved jointly with other samples.
        target: The `target` setting, used if `assay` is a string.
        fragment_length: The setting: "auto", or bp.
        duplicates: The setting: "auto", "keep" or "remove".
        blacklist: Returns the blacklisted intervals as loci on the sample's contigs.
        reference: The genome's contigs, against which the reads' build is checked.
        overwrite: Whether to reuse the reads' arrays, which halves the memory.
        threads: The number of threads.

    Returns:
        The ChIP's and the control's fragments, on one set of contigs. The latter may be empty.

    Raises:
        InputError: The builds differ, two libraries are copies, or a library has no usable read.
    """
    groups = [*replicates, *([control] for control in controls)]
    files = [lane for lanes in groups for lane in lanes]
    if reference is not None:
        for reads in files:
            reads.validate_build(reference, source="reference.fasta")
    contigs, indexes = merge_contigs([f.contigs for f in files], [f.path for f in files])
    validate_no_coordinate_shift([Library(f.loci, f.contigs, f.path) for f in files])
    starts, ends = blacklist(contigs) if blacklist else np.zeros((2, 0), np.int64)

    if isinstance(assay, str):
        evidence = list(map(summarise_reads, files))
        lane_count = len(files) - len(controls)
        assay = resolve_assay(
            evidence[:lane_count], evidence[lane_count:], assay=assay, target=target
        )

    def pool_lanes(library_index: int) -> LociAndCodes:
        lanes, first_row = groups[library_index], sum(map(len, groups[:library_index]))
        arrays = [(lane.loci, lane.codes) for lane in lanes]
        return _pool_lanes(arrays, indexes[first_row : first_row + len(lanes)], contigs)

    def filter_library(library_index: int) -> FilteredLibrary:
        is_chip = library_index < len(replicates)
        return FilteredLibrary(
            groups[library_index],
            pooled[library_index],
            outlier_contigs=outlier_contigs,
            assay=assay,
            duplicates=duplicates,
            is_chip=is_chip,
        )

    def build_fragments(role_libraries: list[FilteredLibrary]) -> Fragments:
        count_shared_reads_once(role_libraries, duplicates)
        for library in role_libraries:
            library.drop_blacklisted((starts, ends))
        summaries = [library.summarise() for library in role_libraries]
        centres, codes = _extend_reads(role_libraries, contigs, length, overwrite)
        blacklisted = np.sort(starts), np.sort(ends)
        return Fragments(
            centres, codes, contigs, length, source, summaries, blacklisted, outlier_contigs, assay
        )

    with ThreadPoolExecutor(threads) as pool:
        pooled = list(pool.map(pool_lanes, range(len(groups))))
        outlier_contigs = find_outlier_contigs(
            [loci for loci, _ in pooled],
            [lanes[0].path for lanes in groups],
            contigs,
            replicate_count=len(replicates),
        )
        libraries = list(pool.map(filter_library, range(len(groups))))
        roles = libraries[: len(replicates)], libraries[len(replicates) :]
        tasks = [
            pool.submit(library.correlate_strands, has_control=bool(controls))
            for library in roles[0]
        ]
        for task in tasks + [pool.submit(library.remove_duplicates) for library in libraries]:
            task.result()
        length, source = _choose_length(roles[0], fragment_length, assay)
        chip, control = pool.map(build_fragments, roles)
    return chip, control


def align_sample_contigs(samples: Sequence[Fragments]) -> list[Fragments]:
    """Return `samples` on one numbering of contigs, with the first sample's contig names.

    Raises:
        InputError: The samples were aligned to different genome builds.
    """
    sources = [f.libraries[0].files[0]["path"] if f.libraries else "no control" for f in samples]
    contigs, indexes = merge_contigs([sample.contigs for sample in samples], sources)
    named_samples = zip(samples, sources, strict=True)
    validate_no_coordinate_shift(
        [
            Library(sample.centres, sample.contigs, source)
            for sample, source in named_samples
            if len(sample)
        ]
    )
    aligned_samples = []
    for sample, index in zip(samples, indexes, strict=True):
        centres, codes = _pool_lanes([(sample.centres, sample.codes)], [index], contigs)
        starts, ends = (
            np.sort(to_locus(index[contig_of(edges)], position_of(edges)))
            for edges in sample.blacklist
        )
        renumbered = replace(sample, centres=centres, codes=codes, contigs=contigs)
        aligned_samples.append(
            replace(
                renumbered,
                blacklist=(starts, ends),
                outlier_contigs=index[sample.outlier_contigs].tolist(),
            )
        )
    return aligned_samples
