import logging
import math
from functools import cache
from pathlib import Path

import pytest
import torch
from torch.nn.functional import linear, rms_norm, silu

from stepward.models.engine import kernels
from stepward.models.engine.attention import attention_bias
from stepward.models.engine.kernels import PAGE
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request, sample_tokens
from tests.parts import random_model

pytestmark = pytest.mark.usefixtures("with_kernels")
in_both_precisions = pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=["native", pytest.param("other", marks=pytest.mark.slow)])
def every_register_width(request, monkeypatch):
    """The compiler emulates vectors of a width that this CPU lacks, so the layouts of both kinds can be checked."""
    if request.param == "other":
        monkeypatch.setattr(kernels, "PANEL", 48 - kernels.PANEL)
        monkeypatch.setattr(kernels, "_libraries", cache(kernels._libraries.__wrapped__))


def assert_close(found, expected):
    tolerance = 1e-5 if found.dtype == torch.float32 else 5e-3
    torch.testing.assert_close(found.float(), expected, atol=tolerance, rtol=tolerance)


@in_both_precisions
@pytest.mark.parametrize(("rows", "depth", "columns"), [(1, 1, 1), (5, 33, 64), (13, 7, 50), (101, 1601, 70)])
def test_a_packed_layer_gives_what_torchs_does(rows, depth, columns, dtype, every_register_width):
    inputs, weight, bias = torch.randn(1, rows, depth), torch.randn(columns, depth) / depth**0.5, torch.randn(columns)
    inputs, weight, bias = inputs.to(dtype), weight.to(dtype), bias.to(dtype)
    found = kernels.PackedLinear(weight, bias)(inputs)
    assert_close(found, linear(inputs.float(), weight.float(), bias.float()))


def test_a_row_of_a_matmul_does_not_depend_on_the_others_in_any_bit():
    inputs, layer = torch.randn(100, 900), kernels.PackedLinear(torch.randn(40, 900), None)
    assert torch.equal(layer(inputs), torch.cat([layer(part) for part in inputs.split([1, 2, 3, 4, 5, 85])]))


def test_weights_are_narrowed_only_if_that_loses_nothing():
    weight = torch.randn(64, 200).bfloat16().float()
    assert torch.equal(kernels.PackedLinear(weight, None)(torch.eye(200)), weight.T)
    weight[-1, -1] += 1e-5
    assert torch.equal(kernels.PackedLinear(weight, None)(torch.eye(200)), weight.T)


def test_a_packed_layer_refuses_inputs_of_another_width():
    with pytest.raises(ValueError, match="4 inputs got 8"):
        kernels.PackedLinear(torch.ones(3, 4), None)(torch.ones(1, 8))


@in_both_precisions
def test_the_norm_adds_to_the_stream_first(dtype):
    stream, change, weight = torch.randn(3, 37), torch.randn(3, 37).to(dtype), torch.randn(37)
    total = stream + change
    assert_close(kernels.add_and_norm(stream, change, weight, 0.1, dtype), rms_norm(total, [37], weight, 0.1))
    assert torch.equal(stream, total)


@in_both_precisions
def test_swiglu_holds_at_extreme_gates(dtype):
    gate = torch.cat([torch.linspace(-20, 20, 201), torch.tensor([-1e30, -100, 100, 1e30])]).to(dtype).expand(2, -1)
    up = torch.randn(gate.shape).to(dtype)
    assert_close(kernels.swiglu(*torch.cat([gate, up], dim=1).chunk(2, 1)), silu(gate.float()) * up)


@in_both_precisions
def test_the_backward_kernels_give_autograds_gradients(dtype):
    first, second, gradient = (3 * torch.randn(3, 5, 37)).to(dtype)
    x, y, weight = first.float().clone().requires_grad_(), second.float().clone().requires_grad_(), torch.rand(37)
    (of_inputs,) = torch.autograd.grad(rms_norm(x, [37], weight, 0.1), x, gradient.float())
    assert_close(kernels.norm_backward(first, weight, 0.1, gradient), of_inputs)
    expected = torch.autograd.grad(silu(x) * y, (x, y), gradient.float())
    assert_close(torch.stack(kernels.swiglu_backward(first, second, gradient)), torch.stack(expected))


@in_both_precisions
@pytest.mark.parametrize("window", [None, 3, 40])
@pytest.mark.parametrize(("groups", "width"), [(1, 8), (3, 64), (8, 44)])
def test_pages_give_the_attention_over_all_keys(groups, width, window, dtype, every_register_width):
    positions, table = torch.tensor([0, 3, 90, PAGE - 1, PAGE, 22]), torch.randperm(18).view(6, 3)
    query, (key, value) = torch.randn(6, 2, groups, width).to(dtype), torch.randn(2, 6, 3 * PAGE, 2, width).to(dtype)
    written = (torch.arange(3 * PAGE) <= positions[:, None]).flatten().nonzero()[:, 0]
    slots = (table[..., None] * PAGE + torch.arange(PAGE)).flatten()
    pages = kernels.new_pages(18, key[0]).fill_(math.nan)  # what an earlier row left behind must not matter
    kernels.store(pages, key.flatten(0, 1), value.flatten(0, 1), written, slots[written])

    bias = attention_bias(positions, torch.arange(3 * PAGE), window)[:, None, None]
    weights = (query.float() @ key.float().permute(0, 2, 3, 1) * 0.4 + bias).softmax(-1)
    assert_close(kernels.attend(query, pages, table, positions, 0.4, window), weights @ value.float().transpose(1, 2))


@pytest.mark.parametrize("decoding", [Decoding(0.7), Decoding(1.5, top_k=300), Decoding(2.0, top_p=0.9)])
def test_the_kernel_draws_the_tokens_that_torchs_operators_draw(decoding, request):
    logits, uniforms = 3 * torch.randn(200, 1000), torch.rand(200)
    tokens, logprobs = sample_tokens(logits, uniforms, decoding)
    request.getfixturevalue("without_kernels")
    expected = sample_tokens(logits, uniforms, decoding)
    assert torch.equal(tokens, expected[0])
    assert_close(logprobs, expected[1])


def test_blocks_of_impossible_tokens_are_passed_over_and_a_nan_shows():
    logits = torch.full((4, 1000), -math.inf)
    logits[:, 300], logits[:, 600], logits[2, 999], logits[3, 0] = 0, 0, math.nan, math.inf
    tokens, logprobs = kernels.sample(logits, torch.tensor([0.0, 1.0, 0.5, 0.5]), 1)
    assert tokens[:2].tolist() == [300, 600]
    assert logprobs.isfinite().tolist() == [True, True, False, False]


def test_the_number_of_threads_changes_no_bit_of_a_sample():
    sampler = Sampler(random_model(vocab_size=600, hidden_size=256, intermediate_size=800, num_hidden_layers=1), ())
    asked, before = [Request((3,), 3, seed) for seed in range(130)], torch.get_num_threads()
    try:
        torch.set_num_threads(1)
        alone = sampler.sample(asked, Decoding())
        torch.set_num_threads(3)
        assert sampler.sample(asked, Decoding()) == alone
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("kept", [0, 3000])
def test_a_library_that_was_cut_short_is_built_again(kept, tmp_path, monkeypatch):
    whole = Path(kernels._compiled(torch.float32))
    (cut := tmp_path / "stepward" / whole.name).parent.mkdir()
    cut.write_bytes(whole.read_bytes()[:kept])
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("CXX", f"""sh -c 'for last; do :; done; cp "{whole}" "$last"'""")  # saves compiling
    assert Path(kernels._compiled(torch.float32)).read_bytes().startswith(whole.read_bytes())
    monkeypatch.setenv("CXX", "false")
    assert kernels._compiled(torch.float32) == str(cut)


BAD_COMPILERS = ["no-such-compiler", "false", "true", "'g++", "/", "g++ -E"]


@pytest.mark.parametrize(("compiler", "folder"), [*((name, "cache") for name in BAD_COMPILERS), ("g++", "file")])
def test_where_they_cannot_be_built_the_sampler_says_so_and_works(compiler, folder, tmp_path, monkeypatch, caplog):
    sampler, asked = Sampler(random_model(), ()), [Request((3, 4, 5), 6, seed) for seed in range(3)]
    expected = [completion.tokens for completion in sampler.sample(asked, Decoding())]
    (tmp_path / "file").touch()
    monkeypatch.setenv("CXX", compiler)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / folder))
    monkeypatch.setattr(kernels, "_libraries", cache(kernels._libraries.__wrapped__))
    monkeypatch.setattr(logging.getLogger("stepward"), "propagate", True)
    assert [completion.tokens for completion in sampler.sample(asked, Decoding())] == expected
    (warning,) = set(caplog.records)
    assert "sampling is slower" in warning.getMessage()
    assert not list(tmp_path.rglob("*.so"))
