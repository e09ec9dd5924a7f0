"""Line plots with bands, as SVG. Labels are drawn as they are written, never as mathematics or markup."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from stepward.utils.terminal import printable

COLOURS = ("#2563a8", "#d9722b", "#1f8a70", "#b5417f", "#7a5cc7", "#a3850f", "#2fa0c9", "#c93f3f", "#6b7280", "#6a9a23")
INK, FAINT, GRID = "#44484f", "#9a9da3", "#e6e4df"

_MARKERS = "os^Dv<>PX"
_DASHES: tuple[Any, ...] = ("-", (0, (4, 1.5)), (0, (1, 1.2)), (0, (5, 1.2, 1, 1.2)))
_MOST_MARKERS = 16
_CHARACTERS_AN_INCH = 13
_LEGEND_ROW = 0.2  # inches
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "stepward",
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.titley": 1,  # or it is measured, though no plot has a title
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "ytick.major.size": 0,
    "lines.linewidth": 1.5,
    "lines.markersize": 3.6,
    "grid.color": GRID,
    **dict.fromkeys(["axes.edgecolor", "xtick.color"], FAINT),
    **dict.fromkeys(["text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"], INK),
}


@dataclass(frozen=True)
class Line:
    label: str
    x: Sequence[float]
    y: Sequence[float]
    low: Sequence[float] | None = None
    high: Sequence[float] | None = None


@dataclass(frozen=True)
class Panel:
    lines: Sequence[Line]
    x_label: str
    y_label: str
    log_x: bool = False
    percent: bool = False
    unit: bool = False  # y runs from 0 to 1, whatever the lines do
    diagonal: bool = False  # y = x is drawn from 0 to 1, for reference
    marks: Sequence[float] = ()  # values of x that get a vertical line
    legend: bool = True


def draw(panels: Sequence[Panel]) -> str:
    """The panels side by side. Lines with one label have one colour in all of them."""
    return _figure(panels, _labels(panels), 5 * len(panels), 3.4)


def draw_apart(panels: Sequence[Panel], width: float, height: float, order: Sequence[str] = ()) -> list[str]:
    """A figure for each panel, in inches before its legend. The labels get their colours in this `order`."""
    return [_figure([panel], list(order) or _labels(panels), width, height) for panel in panels]


def _labels(panels: Sequence[Panel]) -> list[str]:
    return list(dict.fromkeys(line.label for panel in panels for line in panel.lines))


def _figure(panels: Sequence[Panel], labels: list[str], width: float, height: float) -> str:
    room = int(width * _CHARACTERS_AN_INCH)
    names = {
        label: textwrap.fill(printable(label), room - 6) for label in _labels(panels) if label and panels[0].legend
    }
    columns = max(1, min(len(names), room // (max(map(len, names.values()), default=0) + 6)))
    rows = math.ceil(sum(name.count("\n") + 1 for name in names.values()) / columns)
    columns = math.ceil(len(names) / rows) if rows else 1  # so that no row is nearly empty
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the viewer's fonts draw the text, not ours
        figure = Figure(figsize=(width, height + _LEGEND_ROW * rows))
        handles: dict[str, Line2D] = {}
        for place, panel in enumerate(panels):
            axes = _add_axes(figure, panel, place * width / len(panels), width / len(panels), height)
            shade = 0.45 / max(3, len(panel.lines))  # many bands would add up to mud
            handles |= {line.label: _plot(axes, line, labels.index(line.label), shade) for line in panel.lines}
            _frame(axes, panel)
        if names:
            keys = [handles[label] for label in names]
            options = {"ncols": columns, "frameon": False, "handlelength": 2.6, "columnspacing": 1.2}
            figure.legend(keys, list(names.values()), loc="lower center", borderaxespad=0, **options)
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()


def _add_axes(figure: Figure, panel: Panel, start: float, width: float, height: float) -> Axes:
    """With fixed margins, in inches. To fit them to the text would take longer than all the drawing."""
    left, right, below, above = 0.8 if panel.y_label else 0.58, 0.24, 0.5, 0.08
    (total_width, total_height), size = figure.get_size_inches(), (width - left - right, height - below - above)
    corner = (start + left) / total_width, 1 - (height - below) / total_height
    axes = figure.add_axes((*corner, size[0] / total_width, size[1] / total_height))
    axes.xaxis.set_label_coords(0.5, -0.28 / size[1])
    axes.yaxis.set_label_coords(-0.6 / size[0], 0.5)
    return axes


def _plot(axes: Axes, line: Line, number: int, shade: float) -> Line2D:
    """Colour, dashes and marker all tell the lines apart, so that a print in grey still reads."""
    colour = COLOURS[number % len(COLOURS)]
    marker = _MARKERS[number % len(_MARKERS)] if len(line.x) <= _MOST_MARKERS else None
    dashes = _DASHES[number % len(_DASHES)]
    (handle,) = axes.plot(line.x, _gapped(line.y), color=colour, linestyle=dashes, marker=marker)
    if line.low is not None and line.high is not None:
        low, high = _gapped(line.low), _gapped(line.high)
        if len(line.x) == 1:  # a band of no width cannot be seen
            axes.vlines(line.x, low, high, color=colour, alpha=0.5, linewidth=1)
        else:
            axes.fill_between(line.x, low, high, color=colour, alpha=shade, linewidth=0)
    return handle


def _gapped(values: Sequence[float | None]) -> list[float]:
    return [math.nan if value is None else value for value in values]


def _frame(axes: Axes, panel: Panel) -> None:
    axes.set(xlabel=printable(panel.x_label), ylabel=printable(panel.y_label))
    axes.grid(axis="y")
    is_whole = all(float(x).is_integer() for line in panel.lines for x in line.x) and not panel.diagonal
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=is_whole, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    if panel.log_x:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: f"{x:,.10g}".replace("-", "−")))
    if panel.percent:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, -0.02), min(top, 1.02))
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{100 * y:.4g}%"))
    if panel.diagonal:
        axes.plot([0, 1], [0, 1], color=FAINT, linewidth=0.8, zorder=1)
    if panel.unit:
        axes.set_ylim(-0.03, 1.03)
    for x in panel.marks:
        axes.axvline(x, color=INK, linewidth=0.8, linestyle=":")
