import importlib.util
import json
import math
import shutil
import sys

import pytest
import torch
import yaml
from peft import AutoPeftModelForCausalLM, PeftConfig
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from stepward import Config, extract_answer
from stepward.utils.files import digest
from tests.end_to_end.commands import ROOT, call, launch_two, lines, summary, wandb_history

CURVES = {
    *("reward/prm", "reward/orm", "reward/kl", "accuracy", "response/steps", "response/tokens"),
    *("policy/entropy", "policy/clip_fraction", "value/loss", "value/explained_variance"),
}


def test_the_run_folder_keeps_the_contract(launched):
    folder, done = launched
    solution_fields = {"problem_id", "question", "text", "steps", "answer", "is_correct", "truncated"}
    assert set(lines(folder / "solutions.jsonl")[0]) == solution_fields
    assert set(lines(folder / "labels.jsonl")[0]) >= solution_fields | {"labels", "outcome_label", "labeller"}
    config = yaml.safe_load((folder / "config.yaml").read_text())
    assert (config["format_version"], config["versions"]["torch"]) == (1, torch.__version__)

    results = summary(folder)
    for kind in ("prm", "orm"):
        assert set(results[kind]) >= {"accuracy", "precision", "recall", "f1", "roc_auc", "positive_rate", "count"}
    assert results["orm"]["count"] == 30  # both samples of a tenth of the problems, and no synthetic negative
    assert {row["strategy"] for row in results["selection"]} == set(Config().select.strategies)
    assert results["ppo"]["episodes"] == 64
    assert all(
        results["ppo"][at]["valid_proofs"] <= results["ppo"][at]["accuracy"] for at in ("before", "after", "last")
    )
    for result in [*results["selection"], *(results["ppo"][when] for when in ("before", "after", "last"))]:
        assert result["low"] <= result["accuracy"] <= result["high"]
        assert result["count"] == 24
    assert "majority" in done.stdout
    assert "%|" in done.stderr
    assert "%|" not in done.stdout


def test_the_curves_are_in_wandbs_own_file_and_it_says_how_to_sync(launched):
    folder, done = launched
    (path,) = folder.glob("ppo/wandb/offline-run-*/*.wandb")
    assert f"wandb sync {path.parent.relative_to(folder.parents[1])}" in done.stderr.replace(
        f"{folder.parents[1]}/", ""
    )
    (start, *logged), written = wandb_history(path), lines(folder / "ppo/metrics.jsonl")
    assert (start["episode"], start["validation/accuracy"]) == (0, written[0]["validation/start"])
    assert {"tokens/per_second", "time/sampling", "time/scoring", "time/learning", "memory/peak_gib"} <= set(logged[0])
    assert [row["episode"] for row in logged] == [16, 32, 48, 64]
    for ours, theirs in zip(written, logged, strict=True):
        assert {name: theirs[name] for name in CURVES} == pytest.approx({name: ours[name] for name in CURVES})
        parts = ("prm", "orm", "checker", "no_answer", "missing_eos", "kl")
        assert ours["reward/total"] == pytest.approx(sum(ours[f"reward/{part}"] for part in parts), abs=1e-5)
    table = json.loads(next(path.parent.glob("files/media/table/*.json")).read_text())
    assert {"response", "step_scores"} <= set(table["columns"])


def answer_of(folder, loader):
    tokenizer = AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template([{"role": "user", "content": "41+3"}], return_tensors="pt")
    return extract_answer(
        tokenizer.decode(loader.from_pretrained(folder).generate(**prompt, max_new_tokens=20)[0], True)
    )


def test_the_final_model_loads_with_plain_transformers(launched):
    assert answer_of(launched[0] / "ppo/final", AutoModelForCausalLM).isdigit()


def test_a_final_adapter_loads_with_plain_peft_and_can_start_another_run(run_dir, stepward):
    flags = ["--model.model_name_or_path", run_dir / "warmup", "--model.use_peft", "true", "--prm.use_peft", "true"]
    flags += [
        "--warmup.source",
        "own",
        "--warmup.max_steps",
        3,
        "--warmup.learning_rate",
        1e-4,
        "--data.train_limit",
        200,
    ]
    flags += ["--label.labeller", "rollout", "--config", run_dir / "config.yaml"]
    assert stepward("run", *flags, "--run_dir", "lora")[0] == 0
    folder = run_dir.parent / "lora"
    assert answer_of(folder / "ppo/final", AutoPeftModelForCausalLM).isdigit()
    assert any(
        weight.abs().sum()
        for name, weight in load_file(folder / "ppo/final/adapter_model.safetensors").items()
        if "lora_B" in name
    )
    labelled = [row for row in lines(folder / "labels.jsonl") if row["labeller"] == "rollout"]
    labelled = [row for row in labelled if row["labels"][0] is not None]
    assert sum(row["labels"][0] == row["is_correct"] for row in labelled) > 0.9 * len(labelled)  # one step decides

    again = ["--model.model_name_or_path", folder / "ppo/final", "--warmup.source", "none", "--run_dir", "again"]
    assert stepward("run", *flags, *again, "--label.labeller", "exact")[0] == 0
    final = run_dir.parent / "again/ppo/final"
    base = AutoModelForCausalLM.from_pretrained(PeftConfig.from_pretrained(final).base_model_name_or_path)
    first = AutoPeftModelForCausalLM.from_pretrained(folder / "ppo/final").merge_and_unload()
    torch.testing.assert_close(base.state_dict(), first.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    "flags", [[], pytest.param(["--model.use_peft", "true", "--ppo.separate_critic", "true"], marks=pytest.mark.slow)]
)
def test_a_new_process_resumes_to_the_same_weights_and_curves(run_dir, stepward, flags):
    assert stepward("run", "--run_dir", run_dir, "--overwrite", *flags)[0] == 0
    resumed = shutil.copytree(run_dir, run_dir.parent / "resumed")
    interrupt(resumed)
    done = call("stepward", "ppo", "--run_dir", resumed, "--overwrite", cwd=resumed, WANDB_MODE="disabled")
    assert "resuming from" in done.stderr

    def state(folder):
        last = folder / "ppo/checkpoint-16"
        weights = {path.name: load_file(path) for path in last.glob("*.safetensors")}
        return weights, torch.load(last / "optimizer.pt")["state"]

    torch.testing.assert_close(state(resumed), state(run_dir), atol=2e-5, rtol=1e-3)
    for ours, theirs in zip(*(lines(f / "ppo/metrics.jsonl") for f in (resumed, run_dir)), strict=True):
        assert [row["question"] for row in ours["samples"]] == [row["question"] for row in theirs["samples"]]
        assert {name: ours[name] for name in CURVES} == pytest.approx({n: theirs[n] for n in CURVES}, abs=1e-3)


def interrupt(folder):
    """Leave what a kill would, while the second checkpoint is being written."""
    (folder / "ppo/checkpoint-16/trainer_state.json").write_text('{"glo')
    shutil.rmtree(folder / "ppo/final")
    entry = json.loads((folder / "stages/ppo.json").read_text())
    del entry["results"]
    (folder / "stages/ppo.json").write_text(json.dumps(entry))


def test_a_checkpoint_without_its_critic_is_refused(run_dir, stepward):
    interrupt(run_dir)
    (run_dir / "ppo/checkpoint-8/critic.safetensors").unlink()
    status, _, errors = stepward("ppo", "--run_dir", run_dir)
    assert status == 2
    assert "critic.safetensors is missing" in errors


def test_finished_work_is_kept_unless_overwritten(run_dir, stepward):
    before = digest(run_dir / "ppo/final")
    status, output, errors = stepward("run", "--run_dir", run_dir, "--sampling.batch_size", 7)
    assert (status, errors.count("already finished")) == (0, 8)
    assert "PPO, 64 episodes" in output

    status, _, errors = stepward("run", "--run_dir", run_dir, "--reward.prm_weight", 0.5)
    assert status == 2
    assert "reward.prm_weight was 1.0 and is now 0.5" in errors
    assert digest(run_dir / "ppo/final") == before

    status, _, errors = stepward("run", "--run_dir", run_dir, "--reward.prm_weight", 0.5, "--overwrite")
    assert (status, errors.count("already finished")) == (0, 7)
    assert digest(run_dir / "ppo/final") != before


def test_nothing_is_deleted_that_a_stage_did_not_write_or_that_the_run_reads(run_dir, stepward):
    (run_dir.parent / "mine/warmup").mkdir(parents=True)
    (run_dir.parent / "mine/warmup/notes.txt").write_text("mine")
    assert "warmup was not written by this stage" in stepward("run", "--run_dir", "mine")[2]
    own_output = ["--model.model_name_or_path", run_dir / "ppo/final", "--overwrite"]
    assert "which this run would replace" in stepward("run", "--run_dir", run_dir, *own_output)[2]
    assert (run_dir.parent / "mine/warmup/notes.txt").exists()
    assert (run_dir / "ppo/final").is_dir()


@pytest.mark.parametrize(
    "flags",
    [
        ["--label.reference", "run/labels.jsonl"],
        ["--data.more_tests", "[run/labels.jsonl]"],
        ["--label.empty", "0.3", "--evaluate.files", "[run/labels.jsonl]"],
        ["--label.empty", "0.3", "--evaluate.foreign_steps", "run/labels.jsonl"],
        ["--label.labeller", "file", "--label.file", "~/run/labels.jsonl"],
    ],
)
def test_labels_that_the_run_reads_are_not_replaced(run_dir, stepward, monkeypatch, flags):
    monkeypatch.setenv("HOME", str(run_dir.parent))
    before = digest(run_dir / "labels.jsonl")
    status, _, errors = stepward("run", "--until", "label", "--run_dir", run_dir, "--overwrite", *flags)
    assert (status, digest(run_dir / "labels.jsonl")) == (2, before)
    assert f"{flags[-2][2:]} is in {run_dir / 'labels.jsonl'}" in errors


def test_a_model_that_changes_under_the_same_name_is_noticed(run_dir, stepward):
    flags = ["--config", run_dir / "config.yaml", "--run_dir", "other", "--warmup.source", "none"]
    flags += ["--model.model_name_or_path", run_dir / "warmup"]
    assert stepward("generate", *flags)[0] == 0
    shutil.copy(run_dir / "ppo/final/model.safetensors", run_dir / "warmup")
    assert "warmup changed" in stepward("generate", *flags)[2]


@pytest.mark.parametrize("lora", ["false", "true"])
def test_every_stage_runs_in_bfloat16(run_dir, stepward, lora):
    flags = ["--config", run_dir / "config.yaml", "--model.model_name_or_path", run_dir / "warmup"]
    flags += ["--precision", "bfloat16", "--warmup.max_steps", 2, "--warmup.learning_rate", 1e-5]
    flags += [word for section in ("model", "prm", "orm") for word in (f"--{section}.use_peft", lora)]
    flags += ["--prm.gradient_checkpointing", "true", "--prm.max_steps", 3, "--orm.max_steps", 3]
    assert stepward("run", *flags, "--ppo.gradient_checkpointing", "true", "--run_dir", "half")[0] == 0
    results = summary(run_dir.parent / "half")
    assert results["generate"]["accuracy"] == pytest.approx(summary(run_dir)["generate"]["accuracy"], abs=0.1)
    assert all(math.isfinite(row["loss"]) for row in lines(run_dir.parent / "half/ppo/metrics.jsonl"))


def test_sft_may_imitate_the_short_solutions_alone(run_dir, stepward):
    rows = [{"question": f"{n}+1", "answer": n + 1, "solution": "\n".join(["1=1"] * (1 + n % 3))} for n in range(30)]
    for name, own in (("train", rows[:24]), ("validation", rows[24:27]), ("test", rows[27:])):
        (run_dir.parent / f"{name}.jsonl").write_text("\n".join(map(json.dumps, own)))
    flags = [word for name in ("train", "validation", "test") for word in (f"--data.{name}", f"{name}.jsonl")]
    flags += ["--warmup.max_steps", 1, "--warmup.direct_share", 0, "--run_dir", "short"]
    assert stepward("warmup", *flags, "--warmup.max_worked_steps", 3)[0] == 0  # the answer is a line too
    assert summary(run_dir.parent / "short")["warmup"]["examples"] == 16


def test_edited_labels_are_noticed_and_used(run_dir, stepward):
    rows = (run_dir / "labels.jsonl").read_text().splitlines(keepends=True)
    (run_dir / "labels.jsonl").write_text("".join(rows[:200]))
    status, _, errors = stepward("select", "--run_dir", run_dir)
    assert status == 2
    assert "labels.jsonl changed" in errors
    assert stepward("train-prm", "--run_dir", run_dir, "--overwrite")[0] == 0
    assert summary(run_dir)["train_prm"]["examples"] == 180  # too few are right to spare any for validation
    assert summary(run_dir)["outdated"] == ["train-orm", "evaluate", "select", "ppo"]


def test_ppo_needs_no_gold_answers(run_dir, stepward):
    questions = run_dir.parent / "questions.csv"
    questions.write_text("question\n" + "".join(f"{n}+3\n" for n in range(10, 90)))
    flags = ["--config", run_dir / "config.yaml", "--data.train", questions, "--run_dir", "plain"]
    flags += ["--model.model_name_or_path", run_dir / "warmup", "--warmup.source", "none"]
    for stage in ("generate", "label", "train-prm", "train-orm", "ppo"):
        assert stepward(stage, *flags)[0] == 0
    results = summary(run_dir.parent / "plain")["ppo"]
    assert (results["after"]["accuracy"], results["best_update"]) == (None, 4)
    assert "accuracy" not in lines(run_dir.parent / "plain/ppo/metrics.jsonl")[0]


@pytest.mark.slow
def test_two_processes_lose_no_sample_and_make_the_update_of_one(run_dir, stepward):
    flags = ["--config", run_dir / "config.yaml", "--model.model_name_or_path", run_dir / "warmup"]
    flags += ["--warmup.source", "none", "--ppo.num_mini_batches", 1, "--ppo.total_episodes", 32]
    flags += ["--ppo.critic_warmup_steps", 1, "--prm.max_steps", 10]  # short of the last batch, which DDP fills up
    assert (
        stepward(
            "run",
            *flags,
            "--prm.per_device_train_batch_size",
            16,
            "--orm.per_device_train_batch_size",
            16,
            "--run_dir",
            "one",
        )[0]
        == 0
    )
    launch_two(
        ROOT / "rl/ppo.py", *flags, "--ppo.gradient_accumulation_steps", 1, "--run_dir", "two", cwd=run_dir.parent
    )
    one, two = run_dir.parent / "one", run_dir.parent / "two"
    assert summary(two)["ppo"]["world_size"] == 2
    assert lines(two / "solutions.jsonl") == lines(one / "solutions.jsonl")
    assert summary(two)["train_prm"]["loss"] == pytest.approx(summary(one)["train_prm"]["loss"], abs=1e-4)
    assert len(list(two.glob("ppo/wandb/offline-run-*"))) == 1

    for kind in ("prm", "orm"):  # from here on, with the same reward models
        shutil.copytree(two / kind, one / kind, dirs_exist_ok=True)
    batches = ["--prm.per_device_train_batch_size", 16, "--orm.per_device_train_batch_size", 16]
    assert stepward("ppo", *flags, *batches, "--run_dir", "one", "--overwrite")[0] == 0
    for ours, theirs in zip(*(lines(f / "ppo/metrics.jsonl") for f in (two, one)), strict=True):
        names = [*CURVES, "grad_norm", "policy/loss"]
        assert {name: ours[name] for name in names} == pytest.approx({n: theirs[n] for n in names}, abs=1e-4)
        assert math.isfinite(ours["loss"])


def test_python_m_works_beside_a_users_own_rewards_py(launched):
    folder, _ = launched
    (folder.parents[1] / "rows.jsonl").write_text('{"question": "41+3", "steps": ["41+3=44"]}')
    done = call("python", "-m", "stepward", "score", "rows.jsonl", "--run_dir", folder, cwd=folder.parents[1])
    assert len(lines(done.stdout)[0]["step_scores"]) == 1


def test_no_file_in_rl_hides_a_package_when_the_script_is_launched():
    assert str(ROOT / "rl") not in sys.path
    assert [path.name for path in (ROOT / "rl").glob("[!_]*.py") if importlib.util.find_spec(path.stem)] == []
