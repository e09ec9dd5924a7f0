"""The folder results/: each run's summary and curves, as results/NAME/ARM/seed-N."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from stepward.sweep.outcomes import metric_rows

RESULTS = Path(__file__).parents[1] / "results"
_CURVES = re.compile(
    r"update|episode|accuracy|validation/(start|accuracy)|reward/(prm|orm|checker)|response/steps"
    r"|policy/(kl|advantage_roc_auc)|((start/)?validation/)?valid_proofs"
)


def collect(source: Path, name: str, label: str = "") -> None:
    """Copy the small results of a sweep, or of one run as the arm `label`."""
    if not (source / "sweep.json").is_file():
        return _collect_run(source, _folder(name, label))
    for cell in json.loads((source / "sweep.json").read_text(encoding="utf-8")):
        for run in cell["runs"]:
            _collect_run(source / run, _folder(name, cell["label"]))


def runs(name: str, label: str = "") -> list[Path]:
    return sorted(_folder(name, label).glob("seed-*"), key=seed)


def seed(run: Path) -> int:
    return int(run.name.removeprefix("seed-"))


def summary(run: Path) -> Any:
    return json.loads((run / "summary.json").read_text(encoding="utf-8"))


def _folder(name: str, label: str) -> Path:
    return RESULTS / name / re.sub(r"[^\w.+]+", "_", label)


def _collect_run(run: Path, results: Path) -> None:
    folder = results / f"seed-{yaml.safe_load((run / 'config.yaml').read_bytes())['seed']}"
    _write_rounded(folder / "summary.json", [summary(run)])
    if (run / "ppo/metrics.jsonl").is_file():
        rows = [{key: row[key] for key in row if _CURVES.fullmatch(key)} for row in metric_rows(run)]
        _write_rounded(folder / "ppo/metrics.jsonl", rows)


def _write_rounded(path: Path, rows: Iterable[Any]) -> None:
    rounded = (json.loads(json.dumps(row), parse_float=lambda text: round(float(text), 5)) for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row, separators=(',', ':'))}\n" for row in rounded), encoding="utf-8")
