import csv
import io
import json
import math

import pytest

from stepward.report.html import write_report
from stepward.report.sweep.curves import sweep_panels
from stepward.report.sweep.rows import ranked
from stepward.report.terminal.sweep import show
from stepward.sweep import outcomes
from stepward.sweep.matching import first_arrival, match
from stepward.sweep.run_result import RunResult
from stepward.sweep.spreadsheet import as_csv
from stepward.utils.files import write_json
from stepward.utils.terminal import console
from tests.stepward.report.html.folders import MARKUP, Page


def figures(runs):
    return outcomes.figures(dict(enumerate(runs)))


@pytest.fixture
def outcome(tmp_path):
    def read(accuracy, validations=(), best=1, alarms=(), auc=None, **last):
        measured = {"accuracy": accuracy, "count": 100}
        ppo = {"before": measured | {"steps": 4}, "after": measured, "last": measured | last}
        ppo |= {"best_update": best, "alarms": alarms, "episodes": 30}
        rows = [{"update": n, "episode": 10 * n, "accuracy": n / 10} for n in (1, 2, 3)]
        if validations:
            rows[0]["validation/start"] = validations[0]
        for row, value in zip(rows, validations[1:], strict=False):
            row["validation/accuracy"] = value
        (tmp_path / "ppo").mkdir(exist_ok=True)
        (tmp_path / "ppo/metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (tmp_path / "summary.json").write_text(json.dumps({"ppo": ppo} | ({"prm": {"roc_auc": auc}} if auc else {})))
        return RunResult.read(tmp_path)

    return read


def test_the_interval_covers_seeds_and_problems_and_stays_within_0_and_1(outcome):
    row = figures([outcome(0.7, alarms=["a", "a"], auc=0.6), outcome(0.8, alarms=["a", "b"], auc=0.8), outcome(0.9)])
    radius = math.hypot(4.3027 * 0.1 / 3**0.5, 0.8 - 0.7112)  # Student's, and Wilson's for 80 of 100
    assert [row["accuracy"], row["low"], row["high"]] == pytest.approx([0.8, 0.8 - radius, 1], abs=1e-4)
    assert row["alarms"] == {"a": 2, "b": 1}
    assert row["alarmed"] == 2
    assert row["roc_auc"] == {"prm": pytest.approx(0.7), "orm": None}


def test_one_seed_keeps_its_own_interval_and_none_has_no_figures(outcome):
    row = figures([outcome(0.7)])
    assert (row["low"], row["high"], row["curve"]["low"]) == pytest.approx((0.6042, 0.7811, None), abs=1e-4)
    assert (row["curve"]["metric"], row["curve"]["accuracy"], row["validation"]) == ("accuracy", [0.1, 0.2, 0.3], None)
    for row in (figures([]), figures([outcome(None)])):
        assert (row["accuracy"], row["low"], row["last"]["accuracy"]) == (None, None, None)


def test_a_run_that_stopped_early_stays_in_the_curve(outcome):
    row = figures([outcome(0.5, [0.5, 0.6, 0.8, 0.7], best=2), outcome(0.5, [0.5, 0.2], best=1)])
    assert row["curve"]["episodes"] == [0, 10, 20, 30]
    assert row["curve"]["accuracy"] == pytest.approx([0.5, 0.4, 0.5, 0.45])
    assert row["validations"] == [0.8, 0.2]  # of the checkpoints that were kept
    assert outcome(0.5, [0.5, 0.2], best=0).validation == 0.5  # the starting policy was


def test_many_cells_are_drawn_by_their_validation_accuracy(outcome):
    rows = [{"settings": {"n": n}, **figures([outcome(1 - n / 20, [0, n / 20])])} for n in range(12)]
    (panel,) = sweep_panels([*rows, {"settings": {}, **figures([])}])
    assert [line.label for line in panel.lines] == [f"n={n}" for n in range(2, 12)]
    assert "the best 10 of 12" in panel.x_label


def test_text_stays_text_in_the_csv(outcome):
    settings = {"format.system_prompt": " @cmd", "format.direct_start": "\x1b[2J", "x": -1.0}
    row = {"label": "=SUM(A1:A9)", "settings": settings, "seeds": [0], "failed": [], **figures([outcome(0.7)])}
    (read,) = csv.DictReader(io.StringIO(as_csv([row], [settings])))
    assert [read[key] for key in ("cell", *settings, "accuracy")] == [
        "'=SUM(A1:A9)",
        "' @cmd",
        "\\x1b[2J",
        "-1.0",
        "0.7",
    ]


def line_of(row):
    (read,) = csv.DictReader(io.StringIO(as_csv([{"settings": {}, "seeds": [0], "failed": []} | row], [{}])))
    return read


def test_steps_and_lucky_answers_are_means_of_the_seeds_that_have_them(outcome):
    row = figures([outcome(0.7, steps=5, lucky=0.1), outcome(0.8, steps=9, lucky=None)])
    assert (row["steps"], row["lucky"]["last"]) == ({"before": 4, "after": None, "last": 7}, 0.1)
    assert row["last"]["accuracies"] == [0.7, 0.8]
    assert [line_of(row)[key] for key in ("steps_before", "steps_last", "lucky_last")] == ["4.0", "7.0", "0.1"]


@pytest.mark.parametrize(("target", "episodes"), [(0.1, 0), (0.2, 0), (0.5, 7.5), (0.6, 10), (0.7, 27.5), (0.9, None)])
def test_a_curve_is_straight_between_its_points_and_its_first_arrival_counts(target, episodes):
    assert first_arrival([(0, 0.2), (10, 0.6), (20, 0.4), (30, 0.8)], target) == pytest.approx(episodes)


@pytest.fixture
def matched(outcome):
    """Seed 0 takes 5 episodes, 1 never gets there, and 2 takes 15. The baseline of 3 only loses, and 4 has none."""
    baseline, fast = outcome(0.7, [0.5, 0.6, 0.7, 0.65], best=2), outcome(0.9, [0.5, 0.9, 0.9, 0.9])
    runs = {0: fast, 1: outcome(0.6, [0.5, 0.69]), 2: outcome(0.8, [0.5, 0.6, 0.8], best=2), 3: fast, 4: fast}
    return match(runs, {2: baseline, 1: baseline, 0: baseline, 3: outcome(0.4, [0.5, 0.4, 0.3])})


def test_a_seed_that_never_gets_there_is_the_slowest_and_one_with_nothing_to_match_is_named(matched):
    assert [pair["state"] for pair in matched["seeds"]] == ["reached", "never", "reached", "no gain"]
    assert (matched["reached"], matched["compared"]) == (2, 3)
    assert matched["of_budget"] == pytest.approx({"median": 15 / 30, "min": 5 / 30, "max": None})
    assert matched["of_arrival"] == pytest.approx({"median": 15 / 20, "min": 5 / 20, "max": None})


def test_a_run_matches_itself_on_arrival_and_nothing_without_validation(outcome):
    run = {0: outcome(0.7, [0.5, 0.7, 0.6, 0.7])}
    assert [match(run, run)[ratio]["median"] for ratio in ("of_arrival", "of_budget")] == pytest.approx([1, 1 / 3])
    blind = match({0: outcome(0.7)}, {0: outcome(0.7)})
    assert (blind["compared"], blind["seeds"][0]["state"]) == (0, "no validation")
    assert line_of(figures([]) | {"baseline": "a", "match": blind})["of_budget_median"] == ""


def test_the_match_is_in_the_csv_the_terminal_and_the_report(matched, outcome, tmp_path, capsys):
    plain = {"label": MARKUP, "settings": {}, "seeds": [0], "failed": [], "pending": [], **figures([outcome(0.7)])}
    rows = [plain, plain | {"label": "dense", "baseline": MARKUP, "match": matched}]
    first, second = csv.DictReader(io.StringIO(as_csv(rows, [{}, {}])))
    assert (first["reached"], second["reached"], second["of_budget_max"]) == ("", "2", "never")
    screen = console()
    screen.width = 240
    screen.print(*show(rows))
    write_json(tmp_path / "sweep/sweep.json", rows)
    page = Page(write_report(tmp_path / "sweep").read_text(encoding="utf-8"))
    assert page.count("script") == 0
    for text in (capsys.readouterr().out, page.text):
        assert "0.50 (0.17 to never)" in text and "2 of 3" in text
        assert second["of_budget_seeds"] == "0.17, never, 0.50, no gain" and second["of_budget_seeds"] in text


def test_equal_valid_proofs_leave_the_choice_to_validation_accuracy_and_not_to_the_test_problems():
    rows = [{"validation": 0, "validation_accuracy": a, "accuracy": b} for a, b in ((0.4, 0.9), (0.5, 0.1))]
    assert ranked(rows) == rows[::-1]
