"""Matplotlib figures as SVG that takes its text colour from the page, light or dark."""

import io
import textwrap
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

from qcore.report.wording import COLOURS

_MARKERS = "osD^vP*X"
_INK = "#010203"
_LABEL_WIDTH = 24
_STYLE: dict[Any, Any] = {
    **dict.fromkeys(
        ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), _INK
    ),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.titlesize": 10,
    "grid.color": "#888888",
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "qcore",
    # Names from a job may hold dollar signs.
    "text.parse_math": False,
}


def styles() -> Iterator[dict[str, Any]]:
    return ({"color": c, "marker": m} for c, m in cycle(zip(COLOURS, _MARKERS, strict=True)))


def wrapped(label: str) -> str:
    return textwrap.fill(label, _LABEL_WIDTH)


@contextmanager
def canvas(panels: int) -> Iterator[Figure]:
    with mpl.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, so glyphs that Matplotlib's font lacks do not matter.
        warnings.filterwarnings("ignore", "Glyph")
        figure = Figure(figsize=(3.4 * panels + 2.2, 3.2), layout="constrained")
        figure.subplots(1, panels)
        yield figure


def as_svg(figure: Figure) -> bytes:
    """Call inside `canvas`. One legend serves all panels."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    if handles:
        labels = [wrapped(label) for label in labels]
        lines = sum(label.count("\n") + 1.4 for label in labels)
        figure.set_figheight(max(figure.get_figheight(), 0.17 * lines + 0.4))
        figure.legend(handles, labels, loc="outside right upper")
    stream = io.StringIO()
    blank = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(stream, format="svg", transparent=True, metadata=blank)
    text = stream.getvalue()
    return text[text.index("<svg") :].replace(_INK, "currentColor").encode()
