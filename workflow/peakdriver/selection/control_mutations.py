"""Mutations that are not under selection, kept for the negative control of differential tests."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from peakdriver.selection.background.model import Background
from peakdriver.selection.classes import MISSENSE, SYNONYMOUS


class ControlMutations(NamedTuple):
    """One class of neutral mutations.

    Attributes:
        exposure: Genes × types. Multiplied by `Weights.rates`, it is proportional to each gene's
            expected count in each tumour.
        mutations: `gene` and `tumour` indices, one row for each mutation. Coding mutations also
            have their `type`.
        natural_variance: The variance between genes of a phenotype's effect on their log rate that
            biology explains. It is 0 within one tissue.
    """

    exposure: np.ndarray
    mutations: pd.DataFrame
    natural_variance: float = 0.0


def select_control_mutations(exposure: np.ndarray, mutations: pd.DataFrame) -> ControlMutations:
    """Drop the mutations at a recurrent `locus`, which may be drivers or artefacts."""
    distinct = mutations.drop_duplicates(["gene", "locus"], keep=False, ignore_index=True)
    return ControlMutations(
        exposure.astype(np.float32), distinct.filter(["gene", "tumour", "type"])
    )


def collect_control_mutations(background: Background) -> dict[str, ControlMutations]:
    """Return the `synonymous` mutations, and the nonsynonymous ones of `passenger_genes`."""
    mutations, exposure = background.mutations, background.exposure
    is_synonymous = mutations["class"].to_numpy() == SYNONYMOUS
    is_passenger = background.genes["passenger"].to_numpy()[mutations["gene"]]
    return {
        "synonymous": select_control_mutations(
            exposure[:, :, SYNONYMOUS], mutations[is_synonymous]
        ),
        "passenger_genes": select_control_mutations(
            np.einsum("gtc->gt", exposure[:, :, MISSENSE:]),
            mutations[is_passenger & ~is_synonymous],
        ),
    }
