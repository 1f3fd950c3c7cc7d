"""The design matrix of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

TREATED = "treated"
REFERENCE = "reference"
OTHER = "other"


@dataclass(frozen=True)
class Design:
    """A design matrix whose blocking factor is kept apart from the other terms.

    The fit eliminates the blocks' intercepts analytically, so its time is linear in their number.

    Attributes:
        covariates: Libraries × terms, without an intercept. The last term is tested.
        block_indexes: Each library's block, from 0. Without blocks, all are 0.
    """

    covariates: np.ndarray
    block_indexes: np.ndarray

    @cached_property
    def block_indicators(self) -> np.ndarray:
        """Libraries × blocks, 1 where the library is in the block."""
        return np.eye(self.block_indexes.max() + 1)[self.block_indexes]

    @cached_property
    def matrix(self) -> np.ndarray:
        """Libraries × coefficients: an intercept for each block, then the covariates."""
        return np.hstack([self.block_indicators, self.covariates])

    @property
    def tested_term(self) -> np.ndarray:
        """Each library's value of the tested term."""
        return self.covariates[:, -1]

    @property
    def residual_degrees(self) -> int:
        """The residual degrees of freedom."""
        return self.matrix.shape[0] - self.matrix.shape[1]

    @property
    def leverages(self) -> np.ndarray:
        """The diagonal of the hat matrix, for libraries of equal weight."""
        return np.einsum("ij,ji->i", self.matrix, np.linalg.pinv(self.matrix))

    def predict(self, coefficients: np.ndarray) -> np.ndarray:
        """Compute the linear predictor, features × libraries, from features × coefficients."""
        slopes = coefficients[:, -self.covariates.shape[1] :]
        return coefficients[:, self.block_indexes] + slopes @ self.covariates.T


def build_design(is_treated: Sequence[bool], blocks: Sequence[str] = ()) -> Design:
    """Build the design of two conditions, coded ±½ so that the coefficient is the log fold change.

    Args:
        is_treated: For each library, whether it is in the treated condition.
        blocks: For each library, its pair or batch. May be empty.
    """
    labels = np.asarray(blocks) if len(blocks) else np.zeros(len(is_treated))
    condition = np.where(is_treated, 0.5, -0.5)
    return Design(condition[:, None], np.unique(labels, return_inverse=True)[1])


class Comparison(NamedTuple):
    """A test of one coefficient.

    Attributes:
        design: The design whose last coefficient is tested.
        groups: For each library "treated", "reference" or "other".
        blocks: Each library's pair or batch; empty if there are none.
        label: A study's name for the comparison, such as "B vs A"; None outside studies.
        span: For a slope, the change in the numeric column that the coefficient stands for.
    """

    design: Design
    groups: np.ndarray
    blocks: Sequence[str] = ()
    label: str | None = None
    span: float = 1.0


def build_two_condition_comparison(is_treated: Sequence[bool], blocks: Sequence[str]) -> Comparison:
    """Return the comparison for `is_treated` and `blocks`, which are as in `build_design`."""
    groups = np.where(is_treated, TREATED, REFERENCE)
    return Comparison(build_design(is_treated, blocks), groups, blocks)
