"""`paper`'s job on its scale model, with the modules that a GPU would run."""

import json

import pytest

from tests.distributed.scale_model import assert_learned, write_scale_model
from tests.end_to_end.commands import ROOT, launch_two, summary


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_scale_model(tmp_path_factory.mktemp("scale"))


def run(launch, folder, *arguments):
    job = {"arguments": [*map(str, arguments), "--run_dir", str(folder / "run")], "buffers": "scaled"}
    (folder / "jobs.json").write_text(json.dumps([job]))
    launch_two(ROOT / "tests/distributed/driver.py", "jobs.json", launch=launch, cwd=folder)
    return folder / "run"


def test_it_trains_under_zero3_and_keeps_deepspeeds_trace_while_it_samples(config, tmp_path):
    given = ["--prm.trained", config.parent / "prm", "--orm.trained", config.parent / "orm"]
    folder = run("zero3", tmp_path, "ppo", "--config", config, *given)
    assert_learned(folder)
    assert summary(folder)["ppo"]["held_share"] == pytest.approx(0.5, abs=0.01)
    # For each step, the fetches in the trace that prefetching follows. The third update's sampling precedes the fifth.
    traces = json.loads((folder / "seen-0.json").read_text())["traces"]
    assert len(traces) == 6 and 2 * 36 < traces[4] == traces[5] < 4 * 36


@pytest.mark.slow
@pytest.mark.parametrize("launch", ["single_gpu", "ddp", "zero2", "zero3", "zero3_offload"])
def test_every_stage_runs_under_every_launch_file(config, tmp_path, launch):
    folder = run(launch, tmp_path, "run", "--config", config)
    assert_learned(folder)
    assert list(summary(folder)["seconds"]) == [
        "generate",
        "label",
        "train-prm",
        "train-orm",
        "evaluate",
        "select",
        "ppo",
    ]
