"""Expected neutral mutations by gene and tumour, summed without forming that matrix."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csr_array

from peakdriver.selection.codes import CHANNEL, CHANNEL_NAMES
from peakdriver.selection.control_mutations import ControlMutations
from peakdriver.selection.question import Design
from peakdriver.selection.weights.model import Weights
from peakdriver.stats.regression import count_index_pairs

_SUBSTITUTION = np.unique([name[2:5] for name in CHANNEL_NAMES], return_inverse=True)[1]
# By type: the index of its substitution, such as C>A, or 6 for the types of MNVs and indels.
_VARIANT_CLASS = np.append(_SUBSTITUTION[CHANNEL], [6, 6])
# Iterative proportional fitting of two margins converges to 0.1% within this many steps.
_RAKING_STEP_COUNT = 5


class Dosage(NamedTuple):
    """`values` is chromosomes × tumours, and `row` is each gene's index into it."""

    values: np.ndarray
    row: np.ndarray


def estimate_dosage(weights: Weights, design: Design) -> Dosage:
    """Return each chromosome's relative rate in `weights`, for the tumours of `design`."""
    if not weights.chromosomes:
        return Dosage(np.ones((1, len(design.tumours))), np.zeros(len(weights.names), int))
    values = weights.chromosomes.estimate_dosage(
        design.tumours, design.phenotype, design.covariates
    )
    # All chromosomes without a dosage share the last row, which is all ones.
    rows = np.append(np.flatnonzero((values != 1).any(axis=1)), len(values) - 1)
    new_index = np.full(len(values), len(rows) - 1)
    new_index[rows] = np.arange(len(rows))
    return Dosage(values[rows], new_index[weights.chromosomes.chromosome])


def count_by_variant_class(
    control: ControlMutations, weights: Weights, tumours: np.ndarray, is_included: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return observed and expected coding mutations, as `tumours` × variant classes.

    The classes are the six substitutions, and indels with MNVs. Only the genes marked in
    `is_included` count. The expected counts have the observed totals by tumour and by class.
    """
    mutations = control.mutations[is_included[control.mutations["gene"]]]
    shape = len(weights.level), _VARIANT_CLASS.max() + 1
    observed = count_index_pairs(mutations["tumour"], _VARIANT_CLASS[mutations["type"]], shape)[
        tumours
    ]
    exposure = is_included.astype(np.float32) @ control.exposure
    expected = weights.rates[tumours] @ (exposure[:, None] * np.eye(shape[1])[_VARIANT_CLASS])
    for axis in (0, 1) * _RAKING_STEP_COUNT:
        expected *= observed.sum(axis, keepdims=True) / (expected.sum(axis, keepdims=True) + 1e-300)
    return observed, expected


@dataclass(frozen=True)
class NeutralCounts:
    """Observed `counts` (genes × tumours), and the factors of their expected values.

    The expected count is `exposure` @ `rates`ᵀ, times the gene's `covered_fraction` in the
    tumour's `panel`, times the `dosage`. It is meaningful only relative to a gene's other tumours.
    """

    counts: csr_array
    exposure: np.ndarray
    rates: np.ndarray
    panel: np.ndarray
    covered_fraction: np.ndarray
    dosage: Dosage

    @classmethod
    def from_mutations(
        cls,
        control: ControlMutations,
        weights: Weights,
        tumours: np.ndarray,
        dosage: Dosage,
        is_included: np.ndarray,
    ) -> Self:
        """Count the mutations of `tumours` (indices) in the genes marked in `is_included`.

        Each tumour's rates are scaled to its observed total, so that an error in its burden,
        which all genes share, is not taken for a difference between genes.
        """
        gene_count = len(weights.names)
        gene, tumour = (control.mutations[name].to_numpy() for name in ("gene", "tumour"))
        shape = gene_count, len(weights.level)
        counts = csr_array((is_included[gene] * 1.0, (gene, tumour)), shape=shape)[:, tumours]
        counts.eliminate_zeros()
        panel, covered_fraction = np.zeros(len(tumours), int), np.ones((gene_count, 1))
        if weights.coverage:
            panel, covered_fraction = weights.coverage.panel[tumours], weights.coverage.fraction
        rates = weights.rates[tumours]
        total_exposure = (covered_fraction.T * is_included).astype(np.float32) @ control.exposure
        scale = counts.sum(axis=0) / (np.vecdot(rates, total_exposure[panel]) + 1e-300)
        return cls(
            counts, control.exposure, rates * scale[:, None], panel, covered_fraction, dosage
        )

    def compute_expected_means(self, values: np.ndarray) -> np.ndarray:
        """Return, as genes × columns, the null mean of `values` at a mutation's tumour.

        `values` is tumours × columns. A gene with no expected mutation has means of 0.
        """
        values = np.column_stack([np.ones(len(values)), values])
        sums = np.zeros((len(self.exposure), values.shape[1]))
        for row, dosage in enumerate(self.dosage.values):
            genes = np.flatnonzero(self.dosage.row == row)
            exposure = self.exposure[genes]
            for panel in np.unique(self.panel):
                by_type = self.rates.T @ (values * (dosage * (self.panel == panel))[:, None])
                # Equal dtypes spare a converted copy of `exposure`.
                by_gene = exposure @ by_type.astype(exposure.dtype)
                sums[genes] += self.covered_fraction[genes, panel, None] * by_gene
        return sums[:, 1:] / (sums[:, :1] + 1e-300)
