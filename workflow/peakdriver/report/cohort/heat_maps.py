"""A cohort's grids: genes by tumour (the oncoplot), genes by level, and genes by gene."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from peakdriver.io.copy_number import AMPLIFICATION, DEEP_DELETION
from peakdriver.report.cohort.groups import Grouping
from peakdriver.report.cohort_figures import CLASS_GROUPS
from peakdriver.report.formatting import format_percent
from peakdriver.report.style import (
    BLUE,
    FULL_WIDTH,
    GREY,
    HALF_WIDTH,
    INK,
    VERMILION,
    create_figure,
    label_grid,
    wrap_label,
)

# Rows and columns that stay legible in a half-width grid.
MAX_GENES = 20
MAX_LEVELS = 8
# Phenotypes below the oncoplot, each of which needs a legend.
MAX_STRIPS = 4
_EMPTY = "#ECEFF2"
# Of Paul Tol's muted scheme, which is colour-blind safe and unlike the classes' colours.
_LEVEL_COLOURS = ["#DDCC77", "#332288", "#CC6677", "#88CCEE", "#882255", "#999933", "#AA4499"]
# Where a tumour has several mutations in a gene, the last of these is shown.
_CLASS_PRECEDENCE = ["missense", "indel", "truncating"]
# Paler than the mutations, which are drawn on top of them.
_COPY_NUMBER_EVENTS = {
    "amplification": (AMPLIFICATION, "#F2A9B4"),
    "deep deletion": (DEEP_DELETION, "#9CCBEE"),
}
# The colour scale ends at an odds ratio of 20, since some estimates are unbounded.
_MAX_EFFECT = 3
# A smaller group's 100% would leave all the others pale.
_MIN_SCALING_GROUP_SIZE = 10


def plot_oncoplot(
    genes: Sequence[str],
    mutations: pd.DataFrame,
    burden: np.ndarray,
    strips: Sequence[Grouping],
    copy_number: np.ndarray | None = None,
) -> Figure:
    """Draw genes × tumours, sorted by the first phenotype and then by mutated genes.

    Args:
        genes: The rows' symbols.
        mutations: Has `row` (an index into `genes`), `tumour` and `class`.
        burden: Each tumour's mutation count, drawn above.
        strips: The phenotypes, drawn below.
        copy_number: Calls as genes × tumours. An event is drawn around any mutation.

    Returns:
        A full-width figure.
    """
    cells = np.zeros((len(genes), len(burden)), int)
    for code, name in enumerate(_CLASS_PRECEDENCE, 1):
        class_mutations = mutations[mutations["class"].isin(CLASS_GROUPS[name].classes)]
        cells[class_mutations["row"], class_mutations["tumour"]] = code
    names, edges = [*_CLASS_PRECEDENCE], cells
    colours = [CLASS_GROUPS[name].colour for name in names]
    for name, (call, colour) in _COPY_NUMBER_EVENTS.items() if copy_number is not None else ():
        names.append(name)
        colours.append(colour)
        edges = np.where(copy_number == call, len(names), edges)
    cells = np.where(cells > 0, cells, edges)
    frequencies = (cells > 0).mean(axis=1)
    rows = np.argsort(-frequencies, kind="stable")
    keys = [-burden, *(cells[rows[::-1]] == 0)]
    if strips:
        keys.append(np.where(strips[0].group < 0, len(strips[0].labels), strips[0].group))
    order = np.lexsort(keys)

    heights = [0.45, 0.17 * len(genes), *[0.17] * len(strips)]
    figure, grid = create_figure(
        width=FULL_WIDTH,
        height=sum(heights) + 0.75 + 0.45 * len(strips),
        nrows=len(heights),
        height_ratios=heights,
    )
    (top, matrix, *below), min_burden = grid, max(1, burden.min() / 2)
    top.fill_between(
        np.arange(len(order)), burden[order] + 1, 1, step="mid", color=GREY, lw=0, rasterized=True
    )
    top.set(
        yscale="log", xticks=[], xlim=(-0.5, len(order) - 0.5), ylim=(min_burden, burden.max() + 2)
    )
    ticks = [10**power for power in range(1, len(str(burden.max()))) if 10**power >= min_burden][
        -2:
    ]
    top.set_yticks(ticks, [f"{tick:,}" for tick in ticks])
    top.minorticks_off()
    top.set_ylabel("Burden", rotation=0, ha="right", va="center")
    labels = [f"{genes[row]}  {format_percent(frequencies[row])}" for row in rows]
    bands = np.stack([edges, cells, edges], axis=1)[rows].reshape(-1, len(order))
    _draw_cells(matrix, bands[:, order], [_EMPTY, *colours], labels)
    _add_legend(matrix, names, colours)
    for axes, strip in zip(below, strips, strict=True):
        group, names, colours = _colour_levels(strip)
        _draw_cells(axes, group[None, order] + 1, ["white", *colours], [wrap_label(strip.name, 18)])
        _add_legend(axes, names, colours)
    return figure


def _colour_levels(strip: Grouping) -> tuple[np.ndarray, list[str], list]:
    """Each tumour's colour, or -1, and the colours' names. Rare categories are merged."""
    size = len(strip.labels)
    if strip.is_ordered:
        return strip.group, strip.labels, list(colormaps["Purples"](np.linspace(0.25, 1, size)))
    if size <= len(_LEVEL_COLOURS):
        return strip.group, strip.labels, _LEVEL_COLOURS[:size]
    sizes = np.bincount(strip.group[strip.group >= 0])
    largest_levels = np.sort(np.argsort(-sizes, kind="stable")[: len(_LEVEL_COLOURS)])
    code = np.full(size, len(largest_levels))
    code[largest_levels] = np.arange(len(largest_levels))
    names = [*(strip.labels[index] for index in largest_levels), "others"]
    return np.where(strip.group < 0, -1, code[strip.group]), names, [*_LEVEL_COLOURS, GREY]


def _draw_cells(axes: Axes, codes: np.ndarray, colours: list, labels: list[str]) -> None:
    image = np.array([to_rgb(colour) for colour in colours])[codes]
    extent = -0.5, codes.shape[1] - 0.5, len(labels) - 0.5, -0.5
    axes.imshow(image, aspect="auto", interpolation="nearest", extent=extent)
    axes.hlines(np.arange(len(labels) - 1) + 0.5, *axes.get_xlim(), color="white", linewidth=1.5)
    axes.set_yticks(range(len(labels)), labels)
    axes.set_xticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _add_legend(axes: Axes, names: Sequence[str], colours: list) -> None:
    labels = [wrap_label(name, 32) for name in names]
    widest = min(max(map(len, names)), 32)
    axes.legend(
        [Patch(color=colour) for colour in colours],
        labels,
        loc="upper left",
        bbox_to_anchor=(0, 0),
        ncols=max(1, 115 // (widest + 6)),
        borderaxespad=0,
        handlelength=1,
        columnspacing=1.2,
    )


def plot_levels(levels: pd.DataFrame, genes: pd.DataFrame, *, name: str, fdr: float) -> Figure:
    """Draw the percentage of each level's tumours in which each gene is mutated.

    Args:
        levels: As levels.tsv.
        genes: Has `gene` and `q`, most significant first.
        name: The phenotype.
        fdr: Genes with q at most this get a star.

    Returns:
        A heat map.
    """
    genes = genes[:MAX_GENES]
    sizes = levels.groupby("level", sort=False)["tumours"].max()
    sizes = sizes[sizes.index.isin(sizes[sizes > 0].nlargest(MAX_LEVELS).index)]
    frequencies = levels.assign(frequency=100 * levels["mutated"] / levels["tumours"])
    table = frequencies.pivot(index="gene", columns="level", values="frequency")
    values = table.reindex(index=genes["gene"], columns=sizes.index).to_numpy(float)
    is_upright = sizes.index.str.len().max() > 40 / len(sizes) or len(sizes) > 5
    figure, axes = create_figure(height=(2.3 if is_upright else 1.1) + 0.17 * len(genes))
    max_percent = max(np.nanmax(values[:, sizes >= _MIN_SCALING_GROUP_SIZE], initial=0), 1)
    colours = LinearSegmentedColormap.from_list("frequency", ["white", BLUE])
    axes.pcolormesh(
        values, cmap=colours, vmin=0, vmax=max_percent, edgecolors="white", linewidth=0.5
    )
    for (row, column), value in np.ndenumerate(values):
        if np.isfinite(value):
            colour = "white" if value > 0.6 * max_percent else INK
            text = format_percent(value / 100).removesuffix("%")
            axes.text(column + 0.5, row + 0.55, text, ha="center", va="center", color=colour)
    if is_upright:
        labels = [wrap_label(f"{level} (n\u00a0=\u00a0{n:,})", 24) for level, n in sizes.items()]
    else:
        labels = [f"{level}\nn = {n:,}" for level, n in sizes.items()]
    names = genes["gene"].mask(genes["q"] <= fdr, "* " + genes["gene"])
    label_grid(axes, labels, names, 90 if is_upright else 0)
    figure.suptitle(wrap_label(f"Tumours mutated (%), by {name}", 55), fontsize=9)
    return figure


def plot_pairs(pairs: pd.DataFrame, genes: Sequence[str], *, fdr: float) -> Figure:
    """Draw the effect of each pair of genes.

    Args:
        pairs: pairs.tsv.
        genes: The genes to draw, in order.
        fdr: Pairs with q at most this get a dot.

    Returns:
        A triangular heat map.
    """
    index = pd.Index(genes)
    gene_indexes = np.array([index.get_indexer(pairs[name]) for name in ("gene", "other")])
    pairs, gene_indexes = (
        pairs[(gene_indexes >= 0).all(axis=0)],
        gene_indexes[:, (gene_indexes >= 0).all(axis=0)],
    )
    row, column = gene_indexes.max(axis=0) - 1, gene_indexes.min(axis=0)
    effects = np.full((len(genes) - 1,) * 2, np.nan)
    effects[row, column] = pairs["effect"]
    figure, axes = create_figure(
        width=HALF_WIDTH, height=min(HALF_WIDTH + 0.5, 2.2 + 0.2 * len(genes))
    )
    colours = LinearSegmentedColormap.from_list("effect", [BLUE, "#F6F7F8", VERMILION])
    cells = axes.pcolormesh(
        effects, cmap=colours, vmin=-_MAX_EFFECT, vmax=_MAX_EFFECT, edgecolors="white", lw=0.5
    )
    is_significant = (pairs["q"] <= fdr).to_numpy()
    axes.plot(
        column[is_significant] + 0.5,
        row[is_significant] + 0.5,
        "o",
        ms=5,
        color=INK,
        mec="white",
        mew=0.6,
    )
    label_grid(axes, genes[:-1], genes[1:])
    label = "← exclude each other     effect     occur together →"
    figure.colorbar(cells, label=label, location="bottom", extend="both", shrink=0.8, aspect=30)
    return figure
