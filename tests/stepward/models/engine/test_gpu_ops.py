"""A GPU's decode step, without a GPU: counted on the meta device, and computed on the CPU."""

from collections import Counter

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.utils._python_dispatch import TorchDispatchMode
from transformers import AutoConfig, AutoModelForCausalLM

from stepward.models.engine import attention, matmuls, weights
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from tests.parts import random_model

aten = torch.ops.aten
# CUDA has one kernel for each of these, and the meta device would break them up.
FUSED = {aten.rms_norm.default, aten.scaled_dot_product_attention.default}
NO_KERNEL = {aten._unsafe_view.default, aten.empty.memory_format}


class Operations(TorchDispatchMode):
    """Under `inference_mode`, it counts the operators that compute on the meta device."""

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if operator in FUSED:  # and only if their operands have one type
            assert len({tensor.dtype for tensor in args if isinstance(tensor, torch.Tensor)}) == 1
        elif operator.has_kernel_for_dispatch_key(torch._C.DispatchKey.CompositeImplicitAutograd):
            with self:
                return operator.decompose(*args, **kwargs or {})
        if not operator.is_view and operator not in NO_KERNEL:
            self.counts[operator] += 1
        output = operator(*args, **kwargs or {})
        if operator is aten.scaled_dot_product_attention.default:  # CUDA's is laid out by query, and may need a copy
            return output.transpose(1, 2).contiguous().transpose(1, 2)
        return output


@pytest.mark.parametrize(("lora", "limit"), [(False, 590), (True, 950)])  # the modules take 1,800 and 3,300
def test_a_decode_step_of_smollm3_3b_has_few_operations_and_reads_back_once(lora, limit, monkeypatch):
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model("smollm3"), dtype=torch.bfloat16)
        value_head = torch.nn.Linear(model.config.hidden_size, 1)
        if lora:
            get_peft_model(model, LoraConfig(r=32, target_modules="all-linear"))
    attention.install(model)  # the trials read numbers, which the meta device does not have
    model.model._passed_fusing = True
    monkeypatch.setattr(weights, "free_memory", lambda _: 70 << 30)
    monkeypatch.setattr(matmuls, "has_slow_bfloat16", lambda: False)  # whatever this machine's CPU
    operations, totals, tolist = Operations(), [], torch.Tensor.tolist

    def read_back(tensor):
        totals.append(operations.counts.total())
        return tolist(torch.zeros(tensor.shape, dtype=tensor.dtype))

    monkeypatch.setattr(torch.Tensor, "tolist", read_back)
    asked = [Request((*range(40), 50 + row), 3, row, greedy=row == 0) for row in range(4)]
    with torch.inference_mode(), operations:
        Sampler(model, ()).sample(asked, Decoding(0.6), lambda hidden: value_head(hidden.float())[:, 0])
    assert len(totals) == 3  # any other read of a meta tensor raises
    assert 4 * model.config.num_hidden_layers < totals[2] - totals[1] <= limit


@torch.no_grad()
def largest_error(dtype, shared, lora, device):
    """Of a response's log-probs and values, on average, against the model's own modules in float32."""
    model = random_model("smollm3").to(device)
    if lora:
        get_peft_model(model, LoraConfig(r=4, target_modules="all-linear", init_lora_weights=False))
    prefix, errors = tuple(3 + at * at % 43 for at in range(shared)), []
    asked = [Request(prefix + (3 + row,) * row, 9 + 5 * row, row, greedy=row == 2) for row in range(1, 7)]
    found = Sampler(model, (), 4, dtype).sample(asked, Decoding(), lambda hidden: hidden[:, 0])
    assert model.model._passed_fusing
    for request, drawn in zip(asked, found, strict=True):
        tokens = torch.tensor([request.prompt + drawn.tokens], device=device)
        hidden = model.model(tokens)[0][0, len(request.prompt) - 1 : -1]
        logprobs = model.lm_head(hidden).log_softmax(-1).gather(1, tokens[0, len(request.prompt) :, None])[:, 0]
        expected = torch.stack([logprobs, hidden[:, 0]]).cpu()
        errors.append((torch.tensor([drawn.logprobs, drawn.values]) - expected).abs().mean(1).max())
    return max(errors)


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("shared", [5, 200], ids=["prefix in every row", "prefix stored once"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 0.05)])
def test_it_gives_the_numbers_of_the_models_modules(dtype, tolerance, shared, lora, as_on_a_gpu):
    assert largest_error(dtype, shared, lora, "cpu") < tolerance
