"""What a check or a trial has found, and how the findings are shown."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import groupby
from typing import Any, Literal

from stepward.report.words import duration
from stepward.utils.terminal import console, print_result, printable, table

Status = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Finding:
    status: Status
    message: str = ""
    figures: Mapping[str, float] = field(default_factory=dict)  # of a stage that was tried, in GiB and hours


@dataclass
class Findings:
    launch: str
    device: str
    memory_gib: float  # for one process
    assumes: str = ""
    checks: dict[str, Finding] = field(default_factory=dict)
    stages: dict[str, Finding] = field(default_factory=dict)

    @property
    def failed(self) -> list[str]:
        return [name for name, finding in (self.checks | self.stages).items() if finding.status == "failed"]

    @property
    def hours(self) -> float | None:
        """Of the whole run, if every stage was tried."""
        hours = [finding.figures["hours"] for finding in self.stages.values() if finding.figures]
        return sum(hours) if len(hours) == len(self.stages) else None

    def as_json(self) -> dict[str, Any]:
        found = asdict(self)
        for row in [*found["checks"].values(), *found["stages"].values()]:
            row.update(row.pop("figures"))
        return {"ok": not self.failed, "hours": self.hours, **found}


def print_findings(findings: Findings, as_json: bool) -> None:
    if as_json:
        print_result(json.dumps(findings.as_json()))
        return
    print_result(f"{findings.launch}, on a {findings.device.upper()} with {findings.memory_gib:.1f} GiB a process.\n")
    for name, finding in findings.checks.items():
        print_result(printable(f"{finding.status:8} {name}: {finding.message}"))
    columns = {"peak GiB": "peak_gib", "planned GiB": "planned_gib", "disk GiB": "disk_gib", "hours": "hours"}
    if findings.device == "gpu":
        columns = {"main GiB": "main_gib"} | columns
    rows = [
        [name, finding.status, *(_figure(finding.figures.get(key)) for key in columns.values())]
        for name, finding in findings.stages.items()
    ]
    print_result("")
    console().print(table("", ["stage", "trial", *columns], rows))
    print_result("")
    for finding, names in groupby(findings.stages, findings.stages.__getitem__):
        if finding.message:
            print_result(printable(f"{finding.status:8} {', '.join(names)}: {finding.message}"))
    if any(finding.figures for finding in findings.stages.values()):
        print_result(findings.assumes)
    if findings.failed:
        print_result(f"The run would fail. Mend this first: {', '.join(findings.failed)}.")
    elif findings.hours is None:
        print_result("Nothing failed.")
    else:
        print_result(f"Nothing failed. The whole run should take about {duration(3600 * findings.hours)}.")


def _figure(value: float | None) -> str:
    return (
        "-" if value is None else f"{value:.1f}" if value >= 10 else f"{value:.2f}" if value >= 0.1 else f"{value:.3f}"
    )
