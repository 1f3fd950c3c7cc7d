"""A cohort's amplifications and deep deletions, by gene and tumour."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from peakdriver.io.copy_number import AMPLIFICATION, DEEP_DELETION, NO_CALL
from peakdriver.stats.regression import orthonormalise_columns

#: Each event's code in `CopyNumber.calls`, by the key that makes it a phenotype.
EVENT_CODES = {"amplified": AMPLIFICATION, "deleted": DEEP_DELETION}
# A cubic in the rank of the fraction altered follows both a plateau and a threshold.
_RANK_DEGREES = np.arange(1, 4)
# A test conditional on a tumour's count of events needs most of them to lie on other chromosomes.
_MAX_EVENT_FRACTION = 1 / 3


@dataclass(frozen=True)
class CopyNumber:
    """The calls of the tumours that have copy-number data.

    Attributes:
        genes: `gene`, and `chrom`, which is empty for a gene that the gene models lack.
        tumours: The tumours' names, as in the mutation file.
        calls: Genes × tumours, with the codes of `io.copy_number`.
        fraction_altered: Each tumour's fraction of the genome altered (FGA): of the autosomes'
            bases if the input is segments, and otherwise of the genes.
        summary: copy_number.json.
    """

    genes: pd.DataFrame
    tumours: np.ndarray
    calls: np.ndarray
    fraction_altered: np.ndarray
    summary: dict[str, Any]

    def find_columns(self, tumours: Sequence[str] | np.ndarray | pd.Series) -> np.ndarray:
        """Return the column of each of the named `tumours`, or -1 if it has no data."""
        return pd.Index(self.tumours).get_indexer(tumours)

    def get_status(self, event: str, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return `rows` × `columns`: 1 where a gene has the `event`, 0 if not, -1 if unknown."""
        calls = self.calls[rows][:, columns]
        is_unknown = (calls == NO_CALL) | (columns < 0)
        return np.where(is_unknown, np.int8(-1), calls == EVENT_CODES[event])

    @cached_property
    def _event_counts(self) -> dict[str, np.ndarray]:
        """By chromosome, the number of genes with each event, as events × tumours."""
        return {
            str(chrom): np.array(
                [(self.calls[rows] == c).sum(axis=0) for c in EVENT_CODES.values()]
            )
            for chrom, rows in self.genes.groupby("chrom").indices.items()
        }

    def build_instability_terms(self, columns: np.ndarray, chroms: Collection[str]) -> np.ndarray:
        """Build the covariates of chromosomal instability.

        They are a curve in the FGA, and the log counts of chromosomes with an amplification and
        with a deep deletion.

        Args:
            columns: The tumours.
            chroms: Chromosomes whose events are under test. Where they are much of the cohort's
                events, they are left out of the terms, which would otherwise adjust them away.

        Returns:
            Tumours × uncorrelated terms.
        """
        counts = {chrom: values[:, columns] for chrom, values in self._event_counts.items()}
        chromosome_counts = np.sum([values > 0 for values in counts.values()], axis=0)
        totals, fraction = chromosome_counts.sum(axis=1), self.fraction_altered[columns]
        for gene_counts in (counts[chrom] for chrom in sorted(set(chroms))):
            is_dominant = (gene_counts > 0).sum(axis=1) > _MAX_EVENT_FRACTION * totals
            dominant_counts = gene_counts * is_dominant[:, None]
            chromosome_counts -= dominant_counts > 0
            if self.summary["format"] == "genes":
                fraction = fraction - dominant_counts.sum(axis=0) / len(self.genes)
        fraction = fraction.round(9)
        ranks = pd.Series(fraction).rank(pct=True).to_numpy()[:, None]
        terms = [
            fraction,
            ranks**_RANK_DEGREES,
            np.log1p(chromosome_counts.T),
            chromosome_counts.T > 0,
        ]
        return orthonormalise_columns(np.column_stack(terms))

    def tabulate_genes(self) -> pd.DataFrame:
        """Return copy_number.tsv: each gene's counts of tumours, the most often altered first."""
        counts = {event: (self.calls == code).sum(axis=1) for event, code in EVENT_CODES.items()}
        table = self.genes.replace({"chrom": {"": None}})
        table = table.assign(tumours=(self.calls != NO_CALL).sum(axis=1), **counts)
        table = table.assign(**{f"fraction_{key}": table[key] / table["tumours"] for key in counts})
        return table.iloc[np.argsort(-sum(counts.values()), kind="stable")].reset_index(drop=True)

    def tabulate_tumours(self) -> pd.DataFrame:
        """Return copy_number_tumours.tsv: each tumour's FGA, and its counts of altered genes."""
        counts = {event: (self.calls == code).sum(axis=0) for event, code in EVENT_CODES.items()}
        columns = {"tumour": self.tumours, "fraction_genome_altered": self.fraction_altered}
        return pd.DataFrame(columns | counts)
