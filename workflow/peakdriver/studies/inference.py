"""From counts and a design to tested changes: offsets, size factors, fit and negative control."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from peakdriver.errors import InputError
from peakdriver.studies.changes import Estimates, estimate_changes, tabulate_changes
from peakdriver.studies.counting import Counts
from peakdriver.studies.design import Design
from peakdriver.studies.negative_control import NegativeControl, run_negative_control
from peakdriver.studies.normalisation import Normalisation, choose_normalisation
from peakdriver.studies.offsets import Offsets, choose_offsets
from peakdriver.studies.size_factors import USER_BASELINE, Scales, fit_scales, sum_signal
from peakdriver.studies.spike_in import SpikeIn, assess_spike_in

# The coefficient of variation of a feature's true background about its estimate, up to the width
# in bp beyond which it averages out. Inputs vary this much over a kilobase.
_BACKGROUND_CV = 0.5
_BACKGROUND_CORRELATION_LENGTH = 2000


@dataclass(frozen=True)
class NormalisedFit:
    """The fit of a design, with the result of each step that scales the libraries.

    Attributes:
        size_factors: Each library's size factor under the chosen `normalisation`.
    """

    size_factors: np.ndarray
    offsets: Offsets
    scales: Scales
    spike_in: SpikeIn | None
    estimates: Estimates
    normalisation: Normalisation


@dataclass(frozen=True)
class Inference(NormalisedFit):
    """The test of a design's last term.

    Attributes:
        changes: For each feature `log2_fold`, `ci_low`, `ci_high`, `p` and `q` under the chosen
            `normalisation`. `log2_fold_relative` and `p_relative` are against the median feature,
            and `log2_fold_absolute` and `p_absolute` against the baseline.
    """

    changes: pd.DataFrame
    negative_control: NegativeControl


def _choose_scales(
    counts: Counts, offsets: Offsets, design: Design, method: str
) -> tuple[Scales, SpikeIn | None]:
    """Scale by given size factors, else by a sound spike-in, and else by the background."""
    depths = counts.get_matrix("background_depth")
    signal = counts.get_matrix("signal") / offsets.factors
    signal_sums = sum_signal(signal, counts.get_matrix("added_variance"), depths)
    by_background = fit_scales(signal_sums, "background", depths, design)
    if method == "auto" and counts.libraries[0].user_size_factor:
        factors = counts.get_matrix("user_size_factor")
        return replace(
            fit_scales(signal_sums, USER_BASELINE, factors, design), factors=factors
        ), None
    if not counts.get_matrix("spike_in").any():
        return by_background, None
    spike_in = assess_spike_in(counts, signal_sums, by_background, design)
    if method == "spike_in" and spike_in.fault == "erratic":
        hint = "Leave out the deviating library, or set normalise to auto or sites"
        raise InputError("normalise: spike_in", str(spike_in.cause), hint)
    is_used = spike_in.fault is None or method == "spike_in"
    return spike_in.scales if is_used else by_background, spike_in


def fit_normalised(counts: Counts, design: Design, method: str) -> NormalisedFit:
    """Scale the libraries, and fit `design` at every feature.

    Args:
        counts: The libraries' counts.
        design: The design, with the libraries in the order of `counts`.
        method: The `normalise` setting.

    Returns:
        The fit, without tests.

    Raises:
        InputError: `method` is "spike_in", and the spike-in disagrees between replicates.
    """
    offsets = choose_offsets(counts)
    scales, spike_in = _choose_scales(counts, offsets, design, method)
    exposure = scales.factors * offsets.factors
    estimates = estimate_changes(
        counts.get_matrix("signal"), counts.get_matrix("added_variance"), exposure, design
    )
    normalisation = choose_normalisation(estimates, scales, method=method, assay=counts.assay)
    size_factors = scales.factors * np.exp(normalisation.zero * design.tested_term)
    return NormalisedFit(size_factors, offsets, scales, spike_in, estimates, normalisation)


def infer_changes(
    counts: Counts, design: Design, *, method: str = "auto", min_log2_fold: float = 0.0
) -> Inference:
    """Test the last term of `design` at every feature.

    Args:
        counts: The libraries' counts.
        design: The design, with the libraries in the order of `counts`.
        method: The `normalise` setting.
        min_log2_fold: The null hypothesis is an absolute log₂ fold change of at most this.

    Returns:
        The tests, after the negative control.
    """
    fit = fit_normalised(counts, design, method)
    offsets, scales, estimates = fit.offsets, fit.scales, fit.estimates
    normalisation = fit.normalisation
    # The tested coefficient of any per-library quantity is its product with these weights.
    weights = np.linalg.pinv(design.matrix)[-1]
    signal, background = (counts.get_matrix(name).sum(axis=1) for name in ("signal", "background"))
    background_ratios = background / np.maximum(signal, 1)
    # An error in an offset also scales the background that was subtracted.
    amplification = (1 + background_ratios) ** 2
    # The samples' errors add up, since each is measured against the others.
    copy_variances = (offsets.copy_error @ np.abs(weights)) ** 2 * amplification
    control = run_negative_control(counts, design, estimates.fit.variance + copy_variances)
    offset_variances = copy_variances + control.added_variance * amplification
    widths = counts.features.ends - counts.features.starts
    background_cv = _BACKGROUND_CV * np.sqrt(np.minimum(_BACKGROUND_CORRELATION_LENGTH / widths, 1))
    background_fractions = np.minimum(background_cv * background_ratios, 1)
    log_signal_to_noise = np.log(scales.factors / counts.get_matrix("background_depth"))

    def tabulate_reading(zero: float, error: float, *, with_intervals: bool) -> pd.DataFrame:
        # Unmodelled background does not follow IP efficiency, so it shifts if that differs.
        background_errors = background_fractions * (weights @ log_signal_to_noise + zero)
        variance = offset_variances + background_errors**2 + error**2
        return tabulate_changes(
            estimates,
            zero=zero,
            shared_variance=variance,
            min_log2_fold=min_log2_fold,
            with_intervals=with_intervals,
        )

    changes = tabulate_reading(normalisation.zero, normalisation.error, with_intervals=True)
    median = normalisation.median
    readings = {"relative": (median.change, median.error), "absolute": (0.0, scales.error)}
    for name, (zero, error) in readings.items():
        reading = tabulate_reading(zero, error, with_intervals=False)
        changes[[f"log2_fold_{name}", f"p_{name}"]] = reading[["log2_fold", "p"]]
    return Inference(**vars(fit), changes=changes, negative_control=control)
