"""The likelihoods of selection that depends on a phenotype, for a block of genes at a time.

Each is a sum over all tumours, which needs only X = Σ (γ − 1) μ per gene and tumour, and a sum
over the observed mutations. Both are functions of η, the log odds or log strength of selection.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy.special import expit

# exp(η) must stay finite, and a probability this close to 1 is 1.
_MAX_PREDICTOR = 300.0
# This times exp(`_MAX_PREDICTOR`) is finite.
_MAX_PRODUCT = 1e150


class Hits(NamedTuple):
    """Terms sign × log(1 + exp(η + evidence)) of the log likelihood."""

    gene: np.ndarray
    tumour: np.ndarray
    evidence: np.ndarray
    sign: np.ndarray


@dataclass(frozen=True)
class Block:
    """Some genes' data.

    `excess` is X, genes × tumours. `signature` is log(X / burden), centred per gene: how well the
    tumour's spectrum suits the gene's selected bases. Mutation m is in `gene[m]` and `tumour[m]`,
    and has `weight[m]` = γ − 1 > 0. `offset`, genes × tumours, is a known part of η, which
    rules out the tumours in which a gene was not sequenced.
    """

    excess: np.ndarray
    signature: np.ndarray
    gene: np.ndarray
    tumour: np.ndarray
    weight: np.ndarray
    offset: np.ndarray | None = None

    def add_offset(self, predictor: np.ndarray, cells: Any = ...) -> np.ndarray:
        """Return η from `predictor`, its fitted part, which covers the indexed `cells`."""
        return predictor if self.offset is None else predictor + self.offset[cells]

    def sum_by_tumour(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return gene, tumour and the sum of the mutations' `values`, for each mutated pair."""
        tumour_count = self.excess.shape[1]
        cells, inverse = np.unique(self.gene * tumour_count + self.tumour, return_inverse=True)
        return cells // tumour_count, cells % tumour_count, np.bincount(inverse, values, len(cells))


def _compute_softplus_terms(predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row sums of log(1 + exp(η)), and its first two derivatives."""
    return _convert_odds(_compute_odds(predictor))


def _compute_odds(predictor: np.ndarray) -> np.ndarray:
    odds = np.minimum(predictor, _MAX_PREDICTOR)
    return np.exp(odds, out=odds)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _convert_odds(odds: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `_compute_softplus_terms`, from exp(η), which is overwritten."""
    value, curvature = np.zeros(len(odds)), np.empty_like(odds)
    for row in range(len(odds)):
        # Logarithms are the slowest step, so they are taken of products.
        product = 1.0
        for column in range(odds.shape[1]):
            product *= 1 + odds[row, column]
            if product > _MAX_PRODUCT:
                value[row] += np.log(product)
                product = 1.0
        value[row] += np.log(product)
        for column in range(odds.shape[1]):
            complement = 1 / (1 + odds[row, column])
            odds[row, column] *= complement
            curvature[row, column] = odds[row, column] * complement
    return value, odds, curvature


class Likelihood:
    """log L = Σ hits − Σ cost, relative to no selection at all."""

    hits: Hits
    #: The coefficient of `Block.signature` that the model itself implies.
    signature_slope = 0.0

    def __init__(self, block: Block) -> None:
        self.block = block

    def compute_cost(self, predictor: np.ndarray, genes: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the cost summed over tumours, and its two derivatives in η.

        `predictor` is η for the block's rows `genes`, as genes × tumours.
        """
        raise NotImplementedError

    def guess_intercept(self) -> np.ndarray:
        """Return a starting value for each gene's intercept."""
        return np.zeros(len(self.block.excess))

    def compute_null_score(
        self, predictor: np.ndarray, slope: np.ndarray, passengers: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        """Describe each tumour's score as jump × (Bernoulli(probability) − probability).

        Args:
            predictor: η under the null, genes × tumours.
            slope: The first derivative of `compute_cost` there, likewise.
            passengers: The expected unselected mutations of the gene's mean weight, likewise.

        Returns:
            The jump and the probability, each genes × tumours.
        """
        raise NotImplementedError

    def compute_posterior(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return gene, tumour and probability of selection of each mutated pair at `predictor`."""
        gene, tumour, evidence, _ = (part[self.hits.sign > 0] for part in self.hits)
        return gene, tumour, expit(predictor[gene, tumour] + evidence)


class Driver(Likelihood):
    """A selected tumour carries one extra mutation: B = Σ (γ − 1) / X."""

    signature_slope = 1.0

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        gene, tumour, weight = block.sum_by_tumour(block.weight)
        evidence = np.log(weight / block.excess[gene, tumour])
        self.hits = Hits(gene, tumour, evidence, np.ones(len(gene)))

    def compute_cost(self, predictor: np.ndarray, genes: np.ndarray) -> tuple[np.ndarray, ...]:
        return _compute_softplus_terms(predictor)

    def guess_intercept(self) -> np.ndarray:
        gene_count, tumour_count = self.block.excess.shape
        drivers = 0.5 + 0.2 * np.bincount(self.hits.gene, minlength=gene_count)
        return np.log(drivers / (tumour_count + 1 - drivers))

    def compute_null_score(
        self, predictor: np.ndarray, slope: np.ndarray, passengers: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        probability = slope + passengers
        probability /= 1 + passengers
        return slope / probability, probability


class GroupedDriver(Likelihood):
    """`Driver` for tumours whose η is equal within each `group`, with a column for each group.

    It has the same value and derivatives, and serves only to find the optimum.
    """

    signature_slope = Driver.signature_slope

    def __init__(self, model: Driver, group: np.ndarray) -> None:
        self._model, self._sizes = model, np.bincount(group).astype(float)
        zeros, block = np.zeros((len(model.block.excess), len(self._sizes))), model.block
        super().__init__(Block(zeros, zeros, block.gene, group[block.tumour], block.weight))
        self.hits = model.hits._replace(tumour=group[model.hits.tumour])

    def compute_cost(self, predictor: np.ndarray, genes: np.ndarray) -> tuple[np.ndarray, ...]:
        probability = expit(predictor)
        slope = self._sizes * probability
        return np.logaddexp(0, predictor) @ self._sizes, slope, slope * (1 - probability)

    def guess_intercept(self) -> np.ndarray:
        return self._model.guess_intercept()


class Mixture(Likelihood):
    """A selected tumour has every rate multiplied by γ: B = Π γ × exp(−X)."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        gene, tumour, log_gamma = block.sum_by_tumour(np.log1p(block.weight))
        unmutated = -block.excess[gene, tumour]
        # The cost takes every tumour as unmutated, so a mutated one first cancels that term.
        self.hits = Hits(
            np.tile(gene, 2),
            np.tile(tumour, 2),
            np.concatenate([unmutated + log_gamma, unmutated]),
            np.repeat([1.0, -1.0], len(gene)),
        )

    def compute_cost(self, predictor: np.ndarray, genes: np.ndarray) -> tuple[np.ndarray, ...]:
        prior = _compute_softplus_terms(predictor)
        unmutated = _compute_softplus_terms(predictor - self.block.excess[genes])
        return tuple(a - b for a, b in zip(prior, unmutated, strict=True))

    def compute_null_score(
        self, predictor: np.ndarray, slope: np.ndarray, passengers: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        selected, excess = expit(predictor), self.block.excess
        probability = (passengers - selected * np.expm1(-excess)) / (1 + passengers)
        return slope / probability, probability


class Groups(Likelihood):
    """Every tumour's rates are multiplied by 1 + λ (γ − 1), where λ = exp(η)."""

    def __init__(self, block: Block) -> None:
        super().__init__(block)
        self.hits = Hits(block.gene, block.tumour, np.log(block.weight), np.ones(len(block.gene)))

    def compute_cost(self, predictor: np.ndarray, genes: np.ndarray) -> tuple[np.ndarray, ...]:
        drivers = _compute_odds(predictor) * self.block.excess[genes]
        return drivers.sum(axis=1), drivers, drivers.copy()

    def compute_null_score(
        self, predictor: np.ndarray, slope: np.ndarray, passengers: np.ndarray
    ) -> tuple[np.ndarray, ...]:
        mutations = slope + passengers
        # This jump and probability have the variance of the Poisson count that they stand for.
        return slope / mutations * (1 + mutations), mutations / (1 + mutations)

    def compute_posterior(self, predictor: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        odds = predictor[self.hits.gene, self.hits.tumour] + self.hits.evidence
        gene, tumour, log_none = self.block.sum_by_tumour(-np.logaddexp(0, odds))
        return gene, tumour, -np.expm1(log_none)


MODELS: dict[str, type[Likelihood]] = {"driver": Driver, "mixture": Mixture, "groups": Groups}
