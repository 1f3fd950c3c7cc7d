"""The compared samples on one set of contigs, one at a time or pooled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os.path import normpath

import numpy as np

from peakdriver.io.alignments.reads import MINUS, PLUS, encode_layout, get_layout
from peakdriver.io.alignments.sorting import merge_contigs, sort_reads
from peakdriver.io.contig_patterns import find_spike_in
from peakdriver.io.contigs import contig_of
from peakdriver.io.text import PathLike
from peakdriver.peaks.fragments.build import CHUNK_SIZE, align_sample_contigs
from peakdriver.peaks.fragments.model import Fragments, LibrarySummary
from peakdriver.peaks.fragments.outlier_contigs import find_contig_offsets


@dataclass(frozen=True)
class Sample:
    """A chip sample, or one library of a study.

    Its fragments are loaded on each use, so that only one sample's are in memory at a time.
    """

    name: str
    load_chip: Callable[[], Fragments]
    load_control: Callable[[], Fragments]

    @classmethod
    def from_files(cls, name: str, chip: PathLike, control: PathLike) -> "Sample":
        """Return the sample `name`, whose fragments were saved to `chip` and `control`."""
        return cls(name, partial(Fragments.load, chip), partial(Fragments.load, control))

    @classmethod
    def from_fragments(cls, name: str, chip: Fragments, control: Fragments) -> "Sample":
        """Return the sample `name`, whose `chip` and `control` fragments are in memory."""
        return cls(name, lambda: chip, lambda: control)


def list_library_paths(fragments: Fragments) -> list[str]:
    """Return the first file of each library in `fragments`, which identifies it."""
    return [normpath(library.files[0]["path"]) for library in fragments.libraries]


@dataclass(frozen=True)
class SharedGenome:
    """What the compared samples have in common.

    Attributes:
        template: No fragments, but the merged contigs, the mean fragment length and the assay.
        spike_in: The indices of the spike-in's contigs.
        outlier_contigs: Those of any sample, and the spike-in's.
    """

    template: Fragments
    spike_in: list[int]
    outlier_contigs: list[int]

    def align(self, fragments: Fragments) -> Fragments:
        """Return a sample's `fragments`, renumbered to the merged contigs."""
        if fragments.contigs != self.template.contigs:
            fragments = align_sample_contigs([self.template, fragments])[1]
        return replace(fragments, outlier_contigs=self.outlier_contigs)

    def pool_fragments(
        self, loaders: Sequence[Callable[[], Fragments]], *, stride: int, outliers: bool
    ) -> Fragments:
        """Pool samples into one library, without the spike-in. A shared library counts once.

        Args:
            loaders: Each returns one sample's fragments.
            stride: One in this many of each sample's fragments is pooled.
            outliers: Whether to pool the outlier contigs or the others. Pooling the two apart
                spares every estimate a copy of the regular contigs.

        Returns:
            The sorted fragments, with single reads extended to the mean fragment length.
        """
        contig_indexes = np.arange(len(self.template.contigs))
        is_pooled = np.isin(contig_indexes, self.outlier_contigs) == outliers
        is_pooled[self.spike_in] = False
        if not is_pooled.any():
            return self.template
        # Pages that are never written take no memory.
        capacity = sum(len(load()[::stride]) for load in loaders)
        centres, codes, count = np.empty(capacity, np.int64), np.empty(capacity, np.uint16), 0
        pooled_paths: set[str] = set()
        libraries: list[LibrarySummary] = []
        blacklist = self.template.blacklist
        for load in loaders:
            sample = self.align(load())[::stride]
            paths = list_library_paths(sample)
            is_new = np.array([path not in pooled_paths for path in paths], bool)
            for first_row in range(0, len(sample) if is_new.any() else 0, CHUNK_SIZE):
                chunk = sample[first_row : first_row + CHUNK_SIZE]
                chunk = chunk[is_pooled[contig_of(chunk.centres)] & is_new[chunk.library_numbers]]
                rows = slice(count, count := count + len(chunk))
                centres[rows] = self._shift_centres(chunk)
                codes[rows] = encode_layout(chunk.layouts, 0)
            pooled_paths.update(paths)
            libraries, blacklist = libraries or sample.libraries[:1], sample.blacklist
            # Release this sample's pages before the next one is loaded.
            sample = chunk = self.template
        sort_reads(centres[:count], codes[:count], contig_indexes)
        return replace(
            self.template,
            centres=centres[:count],
            codes=codes[:count],
            libraries=libraries,
            blacklist=blacklist,
        )

    def _shift_centres(self, fragments: Fragments) -> np.ndarray:
        """Return the centres that single reads have when extended to the mean length."""
        length, layouts = self.template.length, get_layout(fragments.codes)
        plus_shift = length // 2 - fragments.length // 2
        minus_shift = plus_shift - (length - fragments.length)
        return fragments.centres + np.select(
            [layouts == PLUS, layouts == MINUS], [plus_shift, minus_shift]
        )


def _choose_outlier_contigs(chips: Sequence[Fragments], indexes: Sequence[np.ndarray]) -> list[int]:
    """Return the union of the outlier contigs, or the first sample's if it holds most reads."""
    outliers = [index[chip.outlier_contigs] for chip, index in zip(chips, indexes, strict=True)]
    union, first_chip = np.concatenate(outliers), chips[0]
    sizes = np.diff(find_contig_offsets(first_chip.centres, len(first_chip.contigs)))
    sizes[first_chip.outlier_contigs] = 0
    is_majority = sizes[np.isin(indexes[0], union)].sum() > sizes.sum() / 2
    return (outliers[0] if is_majority else union).tolist()


def merge_genomes(samples: Sequence[Sample], spike_in: str | None) -> SharedGenome:
    """Return the shared genome of `samples`. `spike_in` is a pattern of contig names."""
    chips = [sample.load_chip() for sample in samples]
    sources = [list_library_paths(chip)[0] for chip in chips]
    contigs, indexes = merge_contigs([chip.contigs for chip in chips], sources)
    spike_in_contigs = find_spike_in(spike_in, contigs.names) if spike_in else []
    no_loci = np.zeros(0, np.int64)
    template = replace(
        chips[0],
        centres=no_loci,
        codes=no_loci.astype(np.uint16),
        contigs=contigs,
        length=round(np.average([chip.length for chip in chips], weights=list(map(len, chips)))),
        blacklist=(no_loci, no_loci),
        outlier_contigs=[],
    )
    outlier_contigs = sorted({*_choose_outlier_contigs(chips, indexes), *spike_in_contigs})
    return SharedGenome(template, spike_in_contigs, outlier_contigs)
