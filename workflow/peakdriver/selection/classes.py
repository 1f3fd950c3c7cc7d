"""The classes and types by which the models count coding mutations.

A *class* is what a mutation does to the protein. A *type* is how it arises: one of the 192 changes
of a base in its context, a change of several adjacent bases, or an indel. Every expected count is a
sum over types of a gene's possible mutations times a tumour's rates.
"""

import numpy as np
import pandas as pd

from peakdriver.selection.codes import N_SNV_CONSEQUENCES, N_SNV_TYPES, Consequence, VariantType

# The labels of result columns, in which "silent" is the synonymous class.
CLASSES = ("silent", "missense", "nonsense", "splice", "start_stop_lost", "frameshift", "inframe")
SYNONYMOUS, MISSENSE, NONSENSE, SPLICE, START_STOP_LOST, FRAMESHIFT, INFRAME = range(len(CLASSES))
TRUNCATING = [NONSENSE, SPLICE, START_STOP_LOST]
INDELS = [FRAMESHIFT, INFRAME]
# Two more types follow those of SNVs.
MNV_TYPE = N_SNV_TYPES
INDEL_TYPE = N_SNV_TYPES + 1
N_TYPES = N_SNV_TYPES + 2
# The class of each `Consequence` of an SNV.
CONSEQUENCE_CLASS = np.array(
    [SYNONYMOUS, MISSENSE, NONSENSE, SPLICE, START_STOP_LOST, START_STOP_LOST]
)


def get_mutation_types(events: pd.DataFrame) -> np.ndarray:
    """Return the type of each of `events`, or -1 for an SNV of unknown context."""
    variant_type = events["kind"].to_numpy()
    return np.select(
        [variant_type == VariantType.SNV, variant_type == VariantType.MNV],
        [events["type"].to_numpy(), MNV_TYPE],
        INDEL_TYPE,
    )


def select_coding_mutations(events: pd.DataFrame, opportunities: np.ndarray) -> pd.DataFrame:
    """Return the `events` that the models count, in genes that have any `opportunities`.

    Returns:
        gene, tumour, locus, alt, codon, class, type and any clone, as integers.
    """
    events = events[events["gene"] >= 0]
    consequence, types = events["consequence"].to_numpy(), get_mutation_types(events)
    is_indel = types == INDEL_TYPE
    classes = np.where(
        is_indel,
        np.where(consequence == Consequence.INFRAME, INFRAME, FRAMESHIFT),
        CONSEQUENCE_CLASS[np.minimum(consequence, N_SNV_CONSEQUENCES - 1)],
    )
    is_counted = (consequence < N_SNV_CONSEQUENCES) & (types >= 0)
    is_counted |= is_indel & np.isin(consequence, [Consequence.FRAMESHIFT, Consequence.INFRAME])
    is_counted &= (types < N_SNV_TYPES) | (classes != SYNONYMOUS)
    genes, row = np.unique(events["gene"], return_inverse=True)
    is_counted &= opportunities[genes].any(axis=(1, 2))[row]
    table = events[["gene", "tumour", "locus", "alt", "codon", *events.filter(["clone"])]].assign(
        **{"class": classes, "type": types}
    )
    return table[is_counted].astype(np.int64).reset_index(drop=True)


def compute_class_exposure(opportunities: np.ndarray) -> np.ndarray:
    """Convert `opportunities` from genes × types × consequences to genes × types × classes.

    MNVs and indels get one opportunity for each base.
    """
    exposure = np.zeros((len(opportunities), N_TYPES, len(CLASSES)), np.float32)
    for consequence, class_index in enumerate(CONSEQUENCE_CLASS):
        exposure[:, :N_SNV_TYPES, class_index] += opportunities[:, :, consequence]
    bases = np.einsum("gtc->gc", exposure) / 3
    exposure[:, MNV_TYPE, MISSENSE:] = bases[:, MISSENSE:]
    exposure[:, INDEL_TYPE, FRAMESHIFT:] = bases.sum(axis=1, keepdims=True)
    return exposure
