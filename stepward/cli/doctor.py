"""The `doctor` command."""

from functools import partial
from pathlib import Path

from stepward.cli.run import chosen_stages
from stepward.config import Config
from stepward.config.loading import with_settings
from stepward.doctor.diagnosis import diagnose
from stepward.doctor.findings import print_findings
from stepward.run import Run
from stepward.runtime.process import exit_process
from stepward.runtime.signals import stop_on_signals
from stepward.stages import unread_by_evaluate


def doctor(config: Config, folder: Path, until: str, target: str | None, json: bool, overwrite: bool) -> None:
    """`overwrite` is taken so that a run's command line can be reused. Nothing is replaced."""
    names = chosen_stages(config, until, target)
    unread = unread_by_evaluate(config, names)
    config = with_settings(
        config, {"evaluate.models": [k for k in config.evaluate.models if f"train-{k}" not in unread]}
    )
    with stop_on_signals():
        findings = diagnose(Run(config, folder), names, partial(print_findings, as_json=json))
    if findings.failed:
        exit_process(1)
