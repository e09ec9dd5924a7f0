import hashlib
import json
import os
import time
from dataclasses import replace

import pytest
import yaml

from stepward import InputError, load_config
from stepward.config import FormatConfig
from stepward.config.loading import save_config
from stepward.config.values import new_default
from stepward.pipeline.manifest import Manifest
from stepward.pipeline.runner import run_stages
from stepward.run import Run
from stepward.utils import files
from stepward.utils.files import digest
from stepward.utils.user_functions import imported_files
from tests.promises.test_run_folders import unpacked

TINY = load_config("tiny", ["--data.chains.count", "50"])


def changed(section, config=TINY, **values):
    return replace(config, **{section: replace(getattr(config, section), **values)})


def write(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def begun(tmp_path):
    def begin(name, config=TINY):
        manifest = Manifest(Run(config, tmp_path / "run"))
        manifest.begin(manifest.stages[name], afresh=True)
        return manifest, manifest.stages[name]

    return begin


def change(manifest, stage, config=None):
    now = Manifest(Run(config or manifest.run.config, manifest.run.folder))
    return now.why_outdated(now.stages[stage.name])


def test_an_incidental_setting_is_no_change_and_a_made_up_key_is_one(begun):
    manifest, stage = begun("select")
    assert change(manifest, stage, changed("teacher", concurrency=3)) is None
    assert "teacher.model was None" in change(manifest, stage, changed("teacher", model="other"))
    assert "kwargs.a was None" in change(manifest, stage, changed("format", chat_template_kwargs={"a": False}))


def as_stored_without(key, manifest, stage):
    """Make the folder look as if a release without the key had stored it."""
    folder, (section, name) = manifest.run.folder, key.split(".")
    entry = manifest.entry(stage)
    del entry["settings"][key]
    write(folder / f"stages/{stage.name}.json", json.dumps(entry))
    save_config(manifest.run.config, folder / "config.yaml")
    settings = yaml.safe_load((folder / "config.yaml").read_text())
    del settings[section][name]
    return write(folder / "config.yaml", yaml.safe_dump(settings))


def test_a_key_that_a_stored_run_lacks_had_its_default(begun):
    manifest, stage = begun("generate")
    as_stored_without("sampling.top_p", manifest, stage)
    assert change(manifest, stage) is None
    assert change(manifest, stage, changed("sampling", top_p=0.5)) == "sampling.top_p was 1.0 and is now 0.5"


def test_a_stored_run_keeps_its_behaviour_when_a_default_changes(begun, monkeypatch):
    declared = new_default("ignore", before="steps").metadata
    monkeypatch.setattr(FormatConfig.__dataclass_fields__["think"], "metadata", declared)
    manifest, stage = begun("generate")
    stored, folder = as_stored_without("format.think", manifest, stage), manifest.run.folder
    flags = ["--data.chains.count", "50"]
    assert load_config("tiny", flags, folder.parent / "new").format.think == "ignore"
    for config in (load_config(stored), load_config("tiny", flags, folder)):
        assert config.format.think == "steps" and change(manifest, stage, config) is None
    named = load_config("tiny", [*flags, "--format.think", "ignore"], folder)
    assert change(manifest, stage, named) == "format.think was 'steps' and is now 'ignore'"
    for config in (load_config(stored), named):  # as each command that goes on with the run saves it
        save_config(config, stored)
        assert load_config("tiny", flags, folder) == config


def test_a_stored_run_keeps_its_labels_where_a_new_run_gets_those_that_win(tmp_path):
    earlier = {"rollout": "soft", "changed_number": 0.15, "early_answer": 0.0, "wrong_operation": 0.0}
    save_config(
        load_config("tiny", [f"--label.{key}={value}" for key, value in earlier.items()]), tmp_path / "config.yaml"
    )
    stored, new = (vars(load_config("tiny", [], folder).label) for folder in (tmp_path, tmp_path / "new"))
    assert {key: stored[key] for key in earlier} == earlier
    assert [new[key] for key in earlier] == ["search", 0.5, 0.5, 0.3]


def test_the_released_demo_is_up_to_date_under_the_packaged_config(shared, tmp_path):
    folder = unpacked(shared, "finished", tmp_path)
    manifest = Manifest(Run(load_config("tiny", ["--seed", "4177"], folder), folder))
    assert all(map(manifest.is_finished, manifest.stages.values()))
    assert [manifest.why_outdated(stage) for stage in manifest.stages.values()] == [None] * 8


@pytest.mark.parametrize(
    ("stage", "key", "named", "file"),
    [
        ("label", "label.file", "{}", "deep/rows.jsonl"),
        ("label", "label.reference", "{}/rows.jsonl", "rows.jsonl"),
        ("evaluate", "evaluate.files", "{}/rows.jsonl", "rows.jsonl"),
        ("evaluate", "evaluate.foreign_steps", "{}/rows.jsonl", "rows.jsonl"),
        ("ppo", "prm.trained", "{}", "model.safetensors"),
        ("ppo", "orm.trained", "{}", "model.safetensors"),
        ("ppo", "reward.step_function", "{}/mine.py:reward", "mine.py"),
        *((stage, "label.exact_function", "{}/mine.py:steps", "mine.py") for stage in ("label", "select", "ppo")),
        ("select", "select.generator", "{}", "model.safetensors"),
    ],
)
def test_the_contents_of_what_a_setting_names_are_an_input(begun, tmp_path, stage, key, named, file):
    path, value, (section, name) = write(tmp_path / "own" / file), named.format(tmp_path / "own"), key.split(".")
    manifest, stage = begun(stage, changed(section, **{name: [value] if name == "files" else value}))
    write(tmp_path / "own/README.md")
    assert change(manifest, stage) is None
    write(path, "y")
    assert change(manifest, stage).endswith(" changed")


def test_the_further_test_problems_are_an_input_of_ppo(begun, tmp_path):
    path = write(tmp_path / "more.jsonl", '{"question": "1+1", "answer": "2"}')
    manifest, stage = begun("ppo", changed("data", more_tests=[str(path)]))
    assert change(manifest, stage) is None
    write(path, '{"question": "1+2", "answer": "3"}')
    assert change(manifest, stage) == "the more_tests problems changed"


def test_of_ppo_only_the_final_model_is_an_input(begun, tmp_path):
    write(tmp_path / "run/ppo/final/model.safetensors")
    manifest, stage = begun("select-ppo", changed("select", after_ppo=True))
    write(tmp_path / "run/ppo/metrics.jsonl")
    assert change(manifest, stage) is None
    write(tmp_path / "run/ppo/final/model.safetensors", "y")
    assert change(manifest, stage) == "ppo/final changed"


@pytest.mark.parametrize(
    ("stage", "key"),
    [("generate", "data.verifier"), ("ppo", "reward.step_function"), ("label", "label.exact_function")],
)
@pytest.mark.parametrize("place", ["{}/mine.py", "mine"])
def test_what_a_function_imports_is_an_input(begun, tmp_path, monkeypatch, stage, key, place):
    home, (section, name) = tmp_path / "code", key.split(".")
    write(home / "mine.py", "import json, torch, stepward\ndef check(*_):\n    from rules import sums")
    write(home / "rules/sums.py", "from . import units\nfrom ..tables import *\nimport absent")
    used = [write(home / name, "import mine") for name in ("rules/__init__.py", "rules/units.py", "tables.py")]
    if place == "mine":
        monkeypatch.syspath_prepend(home)
    manifest, stage = begun(stage, changed(section, **{name: f"{place.format(home)}:check"}))
    assert imported_files(home / "mine.py") == {home / "mine.py", home / "rules/sums.py", *used}
    write(home / "unused.py")
    assert change(manifest, stage) is None
    for path in (*used, home / "mine.py"):
        manifest.begin(stage, afresh=True)
        write(path, path.read_text() + "\nLIMIT = 2")
        assert change(manifest, stage).endswith(" changed")


def test_a_licence_beside_a_model_is_no_change(begun, tmp_path):
    write(tmp_path / "run/warmup/model.safetensors")
    manifest, stage = begun("generate")
    write(tmp_path / "run/warmup/LICENSE")
    assert change(manifest, stage) is None


def test_a_need_that_is_now_skipped_is_a_change_and_cannot_be_run(begun, tmp_path):
    config = changed("prm", trained="someone/prm")
    assert "train-prm stage, which this config skips" in change(*begun("ppo"), config)
    with pytest.raises(InputError, match="has no train-prm stage"):
        run_stages(Run(config, tmp_path), ["train-prm"])


def test_extras_go_with_the_output(begun, tmp_path):
    paths = [write(tmp_path / "run" / name) for name in ("selection.jsonl", "selection.svg", "notes.txt")]
    begun("select")
    assert [path.exists() for path in paths] == [False, False, True]


def test_a_stopped_stage_has_work_only_once_it_has_weights_of_its_own(begun, tmp_path):
    manifest, stage = begun("ppo")
    write(tmp_path / "run/ppo/metrics.jsonl")
    write(tmp_path / "run/ppo/base/model.safetensors")
    assert not manifest.has_work(stage)
    write(tmp_path / "run/ppo/checkpoint-8/model.safetensors")
    assert manifest.has_work(stage)
    manifest, stage = begun("select")
    write(tmp_path / "run/selection_search.jsonl")
    assert not manifest.has_work(stage)


def change_a_byte(path, at):
    with path.open("rb+") as stream:
        stream.seek(at)
        stream.write(b"1")


def test_every_byte_of_a_large_file_counts_but_not_against_an_earlier_manifest(begun, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_SAMPLED_ABOVE", 256)  # bytes for MiB
    monkeypatch.setattr(files, "_BLOCK", 1)
    labels = write(tmp_path / "run/labels.jsonl", "0" * 300)
    manifest, stage = begun("train-prm")
    assert change(manifest, stage) is None
    change_a_byte(labels, 153)
    assert change(manifest, stage) == "labels.jsonl changed"

    entry = manifest.entry(stage)
    del entry["format_version"]
    entry["inputs"]["labels.jsonl"] = hashlib.sha256(b"0" * 75).hexdigest()[:16]  # every fourth byte
    write(tmp_path / "run/stages/train-prm.json", json.dumps(entry))
    assert change(manifest, stage) is None
    change_a_byte(labels, 152)
    assert change(manifest, stage) == "labels.jsonl changed"


def test_a_file_is_read_once_until_it_changes(tmp_path, monkeypatch):
    path, reads, read = write(tmp_path / "file"), [], files._hash
    monkeypatch.setattr(files, "_hash", lambda found: reads.append(found) or read(found))
    os.utime(path, (time.time() - 60,) * 2)
    first = digest(path)
    assert (digest(path), len(reads)) == (first, 1)
    assert digest(write(path, "y")) != first
