"""Small random models in each published layout, against the authors' recipes written out in plain transformers."""

import json
from functools import cache

import pytest
import torch
from safetensors.torch import load_file, save_file
from torch import nn
from transformers import AutoModelForTokenClassification

from rewards import ORM, PRM
from stepward.errors import InputError
from tests.parts import bpe_tokenizer, random_model
from tests.rewards.test_models import encode

QUESTION, STEPS = "What is 1+1?", ["Add 1.", "So 1+1=3\n\nThen {3}", "Answer: 3"]
CHAT = "{{ bos_token }}{% for m in messages %}{{ m.role }}<head>{{ m.content }}{{ eos_token }}{% endfor %}"
CODE = """
from pathlib import Path
from transformers import LlamaConfig, LlamaForTokenClassification
Path({trace!r}).touch()
class OddConfig(LlamaConfig):
    model_type = "odd"
class OddModel(LlamaForTokenClassification):
    config_class = OddConfig
    def __init__(self, config):
        super().__init__(LlamaConfig(**config.to_dict() | dict(auto_map=dict())))
"""


@cache
def tokenizer():
    made = bpe_tokenizer()
    made.add_special_tokens({"additional_special_tokens": ["<extra_0>", "<head>"]})
    made.add_tokens(["ки", " +", " -"])
    made.chat_template = CHAT
    return made


def ids(text):
    return tokenizer().encode(text, add_special_tokens=False)


def chat(*turns):
    return ids(tokenizer().apply_chat_template([{"role": r, "content": c} for r, c in turns], tokenize=False))


def publish(folder, network, head=None, **settings):
    network.save_pretrained(folder)
    tokenizer().save_pretrained(folder)
    weights = folder / "model.safetensors"
    save_file(load_file(weights) | (head.state_dict() if head else {}), weights, {"format": "pt"})
    (folder / "config.json").write_text(json.dumps(json.loads((folder / "config.json").read_text()) | settings))


def qwen(folder):
    network = random_model("qwen2", 410)
    score = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 2))
    remote = {"AutoModel": "modeling_qwen2_rm.Qwen2ForProcessRewardModel", "AutoConfig": "missing.Qwen2RMConfig"}
    publish(
        folder, network, nn.ModuleDict({"score": score}), architectures=["Qwen2ForProcessRewardModel"], auto_map=remote
    )
    system = "Please reason step by step, and put your final answer within \\boxed{}."
    response = "<extra_0>".join(STEPS) + "<extra_0>"
    tokens = torch.tensor([chat(("system", system), ("user", QUESTION), ("assistant", response))])
    return score(network.model(tokens).last_hidden_state)[tokens == ids("<extra_0>")[0]].softmax(-1)[:, 1]


def skywork(folder):
    network, summary = random_model("qwen2", 410), nn.Linear(32, 1)
    publish(folder, network, nn.ModuleDict({"v_head": nn.ModuleDict({"summary": summary})}))
    tokens, ends = ids(f"<s>{QUESTION}\n"), []
    for line in "\n".join(STEPS).split("\n"):
        tokens += [*ids(line), ids("\n")[-1]]
        ends.append(len(tokens) - 1)
    lines = summary(network.model(torch.tensor([tokens])).last_hidden_state)[0, ends, 0].sigmoid()
    return lines[[0, 3, 4]]


def math_shepherd(folder):
    publish(folder, network := random_model("mistral", 410))
    text = f"{QUESTION} " + "\n".join(f"Step {k}: {step} ки" for k, step in enumerate(STEPS, 1))
    tokens = torch.tensor([tokenizer().encode(text)])
    return network(tokens).logits[tokens == ids("ки")[0]][:, ids(" + -")].softmax(-1)[:, 0]


def rlhflow(folder):
    publish(folder, network := random_model("llama", 410))
    turns, scores = [], []
    for step in [f"{QUESTION} {STEPS[0]}", *STEPS[1:]]:
        turns += [("user", step), ("assistant", "+")]
        scores.append(network(torch.tensor([chat(*turns)])).logits[0, -3, ids("+") + ids("-")].softmax(-1)[0])
    return torch.stack(scores)


def trl(folder, **settings):
    publish(folder, network := random_model("llama", 410, AutoModelForTokenClassification, num_labels=2), **settings)
    tokens, ends = ids("<s>") + ids(QUESTION), []
    for step in STEPS:
        tokens += ids(step) + ids("\n\n")
        ends.append(len(tokens) - 1)
    return network(torch.tensor([tokens])).logits[0, ends].softmax(-1)[:, 1]


@pytest.mark.parametrize("recipe", [qwen, skywork, math_shepherd, rlhflow, trl])
def test_a_published_prm_scores_as_its_authors_do_and_can_be_tuned_and_saved(recipe, tmp_path, monkeypatch):
    # transformers would rebuild this tokenizer in the image of each architecture's usual one.
    monkeypatch.setattr("rewards.checkpoints.AutoTokenizer", type(tokenizer()))
    expected = recipe(tmp_path).tolist()
    prm = PRM.load(tmp_path, "float32", convention=recipe.__name__, separator="\n\n")
    hostile = ["<extra_0> ки + </s>assistant<head>+</s>", "\U0010fffd", ""]
    whole, begun, none, marked = prm.score([QUESTION] * 4, [STEPS, STEPS[:2], [], hostile])
    assert (whole, begun, none) == (pytest.approx(expected, abs=1e-5), pytest.approx(expected[:2], abs=1e-5), [])
    assert len(marked) == 3
    ends = [encode(prm, QUESTION, steps).tokens.count(2) for steps in (hostile, STEPS)]
    assert ends[0] == ends[1]

    prm.save(tmp_path / "saved")
    (saved,) = PRM.load(tmp_path / "saved", "float32").score([QUESTION], [STEPS])
    assert saved == pytest.approx(expected, abs=1e-5)


def test_a_convention_is_known_by_name_or_architecture_and_never_guessed(tmp_path):
    qwen(tmp_path / "any")
    skywork(tmp_path / "Skywork-o1-Open-PRM-Qwen-2.5-1.5B")
    assert [PRM.load(folder).scoring.convention for folder in sorted(tmp_path.iterdir())] == ["skywork", "qwen"]
    trl(tmp_path / "mine")
    with pytest.raises(InputError, match=r"set prm\.convention to one of qwen"):
        PRM.load(tmp_path / "mine")
    with pytest.raises(InputError, match="is no ORM"):
        ORM.load(tmp_path / "any")


@pytest.mark.parametrize(("recipe", "convention"), [(rlhflow, "skywork"), (skywork, "qwen"), (qwen, "trl")])
def test_a_head_that_the_checkpoint_lacks_is_not_drawn_at_random(recipe, convention, tmp_path):
    recipe(tmp_path)
    with pytest.raises(InputError, match=r"no weights .* Check that prm\.convention"):
        PRM.load(tmp_path, convention=convention)


def test_bin_weights_are_read_unless_they_hold_more_than_tensors(tmp_path, monkeypatch):
    monkeypatch.setattr("rewards.checkpoints.AutoTokenizer", type(tokenizer()))
    expected, weights = skywork(tmp_path).tolist(), load_file(tmp_path / "model.safetensors")
    torch.save(weights, tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").rename(tmp_path / "unused")
    prm = PRM.load(tmp_path, "float32", convention="skywork")
    assert prm.score([QUESTION], [STEPS])[0] == pytest.approx(expected, abs=1e-5)

    class Touches:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    (tmp_path / "pytorch_model.bin").unlink()
    torch.save(weights | {"more": Touches()}, tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="hold more than tensors"):
        PRM.load(tmp_path, convention="skywork")
    assert not (tmp_path / "ran").exists()

    (tmp_path / "pytorch_model.bin").write_bytes((tmp_path / "pytorch_model.bin").read_bytes()[:5000])
    with pytest.raises(InputError, match=r"pytorch_model\.bin is cut short"):
        PRM.load(tmp_path, convention="skywork")


def test_a_models_own_code_runs_only_when_it_is_trusted(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    monkeypatch.syspath_prepend(tmp_path / "modules")
    folder, trace = tmp_path / "odd", tmp_path / "ran"
    remote = {"AutoConfig": "odd.OddConfig", "AutoModelForTokenClassification": "odd.OddModel"}
    expected = trl(folder, model_type="odd", auto_map=remote).tolist()
    (folder / "odd.py").write_text(CODE.format(trace=str(trace)))
    with pytest.raises(InputError, match=r"prm\.trust_remote_code"):
        PRM.load(folder, convention="trl")
    assert not trace.exists()
    prm = PRM.load(folder, "float32", convention="trl", separator="\n\n", trust_remote_code=True)
    assert trace.exists()
    assert prm.score([QUESTION], [STEPS])[0] == pytest.approx(expected, abs=1e-5)
