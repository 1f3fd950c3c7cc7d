"""A sample's bigWig tracks: raw coverage, counts per million, and fold enrichment."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from peakdriver.io.bigwig import write_bigwig
from peakdriver.io.contigs import contig_of
from peakdriver.io.text import PathLike
from peakdriver.peaks.fragments.coverage import iterate_coverage
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.islands.background import BackgroundModel, RegionBackground
from peakdriver.peaks.regions.domains import build_domain_background
from peakdriver.peaks.regions.peak_type import DOMAINS

Runs = tuple[np.ndarray, np.ndarray, np.ndarray]
# The background changes slowly, so it is measured once for this many runs of coverage.
RUNS_PER_RATE = 64


def iterate_gapless_coverage(chip: Fragments) -> Iterator[Runs]:
    """Yield `chip`'s coverage with zeros in its gaps, since browsers' means skip missing bases."""
    last_end = None
    for starts, ends, depths in iterate_coverage(chip):
        if not len(starts):
            continue
        previous_ends = np.append(starts[0] if last_end is None else last_end, ends[:-1])
        gaps = np.flatnonzero(
            (previous_ends < starts) & (contig_of(previous_ends) == contig_of(starts))
        )
        last_end = ends[-1]
        yield (
            np.insert(starts, gaps, previous_ends[gaps]),
            np.insert(ends, gaps, starts[gaps]),
            np.insert(depths, gaps, 0),
        )


@dataclass(frozen=True)
class Tracks:
    """The inputs of the tracks: `chip` and `control` fragments, `background` and `peak_type`."""

    chip: Fragments
    control: Fragments
    background: BackgroundModel
    peak_type: str

    def iterate_cpm(self) -> Iterator[Runs]:
        """Yield start loci, end loci and coverage per million fragments outside outlier contigs."""
        scale = 1e6 / sum(library.usable_fragments for library in self.chip.libraries)
        for starts, ends, depths in iterate_gapless_coverage(self.chip):
            yield starts, ends, depths * scale

    def _build_background(self) -> Callable[[np.ndarray], np.ndarray]:
        if self.peak_type == DOMAINS:
            return build_domain_background(self.chip, self.control, self.background)
        background = RegionBackground(self.background, self.chip, self.control)
        return lambda loci: background.get_rate(loci).mean

    def iterate_enrichment(self) -> Iterator[Runs]:
        """Yield start loci, end loci and coverage as a multiple of the background's."""
        get_rates = self._build_background()
        for starts, ends, depths in iterate_gapless_coverage(self.chip):
            is_measured = np.diff(contig_of(starts), prepend=-1) != 0
            is_measured[::RUNS_PER_RATE] = True
            rates = get_rates(starts[is_measured])[np.cumsum(is_measured) - 1]
            yield starts, ends, depths / (rates * self.chip.length)

    def write(self, directory: PathLike, *, threads: int = 1) -> None:
        """Write coverage.bw, cpm.bw and enrichment.bw into `directory`, using `threads` threads."""
        tracks = {
            "enrichment.bw": self.iterate_enrichment(),
            "cpm.bw": self.iterate_cpm(),
            "coverage.bw": iterate_coverage(self.chip),
        }

        def write_track(name: str) -> None:
            write_bigwig(tracks[name], self.chip.contigs, Path(directory, name))

        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(write_track, tracks))
