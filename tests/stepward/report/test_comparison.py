import json

import pytest

from stepward import InputError
from stepward.cli.compare import compare
from stepward.report.comparison import Comparison
from stepward.utils.files import write_json, write_lines, write_text
from stepward.utils.stats import accuracy_interval, paired_difference

MARKUP = "<script>[red]\x1b[2J"


def write_run(folder, verdicts, config="seed: 0", episodes=(64, 128), first=0, file="verdicts"):
    rows = [{"question": f"q{at}", "gold": "1", "after": right} for at, right in enumerate(verdicts, first)]
    if file == "examples":  # as an earlier release kept them
        rows = [row | {key: {"is_correct": row["after"]} for key in ("before", "after")} for row in rows[:2]]
    write_lines(folder / f"ppo/{file}.jsonl", rows)
    write_lines(folder / "ppo/metrics.jsonl", [{"episode": at, "validation/accuracy": at / 200} for at in episodes])
    write_json(folder / "summary.json", {"ppo": {"episodes": episodes[-1], "after": accuracy_interval(verdicts)}})
    write_json(folder / "stages/ppo.json", {"inputs": {"the test problems": f"{first} {len(verdicts)}"}})
    write_text(folder / "config.yaml", config)
    return folder


def test_settings_results_and_curves_stand_side_by_side_as_text(tmp_path, capsys):
    config = f"format: {{system_prompt: {json.dumps(MARKUP)}}}\nserver: {{base_url: 'http://private'}}"
    first = write_run(tmp_path / "a/run", [False, True, False, False])
    second = write_run(tmp_path / "b/run", [True, True, True, False], config, episodes=(32, 96, 160))
    comparison = Comparison.of([first, second])
    assert list(comparison.settings) == ["format.system_prompt"] and list(comparison.cautions()) == []
    expected = paired_difference([1, 1, 1, 0], [0, 1, 0, 0]) | {"count": 4}
    assert comparison.difference(comparison.runs[1], "after") == expected

    compare([str(first), str(second)], str(tmp_path / "page.html"))
    text, page = capsys.readouterr().out, (tmp_path / "page.html").read_text()
    assert all("+50.0" in own and "b/run" in own and "\x1b" not in own for own in (text, page))
    assert "~48.0%" in text and "[red]" in text
    assert "<svg" in page and "&lt;script&gt;" in page and "<script" not in page and "private" not in page


def test_it_says_where_the_runs_do_not_compare(tmp_path):
    runs = [
        write_run(tmp_path / "first", [True] * 4),
        write_run(tmp_path / "shifted", [False] * 4, first=3),
        write_run(tmp_path / "released", [False] * 4, file="examples"),
        write_run(tmp_path / "unfinished", [False] * 4),
    ]
    (tmp_path / "unfinished/summary.json").unlink()
    shifted, released, unfinished = Comparison.of(runs).cautions()
    assert "test problems of shifted differ" in shifted and "on the 1 that both have" in shifted
    assert "on 2 of the 4 test problems" in released and "has not finished PPO" in unfinished
    compare(list(map(str, runs)), str(tmp_path / "page.html"))
    assert shifted[:60] in (tmp_path / "page.html").read_text()
    for wrong in ([runs[0]], [runs[0], runs[0]], [runs[0], tmp_path / "missing"]):
        with pytest.raises(InputError, match="run folder"):
            Comparison.of(wrong)


def test_a_narrow_terminal_cuts_no_name_short(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    key = "ppo.vllm_importance_sampling_clip_max"
    runs = [write_run(tmp_path / f"a-long-name-of-run-{n}", [True], f"{key}: {n}.125") for n in range(1, 6)]
    compare(list(map(str, runs)), str(tmp_path / "page.html"))
    text = capsys.readouterr().out
    assert key in text and "5.125" in text and "…" not in text
