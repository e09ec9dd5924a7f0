import re
from dataclasses import asdict, fields

import pytest
from trl import GRPOConfig, ModelConfig
from trl.scripts.grpo import GRPOScriptArguments

from stepward import Config, InputError, load_config
from stepward.config.loading import flatten
from stepward.config.other_names import EQUIVALENTS
from tests.manual import ROOT


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("--learning_rate 1e-5", "--ppo.learning_rate"),
        ("--learning-rate=1e-5", "--ppo.learning_rate"),
        ("--beta 0.1", "--ppo.kl_coef"),
        ("--output_dir out", "--run_dir"),
        ("--use_peft", "--model.use_peft"),
        ("--seed 1 actor_rollout_ref.actor.optim.lr=1e-6", "--ppo.learning_rate"),
        ("+data.train_files=a.parquet", "--data.train"),
        ("--actor_rollout_ref.rollout.n 8", "--ppo.num_generations"),
        ("ppo.lam=1", "--ppo.lam"),
        ("--lam 1", "ppo.lam"),
        ("--top_p 0.9", "sampling.top_p"),
    ],
)
def test_a_flag_of_another_library_gets_our_name(words, named):
    with pytest.raises(InputError, match=re.escape(named) + r"\b"):
        load_config("tiny", words.split())


def test_so_does_a_key_in_a_file_and_a_value_is_never_taken_for_a_flag(tmp_path):
    (tmp_path / "verl.yaml").write_text("algorithm: {adv_estimator: grpo}")
    with pytest.raises(InputError, match=r"verl's name, and here it is --ppo\.advantages"):
        load_config(tmp_path / "verl.yaml")
    assert load_config("tiny", ["--format.system_prompt", "beta=1"]).format.system_prompt == "beta=1"


def test_our_names_and_those_of_trl_exist():
    assert {row.ours for row in EQUIVALENTS} - flatten(asdict(Config())).keys() == {"--run_dir"}
    theirs = {entry.name for kind in (GRPOConfig, ModelConfig, GRPOScriptArguments) for entry in fields(kind)}
    assert {name for row in EQUIVALENTS for name in row.trl} - theirs == set()


def test_the_page_pairs_the_names_as_the_messages_do():
    page = (ROOT / "docs/from-trl-or-verl.md").read_text(encoding="utf-8")
    rows = re.search(r"\| Note \|\n.*\n((?:\|.*\n)+)", page)[1].splitlines()
    for row in rows:
        trl, verl, (ours,) = (set(re.findall(r"`(.+?)`", cell)) for cell in row.split("|")[1:4])
        assert any(known.ours == ours and trl <= {*known.trl} and verl <= {*known.verl} for known in EQUIVALENTS), row
