import re
import subprocess
import sys

import pytest

from stepward.errors import InputError
from stepward.report.html import write_report
from stepward.utils.files import write_json, write_lines, write_text
from tests.stepward.report.html.folders import (
    FALSE_POSITIVE,
    RIGHT,
    WRONG,
    Page,
    solution,
    summary,
    update,
    write_run,
    write_sweep,
)


def report(folder):
    return Page(write_report(folder).read_text(encoding="utf-8"))


def test_a_whole_run_has_every_part_and_needs_no_torch(tmp_path):
    script = "import sys, stepward.cli; stepward.cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", script, "report", "--run_dir", write_run(tmp_path, "a\x1b[2J\ud800\u202e")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"The report is {tmp_path / 'report.html'}\n"), done.stderr

    source = (tmp_path / "report.html").read_text(encoding="utf-8")
    page = Page(source)
    assert {"outcome", "solutions", "models", "selection", "ppo", "run"} <= set(page.ids)
    assert "is left out" not in page.text and "not finished" not in page.text
    for shown in ("Is from another problem 3.5%", "Alarm: steps multiply, at update 30", r"a\x1b[2J\ud800\u202e"):
        assert shown in page.text
    assert page.count("svg") == 9 and page.count("style") == 0
    assert len(page.ids) == len(set(page.ids))
    assert set(re.findall(r'(?:href="|url\()#([\w-]+)', source)) <= set(page.ids)


def test_a_sweep_is_ranked_with_its_alarms_and_failures(tmp_path):
    page = report(write_sweep(tmp_path))
    table = page.text[page.text.index("Means of the seeds") :]
    assert re.findall(r"shaping=(\w+)", table)[:3] == ["clip", "raw", "min"]
    assert "Alarm: steps multiply, in 3 seeds" in table and "Seed 0 failed: It broke on raw" in table
    assert page.count("svg") == 1 and "solutions" not in page.ids


@pytest.mark.parametrize("name", ["solutions", "labels"])
def test_a_run_that_has_only_begun_shows_its_solutions(tmp_path, name):
    row = {key: FALSE_POSITIVE[key] for key in ("question", "steps", "answer", "is_correct")}
    rows = [row | {"labels": [0, None, 1]}, row | {"made": "bare_answer"}] if name == "labels" else [row]
    write_lines(tmp_path / f"{name}.jsonl", rows)
    page = report(tmp_path)
    assert "There is no result yet." in page.text and "All 1 " in page.text and "Strike the sixes" in page.text
    assert ("False positives 1" in page.text) == ("✗ 0.00" in page.text) == (name == "labels")


def test_the_stages_that_are_missing_or_out_of_date_are_named(tmp_path):
    write_text(tmp_path / "config.yaml", "extends: tiny\nserver: {base_url: 'http://127.0.0.1/secret/v1'}")
    seconds = dict.fromkeys(["warmup", "generate", "label", "train-prm", "train-orm", "evaluate"], 1)
    write_json(tmp_path / "summary.json", {"prm": summary()["prm"], "seconds": seconds, "outdated": ["evaluate"]})
    text = report(tmp_path).text
    assert "select and ppo have no result yet" in text
    assert re.search(r"Reward models Out of date.{,60} evaluate", text)
    assert "secret" not in text


@pytest.mark.parametrize(
    ("launch", "facts"),
    [
        ({}, []),
        ({"world_size": 1, "zero_stage": None}, ["PPO's processes1"]),
        ({"world_size": 8, "zero_stage": 3}, ["PPO's processes8", "ZeRO stage3"]),
    ],
)
def test_the_launch_is_named_where_the_summary_has_it(tmp_path, launch, facts):
    write_json(tmp_path / "summary.json", {"ppo": summary()["ppo"] | launch})
    assert re.findall(r"(?:PPO's processes|ZeRO stage)\d*", report(tmp_path).text) == facts


def test_every_source_of_training_problems_is_named(tmp_path):
    write_json(tmp_path / "summary.json", {})
    write_text(tmp_path / "config.yaml", "data: {train: one.json, more_train: [two.json]}")
    assert "Problemsone.json, two.json" in report(tmp_path).text


def test_the_least_that_a_summary_has_is_enough(tmp_path):
    figures = dict.fromkeys(["accuracy", "precision", "recall", "f1", "roc_auc", "positive_rate"]) | {"count": 0}
    unknown = {"accuracy": None, "low": None, "high": None, "count": 0}
    ppo = {"episodes": 8, "before": unknown, "after": unknown, "last": unknown, "alarms": ["bare_answer_pays"]}
    prm = figures | {"made": {"accuracy": None, "count": 0}}
    write_json(tmp_path / "summary.json", {"prm": prm, "orm": figures, "ppo": ppo, "selection": summary()["selection"]})
    text = report(tmp_path).text
    assert "whether it helped is not known" in text and "Alarm: bare answer pays." in text
    assert "is left out" not in text and "None" not in text


def test_a_damaged_file_costs_only_its_own_part(tmp_path):
    write_text(tmp_path / "summary.json", '{"ppo": ')
    write_text(tmp_path / "ppo/metrics.jsonl", '{"update": 1, "accuracy": 0.5, "policy/kl": NaN}\n{"update": 2, "acc')
    write_json(tmp_path / "ppo/credit.json", {"tokens": ["a", "b"], "rewards": [1], "advantages": [1]})
    write_lines(tmp_path / "selection.jsonl", [RIGHT])
    page = report(tmp_path)
    assert "summary.json is damaged" in page.text and "1 of its lines cannot be read" in page.text
    assert "“ppo credit” is left out" in page.text
    assert "1 update so far" in page.text and page.count("svg") == 1 and "Two pads cost $12." in page.text


def test_the_prms_own_threshold_decides_the_colour(tmp_path):
    write_json(tmp_path / "summary.json", {"prm": {"threshold": 0.2}})
    write_lines(tmp_path / "selection.jsonl", [WRONG])
    assert re.findall(r"[✓✗] \d\.\d\d", report(tmp_path).text)[:3] == ["✓ 0.96", "✗ 0.08", "✓ 0.31"]


def test_a_large_run_gives_a_small_page_that_says_what_it_left_out(tmp_path):
    write_lines(tmp_path / "selection.jsonl", [RIGHT, WRONG] * 10_000)
    giant = solution("q" * 50_000, ["x + " * 2_000] * 100, [0.5] * 100, True)
    write_lines(tmp_path / "ppo/examples.jsonl", [{"question": "q", "before": giant, "after": giant}] * 3)
    write_lines(tmp_path / "ppo/metrics.jsonl", map(update, range(1, 10_001)))
    credit = {"tokens": ["ab"] * 9_000, "rewards": [0.1] * 9_000, "advantages": [-1] * 9_000}
    write_json(tmp_path / "ppo/credit.json", credit)
    text = report(tmp_path).text
    assert (tmp_path / "report.html").stat().st_size < 700_000
    for said in (
        "24 of 20,000 solutions",
        "70 steps left out",
        "7,000 more characters",
        "has 1, and leaves out 2",
        "the mean of up to 40 updates",
        "first 8,000 tokens are left out",
    ):
        assert said in text


@pytest.mark.parametrize(("name", "cause"), [("", "holds no run"), ("missing", "is no folder")])
def test_a_folder_that_is_no_run_is_refused(tmp_path, name, cause):
    with pytest.raises(InputError, match=f"{cause}.*--run_dir"):
        write_report(tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_the_page_opens_with_the_verdict_also_after_ppo(tmp_path):
    verdict = {"claim": "It ranks well.", "evidence": "See <b>.", "remedy": None, "warnings": ["Padding pays."]}
    write_json(tmp_path / "summary.json", summary() | {"verdict": verdict})
    text = report(tmp_path).text
    places = [text.index(words) for words in ("It ranks well.", "See <b>.", "Padding pays.", "PPO raised accuracy")]
    assert places == sorted(places)
