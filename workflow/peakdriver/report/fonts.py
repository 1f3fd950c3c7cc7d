"""Draw users' text that Matplotlib's default font, DejaVu Sans, has no glyphs for."""

from functools import cache

from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.text import Text

_DEFAULT_FAMILY = "DejaVu Sans"
# Matplotlib's font of placeholder boxes claims every character.
_PLACEHOLDER_FAMILY = "Last Resort"


@cache
def _read_characters(font_path: str) -> frozenset[str]:
    return frozenset(map(chr, font_manager.get_font(font_path).get_charmap()))


def find_unsupported_characters(figure: Figure) -> set[str]:
    """Return the characters of the text of `figure` that the default font lacks."""
    # Tick labels have no text until they are requested or drawn.
    labels = [
        label
        for axes in figure.axes
        for label in (*axes.get_xticklabels(), *axes.get_yticklabels())
    ]
    texts = [*labels, *figure.findobj(Text)]
    characters = set("".join(text.get_text() for text in texts)) - set("\n")
    return characters - _read_characters(font_manager.findfont(_DEFAULT_FAMILY))


def add_fallback_fonts(figure: Figure, characters: set[str]) -> set[str]:
    """Give `figure` the installed fonts that have `characters`; return those that none has."""
    families, missing = [_DEFAULT_FAMILY], set(characters)
    for font in sorted(font_manager.fontManager.ttflist, key=lambda font: (font.name, font.fname)):
        is_regular = font.style == "normal" and font.weight in (400, "normal")
        if not missing or not is_regular or font.name.startswith(_PLACEHOLDER_FAMILY):
            continue
        if supported := missing & _read_characters(font.fname):
            families.append(font.name)
            missing -= supported
    for text in figure.findobj(Text):
        text.set_fontfamily([*families, "sans-serif"])
    return missing
