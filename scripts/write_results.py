"""Keep the small results of sweeps and runs in results/, and write the tables and plots of docs/results.md from them.

python scripts/write_results.py runs/rollout rollout  # copies each finished run's summary and curves first
python scripts/write_results.py runs/logic logic  # the same for one run, whose table is of its test-time strategies
python scripts/write_results.py runs/slow logic_tuning "rate 1e-4"  # one run as a cell of a sweep, finished or not
python scripts/write_results.py

The page asks for a table with a comment that names the results and the columns, and for a plot by linking it.
"""

import json
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from statistics import fmean
from typing import Any

import yaml

from stepward.report.plots import Panel, draw
from stepward.report.selection_plot import selection_panels
from stepward.report.terminal.selection import curve_name, curves
from stepward.report.terminal.sweep import seed_ratios, sweep_panels
from stepward.sweep.cells import find_sweep, read_cells
from stepward.sweep.matching import match
from stepward.sweep.outcomes import RunResult, figures, metric_rows

Arm = dict[str, Any]  # a row of sweep.json, with each run's summary and curves

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs/results.md"
_TABLE = re.compile(r"(<!-- table of results/(\w+): (.+) -->\n)(?:\|.*\n)*")
_CURVES = re.compile(
    r"update|episode|accuracy|validation/(start|accuracy)|reward/(prm|orm|checker)|response/steps"
    r"|policy/(kl|advantage_roc_auc)|((start/)?validation/)?valid_proofs"
)

COLUMNS: dict[str, Callable[[Arm], str]] = {
    "Before": lambda arm: f"{arm['before']['accuracy']:.1%}",
    "Best by validation": lambda arm: f"{arm['accuracy']:.1%}",
    "Last checkpoint": lambda arm: _with_interval(arm["last"]),
    "Each seed": lambda arm: ", ".join(f"{100 * accuracy:.0f}" for accuracy in arm["last"]["accuracies"]),
    "Smallest gain": lambda arm: f"{100 * min(_gain(run['ppo']) for run in arm['summaries']):+.0f}",
    "Gain by length": lambda arm: ", ".join(f"{100 * gain:+.0f}" for gain in _gains_by_length(arm)),
    "Steps": lambda arm: "{before:.1f} to {last:.1f}".format_map(arm["steps"]),
    "Valid proofs": lambda arm: "{before:.0%} to {last:.0%}".format_map(arm["valid_proofs"]),
    "PRM's ROC-AUC": lambda arm: _mean(run["prm"]["roc_auc"] for run in arm["summaries"]),
    "Within a problem": lambda arm: _mean(run["prm"]["roc_auc_within_problems"] for run in arm["summaries"]),
    "Advantages' ROC-AUC": lambda arm: _mean(
        row["policy/advantage_roc_auc"] for rows in arm["curves"] for row in rows[:10]
    ),
    "Episodes to match": lambda arm: seed_ratios(arm["match"], "of_budget") if arm["match"] else "",
    "Alarms": lambda arm: ", ".join(f"`{name}` {count}" for name, count in arm["alarms"].items()) or "None",
    "Episodes": lambda arm: ", ".join(str(rows[-1]["episode"]) for rows in arm["curves"]),
    "Valid proofs by update": lambda arm: "; ".join(
        ", ".join(f"{100 * row['valid_proofs']:.0f}" for row in rows) for rows in arm["curves"]
    ),
    "On validation problems": lambda arm: "; ".join(map(_validated_proofs, arm["curves"])),
}

# Of a row of `selection` in summary.json, with its `lead` over majority vote.
STRATEGY_COLUMNS: dict[str, Callable[[Arm], str]] = {
    "n": lambda row: str(row["n"]),
    "Accuracy": lambda row: _with_interval(row),
    "Generated tokens": lambda row: f"{row['tokens']:,.0f}",
    "Tokens that the PRM read": lambda row: f"{row['reward_tokens']:,.0f}",
    "Points over a vote that costs as much": lambda row: _difference(row["lead"]) if row["lead"] else "",
}


def collect(source: Path, name: str, label: str | None = None) -> None:
    if not (source / "sweep.json").is_file():
        return _collect_run(source, _folder(name, label or ""))
    for cell in json.loads((source / "sweep.json").read_text(encoding="utf-8")):
        for run in cell["runs"]:
            _collect_run(source / run, _folder(name, cell["label"]))


def arms(name: str) -> list[Arm]:
    """The sweep's cells that have results, in the order of its file."""
    cells = read_cells(find_sweep(name))
    runs = {cell.label: _runs(name, cell.label) for cell in cells}
    results = {
        label: {_seed(run): RunResult.read(run) for run in own if "ppo" in _summary(run)} for label, own in runs.items()
    }
    return [
        {
            **(figures(list(results[cell.label].values())) if results[cell.label] else {}),
            "label": cell.label,
            "settings": cell.settings,
            "match": cell.baseline and match(results[cell.label], results[cell.baseline]),
            "summaries": list(map(_summary, own)),
            "curves": list(map(metric_rows, own)),
        }
        for cell in cells
        if (own := runs[cell.label])
    ]


def strategies(run: Path) -> dict[str, Arm]:
    """Each strategy's row at its largest budget."""
    summary = _summary(run)
    leads = {
        (curve_name(row), row["n"]): row for row in summary["selection_differences"] if row["against"] == "majority"
    }
    return {
        name: own[-1] | {"lead": leads.get((name, own[-1]["n"]))} for name, own in curves(summary["selection"]).items()
    }


def table(name: str, columns: list[str]) -> str:
    seeds = list(map(strategies, _runs(name)))

    def of_each_seed(strategy: str, column: str) -> str:
        return "; ".join(STRATEGY_COLUMNS[column](own[strategy]) for own in seeds)

    if seeds:
        rows = [[f"`{strategy}`", *(of_each_seed(strategy, column) for column in columns)] for strategy in seeds[0]]
    else:
        rows = [[arm["label"], *(COLUMNS[column](arm) for column in columns)] for arm in arms(name)]
    header = ["Strategy" if seeds else "Arm", *columns]
    return "".join(f"| {' | '.join(row)} |\n" for row in [header, ["---"] * len(header), *rows])


def panels(name: str) -> list[Panel]:
    """A sweep's learning curves, or the first seed's strategies against their cost."""
    if runs := _runs(name):
        return selection_panels([row for row in _summary(runs[0])["selection"] if "aggregate" not in row])[1:]
    return sweep_panels(arms(name))


def page() -> str:
    return _TABLE.sub(lambda found: found[1] + table(found[2], found[3].split(", ")), PAGE.read_text(encoding="utf-8"))


def _folder(name: str, label: str) -> Path:
    return ROOT / "results" / name / re.sub(r"[^\w.+]+", "_", label)


def _runs(name: str, label: str = "") -> list[Path]:
    return sorted(_folder(name, label).glob("seed-*"))


def _seed(run: Path) -> int:
    return int(run.name.removeprefix("seed-"))


def _summary(run: Path) -> Any:
    return json.loads((run / "summary.json").read_text(encoding="utf-8"))


def _collect_run(run: Path, results: Path) -> None:
    folder = results / f"seed-{yaml.safe_load((run / 'config.yaml').read_bytes())['seed']}"
    _write_rounded(folder / "summary.json", [_summary(run)])
    if (run / "ppo/metrics.jsonl").is_file():
        rows = [{key: row[key] for key in row if _CURVES.fullmatch(key)} for row in metric_rows(run)]
        _write_rounded(folder / "ppo/metrics.jsonl", rows)


def _write_rounded(path: Path, rows: Iterable[Any]) -> None:
    rounded = (json.loads(json.dumps(row), parse_float=lambda text: round(float(text), 5)) for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row, separators=(',', ':'))}\n" for row in rounded), encoding="utf-8")


def _with_interval(found: Arm) -> str:
    return f"{found['accuracy']:.1%} ({100 * found['low']:.1f} to {100 * found['high']:.1f})"


def _difference(found: Arm) -> str:
    return "{:+.1f} ({:.1f} to {:.1f})".format(*(100 * found[key] for key in ("difference", "low", "high")))


def _validated_proofs(rows: list[Arm]) -> str:
    last = rows[-1].get("validation/valid_proofs")
    return "Stopped early" if last is None else f"{rows[0]['start/validation/valid_proofs']:.0%} to {last:.0%}"


def _gain(ppo: Arm) -> float:
    return float(ppo["last"]["accuracy"] - ppo["before"]["accuracy"])


def _gains_by_length(arm: Arm) -> list[float]:
    lengths = zip(*(run["ppo"]["by_steps"] for run in arm["summaries"]), strict=True)
    return [fmean(row["last"] - row["before"] for row in seeds) for seeds in lengths]


def _mean(values: Iterable[float]) -> str:
    return f"{fmean(values):.2f}"


if __name__ == "__main__":
    if sys.argv[1:]:
        collect(Path(sys.argv[1]), *sys.argv[2:])
    PAGE.write_text(page(), encoding="utf-8")
    for plotted in re.findall(r"\(figures/(\w+)\.svg\)", page()):
        if (ROOT / "results" / plotted).is_dir():
            (PAGE.parent / f"figures/{plotted}.svg").write_text(draw(panels(plotted)), encoding="utf-8")
