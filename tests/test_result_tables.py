import pytest
import yaml

from scripts import result_files, step_tables, sweep_rows
from stepward.sweep.outcomes import figures
from stepward.sweep.run_result import RunResult
from stepward.utils.files import write_json, write_lines
from tests.stepward.sweep.runs import write_result


def test_the_manuals_figures_are_those_that_the_sweep_itself_reports(tmp_path, monkeypatch):
    for module in (result_files, sweep_rows):
        monkeypatch.setattr(module, "RESULTS", tmp_path / "results")
    arms, results = {"verifier": (80, 70), "PRM": (100, 104)}, {}
    for label, seeds in arms.items():
        for seed, right in enumerate(seeds):
            write_result(run := tmp_path / f"{label}{seed}", right)
            (run / "config.yaml").write_text(yaml.safe_dump({"data": {"test": "test.jsonl"}}))
            rows = [
                row | {"steps": 1, "greedy_before": False} for row in result_files._rows(run / "ppo/verdicts.jsonl")
            ]
            write_lines(run / "ppo/verdicts.jsonl", rows)
            results.setdefault(label, {})[seed] = RunResult.read(run)
    write_json(
        tmp_path / "sweep.json", [{"label": arm, "seeds": [0, 1], "runs": [f"{arm}0", f"{arm}1"]} for arm in arms]
    )
    result_files.collect(tmp_path, "against_verifier")
    _, kept = sweep_rows.sweep_rows("against_verifier")
    reported = figures(results["PRM"], results["verifier"])
    assert kept["difference"]["paired"] and kept["difference"]["difference"] == pytest.approx(0.135)
    assert all(kept[key] == reported[key] for key in ("difference", "greedy_difference", "gain", "low", "high"))


def test_gains_are_told_apart_by_test_set_and_steps(tmp_path, monkeypatch):
    monkeypatch.setattr(result_files, "RESULTS", tmp_path)
    start = {"steps": [0, 1, 1, 2, 3, None], "before": "010001", "after": "000000", "greedy_before": "011100"}
    more = {"steps": [2], "before": "1", "last": "0", "greedy_before": "0", "greedy": "0"}
    for seed, last in enumerate(("110110", "111010")):
        sets = {"data/more/a.json": more, "data/main/a.json": start | {"last": last, "greedy": "010110"}}
        write_json(tmp_path / f"words/recipe/seed-{seed}/verdicts.json", sets)
    _, *lines = step_tables.table("words", "recipe")
    assert [[cell.split()[0] for cell in line] for line in lines] == [
        ["main", "one", "2", "50.0%", "+25.0", "100.0%", "−50.0"],
        ["main", "several", "2", "0.0%", "+75.0", "50.0%", "+50.0"],
        ["more", "several", "1", "100.0%", "−100.0", "0.0%", "+0.0"],
    ]
