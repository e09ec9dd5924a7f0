import pytest
import torch

from stepward.engine.attention import attention_bias
from stepward.engine.draws import Decoding, Request
from stepward.engine.fused import join, own_attention, shared_attention, split_long_rows
from stepward.engine.sampler import Sampler
from tests.parts import ARCHITECTURES, random_model


@pytest.mark.parametrize(
    ("lengths", "cut", "long_rows"),
    [([7], 7, []), ([9, 9, 9], 9, []), ([3, 9, 9], 9, []), ([1, 3, 40, 4, 2, 5, 3, 4, 22], 5, [2, 8])],
)
def test_only_rows_that_are_few_and_long_are_read_apart(lengths, cut, long_rows):
    found = split_long_rows(torch.tensor(lengths))
    assert (found[0], found[1].tolist()) == (cut, long_rows)


@pytest.mark.parametrize("window", [None, 3, 8])
def test_the_parts_join_to_attention_over_all_keys(window):
    torch.manual_seed(0)
    lengths, shared = torch.tensor([1, 3, 40, 4, 2, 5, 3, 4, 22]), 5
    query, own, prefix = torch.randn(9, 2, 3, 16), torch.randn(2, 9, 2, 40, 16), torch.randn(2, shared, 2, 16)
    bias = attention_bias(shared + lengths - 1, torch.arange(shared + 40), window)[:, None, None]
    found, _ = join(
        own_attention(query, own, bias[..., shared:], 0.25, *split_long_rows(lengths)),
        shared_attention(query, prefix, bias[..., :shared], 0.25),
    )
    keys, values = torch.cat([prefix.transpose(1, 2)[:, None].expand(-1, 9, -1, -1, -1), own], dim=3)
    torch.testing.assert_close(found, (query @ keys.mT * 0.25 + bias).softmax(-1) @ values)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
@pytest.mark.parametrize("shared", [(), (5, 6, 7, 8)])
def test_log_probs_in_bfloat16_are_those_of_a_plain_pass(architecture, shared):
    model = random_model(architecture)
    prompts = [(*shared, *tail) for tail in [(12,), (13, 14), (9,) * 30, (20,), (21, 3), (4,)]]
    asked = [Request(prompt, 12, seed) for seed, prompt in enumerate(prompts)]
    for prompt, drawn in zip(prompts, Sampler(model, (), 6, torch.bfloat16).sample(asked, Decoding()), strict=True):
        logits = model(torch.tensor([prompt + drawn.tokens[:-1]])).logits[0, len(prompt) - 1 :]
        expected = logits.log_softmax(-1).gather(1, torch.tensor(drawn.tokens)[:, None])[:, 0]
        assert (torch.tensor(drawn.logprobs) - expected).abs().mean() < 0.05
