"""A colour-blind-safe style for every figure, and export as PDF and SVG."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeGuard

import matplotlib
import numpy as np
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator
from matplotlib.transforms import Bbox

from peakdriver.report.fonts import add_fallback_fonts, find_unsupported_characters

# Okabe and Ito's palette.
BLUE = "#0072B2"
VERMILION = "#D55E00"
GREEN = "#009E73"
ORANGE = "#E69F00"
SKY = "#56B4E9"
PURPLE = "#CC79A7"
GREY = "#A5ADB5"
INK = "#1F2933"
SERIES = [BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY]
# Figure widths in inches: one column of the page, and both.
HALF_WIDTH = 4.4
FULL_WIDTH = 9.0
# More labels than this overlap in a figure of the default height.
MAX_LABEL_COUNT = 16
# A title may exceed its panel by this many inches before it is wrapped.
_OVERHANG = 0.15
# Padding in inches around text that overflows the figure.
_MARGIN = 0.04
# Titles are not wrapped to fewer characters, which would split names.
_MIN_LINE_LENGTH = 16
# A larger scatter is rasterised, since each vector point takes about 100 bytes.
_MAX_VECTOR_POINT_COUNT = 500

_STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.7,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 10),
    "axes.prop_cycle": cycler(color=SERIES),
    "lines.linewidth": 1.4,
    "legend.edgecolor": "none",
    "legend.fontsize": 8,
    **dict.fromkeys(["text.color", "axes.labelcolor", "axes.edgecolor"], INK),
    **dict.fromkeys(["xtick.color", "ytick.color"], INK),
    # Users' names may hold dollar signs.
    "text.parse_math": False,
    # Text is then as wide when the layout is solved as it is in the PDF and the SVG.
    "text.hinting": "no_hinting",
    # Of what is rasterised within a vector figure.
    "savefig.dpi": 300,
    "pdf.fonttype": 42,
    "svg.hashsalt": "peakdriver",
}


def create_figure(
    *, width: float = HALF_WIDTH, height: float = 3.0, **grid: Any
) -> tuple[Figure, Any]:
    """Create a figure in the report's style.

    Args:
        width: In inches.
        height: In inches.
        **grid: Passed to `Figure.subplots`.

    Returns:
        The figure, and its axes as `Figure.subplots` returns them.
    """
    matplotlib.rcParams.update(_STYLE)
    # Matplotlib warns at every measurement of every such glyph; `save_figure` reports them once.
    warnings.filterwarnings(
        "ignore", r"Glyph \d+ .* missing from font|Matplotlib currently does not"
    )
    figure = Figure(figsize=(width, height), layout="constrained")
    return figure, figure.subplots(**grid)


def get_scatter_style(point_count: int) -> dict[str, Any]:
    """Return `Axes.plot` keywords for a scatter of `point_count` points, larger if they are few."""
    size = 7 if point_count < 300 else 3
    return {"linestyle": "", "marker": ".", "markersize": size, "mew": 0}


def set_log_scale(axis: Axis) -> None:
    """Make `axis` logarithmic, with plain numbers. Call it after the data are drawn."""
    assert isinstance(axis.axes, Axes)
    axis.axes.set(**{"xscale" if axis is axis.axes.xaxis else "yscale": "log"})
    low, high = axis.get_view_interval()
    multiples = (1,) if high > 300 * low else (1, 2, 5) if high > 5 * low else (1, 1.5, 2, 3, 5, 7)
    axis.set_major_locator(LogLocator(subs=multiples))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


def label_points(axes: Axes, names: list[str], xs: Any, ys: Any) -> None:
    """Label points in a column on the right, with a line to each.

    Args:
        axes: Its x range is extended for the labels.
        names: At most `MAX_LABEL_COUNT` labels, from the highest point down.
        xs: The points' x in data coordinates.
        ys: Their y.
    """
    if not names:
        return
    axes.autoscale_view()
    (left, right), (bottom, top) = axes.get_xlim(), axes.get_ylim()
    axes.set_xlim(left, right + 0.3 * (right - left))
    step, height = (top - bottom) / (MAX_LABEL_COUNT + 1), top
    for index, (name, x, y) in enumerate(zip(names, xs, ys, strict=True)):
        height = max(min(y, height - step), bottom + step * (len(names) - index))
        axes.plot([x, right], [y, height], color=GREY, linewidth=0.4, zorder=1, scalex=False)
        axes.text(right, height, f" {name}", va="center", fontsize=7.5)


def label_grid(axes: Axes, columns: Iterable[str], rows: Iterable[str], rotation: int = 90) -> None:
    """Label the `columns` and `rows` of a `pcolormesh`, the former at `rotation` degrees."""
    for axis, labels, angle in ((axes.xaxis, list(columns), rotation), (axes.yaxis, list(rows), 0)):
        axis.set_ticks(np.arange(len(labels)) + 0.5, labels, rotation=angle)
    axes.invert_yaxis()
    axes.tick_params(length=0, labelsize=7.5)
    axes.spines[:].set_visible(False)


def wrap_label(name: str, width: int = 24) -> str:
    """Return `name` on lines of at most `width` characters."""
    return textwrap.fill(name, width)


class SavedFigure(NamedTuple):
    """A figure as SVG text and as a PDF in base64, with its size in inches.

    `pdf_lacks_glyphs` is true if no installed font has some of its characters.
    """

    svg: str
    pdf: str
    width: float
    height: float
    pdf_lacks_glyphs: bool


def save_figure(figure: Figure, pdf: Path) -> SavedFigure:
    """Write `figure` to the path `pdf`, and return it for the page, unclipped and undated."""
    unsupported = find_unsupported_characters(figure)
    missing = add_fallback_fonts(figure, unsupported) if unsupported else set()
    for line in (line for axes in figure.axes for line in axes.lines):
        if line.get_linestyle() == "None":
            line.set_rasterized(np.size(line.get_xdata()) > _MAX_VECTOR_POINT_COUNT)
    frame = _solve_layout(figure)
    pdf.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(pdf, bbox_inches=frame, metadata={"CreationDate": None})
    svg = io.StringIO()
    # Text that is not converted to outlines is drawn by the reader's browser, with its own fonts.
    with matplotlib.rc_context({"svg.fonttype": "none" if missing else "path"}):
        figure.savefig(svg, format="svg", bbox_inches=frame, metadata={"Date": None})
    width, height = (frame or figure.bbox_inches).size
    encoded_pdf = base64.b64encode(pdf.read_bytes()).decode()
    return SavedFigure(svg.getvalue(), encoded_pdf, width, height, bool(missing))


def _solve_layout(figure: Figure) -> Bbox | None:
    """Solve the layout once for both formats. Returns a larger frame if text needs one.

    Matplotlib's layout reserves space across a label or title, but not along it.
    """
    # With a canvas, each measurement of text does not have to make a renderer of its own.
    FigureCanvasAgg(figure)
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        if _wrap_titles(figure):
            engine.execute(figure)
        figure.set_layout_engine(None)
    tight_box, frame = figure.get_tightbbox(), figure.bbox_inches
    if tight_box is None or (frame.contains(*tight_box.min) and frame.contains(*tight_box.max)):
        return None
    return Bbox.union([frame, tight_box.padded(_MARGIN)])


def _wrap_titles(figure: Figure) -> bool:
    """Wrap the titles that are much longer than their panels. Return whether any was."""
    changed = False
    for axes in figure.axes:
        titles = [child for child in axes.get_children() if _is_title(child, axes)]
        directed_texts = [(text, 0) for text in (axes.xaxis.label, *titles)] + [
            (axes.yaxis.label, 1)
        ]
        for text, direction in directed_texts:
            label, available_length = (
                text.get_text(),
                axes.bbox.size[direction] + _OVERHANG * figure.dpi,
            )
            length = text.get_window_extent().size[direction] if label else 0
            if length > available_length:
                lines = label.split("\n")
                width = max(
                    _MIN_LINE_LENGTH, int(0.9 * max(map(len, lines)) * available_length / length)
                )
                text.set_text("\n".join(wrap_label(line, width) for line in lines))
                changed = True
    return changed


def _is_title(artist: Artist, axes: Axes) -> TypeGuard[Text]:
    return isinstance(artist, Text) and artist not in axes.texts
