"""One gene's mutations: along its protein, and against the phenotypes that were tested."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from scipy.special import betaincinv

from peakdriver.report.cohort_figures import CLASS_GROUPS
from peakdriver.report.style import FULL_WIDTH, INK, SKY, create_figure, wrap_label

# Bars and codon labels that stay legible in one panel.
_MAX_GROUP_COUNT = 6
_MAX_LABEL_COUNT = 5


def plot_gene(
    name: str,
    codon_count: int,
    mutations: pd.DataFrame,
    changes: pd.DataFrame,
    level_tables: Sequence[tuple[str, pd.DataFrame]],
) -> Figure:
    """Draw a lollipop plot of one gene, beside its mutation frequencies by phenotype.

    Args:
        name: The gene's symbol.
        codon_count: The protein's length.
        mutations: The gene's rows from `select_coding_mutations`.
        changes: Its rows of driver_mutations.tsv.
        level_tables: For each phenotype, a panel's title and the gene's rows of levels.tsv.

    Returns:
        A full-width figure.
    """
    group_count = max((min(len(levels), _MAX_GROUP_COUNT) for _, levels in level_tables), default=0)
    figure, grid = create_figure(
        width=FULL_WIDTH,
        height=max(2.3, 1 + 0.4 * group_count),
        ncols=1 + len(level_tables),
        width_ratios=[3] + [0.9] * len(level_tables),
        squeeze=False,
    )
    _draw_lollipops(grid[0, 0], codon_count, mutations, changes)
    grid[0, 0].set_title(name)
    for axes, (title, levels) in zip(grid[0, 1:], level_tables, strict=True):
        _draw_frequencies(axes, levels)
        axes.set_title(wrap_label(title, 18), loc="right")
    figure.legend(
        *grid[0, 0].get_legend_handles_labels(),
        loc="outside lower left",
        ncols=4,
        handletextpad=0.1,
    )
    return figure


def _draw_lollipops(
    axes: Axes, codon_count: int, mutations: pd.DataFrame, changes: pd.DataFrame
) -> None:
    max_count = 3
    for label, (classes, colour, marker) in CLASS_GROUPS.items():
        counts = mutations["codon"][mutations["class"].isin(classes)].value_counts()
        if len(counts):
            max_count = max(max_count, counts.max())
            axes.vlines(counts.index + 1, 0, counts, color=colour, linewidth=0.5, alpha=0.6)
            axes.plot(counts.index + 1, counts, marker, color=colour, ms=3.2, mew=0, label=label)
    changed = changes[~changes["consequence"].str.startswith("silent")]
    at_codon = changed.groupby(["codon", "consequence"])["protein_change"]
    recurrent = at_codon.size().sort_values(ascending=False, kind="stable")
    labelled: list[int] = []
    for (codon, consequence), mutation_count in recurrent[
        recurrent >= max(3, max_count / 5)
    ].items():
        if len(labelled) < _MAX_LABEL_COUNT and all(
            abs(codon - x) > codon_count / 8 for x in labelled
        ):
            labelled.append(codon)
            names = at_codon.get_group((codon, consequence))
            text = names.mode().iloc[0]
            if names.nunique() > 1 and consequence == "missense":
                text = text[:-1]
            side = "left" if codon < codon_count / 12 else "center"
            axes.text(codon, mutation_count + 0.06 * max_count, text, ha=side, fontsize=7.5)
    axes.set(xlim=(-0.01 * codon_count, 1.01 * codon_count), ylim=(0, 1.2 * max_count))
    axes.set(xlabel="Codon", ylabel="Mutations")
    axes.yaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 5, 10]))


def _draw_frequencies(axes: Axes, levels: pd.DataFrame) -> None:
    levels = levels[levels["tumours"] > 0].nlargest(_MAX_GROUP_COUNT, "tumours").sort_index()
    total, mutated = (levels[name].to_numpy(float) for name in ("tumours", "mutated"))
    positions = np.arange(len(levels))
    # Jeffreys' interval.
    low, high = 100 * betaincinv(mutated + 0.5, total - mutated + 0.5, [[0.025], [0.975]])
    axes.barh(positions, 100 * mutated / total, 0.62, color=SKY)
    axes.hlines(positions, low, high, color=INK, linewidth=0.8)
    sizes = zip(levels["level"], total, strict=True)
    labels = [wrap_label(f"{level} (n\u00a0=\u00a0{n:,.0f})", 22) for level, n in sizes]
    axes.set_yticks(positions, labels, fontsize=7.5)
    axes.set(xlabel="Mutated (%)", ylim=(len(levels) - 0.4, -0.6), xlim=(0, None))
