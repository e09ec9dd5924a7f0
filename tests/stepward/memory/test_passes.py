"""The plan's formulas against the tensors of real passes."""

from dataclasses import replace

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from rl.learning import activations, actor_critic
from stepward.memory import passes, ppo, work
from stepward.memory.shapes import Shape
from stepward.models.engine import kernels, sampler
from stepward.models.engine.forward import enable_packing, hidden_states
from stepward.runtime import devices as machine
from tests.parts import random_model

SEQUENCES = [tuple((row + 3 * place) % 50 for place in range(32)) for row in range(4)]
TOKENS = 128


class Tensors(TorchDispatchMode):
    """Follows the memory of every tensor that is made within it, apart from the weights and their copies."""

    def __init__(self, model):
        super().__init__()
        self.shapes = {tuple(sorted(weight.shape)) for weight in model.parameters()}
        self.sizes, self.peak = {}, 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        results = operation(*arguments, **options or {})
        for result in tree_leaves(results):
            if isinstance(result, torch.Tensor) and tuple(sorted(result.shape)) not in self.shapes:
                self.sizes[StorageWeakRef(result.untyped_storage())] = result.untyped_storage().nbytes()
        self.peak = max(self.peak, self.alive())
        return results

    def alive(self):
        self.sizes = {storage: size for storage, size in self.sizes.items() if not storage.expired()}
        return sum(self.sizes.values())


def network(has_adapter, dtype, layers=4):
    """With the proportions of the models of `paper`."""
    shape = {"hidden_size": 256, "intermediate_size": 1280, "num_attention_heads": 8, "num_hidden_layers": layers}
    model = random_model("qwen2", **shape)
    if has_adapter:
        get_peft_model(model.to(dtype), LoraConfig(r=2, target_modules="all-linear"))
    assert enable_packing(model)
    return model.train()


@pytest.mark.parametrize("kept", ["all", "matmuls", "inputs"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("has_adapter", [False, True])
def test_a_training_pass_holds_what_is_planned(has_adapter, dtype, kept):
    model = network(has_adapter, dtype)
    if kept != "all":
        activations.limit_activations(model.base_model, recompute_all=kept == "inputs")
    with Tensors(model) as tensors:
        with machine.autocast(model.device, dtype):
            loss = hidden_states(model.base_model, SEQUENCES, [[31]] * 4).float().sum()
        loss.backward()
    stream = dtype.itemsize if has_adapter else 4
    assert passes.training_bytes(Shape.of(model), TOKENS, dtype.itemsize, stream, kept) == pytest.approx(
        tensors.peak, rel=0.2
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_pass_without_gradients_holds_what_is_planned(dtype):
    model = network(True, dtype, layers=2)
    with torch.no_grad(), machine.autocast(model.device, dtype), Tensors(model) as tensors:
        hidden_states(model.base_model, SEQUENCES, [[31]] * 4)
    assert passes.inference_bytes(Shape.of(model), TOKENS, 32, dtype.itemsize) == pytest.approx(tensors.peak, rel=0.25)


def test_a_shape_counts_tied_weights_once_and_the_adapter_apart():
    untied, tied = (random_model(tie_word_embeddings=is_tied) for is_tied in (False, True))
    get_peft_model(tied, LoraConfig(r=2, target_modules=["q_proj"]))
    matrices = 2 * (2 * 32 * 32 + 2 * 32 * 16 + 3 * 32 * 48)
    expected = Shape(matrices + 50 * 32 + 5 * 32, 2 * 2 * 64, matrices, 0, 2, 32, 48, 32, 16, 50)
    assert Shape.of(tied) == expected
    assert Shape.of(untied) == replace(expected.merged(), weights=expected.weights + 50 * 32, head=50 * 32)
    assert Shape.of(untied).backbone() == expected.merged()


def test_the_plan_knows_the_bounds_that_the_code_sets():
    device = int(not machine.on_cpu())
    assert work.SCORED_TOKENS[device] == machine.tokens_per_pass()
    assert work.PREFILL_TOKENS[device] == sampler._PREFILL_TOKENS
    assert (work.CACHE_SHARE, work.SHORTEST_GPU_PREFIX) == (sampler._CACHE_SHARE, sampler._SHORTEST_GPU_PREFIX)
    assert work.PAGE == kernels.PAGE
    assert work.CHUNK_LOGITS[device] == actor_critic._LOGITS_PER_CHUNK
    assert ppo.NARROW == activations._WIDE


@pytest.mark.parametrize("length", [512, 2048, pytest.param(8192, marks=pytest.mark.slow)])
def test_passes_over_a_long_sequence_hold_what_is_planned(length):
    model, sequences = network(False, torch.float32, layers=2), [(3,) * length]
    with torch.no_grad(), Tensors(model) as tensors:
        hidden_states(model.base_model, sequences, [[0]])
    assert passes.inference_bytes(Shape.of(model), length, length, 4) == pytest.approx(tensors.peak, rel=0.25)
    with Tensors(model) as tensors:
        hidden_states(model.base_model, sequences, [[0]]).sum().backward()
    assert passes.training_bytes(Shape.of(model), length, 4, 4, "all") == pytest.approx(tensors.peak, rel=0.2)
