import io

import pytest
from browsing import find_clipped_text
from matplotlib import font_manager

from peakdriver.report.section import Section
from peakdriver.report.style import create_figure, save_figure

LONG = "Infiltrating ductal carcinoma, not otherwise specified, against all the other levels " * 2


def draw_long_text(where):
    figure, (axes, _) = create_figure(ncols=2)
    if where == "legend":
        axes.plot([0, 1], label=LONG)
        figure.legend(loc="outside upper right")
    else:
        axes.set(**{where: LONG})
    return figure


@pytest.mark.filterwarnings("ignore:constrained_layout not applied")
@pytest.mark.parametrize("where", ["xlabel", "ylabel", "title", "legend"])
def test_long_text_is_wrapped_or_given_space(browser, where, tmp_path):
    plain = io.StringIO()
    draw_long_text(where).savefig(plain, format="svg")
    saved = save_figure(draw_long_text(where), tmp_path / "figure.pdf")
    # Only the figure that Matplotlib saved by itself loses its text.
    assert find_clipped_text(browser, [plain.getvalue(), saved.svg]) == [LONG]
    if where != "legend":
        assert (saved.width, saved.height) == pytest.approx((4.4, 3), abs=0.3)


def test_text_without_an_installed_font_stays_text_with_one_note(tmp_path, monkeypatch, recwarn):
    fonts = font_manager.fontManager
    monkeypatch.setattr(fonts, "ttflist", [f for f in fonts.ttflist if "DejaVu" in f.name])
    section = Section("peaks", "one", tmp_path)
    for name in ("肝臓", "腫瘍", "liver"):
        figure, axes = create_figure()
        axes.bar([name], [1])
        section.add_figure(name, figure, name, "")
    section.save(tmp_path / "section.json")
    assert ">肝臓</text>" in section.blocks[0]["svg"]
    assert [block["pdf_lacks_glyphs"] for block in section.blocks] == [True, True, False]
    assert len(section.notes) == 1
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]
