"""What the tests of the promises and `freeze.py` share. It reaches Stepward only as `python -m stepward`."""

import io
import json
import re
import runpy
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest.mock import patch

from tests.promises.weights import make_weights

RELEASED = Path(__file__).parent / "released"
ROW = {"question": "47+8", "text": "47+8=55\nAnswer: 55", "gold": "55", "response": "Answer: 55"}


def stepward(*arguments):
    """The standard output of a command that succeeds. It runs in this process, which saves importing torch."""
    with patch.object(sys, "argv", ["stepward", *map(str, arguments)]), redirect_stdout(io.StringIO()) as output:
        try:
            runpy.run_module("stepward", run_name="__main__")
        except SystemExit as stop:
            if stop.code:
                raise
    return output.getvalue()


def released_run(state, folder):
    """The committed run, "stopped" or "finished". The second is stored as its differences from the first."""
    dropped = ("unfinished", "checkpoint-*") if state == "finished" else ()
    shutil.copytree(RELEASED / "stopped", folder, ignore=shutil.ignore_patterns(*dropped))
    if state == "finished":
        shutil.copytree(RELEASED / "finished", folder, dirs_exist_ok=True)
    make_weights(folder)
    return folder


def is_in_the_changelog(name):
    """A break is allowed where CHANGELOG.md names what broke, which is where its upgrade step stands."""
    changelog = (Path(__file__).parents[2] / "CHANGELOG.md").read_text(encoding="utf-8")
    return bool(re.search(rf"`(--)?{re.escape(name.removeprefix('--'))}[`: ]", changelog))


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][\w-]*(?![\w-]|\.\w)", text))


def settings_in(page):
    """Each key of the configuration page, with its default and then the named values that it takes."""
    table_rows = re.findall(r"^\| `([\w.]+)`[ †]*\| `(.*?)` \| (.*?) \|", page, re.M)
    return {key: [default, *re.findall(r"`(.*?)`", takes)] for key, default, takes in table_rows}


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def json_outputs(run_dir, scratch):
    """What each command that prints JSON gives."""
    file = scratch / "row.jsonl"
    file.write_text(json.dumps(ROW))
    return {
        "score": rows(stepward("score", file, "--run_dir", run_dir)),
        "grade": rows(stepward("grade", file)),
        "inspect problems": rows(
            stepward("inspect", file, "--data.question_column", "text", "--data.answer_column", "gold")
        ),
        "inspect labels": rows(stepward("inspect", run_dir / "labels.jsonl")),
        "plan": json.loads(stepward("plan", "--memory", "8", "--json")),
    }


def key_paths(value, prefix=""):
    """The dotted path to each value. The items of a list share theirs."""
    if isinstance(value, dict) and value:
        return set().union(*(key_paths(item, f"{prefix}{key}.") for key, item in value.items()))
    if isinstance(value, list) and value:
        return set().union(*(key_paths(item, prefix) for item in value))
    return {prefix}
