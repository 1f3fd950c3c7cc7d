"""A sample's motifs in the report: logos, density around the sites, and reads around them."""

from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import PathPatch
from matplotlib.textpath import TextPath
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D

from peakdriver.io.motifs import MotifMatrix, read_motifs
from peakdriver.peaks.smoothing import smooth_gaussian
from peakdriver.report.section import Section
from peakdriver.report.style import BLUE, GREEN, ORANGE, VERMILION, create_figure

_COLOURS = {"A": GREEN, "C": BLUE, "G": ORANGE, "T": VERMILION}
# Logos that fit one figure.
_MAX_MOTIF_COUNT = 4
# In bits. A lower letter could not be seen.
_MIN_LETTER_HEIGHT = 0.01
# Characters that fit above a logo.
_TITLE_WIDTH = 48


def _draw_logo(axes: Axes, probabilities: np.ndarray) -> None:
    """Schneider and Stephens' (1990) logo, with positions counted from the motif's centre."""
    font = FontProperties(family="DejaVu Sans", weight="bold")
    glyphs = [TextPath((0, 0), letter, size=1, prop=font) for letter in _COLOURS]
    boxes, colours = [glyph.get_extents() for glyph in glyphs], list(_COLOURS.values())
    bits = 2 + (probabilities * np.log2(np.maximum(probabilities, 1e-9))).sum(axis=1)
    positions = np.arange(len(bits)) - len(bits) // 2
    for position, heights in zip(positions, probabilities * bits[:, None], strict=True):
        bottom = 0.0
        for base in np.argsort(heights, kind="stable"):
            box, height = boxes[base], heights[base]
            if height > _MIN_LETTER_HEIGHT:
                transform = Affine2D().translate(-box.x0, -box.y0)
                transform.scale(0.9 / box.width, height / box.height).translate(
                    position - 0.45, bottom
                )
                letter = transform.transform_path(glyphs[base])
                axes.add_artist(PathPatch(letter, facecolor=colours[base], linewidth=0))
            bottom += height
    half = max(len(bits) / 2, 7.5)
    axes.set(xlim=(-half - 0.5, half), ylim=(0, 2), yticks=[0, 1, 2], ylabel="Bits")
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True))


def plot_logos(matrices: list[MotifMatrix], titles: list[str]) -> Figure:
    """Return a figure with the sequence logo of each of `matrices`, under its entry of `titles`."""
    figure, grid = create_figure(
        height=0.5 + 1.15 * len(matrices), nrows=len(matrices), squeeze=False
    )
    for axes, matrix, title in zip(grid[:, 0], matrices, titles, strict=True):
        _draw_logo(axes, matrix.probabilities)
        axes.set_title(fill(title, _TITLE_WIDTH))
    grid[-1, 0].set_xlabel("Position from the motif's centre (bp)")
    return figure


def plot_motif_density(density: pd.DataFrame, anchor: str) -> Figure:
    """Return a plot of matches per kb in `density`, by distance in bp from the `anchor`."""
    figure, axes = create_figure()
    lines, names = [], []
    for name, curve in density.groupby("motif", sort=False):
        lines += axes.plot(curve["distance"], curve["matches_per_kb"])
        names.append(fill(str(name), 16))
    axes.set(xlabel=f"Distance from the {anchor} (bp)", ylabel="Matches per kb", ylim=(0, None))
    axes.legend(lines, names)
    return figure


def plot_oriented_reads(profile: pd.DataFrame) -> Figure:
    """Return a plot of one motif's `profile` (motif_profile.tsv), smoothed less if it is sharp."""
    figure, axes = create_figure()
    along = profile["along"].to_numpy()
    width = float(np.clip(along.sum() / max(along.max(), 1e-9) / 30, 0.5, 4))
    for column, label in (("along", "Reads along the motif"), ("against", "Reads against it")):
        axes.plot(
            profile["distance"], smooth_gaussian(profile[column].to_numpy(), width), label=label
        )
    half_width = min(profile["distance"].max(), 120 * width)
    axes.set(xlabel="Distance along the motif from its centre (bp)", xlim=(-half_width, half_width))
    axes.set(ylabel="5′ ends per site and bp", ylim=(0, 1.25 * axes.get_ylim()[1]))
    axes.legend(loc="upper center", ncols=2)
    return figure


def _format_title(motif: pd.Series) -> str:
    return motif["motif"] + (
        f" (like {motif['best_match']})" if pd.notna(motif["similarity"]) else ""
    )


def _add_finding(section: Section, top_motif: pd.Series, anchor: str) -> None:
    name = top_motif["consensus"].strip("N") or top_motif["motif"]
    detail = (
        f"Its matches are {top_motif['enrichment']:.1f} times as dense at the {anchor}s as nearby."
    )
    if pd.notna(top_motif["similarity"]):
        detail += f" It resembles {top_motif['best_match']}."
    if top_motif["sites"]:
        section.add_finding(f"{top_motif['share']:.0%} are at the motif {name}.", detail)
    else:
        section.add_finding(f"The most enriched motif is {name}.", detail)


def add_motifs(section: Section, shape: str) -> list[str]:
    """Add any motifs to `section`, whose peak type is `shape`; return the methods' sentences."""
    motifs = section.read_table("motifs")
    if motifs.empty:
        return []
    anchor, top_motifs = "site" if shape == "sites" else "summit", motifs[:_MAX_MOTIF_COUNT]
    density, profile = (section.read_table(f"motif_{stem}") for stem in ("density", "profile"))
    _add_finding(section, motifs.iloc[0], anchor)
    section.add_heading("Motifs")
    matrices = read_motifs(section.directory / "motifs.meme")[:_MAX_MOTIF_COUNT]
    logos = plot_logos(matrices, [_format_title(motif) for _, motif in top_motifs.iterrows()])
    caption = "Most enriched first. A taller letter is a base that the motif needs more."
    section.add_figure("motif_logos", logos, "Logos", caption)
    section.add_figure(
        "motif_density",
        plot_motif_density(density[density["motif"].isin(top_motifs["motif"])], anchor),
        f"Motifs around the {anchor}s",
        f"The strongest {anchor}s are placed here by their reads alone. A motif that the protein "
        "binds has a narrow peak; a partner's has a broad one.",
    )
    if len(profile):
        name = profile["motif"].iloc[0]
        section.add_figure(
            "motif_reads",
            plot_oriented_reads(profile[profile["motif"] == name]),
            f"Reads around {name}",
            "Each site is oriented by its motif's strand. Asymmetry shows where the protein "
            "and its partners cover the DNA.",
        )
    caption = "The offset is how far along a motif the reads put its sites, in bp."
    table = motifs
    if motifs["similarity"].isna().all():
        table = motifs.drop(columns=["best_match", "similarity"])
    section.add_table(table, "Motifs", caption, file="motifs.tsv")

    sentences = []
    if (motifs["source"] == "learned").any():
        sentences.append(
            "Motifs were learned by expectation-maximisation (Bailey and Elkan 1994), with a "
            f"prior on their position near each {anchor}."
        )
    if motifs["sites"].any():
        sentences.append(
            "A site that sat on a motif with a probability over a half took its centre as its "
            "position; p-values were not changed."
        )
    return sentences
