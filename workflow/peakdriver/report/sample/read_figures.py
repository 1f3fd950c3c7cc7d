"""Figures of where a sample's peaks lie, how wide they are, and how its reads lie on them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from peakdriver.io.contigs import Contigs, to_locus
from peakdriver.peaks.fragments.model import Fragments
from peakdriver.peaks.regions.significance import count_in_intervals
from peakdriver.report.formatting import format_panel_title
from peakdriver.report.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    SKY,
    create_figure,
    get_scatter_style,
    set_log_scale,
)

# The cells of a heat map, each about two pixels on the page.
_MAX_ROW_COUNT = 120
_COLUMN_COUNT = 60
# Further peaks would not change the rows' means.
_MAX_PEAK_COUNT = 6000
# About one bin for each pixel of a coverage track.
_TRACK_BINS = 250
# The libraries' labels, which suit every assay.
SAMPLE = "Sample"
CONTROL = "Control"
#: A peak this many bp or fewer from a TSS is at its promoter.
PROMOTER_DISTANCE = 1000
_DISTANCES = [-100_000, -10_000, -PROMOTER_DISTANCE, PROMOTER_DISTANCE + 1, 10_001, 100_001]
_DISTANCE_NAMES = ["over\n100", "10 to\n100", "1 to\n10", "within\n1"]


class Interval(NamedTuple):
    """Part of a contig, 0-based and half-open."""

    chrom: str
    start: int
    end: int


class ScaledLibrary(NamedTuple):
    """A library's `fragments`, and the `weight` of each in a figure."""

    fragments: Fragments
    weight: float

    def compute_coverage(self, edges: np.ndarray) -> np.ndarray:
        """Return the weighted mean coverage between the loci `edges`, along their last axis."""
        centres, length = self.fragments.centres, self.fragments.length
        padding = np.maximum(length - np.diff(edges), 0) // 2
        starts, ends = edges[..., :-1] - padding, edges[..., 1:] + padding
        counts = np.searchsorted(centres, ends) - np.searchsorted(centres, starts)
        return self.weight * length * counts / (ends - starts)


Libraries = dict[str, ScaledLibrary]


def _convert_to_loci(table: pd.DataFrame, column: str, contigs: Contigs) -> np.ndarray:
    return to_locus(contigs.get_index(table["chrom"]), table[column].to_numpy(np.int64))


def scale_libraries(
    chip: Fragments | None, control: Fragments | None, regions: pd.DataFrame
) -> Libraries:
    """Scale the control to the sample's background.

    Args:
        chip: The sample's fragments, if they are available.
        control: The control's fragments, which may be empty.
        regions: The called intervals, which are excluded from the background.

    Returns:
        The libraries by their label in figures; empty without `chip`.
    """
    if not chip:
        return {}
    libraries = {SAMPLE: ScaledLibrary(chip, 1.0)}
    if control:
        called = (
            _convert_to_loci(regions, "start", chip.contigs),
            _convert_to_loci(regions, "end", chip.contigs),
        )
        chip_background, control_background = (
            1 + len(centres) - count_in_intervals(centres, called).sum()
            for centres in (
                chip.drop_outlier_contigs().centres,
                control.drop_outlier_contigs().centres,
            )
        )
        libraries[CONTROL] = ScaledLibrary(control, chip_background / control_background)
    return libraries


def compute_heat_map(
    library: ScaledLibrary, centres: np.ndarray, half_widths: np.ndarray
) -> np.ndarray:
    """Compute coverage around loci, averaging consecutive ones into at most 120 rows.

    Args:
        library: The fragments to count.
        centres: Loci, in the order to draw.
        half_widths: The bp to each side of each.

    Returns:
        Rows × 60 columns of weighted coverage.
    """
    edges = centres[:, None] + np.outer(half_widths, np.linspace(-1, 1, _COLUMN_COUNT + 1)).astype(
        np.int64
    )
    groups = np.array_split(library.compute_coverage(edges), min(_MAX_ROW_COUNT, len(centres)))
    return np.array([group.mean(axis=0) for group in groups])


def plot_heat_map(
    libraries: Libraries, peaks: pd.DataFrame, noun: str, *, half_width: int | None
) -> Figure:
    """Draw each library's coverage at the peaks, below its mean.

    Args:
        libraries: From `scale_libraries`.
        peaks: Has `chrom`, and `summit` or `start` and `end`, in the order to draw.
        noun: The label of the rows.
        half_width: The bp to each side of a summit; None scales each peak to one width.

    Returns:
        A figure with a column for each library.
    """
    peak_count, peaks = len(peaks), peaks[:: 1 + len(peaks) // _MAX_PEAK_COUNT]
    contigs = libraries[SAMPLE].fragments.contigs
    if half_width:
        centres, half_widths = (
            _convert_to_loci(peaks, "summit", contigs),
            np.full(len(peaks), half_width),
        )
    else:
        half_widths = (peaks["end"] - peaks["start"]).to_numpy()
        centres = _convert_to_loci(peaks, "start", contigs) + half_widths // 2
    maps = [compute_heat_map(library, centres, half_widths) for library in libraries.values()]
    figure, (profile_axes, heat_map_axes) = create_figure(
        height=3.8,
        nrows=2,
        ncols=len(maps),
        height_ratios=[1, 3],
        sharex=True,
        sharey="row",
        squeeze=False,
    )
    # The few strongest peaks would leave all others pale.
    max_coverage = max(float(np.quantile(maps[0], 0.98)), 0.05 * maps[0].max(), 1e-9)
    positions = np.linspace(-1, 1, 2 * _COLUMN_COUNT + 1)[1::2]
    for name, values, mean, heat in zip(libraries, maps, profile_axes, heat_map_axes, strict=True):
        mean.plot(positions, values.mean(axis=0), color=BLUE if name == SAMPLE else GREY)
        mean.set_title(name)
        image = heat.imshow(
            values,
            "Blues",
            aspect="auto",
            extent=(-1, 1, peak_count + 0.5, 0.5),
            norm=PowerNorm(0.6, 0, max_coverage),
        )
        if half_width:
            tick_label = f"{half_width / 2000:g}"
            heat.set_xticks([-0.5, 0, 0.5], [f"−{tick_label}", "0", f"+{tick_label}"])
            heat.set_xlabel("kb from the summit")
        else:
            heat.set_xticks([-0.5, 0.5], ["start", "end"])
    profile_axes[0].set(ylabel="Mean", ylim=(0, None))
    heat_map_axes[0].set_ylabel(noun)
    heat_map_axes[0].yaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.colorbar(image, ax=heat_map_axes, label="Coverage")
    return figure


def compute_mean_profiles(libraries: Libraries, peaks: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the mean coverage of each of `libraries` across `peaks`, which have `start` and `end`.

    Each peak is scaled to the central third of 30 columns.
    """
    peaks = peaks[:: 1 + len(peaks) // _MAX_PEAK_COUNT]
    widths = (peaks["end"] - peaks["start"]).to_numpy()
    centres = _convert_to_loci(peaks, "start", libraries[SAMPLE].fragments.contigs) + widths // 2
    return {
        name: compute_heat_map(library, centres, 1.5 * widths).mean(axis=0).reshape(-1, 2).mean(1)
        for name, library in libraries.items()
    }


def plot_tss_distances(distances: pd.Series, noun: str) -> Figure:
    """Return a histogram of signed `distances` in bp to the nearest TSS, of peaks called `noun`."""
    figure, axes = create_figure()
    counts = np.bincount(np.digitize(distances, _DISTANCES), minlength=len(_DISTANCES) + 1)
    colours = [SKY] * 3 + [BLUE] + [SKY] * 3
    bars = axes.bar(range(len(counts)), 100 * counts / counts.sum(), color=colours)
    axes.bar_label(bars, [f"{number:,}" for number in counts], color=INK, fontsize=7.5)
    axes.set_xticks(range(len(counts)), _DISTANCE_NAMES + _DISTANCE_NAMES[-2::-1])
    axes.set(xlabel="← upstream     kb from the TSS     downstream →")
    axes.set(ylabel=f"{noun.capitalize()} (%)")
    axes.margins(y=0.1)
    return figure


def plot_widths(regions: pd.DataFrame) -> Figure:
    """Return a plot of the fold enrichment of `regions` against their width in kb."""
    figure, axes = create_figure()
    widths = (regions["end"] - regions["start"]) / 1000
    axes.plot(
        widths, regions["enrichment"], color=BLUE, alpha=0.6, **get_scatter_style(len(regions))
    )
    axes.set(xlabel="Width (kb)", ylabel="Fold over the background")
    set_log_scale(axes.xaxis)
    set_log_scale(axes.yaxis)
    return figure


def plot_intervals(
    libraries: Libraries, regions: pd.DataFrame, intervals: Sequence[Interval]
) -> Figure:
    """Draw coverage tracks.

    Args:
        libraries: From `scale_libraries`.
        regions: The called regions, which are shaded.
        intervals: What to draw.

    Returns:
        A figure with a panel for each interval.
    """
    figure, grid = create_figure(
        height=1 + 1.4 * len(intervals), nrows=len(intervals), squeeze=False
    )
    for (chrom, start, end), (axes,) in zip(intervals, grid, strict=True):
        chip = libraries[SAMPLE].fragments
        bins = int(np.clip((end - start) // (chip.length // 4), 1, _TRACK_BINS))
        edges = np.linspace(start, end, bins + 1).astype(np.int64)
        loci = to_locus(chip.contigs.get_index([chrom]), edges)
        for name, library in libraries.items():
            style = {"color": BLUE, "fill": True} if name == SAMPLE else {"color": INK, "lw": 0.5}
            axes.stairs(library.compute_coverage(loci), edges / 1000, label=name, **style)
        inside = (regions["chrom"] == chrom) & (regions["end"] > start) & (regions["start"] < end)
        axes.set_title(format_panel_title(regions[inside], chrom, start, end).replace("\n", "; "))
        for row in regions[inside].itertuples():
            axes.axvspan(row.start / 1000, row.end / 1000, color=GREEN, alpha=0.2, lw=0, zorder=0)
        axes.set(xlim=(start / 1000, end / 1000), xlabel=f"Position on {chrom} (kb)")
        axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter("{x:,.10g}")
    figure.supylabel("Coverage", fontsize=8.5)
    grid[0, 0].fill_between([], [], color=GREEN, alpha=0.2, lw=0, label="called")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3)
    return figure
