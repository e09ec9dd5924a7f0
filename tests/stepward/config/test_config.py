from dataclasses import replace

import pytest

from stepward import InputError, load_config
from stepward.config.loading import save_config
from stepward.utils.packaged import PACKAGED


def config_file(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "mine.yaml"
    path.write_bytes(f"warmup: {{source: worked}}\n{text}".encode(encoding))
    return path


@pytest.mark.parametrize("name", ["tiny", "small", "paper"])
def test_a_packaged_config_survives_being_saved(name, tmp_path):
    config = load_config(name, ["--format.chat_template_kwargs", "{enable_thinking: false}"])
    save_config(config, tmp_path / "config.yaml")
    assert load_config(tmp_path / "config.yaml") == config


def test_flags_override_the_file_and_leave_the_rest():
    config = load_config("tiny", ["--ppo.total_episodes", "640", "--reward.prm_weight=0.5", "--seed", "3"])
    assert (config.ppo.total_episodes, config.reward.prm_weight, config.seed) == (640, 0.5, 3)
    assert config.ppo.kl_coef == load_config("tiny").ppo.kl_coef == 0.01


@pytest.mark.parametrize("section", ["model", "prm", "orm", "teacher"])
def test_a_model_may_be_named_from_the_home_folder(tmp_path, monkeypatch, section):
    monkeypatch.setenv("HOME", str(tmp_path))
    config = load_config("small", [f"--{section}.model_name_or_path", "~/mine"])
    assert getattr(config, section).model_name_or_path == str(tmp_path / "mine")


def test_values_as_people_type_them(tmp_path):
    text = "ppo: {learning_rate: 1e-5, temperature: 1e0, lam: 1}\nreward:\n"
    text += "format:\n  examples: [{question: a, solution: b}]"
    config = load_config(config_file(tmp_path, text), ["--format.system_prompt", "End with Answer: N"])
    assert (config.ppo.learning_rate, config.ppo.temperature, config.ppo.lam) == (1e-5, 1.0, 1.0)
    assert config.format.examples[0].solution == "b"
    assert config.format.system_prompt == "End with Answer: N"


@pytest.mark.parametrize("separator", ["\\n\\n", "\n\n"])
def test_a_separator_can_be_typed_on_the_command_line(separator):
    assert load_config("tiny", ["--format.step_separator", separator]).format.step_separator == "\n\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(tmp_path, encoding):
    path = config_file(tmp_path, "format:\r\n  system_prompt: café\r\n", encoding)
    assert load_config(path).format.system_prompt == "café"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("ppo: {kl_coeff: 1}", r"mine\.yaml: unknown key ppo\.kl_coeff\. Did you mean ppo\.kl_coef\?"),
        ("run_dir: runs/mine", r"unknown key run_dir\. It is no setting, but a flag .* `stepward run --run_dir`"),
        ("ppo: {lam: high}", r"mine\.yaml.*ppo\.lam"),
        ("ppo: {lam: 2}", r"ppo\.lam is 2.*from 0 to 1"),
        ("ppo: {lam: .nan}", r"ppo\.lam is nan"),
        ("data: {test_limit: 0}", r"data\.test_limit is 0.*1 or more"),
        ("ppo: {num_generations: 5}", r"ppo\.num_generations is 5, which does not divide the 64"),
        ("reward: {prm_weight: 0, orm_weight: 0}", "all 0"),
        ("reward: {shaping: best}", r"reward\.shaping"),
        ("ppo: [", r"mine\.yaml cannot be read as YAML.*line 2"),
        ("ppo: 3", r"mine\.yaml.*ppo"),
        ("seed: 1\nseed: 2", r"mine\.yaml.*line 3.*seed"),
        ("orm: {max_length: 100}", r"orm\.max_length is 100, but a response alone may have 256"),
        ("format_version: 99", "has format 99"),
    ],
)
def test_a_bad_file_names_the_key_and_the_fix(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load_config(config_file(tmp_path, text))


def test_a_config_extends_another_key_by_key_from_any_working_folder(tmp_path):
    (tmp_path / "base.yaml").write_text("extends: tiny\nppo: {lam: 0.5, gamma: 0.5}\nreward: {prm_schedule: [1, 0]}")
    (tmp_path / "mine.yaml").write_text("extends: base.yaml\nppo: {lam: 1}\nreward: {prm_schedule: [2]}")
    config = load_config(tmp_path / "mine.yaml")
    assert (config.ppo.lam, config.ppo.gamma, config.reward.prm_schedule) == (1, 0.5, [2])
    assert config.warmup == load_config("tiny").warmup


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("extends: mine.yaml", "extends itself"),
        ("extends: lost.yaml", r"no config file lost\.yaml, which .*base\.yaml names"),
        ("ppo: {lamb: 1}", r"base\.yaml: unknown key ppo\.lamb\. Did you mean ppo\.lam"),
    ],
)
def test_a_fault_in_an_extended_config_names_its_file(tmp_path, base, message):
    (tmp_path / "base.yaml").write_text(base)
    with pytest.raises(InputError, match=message):
        load_config(config_file(tmp_path, "extends: base.yaml"))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--ppo.advantages group --ppo.num_generations 1", "num_generations to 2 or more"),
        ("--ppo.advantages group --ppo.separate_critic true", "has no critic"),
        ("--ppo.kl_target 1 --ppo.kl_coef 0", "must start above 0"),
        ("--reward.orm_schedule []", "orm_schedule is empty"),
        ("--reward.orm_schedule [1,-1]", "0 or more"),
    ],
)
def test_ppo_options_that_clash_are_refused(flags, message):
    with pytest.raises(InputError, match=message):
        load_config("tiny", flags.split())


@pytest.mark.parametrize("path", sorted((PACKAGED / "configs").glob("*.yaml")), ids=lambda path: path.stem)
def test_every_packaged_config_loads_by_its_name(path):
    assert load_config(path.stem) == load_config(path)


def test_the_orm_arm_differs_from_tiny_only_in_its_reward_and_ppo():
    tiny, arm = load_config("tiny"), load_config("tiny_orm")
    assert replace(arm, reward=tiny.reward, ppo=tiny.ppo) == tiny
    assert arm.reward.reward_models() == ("orm",)
