"""What a sweep found, from the rows of sweep.json."""

from collections.abc import Iterator, Sequence

from rich.table import Table

from stepward.report.sweep.conclusion import conclusion
from stepward.report.sweep.rows import Row, cell_label
from stepward.report.sweep.tables import sweep_tables
from stepward.utils.terminal import printable, table


def show(rows: Sequence[Row]) -> Iterator[str | Table]:
    for found in sweep_tables(rows):
        yield table(printable(found.title), list(found.header), list(map(list, found.rows)))
        yield from filter(None, [found.note])
    for row in rows:
        for failure in row["failed"]:
            state = "Stopped by the verdict" if failure["stage"] == "verdict" else "Failed"
            yield f"{state}: {cell_label(row)}, seed {failure['seed']}: {failure['error']} (log: {failure['log']})"
    yield "\n" + "\n".join(conclusion(rows))
