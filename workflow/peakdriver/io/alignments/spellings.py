"""Resolve a headerless file that has both `chr1` and `1`."""

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, contig_of, normalise_contig_name, to_locus
from peakdriver.io.text import PathLike

# Scaffolds are named otherwise by each source, but hold less than this fraction of the reads.
_MAX_SCAFFOLD_FRACTION = 0.03


def merge_spellings(names: list[str], loci: np.ndarray, path: PathLike) -> Contigs:
    """Merge two spellings of one genome's contigs, and keep two genomes' contigs apart.

    Files concatenated from two sources have the same chromosomes with and without `chr`. A hybrid
    reference, such as human `chrX` with fly `X`, has chromosomes exclusive to each spelling.

    Args:
        names: The file's distinct contig names.
        loci: Its reads on those contigs, which are renumbered in place.
        path: The file, for the message.

    Raises:
        InputError: Only one spelling has exclusive chromosomes, which fits both explanations.
    """
    keys = np.array([normalise_contig_name(name) for name in names])
    _, first_indexes, merged_indexes, spelling_counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    separate = Contigs(names, np.zeros(len(names), np.int64))
    if len(first_indexes) == len(names):
        return separate
    contig = contig_of(loci)
    read_counts = np.bincount(contig, minlength=len(names))
    is_exclusive = spelling_counts[merged_indexes] == 1
    has_prefix = np.array([name.lower().startswith("chr") for name in names])
    has_exclusive_chromosomes = [
        read_counts[group & is_exclusive].sum() > _MAX_SCAFFOLD_FRACTION * read_counts[group].sum()
        for group in (has_prefix, ~has_prefix)
    ]
    if all(has_exclusive_chromosomes):
        return separate
    if any(has_exclusive_chromosomes):
        spellings = np.array(names)[merged_indexes == merged_indexes[is_exclusive.argmin()]]
        raise InputError(
            path,
            f"{' and '.join(spellings)} could be one contig, or contigs of two genomes",
            "Use one spelling, or prefix the second genome's contigs, as in dm6_X",
        )
    loci += to_locus(merged_indexes - np.arange(len(names)), 0)[contig]
    return Contigs([names[i] for i in first_indexes], np.zeros(len(first_indexes), np.int64))
