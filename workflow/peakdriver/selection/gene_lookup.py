"""Find a cohort's genes by name or by position."""

from collections.abc import Sequence

import numpy as np

from peakdriver.errors import InputError, suggest_name
from peakdriver.selection.cohort import Cohort


def match_genes(listed: Sequence[str], names: Sequence[str] | np.ndarray) -> list[str | None]:
    """Return each `listed` gene as `names` spells it, ignoring case; None if it is absent."""
    spellings = {name.casefold(): name for name in names} | {name: name for name in names}
    return [spellings.get(name, spellings.get(name.casefold())) for name in listed]


def require_genes(listed: Sequence[str], names: list[str]) -> list[str]:
    """Return each `listed` gene as `names` spells it, or raise `InputError` if one is absent."""
    matches = match_genes(listed, names)
    for name, match in zip(listed, matches, strict=True):
        if match is None:
            similar_names = [
                symbol for symbol in names if symbol.casefold().startswith(name.casefold()[:3])
            ]
            hint = (
                suggest_name(name, similar_names)
                if similar_names
                else f"Use their symbols, such as {names[0]}"
            )
            raise InputError("mutated", f"there is no gene {name} in the gene models", hint)
    return [name for name in matches if name]


def find_gene_indices(cohort: Cohort, listed: Sequence[str]) -> np.ndarray:
    """Return the rows of `cohort.genes` that have the `listed` names."""
    names = cohort.genes["gene"]
    return np.flatnonzero(names.isin(require_genes(listed, names.tolist())))


def find_overlapping_genes(cohort: Cohort, genes: np.ndarray) -> np.ndarray:
    """Return a mask of the genes of `cohort` that overlap any of `genes` (row indices)."""
    start, end = (cohort.genes[edge].to_numpy() for edge in ("start", "end"))
    return ((start[:, None] < end[genes]) & (end[:, None] > start[genes])).any(axis=1)
