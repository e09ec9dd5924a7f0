"""One page that shows what happened in a run."""

from pathlib import Path


def write_report(folder: Path) -> Path:
    return folder / "report.html"
