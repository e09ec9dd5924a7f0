"""The flags, config keys and packaged files of the released manual keep working, and outputs keep their keys."""

import json
from pathlib import Path

import pytest

from scripts import write_configuration
from tests.manual import ROOT
from tests.promises.program import (
    RELEASED,
    ROW,
    flags_in,
    is_in_the_changelog,
    json_outputs,
    key_paths,
    released_run,
    rows,
    settings_in,
    stepward,
)

INTERFACE = json.loads((RELEASED / "interface.json").read_text())


def missing_keys(released, value):
    """A value that is null or empty this time stands for the keys inside it."""
    found = key_paths(value)
    return sorted(old for old in released if not any(new.startswith(old) or _is_gap(new, old, value) for new in found))


def _is_gap(path, inner, value):
    if not inner.startswith(path):
        return False
    if isinstance(value, list) and value:
        return any(_is_gap(path, inner, item) for item in value)
    if not path:
        return value in (None, [], {})
    keys = [key for key in value if path.startswith(f"{key}.")] if isinstance(value, dict) else []
    return any(_is_gap(path[len(key) + 1 :], inner[len(key) + 1 :], value[key]) for key in keys)


def test_a_lost_key_is_noticed():
    released = key_paths({"a": {"b": 1, "c": [{"d": 2}]}, "e": None})
    assert missing_keys(released, {"a": {"b": 1, "c": []}, "e": {"f": 3}, "new": 4}) == []
    assert missing_keys(released, {"a": {"c": [{"x": 2}]}}) == ["a.b.", "a.c.d.", "e."]
    assert missing_keys(released, {"a": 1, "e": 1}) == ["a.b.", "a.c.d."]


def unannounced(names):
    return sorted(name for name in names if not is_in_the_changelog(name))


def test_only_a_name_that_the_changelog_has_counts_as_announced():
    assert unannounced(["svamp", "vamp", "svamp_c", "--no_such_flag"]) == ["--no_such_flag", "svamp_c", "vamp"]


@pytest.mark.parametrize("command", INTERFACE["flags"])
def test_a_command_keeps_its_flags(command):
    assert unannounced(set(INTERFACE["flags"][command]) - flags_in(stepward(command, "--help"))) == []


def test_a_config_key_keeps_its_default_and_its_choices_unless_the_changelog_names_it():
    today = settings_in(write_configuration.page())
    changed = [
        key
        for key, (default, *choices) in INTERFACE["settings"].items()
        if key not in today or today[key][0] != default or not set(choices) <= set(today[key][1:])
    ]
    assert unannounced(changed) == []


def test_a_packaged_file_keeps_its_name_unless_the_changelog_names_it():
    paths = [Path(folder, name) for folder, names in INTERFACE["packaged"].items() for name in names]
    assert unannounced(path.stem for path in paths if not (ROOT / path).is_file()) == []
    assert all(Path(stepward("path", name).strip()).is_file() for name in ("launch/ddp.yaml", "rl/ppo.py"))


def test_json_output_keeps_its_keys(finished, tmp_path):
    for name, output in json_outputs(finished, tmp_path).items():
        assert missing_keys(INTERFACE["outputs"][name], output) == [], name


def test_flags_keep_their_meaning_and_defaults(tmp_path):
    folder = released_run("finished", tmp_path / "runs/tiny")
    stored_config = ("--config", folder / "config.yaml")
    assert "By prm, " in stepward("solve", "47+8", *stored_config)
    assert "By majority, " in stepward("solve", "47+8", "--strategy", "majority", "--run_dir", folder)
    Path("row.jsonl").write_text(json.dumps(ROW))
    named = stepward("score", "row.jsonl", "--run_dir", "none", "--prm", folder / "prm", "--orm", folder / "orm")
    assert rows(named)[0]["orm_score"] == rows(stepward("score", "row.jsonl"))[0]["orm_score"] > 0
    assert "runs/tiny/report.html" in stepward("report")
    plan = ("plan", "--json", "--memory", "8")
    default = stepward(*plan)
    assert default == stepward(*plan, "--config", "tiny", "--device", "gpu", "--num_processes", "1")
    assert default != stepward(*plan, "--launch", "zero3", "--question_length", "9")


def test_a_new_run_writes_the_released_files_with_their_keys(finished, tmp_path):
    """The generator is the released run's, since training one would take most of the time."""
    folder = released_run("finished", tmp_path / "run")
    for path in folder.glob("stages/*.json"):
        if path.stem not in ("warmup", "generate"):
            path.unlink()
    stepward("run", "--run_dir", folder, "--until", "ppo", "--overwrite")
    assert "ppo" in stepward("ppo", "--run_dir", folder).lower()
    for name in ("summary.json", "evaluation.json", "ppo/credit.json"):
        old, new = (json.loads((place / name).read_text()) for place in (finished, folder))
        assert missing_keys(key_paths(old), new) == [], name
    for name in (path.relative_to(finished) for path in finished.rglob("*.jsonl")):
        old, new = (rows((place / name).read_text()) for place in (finished, folder))
        assert missing_keys(key_paths(old), new) == [], name
