"""Each library's size factor, from its signal and a baseline: the background or a spike-in.

Replicates are scaled by their features, since they differ only in depth and IP efficiency. Only
the tested term's part of the scale comes from the baseline.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from peakdriver.studies.design import Design

#: The baseline of size factors that the user gives.
USER_BASELINE = "size_factors"
# The prior standard deviation of a replicate's log signal over each baseline, and the degrees of
# freedom that the prior is worth.
_PRIOR_SD = {"background": 0.2, "spike_in": 0.15, USER_BASELINE: 0.05}
_PRIOR_DEGREES = 4
# Beyond about this many fragments, a feature tells no more of a library's scale.
_SATURATING_FRAGMENTS = 20


@dataclass(frozen=True)
class Scales:
    """Size factors under which the tested term has no effect on the `baseline`.

    Attributes:
        baseline: "background", "spike_in" or `USER_BASELINE`.
        factors: Each library's size factor, with a geometric mean of 1.
        efficiencies: Each library's signal over the baseline, relative to its condition.
        shift: The tested term's effect on the natural log of total signal over the baseline.
        error: The standard error that the scatter of `efficiencies` gives any such effect.
        degrees: The degrees of freedom of `error`.
        residual_sd: The standard deviation of the log efficiencies; 0 without replication.
    """

    baseline: str
    factors: np.ndarray
    efficiencies: np.ndarray
    shift: float
    error: float
    degrees: int
    residual_sd: float

    def compute_p(self, shift: float) -> float:
        """Compute the probability that the scatter of replicates gives so large a log `shift`."""
        return 2 * special.stdtr(self.degrees, -abs(shift) / self.error)


def sum_signal(signal: np.ndarray, added_variance: np.ndarray, depths: np.ndarray) -> np.ndarray:
    """Sum each library's signal, with weights that keep strong features from dominating.

    Args:
        signal: Features × libraries, with the offsets divided out.
        added_variance: The variance that the background adds to `signal`.
        depths: Each library's background depth.
    """
    if not len(signal):
        return depths
    strengths = np.maximum(signal, 0).mean(axis=1) + added_variance.mean(axis=1)
    weights = 1 / (_SATURATING_FRAGMENTS + strengths)
    # Libraries without signal, as of a knock-out, get equal sums per unit of depth.
    noise = np.mean(np.sqrt(weights**2 @ added_variance) / depths)
    return np.maximum(weights @ signal, 0) + 3 * noise * depths + 1e-300


def fit_scales(
    signal_sums: np.ndarray, baseline: str, baseline_depths: np.ndarray, design: Design
) -> Scales:
    """Regress each library's log signal over its depth in the `baseline` on the design."""
    logs, matrix = np.log(signal_sums / baseline_depths), design.matrix
    coefficients = np.linalg.lstsq(matrix, logs)[0]
    squares = ((logs - matrix @ coefficients) ** 2).sum()
    degrees = _PRIOR_DEGREES + design.residual_degrees
    residual_variance = squares / max(design.residual_degrees, 1)
    moderated_variance = (squares + _PRIOR_DEGREES * _PRIOR_SD[baseline] ** 2) / degrees
    # The prior is that of good libraries, so it must not reduce the scatter of poor ones.
    variance = max(residual_variance, moderated_variance)
    log_efficiencies = logs - coefficients[-1] * design.tested_term
    log_factors = np.log(baseline_depths) + log_efficiencies
    return Scales(
        baseline=baseline,
        factors=np.exp(log_factors - log_factors.mean()),
        efficiencies=np.exp(log_efficiencies - log_efficiencies.mean()),
        shift=coefficients[-1],
        error=np.sqrt(variance * np.linalg.inv(matrix.T @ matrix)[-1, -1]),
        degrees=degrees,
        residual_sd=np.sqrt(residual_variance),
    )
