"""The way of an update's metrics and alarms to `metrics.jsonl`, the terminal and wandb."""

import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import wandb
from transformers import TrainerCallback, TrainerControl, TrainerState

from rl.monitoring.alarms import Alarm
from stepward.training.tracking import wandb_faults_tolerated
from stepward.utils.files import write_lines

logger = logging.getLogger(__name__)


def log_alarm(alarm: Alarm) -> None:
    logger.warning("%s", alarm)
    if wandb.run is not None:
        with wandb_faults_tolerated():
            wandb.run.alert(alarm.name, f"{alarm.evidence}. {alarm.remedy}", "WARN")


class MetricsLogger(TrainerCallback):
    """Writes a row for each update to `metrics.jsonl`, and to the wandb run that is open, if one is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sent = 0  # the last update that wandb has

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero:
            # A resumed run starts from its checkpoint's history, so no update is there twice.
            write_lines(self.path, [])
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
        with self.path.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(row, sort_keys=True) + "\n")
        if wandb.run is not None and row["update"] > self._sent:
            if samples := row.pop("samples", None):
                row["samples"] = wandb.Table(list(samples[0]), [list(sample.values()) for sample in samples])
            with wandb_faults_tolerated():
                wandb.run.log(row | {f"alarm/{raised['name']}": 1 for raised in row.pop("alarms", ())})
