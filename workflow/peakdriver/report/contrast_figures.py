"""Figures of one contrast, each from its result tables."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from peakdriver.report.formatting import format_peak_title
from peakdriver.report.style import (
    BLUE,
    FULL_WIDTH,
    GREY,
    INK,
    VERMILION,
    create_figure,
    set_log_scale,
    wrap_label,
)

_DIVERGING = LinearSegmentedColormap.from_list("change", [BLUE, "white", VERMILION])
_SEQUENTIAL = LinearSegmentedColormap.from_list("similarity", ["#F1F7FB", BLUE])
_CONDITION_COLOURS = {"treated": VERMILION, "reference": BLUE}
_CHANGE_COLOURS = {"none": GREY, "gained": VERMILION, "lost": BLUE}
# With more replicates, a number does not fit into each cell.
_MAX_ANNOTATED_COUNT = 7
# With more replicates, the columns' labels overlap.
_MAX_LABELLED_COUNT = 24

Replicates = list[dict[str, Any]]


def _label_replicates(axes: Axes, replicates: Replicates, *, label_rows: bool = False) -> None:
    """Label the columns in their conditions' colours, and rule a line between the conditions."""
    labelled = list(enumerate(replicates))[:: 1 + (len(replicates) - 1) // _MAX_LABELLED_COUNT]
    names = [wrap_label(replicate["name"], 18) for _, replicate in labelled]
    ticks = [number for number, _ in labelled]
    axes.set_xticks(ticks, names, rotation=40, ha="right", rotation_mode="anchor")
    axes.set_yticks(*((ticks, names) if label_rows else ([],)))
    for labels in (axes.get_xticklabels(), axes.get_yticklabels()):
        for label, (_, replicate) in zip(labels, labelled, strict=False):
            label.set_color(_CONDITION_COLOURS[replicate["condition"]])
    axes.axvline(
        sum(replicate["condition"] == "treated" for replicate in replicates) - 0.5,
        color=INK,
        lw=0.7,
    )
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def plot_similarity(correlations: np.ndarray, replicates: Replicates) -> Figure:
    """Return a heat map of `correlations` between the `replicates` of contrast.json."""
    figure, axes = create_figure()
    image = axes.imshow(correlations, cmap=_SEQUENTIAL, vmax=1, aspect="auto")
    _label_replicates(axes, replicates, label_rows=True)
    if len(replicates) <= _MAX_ANNOTATED_COUNT:
        midpoint = (1 + correlations.min()) / 2
        for (row, column), value in np.ndenumerate(correlations):
            colour = "white" if value > midpoint else INK
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", color=colour)
    figure.colorbar(image, label="Correlation")
    return figure


def plot_changes(sites: pd.DataFrame, alternative_baseline: tuple[str, float] | None) -> Figure:
    """Draw an MA plot.

    Args:
        sites: The contrast's sites.tsv.
        alternative_baseline: The name and log₂ fold of another normalisation's zero, if any.

    Returns:
        A figure of log₂ fold against the mean fragment count.
    """
    figure, axes = create_figure()
    mean_counts = ((sites["treated"] + sites["reference"]) / 2).clip(lower=0.5)
    size = 6 if len(sites) < 200 else 3
    for change, colour in _CHANGE_COLOURS.items():
        rows = sites["change"] == change
        label = f"{change} ({rows.sum():,})" if change != "none" and rows.any() else None
        points = mean_counts[rows], sites["log2_fold"][rows]
        axes.plot(*points, ".", ms=size, mew=0, color=colour, label=label)
    axes.axhline(0, color=INK, linewidth=0.7)
    if alternative_baseline:
        axes.axhline(
            alternative_baseline[1],
            color=INK,
            linewidth=0.7,
            linestyle=":",
            label=alternative_baseline[0],
        )
    axes.set(xlabel="Mean fragments in a replicate", ylabel="log₂ treated / reference")
    set_log_scale(axes.xaxis)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper left", ncols=3, markerscale=2.5, handlelength=1)
    return figure


def plot_heat_map(log_counts: np.ndarray, replicates: Replicates, noun: str) -> Figure:
    """Draw each feature's counts relative to its mean.

    Args:
        log_counts: Features × replicates of normalised log₂ fragments, in the order to draw.
        replicates: As in contrast.json.
        noun: What the features are, in the plural.

    Returns:
        The figure.
    """
    figure, axes = create_figure()
    centred = log_counts - log_counts.mean(axis=1, keepdims=True)
    limit = max(0.5, np.quantile(np.abs(centred), 0.98))
    image = axes.imshow(
        centred, cmap=_DIVERGING, vmin=-limit, vmax=limit, aspect="auto", interpolation="nearest"
    )
    _label_replicates(axes, replicates)
    axes.set_ylabel(f"{len(log_counts):,} {noun}")
    figure.colorbar(image, label="log₂ over the row's mean")
    return figure


def plot_motif_fractions(motifs: pd.DataFrame, shape: str) -> Figure:
    """Draw the percentage of gained, lost and unchanged features that match each motif.

    Args:
        motifs: Rows of the contrast's motifs.tsv, with a `label`.
        shape: The peak type, such as "sites".

    Returns:
        A bar chart.
    """
    figure, axes = create_figure()
    rows = np.arange(len(motifs))
    for offset, kind in enumerate(["gained", "lost", "unchanged"], -1):
        colour = _CHANGE_COLOURS.get(kind, GREY)
        axes.barh(rows + 0.27 * offset, 100 * motifs[kind], 0.25, color=colour, label=kind)
    axes.set_yticks(rows, [wrap_label(label, 20) for label in motifs["label"]])
    axes.set(xlabel=f"{shape.capitalize()} with a match (%)", ylim=(len(rows) - 0.3, -0.7))
    figure.legend(loc="outside upper left", ncols=3, handlelength=1)
    return figure


def plot_loci(loci: pd.DataFrame, sites: pd.DataFrame, labels: dict[str, str]) -> Figure:
    """Draw both conditions' normalised coverage along up to four features.

    Args:
        loci: The contrast's loci.tsv.
        sites: Its sites.tsv.
        labels: The names of the "treated" and the "reference" condition.

    Returns:
        A full-width figure with a panel for each feature.
    """
    traces, by_name = list(loci.groupby("name", sort=False)), sites.set_index("name")
    figure, grid = create_figure(width=FULL_WIDTH, height=2.9, ncols=len(traces), squeeze=False)
    for (name, trace), axes in zip(traces, grid[0], strict=True):
        site = by_name.loc[str(name)]
        axes.axvspan(site["start"], site["end"], color=GREY, alpha=0.2, linewidth=0)
        for condition, colour in _CONDITION_COLOURS.items():
            label = wrap_label(labels[condition], 50)
            axes.plot(trace["position"], trace[condition], color=colour, label=label)
        axes.set_title(f"{format_peak_title(site)}\nlog₂ fold {site['log2_fold']:+.1f}", fontsize=8)
        axes.set(xlabel=f"Position on {site['chrom']}", ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(2, min_n_ticks=1))
        axes.xaxis.set_major_formatter("{x:,.0f}")
    grid[0, 0].set_ylabel("Coverage in a replicate")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper left", ncols=2)
    return figure
