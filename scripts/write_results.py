"""Keep the small results of sweeps and runs in results/, and write the manual's tables and plots from them.

python scripts/write_results.py runs/rollout rollout  # copies each finished run's summary and curves first
python scripts/write_results.py runs/word_problems word_problems  # the same for one run's test-time strategies
python scripts/write_results.py runs/other logic_rewards checker  # one run as an arm, finished or not
python scripts/write_results.py

docs/results.md asks for a table with a comment that names the results and the columns, and for paired gains with one
that begins "gains of". Any page asks for a plot by linking it.
"""

import re
import sys
from pathlib import Path
from types import ModuleType

from scripts import gain_tables, search_tables, strategy_tables, sweep_tables
from scripts.result_files import RESULTS, collect, runs
from stepward.report.plots import draw

PAGE = RESULTS.parent / "docs/results.md"
_TABLE = re.compile(r"(<!-- (table|gains) of results/(\w+): (.+) -->\n)(?:\|.*\n)*")


def page() -> str:
    return _TABLE.sub(lambda found: found[1] + _table(*found.groups()[1:]), PAGE.read_text(encoding="utf-8"))


def _table(kind: str, name: str, columns: str) -> str:
    header, *rows = (gain_tables if kind == "gains" else _writer(name)).table(name, columns.split(", "))
    first, *others = (f"| {' | '.join(row)} |\n" for row in [header, *rows])
    return "".join([first, "|---" * len(header) + "|\n", *others])


def _writer(name: str) -> ModuleType:
    if name == "search":
        return search_tables
    return strategy_tables if runs(name) else sweep_tables


if __name__ == "__main__":
    if sys.argv[1:]:
        collect(Path(sys.argv[1]), *sys.argv[2:])
    PAGE.write_text(page(), encoding="utf-8")
    manual = "".join(path.read_text(encoding="utf-8") for path in PAGE.parent.glob("*.md"))
    for plotted in set(re.findall(r"\(figures/(\w+)\.svg\)", manual)):
        if (RESULTS / plotted).is_dir():
            writer = gain_tables if f"gains of results/{plotted}:" in manual else _writer(plotted)
            (PAGE.parent / f"figures/{plotted}.svg").write_text(draw(writer.panels(plotted)), encoding="utf-8")
