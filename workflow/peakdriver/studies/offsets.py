"""Each library's offsets at the features: its GC bias, and its copy number if it has one."""

from typing import NamedTuple

import numpy as np

from peakdriver.peaks.assays.model import ATAC
from peakdriver.studies.counting import Counts

# The prior log odds that a local difference in background is copy number. In ATAC the background
# follows chromatin compartments as closely as the nuclei were intact, which is library quality.
_COPY_NUMBER_LOG_ODDS = 3.0
_ATAC_COPY_NUMBER_LOG_ODDS = -10.0
# Real changes are outliers under either hypothesis, so residuals follow Student's t.
_RESIDUAL_DEGREES = 4
# The standard deviation of a normal variable over its median absolute value.
_MAD_SCALE = 1.4826
# In natural logs: no libraries agree better.
_MIN_RESIDUAL_SD = 0.05


class Offsets(NamedTuple):
    """Features × libraries of natural logs that scale the expected signal.

    Attributes:
        log_gc_bias: The GC bias.
        log_copies: The relative copy number.
        copy_error: The standard error of `log_copies`.
        copy_number_source: "controls", "background" or "none".
    """

    log_gc_bias: np.ndarray
    log_copies: np.ndarray
    copy_error: np.ndarray
    copy_number_source: str

    @property
    def factors(self) -> np.ndarray:
        return np.exp(self.log_gc_bias + self.log_copies)


def _centre_rows(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=1, keepdims=True)


def _compute_copy_number_evidence(log_signal: np.ndarray, log_ratios: np.ndarray) -> float:
    """Compute the log likelihood ratio that the features' signal follows the local depth ratios.

    Copy number scales a peak as it scales the background. Any other local difference in the
    background leaves the peak alone.
    """
    directions = _centre_rows(log_ratios)
    directions /= np.maximum(np.linalg.norm(directions, axis=1, keepdims=True), 1e-9)
    residuals = np.array([_centre_rows(logs) for logs in (log_signal, log_signal - log_ratios)])
    residuals -= np.median(residuals, axis=1, keepdims=True)
    scale = max(_MAD_SCALE * np.median(np.abs(residuals), axis=(1, 2)).min(), _MIN_RESIDUAL_SD)
    z_scores = (residuals * directions).sum(axis=2) / scale
    losses = (_RESIDUAL_DEGREES + 1) / 2 * np.log1p(z_scores**2 / _RESIDUAL_DEGREES).sum(axis=1)
    return float(losses[0] - losses[1])


def choose_offsets(counts: Counts) -> Offsets:
    """Collect the offsets. Depth ratios count as copy number only if the features follow them."""
    log_gc_bias, log_ratios = counts.get_matrix("log_gc_bias"), counts.get_matrix("log_depth_ratio")
    is_atac = counts.assay == ATAC and counts.depth_ratio_source == "background"
    log_odds = _ATAC_COPY_NUMBER_LOG_ODDS if is_atac else _COPY_NUMBER_LOG_ODDS
    if len(log_ratios):
        log_signal = np.log(np.maximum(counts.get_matrix("signal"), 1)) - log_gc_bias
        log_odds += _compute_copy_number_evidence(log_signal, log_ratios)
    if log_odds < 0:
        return Offsets(log_gc_bias, np.zeros_like(log_ratios), np.zeros_like(log_ratios), "none")
    errors = counts.get_matrix("depth_ratio_error")
    return Offsets(log_gc_bias, log_ratios, errors, counts.depth_ratio_source)
