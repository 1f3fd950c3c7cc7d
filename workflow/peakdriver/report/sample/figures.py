"""Figures of one sample, each from its result tables."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from peakdriver.report.formatting import format_panel_title
from peakdriver.report.style import (
    BLUE,
    FULL_WIDTH,
    GREEN,
    GREY,
    INK,
    SKY,
    VERMILION,
    create_figure,
    get_scatter_style,
    set_log_scale,
)

# The spacing in bp of the cross-correlation curves in qc.json.
SHIFT_STEP = 5
# Quantiles of χ² with two degrees of freedom.
_CONFIDENCE_LEVELS = {5.99: "95%", 13.8: "99.9%"}
_GUIDE_LINE: dict[str, Any] = {"color": INK, "linewidth": 0.7, "linestyle": (0, (4, 3))}


def plot_cross_correlation(qc: dict[str, Any]) -> Figure:
    """Return a plot of each replicate's strand cross-correlation in `qc` (qc.json), by shift."""
    figure, axes = create_figure()
    for number, replicate in enumerate(qc["replicates"], 1):
        if curve := replicate.get("correlation"):
            label = f"replicate {number}" if len(qc["replicates"]) in range(2, 7) else None
            axes.plot(np.arange(len(curve)) * SHIFT_STEP, curve, label=label)
    length = qc["fragment_length"]
    axes.axvline(length, **_GUIDE_LINE, label=f"fragment length, {length} bp")
    if read_length := qc["replicates"][0].get("read_length"):
        axes.axvline(read_length, color=GREY, linewidth=0.8, label=f"read length, {read_length} bp")
    axes.set(xlabel="Shift between strands (bp)", ylabel="Correlation")
    axes.set_xlim(0, min(1000, max(500, 3 * length)))
    axes.legend(loc="upper right")
    return figure


def plot_depths(depths: pd.DataFrame, fit: dict[str, Any]) -> Figure:
    """Return a plot of the island `depths` (depths.tsv), with the `fit` of enrichment.json."""
    figure, axes = create_figure()
    is_fitted = depths["depth"] >= fit["cutoff"]
    for rows, colour, label in (
        (~is_fitted, GREY, "below the cut-off"),
        (is_fitted, BLUE, "reaching it"),
    ):
        axes.plot(*depths[rows].to_numpy().T, "o", markersize=2.8, color=colour, label=label)
    if fit.get("rootogram"):
        curve = pd.DataFrame(fit["rootogram"]).query("expected > 0.3")
        axes.plot(curve["depth"], curve["expected"], color=VERMILION, label="negative binomial")
    axes.axvline(max(1, fit["cutoff"] - 0.5), **_GUIDE_LINE)
    axes.set(xlabel="Island depth", ylabel="Islands")
    set_log_scale(axes.xaxis)
    set_log_scale(axes.yaxis)
    axes.legend(loc="upper right")
    return figure


def plot_rootogram(fit: dict[str, Any]) -> Figure:
    """Return a hanging rootogram of the island depths in `fit` (enrichment.json)."""
    figure, axes = create_figure()
    table = pd.DataFrame(fit["rootogram"])
    table = table[table["observed"].cumsum().shift(fill_value=0) < 0.995 * table["observed"].sum()]
    width = -(-len(table) // 60)
    table = table[: len(table) // width * width]
    bins = table.groupby(np.arange(len(table)) // width).agg(
        {"depth": "mean", "observed": "sum", "expected": "sum"}
    )
    top, height = np.sqrt(bins["expected"]), np.sqrt(bins["observed"])
    axes.bar(bins["depth"], height, 0.85 * width, top - height, color=SKY, label="observed")
    axes.plot(bins["depth"], top, color=VERMILION, label="fitted")
    axes.axhline(0, color=INK, linewidth=0.7)
    axes.use_sticky_edges = False
    axes.set(
        xlabel=f"Island depth (bins of {width})" if width > 1 else "Island depth",
        ylabel="√ islands",
    )
    axes.legend(loc="upper right")
    return figure


def plot_likelihood_surface(fit: dict[str, Any]) -> Figure:
    """Return a contour plot of the deviance by size and mean, from `fit` (enrichment.json)."""
    figure, axes = create_figure()
    size, mean = fit["surface"]["size"], fit["surface"]["mean"]
    deviance = np.array(fit["surface"]["deviance"], float).clip(0, 199)
    levels = [0, 2.3, *_CONFIDENCE_LEVELS, 30, 75, 200]
    shades = [BLUE, "#3D93C4", "#7AB5D7", "#AFD2E7", "#D6E8F3", "#F1F7FB"]
    axes.contourf(size, mean, deviance, levels, colors=shades)
    axes.contour(size, mean, deviance, [min(_CONFIDENCE_LEVELS)], colors=INK, linewidths=0.8)
    axes.plot([], [], color=INK, linewidth=0.8, label="95% region")
    if fit["size"]:
        best = fit["size"], fit["mean"]
        axes.plot(*best, "o", color=VERMILION, markeredgecolor="white", label="best fit")
    axes.set(xlabel="Size κ", ylabel="Mean depth")
    rows, columns = np.nonzero(deviance <= max(100, deviance.min() + 50))
    if np.ptp(rows) and np.ptp(columns):
        axes.set_xlim(size[columns.min()], size[columns.max()])
        axes.set_ylim(mean[rows.min()], mean[rows.max()])
    set_log_scale(axes.xaxis)
    set_log_scale(axes.yaxis)
    axes.legend(loc="upper left")
    return figure


def plot_cutoffs(fit: dict[str, Any]) -> Figure:
    """Return a plot of the size at each cut-off of `fit`. An infinite one is drawn at the top."""
    figure, axes = create_figure()
    rows = [[row["cutoff"], row["size"], *row["size_interval"]] for row in fit["by_cutoff"]]
    cutoff, size, low, high = np.array(rows, float).T
    top = 2 * np.nanmax([0.5, *size])
    axes.vlines(cutoff, low, np.nan_to_num(high, nan=top), color=BLUE, linewidth=1)
    axes.plot(cutoff, np.nan_to_num(size, nan=top), "o", color=BLUE, markersize=4, clip_on=False)
    axes.axvline(fit["cutoff"], **_GUIDE_LINE, label="cut-off used")
    axes.set(xlabel="Minimum island depth in the fit", ylabel="Size κ", ylim=(0, top))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="upper left")
    return figure


def plot_power(power: pd.DataFrame, forecast: pd.DataFrame) -> Figure:
    """Return a plot of `power` (power.tsv), beside the `forecast` of sites by sequencing depth."""
    figure, (left, right) = create_figure(width=FULL_WIDTH, ncols=2)
    for column, colour, label in (
        ("power", BLUE, "a site this strong is detected"),
        ("power_at_least", GREEN, "a site at least this strong is detected"),
        ("share_at_least", GREY, "a site is at least this strong"),
    ):
        # At the fit's logarithmic limit almost every site is weak, and this fraction is zero.
        if (power[column] > 0.005).any():
            left.plot(power["enrichment"], power[column], color=colour, label=label)
    left.set(xlabel="Expected island depth λ", ylabel="Probability", ylim=(0, 1.02))
    figure.legend(loc="outside upper left", ncols=3)
    if forecast.empty:
        right.set_axis_off()
        right.text(0.5, 0.5, "Too few sites for a forecast", ha="center", color=INK)
        return figure
    multiple = forecast["depth_multiple"]
    right.fill_between(multiple, forecast["low"], forecast["high"], color=SKY, alpha=0.35, lw=0)
    right.plot(multiple, forecast["sites"], "o-", markersize=3, color=BLUE)
    right.axvline(1, **_GUIDE_LINE)
    right.set(xlabel="Sequencing depth, as a multiple of this one", ylabel="Sites expected")
    right.set(xlim=(0, None), ylim=(0, 1.1 * max(1, forecast["high"].max())))
    return figure


def plot_read_profile(profile: pd.DataFrame) -> Figure:
    """Return a plot of the density of 5′ ends around a site, from `profile` (profile.tsv)."""
    figure, axes = create_figure()
    for sign, colour, label in ((-1, BLUE, "plus strand"), (1, VERMILION, "minus strand")):
        distance, density = sign * profile["offset"], 100 * profile["density"]
        axes.fill_between(distance, density, color=colour, alpha=0.15, linewidth=0)
        axes.plot(distance, density, color=colour, label=label)
    axes.axvline(0, **_GUIDE_LINE)
    axes.set(xlabel="5′ end, relative to the site (bp)", ylabel="Reads (% per bp)", ylim=(0, None))
    axes.legend(loc="upper right", handlelength=1)
    return figure


def plot_scans(scans: pd.DataFrame, sites: pd.DataFrame) -> Figure:
    """Draw both strands' reads above the likelihood of a site at each position.

    Args:
        scans: The rows of scan_profiles.tsv for up to three regions.
        sites: sites.tsv.

    Returns:
        A full-width figure with a column for each region.
    """
    regions = list(scans.groupby("region", sort=False))
    figure, grid = create_figure(
        width=FULL_WIDTH, height=3.6, nrows=2, ncols=len(regions), sharex="col", squeeze=False
    )
    for (_, scan), (read_axes, likelihood_axes) in zip(regions, grid.T, strict=True):
        chrom, position = scan["chrom"].iloc[0], scan["position"]
        read_axes.fill_between(position, scan["plus"], color=BLUE, linewidth=0, label="plus strand")
        read_axes.fill_between(
            position, -scan["minus"], color=VERMILION, lw=0, label="minus strand"
        )
        read_axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{abs(value):.3g}"))
        likelihood_axes.plot(position, scan["minus_2_log_likelihood"], color=INK)
        inside = (sites["chrom"] == chrom) & sites["position"].between(*position.iloc[[0, -1]])
        start, end = position.iloc[0], position.iloc[-1] + 1
        read_axes.set_title(format_panel_title(sites[inside], chrom, start, end))
        for site in sites[inside].itertuples():
            likelihood_axes.axvspan(
                site.ci_low, site.ci_high + 1, color=GREEN, alpha=0.3, linewidth=0
            )
            likelihood_axes.axvline(site.position, color=GREEN, linewidth=1)
        likelihood_axes.set_xlabel(f"Position on {chrom}")
        likelihood_axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 2.5, 5, 10]))
        likelihood_axes.xaxis.set_major_formatter("{x:,.0f}")
    grid[0, 0].set_ylabel("5′ ends per bp")
    grid[1, 0].set_ylabel("−2 log L")
    grid[0, 0].plot([], [], color=GREEN, label="site, with its 95% interval")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper left", ncols=3)
    return figure


def plot_replicates(sites: pd.DataFrame, *, threshold: float) -> Figure:
    """Return a plot of the reads of `sites` by replicate, coloured where IDR ≤ `threshold`."""
    figure, axes = create_figure()
    reads = sites.filter(regex=r"^reads_\d+$") + 1
    first_reads, other_reads = reads.iloc[:, 0], reads.iloc[:, 1:].mean(axis=1)
    is_reproducible = sites["idr"] <= threshold
    for rows, colour, sign in ((~is_reproducible, GREY, ">"), (is_reproducible, BLUE, "≤")):
        label = f"IDR {sign} {threshold} ({rows.sum():,})"
        axes.plot(
            first_reads[rows],
            other_reads[rows],
            color=colour,
            label=label,
            **get_scatter_style(len(sites)),
        )
    span = reads.min(axis=None), reads.max(axis=None)
    axes.plot(span, span, **_GUIDE_LINE)
    other_label = "replicate 2" if reads.shape[1] == 2 else "the others, mean"
    axes.set(xlabel="Reads + 1 in replicate 1", ylabel=f"Reads + 1 in {other_label}")
    set_log_scale(axes.xaxis)
    set_log_scale(axes.yaxis)
    axes.legend(loc="upper left", markerscale=2)
    return figure


def plot_precision(sites: pd.DataFrame) -> Figure:
    """Return a plot of the width in bp of the 95% intervals of `sites`, against their reads."""
    figure, axes = create_figure()
    width, reads = sites["ci_high"] - sites["ci_low"] + 1, sites["reads"].clip(lower=1)
    axes.plot(reads, width, color=BLUE, alpha=0.6, **get_scatter_style(len(sites)))
    axes.set(xlabel="Reads at the site", ylabel="Width of its 95% interval (bp)")
    set_log_scale(axes.xaxis)
    set_log_scale(axes.yaxis)
    return figure
