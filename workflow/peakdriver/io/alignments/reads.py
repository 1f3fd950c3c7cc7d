"""Aligned reads as two arrays, which take ten bytes a read: a locus and a code for each.

A code holds a *layout* and a *tag*; `encode_layout`, `get_layout` and `get_tag` convert, on arrays
or inside Numba functions. The layout is `PLUS` or `MINUS` for a single read, whose locus is its 5′
base, and the insert size in bp for a pair, whose locus is the fragment's first base.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from peakdriver.errors import InputError
from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.io.store.saved import Saved

PLUS, MINUS, MIN_FRAGMENT_LENGTH, MAX_FRAGMENT_LENGTH = 0, 1, 2, 2000
_TAG_BITS = 5
MAX_TAG = 2**_TAG_BITS - 1
# Tags of reads as read. Whether the last two are dropped is decided once the whole file is known.
FLAGGED, LOW_MAPQ, SPARE_MATE = 1, 2, 4
# The tag of a pair whose read 1 is on the minus strand. It is unset if the file does not say.
READ1_REVERSE = 8
SECOND_MATES = "mates that count with their pair"
UNPAIRED = f"pairs that do not face each other within {MAX_FRAGMENT_LENGTH} bp"


#: The loci and the codes of sorted reads.
LociAndCodes = tuple[np.ndarray, np.ndarray]


@register_jitable
def encode_layout(layout: Any, tag: Any) -> Any:
    """Return the code of a `layout` and a `tag`. Codes sort by layout, and then by tag."""
    return layout << _TAG_BITS | tag


@register_jitable
def get_layout(code: Any) -> Any:
    """Return the strand or insert size in `code`."""
    return code >> _TAG_BITS


@register_jitable
def get_tag(code: Any) -> Any:
    """Return the flag bits of `code`."""
    return code & MAX_TAG


@dataclass(frozen=True)
class Reads(Saved):
    """One file's reads, sorted by locus and code. Its tags are `FLAGGED` and `READ1_REVERSE`.

    `read_length` is the commonest, in bp, and 0 for whole fragments. `removed` counts the records
    that each filter left out.
    """

    loci: np.ndarray
    codes: np.ndarray
    contigs: Contigs
    path: str
    read_length: int
    removed: dict[str, int]

    def __len__(self) -> int:
        return len(self.loci)

    def validate_build(self, reference: Contigs, *, source: object) -> None:
        """Raise `InputError` unless the reads fit the contigs `reference` of the file `source`."""
        reference.validate_same_build(self.contigs, source=source, other_source=self.path)
        lengths = np.append(reference.lengths, 0)[reference.get_index(self.contigs.names)]
        contig = np.arange(len(lengths))
        # A little slack, for circular contigs and reads that were extended beforehand.
        edges = np.searchsorted(
            self.loci, [to_locus(contig, lengths + MAX_FRAGMENT_LENGTH), to_locus(contig + 1, 0)]
        )
        for i in np.flatnonzero((lengths > 0) & (edges[1] > edges[0])):
            raise InputError(
                self.path,
                f"reads lie beyond the end of {self.contigs.names[i]} in {source}, "
                "so the two are from different genome builds",
                "Use files from one build",
            )
