"""The figures of a study, each from its result tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter
from scipy.cluster import hierarchy

from peakdriver.report.style import (
    BLUE,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    INK,
    VERMILION,
    create_figure,
    get_scatter_style,
    set_log_scale,
    wrap_label,
)
from peakdriver.studies.outputs.annotation import FEATURE_CLASSES
from peakdriver.studies.outputs.groups import GROUP_COLOURS
from peakdriver.studies.outputs.signal import SignalMatrix

_DIVERGING = LinearSegmentedColormap.from_list("change", [BLUE, "white", VERMILION])
_SEQUENTIAL = LinearSegmentedColormap.from_list("signal", ["white", BLUE, INK])
_CHANGE_COLOURS = {"none": GREY, "gained": VERMILION, "lost": BLUE}
_MARKERS = "os^DvPX*"
# As fractions of a PCA's ranges: the size of a character of a library's name.
_CHARACTER_WIDTH = 0.02
_LINE_HEIGHT = 0.09
# With more libraries, their names overlap.
_MAX_NAMED_COUNT = 24


def _assign_styles(levels: Sequence[str], styles: Sequence[str]) -> dict[str, str]:
    return dict(zip(dict.fromkeys(levels), styles, strict=False))


def _add_legend(figure: Figure, entries: list[tuple[str, str, str]]) -> None:
    """Add a legend of (label, colour, marker) above the panels."""
    handles = [Line2D([], [], color=colour, marker=marker, ls="") for _, colour, marker in entries]
    labels = [wrap_label(label, 16) for label, _, _ in entries]
    figure.legend(
        handles, labels, loc="outside upper left", ncols=4, handletextpad=0, columnspacing=1
    )


def _name_points(axes: Axes, pca: pd.DataFrame, flagged: Sequence[str]) -> None:
    """Name the `flagged` libraries, and the others whose names would overlap none."""
    points, names = pca[["PC1", "PC2"]].to_numpy(), pca["library"].tolist()
    scaled = points / np.maximum(np.ptp(points, axis=0), 1e-9)
    lengths = np.array(list(map(len, names)))
    for index, name in enumerate(names):
        dx, dy = np.abs(scaled - scaled[index]).T
        overlaps = (dx < _CHARACTER_WIDTH * (lengths + len(name)) / 2) & (dy < _LINE_HEIGHT)
        if name in flagged or (overlaps.sum() == 1 and len(names) <= _MAX_NAMED_COUNT):
            style = {"size": 6.5, "weight": "bold" if name in flagged else "normal"}
            axes.annotate(
                name,
                points[index],
                (0, 4),
                textcoords="offset points",
                ha="center",
                fontproperties=style,
            )


def plot_pca(
    pca: pd.DataFrame,
    variance_fractions: Sequence[float],
    groups: Sequence[str],
    second_factor: pd.Series | None,
    flagged: Sequence[str],
) -> Figure:
    """Draw the libraries on the first two principal components.

    Args:
        pca: pca.tsv.
        variance_fractions: The variance that each component explains.
        groups: Each library's group, shown by colour.
        second_factor: Each library's level of another factor, shown by marker.
        flagged: Libraries that are named even if there are too many to name all.

    Returns:
        The figure.
    """
    figure, axes = create_figure(height=3.4)
    levels = (
        [""] * len(pca)
        if second_factor is None
        else [f"{second_factor.name} {level}" for level in second_factor]
    )
    colours, markers = _assign_styles(groups, GROUP_COLOURS), _assign_styles(levels, _MARKERS)
    for x, y, group, level in zip(pca["PC1"], pca["PC2"], groups, levels, strict=True):
        axes.plot(x, y, markers[level], color=colours[group], markersize=5)
    _name_points(axes, pca, flagged)
    labels = [f"PC{index + 1} ({variance_fractions[index]:.0%} of variance)" for index in (0, 1)]
    axes.set(xlabel=labels[0], ylabel=labels[1])
    axes.margins(0.15)
    entries = [(group, colour, "o") for group, colour in colours.items()]
    _add_legend(
        figure, entries + [(level, GREY, marker) for level, marker in markers.items() if level]
    )
    return figure


def _order_by_clustering(rows: np.ndarray) -> np.ndarray:
    """The leaf order of average-linkage clustering of `rows` by Euclidean distance."""
    if len(rows) < 3:
        return np.arange(len(rows))
    return hierarchy.leaves_list(hierarchy.linkage(rows, "average"))


def _label_libraries(
    figure: Figure, axes: Axes, libraries: Sequence[str], groups: Sequence[str], order: np.ndarray
) -> None:
    """Draw the groups' colours above the columns in `order`, and name them if they are few."""
    colours = _assign_styles(groups, GROUP_COLOURS)
    band = axes.inset_axes((0, 1.01, 1, 0.035), xlim=(-0.5, len(order) - 0.5), ylim=(0, 1))
    band.bar(np.arange(len(order)), 1, 1, color=[colours[groups[index]] for index in order])
    band.set_axis_off()
    names = [wrap_label(libraries[index], 18) for index in order]
    names = names if len(names) <= _MAX_NAMED_COUNT else []
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.tick_params(length=0, labelsize=7)
    axes.spines[:].set_visible(False)
    _add_legend(figure, [(group, colour, "s") for group, colour in colours.items()])


def plot_correlation(
    correlations: np.ndarray, libraries: Sequence[str], groups: Sequence[str]
) -> Figure:
    """Return a clustered heat map of the `correlations` of `libraries`, marked by `groups`."""
    figure, axes = create_figure(height=3.4)
    order = _order_by_clustering(np.nan_to_num(correlations))
    # The diagonal would take up most of the colour scale.
    values = np.where(np.eye(len(order)), np.nan, correlations[np.ix_(order, order)])
    colour_map = _SEQUENTIAL.with_extremes(bad=GREY)
    image = axes.imshow(values, cmap=colour_map, aspect="auto", interpolation="none")
    _label_libraries(figure, axes, libraries, groups, order)
    axes.set_yticks(axes.get_xticks(), [label.get_text() for label in axes.get_xticklabels()])
    figure.colorbar(image, label="Correlation")
    return figure


def plot_clustered_changes(
    log2_signal: np.ndarray, libraries: Sequence[str], groups: Sequence[str]
) -> Figure:
    """Return a heat map of `log2_signal` (peaks × `libraries`), with columns by `groups`."""
    figure, axes = create_figure(height=3.6)
    centred = log2_signal - log2_signal.mean(axis=1, keepdims=True)
    # Rows are clustered by their pattern, not by the size of their change.
    rows = _order_by_clustering(centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-9))
    columns = np.argsort(pd.factorize(np.array(groups))[0], kind="stable")
    limit = max(0.5, np.quantile(np.abs(centred), 0.98))
    values = centred[np.ix_(rows, columns)]
    image = axes.imshow(
        values, _DIVERGING, vmin=-limit, vmax=limit, aspect="auto", interpolation="none"
    )
    _label_libraries(figure, axes, libraries, groups, columns)
    axes.set(
        yticks=[], ylabel=f"{len(rows):,} changed peaks" if len(rows) > 1 else "1 changed peak"
    )
    figure.colorbar(image, label="log₂ over the peak's mean")
    return figure


def plot_changes(
    x: pd.Series, y: pd.Series, changes: pd.Series, *, is_volcano: bool, **labels: str
) -> Figure:
    """Draw an MA plot or a volcano plot.

    Args:
        x: Each peak's mean count, or its log₂ fold change if `is_volcano`.
        y: Its log₂ fold change, or its −log₁₀ p if `is_volcano`.
        changes: Its `change`.
        is_volcano: Which plot to draw.
        **labels: `xlabel` and `ylabel`.

    Returns:
        The figure.
    """
    figure, axes = create_figure()
    for change, colour in _CHANGE_COLOURS.items():
        rows = changes == change
        axes.plot(
            x[rows], y[rows], color=colour, **get_scatter_style(max(rows.sum(), len(x) // 10))
        )
    (axes.axvline if is_volcano else axes.axhline)(0, color=INK, linewidth=0.7)
    axes.set(**labels)
    if not is_volcano:
        set_log_scale(axes.xaxis)
    counts = {change: (changes == change).sum() for change in ("gained", "lost")}
    _add_legend(
        figure,
        [(f"{name} ({count:,})", _CHANGE_COLOURS[name], ".") for name, count in counts.items()],
    )
    return figure


def plot_feature_classes(peak_sets: dict[str, pd.Series]) -> Figure:
    """Return a stacked bar for each of `peak_sets`, from its peaks' `feature` classes."""
    figure, axes = create_figure(width=FULL_WIDTH, height=1.0 + 0.3 * len(peak_sets))
    left, colours = np.zeros(len(peak_sets)), [*GROUP_COLOURS[: len(FEATURE_CLASSES) - 1], GREY]
    for name, colour in zip(FEATURE_CLASSES, colours, strict=True):
        widths = [100 * (classes == name).mean() for classes in peak_sets.values()]
        axes.barh(range(len(left)), widths, left=left, color=colour, label=name)
        left = left + widths
    labels = [wrap_label(f"{name} ({len(classes):,})", 40) for name, classes in peak_sets.items()]
    axes.set_yticks(range(len(left)), labels)
    axes.set(xlabel="Peaks (%)", xlim=(0, 100), ylim=(len(left) - 0.4, -0.6))
    figure.legend(loc="outside upper right", ncols=len(colours), handlelength=1)
    return figure


def plot_signal(matrix: SignalMatrix, groups: Sequence[str]) -> Figure:
    """Return a heat map of `matrix` for each of `groups`, under its libraries' profiles."""
    colours = _assign_styles(groups, GROUP_COLOURS)
    figure, grid = create_figure(
        width=HALF_WIDTH if len(colours) <= 3 else FULL_WIDTH,
        height=4.6,
        nrows=2,
        ncols=len(colours),
        sharex=True,
        sharey="row",
        squeeze=False,
        height_ratios=[1, 3],
    )
    radius, limit = matrix.distances[-1], max(np.quantile(matrix.heat_maps, 0.99), 0.1)
    panels = zip(colours.items(), matrix.heat_maps, *grid, strict=True)
    for (group, colour), values, profile_axes, axes in panels:
        profiles = matrix.profiles[np.array(groups) == group]
        profile_axes.plot(matrix.distances, profiles.T, color=colour, linewidth=0.5, alpha=0.4)
        profile_axes.plot(matrix.distances, profiles.mean(axis=0), color=colour)
        profile_axes.set_title(wrap_label(group, 14))
        extent = (-radius, radius, len(values), 0)
        image = axes.imshow(
            values,
            _SEQUENTIAL,
            vmin=0,
            vmax=limit,
            aspect="auto",
            extent=extent,
            interpolation="none",
        )
        axes.set(xticks=[-radius, 0, radius], yticks=[])
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: f"{x / 1000:g}".replace("-", "−"))
        )
    grid[0, 0].set(ylabel="Mean coverage", ylim=(0, None))
    grid[1, 0].set_ylabel(f"{matrix.name} ({matrix.anchor_count:,})")
    figure.supxlabel("Distance (kb)", fontsize="medium")
    figure.colorbar(image, ax=grid[1], label="Coverage", extend="max")
    return figure
