import copy
import logging
import math
from dataclasses import replace

import pytest
import torch
from peft import LoraConfig, get_peft_model
from scipy.stats import chisquare
from transformers import GenerationConfig

from stepward.models.engine import sampler as sampler_module
from stepward.models.engine.attention import is_installed
from stepward.models.engine.kernels import has_kernels
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request, sample_tokens
from stepward.models.engine.weights import replacing_linears, sampling_linears
from tests.parts import ARCHITECTURES, UNPACKABLE, random_model

SHARED = (5, 6, 7, 8, 9, 10, 11)
PROMPTS = [(*SHARED, *tail) for tail in [(12,), (13, 14, 15, 16, 17), (13, 14, 3), (), (20, 2, 21), (12,)]]
STOPS = {2, 17, 30}


def plain_greedy(model, prompt, length):
    config = GenerationConfig(max_new_tokens=length, do_sample=False, eos_token_id=sorted(STOPS), pad_token_id=0)
    tokens = torch.tensor([prompt])
    output = model.generate(tokens, attention_mask=torch.ones_like(tokens), generation_config=config)
    return tuple(output[0, len(prompt) :].tolist())


def requests(prompts=PROMPTS, length=20, copies=1):
    return [Request(prompt, length, 100 * i + j) for i, prompt in enumerate(prompts) for j in range(copies)]


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, *UNPACKABLE])
@pytest.mark.parametrize("prompts", [PROMPTS, [(3,), (4, 5, 6, 7, 8, 9, 3, 3, 3), (9, 8)]], ids=["shared", "apart"])
def test_greedy_equals_generate_token_for_token(architecture, prompts):
    model = random_model(architecture)
    expected = [plain_greedy(model, prompt, 20) for prompt in prompts]
    found = Sampler(model, STOPS, batch_size=3).sample(requests(prompts), Decoding(0))
    assert [completion.tokens for completion in found] == expected
    assert is_installed(model) == (architecture in ARCHITECTURES)


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_greedy_and_sampled_requests_in_one_batch_are_drawn_as_they_are_apart(architecture):
    sampler, asked = Sampler(random_model(architecture), STOPS, batch_size=5), requests()
    mixed = sampler.sample([replace(one, greedy=greedy) for one in asked for greedy in (False, True)], Decoding(0.8))
    for found, decoding in ((mixed[::2], Decoding(0.8)), (mixed[1::2], Decoding(0))):
        for together, apart in zip(found, sampler.sample(asked, decoding), strict=True):
            assert together.tokens == apart.tokens
            assert together.logprobs == pytest.approx(apart.logprobs, abs=1e-4)


def test_only_as_many_rows_are_decoded_at_once_as_fit_in_memory(monkeypatch):
    sampler, widths = Sampler(random_model(), STOPS), []

    def value_head(hidden):
        widths.append(len(hidden))
        return hidden[:, 0]

    expected = [completion.tokens for completion in sampler.sample(requests(), Decoding(), value_head)]
    assert max(widths) == len(PROMPTS)
    widths.clear()
    row = (12 + 20) * 2 * 2 * 16 * 4  # positions, layers, keys and values, their width, and bytes
    monkeypatch.setattr(sampler_module, "free_memory", lambda _: 4 * row)
    assert [completion.tokens for completion in sampler.sample(requests(), Decoding(), value_head)] == expected
    assert max(widths) == 2


def test_a_model_that_cannot_be_packed_says_so_once(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("stepward"), "propagate", True)
    sampler = Sampler(random_model("gemma2"), STOPS)
    for _ in range(2):
        sampler.sample(requests(length=2), Decoding())
    (warning,) = set(caplog.records)
    assert "uses softcap). It falls back to `generate`" in warning.getMessage()


def test_an_installed_model_still_generates_as_before():
    model = random_model("mistral")
    before = plain_greedy(model, PROMPTS[1], 20)
    Sampler(model, STOPS).sample(requests(), Decoding())
    assert plain_greedy(model, PROMPTS[1], 20) == before


@pytest.mark.parametrize("architecture", ["llama", "mistral", "gemma2"])
def test_samples_depend_on_the_seed_and_not_on_the_batch(architecture):
    model, asked = random_model(architecture), requests(copies=5, length=90)

    def sample(batch_size, asked=asked):
        return [c.tokens for c in Sampler(model, {2}, batch_size).sample(asked, Decoding(1.3))]

    whole = sample(64)
    assert sample(1) == sample(4) == sample(16) == whole
    assert sample(7, asked[::-1]) == whole[::-1]
    assert len(set(whole)) > 25


@pytest.mark.parametrize("fused", [True, False])
def test_samples_that_begin_alike_are_computed_once_and_come_out_as_they_do_alone(fused):
    model, asked, decoding = random_model(), requests(PROMPTS[:3], length=50, copies=6), Decoding(0.3, top_k=2)
    if not has_kernels(model.device, model.dtype):
        pytest.skip("only the paged cache shares rows")
    if not fused:
        model.model.norm.register_forward_hook(lambda *_: None)
    alone, computed = Sampler(model, set(), batch_size=1).sample(asked, decoding), []
    model.model.embed_tokens.register_forward_hook(lambda _, tokens, __: computed.append(tokens[0].numel()))
    together = Sampler(model, set()).sample(asked, decoding)
    for found, expected in zip(together, alone, strict=True):
        assert found.tokens == expected.tokens
        assert found.logprobs == pytest.approx(expected.logprobs, abs=1e-4)
    distinct = [len({(r.prompt, c.tokens[:n]) for r, c in zip(asked, alone, strict=True)}) for n in range(1, 50)]
    assert distinct[0] < distinct[-1]
    assert computed[-49:] == distinct


def test_long_prompts_are_read_in_parts(monkeypatch):
    sampler, asked = Sampler(random_model(), STOPS, 16), requests(copies=3)
    whole = [c.tokens for c in sampler.sample(asked, Decoding())]
    monkeypatch.setattr(sampler_module, "_PREFILL_TOKENS", 2)
    assert [c.tokens for c in sampler.sample(asked, Decoding())] == whole


def first_token_counts(model, decoding, draws=5000):
    completions = Sampler(model, STOPS, 1024).sample(requests([SHARED], 1, draws), decoding)
    return torch.bincount(torch.tensor([c.tokens[0] for c in completions]), minlength=model.config.vocab_size)


def assert_fits(counts, probabilities):
    assert counts[probabilities == 0].sum() == 0
    kept = probabilities > 0
    expected = probabilities[kept].double() / probabilities[kept].double().sum() * counts.sum()
    assert chisquare(counts[kept], expected).pvalue > 0.001


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
@torch.no_grad()
def test_a_saved_generation_config_does_not_distort_sampling(architecture):
    model = random_model(architecture, vocab_size=12)
    model.generation_config = GenerationConfig(do_sample=True, top_k=2, repetition_penalty=1.5)
    probabilities = model(torch.tensor([SHARED])).logits[0, -1].softmax(-1)
    assert_fits(first_token_counts(model, Decoding()), probabilities)
    assert model.generation_config.top_k == 2


@pytest.mark.parametrize("decoding", [Decoding(0.6), Decoding(2.0, top_k=4), Decoding(1.5, top_p=0.7)])
@torch.no_grad()
def test_draws_fit_the_distribution(decoding):
    model = random_model(vocab_size=12)
    probabilities = (model(torch.tensor([SHARED])).logits[0, -1] / decoding.temperature).softmax(-1)
    ranked, order = probabilities.sort(descending=True)
    kept = decoding.top_k or int((ranked.cumsum(0) - ranked < decoding.top_p).sum())
    probabilities[order[kept:]] = 0
    assert_fits(first_token_counts(model, decoding), probabilities)


def test_the_logprob_of_a_draw_includes_the_temperature():
    tokens, logprobs = sample_tokens(torch.tensor([[0, math.log(2)]] * 2), torch.tensor([0.19, 0.21]), Decoding(0.5))
    assert tokens.tolist() == [0, 1]
    assert logprobs.tolist() == pytest.approx([math.log(0.2), math.log(0.8)])


def test_an_impossible_token_is_not_drawn_at_either_end():
    logits = torch.tensor([[-math.inf, 0.3, 0.1, -math.inf]] * 2)
    assert sample_tokens(logits, torch.tensor([0.0, 1.0]), Decoding())[0].tolist() == [1, 2]


def test_only_a_response_cut_at_the_limit_is_unfinished():
    completions = Sampler(random_model(vocab_size=22), {7, 9}).sample(requests(length=6, copies=20), Decoding(3))
    endings = {(c.tokens[-1] if c.tokens[-1] in (7, 9) else len(c.tokens), c.finished) for c in completions}
    assert endings == {(7, True), (9, True), (6, False)}
    assert not any({7, 9} & set(c.tokens[:-1]) for c in completions)


@pytest.mark.parametrize("options", [{}, {"use_dora": True}, {"use_rslora": True}])
def test_an_adapter_is_sampled_from_and_leaves_the_weights_alone(options):
    base = random_model(hidden_size=256, intermediate_size=256)  # wide enough for the rearranged weights
    adapter = LoraConfig(r=4, target_modules=["q_proj", "up_proj"], init_lora_weights=False, **options)
    model = get_peft_model(base, adapter)
    weights = copy.deepcopy(model.state_dict())
    expected = [plain_greedy(base, prompt, 12) for prompt in PROMPTS]
    assert [c.tokens for c in Sampler(model, STOPS).sample(requests(length=12), Decoding(0))] == expected
    assert all(torch.equal(weights[name], weight) for name, weight in model.state_dict().items())
    with model.disable_adapter():
        assert [plain_greedy(base, prompt, 12) for prompt in PROMPTS] != expected


def test_in_bfloat16_a_slight_adapter_is_not_rounded_away():
    model = get_peft_model(random_model().bfloat16(), LoraConfig(r=4, target_modules=["q_proj"]))
    layer = model.base_model.model.model.layers[0].self_attn.q_proj
    layer.lora_B.default.weight.data.fill_(1e-5)
    layer.base_layer.weight.data[:, 0], layer.base_layer.weight.data[:, 1] = 1, -1
    inputs = torch.zeros(1, 32, dtype=torch.bfloat16).index_fill(1, torch.tensor([0, 1]), 1)  # the base gives 0
    with torch.no_grad(), replacing_linears(sampling_linears(model, torch.bfloat16, rows=1)):
        assert layer(inputs).count_nonzero() == 32


def test_logits_that_are_not_finite_stop_the_sampler():
    sampler = Sampler(random_model(), STOPS)
    sampler.sample(requests(length=1), Decoding())
    sampler.model.lm_head.weight.data.fill_(math.nan)
    with pytest.raises(FloatingPointError, match="not finite"):
        sampler.sample(requests(), Decoding())


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])
def test_a_request_can_pause_its_completion(architecture):
    sampler = Sampler(random_model(architecture), ())
    (whole,) = sampler.sample([Request(SHARED, 9, 0)], Decoding())
    (part,) = sampler.sample([Request(SHARED, 9, 0, until=lambda tokens: len(tokens) == 4)], Decoding())
    assert (part.tokens, part.paused, whole.paused) == (whole.tokens[:4], True, False)


@pytest.mark.parametrize("architecture", ["llama", "mistral"])
@pytest.mark.parametrize("shared", [30, 1050])
def test_long_prompts_after_a_cached_prefix_give_the_tokens_of_generate(architecture, shared):
    prefix = tuple(3 + at * at % 43 for at in range(shared))
    prompts = [prefix + tuple(3 + at * length % 41 for at in range(1, length)) for length in (5, 300, 310)]
    model = random_model(architecture)
    expected = [plain_greedy(model, prompt, 4) for prompt in prompts]
    assert [c.tokens for c in Sampler(model, STOPS).sample(requests(prompts, 4), Decoding(0))] == expected
