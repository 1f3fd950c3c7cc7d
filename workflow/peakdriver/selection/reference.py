"""Every gene's possible mutations, by trinucleotide type and consequence."""

from collections.abc import Iterator
from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd

from peakdriver.genomics.intervals import Intervals, expand_ranges, find_contained, find_overlaps
from peakdriver.io.store.saved import Saved
from peakdriver.selection.codes import N_SNV_CONSEQUENCES, N_SNV_TYPES

# Bounds the memory of the per-base arrays to tens of MB.
BASES_PER_BATCH = 1_000_000
_STEPS = np.arange(3, dtype=np.int16)


@dataclass
class CodingBases:
    """Coding and essential splice bases. Column k of a matrix is the k-th possible new base.

    `context` is on the gene's coding strand. `codon` counts from 0; a splice base has the index
    of the codon beside it.
    """

    gene: np.ndarray
    locus: np.ndarray
    strand: np.ndarray
    context: np.ndarray
    codon: np.ndarray
    consequence: np.ndarray

    @property
    def type(self) -> np.ndarray:
        """The trinucleotide type of each possible SNV, as bases × 3."""
        return 3 * self.context.astype(np.int16)[:, None] + _STEPS

    @property
    def alt(self) -> np.ndarray:
        """The new bases on the plus strand, as score tracks and mutation files give them."""
        alt = ((self.context[:, None] >> 2) + 1 + _STEPS) % 4
        return np.where(self.strand[:, None] > 0, alt, 3 - alt).astype(np.int8)


@dataclass(frozen=True)
class CodingReference(Saved):
    """One transcript per gene, base by base.

    `genes` has gene, gene_id, transcript, contig, strand, tss, start, end (loci) and codons.
    `segments` lists each gene's CDS exons from 5' to 3' and then its splice pairs, with gene,
    start, end, splice, strand, `first_base` (where its bases begin in the per-base arrays) and
    `coding_offset` (of its first base, or for a splice pair of the coding base beside it).
    Per base, `context` is -1 where N hides the context or the codon, and `codon_bases` is the
    base's codon, coded like a context. `skipped` names the genes left out, with the reason.
    """

    genes: pd.DataFrame
    segments: pd.DataFrame
    skipped: pd.DataFrame
    context: np.ndarray
    codon_bases: np.ndarray
    consequence: np.ndarray

    def find_base_index(
        self, segment: np.ndarray, loci: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Locate each of `loci` within its `segment`, a row of `segments`.

        Returns:
            The index into the per-base arrays, and the offset in the CDS, in bp.
        """
        segments = self.segments.iloc[segment]
        step = np.where(
            segments["strand"] > 0, loci - segments["start"], segments["end"] - 1 - loci
        )
        offset = segments["coding_offset"].to_numpy() + np.where(segments["splice"], 0, step)
        return segments["first_base"].to_numpy() + step, offset

    def sum_codon_rates(
        self, gene: np.ndarray, codon: np.ndarray, rates: np.ndarray, consequences: list[int]
    ) -> np.ndarray:
        """Return each codon's total rate of SNVs that have one of `consequences`.

        Args:
            gene: Row indices of `genes`.
            codon: For each, the codon's 0-based index.
            rates: The rate of each of the 192 SNV types.
            consequences: Values of `Consequence`.
        """
        first_base = self.segments["first_base"].to_numpy()[
            np.searchsorted(self.segments["gene"], gene)
        ]
        base = (first_base + 3 * codon)[:, None] + _STEPS
        context = self.context[base].astype(np.int16)[..., None]
        is_counted = np.isin(self.consequence[base], consequences) & (context >= 0)
        return np.sum(rates[3 * context + _STEPS], axis=(1, 2), where=is_counted)

    def get_bases(self, genes: np.ndarray, covered: Intervals | None = None) -> CodingBases:
        """Return the known bases of `genes` within `covered`, by gene and then from 5' to 3'."""
        bounds = np.searchsorted(self.segments["gene"], np.arange(len(self.genes) + 1))
        genes = np.asarray(genes, int)
        segments = self.segments.iloc[expand_ranges(bounds[genes], np.diff(bounds)[genes])[1]]
        segment_index, step, locus = expand_segments(segments)
        base = segments["first_base"].to_numpy()[segment_index] + step
        is_usable = self.context[base] >= 0
        if covered is not None:
            is_usable &= find_contained(covered, locus)
        segment_index, step, base = segment_index[is_usable], step[is_usable], base[is_usable]
        is_splice = segments["splice"].to_numpy()[segment_index]
        offset = segments["coding_offset"].to_numpy()[segment_index] + np.where(is_splice, 0, step)
        return CodingBases(
            gene=segments["gene"].to_numpy(np.int32)[segment_index],
            locus=locus[is_usable],
            strand=segments["strand"].to_numpy(np.int8)[segment_index],
            context=self.context[base],
            codon=(offset // 3).astype(np.int32),
            consequence=np.take(self.consequence, base, axis=0),
        )

    def iterate_batches(self, covered: Intervals | None = None) -> Iterator[CodingBases]:
        """Yield all genes' bases within `covered`, in batches of whole genes."""
        for genes in split_gene_batches(3 * self.genes["codons"].to_numpy()):
            yield self.get_bases(genes, covered)

    def count_opportunities(self, covered: Intervals | None = None) -> np.ndarray:
        """Return the possible SNVs within `covered`, as genes × 192 types × 6 consequences."""
        counts = np.zeros((len(self.genes), N_SNV_TYPES, N_SNV_CONSEQUENCES), np.int32)
        gene, start, end, strand, first_base = (
            self.segments[name].to_numpy(np.int64)
            for name in ("gene", "start", "end", "strand", "first_base")
        )
        length = end - start
        if covered is not None:
            row, region = find_overlaps(start, end, *covered)
            low = np.maximum(start[row], covered[0][region])
            high = np.minimum(end[row], covered[1][region])
            offset = np.where(strand[row] > 0, low - start[row], end[row] - high)
            gene, first_base, length = gene[row], first_base[row] + offset, high - low
        _accumulate_opportunities(counts, gene, first_base, length, self.context, self.consequence)
        return counts


@numba.njit(cache=True)
def _accumulate_opportunities(
    counts: np.ndarray,
    gene: np.ndarray,
    first_base: np.ndarray,
    length: np.ndarray,
    context: np.ndarray,
    consequence: np.ndarray,
) -> None:
    """Add to `counts` the known bases of runs, given by `gene`, `first_base` and `length`."""
    for run in range(len(gene)):
        for base in range(first_base[run], first_base[run] + length[run]):
            for step in range(3):
                # A later class holds the synonymous changes that another gene makes non-neutral.
                if context[base] >= 0 and consequence[base, step] < N_SNV_CONSEQUENCES:
                    counts[gene[run], 3 * context[base] + step, consequence[base, step]] += 1


def expand_segments(segments: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, offset and locus of every base of `segments`, each from 5' to 3'."""
    start, end, strand = (segments[name].to_numpy() for name in ("start", "end", "strand"))
    segment_index, step = expand_ranges(0, end - start)
    return (
        segment_index,
        step,
        np.where(strand > 0, start, end - 1)[segment_index] + strand[segment_index] * step,
    )


def split_gene_batches(lengths: np.ndarray) -> list[np.ndarray]:
    """Return runs of gene indices whose `lengths` (bp) sum to about `BASES_PER_BATCH`."""
    batch = np.cumsum(lengths) // BASES_PER_BATCH
    return np.split(np.arange(len(lengths)), np.flatnonzero(np.diff(batch)) + 1)
