"""How many copies of each chromosome a tumour has to mutate, read from its passengers.

Women have twice the mutations on X that men have, and none on Y. Any phenotype that goes with
sex would then look like selection there. Nothing here needs a sex column or a chromosome's name:
a chromosome gets a dosage if its fraction of the passengers follows the phenotype.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from peakdriver.io.contigs import contig_of
from peakdriver.selection.codes import Consequence
from peakdriver.selection.cohort import Cohort
from peakdriver.stats.regression import count_index_pairs, fit_counts, standardise_columns

# Fewer passengers than this, in the whole cohort, cannot show a dosage.
_MIN_PASSENGER_COUNT = 10
# A chromosome that falls short of this z misleads one gene by that z times the root of the gene's
# fraction of its mutations, which is negligible.
_MIN_Z_SCORE = ndtri(1 - 0.01 / 2)


@dataclass(frozen=True)
class ChromosomeCounts:
    """Passengers by chromosome and tumour, and what one dosage for all tumours would give.

    `chromosome` is each gene's row of `observed` and `expected`, or -1 if it has none.
    """

    chromosome: np.ndarray
    observed: np.ndarray
    expected: np.ndarray

    def estimate_dosage(
        self, tumours: np.ndarray, phenotype: np.ndarray, covariates: np.ndarray
    ) -> np.ndarray:
        """Estimate each chromosome's passenger rate in each tumour, relative to their mean.

        Args:
            tumours: Row indices into the cohort.
            phenotype: Tumours × columns. With `covariates` it gives the prior, which a tumour's
                count then updates.
            covariates: Tumours × columns.

        Returns:
            Chromosomes × tumours, with a last row of ones for chromosome -1.
        """
        observed, expected = self.observed[:, tumours], self.expected[:, tumours]
        dosage = np.ones((len(observed) + 1, len(tumours)))
        columns = standardise_columns(np.column_stack([phenotype, covariates]))
        for row in np.flatnonzero(_find_dependent_chromosomes(observed, expected, phenotype)):
            counts, means = observed[row], expected[row]
            fit = fit_counts(counts, means, columns)
            prior = np.exp(fit.coefficients[0] + columns @ fit.coefficients[1:])
            posterior = prior * (fit.size + counts) / (fit.size + fit.mean)
            dosage[row] = posterior * means.sum() / (means @ posterior)
        return dosage


def _find_dependent_chromosomes(
    observed: np.ndarray, expected: np.ndarray, phenotype: np.ndarray
) -> np.ndarray:
    """Return a mask of the chromosomes whose counts depend on `phenotype`, by a score test."""
    total = expected.sum(axis=1, keepdims=True) + 1e-9
    fitted = expected * observed.sum(axis=1, keepdims=True) / total
    centre = expected @ phenotype / total
    residual = observed - fitted
    # Poisson's variance, or the empirical one where tumours vary by more.
    variance = np.maximum(
        *(
            terms @ phenotype**2
            - 2 * centre * (terms @ phenotype)
            + centre**2 * terms.sum(axis=1, keepdims=True)
            for terms in (fitted, residual**2)
        )
    )
    return ((residual @ phenotype) ** 2 > _MIN_Z_SCORE**2 * variance + 1e-9).any(axis=1)


def count_by_chromosome(
    cohort: Cohort, gene_contig: np.ndarray, passenger: np.ndarray
) -> ChromosomeCounts:
    """Count each tumour's neutral mutations on the contigs that have genes.

    Args:
        cohort: The annotated mutations.
        gene_contig: Each gene's contig index.
        passenger: A mask of the genes without a significant excess.

    Returns:
        The observed counts, and those expected at equal dosage.
    """
    events = cohort.events
    in_passenger = np.append(passenger, True)[events["gene"].to_numpy()]
    neutral = events["first"] & (in_passenger | (events["consequence"] == Consequence.SYNONYMOUS))
    contig = contig_of(events["locus"].to_numpy()[neutral])
    tumour, tumour_count = events["tumour"].to_numpy()[neutral], len(cohort.tumours)
    contigs = np.flatnonzero(np.bincount(contig) >= _MIN_PASSENGER_COUNT)
    counted = pd.Index(np.intersect1d(contigs, gene_contig))
    row = counted.get_indexer(contig)
    observed = count_index_pairs(row[row >= 0], tumour[row >= 0], (len(counted), tumour_count))

    total = np.bincount(tumour, minlength=tumour_count)
    panel = np.zeros(tumour_count, int) if cohort.coverage is None else cohort.coverage.panel
    expected = np.zeros(observed.shape, np.float32)
    for panel_index in np.unique(panel):
        in_panel = panel == panel_index
        fractions = observed[:, in_panel].sum(axis=1) / max(total[in_panel].sum(), 1)
        expected[:, in_panel] = np.outer(fractions, total[in_panel])
    return ChromosomeCounts(counted.get_indexer(gene_contig), observed.astype(np.int32), expected)
