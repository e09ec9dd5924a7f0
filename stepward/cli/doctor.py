"""The `doctor` command."""

from functools import partial
from pathlib import Path

from stepward.cli.run import stages_until
from stepward.config import Config
from stepward.doctor.diagnosis import diagnose
from stepward.doctor.findings import print_findings
from stepward.run import Run
from stepward.runtime.process import exit_process
from stepward.runtime.signals import stop_on_signals


def doctor(config: Config, folder: Path, until: str, json: bool, overwrite: bool) -> None:
    """`overwrite` is taken so that a run's command line can be reused. Nothing is replaced."""
    with stop_on_signals():
        findings = diagnose(Run(config, folder), stages_until(config, until), partial(print_findings, as_json=json))
    if findings.failed:
        exit_process(1)
