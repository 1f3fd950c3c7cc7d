"""Regulatory elements: the windows around binding sites, assigned to the nearest TSS."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import (
    Intervals,
    find_contained,
    find_nearest,
    intersect_intervals,
    merge_intervals,
    subtract_intervals,
)
from peakdriver.io.contigs import contig_of
from peakdriver.io.genome import Genome
from peakdriver.io.store.saved import Saved
from peakdriver.selection.codes import Consequence, get_trinucleotide_contexts
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.reference import CodingReference

#: A site may change the mutation rate this far away, in base pairs. No window is wider.
MAX_SITE_DISTANCE = 500
# γ − 1 is a normal curve around a precisely located site, with this SD in bp...
_FOOTPRINT_SD = 35.0
# ...above a floor, since drivers also occur outside the footprint.
_MIN_PROXIMITY_WEIGHT = 0.1
# Bounds the memory of one batch.
_BATCH_BASE_COUNT = 2_000_000
# An exome has under this fraction of its coding mutation density far from any exon.
_MIN_GENOME_DENSITY = 0.25
# In bp; beyond the reach of any exome's baits.
_OFF_TARGET_DISTANCE = 1000
# Distances from exons, in base pairs, to which an exome may reach.
_PADDINGS = (10, 25, 50, 100, 200)


@dataclass(frozen=True)
class WindowTrack:
    """A track that is 1 in a set of intervals, and 0 elsewhere."""

    intervals: Intervals

    def get_values(self, loci: np.ndarray, alts: np.ndarray | None = None) -> np.ndarray:
        """Return the indicator at `loci`, in the shape of `alts` if it is given."""
        inside = find_contained(self.intervals, loci).astype(np.float32)
        return inside if alts is None else np.broadcast_to(inside[:, None], alts.shape)


@dataclass(frozen=True)
class Elements(Saved):
    """Binding sites, sorted by locus.

    `sites` has `centre`, `sample` (an index of `samples`), `gene`, the window's `half_width` and
    the centre's `position_sd`, both in bp.
    """

    sites: pd.DataFrame
    samples: np.ndarray

    def build_tracks(self) -> dict[str, WindowTrack]:
        """Return each sample's windows, as covariates of the coding background."""
        return {
            str(self.samples[sample]): WindowTrack(
                build_site_windows(sample_sites, sample_sites["half_width"].to_numpy())
            )
            for sample, sample_sites in self.sites.groupby("sample")
        }


def assign_sites(
    peaks: Mapping[str, pd.DataFrame],
    genes: pd.DataFrame,
    *,
    window: int,
    max_distance: int | None = None,
) -> Elements:
    """Assign each site to the gene with the nearest TSS on its contig, or else to gene -1.

    Args:
        peaks: By sample, the loci `centre`, and `start` and `end` of the interval that holds it.
        genes: The reference's genes, with the locus `tss`.
        window: The minimum half-width of a site's window, in bp.
        max_distance: A site farther than this from the TSS, in bp, has no gene and is not tested.
    """
    sites = pd.concat(
        [
            table[["centre", "start", "end"]].assign(sample=k)
            for k, table in enumerate(peaks.values())
        ]
    )
    sites = sites.sort_values(["centre", "sample", "start", "end"]).drop_duplicates("centre")
    centre, half_width = sites["centre"].to_numpy(), (sites["end"] - sites["start"]).to_numpy() // 2
    order = np.argsort(genes["tss"].to_numpy(), kind="stable")
    tss = genes["tss"].to_numpy()[order]
    nearest = find_nearest(tss, centre)
    has_gene = contig_of(tss[nearest]) == contig_of(centre)
    if max_distance is not None:
        has_gene &= np.abs(tss[nearest] - centre) <= max_distance
    table = pd.DataFrame(
        {
            "centre": centre,
            "sample": sites["sample"].to_numpy(),
            "gene": np.where(has_gene, order[nearest], -1),
            "half_width": np.minimum(np.maximum(window, half_width), MAX_SITE_DISTANCE),
            "position_sd": half_width / 2,
        }
    )
    return Elements(table, np.array(list(peaks)))


def build_site_windows(sites: pd.DataFrame, half_width: np.ndarray | int) -> Intervals:
    """Return the merged intervals within `half_width` bp of the centres of `sites`."""
    centre = sites["centre"].to_numpy()
    return merge_intervals(centre - half_width, centre + half_width + 1)


def compute_proximity_weight(distance: np.ndarray, position_sd: np.ndarray) -> np.ndarray:
    """Return the relative γ − 1 at `distance` bp from a site located with `position_sd` bp."""
    standard_deviation = np.hypot(_FOOTPRINT_SD, position_sd)
    return _MIN_PROXIMITY_WEIGHT + (
        1 - _MIN_PROXIMITY_WEIGHT
    ) * _FOOTPRINT_SD / standard_deviation * np.exp(-((distance / standard_deviation) ** 2) / 2)


def is_outer(distance: np.ndarray, position_sd: np.ndarray) -> np.ndarray:
    """Test whether `distance` bp lies outside the core of a site located with `position_sd` bp."""
    return distance > np.hypot(_FOOTPRINT_SD, position_sd)


def iterate_bases(
    genome: Genome, intervals: Intervals, *, max_base_count: float = np.inf
) -> Iterator[tuple[np.ndarray, np.ndarray, float]]:
    """Yield the loci and trinucleotide contexts of known bases in batches, with the stride.

    The merged `intervals` of `genome` are sampled evenly if they exceed `max_base_count`.
    """
    starts, ends = intervals
    edges = np.append(0, np.cumsum(ends - starts))
    stride = max(1.0, edges[-1] / max_base_count)
    count = int(edges[-1] / stride)
    for start_index in range(0, count, _BATCH_BASE_COUNT):
        offset = (
            np.arange(start_index, min(count, start_index + _BATCH_BASE_COUNT)) * stride
        ).astype(np.int64)
        interval_index = np.searchsorted(edges, offset, "right") - 1
        loci = starts[interval_index] + offset - edges[interval_index]
        context = get_trinucleotide_contexts(genome, loci)
        yield loci[context >= 0], context[context >= 0], stride


def find_sequenced(
    cohort: Cohort, reference: CodingReference, genome: Genome
) -> tuple[Intervals, str]:
    """Find the callable non-coding bases of `cohort`, from the exons of `reference` and `genome`.

    An undeclared exome is recognised by its lack of mutations far from exons. It is taken to
    extend as far from them as mutations keep half their coding density.

    Returns:
        The merged intervals, and the design: "genome", "exome" or "covered".
    """
    starts, ends = (reference.segments[name].to_numpy() for name in ("start", "end"))
    coding, callable_regions = merge_intervals(starts, ends), cohort.covered
    if callable_regions is None:
        callable_regions = genome.contigs.get_whole_intervals()
    if cohort.coverage:
        return subtract_intervals(
            intersect_intervals(callable_regions, cohort.coverage.intersect_panels()), coding
        ), "covered"
    if cohort.declared_covered:
        return subtract_intervals(callable_regions, coding), "covered"
    events = cohort.events
    checked = events["first"] & (events["consequence"] != Consequence.UNCHECKED)
    loci = events["locus"][checked].to_numpy()

    def compute_density(intervals: Intervals) -> float:
        batches = iterate_bases(genome, intervals, max_base_count=1e6)
        bases = sum(len(batch_loci) * stride for batch_loci, _, stride in batches)
        return find_contained(intervals, loci).sum() / (bases + 1)

    def pad_exons(padding: int) -> Intervals:
        return intersect_intervals(
            merge_intervals(starts - padding, ends + padding), callable_regions
        )

    # Synonymous mutations give the coding density, because drivers would inflate it.
    synonymous_base_count = cohort.opportunities[:, :, Consequence.SYNONYMOUS].sum() / 3
    coding_density = (events["consequence"] == Consequence.SYNONYMOUS).sum() / (
        synonymous_base_count + 1
    )
    off_target = subtract_intervals(callable_regions, pad_exons(_OFF_TARGET_DISTANCE))
    if (
        compute_density(
            off_target if len(off_target[0]) else subtract_intervals(callable_regions, coding)
        )
        >= _MIN_GENOME_DENSITY * coding_density
    ):
        return subtract_intervals(callable_regions, coding), "genome"
    captured = coding
    for padding in _PADDINGS:
        wider = pad_exons(padding)
        if compute_density(subtract_intervals(wider, captured)) < coding_density / 2:
            break
        captured = wider
    return subtract_intervals(captured, coding), "exome"
