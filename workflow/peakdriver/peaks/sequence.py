"""The genome's sequence at a sample's loci, so that peak calling needs one contig numbering."""

import numpy as np

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, contig_of, position_of, to_locus
from peakdriver.io.indexed_fasta import ReferenceSequence


class SampleGenome:
    """A `genome` that takes loci on a sample's `contigs`. Absent contigs have unknown bases."""

    def __init__(self, genome: ReferenceSequence, contigs: Contigs) -> None:
        self._genome, self._index = genome, genome.contigs.get_index(contigs.names)
        if (self._index < 0).all():
            raise InputError(
                "reference.fasta",
                f"it has none of the reads' contigs (such as {contigs.names[0]})",
                "Give the genome that the reads were aligned to",
            )

    def _renumber(self, loci: np.ndarray) -> np.ndarray:
        return to_locus(self._index[contig_of(loci)], position_of(loci))

    def get_bases(self, loci: np.ndarray) -> np.ndarray:
        """Return the base code at each of `loci`."""
        return self._genome.get_bases(self._renumber(loci))

    def get_gc_fraction(self, loci: np.ndarray, *, bins: int) -> np.ndarray:
        """Return the GC fraction of `bins` × 128 bp around `loci`; NaN where that has N."""
        return self._genome.get_gc_fraction(self._renumber(loci), bins=bins)

    def fetch_windows(self, starts: np.ndarray, width: int) -> np.ndarray:
        """Return a row of `width` base codes from each of the loci `starts`."""
        return self._genome.get_bases(self._renumber(starts)[:, None] + np.arange(width))


def match_genome(
    genome: ReferenceSequence | None, contigs: Contigs, *, is_required: bool = False
) -> SampleGenome | None:
    """Return the `genome` on a sample's `contigs`, or None if there is none.

    A FASTA file may be there for a cohort, and hold none of the sample's contigs. That gives None
    too, or an `InputError` if `is_required`.
    """
    if genome and (is_required or (genome.contigs.get_index(contigs.names) >= 0).any()):
        return SampleGenome(genome, contigs)
    return None
