"""The groups of tumours that a test compared, and how many of each have a gene mutated."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from peakdriver.config.selection import DifferentialTest
from peakdriver.io.tables import parse_numbers
from peakdriver.selection.cohort import Cohort
from peakdriver.selection.mutation_status import MUTATED, get_mutation_status
from peakdriver.selection.phenotype_design import build_test_design


@dataclass(frozen=True)
class Grouping:
    """The groups of tumours that a test compared.

    Attributes:
        name: The phenotype.
        group: Each tumour's index into `labels`, or -1 if the test did not use it.
        labels: The groups' names.
        is_ordered: Whether the groups are steps or bins of a number.
    """

    name: str
    group: np.ndarray
    labels: list[str]
    is_ordered: bool

    @classmethod
    def from_test(cls, cohort: Cohort, name: str, test: DifferentialTest) -> Self:
        """Return the groups of `cohort` by the phenotype `name` of `test`; a number's quartiles."""
        design, group = build_test_design(cohort, test), np.full(len(cohort.tumours), -1)
        if design.levels:
            level_indexes, labels = design.build_level_indicators().argmax(axis=1), design.levels
        elif test.order is not None:
            level_indexes, labels = pd.Index(test.order).get_indexer(design.labels), test.order
        else:
            level_indexes, labels = _bin_values(
                parse_numbers(pd.Series(design.labels, dtype="str")).to_numpy()
            )
        group[design.tumours] = level_indexes
        return cls(name, group, labels, is_ordered=not design.levels)

    def count_mutated(self, cohort: Cohort, genes: Mapping[str, np.ndarray]) -> pd.DataFrame:
        """Count the mutated tumours of each group.

        Args:
            cohort: The tumours and their mutations.
            genes: The gene indexes of each gene or gene set, by its name.

        Returns:
            As levels.tsv: `gene`, `level`, `tumours` and `mutated`.
        """
        rows = []
        for gene, indexes in genes.items():
            status = get_mutation_status(cohort, indexes)
            for index, label in enumerate(self.labels):
                level_status = status[self.group == index]
                rows.append(
                    (gene, label, level_status.notna().sum(), (level_status == MUTATED).sum())
                )
        return pd.DataFrame(rows, columns=["gene", "level", "tumours", "mutated"])


def _bin_values(values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    distinct = np.unique(values)
    if len(distinct) <= 5:
        return np.searchsorted(distinct, values), [f"{value:.6g}" for value in distinct]
    edges = np.unique(np.quantile(values, [0.25, 0.5, 0.75], method="lower"))
    edges = edges[edges < distinct[-1]] if edges[0] < distinct[-1] else distinct[-2:-1]
    edge_labels = [f"{edge:.3g}" for edge in edges]
    if len(set(edge_labels)) < len(edge_labels):
        edge_labels = [f"{edge:.10g}" for edge in edges]
    labels = [
        f"≤ {edge_labels[0]}",
        *map(" to ".join, pairwise(edge_labels)),
        f"> {edge_labels[-1]}",
    ]
    return np.searchsorted(edges, values), labels
