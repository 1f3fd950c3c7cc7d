"""Decide whether a spike-in can scale the libraries, and whether controls show its amount."""

from typing import NamedTuple

import numpy as np

from peakdriver.peaks.assays.model import CHIP
from peakdriver.studies.counting import MIN_SPIKE_IN_FRAGMENTS, Counts
from peakdriver.studies.design import Design
from peakdriver.studies.size_factors import Scales, fit_scales

# Below this fraction of an input, the spike-in's reads may be misalignments or contamination.
_MIN_INPUT_FRACTION = 0.005
# A mock IP recovers little chromatin, so the spike-in has this many times its fraction in a ChIP.
_MOCK_IP_ENRICHMENT = 3
# A spike-in is erratic if the replicates' log signal over it has a standard deviation above the
# first value, which is 1.5-fold between two, and the second times that over the background.
_MAX_RESIDUAL_SD = 0.3
_MAX_SD_RATIO = 2
# A shift at sites is corroborated if their signal over the background shows this fraction of it.
_MIN_CORROBORATED_FRACTION = 1 / 3
_SHIFT_P = 0.05


class SpikeIn(NamedTuple):
    """The assessment of a spike-in.

    Attributes:
        scales: The size factors that it gives.
        uses_controls: Whether they allow for the amounts that the controls show.
        fault: None if it is sound; else "erratic" or "amount".
        cause: A sentence that describes the fault.
    """

    scales: Scales
    uses_controls: bool
    fault: str | None = None
    cause: str | None = None


def _estimate_amounts(counts: Counts) -> np.ndarray | None:
    """Estimate each library's spike-in per unit of chromatin, if the controls can show it."""
    spike_in, control_spike_in = (
        counts.get_matrix("spike_in"),
        counts.get_matrix("control_spike_in"),
    )
    if control_spike_in.min() < MIN_SPIKE_IN_FRAGMENTS:
        return None
    amounts = control_spike_in / counts.get_matrix("control_depth")
    enrichments = amounts / (spike_in / counts.get_matrix("fragments"))
    if amounts.min() < _MIN_INPUT_FRACTION or enrichments.min() > _MOCK_IP_ENRICHMENT:
        return None
    # Outside domains the ChIP's background is nonspecific DNA, so it must show the amounts too.
    log_ratios = np.log(spike_in / counts.get_matrix("background_depth"))
    is_contradicted = np.var(log_ratios - np.log(amounts)) > np.var(log_ratios)
    return None if is_contradicted and counts.features.shape != "domains" else amounts


def assess_spike_in(
    counts: Counts, signal_sums: np.ndarray, by_background: Scales, design: Design
) -> SpikeIn:
    """Scale the libraries by their spike-in, and check the result against the background's.

    Args:
        counts: Counts with a spike-in.
        signal_sums: From `sum_signal`.
        by_background: The same libraries, scaled by their background.
        design: The libraries' design.
    """
    amounts = _estimate_amounts(counts)
    depths = counts.get_matrix("spike_in") / (1 if amounts is None else amounts)
    scales = fit_scales(signal_sums, "spike_in", depths, design)
    spike_in = SpikeIn(scales, uses_controls=amounts is not None)
    if scales.residual_sd > max(_MAX_RESIDUAL_SD, _MAX_SD_RATIO * by_background.residual_sd):
        spike_in_fold, background_fold = (
            np.exp(np.sqrt(2) * one.residual_sd) for one in (scales, by_background)
        )
        cause = (
            f"the spike-in disagrees between replicates: their signal differs {spike_in_fold:.1f}-"
            f"fold over the spike-in, but {background_fold:.1f}-fold over the background"
        )
        return spike_in._replace(fault="erratic", cause=cause)
    # A factor's ChIP has a background that does not follow its binding, unlike a histone mark's.
    has_independent_background = counts.features.shape == "sites" and counts.assay == CHIP
    if (
        has_independent_background
        and amounts is None
        and scales.compute_p(scales.shift) < _SHIFT_P < by_background.compute_p(by_background.shift)
        and by_background.shift / scales.shift < _MIN_CORROBORATED_FRACTION
    ):
        cause = (
            f"signal and background both change {np.exp(abs(scales.shift)):.1f}-fold over the "
            "spike-in, as when the conditions got different amounts of it, and no input shows "
            "the amounts"
        )
        return spike_in._replace(fault="amount", cause=cause)
    return spike_in
