"""The commands with a teacher or a generator on a scripted server."""

import itertools
import os
import subprocess
import threading
from collections import Counter

import pytest

from stepward.data.generated.chains import Chain
from tests.end_to_end.commands import BIN, lines, summary
from tests.scripted import HANG, KEY, completion, fair_teacher, scripted_server


@pytest.fixture
def server(monkeypatch):
    with scripted_server(monkeypatch) as server:
        yield server


def test_labelling_that_is_killed_half_way_repeats_no_finished_call(server, run_dir, stepward, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    teacher = ["--teacher.model=judge", f"--teacher.base_url={server.url}", "--teacher.api_key_env=JUDGE_KEY"]
    command = ["label", f"--run_dir={run_dir}", "--label.labeller=teacher", *teacher, "--teacher.concurrency=4"]
    numbers, finished, all_waiting = itertools.count(1), set(), threading.Event()

    def script(call):
        number = next(numbers)
        if number == 40 + 4:  # so each of the four threads is done with its last reply
            all_waiting.set()
        if number > 40:
            return HANG
        finished.add(str(call.document))
        return fair_teacher(call)

    server.script = script
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    with subprocess.Popen([BIN / "stepward", *command, "--overwrite"], env=environment) as process:
        while not all_waiting.wait(0.1) and process.poll() is None:
            pass
        process.kill()
    assert len(finished) == 40

    server.script = fair_teacher
    status, output, errors = stepward(*command)
    assert status == 0, errors
    asked = Counter(str(call.document) for call in server.calls)
    assert {asked[document] for document in finished} == {1} and len(server.calls) == len(asked) + 4
    labelled = [row for row in lines(run_dir / "labels.jsonl") if not row["made"]]
    assert len(labelled) == 300 and all(
        row["labeller"] == "teacher" and row["outcome_label"] is not None for row in labelled
    )

    assert "already finished" in stepward("label", f"--run_dir={run_dir}", "--teacher.timeout=5")[2]
    assert stepward(*command, "--overwrite")[0] == 0 and len(server.calls) == len(asked) + 4
    files = [path.read_bytes() for path in run_dir.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in content for content in [*files, output.encode(), errors.encode()])


def test_generate_label_and_select_sample_from_a_server(server, run_dir, stepward):
    def script(call):
        """Right with an even seed. It goes on from whatever has been begun."""
        question, _, begun = call.body["prompt"].removeprefix("<s>").partition("\n")
        chain = Chain.parse(question)
        total = chain.answer + call.body["seed"] % 2
        rest = [f"{chain.start}{chain.changes[0]:+d}={total}", f"Answer: {total}"][begun.count("\n") :]
        return completion(call, f" {total}" if begun.startswith("Answer") else "\n".join(rest))

    server.script = script
    settings = [f"--server.base_url={server.url}", "--sampling.response_length=30", "--label.labeller=rollout"]
    settings += ["--generate.num_problems=20", "--label.num_rollouts=2", "--select.num_samples=2"]
    settings += ["--label.rollout=soft"]  # which continues every solution, and not only the wrong ones
    for stage in ("generate", "label"):
        before = len(server.calls)
        status, _, errors = stepward(stage, f"--run_dir={run_dir}", *settings, "--overwrite")
        assert status == 0 and len(server.calls) - before >= 40, errors
    right = sum(call.body["seed"] % 2 == 0 for call in server.calls[:40])
    assert summary(run_dir)["generate"]["accuracy"] == right / 40

    status, _, errors = stepward("run", f"--run_dir={run_dir}", "--until=select", "--overwrite")
    assert status == 0, errors
    assert {"direct", "critic", "beam"} <= {row["strategy"] for row in summary(run_dir)["selection"]}
    assert any(call.body.get("stream") for call in server.calls)
    assert {call.body["model"] for call in server.calls} == {str(run_dir.resolve() / "warmup")}
