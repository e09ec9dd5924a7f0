import pytest
import torch

from stepward.models.engine.kernels import PAGE
from stepward.models.engine.paged_cache import PagedCache
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from tests.parts import ARCHITECTURES, random_model

TAILS = [(12,), (13, 14), (9,) * 30, (9,) * 30, (21, 3), (4,) * 70, (4,) * 64, (3,)]


@torch.no_grad()
def logprob_errors(model, shared, dtype):
    """Against plain passes. There are more requests than rows, so rows and pages are used again."""
    prompts = [tuple(range(5, 5 + shared)) + tail for tail in TAILS]
    asked = [Request(prompt, 9 + 5 * seed, seed) for seed, prompt in enumerate(prompts)]
    for prompt, drawn in zip(prompts, Sampler(model, (), 4, dtype).sample(asked, Decoding()), strict=True):
        logits = model(torch.tensor([prompt + drawn.tokens[:-1]])).logits[0, len(prompt) - 1 :]
        expected = logits.log_softmax(-1).gather(1, torch.tensor(drawn.tokens)[:, None])[:, 0]
        yield (torch.tensor(drawn.logprobs) - expected).abs()


@pytest.mark.parametrize("cache", ["with_kernels", "without_kernels", "as_on_a_gpu"])
@pytest.mark.parametrize("architecture", ["llama", "smollm3", "mistral", "gpt2"])
@pytest.mark.parametrize("shared", [0, PAGE, PAGE + 4])
def test_log_probs_are_those_of_a_plain_pass(shared, architecture, cache, request):
    request.getfixturevalue(cache)
    assert torch.cat(list(logprob_errors(random_model(architecture), shared, torch.float32))).max() < 1e-4


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_so_they_are_in_bfloat16(architecture):
    assert all(errors.mean() < 0.05 for errors in logprob_errors(random_model(architecture), 36, torch.bfloat16))


@pytest.mark.parametrize("cache", ["without_kernels", "as_on_a_gpu"])
def test_and_in_bfloat16_without_kernels(cache, request):
    request.getfixturevalue(cache)
    assert all(errors.mean() < 0.05 for errors in logprob_errors(random_model(), 4, torch.bfloat16))


def test_full_pages_are_shared_and_a_finished_rows_pages_are_used_again():
    cache, prompt = PagedCache(3, [], 2 * PAGE), list(range(PAGE + 2))
    sources, slots = cache.admit([prompt, prompt], first_row=0)
    assert cache.table[:2].tolist() == [[0, 1], [0, 2]]
    assert sources == [*prompt, PAGE, PAGE + 1]
    assert slots == [*prompt, 2 * PAGE, 2 * PAGE + 1]
    cache.move([1], [0], PAGE + 2)
    cache.admit([[0, 1]], first_row=1)
    assert cache.table[:2].tolist() == [[0, 2], [1, -1]]


def test_no_more_pages_are_reserved_than_the_rows_can_fill():
    cache = PagedCache(2, [], 9 * PAGE)
    cache.admit([[0], [1]], first_row=0)
    for length in range(1, 9 * PAGE):
        cache.decode([0, 0], [length, length], [0, 1])
    assert len(cache.layer(0, torch.empty(1, 1, 8))) == len(set(cache.table.flat)) == 18
