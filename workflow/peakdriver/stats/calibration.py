"""Check the p-values of a negative control, and recalibrate a test whose control fails."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc, ndtr, ndtri

from peakdriver.stats.multiple_testing import MIN_P_VALUE

# The level at which the control's false positive rate is measured.
_NOMINAL_LEVEL = 0.05
# A calibrated test fails its control with at most this probability.
_FAILURE_PROBABILITY = 0.01


class Calibration(NamedTuple):
    """The outcome of a negative control.

    Attributes:
        test_count: The number of control p-values.
        false_positive_rate: The fraction of them under 0.05.
        inflation: The factor by which χ² statistics are too large; 1 if the control passed.
    """

    test_count: int
    false_positive_rate: float
    inflation: float

    def recalibrate(self, p: np.ndarray) -> np.ndarray:
        """Return `p` after genomic control (Devlin and Roeder 1999), if the control failed."""
        if self.inflation == 1:
            return p
        return np.maximum(2 * ndtr(ndtri(p / 2) / np.sqrt(self.inflation)), MIN_P_VALUE)

    def build_summary(self, control: str) -> dict[str, Any] | None:
        """Return the `negative_control` object for the `control`; None if it had no tests."""
        if not self.test_count:
            return None
        return {
            "passed": self.inflation == 1,
            "control": control,
            "tests": self.test_count,
            "statistic": self.false_positive_rate,
            "expected": _NOMINAL_LEVEL,
            "inflation": self.inflation,
        }


def check_calibration(null_p: np.ndarray) -> Calibration:
    """Test whether too many of `null_p`, from tests of true null hypotheses, are under 0.05."""
    null_p = null_p[np.isfinite(null_p)]
    positive_count, inflation = int((null_p < _NOMINAL_LEVEL).sum()), 1.0
    if bdtrc(positive_count - 1, len(null_p), _NOMINAL_LEVEL) < _FAILURE_PROBABILITY:
        # The tail is matched, since discrete p-values have a median near 1.
        quantile = np.quantile(null_p, _NOMINAL_LEVEL, method="lower")
        inflation = float(ndtri(quantile / 2) / ndtri(_NOMINAL_LEVEL / 2)) ** 2
    return Calibration(len(null_p), positive_count / max(len(null_p), 1), inflation)
