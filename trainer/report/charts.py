"""The charts' shared style, and their rendering as images that can't run scripts."""

import base64
import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = ("#2b59c3", "#e0633a", "#1f9d8b", "#8e5bb5", "#c99a12", "#d14b85", "#5c6b7a", "#6aa62f")
FAINT = "#b8c0cc"
_INK = "#3a4354"
_STYLE: dict[Any, Any] = {
    "font.family": "sans-serif",
    "font.size": 9.5,
    "text.color": _INK,
    "text.parse_math": False,  # labels come from the user's file
    "axes.labelcolor": _INK,
    "axes.edgecolor": FAINT,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.prop_cycle": f"cycler(color={list(COLOURS)})",
    "grid.color": "#eceff4",
    "xtick.color": FAINT,
    "ytick.color": FAINT,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.8,
    "svg.hashsalt": "upstander",
}


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    data_url: str


def chart(
    title: str, caption: str, draw: Callable[[Axes], object], size: tuple[float, float] = (5, 3.6)
) -> Chart:
    image = io.BytesIO()
    # The chart's font lacks some scripts, which is no reason to alarm anyone.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure(size, layout="constrained")
        draw(figure.subplots())
        figure.savefig(image, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(image.getvalue()).decode()
    return Chart(title, caption, f"data:image/svg+xml;base64,{encoded}")


def axis_label(name: str) -> str:
    """A name from the user's file, fit for an axis."""
    shown = "".join(filter(str.isprintable, name))
    return shown if len(shown) <= 32 else f"{shown[:20]}…{shown[-10:]}"
