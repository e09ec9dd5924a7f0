"""The `compare` command."""

from pathlib import Path

from stepward.cli.arguments import writable_file
from stepward.report.comparison import Comparison
from stepward.report.html.comparison import render_comparison
from stepward.report.terminal import print_parts
from stepward.report.terminal.comparison import show
from stepward.utils.files import write_text

_SIGNATURE = r"(.*\n){0,20}<title>.*Stepward comparison</title>"


def compare(runs: list[str], output: str) -> None:
    comparison = Comparison.of([Path(run).expanduser() for run in runs])
    page = writable_file(output, "--output", _SIGNATURE)
    write_text(page, render_comparison(comparison))
    print_parts([*show(comparison), f"\nThe page is {page}"])
