"""Line plots with bands, as SVG. Labels are drawn as they are written, never as mathematics or markup."""

import io
from collections.abc import Sequence
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter, ScalarFormatter

_STYLE = {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "stepward", "font.size": 9}
_MARKERS = "os^Dv<>PX"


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


def draw(panels: Sequence[Panel]) -> str:
    """The panels side by side. Lines with one label have one colour in all of them."""
    labels = list(dict.fromkeys(line.label for panel in panels for line in panel.lines))
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(5 * len(panels), 3.8), layout="constrained")
        handles = {}
        for axes, panel in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
            for line in panel.lines:
                number = labels.index(line.label)
                marker = _MARKERS[number % len(_MARKERS)] if len(line.x) <= 16 else None
                (handles[line.label],) = axes.plot(line.x, line.y, color=f"C{number}", marker=marker, markersize=4)
                if line.low is not None and line.high is not None:
                    axes.fill_between(line.x, line.low, line.high, color=f"C{number}", alpha=0.15)
            axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
            axes.grid(alpha=0.25)
            if panel.log_x:
                axes.set_xscale("log", base=2)
                axes.xaxis.set_major_formatter(ScalarFormatter())
            if panel.percent:
                axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        figure.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=3, frameon=False)
        figure.savefig(svg := io.StringIO(), format="svg", metadata={"Date": None})
    return svg.getvalue()
