"""The folder results/: each run's summary, curves and verdicts, as results/NAME/ARM/seed-N."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

RESULTS = Path(__file__).parents[1] / "results"
_POLICIES = ("before", "after", "last", "greedy_before", "greedy")
_CURVES = re.compile(
    r"update|episode|accuracy|validation/(start|accuracy)|reward/(prm|orm|checker)|response/steps"
    r"|policy/(kl|advantage_roc_auc)|((start/)?validation/)?(valid_proofs|long_\w+)"
)


def collect(source: Path, name: str, label: str = "") -> None:
    """Copy the small results of a sweep, or of one run as the arm `label`."""
    if not (source / "sweep.json").is_file():
        config = _config(source)
        ppo_seed = config["ppo"].get("seed")
        return _collect_run(
            source, arm_folder(name, label) / f"seed-{config['seed'] if ppo_seed is None else ppo_seed}"
        )
    for cell in json.loads((source / "sweep.json").read_text(encoding="utf-8")):
        for number, run in zip(cell["seeds"], cell["runs"], strict=True):
            _collect_run(source / run, arm_folder(name, cell["label"]) / f"seed-{number}")


def runs(name: str, label: str = "") -> list[Path]:
    return sorted(arm_folder(name, label).glob("seed-*"), key=seed)


def seed(run: Path) -> int:
    return int(run.name.removeprefix("seed-"))


def summary(run: Path) -> Any:
    return json.loads((run / "summary.json").read_text(encoding="utf-8"))


def arm_folder(name: str, label: str) -> Path:
    return RESULTS / name / re.sub(r"[^\w.+]+", "_", label)


def verdicts(run: Path) -> dict[str, dict[str, Any]]:
    """For each test set, the `steps` that its problems need, and each policy's verdicts as a text of 0 and 1.

    Those on valid proofs have "proof_" before the policy's name.
    """
    return dict(json.loads((run / "verdicts.json").read_text(encoding="utf-8")))


def _config(run: Path) -> Any:
    return yaml.safe_load((run / "config.yaml").read_bytes())


def _collect_run(run: Path, folder: Path) -> None:
    _write_rounded(folder / "summary.json", [summary(run)])
    if (run / "ppo/metrics.jsonl").is_file():
        rows = [{key: row[key] for key in row if _CURVES.fullmatch(key)} for row in _rows(run / "ppo/metrics.jsonl")]
        _write_rounded(folder / "ppo/metrics.jsonl", rows)
    if (run / "ppo/verdicts.jsonl").is_file():
        _write_rounded(folder / "verdicts.json", [_packed_verdicts(run)])


def _packed_verdicts(run: Path) -> dict[str, dict[str, Any]]:
    """They hold nothing of the problems, which are not ours to publish."""
    sets: dict[str, list[Any]] = {}
    more = run / "ppo/more_verdicts.jsonl"
    for row in _rows(more) if more.is_file() else ():
        sets.setdefault(row["source"], []).append(row)
    sets[str(_config(run)["data"]["test"])] = _rows(run / "ppo/verdicts.jsonl")
    return {
        source: {"steps": [row["steps"] for row in rows]}
        | _as_digits(rows, "")
        | (_as_digits([row["valid_proofs"] for row in rows], "proof_") if "valid_proofs" in rows[0] else {})
        for source, rows in sets.items()
    }


def _as_digits(rows: list[Any], prefix: str) -> dict[str, str]:
    return {prefix + policy: "".join(str(int(row[policy])) for row in rows) for policy in _POLICIES}


def _rows(path: Path) -> list[Any]:
    with path.open(encoding="utf-8") as lines:
        return list(map(json.loads, lines))


def _write_rounded(path: Path, rows: Iterable[Any]) -> None:
    rounded = (json.loads(json.dumps(row), parse_float=lambda text: round(float(text), 5)) for row in rows)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{json.dumps(row, separators=(',', ':'))}\n" for row in rounded), encoding="utf-8")
