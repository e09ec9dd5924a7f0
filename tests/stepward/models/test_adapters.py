"""A saved adapter gives the model that was trained, or a refusal."""

import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoModelForTokenClassification

from rewards.models import PRM
from stepward import InputError
from stepward.config import FormatConfig, ScratchConfig
from stepward.generation.generator import Generator
from stepward.models.engine.sampling import Decoding
from stepward.models.loading import load_model, load_policy, load_tokenizer
from stepward.models.merging import merge_adapter, rounded
from stepward.models.scratch import scratch_model, scratch_tokenizer
from stepward.records import Problem

TOKENS = torch.arange(4, 44)[None]
LAYER = "model.layers.0.mlp.up_proj.weight"


@pytest.fixture
def base(tmp_path):
    """A folder with tied embeddings, and with weights that bfloat16 holds exactly, as a published model's are."""
    torch.manual_seed(0)
    config = scratch_model(ScratchConfig(num_hidden_layers=1), scratch_tokenizer()).config
    config.tie_word_embeddings = True
    AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(tmp_path / "base")
    scratch_tokenizer().save_pretrained(tmp_path / "base")
    return str(tmp_path / "base")


def tuned(model, targets=("up_proj",), size=0.1, task="CAUSAL_LM", **options):
    model = get_peft_model(model, LoraConfig(r=8, target_modules=list(targets), task_type=task, **options))
    for name, weight in model.named_parameters():
        if "lora_B" in name or "lora_embedding_A" in name:
            weight.data.normal_(std=size)
        elif "modules_to_save" in name:
            weight.data += size * torch.randn_like(weight)
    return model.eval()


def saved(model, tmp_path):
    model.save_pretrained(tmp_path / "adapter")
    return str(tmp_path / "adapter")


def share_kept(loaded, before, after):
    """How much of the update from `before` to `after` the loaded weights have."""
    return float(((loaded.detach().float() - before) * (after - before)).sum() / (after - before).square().sum())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("targets", [["q_proj"], ["lm_head"], ["embed_tokens"], ["embed_tokens", "lm_head"]])
def test_a_merged_model_with_tied_embeddings_is_the_trained_one_after_saving_too(base, tmp_path, targets):
    model = tuned(load_model(base, torch.float32), targets)
    load_model(saved(model, tmp_path), torch.float32).save_pretrained(tmp_path / "merged")
    merged = AutoModelForCausalLM.from_pretrained(tmp_path / "merged")
    torch.testing.assert_close(merged(TOKENS).logits, model(TOKENS).logits, atol=1e-4, rtol=1e-4)
    assert merged.config.tie_word_embeddings == (targets == ["q_proj"])

    generator = Generator(model, load_tokenizer(base), FormatConfig(), 6, dtype=torch.float32)
    (sample,) = generator.sample([Problem("1", "1+1")], 1, Decoding(1.0), 0)
    tokens = torch.tensor([*sample.prompt, *sample.completion.tokens])
    logprobs = merged(tokens[None]).logits[0, :-1].log_softmax(-1).gather(1, tokens[1:, None])[len(sample.prompt) - 1 :]
    assert list(sample.completion.logprobs) == pytest.approx(logprobs.flatten().tolist(), abs=1e-3)


def test_an_adapter_without_a_tokenizer_has_that_of_its_base(base, tmp_path):
    adapter = saved(tuned(load_model(base, torch.float32)), tmp_path)
    assert load_tokenizer(adapter).get_vocab() == scratch_tokenizer().get_vocab()


@pytest.mark.filterwarnings("ignore")
def test_an_adapter_may_bring_a_padded_vocabulary(base, tmp_path):
    model = load_model(base, torch.float32)
    model.resize_token_embeddings(101, pad_to_multiple_of=64, mean_resizing=False)
    model = tuned(model, modules_to_save=["embed_tokens", "lm_head"])
    adapter = saved(model, tmp_path)
    torch.testing.assert_close(load_model(adapter, torch.float32)(TOKENS).logits, model(TOKENS).logits)
    scorer = load_model(adapter, torch.float32, kind=AutoModelForTokenClassification)
    assert len(scorer.get_input_embeddings().weight) == 128


@pytest.mark.parametrize(
    "spoil",
    [
        lambda weights: {key.replace("model.model.", "model."): weight for key, weight in weights.items()},
        lambda weights: {key: weight for key, weight in weights.items() if "lora_A" in key},
        lambda weights: {key: weight[1:] for key, weight in weights.items()},
    ],
)
def test_an_adapter_whose_weights_do_not_all_load_is_refused(base, tmp_path, spoil):
    adapter = saved(tuned(load_model(base, torch.float32)), tmp_path)
    save_file(spoil(load_file(path := f"{adapter}/adapter_model.safetensors")), path)
    for dtype in (torch.float32, torch.bfloat16):
        with pytest.raises(InputError, match="adapter_config"):
            load_policy(adapter, dtype)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("whole", [["lm_head"], ["embed_tokens"], ["norm"]])
def test_a_merged_model_keeps_the_modules_that_were_tuned_whole(base, tmp_path, whole):
    model = tuned(load_model(base, torch.float32), modules_to_save=whole)
    load_model(saved(model, tmp_path), torch.float32).save_pretrained(tmp_path / "merged")
    merged = AutoModelForCausalLM.from_pretrained(tmp_path / "merged")
    torch.testing.assert_close(merged(TOKENS).logits, model(TOKENS).logits, atol=1e-4, rtol=1e-4)


def test_a_young_adapter_outlasts_bfloat16(base, tmp_path):
    before = load_model(base, torch.float32).get_parameter(LAYER).detach()
    model = tuned(load_model(base, torch.float32), size=1e-4)
    adapter = saved(model, tmp_path)
    after = load_model(adapter, torch.float32).get_parameter(LAYER).detach()
    assert share_kept(after.bfloat16(), before, after) < 0.5  # by rounding to the nearest

    load_model(adapter, torch.float32).save_pretrained(tmp_path / "merged")
    for name in (adapter, str(tmp_path / "merged")):
        loaded = load_model(name, torch.bfloat16)
        assert {weight.dtype for weight in loaded.parameters()} == {torch.bfloat16}
        assert share_kept(loaded.get_parameter(LAYER), before, after) == pytest.approx(1, abs=0.1)
    layer = load_policy(adapter, torch.bfloat16).base_model.model.get_submodule(LAYER.removesuffix(".weight"))
    torch.testing.assert_close(layer.weight.float() + layer.get_delta_weight("default"), after, atol=0, rtol=0)


def test_a_reward_model_keeps_its_young_adapter_in_bfloat16(base, tmp_path):
    network = load_model(base, torch.float32, kind=AutoModelForTokenClassification, num_labels=2)
    merged = merge_adapter(tuned(copy.deepcopy(network), size=1e-4, task="TOKEN_CLS"), torch.float32)
    PRM(merged, scratch_tokenizer()).save(tmp_path / "prm")
    first, second = (PRM.load(tmp_path / "prm", "bfloat16").model.get_parameter(LAYER) for _ in range(2))
    before, after = (model.get_parameter(LAYER).detach() for model in (network, merged))
    assert share_kept(first, before, after) == pytest.approx(1, abs=0.1) and torch.equal(first, second)
    assert (tmp_path / "prm/model.safetensors").stat().st_mode == (tmp_path / "prm/config.json").stat().st_mode


def test_stochastic_rounding_keeps_the_mean_and_the_values_that_fit():
    step = 2**-7  # of bfloat16, from 1 to 2
    values = torch.tensor([1 + step / 4, -1 - step / 4, 1 + step, 0.0]).repeat(10_000, 1)
    result = rounded(values, torch.bfloat16, seed=0).float()
    assert [column.unique().tolist() for column in result.T] == [[1, 1 + step], [-1 - step, -1], [1 + step], [0]]
    assert result.mean(0).tolist() == pytest.approx(values[0].tolist(), abs=step / 50)
