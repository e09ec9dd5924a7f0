import csv
import io
import json

import pytest

from rl.sweep.board import as_csv
from rl.sweep.outcomes import Outcome, figures
from stepward.results.sweep import sweep_panels


@pytest.fixture
def outcome(tmp_path):
    def read(accuracy, validations=(), best=1, alarms=(), auc=None):
        measured = {"accuracy": accuracy, "low": 0.1, "high": 0.95}
        ppo = {"before": measured, "after": measured, "last": measured, "best_update": best, "alarms": alarms}
        rows = [{"update": n, "episode": 10 * n, "accuracy": n / 10} for n in (1, 2, 3)]
        if validations:
            rows[0]["validation/start"] = validations[0]
        for row, value in zip(rows, validations[1:], strict=False):
            row["validation/accuracy"] = value
        (tmp_path / "ppo").mkdir(exist_ok=True)
        (tmp_path / "ppo/metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
        (tmp_path / "summary.json").write_text(json.dumps({"ppo": ppo} | ({"prm": {"roc_auc": auc}} if auc else {})))
        return Outcome.read(tmp_path)

    return read


def test_the_interval_is_students_over_the_seeds_and_stays_within_0_and_1(outcome):
    row = figures([outcome(0.7, alarms=["a", "a"], auc=0.6), outcome(0.8, alarms=["a", "b"], auc=0.8), outcome(0.9)])
    assert [row["accuracy"], row["low"], row["high"]] == pytest.approx([0.8, 0.8 - 4.3027 * 0.1 / 3**0.5, 1], abs=1e-4)
    assert row["alarms"] == {"a": 2, "b": 1}
    assert row["roc_auc"] == {"prm": pytest.approx(0.7), "orm": None}


def test_one_seed_keeps_its_own_interval_and_none_has_no_figures(outcome):
    row = figures([outcome(0.7)])
    assert (row["low"], row["high"], row["curve"]["low"]) == (0.1, 0.95, None)
    assert (row["curve"]["metric"], row["curve"]["accuracy"], row["validation"]) == ("accuracy", [0.1, 0.2, 0.3], None)
    for row in (figures([]), figures([outcome(None)])):
        assert (row["accuracy"], row["low"], row["last"]["accuracy"]) == (None, None, None)


def test_a_run_that_stopped_early_stays_in_the_curve(outcome):
    row = figures([outcome(0.5, [0.5, 0.6, 0.8, 0.7], best=2), outcome(0.5, [0.5, 0.2], best=1)])
    assert row["curve"]["episodes"] == [0, 10, 20, 30]
    assert row["curve"]["accuracy"] == pytest.approx([0.5, 0.4, 0.5, 0.45])
    assert row["validations"] == [0.8, 0.2]  # of the checkpoints that were kept


def test_many_cells_are_drawn_by_their_validation_accuracy(outcome):
    rows = [{"settings": {"n": n}, **figures([outcome(1 - n / 20, [0, n / 20])])} for n in range(12)]
    (panel,) = sweep_panels([*rows, {"settings": {}, **figures([])}])
    assert [line.label for line in panel.lines] == [f"n={n}" for n in range(2, 12)]
    assert "the best 10 of 12" in panel.x_label


def test_text_stays_text_in_the_csv(outcome):
    settings = {"format.system_prompt": " @cmd", "format.direct_start": "\x1b[2J", "x": -1.0}
    row = {"label": "=SUM(A1:A9)", "settings": settings, "seeds": [0], "failed": [], **figures([outcome(0.7)])}
    (read,) = csv.DictReader(io.StringIO(as_csv([row])))
    assert [read[key] for key in ("cell", *settings, "accuracy")] == [
        "'=SUM(A1:A9)",
        "' @cmd",
        "\\x1b[2J",
        "-1.0",
        "0.7",
    ]
