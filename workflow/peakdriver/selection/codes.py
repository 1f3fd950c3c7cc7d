"""Integer codes for consequences, variant types and trinucleotide types.

Bases A, C, G, T are 0 to 3. A *context* is `16 * left + 4 * base + right`. A *type* is
`3 * context + k`, where the new base is `(base + 1 + k) % 4`, which gives 192 stranded types.
"""

from enum import IntEnum

import numpy as np
import pandas as pd

from peakdriver.io.genome import Genome


class Consequence(IntEnum):
    """What a mutation does to one gene. Possible SNVs are counted for the first six."""

    SILENT = 0
    MISSENSE = 1
    NONSENSE = 2
    SPLICE = 3
    START_LOST = 4
    STOP_LOST = 5
    SILENT_SHARED = 6  # synonymous here but not in an overlapping gene, so not neutral
    FRAMESHIFT = 7
    INFRAME = 8
    NONCODING = 9
    UNCHECKED = 10  # the reference has N at or beside it
    # Aliases for use in code. The first name of each value is its released label in result tables.
    SYNONYMOUS = SILENT
    SYNONYMOUS_SHARED = SILENT_SHARED


class VariantType(IntEnum):
    """What a mutation does to the DNA. An MNV replaces several adjacent bases by as many."""

    SNV = 0
    MNV = 1
    INSERTION = 2
    DELETION = 3


N_SNV_CONSEQUENCES = 6
N_SNV_TYPES = 192
BASES = "ACGT"
# The standard genetic code, indexed like a context.
AMINO_ACIDS = np.array(list("KNKNTTTTRSRSIIMIQHQHPPPPRRRRLLLLEDEDAAAAGGGGVVVV*Y*YSSSS*CWCLFLF"))
# ATG, coded like a context.
START_CODON = 14


def get_trinucleotide_contexts(genome: Genome, loci: np.ndarray) -> np.ndarray:
    """Return the plus-strand context of each of `loci` in `genome`; -1 if it contains N."""
    left, base, right = (genome.get_bases(loci + step).view(np.int8) for step in (-1, 0, 1))
    return np.where((left | base | right) < 4, 16 * left + 4 * base + right, -1)


def get_snv_type(context: np.ndarray, alt: np.ndarray) -> np.ndarray:
    """Return the type of the change to `alt` in `context`, on one strand; -1 if that is unknown."""
    context = np.asarray(context, dtype=np.int16)
    return np.where(context >= 0, 3 * context + (alt - (context >> 2) - 1) % 4, -1).astype(np.int16)


def substitute_base(codon: np.ndarray, position: np.ndarray, base: np.ndarray) -> np.ndarray:
    """Return `codon` with `base` at `position` (0, 1 or 2)."""
    shift = 4 - 2 * position
    return codon & ~(3 << shift) | base << shift


def get_codon_consequence(
    old: np.ndarray, new: np.ndarray, *, is_first_codon: np.ndarray | bool
) -> np.ndarray:
    """Return the `Consequence` of replacing codon `old` by `new`, given `is_first_codon`."""
    before, after = AMINO_ACIDS[old], AMINO_ACIDS[new]
    return np.select(
        [before == after, is_first_codon & (old == START_CODON), before == "*", after == "*"],
        [
            Consequence.SYNONYMOUS,
            Consequence.START_LOST,
            Consequence.STOP_LOST,
            Consequence.NONSENSE,
        ],
        Consequence.MISSENSE,
    ).astype(np.uint8)


def format_protein_changes(events: pd.DataFrame) -> pd.Series:
    """Return labels such as R273C and X125_splice, for the rows of `events`.

    `events` has before, codon, after and consequence. Indels within the CDS get NA, since their
    labels depend on the flanking sequence.
    """
    before, after = (
        pd.Series(AMINO_ACIDS[events[name]], events.index, "str") for name in ("before", "after")
    )
    codon = (events["codon"] + 1).astype("str")
    labels = (before + codon + after).where(events["before"] >= 0)
    return labels.mask(events["consequence"] == Consequence.SPLICE, "X" + codon + "_splice")


_CONTEXT, _STEP = np.divmod(np.arange(N_SNV_TYPES), 3)
_LEFT, _BASE, _RIGHT = _CONTEXT >> 4, (_CONTEXT >> 2) & 3, _CONTEXT & 3
_ALT = (_BASE + 1 + _STEP) % 4

# The same change, read on the other strand.
REVERSE_TYPE = get_snv_type(63 - (16 * _RIGHT + 4 * _BASE + _LEFT), 3 - _ALT)

# COSMIC's 96 channels name each change from its pyrimidine.
CHANNEL_NAMES = [
    f"{left}[{change}]{right}"
    for change in ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
    for left in BASES
    for right in BASES
]
CHANNEL = np.array(
    [
        CHANNEL_NAMES.index(
            f"{BASES[_LEFT[t]]}[{BASES[_BASE[t]]}>{BASES[_ALT[t]]}]{BASES[_RIGHT[t]]}"
        )
        for t in np.where(_BASE % 2 == 1, np.arange(N_SNV_TYPES), REVERSE_TYPE)
    ]
)
