import json
import sys

import psutil
import pytest
import torch

from benchmarks.gpu_check import speed
from benchmarks.gpu_check.__main__ import read_gain, sampling_ratios
from benchmarks.gpu_check.parts import Check, Part
from benchmarks.gpu_check.workload import write_weights, write_workload
from stepward import load_config
from stepward.memory.shapes import Shape
from stepward.models.loading import empty_model
from tests.end_to_end.commands import ROOT, call


def python(code):
    return [sys.executable, "-c", code]


def test_a_part_that_fails_or_hangs_stops_no_other(tmp_path):
    check = Check({}, tmp_path / "results.json", tmp_path, seconds=600)
    check.run(
        [
            Part("hangs", ["sh", "-c", "sleep 600 & echo $!; wait"], 2),
            Part("crashes", python("print('x' * 10**5); 1 / 0"), 600),
            Part("works", python("""print('a log line\\n{"speed": 3}')"""), 600),
        ],
        [Part("falls short", python("""print('{"ok": false}')"""), 600), Part("absent", [], 600, skipped="why")],
    )
    assert "ok" not in json.loads(check.output.read_text())
    assert not check.finish()
    results = json.loads(check.output.read_text())
    assert {name: part["status"] for name, part in results["parts"].items()} == {
        "hangs": "out of time",
        "crashes": "failed",
        "works": "ok",
        "falls short": "failed",
        "absent": "skipped",
    }
    assert (results["ok"], results["parts"]["works"]["speed"]) == (False, 3)
    assert "ZeroDivisionError" in results["parts"]["crashes"]["error"]
    child = int(results["parts"]["hangs"]["error"])
    assert not psutil.pid_exists(child) or psutil.Process(child).status() == psutil.STATUS_ZOMBIE


def test_no_part_starts_after_the_deadline(tmp_path):
    check = Check({}, tmp_path / "results.json", tmp_path, seconds=0)
    check.run([Part("late", python("print('{}')"), 600)])
    assert check.results["parts"]["late"]["status"] == "out of time"


@pytest.mark.parametrize(("low", "is_gain"), [(0.02, True), (-0.01, False)])
def test_a_gain_must_be_beyond_chance(low, is_gain, tmp_path):
    ppo = {when: {"accuracy": 0.5} for when in ("before", "after", "last")} | {"gain": {"low": low}, "alarms": []}
    (tmp_path / "summary.json").write_text(json.dumps({"ppo": ppo}))
    assert read_gain(tmp_path, True, "")["ok"] == is_gain


@pytest.mark.parametrize(("section", "weights"), [("model", 3_075_098_624), ("prm", 1_543_714_304)])
def test_the_models_have_as_many_weights_as_the_published_ones(section, weights, tmp_path):
    write_workload(tmp_path, small=False)
    config = load_config(tmp_path / "paper.yaml")
    assert Shape.of(empty_model(getattr(config, section), section, config.model.scratch)).weights == weights


def test_the_timed_parts_run_at_small_scale(tmp_path):
    write_workload(tmp_path, small=True)
    write_weights(tmp_path)
    assert sampling_ratios({"sampling": speed.sampling(tmp_path)})["generate"] > 0
    update = speed.ppo_update(tmp_path)
    assert update["update_seconds"] > 0
    assert update["response_tokens"] == load_config(tmp_path / "paper.yaml").sampling.response_length


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="`make gpu-check` runs it at full scale")
def test_the_whole_check_passes_at_small_scale(tmp_path):
    call("python", "-m", "benchmarks.gpu_check", "--output", tmp_path / "check.json", "--patience", 5, cwd=ROOT)
    parts = json.loads((tmp_path / "check.json").read_text())["parts"]
    assert [name for name in ("tiny", "doctor", "sampling", "ppo_update") if parts[name]["status"] != "ok"] == []
    assert [path.name for path in tmp_path.iterdir()] == ["check.json"]
