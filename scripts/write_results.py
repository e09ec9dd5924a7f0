"""Keep the small results of sweeps and runs in results/, and write the manual's tables and plots from them.

python scripts/write_results.py runs/rollout rollout  # copies each finished run's summary and curves first
python scripts/write_results.py runs/logic logic  # the same for one run, whose table is of its test-time strategies
python scripts/write_results.py runs/other logic_rewards checker  # one run as an arm, finished or not
python scripts/write_results.py

docs/results.md asks for a table with a comment, as in `table of results/NAME on SOURCE against ARM: Gain, Seeds`.
SOURCE is a part of the name of one of data.more_tests, and both it and the baseline ARM may be left out. A sweep's
columns are those of stepward/report/sweep/tables.py. `Gains of ARM by steps` in their place gives the table of
scripts/step_tables.py. Any page asks for a plot by linking it.
"""

import re
import sys
from pathlib import Path

from scripts import search_tables, step_tables, strategy_tables
from scripts.result_files import RESULTS, collect, runs
from scripts.sweep_rows import sweep_rows
from stepward.report.plots import Panel, draw
from stepward.report.sweep.curves import sweep_panels
from stepward.report.sweep.tables import cell_table, on_test
from stepward.report.text_table import TextTable, markdown_grid

PAGE = RESULTS.parent / "docs/results.md"
_TABLE = re.compile(r"(<!-- table of results/(\w+)(?: on (\S+))?(?: against (.+))?: (.+) -->\n)(?:\|.*\n)*")


def page() -> str:
    return _TABLE.sub(lambda found: found[1] + _table(*found.groups()[1:]), PAGE.read_text(encoding="utf-8"))


def _table(name: str, test: str | None, baseline: str | None, columns: str) -> str:
    if by_steps := re.fullmatch("Gains of (.+) by steps", columns):
        header, *lines = step_tables.table(name, by_steps[1])
        return markdown_grid(TextTable("", header, lines))
    if name == "search" or runs(name):
        header, *lines = (search_tables if name == "search" else strategy_tables).table(name, columns.split(", "))
        return markdown_grid(TextTable("", header, lines)).replace("\\`", "`")  # these name strategies as code
    rows = sweep_rows(name, baseline)
    if test:
        rows = on_test(rows, next(source for source in rows[0]["more_tests"] if test in source))
    return markdown_grid(cell_table(rows, columns.split(", ")))


def _panels(name: str) -> list[Panel]:
    if name == "search":
        return search_tables.panels(name)
    return strategy_tables.panels(name) if runs(name) else sweep_panels(sweep_rows(name))


if __name__ == "__main__":
    if sys.argv[1:]:
        collect(Path(sys.argv[1]), *sys.argv[2:])
    PAGE.write_text(page(), encoding="utf-8")
    manual = "".join(path.read_text(encoding="utf-8") for path in PAGE.parent.glob("*.md"))
    for plotted in set(re.findall(r"\(figures/(\w+)\.svg\)", manual)):
        if (RESULTS / plotted).is_dir():
            (PAGE.parent / f"figures/{plotted}.svg").write_text(draw(_panels(plotted)), encoding="utf-8")
