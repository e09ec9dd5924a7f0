"""The commands, with `sampling.backend: vllm`."""

import json
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from selection import Answerer
from stepward import load_config
from stepward.cli import main
from stepward.data.splits import load_splits
from tests.distributed.scale_model import assert_learned, write_scale_model
from tests.end_to_end.commands import ROOT, call, launcher, lines, summary
from tests.end_to_end.conftest import stepward  # noqa: F401

pytestmark = pytest.mark.slow


@pytest.fixture
def problems(whole_run, tmp_path):
    test = load_splits(load_config(whole_run / "config.yaml").data).test
    rows = [{key: asdict(problem)[key] for key in ("question", "answer")} for problem in test]
    (tmp_path / "problems.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def test_every_stage_samples(whole_run):
    solutions = lines(whole_run / "solutions.jsonl")
    assert len(solutions) == 120 and 0 < sum(row["is_correct"] for row in solutions) < 120
    assert sum(row["answer"] is not None and not row["truncated"] for row in solutions) > 100
    assert summary(whole_run)["label"]["tokens"] > 0
    for name in ("selection_search.jsonl", "selection_ppo_search.jsonl"):
        found = lines(whole_run / name)
        for strategy in ("beam", "mcts", "dvts", "critic"):
            rows = [row for row in found if row["strategy"] == strategy]
            assert sum(row["answer"] is not None and len(row["steps"]) == 2 for row in rows) > 0.8 * len(rows) > 0
    curves = lines(whole_run / "ppo/metrics.jsonl")
    assert len(curves) == 4 and all(0 < row["policy/sampler_gap"] < 1e-3 for row in curves)


def test_an_export_answers_in_vllm_as_the_policy_does(whole_run, problems, stepward):  # noqa: F811
    def answers(model, *flags):
        status, output, errors = stepward("eval", model, "problems.jsonl", "--json", "--output=said.jsonl", *flags)
        assert status == 0 and json.loads(output)["count"] == len(problems), errors
        return [row["text"] for row in lines(Path("said.jsonl"))]

    policy = answers(whole_run, "--sampling.backend=engine")
    assert policy != answers(whole_run / "warmup", "--sampling.backend=engine")
    assert answers(whole_run) == policy  # the adapter is merged and sent
    assert stepward("export", whole_run, "out")[0] == 0
    assert answers("out", "--sampling.backend=vllm") == policy

    # As someone without Stepward would, with the export's own tokenizer, chat template and stop tokens.
    program = """if __name__ == "__main__":
        import json
        from vllm import LLM, SamplingParams
        chats = [[{"role": "user", "content": json.loads(line)["question"]}] for line in open("problems.jsonl")]
        llm = LLM("out", dtype="float32", enforce_eager=True, gpu_memory_utilization=0.2)
        outputs = llm.chat(chats, SamplingParams(temperature=0, max_tokens=20))
        json.dump([output.outputs[0].text for output in outputs], open("said.json", "w"))"""
    call(sys.executable, "-c", program, cwd=".", VLLM_ENABLE_V1_MULTIPROCESSING="0")
    assert json.loads(Path("said.json").read_text()) == policy


def test_one_question_is_solved(whole_run, problems):
    answerer = Answerer.load(whole_run)
    for strategy in ("direct", "prm", "mcts"):
        assert answerer.solve(problems[0]["question"], strategy).solution.answer is not None
    assert answerer._generator.backend.has_own_weights


def test_narrow_heads_are_refused_before_any_stage(stepward):  # noqa: F811
    if not pytest.importorskip("vllm.platforms").current_platform.is_cpu():
        pytest.skip("only vLLM's build for CPUs refuses them")
    status, _, errors = stepward("run", "--config=tiny", "--sampling.backend=vllm")
    assert status == 2 and "heads are 16 wide" in errors and not Path("runs").exists()


def test_every_stage_runs_on_the_scale_model_of_paper(tmp_path):
    """Not through `stepward`, whose captured output has no file descriptor: a process's first engine asks for one."""
    config, folder = write_scale_model(tmp_path), tmp_path / "run"
    main(["run", "--config", str(config), "--run_dir", str(folder), "--sampling.backend=vllm"])
    assert_learned(folder)
    assert all(row["policy/sampler_gap"] < 0.05 for row in lines(folder / "ppo/metrics.jsonl"))


def test_sft_on_own_samples(whole_run, stepward):  # noqa: F811
    flags = f"""--config {whole_run.parent / "quick.yaml"} --run_dir run --sampling.backend vllm
        --model.model_name_or_path {whole_run / "warmup"} --warmup.source own --warmup.max_steps 2 --data.train_limit 60
        --warmup.learning_rate 1e-4 --prm.max_steps 2 --orm.max_steps 2
        --select.strategies [cot]"""
    status, _, errors = stepward("run", *flags.split())
    assert status == 0, errors
    assert all(0 < row["policy/sampler_gap"] < 1e-3 for row in lines(Path("run/ppo/metrics.jsonl")))


@pytest.mark.parametrize("lora", [False, True])
def test_two_processes_under_zero3_send_their_weights_and_resume(whole_run, tmp_path, lora):
    """The first launch is stopped after an update. The driver shards even small tensors."""
    pytest.importorskip("deepspeed")
    start = whole_run / "warmup"
    flags = f"""--run_dir {tmp_path / "run"} --config {whole_run.parent / "quick.yaml"} --sampling.backend vllm
        --model.model_name_or_path {start} --warmup.source none --model.use_peft {lora} --reward.prm_weight 0
        --reward.orm_weight 0 --reward.checker_weight 1 --ppo.total_episodes 96 --ppo.learning_rate 3e-3
        --ppo.filter_groups true --generate.num_problems 5 --wandb.mode disabled""".split()
    jobs = [{"arguments": ["generate", *flags]}, {"arguments": ["ppo", *flags], "stop_at": 2}]
    (tmp_path / "jobs.json").write_text(json.dumps([*jobs, {"arguments": ["ppo", *flags]}]))
    launch = ["-m", "accelerate.commands.accelerate_cli", *launcher("zero3"), ROOT / "tests/distributed/driver.py"]
    done = call(sys.executable, *launch, "jobs.json", cwd=tmp_path)

    result, curves = summary(tmp_path / "run")["ppo"], lines(tmp_path / "run/ppo/metrics.jsonl")
    assert "resuming from" in done.stderr and len(lines(tmp_path / "run/solutions.jsonl")) == 10
    assert (result["world_size"], result["zero_stage"]) == (2, 3) and result["held_share"] < 0.6
    assert len(curves) == 3 and all(0 < row["policy/sampler_gap"] < 1e-3 for row in curves)
    assert abs(curves[-1]["policy/kl"]) > 0.01  # the policy has moved from the weights that vLLM read at its start
