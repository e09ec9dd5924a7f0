"""The way of an update's metrics and alarms to `metrics.jsonl`, the terminal and wandb."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import wandb
from transformers import TrainerCallback, TrainerControl, TrainerState

from rl.monitoring.alarms import Alarm
from rl.monitoring.timing import is_timing
from stepward.training.tracking import wandb_faults_tolerated
from stepward.utils.files import write_lines

logger = logging.getLogger(__name__)


def log_alarm(alarm: Alarm) -> None:
    logger.warning("%s", alarm)
    if wandb.run is not None:
        with wandb_faults_tolerated():
            wandb.run.alert(alarm.name, f"{alarm.evidence}. {alarm.remedy}", "WARN")


class MetricsLogger(TrainerCallback):
    """Writes a row for each update to `metrics.jsonl` and `timings.jsonl`, and to the wandb run that is open."""

    def __init__(self, folder: Path) -> None:
        self._metrics, self._timings = folder / "metrics.jsonl", folder / "timings.jsonl"
        self._sent = 0  # the last update that wandb has

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero:
            # A resumed run starts from its checkpoint's history, so no update is there twice.
            write_lines(self._metrics, [])
            write_lines(self._timings, [])
            if wandb.run is not None:
                wandb.run.define_metric("*", step_metric="episode")
                self._sent = wandb.run.summary.get("update", 0) if wandb.run.resumed else 0
            for row in state.log_history:
                self._record(row)

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero:
            self._record(state.log_history[-1])

    def _record(self, logs: Mapping[str, Any]) -> None:
        if "update" not in logs:
            return
        row = {name: value for name, value in logs.items() if name not in ("epoch", "step")}
        timings = {name: row.pop(name) for name in logs if is_timing(name)}
        _append(self._metrics, row)
        if timings:
            _append(self._timings, {"update": row["update"], "episode": row["episode"]} | timings)
        if wandb.run is not None and row["update"] > self._sent:
            with wandb_faults_tolerated():
                send_update(wandb.run, row | timings)


def _append(path: Path, row: Mapping[str, Any]) -> None:
    with path.open("a", encoding="utf-8") as stream:
        stream.write(json.dumps(row, sort_keys=True) + "\n")


def send_update(run: wandb.Run, row: dict[str, Any]) -> None:
    """The starting policy's validation is a point of its own, so that those curves begin at episode 0."""
    if "validation/start" in row:
        start = {name.removeprefix("start/"): row[name] for name in row if name.startswith("start/validation/")}
        run.log(start | {"episode": 0, "validation/accuracy": row["validation/start"]})
    if samples := row.pop("samples", None):
        row["samples"] = wandb.Table(list(samples[0]), [list(sample.values()) for sample in samples])
    run.log(row | {f"alarm/{raised['name']}": 1 for raised in row.pop("alarms", ())})
