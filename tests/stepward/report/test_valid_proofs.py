import csv
import io
import re

import pytest

from stepward.report.html import write_report
from stepward.report.terminal import print_results
from stepward.report.terminal.sweep import show
from stepward.sweep.outcomes import figures
from stepward.sweep.run_result import RunResult
from stepward.sweep.spreadsheet import as_csv
from stepward.utils.files import write_json
from stepward.utils.terminal import console
from tests.stepward.report.html.folders import summary


def results(**shares):
    ppo = summary()["ppo"]
    return {"ppo": ppo | {when: ppo[when] | {"valid_proofs": share} for when, share in shares.items()}}


@pytest.mark.parametrize("shares", [{}, {"before": 0.123, "after": 0.456, "last": 0.432}])
def test_a_run_shows_valid_proofs_if_it_has_them(tmp_path, capsys, shares):
    write_json(tmp_path / "summary.json", results(**shares))
    print_results(results(**shares), tmp_path)
    for shown in (capsys.readouterr().out, write_report(tmp_path).read_text(encoding="utf-8")):
        assert bool(re.search(r"(?is)valid.*proofs.*12\.3%.*45\.6%.*43\.2%", shown)) == bool(shares)
        assert (" proofs" in shown) == bool(shares)


def test_a_sweep_shows_the_mean_of_its_seeds(tmp_path, capsys):
    seeds = [RunResult(results(before=0.1, after=0.5, last=last), None, "accuracy", ()) for last in (0.2, 0.4)]
    rows = [figures(dict(enumerate(seeds))) | {"settings": {}, "seeds": [0, 1], "failed": [], "pending": []}]
    assert float(next(csv.DictReader(io.StringIO(as_csv(rows, [{}]))))["valid_proofs_last"]) == pytest.approx(0.3)
    console().print(*show(rows))
    assert re.search(r"base .*10\.0% to 50\.0%", capsys.readouterr().out)
    write_json(tmp_path / "sweep.json", rows)
    assert "10.0% to 50.0%" in write_report(tmp_path).read_text(encoding="utf-8")
