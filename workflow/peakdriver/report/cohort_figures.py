"""Figures of one tumour cohort, each from its result tables."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import betaincinv

from peakdriver.report.section import Section
from peakdriver.report.style import (
    BLUE,
    FULL_WIDTH,
    GREEN,
    GREY,
    INK,
    MAX_LABEL_COUNT,
    ORANGE,
    PURPLE,
    SERIES,
    SKY,
    VERMILION,
    create_figure,
    label_points,
    set_log_scale,
    wrap_label,
)
from peakdriver.selection.classes import INDELS, MISSENSE, SYNONYMOUS, TRUNCATING

_CHANGE_COLOURS = [SKY, INK, VERMILION, GREY, GREEN, PURPLE]
# Beyond this one gene would compress the axis for all the others.
_MAX_LOG_P = 20
# Rows that stay legible in a forest plot.
MAX_EFFECTS = 20


class ClassGroup(NamedTuple):
    """The indexes in `CLASSES` of one group of consequences, with its plot style."""

    classes: list[int]
    colour: str
    marker: str


#: The gene test's groups of classes, which every table and figure uses.
CLASS_GROUPS = {
    "synonymous": ClassGroup([SYNONYMOUS], GREY, "o"),
    "missense": ClassGroup([MISSENSE], BLUE, "o"),
    "truncating": ClassGroup(TRUNCATING, VERMILION, "s"),
    "indel": ClassGroup(INDELS, GREEN, "D"),
}


def plot_spectra(signatures: pd.DataFrame, exposures: pd.DataFrame) -> Figure:
    """Plot the cohort's 96-channel spectrum, above its signatures if it has several.

    Args:
        signatures: signatures.tsv.
        exposures: signature_shares.tsv, each tumour's fraction of each signature.

    Returns:
        A full-width figure with a panel for each spectrum.
    """
    spectra = {
        f"{signatures['mutations'].sum():,.0f} SNVs of known context": signatures["mutations"]
    }
    names = [name for name in signatures if name.startswith("signature_")]
    if len(names) > 1:
        for name in names:
            fraction = np.average(exposures[name], weights=exposures["burden"])
            spectra[f"Signature {name.removeprefix('signature_')}, {fraction:.0%}"] = signatures[
                name
            ]
    figure, grid = create_figure(
        width=FULL_WIDTH, height=0.6 + 0.75 * len(spectra), squeeze=False, nrows=len(spectra)
    )
    changes = signatures["channel"].str[2:5][::16]
    for axes, (label, values) in zip(grid[:, 0], spectra.items(), strict=True):
        percentages = 100 * values / max(values.sum(), 1e-12)
        colours = np.repeat(_CHANGE_COLOURS, 16)
        axes.vlines(range(96), 0, percentages, colors=colours, linewidth=4.6, capstyle="butt")
        axes.text(0.005, 0.97, label, transform=axes.transAxes, va="top")
        axes.set(xlim=(-1, 96), ylim=(0, 1.4 * max(percentages.max(), 1)), xticks=[], ylabel="%")
    top = grid[0, 0]
    for index, (change, colour) in enumerate(zip(changes, _CHANGE_COLOURS, strict=True)):
        placement = {"transform": top.get_xaxis_transform(), "clip_on": False}
        top.plot([16 * index, 16 * index + 15], [1.1, 1.1], color=colour, linewidth=3, **placement)
        top.text(16 * index + 7.5, 1.18, change, ha="center", **placement)
    grid[-1, 0].set_xlabel("Flanking bases in COSMIC's order: A·A, A·C, A·G, A·T, C·A … T·T")
    return figure


def plot_burden(tumours: pd.DataFrame) -> Figure:
    """Return a plot of the ranked mutation counts of `tumours` (tumours.tsv), by filter status."""
    figure, axes = create_figure()
    ranked = tumours[tumours["burden"] > 0].sort_values("burden", ignore_index=True)
    for status, colour in (("used", BLUE), ("hypermutator", VERMILION), ("same_patient", ORANGE)):
        if len(rows := ranked[ranked["fate"] == status]):
            label = f"{status.replace('_', ' ')} ({len(rows):,})"
            axes.plot(rows.index + 1, rows["burden"], ".", ms=5, color=colour, label=label)
    axes.set(xlabel="Tumours, ranked", ylabel="Mutations")
    set_log_scale(axes.yaxis)
    axes.legend(loc="upper left")
    return figure


def plot_background_fit(genes: pd.DataFrame) -> Figure:
    """Return a plot of observed against expected synonymous mutations of `genes` (genes.tsv)."""
    figure, axes = create_figure()
    genes = genes.sort_values("expected_silent")
    expected, observed = genes["expected_silent"], genes["observed_silent"]
    axes.plot(expected, observed, ".", ms=3, mew=0, color=GREY, label="genes")
    groups = genes.groupby((12 * expected.cumsum() / expected.sum()).clip(upper=11.5) // 1)
    means = groups[["expected_silent", "observed_silent"]].mean().to_numpy().T
    axis_limit = 1.1 * max(expected.max(), observed.max(), 1)
    axes.plot([0, axis_limit], [0, axis_limit], color=INK, linewidth=0.7)
    axes.plot(*means, "o", color=BLUE, markersize=4, label="means of similar genes")
    ticks = [tick for tick in (0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000) if tick <= axis_limit]
    for name in "xy":
        getattr(axes, f"set_{name}scale")("function", functions=(np.arcsinh, np.sinh))
        axes.set(**{f"{name}ticks": ticks, f"{name}lim": (-0.08, axis_limit)})
    axes.set(xlabel="Synonymous mutations expected", ylabel="Synonymous mutations observed")
    axes.legend(loc="upper left")
    return figure


def plot_quantiles(genes: pd.DataFrame, *, fdr: float) -> Figure:
    """Draw a QQ plot of p-values against the uniform distribution, with its 95% band.

    Args:
        genes: Has the columns `gene`, `p` and `q`. Rows without a p are ignored.
        fdr: Genes with q at most this are marked, and the first 16 are labelled.

    Returns:
        A Matplotlib figure, with both axes in −log₁₀ p.
    """
    figure, axes = create_figure()
    genes = genes.dropna(subset="p").sort_values("p", kind="stable")
    size = len(genes)
    expected = -np.log10((np.arange(size) + 0.5) / size)
    observed = -np.log10(genes["p"].clip(lower=10.0**-_MAX_LOG_P).to_numpy())
    ranks = np.unique(np.geomspace(1, size, 60).round().astype(int))
    band = -np.log10(betaincinv(ranks, size + 1 - ranks, [[0.025], [0.975]]))
    axes.fill_between(expected[ranks - 1], *band, color=GREY, alpha=0.3, linewidth=0)
    axes.plot(expected[[0, -1]], expected[[0, -1]], color=INK, linewidth=0.7)
    is_significant, capped = (genes["q"] <= fdr).to_numpy(), observed >= _MAX_LOG_P
    axes.plot(expected[~is_significant], observed[~is_significant], ".", ms=4, color=BLUE)
    for rows, marker, label in (
        (is_significant & ~capped, "o", f"q ≤ {fdr}"),
        (capped, "^", f"p < 1e-{_MAX_LOG_P}"),
    ):
        if rows.any():
            axes.plot(expected[rows], observed[rows], marker, ms=4, color=VERMILION, label=label)
    if is_significant.any():
        axes.legend(loc="upper left", handletextpad=0.2)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.set(xlabel="Expected −log₁₀ p", ylabel="Observed −log₁₀ p")
    labelled_rows = np.flatnonzero(is_significant)[:MAX_LABEL_COUNT]
    label_points(
        axes,
        genes["gene"].iloc[labelled_rows].tolist(),
        expected[labelled_rows],
        observed[labelled_rows],
    )
    return figure


def add_qq_plot(section: Section, stem: str, genes: pd.DataFrame, fdr: float) -> None:
    """Add `plot_quantiles` of `genes` at `fdr` to `section`, as the figure `stem`."""
    caption = (
        "The grey band holds 95% of results under the null. Genes with few mutations cannot give "
        "a small p, so they fall below the line."
    )
    section.add_figure(stem, plot_quantiles(genes, fdr=fdr), "QQ plot", caption)


def plot_rate_ratios(genes: pd.DataFrame) -> Figure:
    """Return a plot of dN/dS by consequence, with 95% intervals, for `genes` of genes.tsv."""
    figure, axes = create_figure(width=FULL_WIDTH, height=3.0)
    for step, name in enumerate(["missense", "truncating", "indel"], -1):
        _, colour, marker = CLASS_GROUPS[name]
        ratio, low, high = (genes[f"dnds_{name}{end}"] for end in ("", "_low", "_high"))
        positions = np.where(ratio > 0, np.arange(len(genes)) + 0.22 * step, np.nan)
        axes.vlines(positions, low.clip(lower=0.1), high, color=colour, linewidth=1)
        axes.plot(positions, ratio.where(ratio > 0), marker, color=colour, markersize=4, label=name)
    axes.axhline(1, color=INK, linewidth=0.7)
    slanted = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(genes) > 10 else {}
    axes.set_xticks(range(len(genes)), genes["gene"], **slanted)
    axes.set(ylabel="dN/dS", xlim=(-0.7, len(genes) - 0.3))
    set_log_scale(axes.yaxis)
    figure.legend(loc="outside upper left", ncols=3)
    return figure


def plot_effects(genes: pd.DataFrame, *, fdr: float, label: str) -> Figure:
    """Draw a forest plot of a differential test, with 95% intervals.

    Args:
        genes: The test's rows, most significant first. Effects are natural log ratios.
        fdr: Points with q at most this are filled.
        label: Says what a positive effect means.

    Returns:
        A figure of the first `MAX_EFFECTS` genes.
    """
    genes = genes[:MAX_EFFECTS].sort_values("effect")
    names = genes["gene"].tolist()
    if genes["level"].nunique() > 1:
        rows = zip(names, genes["level"], strict=True)
        names = [wrap_label(f"{gene}: {level}", 30) for gene, level in rows]
    row_height = 0.15 + 0.12 * max(name.count("\n") for name in names)
    figure, axes = create_figure(height=max(3.0, 1 + row_height * len(genes)))
    positions, is_significant = np.arange(len(genes)), (genes["q"] <= fdr).to_numpy()
    colours = np.where(is_significant, np.where(genes["effect"] > 0, VERMILION, BLUE), GREY)
    axes.hlines(positions, genes["ci_low"], genes["ci_high"], colors=colours, linewidth=1.2)
    axes.scatter(
        genes["effect"],
        positions,
        20,
        np.where(is_significant, colours, "white"),
        edgecolors=colours,
        zorder=3,
    )
    axes.axvline(0, color=INK, linewidth=0.7)
    axes.set_yticks(positions, names, fontsize=7.5)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.set(xlabel="Effect", ylim=(-0.7, len(genes) - 0.3))
    figure.supxlabel(wrap_label(label, 62), fontsize=8.5)
    return figure


def plot_site_profile(profile: pd.DataFrame) -> Figure:
    """Return a plot of the mutation rate by distance in bp, from `profile` (site_profile.tsv)."""
    figure, axes = create_figure()
    for index, (name, rows) in enumerate(profile.groupby("sample", sort=False)):
        midpoints, colour = (rows["distance_from"] + rows["distance_to"]) / 2, SERIES[index % 6]
        axes.vlines(midpoints, rows["ci_low"], rows["ci_high"], color=colour, linewidth=0.8)
        axes.plot(midpoints, rows["ratio"], "o", color=colour, markersize=3)
        axes.plot(
            midpoints,
            rows["fitted"],
            color=colour,
            linewidth=1,
            label=wrap_label(f"{name}, fitted", 40),
        )
    axes.axhline(1, color=INK, linewidth=0.7)
    axes.set(xlabel="Distance from the site (bp)", ylabel="Mutations, observed ÷ expected")
    axes.set_ylim(0, min(axes.get_ylim()[1], 2 * max(1.5, profile["ratio"].max())))
    axes.legend(loc="upper right")
    return figure
