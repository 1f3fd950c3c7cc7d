"""The callable regions of each tumour, from BED files, gene panels and sequencing depth."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.genomics.intervals import (
    Intervals,
    find_overlaps,
    merge_intervals,
    subtract_intervals,
)
from peakdriver.io.barcodes import match_names
from peakdriver.io.contigs import Contigs, contig_of
from peakdriver.selection.build_cohort.coverage_checks import find_unsequenced_contigs
from peakdriver.selection.coverage import merge_panel_regions
from peakdriver.selection.reference import CodingReference


class CallableRegions(NamedTuple):
    """What was sequenced in any tumour.

    Attributes:
        intervals: Merged loci; None for the whole genome.
        opportunities: Possible SNVs within them, as genes × types × consequences.
        unsequenced_contigs: The names of the contigs that were removed for having no call.
    """

    intervals: Intervals | None
    opportunities: np.ndarray
    unsequenced_contigs: list[str]


def find_callable_regions(
    regions: Sequence[Intervals],
    reference: CodingReference,
    contigs: Contigs,
    *,
    loci: np.ndarray,
    coding_count: int,
    excluded: Intervals | None,
) -> CallableRegions:
    """Return the union of the panels, less the excluded intervals and the contigs without calls.

    Args:
        regions: Each panel's merged loci; empty if everything was sequenced.
        reference: The genes.
        contigs: Those of the genome.
        loci: The locus of every mutation.
        coding_count: The number of coding mutations.
        excluded: The intervals of `exclude`, if any.
    """
    intervals = merge_panel_regions(regions) if regions else None
    if excluded:
        intervals = subtract_intervals(intervals or contigs.get_whole_intervals(), excluded)
    opportunities = reference.count_opportunities(intervals)
    unsequenced = find_unsequenced_contigs(
        pd.unique(contig_of(loci)), reference.genes, opportunities.sum(axis=(1, 2)), coding_count
    )
    if len(unsequenced):
        opportunities[reference.genes["contig"].isin(unsequenced)] = 0
        starts, ends = intervals or contigs.get_whole_intervals()
        has_calls = ~np.isin(contig_of(starts), unsequenced)
        intervals = starts[has_calls], ends[has_calls]
    return CallableRegions(intervals, opportunities, [contigs.names[i] for i in unsequenced])


def build_gene_regions(
    genes: Sequence[str], reference: CodingReference, *, source: object
) -> Intervals:
    """Return the coding exons and splice sites of `genes` in `reference`, as merged loci.

    Raises:
        InputError: None of them is in `reference`. The message names `source`.
    """
    segments = reference.segments
    segments = segments[reference.genes["gene"].isin(genes).to_numpy()[segments["gene"]]]
    if segments.empty:
        raise InputError(
            source,
            f"none of its genes is in the gene models, such as {reference.genes['gene'].iloc[0]}",
            "Name the genes by the symbols of reference.genes",
        )
    return merge_intervals(segments["start"].to_numpy(), segments["end"].to_numpy())


def build_depth_regions(depth: pd.DataFrame, reference: CodingReference) -> Intervals:
    """Return the loci with a positive `depth` in any sample; for a gene, those of `reference`."""
    depth = depth[depth["depth"] > 0]
    if "gene" in depth:
        return build_gene_regions(depth["gene"].unique(), reference, source=depth.attrs["path"])
    return merge_intervals(depth["start"].to_numpy(), depth["end"].to_numpy())


def compute_gene_depth(
    depth: pd.DataFrame, reference: CodingReference, regions: Intervals, samples: pd.Index
) -> np.ndarray:
    """Compute each gene's mean depth over its callable coding bases.

    Args:
        depth: From `read_depth`. What it omits has a depth of 0.
        reference: The genes.
        regions: The callable regions.
        samples: The names of the cohort's samples.

    Returns:
        Genes × samples, or genes × 1 if `depth` has no sample column.
    """
    column, names = pd.factorize(depth["sample"]) if "sample" in depth else (0, [""])
    depth = depth.assign(column=column)
    min_weight: np.ndarray = np.zeros(len(reference.genes))
    if "gene" in depth:
        gene = pd.Index(reference.genes["gene"]).get_indexer(depth["gene"])
        depth, gene, weight = depth[gene >= 0], gene[gene >= 0], np.ones((gene >= 0).sum())
    else:
        exons = _clip_intervals(reference.segments, *regions)
        min_weight = np.bincount(exons["gene"], exons["length"], len(min_weight))
        overlaps = _clip_intervals(exons, depth["start"].to_numpy(), depth["end"].to_numpy())
        depth, gene, weight = depth.iloc[overlaps["row"]], overlaps["gene"], overlaps["length"]
    shape = len(min_weight), len(names)
    cell = np.ravel_multi_index((gene, depth["column"]), shape)
    totals, weights = (
        np.bincount(cell, values, shape[0] * shape[1]).reshape(shape)
        for values in (np.asarray(weight) * depth["depth"].to_numpy(), weight)
    )
    means = (totals / np.maximum(weights, np.maximum(min_weight[:, None], 1))).astype(np.float32)
    if "sample" not in depth:
        return means
    matches = match_names(samples, list(names))
    for sample, columns in zip(samples, matches, strict=True):
        if len(columns) != 1 or not means[:, columns[0]].any():
            raise InputError(
                depth.attrs["path"],
                f"it has {'several samples' if columns[1:] else 'no depth'} for the sample "
                f"{sample}",
                "Give every sample's depths, spelt as in the mutation files",
            )
    return means[:, [columns[0] for columns in matches]]


def _clip_intervals(exons: pd.DataFrame, starts: np.ndarray, ends: np.ndarray) -> pd.DataFrame:
    """Return each overlap of `exons` with an interval: gene, start, end, length and its `row`."""
    exon_starts, exon_ends = exons["start"].to_numpy(), exons["end"].to_numpy()
    row, exon = find_overlaps(starts, ends, exon_starts, exon_ends)
    start, end = np.maximum(starts[row], exon_starts[exon]), np.minimum(ends[row], exon_ends[exon])
    columns = {"gene": exons["gene"].to_numpy()[exon], "start": start, "end": end}
    return pd.DataFrame(columns).assign(length=end - start, row=row)
