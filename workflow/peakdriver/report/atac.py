"""The report on ATAC-seq libraries, for samples and studies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from peakdriver.peaks.quality.atac import LENGTH_STEP, TSS_PROFILE_STEP, TSS_RADIUS
from peakdriver.report.section import Section
from peakdriver.report.style import BLUE, SERIES, create_figure, wrap_label

_COLUMNS = ["tss_enrichment", "median_fragment_length", "nucleosome_free_fraction"]
_COLUMNS += ["mononucleosome_fraction"]
# In bp: beyond three nucleosomes, few fragments are sequenced.
_MAX_PLOTTED_LENGTH = 700


def _plot_curves(curves: Mapping[str, tuple[np.ndarray, np.ndarray]], **labels: Any) -> Figure:
    """Draw a line per library; in one colour and without a legend if the palette is too short."""
    figure, axes = create_figure()
    is_labelled = len(curves) <= len(SERIES)
    style: dict[str, Any] = {} if is_labelled else {"color": BLUE, "alpha": 0.4}
    lines = [axes.plot(*curve, linewidth=1, **style)[0] for curve in curves.values()]
    axes.set(ylim=(0, None), **labels)
    if is_labelled and len(curves) > 1:
        axes.legend(lines, map(wrap_label, curves), handlelength=1, loc="upper right")
    return figure


def add_atac_quality(section: Section, libraries: Mapping[str, Mapping[str, Any]]) -> None:
    """Add to `section` the metrics and curves of `libraries`, which are by name, as in qc.json."""
    if not libraries:
        return
    shifts = {True: "already applied", False: "applied here", None: "not detectable; applied here"}
    rows = [
        {
            "library": name,
            **{key: item[key] for key in _COLUMNS},
            "Tn5_shift": shifts[item["tn5_shifted"]],
        }
        for name, item in libraries.items()
    ]
    section.add_table(
        pd.DataFrame(rows).dropna(axis=1, how="all"),
        "ATAC-seq metrics",
        "Nucleosome-free fragments are under 100 bp, and mononucleosomal ones 180 to 247 bp. "
        "TSS enrichment needs reference.genes.",
    )
    lengths = {
        name: (
            (np.arange(len(counts)) + 0.5) * LENGTH_STEP,
            100 * np.divide(counts, sum(counts) * LENGTH_STEP),
        )
        for name, item in libraries.items()
        if (counts := item["fragment_lengths"])
    }
    if lengths:
        labels = {"xlabel": "Fragment length (bp)", "ylabel": "Fragments (% per bp)"}
        section.add_figure(
            "fragment_lengths",
            _plot_curves(lengths, xlim=(0, _MAX_PLOTTED_LENGTH), **labels),
            "Fragment lengths",
            "A good library has a nucleosome-free mode under 100 bp, and another near 200 bp.",
        )
    distances = np.arange(-TSS_RADIUS, TSS_RADIUS, TSS_PROFILE_STEP) + TSS_PROFILE_STEP / 2
    profiles = {
        name: (distances, item["tss_profile"])
        for name, item in libraries.items()
        if item["tss_profile"]
    }
    if profiles:
        section.add_figure(
            "tss_enrichment",
            _plot_curves(profiles, xlabel="Distance from the TSS (bp)", ylabel="Enrichment"),
            "TSS enrichment",
            "Tn5 insertions along the genes, over their density 2 kb from the TSS.",
        )
