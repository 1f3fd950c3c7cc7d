"""Libraries whose protocol differs from a standard one in one technical respect."""

from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import Intervals
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.genome import Genome, load_genome
from peakdriver.simulate.genome import SimulatedGenome
from peakdriver.simulate.reads import Library

GENOME_LENGTH = 6_000_000
SPIKE_IN_CONTIG = "spike_1"
_SPIKE_IN_LENGTH = 500_000
# No fragment is drawn within this many bp of a contig's end.
_END_MARGIN = 2000
_BACKGROUND_FRAGMENTS = 48_000
_SPIKE_IN_FRAGMENTS = 3000
# In bp. The background's rate varies at the first scale, and copy number at the second.
_RATE_BIN = 1000
_SEGMENT_LENGTH = 400_000
# Coefficients of variation between replicates: of a peak, and of IP efficiency.
_BIOLOGICAL_CV = 0.15
_EFFICIENCY_CV = 0.12
_MEAN_GC = 0.44
# Fragments are drawn this many times too densely, and thinned by their GC content.
_GC_OVERSAMPLING = 4
# In bp: no fragment of a site ends this close to it.
_FOOTPRINT_RADIUS = 12


@dataclass(frozen=True)
class Protocol:
    """How a library was made. The defaults are the standard protocol.

    Attributes:
        depth: A factor of the number of molecules.
        mean_copies: The mean of a molecule's geometric number of PCR copies.
        gc_slope: Fragments are sequenced in proportion to exp(`gc_slope` × GC fraction).
        fragment_length: The mean, in bp.
        read_length: In bp.
        ip_efficiency: A factor of the peaks' fragments, but not of the background's.
        spike_in_amount: A factor of the spike-in's fragments; 0 for no spike-in.
        is_aneuploid: Whether a third of the genome has half, twice or thrice the copies.
    """

    depth: float = 1.0
    mean_copies: float = 1.05
    gc_slope: float = 0.0
    fragment_length: int = 200
    read_length: int = 50
    is_paired: bool = False
    ip_efficiency: float = 1.0
    spike_in_amount: float = 0.0
    is_aneuploid: bool = False


class PeakType(NamedTuple):
    """`peak_count` peaks of `width` bp, each with `mean_fragments` in a standard library."""

    peak_count: int
    width: int
    mean_fragments: float


PEAK_TYPES = {
    "sites": PeakType(300, 1, 80),
    "regions": PeakType(200, 1500, 200),
    "domains": PeakType(60, 20_000, 800),
}


@cache
def build_genome() -> tuple[Genome, np.ndarray]:
    """Build a contig whose GC varies over 500 bp and over 100 kb.

    Returns:
        The packed genome, and the cumulative count of G and C along it.
    """
    rng, positions = np.random.default_rng(0), np.arange(GENOME_LENGTH)
    gc_fractions = np.full(GENOME_LENGTH, _MEAN_GC)
    for spacing, sd in ((500, 0.08), (100_000, 0.05)):
        knots = np.arange(0, GENOME_LENGTH + spacing, spacing)
        gc_fractions += np.interp(positions, knots, rng.normal(0, sd, len(knots)))
    is_gc, strands = rng.random(GENOME_LENGTH) < gc_fractions, rng.integers(0, 2, GENOME_LENGTH)
    bases = np.where(is_gc, 1 + strands, 3 * strands).astype(np.uint8)
    contigs = Contigs(["chr1"], np.array([GENOME_LENGTH]))
    with TemporaryDirectory() as directory:
        SimulatedGenome(contigs, [bases], pd.DataFrame()).write_fasta(Path(directory, "genome.fa"))
        return load_genome(Path(directory, "genome.fa")), np.append(0, is_gc.cumsum())


@dataclass(frozen=True)
class Chromatin:
    """What all libraries of a condition are made from.

    Attributes:
        peaks: Their intervals, on the first contig.
        mean_fragments: Each peak's fragments in a standard library.
        background_rates: The background's relative rate in each bin of 1 kb.
        copy_ratios: Each bin's copy number under `Protocol.is_aneuploid`.
    """

    peaks: Intervals
    mean_fragments: np.ndarray
    background_rates: np.ndarray
    copy_ratios: np.ndarray

    def scale_peaks(self, folds: np.ndarray | float) -> "Chromatin":
        """Multiply each peak's fragments. A fold of 0 gives an input."""
        return replace(self, mean_fragments=self.mean_fragments * folds)


def simulate_chromatin(peak_type: PeakType, rng: np.random.Generator) -> Chromatin:
    """Spread peaks over the genome, and draw its background and copy number."""
    peak_count, width, mean_fragments = peak_type
    offsets = np.arange(peak_count) + rng.uniform(0.25, 0.65, peak_count)
    starts = (offsets * GENOME_LENGTH / peak_count).astype(np.int64)
    segment_ratios = np.ones(GENOME_LENGTH // _SEGMENT_LENGTH)
    segment_ratios[:5] = [0.5, 0.5, 2, 2, 3]
    copy_ratios = np.repeat(rng.permutation(segment_ratios), _SEGMENT_LENGTH // _RATE_BIN)
    return Chromatin(
        peaks=(starts, starts + width),
        mean_fragments=mean_fragments * rng.gamma(8, 1 / 8, peak_count),
        background_rates=rng.lognormal(0, 0.15, len(copy_ratios)),
        copy_ratios=np.roll(copy_ratios, rng.integers(len(copy_ratios))),
    )


def sequence_library(chromatin: Chromatin, protocol: Protocol, rng: np.random.Generator) -> Library:
    """Draw one library's fragments from `chromatin` under `protocol`."""
    oversampling = _GC_OVERSAMPLING if protocol.gc_slope else 1
    depth, (peak_starts, peak_ends) = protocol.depth * oversampling, chromatin.peaks
    copy_ratios = chromatin.copy_ratios**protocol.is_aneuploid
    rates = chromatin.background_rates * copy_ratios * _BACKGROUND_FRAGMENTS / len(copy_ratios)
    bins = np.repeat(np.arange(len(rates)), rng.poisson(depth * rates))
    background = bins * _RATE_BIN + rng.integers(_RATE_BIN, size=len(bins))
    means = chromatin.mean_fragments * copy_ratios[(peak_starts + peak_ends) // 2 // _RATE_BIN]
    means *= depth * protocol.ip_efficiency * rng.lognormal(0, _EFFICIENCY_CV)
    counts = rng.poisson(means * rng.lognormal(0, _BIOLOGICAL_CV, len(means)))
    bound = rng.integers(np.repeat(peak_starts, counts), np.repeat(peak_ends, counts))
    covered = np.append(background, bound)
    covered = covered[(covered > _END_MARGIN) & (covered < GENOME_LENGTH - _END_MARGIN)]

    def draw_lengths(count: int) -> np.ndarray:
        lengths = rng.gamma(25, protocol.fragment_length / 25, count).astype(np.int64)
        return np.maximum(lengths, protocol.read_length)

    lengths = draw_lengths(len(covered))
    starts = covered - rng.integers(_FOOTPRINT_RADIUS, lengths - _FOOTPRINT_RADIUS)
    if protocol.gc_slope:
        cumulative_gc = build_genome()[1]
        gc_fractions = (cumulative_gc[starts + lengths] - cumulative_gc[starts]) / lengths
        weights = np.exp(protocol.gc_slope * (gc_fractions - _MEAN_GC))
        is_sequenced = oversampling * rng.random(len(starts)) < weights
        starts, lengths = starts[is_sequenced], lengths[is_sequenced]

    contigs = build_genome()[0].contigs
    if protocol.spike_in_amount:
        contigs = Contigs(["chr1", SPIKE_IN_CONTIG], np.array([GENOME_LENGTH, _SPIKE_IN_LENGTH]))
        count = rng.poisson(_SPIKE_IN_FRAGMENTS * protocol.spike_in_amount * protocol.depth)
        spike_in = to_locus(1, rng.integers(_END_MARGIN, _SPIKE_IN_LENGTH - _END_MARGIN, count))
        starts, lengths = np.append(starts, spike_in), np.append(lengths, draw_lengths(count))
    is_reverse = rng.random(len(starts)) < 0.5
    rows = np.repeat(np.arange(len(starts)), rng.geometric(1 / protocol.mean_copies, len(starts)))
    return Library(contigs, starts[rows], lengths[rows], is_reverse[rows], protocol.read_length)
