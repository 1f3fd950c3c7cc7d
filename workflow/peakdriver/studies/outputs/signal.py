"""Normalised coverage around peaks, TSSs or a user's intervals, for heat maps and profiles."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.io.bed.regions import read_bed
from peakdriver.io.contigs import Contigs, contig_of, position_of, to_locus
from peakdriver.io.gene_models.tss import TranscriptionStartSites
from peakdriver.io.store.saved import Saved
from peakdriver.io.text import PathLike
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.studies.consensus import Consensus

# In bp on either side of an anchor; wider intervals get their median width.
MIN_RADIUS = 2000
# Coverage is measured at this many distances, from −radius to radius.
_DISTANCE_COUNT = 81
# A systematic sample of this many anchors gives a smooth profile, in bounded memory.
MAX_ANCHOR_COUNT = 5000
# A heat map has no more rows than this, which are already thinner than a printed point.
_MAX_ROW_COUNT = 250


class Anchors(NamedTuple):
    """Sorted `loci` with their `strands` (±1), around which `radius` bp are measured."""

    loci: np.ndarray
    strands: np.ndarray
    radius: int


@dataclass(frozen=True)
class SignalMatrix:
    """Mean coverage in an average library, around one set of anchors.

    Attributes:
        name: "peaks", "TSSs", or a key of `signal_regions`.
        anchor_count: The number of anchors, before sampling.
        distances: In bp from the anchor, along its strand.
        profiles: Libraries × distances, the mean over the anchors.
        heat_maps: Groups × rows × distances. A row is the mean of adjacent anchors, which are
            sorted by decreasing coverage over all groups.
    """

    name: str
    anchor_count: int
    distances: np.ndarray
    profiles: np.ndarray
    heat_maps: np.ndarray


@dataclass(frozen=True)
class StudySignal(Saved):
    """The `matrices` of a study's `libraries`, whose levels of the last factor are `groups`."""

    libraries: list[str]
    groups: list[str]
    matrices: list[SignalMatrix]

    def tabulate_profiles(self) -> pd.DataFrame:
        """Return signal_profiles.tsv: `regions`, `distance`, `library` and its `coverage`."""
        tables = [
            pd.DataFrame(
                {
                    "regions": matrix.name,
                    "distance": matrix.distances,
                    "library": library,
                    "coverage": profile.round(4),
                }
            )
            for matrix in self.matrices
            for library, profile in zip(self.libraries, matrix.profiles, strict=True)
        ]
        columns = ["regions", "distance", "library", "coverage"]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)


def _choose_radius(widths: np.ndarray) -> int:
    return int(max(MIN_RADIUS, np.round(np.median(widths), -3))) if len(widths) else MIN_RADIUS


def _read_anchors(path: PathLike, contigs: Contigs) -> Anchors:
    """The summits, or else the centres, of the intervals at `path`."""
    table = read_bed(path)
    contig = contigs.get_index(table["chrom"])
    if (contig < 0).all():
        raise InputError(
            path,
            f"none of its contigs, such as {table['chrom'].iloc[0]}, is among the reads'",
            "Give signal_regions on the genome build of the reads",
        )
    table = table.assign(locus=to_locus(contig, table["centre"].to_numpy()))[
        contig >= 0
    ].sort_values("locus")
    radius = _choose_radius((table["end"] - table["start"]).to_numpy())
    return Anchors(table["locus"].to_numpy(), np.where(table["strand"] == "-", -1, 1), radius)


def list_anchors(
    consensus: Consensus, tss: TranscriptionStartSites | None, regions: Mapping[str, PathLike]
) -> list[tuple[str, Anchors]]:
    """Return the named, non-empty anchors: `consensus`'s peaks, `tss`, and the BEDs `regions`."""
    radius = _choose_radius(consensus.ends - consensus.starts)
    anchors = [("peaks", Anchors(consensus.summits, np.ones(len(consensus.summits), int), radius))]
    if tss:
        loci, strands = tss.get_loci(consensus.contigs)
        anchors.append(("TSSs", Anchors(loci, strands, MIN_RADIUS)))
    anchors += [(name, _read_anchors(path, consensus.contigs)) for name, path in regions.items()]
    return [(name, item) for name, item in anchors if len(item.loci)]


def _get_distances(anchors: Anchors) -> np.ndarray:
    return np.linspace(-anchors.radius, anchors.radius, _DISTANCE_COUNT).round().astype(int)


def _measure_coverage(fragments: Fragments, anchors: Anchors, contigs: Contigs) -> np.ndarray:
    """Sampled anchors × distances: the coverage, with all fragments of the mean length."""
    rows = slice(None, None, -(-len(anchors.loci) // MAX_ANCHOR_COUNT))
    contig = fragments.contigs.get_index(contigs.names)[contig_of(anchors.loci[rows])]
    distances = _get_distances(anchors)
    loci = (
        to_locus(contig, position_of(anchors.loci[rows]))[:, None]
        + anchors.strands[rows, None] * distances
    )
    width = max(fragments.length, distances[1] - distances[0])
    low, high = (
        np.searchsorted(fragments.centres, loci + offset)
        for offset in (-width // 2, -width // 2 + width)
    )
    return (high - low) * fragments.length / width


def measure_signal(
    consensus: Consensus,
    fragments: Iterable[Fragments],
    groups: list[str],
    anchor_sets: list[tuple[str, Anchors]],
) -> StudySignal:
    """Measure each library's coverage around the anchors, divided by its size factor.

    Args:
        consensus: The study's peaks and libraries.
        fragments: Each library's, in the order of `consensus.libraries`; loaded one at a time.
        groups: Each library's group. A heat map shows a group's mean.
        anchor_sets: From `list_anchors`.

    Returns:
        A matrix for each set of anchors.
    """
    libraries = consensus.libraries
    profiles: list[list[np.ndarray]] = [[] for _ in anchor_sets]
    means: list[dict[str, np.ndarray]] = [{} for _ in anchor_sets]
    for library, group, size_factor in zip(
        fragments, groups, libraries["size_factor"], strict=True
    ):
        for index, (_, anchors) in enumerate(anchor_sets):
            coverage = _measure_coverage(library, anchors, consensus.contigs) / size_factor
            profiles[index].append(coverage.mean(axis=0))
            means[index][group] = means[index].get(group, 0) + coverage / groups.count(group)
    matrices = []
    for (name, anchors), library_profiles, by_group in zip(
        anchor_sets, profiles, means, strict=True
    ):
        values = np.array(list(by_group.values()))
        order = np.argsort(-values.mean(axis=(0, 2)), kind="stable")
        row_sets = np.array_split(order, min(len(order), _MAX_ROW_COUNT))
        heat_maps = np.stack([values[:, rows].mean(axis=1) for rows in row_sets], axis=1)
        matrices.append(
            SignalMatrix(
                name,
                len(anchors.loci),
                _get_distances(anchors),
                np.array(library_profiles),
                heat_maps,
            )
        )
    return StudySignal(libraries["library"].tolist(), groups, matrices)
