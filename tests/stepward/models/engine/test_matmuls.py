import copy
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from peft import LoraConfig, get_peft_model
from torch.nn.functional import scaled_dot_product_attention

from rl import Reward
from rl.learning.activations import limit_activations
from stepward.models.engine import matmuls
from stepward.models.engine.forward import enable_packing, hidden_states
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from tests.parts import random_model
from tests.rl.test_trainer import RAW, Digits, trainer_for


@pytest.fixture(autouse=True)
def slow_bfloat16(monkeypatch):
    """On any CPU, and in blocks so small that a matrix has several, the last of them short."""
    monkeypatch.setattr(matmuls, "_BLOCK", 200)
    monkeypatch.setattr(matmuls, "has_slow_bfloat16", lambda: True)


@pytest.fixture
def upcast():
    with matmuls.upcast_matmuls(torch.bfloat16):
        yield


@pytest.fixture
def seen(monkeypatch):
    """The operands of each matmul that is upcast."""
    found, original = [], matmuls._blocked_matmul
    monkeypatch.setattr(matmuls, "_blocked_matmul", lambda *pair: found.append(pair) or original(*pair))
    return found


def narrow(*shape):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(sum(shape))).bfloat16()


def error(found, expected):
    return ((found.float() - expected).norm() / expected.norm()).item()


@pytest.mark.parametrize("rows", [0, 1, 2, 9, 60])
@pytest.mark.parametrize("right", [narrow(23, 37), narrow(37, 23).T, narrow(23, 74)[:, ::2]])
def test_a_matmul_is_the_float32_one_rounded_once(upcast, rows, right):
    left, bias = narrow(rows, 23), narrow(37)
    exact = left.float() @ right.float()
    torch.testing.assert_close(left @ right, exact.bfloat16())
    summed = torch.addmm(bias, left, right, beta=0.5, alpha=2)
    torch.testing.assert_close(summed, (0.5 * bias.float() + 2 * exact).bfloat16())


def test_a_layer_and_its_backward_pass_are_upcast_and_float32_is_left_alone(upcast, seen):
    layer, inputs = torch.nn.Linear(8, 5), torch.randn(3, 8, requires_grad=True)
    layer(inputs).sum().backward()
    assert not seen
    with torch.autocast("cpu"):
        layer(inputs).sum().backward()
    assert len(seen) == 3  # the output, and the gradients of the input and of the weight


def test_inference_mode_is_upcast_too(upcast, seen):
    with torch.inference_mode():
        torch.nn.functional.linear(narrow(2, 3, 8), narrow(5, 8))
    assert len(seen) == 1


def test_other_threads_and_code_after_sampling_get_torchs_own_kernels(seen):
    def multiplies_with_torch():
        before = len(seen)
        narrow(3, 4) @ narrow(4, 5)
        return len(seen) == before

    with matmuls.upcast_matmuls(torch.bfloat16), ThreadPoolExecutor() as pool:
        assert pool.submit(multiplies_with_torch).result()
        assert not multiplies_with_torch()
    seen.clear()
    Sampler(random_model().bfloat16(), stop_ids=()).sample([Request((1, 2, 3), 2, seed=0)], Decoding())
    assert seen
    assert multiplies_with_torch()


@pytest.mark.parametrize("right", [torch.ones(4, 2), narrow(5, 2)])
def test_operands_that_do_not_match_are_still_refused(upcast, right):
    with pytest.raises(RuntimeError, match=r"dtype|shapes"):
        narrow(3, 4) @ right


def test_attention_and_its_gradients_agree_with_float32(upcast):
    def run(dtype):
        states = [narrow(2, 2, length, 8).to(dtype).requires_grad_() for length in (5, 7, 7)]
        output = scaled_dot_product_attention(*states, attn_mask=narrow(2, 1, 5, 7).to(dtype))
        return output, *torch.autograd.grad(output, states, narrow(2, 2, 5, 8).to(dtype))

    for found, expected in zip(run(torch.bfloat16), run(torch.float32), strict=True):
        assert found.dtype == torch.bfloat16
        assert error(found, expected) < 0.01


@pytest.mark.parametrize("prefix", [(1, 2), (1, 2, 3) * 350], ids=["short", "long"])
def test_an_adapter_gets_the_float32_gradients_under_autocast_and_checkpointing(upcast, prefix):
    base = random_model("qwen2", hidden_size=256, initializer_range=0.02).bfloat16().float()
    wide = get_peft_model(base, LoraConfig(target_modules="all-linear", init_lora_weights=False))

    def gradients(dtype):
        model = copy.deepcopy(wide).get_base_model()
        for weight in model.parameters():
            weight.data = weight.data if weight.requires_grad else weight.data.to(dtype)
        assert enable_packing(model)
        limit_activations(model.base_model, recompute_all=False)
        with torch.autocast("cpu", enabled=dtype == torch.bfloat16):
            hidden = hidden_states(model.train().base_model, [(*prefix, 3, 4), (*prefix, 5)], [[-2, -1], [-1]])
        (hidden.float() * narrow(3, 256)).sum().backward()
        return torch.cat([weight.grad.flatten() for weight in model.parameters() if weight.requires_grad])

    assert error(gradients(torch.bfloat16), gradients(torch.float32)) < 0.03


def test_ppo_upcasts_its_backward_pass_and_not_the_users_scorer(tmp_path, seen):
    class UsersPRM(Digits):
        calls = 0

        def score(self, questions, solutions):
            before = len(seen)
            narrow(3, 4) @ narrow(4, 5)
            assert len(seen) == before
            self.calls += 1
            return super().score(questions, solutions)

    prm = UsersPRM()
    settings = {"total_episodes": 8, "critic_warmup_steps": 0, "response_length": 3}
    trainer_for(tmp_path, reward=Reward(RAW, prm), precision="bfloat16", **settings).train()
    assert prm.calls
    assert (48, 32) in {(len(left), right.shape[1]) for left, right in seen if not left.is_contiguous()}  # a gradient
