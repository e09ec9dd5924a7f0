"""On-policy distillation through the commands."""

import json
import shutil

from tests.end_to_end.commands import lines, summary
from tests.parts import bpe_tokenizer

ALONE = ["--reward.teacher_weight", 1, "--reward.prm_weight", 0, "--reward.orm_weight", 0]


def test_a_teacher_alone_is_a_reward_and_its_weights_are_an_input(stepward, run_dir, tmp_path):
    teacher = shutil.copytree(run_dir / "ppo/final", tmp_path / "teacher")
    flags = ["--run_dir", run_dir, *ALONE, "--teacher.model_name_or_path", teacher, "--ppo.stop_on_verdict", "true"]
    status, _, errors = stepward("ppo", *flags, "--overwrite")
    assert status == 0, errors
    assert summary(run_dir)["verdict"]["result"] == "unjudged"
    assert any(row["reward/teacher"] for row in lines(run_dir / "ppo/metrics.jsonl"))

    shutil.copy(run_dir / "ppo/checkpoint-8/model.safetensors", teacher)
    status, _, errors = stepward("ppo", *flags)
    assert status == 2 and "changed" in errors


def test_a_teacher_that_cannot_read_the_policy_is_refused_before_any_stage(stepward, launched, tmp_path):
    teacher = shutil.copytree(launched[0] / "warmup", tmp_path / "teacher")
    architecture = json.loads((teacher / "config.json").read_text())
    (teacher / "config.json").write_text(json.dumps(architecture | {"max_position_embeddings": 40}))
    status, _, errors = stepward("run", "--for", "ppo", *ALONE, "--teacher.model_name_or_path", teacher)
    assert status == 2 and "the teacher reads at most 40" in errors
    bpe_tokenizer().save_pretrained(teacher)
    status, _, errors = stepward("run", "--for", "ppo", *ALONE, "--teacher.model_name_or_path", teacher)
    assert status == 2 and "another vocabulary" in errors and not (tmp_path / "runs/tiny/warmup").exists()
    status, _, errors = stepward("run", *ALONE)
    assert status == 2 and "teacher.model_name_or_path" in errors
