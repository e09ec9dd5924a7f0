"""`stepward doctor`, on the shrunk `tiny` and on small random models."""

import json
import sys

import pytest
import torch

from stepward.models.scratch import scratch_tokenizer
from stepward.utils.files import write_lines
from tests.end_to_end.commands import QUICK, call, launch_two
from tests.parts import random_model
from tests.rewards.conventions.test_published import qwen
from tests.scripted import completion, error, fair_teacher, scripted_server

STAGES = ["warmup", "generate", "label", "train-prm", "train-orm", "evaluate", "select", "ppo"]
SMALL = ["--config", "quick.yaml", "--sampling.batch_size", 8, "--data.chains.count", 200]
ON_A_SMALL_MACHINE = """import stepward.cli, stepward.memory.setup
stepward.memory.setup._main_memory = lambda: 5 << 28
stepward.cli.main()
"""
FAILING = """import os
def reward(solution):
    if os.environ["RANK"] == "1":
        raise ZeroDivisionError("only the second process fails")
    return 0.0
"""


@pytest.fixture(autouse=True)
def _config(tmp_path):
    (tmp_path / "quick.yaml").write_text(QUICK)


@pytest.fixture
def doctor(stepward):
    def run(*arguments):
        status, output, errors = stepward("doctor", *SMALL, "--json", *arguments)
        found = json.loads(output)
        assert status == (0 if found["ok"] else 1), errors
        return found

    return run


def statuses(rows):
    return {name: row["status"] for name, row in rows.items()}


def without_weights(folder, vocab_size=104, **options):
    """A model folder whose weights cannot be read."""
    random_model("llama", vocab_size, **options).config.save_pretrained(folder)
    scratch_tokenizer().save_pretrained(folder)
    (folder / "model.safetensors").write_bytes(b"\x02\0\0\0\0\0\0\0{}")
    return folder


def test_every_stage_is_tried_and_nothing_is_left(doctor, tmp_path):
    found = doctor("--ppo.total_episodes", 10**7)
    assert statuses(found["stages"]) == dict.fromkeys(STAGES, "ok")
    assert set(statuses(found["checks"]).values()) == {"ok"}
    assert all(row["peak_gib"] > 0.1 for row in found["stages"].values())
    assert found["hours"] == pytest.approx(sum(row["hours"] for row in found["stages"].values()))
    assert found["stages"]["ppo"]["hours"] > 0.9 * found["hours"]
    assert "limit (20 tokens)" in found["assumes"]
    assert [path.name for path in tmp_path.iterdir()] == ["quick.yaml"]


def test_a_model_that_cannot_take_the_fast_path_is_named_once(stepward, tmp_path):
    random_model("bloom", 104).save_pretrained(tmp_path / "bloom")
    scratch_tokenizer().save_pretrained(tmp_path / "bloom")
    status, output, errors = stepward("doctor", *SMALL, "--model.model_name_or_path", "./bloom", "--until", "generate")
    assert status == 0, output
    assert "warning  fast path: BloomForCausalLM cannot take the fast path (its attention cannot be" in output
    assert (output + errors).count("cannot take the fast path") == 1


def test_independent_faults_are_all_named(stepward):
    faults = ["--data.train", "missing.csv", "--data.verifier", "missing.py:check", "--report_to", "paper"]
    status, output, _ = stepward("doctor", *SMALL, *faults, "--prm.trained", "./missing", "--run_dir", "quick.yaml/run")
    assert status == 1
    assert "Mend this first: data, verifier, reward models, tracking, disk." in output
    assert "skipped  tokenizer: It needs data." in output
    assert all(words in output for words in ("missing.csv", "data.verifier", "report_to", "--run_dir"))


@pytest.mark.parametrize(
    ("flags", "check", "status", "words"),
    [
        (["--sampling.response_length", 2048], "tokenizer", "failed", "Lower sampling.response_length"),
        (
            ["--data.train", "essays.jsonl", "--data.verifier", "exact"],
            "verifier",
            "failed",
            "data.answer_column",
        ),
        (["--data.verifier", "mine.py:broken"], "verifier", "failed", "ZeroDivisionError"),
        (["--data.verifier", "mine.py:lax"], "verifier", "warning", "passes an empty response"),
        (["--data.verifier", "mine.py:lax"], "verifier", "warning", "passes another row's answer"),
        (["--data.verifier", "mine.py:within"], "verifier", "warning", "passes an answer with one more digit"),
        (["--prm.model_name_or_path", "./short"], "reward models", "failed", "reads at most 16 tokens"),
        (["--model.model_name_or_path", "./narrow"], "tokenizer", "failed", "embeds only 8"),
        (["--model.model_name_or_path", "./mute"], "tokenizer", "failed", "leaves the question out"),
    ],
)
def test_a_check_names_its_cause(flags, check, status, words, doctor, tmp_path):
    verifiers = {"broken": "1 / 0", "lax": "True", "within": "p.answer in r"}
    (tmp_path / "mine.py").write_text("".join(f"def {name}(p, r): return {code}\n" for name, code in verifiers.items()))
    write_lines(tmp_path / "essays.jsonl", ({"question": f"Why {n}?", "answer": "Since\nit is."} for n in range(9)))
    without_weights(tmp_path / "narrow", vocab_size=8)
    without_weights(tmp_path / "short", max_position_embeddings=16)
    (without_weights(tmp_path / "mute") / "chat_template.jinja").write_text("{{ bos_token }}")
    found = doctor(*flags, "--until", "warmup")["checks"][check]
    assert found["status"] == status
    assert words in found["message"]


@pytest.mark.slow
def test_named_models_need_no_weights_and_a_run_folder_stays_as_it_is(doctor, tmp_path):
    write_lines((run_dir := tmp_path / "run") / "labels.jsonl", [{}])
    generator, before = without_weights(tmp_path / "generator"), {p: p.stat().st_mtime_ns for p in run_dir.rglob("*")}
    qwen(tmp_path / "published")
    (tmp_path / "published/model.safetensors").write_bytes((generator / "model.safetensors").read_bytes())
    found = doctor(
        *["--run_dir", run_dir, "--overwrite", "--model.model_name_or_path", generator, "--model.use_peft", "true"],
        *["--warmup.source", "own", "--label.labeller", "consensus", "--teacher.model_name_or_path", generator],
        *["--prm.trained", tmp_path / "published", "--prm.convention", "qwen", "--select.after_ppo", "true"],
    )
    assert statuses(found["stages"]) == {name: "ok" for name in [*STAGES, "select-ppo"] if name != "train-prm"}
    assert {path: path.stat().st_mtime_ns for path in run_dir.rglob("*")} == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags",
    [
        "--ppo.separate_critic true --ppo.critic_warmup_steps 2 --prm.batch_by_problem true",
        "--ppo.rollouts tree",
        "--ppo.rollouts tree --prm.trained exact",
        "--label.labeller file --label.file run/labels.jsonl --orm.trained run/orm --prm.context false",
        "--ppo.advantages grpo --ppo.filter_groups true --select.strategies [majority,mcts,dvts,calibrated]",
    ],
)
def test_other_recipes_are_tried(flags, doctor, run_dir):
    assert set(statuses(doctor(*flags.split())["stages"]).values()) == {"ok"}


@pytest.mark.slow
def test_a_server_and_a_teacher_are_asked(doctor, monkeypatch):
    with scripted_server(monkeypatch) as server:
        flags = ["--server.base_url", server.url, "--server.model", "mine", "--label.labeller", "teacher"]
        flags += ["--teacher.base_url", server.url, "--teacher.model", "judge", "--until", "train-prm"]
        server.script = lambda call: completion(call, "1\n2") if "prompt" in call.body else fair_teacher(call)
        assert doctor(*flags)["ok"]
        models = [call.body["model"] for call in server.calls]
        assert set(models) == {"mine", "judge"}
        assert models.count("judge") == 2

        server.script = lambda call: completion(call, "1") if "prompt" in call.body else error(400, "too odd")
        assert statuses(doctor(*flags)["stages"])["label"] == "failed"
    found = doctor(*flags)
    assert "server.base_url" in found["checks"]["sampling"]["message"]
    assert "teacher.base_url" in found["checks"]["teacher"]["message"]
    assert list(statuses(found["stages"]).values()) == ["ok", "skipped", "skipped", "ok"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux" or torch.cuda.is_available(), reason="it limits a CPU's memory")
def test_a_stage_that_runs_out_of_memory_gets_advice_and_the_others_go_on(tmp_path):
    large = ["--sampling.response_length", 200, "--prm.per_device_train_batch_size", 1024, "--until", "evaluate"]
    done = call("python", "-c", ON_A_SMALL_MACHINE, "doctor", *SMALL, *large, "--json", cwd=tmp_path, check=False)
    stages = json.loads(done.stdout)["stages"]
    assert done.returncode == 1
    assert list(statuses(stages).values()) == ["ok", "ok", "ok", "failed", "ok", "skipped"]
    assert "ran out of memory" in stages["train-prm"]["message"]
    assert "--prm." in stages["train-prm"]["message"]


@pytest.mark.slow
def test_two_processes_under_zero3(tmp_path):
    pytest.importorskip("deepspeed")
    done = launch_two("-m", "stepward", "doctor", *SMALL, "--json", launch="zero3", cwd=tmp_path)
    (found,) = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
    assert found["launch"] == "2 processes under ZeRO-3"
    assert statuses(found["stages"]) == dict.fromkeys(STAGES, "ok")
    assert [path.name for path in tmp_path.iterdir()] == ["quick.yaml"]


@pytest.mark.slow
def test_a_fault_in_the_second_process_alone_is_reported_once(tmp_path):
    (tmp_path / "failing.py").write_text(FAILING)
    flags = ["--reward.outcome_function", "failing.py:reward", "--select.after_ppo", "true", "--json"]
    done = launch_two("-m", "stepward", "doctor", *SMALL, *flags, cwd=tmp_path, check=False)
    (found,) = (json.loads(line) for line in done.stdout.splitlines() if line.startswith("{"))
    assert done.returncode != 0
    assert list(statuses(found["stages"]).values()) == [*["ok"] * 7, "failed", "skipped"]
    assert "only the second process fails" in found["stages"]["ppo"]["message"]
    assert not list(tmp_path.glob(".stepward-doctor-*"))
