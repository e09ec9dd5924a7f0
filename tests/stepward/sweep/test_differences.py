"""From run folders to a sweep's differences, its conclusion and its page."""

import re

import pytest

from stepward.report.html import write_report
from stepward.report.sweep.conclusion import conclusion
from stepward.report.sweep.tables import sweep_tables
from stepward.sweep.outcomes import difference, figures
from stepward.utils.files import write_json
from tests.stepward.report.html.folders import Page
from tests.stepward.sweep.runs import sweep_rows, write_result


def test_a_lead_that_the_cells_own_intervals_hide_is_found_by_pairing(tmp_path):
    rows = sweep_rows(tmp_path, {"checker": [80, 82, 78], "mix": [100, 101, 99], "same": [81, 80, 79]}, "checker")
    checker, mix, _ = rows
    assert mix["low"] < checker["high"] and mix["low"] < 0.435  # no narrower than one run's
    assert (mix["difference"]["difference"], mix["greedy_difference"]["difference"]) == pytest.approx((0.1, 0.1))
    claim, evidence = conclusion(rows)
    assert "“mix” beats “checker” by 10.0 points" in claim and "200 test problems and 3 seeds" in evidence
    assert "leads every other" in evidence
    main, *_ = tables = sweep_tables(rows)
    assert main.header == ["Cell", "Difference", "Accuracy", "Before", "Greedy", "Seeds", "Problems"]
    assert re.fullmatch(r"\+10\.0 \(\+5\.\d to \+14\.\d\)", main.rows[1][1])
    assert main.rows[1][3:] == ("25.0%", "60.0%", "3", "200") and "stages train-prm" in main.note
    (cost,) = (table for table in tables if "Tokens" in table.header)
    assert cost.rows[1] == ("mix", "20", "2,000", "6")


@pytest.mark.parametrize(
    ("right", "words"),
    [
        ([100], "With one seed, “mix” beats"),
        ([120, 60, 120], "No cell clearly beats"),  # each seed alone has a clear result
        ([50, 51, 52], "worse than “checker”"),
    ],
)
def test_the_headline_says_no_more_than_the_seeds_allow(tmp_path, right, words):
    assert words in conclusion(sweep_rows(tmp_path, {"checker": [80] * len(right), "mix": right}, "checker"))[0]


def test_runs_are_paired_only_by_the_same_seeds_and_problems(tmp_path):
    run, other = write_result(tmp_path / "a", 100), write_result(tmp_path / "b", 80)
    paired = difference({0: run, 1: other}, {0: other, 2: run})
    assert paired["paired"] and paired["differences"] == pytest.approx([0.1])
    assert difference({0: run}, {1: other}) is None
    elsewhere = write_result(tmp_path / "c", 80, question="other")
    (tmp_path / "b/ppo/verdicts.jsonl").unlink()  # as in the first release
    for unmatched in (elsewhere, type(run).read(tmp_path / "b")):
        found = difference({0: run}, {0: unmatched})
        assert not found["paired"] and found["low"] < paired["low"] < found["difference"] == pytest.approx(0.1)


def test_rare_lengths_are_pooled_with_their_neighbours(tmp_path):
    run = write_result(tmp_path, 100)
    lengths = [(1, 100, 0.8), (2, 5, 1), (3, 90, 0.5), (9, 5, 0)]
    run.summary["ppo"]["by_steps"] = [
        {"steps": steps, "count": count, "before": 0, "after": after, "last": 0} for steps, count, after in lengths
    ]
    found = [(row["from"], row["to"], row["count"], row["after"]) for row in figures({0: run, 1: run})["by_steps"]]
    assert found == [(1, 1, 100, 0.8), (2, 9, 100, 0.5)]


def test_runs_without_timings_have_their_curves_against_episodes_alone(tmp_path):
    write_json(tmp_path / "sweep.json", sweep_rows(tmp_path, {"a": [80], "b": [90]}))
    for file in tmp_path.glob("*/ppo/timings.jsonl"):
        file.unlink()
    page = Page(write_report(tmp_path).read_text(encoding="utf-8"))
    assert "Reward: PRM" in page.text and "Reward: ORM" not in page.text and "Against time" not in page.text
