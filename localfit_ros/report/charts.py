"""Figures with captions, drawn as SVG in one style and without pyplot's global state."""

import io
import math
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, Concatenate, ParamSpec

from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, SKY, ORANGE, RED, GREEN = "#0072b2", "#56b4e9", "#e69f00", "#d55e00", "#009e73"
GREY, PALE = "#777777", "#cccccc"
DOTS: dict[str, Any] = {"marker": ".", "linestyle": "", "markersize": 2.5, "rasterized": True}

_WIDTH, _COLUMNS = 10.0, 3  # Inches, and panels in a row.
_STYLE: dict[str, Any] = {
    "text.parse_math": False,  # A $ in a name is a $.
    "svg.fonttype": "none",  # The browser sets the text, so it needs no glyphs from us.
    "svg.hashsalt": "localfit",  # The same model gives the same file.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "date.converter": "concise",
    "legend.frameon": False,
    "figure.constrained_layout.hspace": 0.08,
}
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f]")

_Given = ParamSpec("_Given")


@dataclass(frozen=True)
class Chart:
    """A finished figure as SVG text, and the caption that says how to read it."""

    svg: str
    caption: str


def chart(draw: Callable[Concatenate[Figure, _Given], str]) -> Callable[_Given, Chart]:
    """Decorate a drawing function, so that calling it returns a `Chart`.

    The function takes a Matplotlib figure as its first argument, draws on it and returns the
    caption. Its callers give only the other arguments.
    """

    @wraps(draw)
    def make(*args: _Given.args, **kwargs: _Given.kwargs) -> Chart:
        svg = io.StringIO()
        with style.context(["default", _STYLE]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            figure = Figure(figsize=(_WIDTH, 3.6), layout="constrained")
            caption = draw(figure, *args, **kwargs)
            figure.savefig(svg, format="svg", dpi=130, metadata={"Date": None})
        return Chart(_NOT_XML.sub("?", svg.getvalue()), caption)

    return make


def panels(figure: Figure, count: int) -> list[Axes]:
    """Add `count` axes to a figure in a grid, make it tall enough for them, and return them."""
    columns = 2 if count == 4 else min(count, _COLUMNS)
    rows = math.ceil(count / columns)
    figure.set_figheight(0.8 + 2.8 * rows)
    return [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def legend(figure: Figure) -> None:
    """Add one legend for all of a figure's axes, in a strip above them where it hides nothing."""
    entries = {
        label: handle
        for axes in figure.axes
        for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(entries.values(), entries, loc="upper center", ncols=6, markerscale=1.5)
    below = (0, 0, 1, 1 - 0.4 / figure.get_figheight())
    figure.set_layout_engine("constrained", rect=below)
