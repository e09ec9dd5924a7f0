import copy

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import scaled_dot_product_attention

from rl.learning.activations import limit_activations
from stepward.models.engine import fused_modules, kernels, masked_attention
from stepward.models.engine.forward import backbone_of, enable_packing, hidden_states, without_wrapper
from stepward.models.engine.fused_modules import fuse_modules
from tests.parts import random_model

pytestmark = pytest.mark.usefixtures("with_kernels")

SEQUENCES = [tuple(range(3, 20)), (3, 4, 9, 9), (7, 8)]


@pytest.fixture(autouse=True)
def as_on_a_cpu_with_bfloat16(monkeypatch):
    for module in (fused_modules, masked_attention):
        monkeypatch.setattr(module, "has_bfloat16_cpu", lambda: True)


@pytest.fixture
def kernel_calls(monkeypatch):
    names, call = [], kernels._call
    monkeypatch.setattr(kernels, "_call", lambda dtype, name, *rest: names.append(name) or call(dtype, name, *rest))
    return names


def adapted(architecture="llama", **options):
    model = random_model(architecture, initializer_range=0.1)
    for name, weight in model.named_parameters():
        if "norm" in name:  # as they are initialised, they would hide a mix-up
            weight.data.uniform_(0.2, 1)
    assert enable_packing(model.bfloat16())
    adapter = LoraConfig(r=4, lora_alpha=12, target_modules="all-linear", init_lora_weights=False, **options)
    return get_peft_model(model, adapter).train()


def states_and_gradients(model, in_bfloat16=True):
    with torch.autocast("cpu", torch.bfloat16, enabled=in_bfloat16):
        states = hidden_states(backbone_of(without_wrapper(model)), SEQUENCES, [range(len(s)) for s in SEQUENCES])
    directions = torch.randn(states.shape, generator=torch.Generator().manual_seed(0))
    tuned = [weight for weight in model.parameters() if weight.requires_grad]
    gradients = torch.autograd.grad((states * directions).sum(), tuned)
    return states.float(), torch.cat([own.flatten().float() for own in gradients])


def errors(model):
    """Of the fused states and gradients, relative to those of the same model in float32."""
    expected = states_and_gradients(copy.deepcopy(model).float(), in_bfloat16=False)
    fuse_modules(model)
    return [
        (own - right).norm() / right.norm() for own, right in zip(states_and_gradients(model), expected, strict=True)
    ]


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "smollm3", "mistral"])
@pytest.mark.parametrize("recomputes", [False, True])
def test_fused_modules_give_the_models_own_states_and_gradients(architecture, recomputes, kernel_calls):
    model = adapted(architecture)
    if recomputes:
        limit_activations(backbone_of(without_wrapper(model)), recompute_all=True)
    assert max(errors(model)) < 0.06
    assert {"add_and_norm", "norm_backward", "swiglu", "swiglu_backward"} == set(kernel_calls)


def test_other_families_and_adapters_keep_their_own_code(kernel_calls):
    assert max(errors(adapted("gemma3_text", use_dora=True))) < 0.06
    assert not kernel_calls


def test_a_tuned_norm_gets_its_gradient_and_gives_the_same_states_without_one():
    model = adapted().requires_grad_(False)
    for name, weight in model.named_parameters():
        weight.requires_grad_("norm" in name)
    assert max(errors(model)) < 0.06
    tokens = torch.tensor([[3, 4, 5]])
    with torch.no_grad():
        without = model(tokens).logits
    assert torch.equal(model(tokens).logits, without)


def test_a_hook_may_change_the_precision_of_the_gate():
    mlp = adapted().unload().model.layers[0].mlp
    mlp.gate_proj.register_forward_hook(lambda _, __, output: output.float())
    inputs = torch.randn(1, 3, mlp.hidden_size).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        expected = mlp(inputs)
        fuse_modules(mlp)
        assert torch.equal(mlp(inputs), expected)


def test_an_adapter_can_be_switched_off_and_a_copy_has_its_own_weights():
    model, tokens = adapted(), torch.tensor([[3, 4, 5]])
    fuse_modules(model)
    other = copy.deepcopy(model)
    for name, weight in other.named_parameters():
        if "lora_B" in name:
            weight.data.zero_()
    with torch.autocast("cpu", torch.bfloat16):
        tuned, emptied = model(tokens).logits, other(tokens).logits
        with model.disable_adapter():
            assert torch.equal(model(tokens).logits, emptied)
    assert not torch.equal(tuned, emptied)


def test_a_pass_in_float32_is_unchanged():
    model = adapted().float()
    before = states_and_gradients(model, in_bfloat16=False)
    fuse_modules(model)
    assert all(map(torch.equal, states_and_gradients(model, in_bfloat16=False), before))


@pytest.mark.parametrize("offset", [0, 30])
def test_attentions_backward_pass_is_torchs_also_where_all_scores_are_large(offset):
    torch.manual_seed(0)
    query, key, value, gradient = (torch.randn(2, 3, length, 8).bfloat16() for length in (4, 6, 6, 4))
    query[..., 0], key[..., 0] = offset, offset
    states, bias = [own.requires_grad_() for own in (query, key, value)], torch.full((2, 1, 4, 6), -torch.inf).triu(3)
    found = torch.autograd.grad(masked_attention.masked_attention(*states, bias.bfloat16(), 0.3), states, gradient)
    exact = scaled_dot_product_attention(*(own.float() for own in states), bias, scale=0.3)
    for own, right in zip(found, torch.autograd.grad(exact, states, gradient.float()), strict=True):
        assert (own - right).norm() < 0.05 * right.norm()
