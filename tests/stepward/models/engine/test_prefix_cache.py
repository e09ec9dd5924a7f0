import pytest
import torch

from stepward.models.engine import weights
from stepward.models.engine.forward import backbone_of, enable_packing, hidden_states
from stepward.models.engine.packing import Packing
from stepward.models.engine.prefix_cache import prefix_caching
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from tests.parts import ARCHITECTURES, random_model

QUESTION = (5, 6, 7, 8, 9, 10)
ROUNDS = [
    [(*QUESTION, 11, 12), (*QUESTION, 13, 12), (4, 6, 7)],
    [(*QUESTION, 11, 12, 14, 15), (*QUESTION, 11, 12, 14, 16)],
    [(*QUESTION, 13, 12), (4, 6, 7, 8), QUESTION],
]


def computed_tokens(model):
    counts = []
    model.get_input_embeddings().register_forward_hook(lambda _, given, __: counts.append(given[0].numel()))
    return counts


@torch.no_grad()
def last_states(model):
    return torch.cat([hidden_states(backbone_of(model), own, [[len(s) - 1] for s in own]) for own in ROUNDS])


# A wanted token is always computed. With room for 7 tokens, only the question and one more are kept.
@pytest.mark.parametrize(("max_tokens", "expected"), [(0, [13, 11, 12]), (100, [13, 3, 3]), (7, [13, 4, 7])])
def test_a_token_is_computed_once_while_there_is_room(max_tokens, expected):
    enable_packing(model := random_model())
    plain, counts = last_states(model), computed_tokens(model)
    with prefix_caching(max_tokens):
        torch.testing.assert_close(last_states(model), plain, atol=1e-5, rtol=1e-4)
    assert counts == expected


@pytest.mark.parametrize("max_tokens", [4, 100])
@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_the_samples_stay_the_same(architecture, max_tokens):
    sampler = Sampler(random_model(architecture), {2}, batch_size=2)

    def sample():
        rounds = [sampler.sample([Request(prompt, 4, 0) for prompt in own], Decoding(0)) for own in ROUNDS]
        return [c.tokens for own in rounds for c in own], [p for own in rounds for c in own for p in c.logprobs]

    tokens, logprobs = sample()
    with prefix_caching(max_tokens):
        assert sample() == (tokens, pytest.approx(logprobs, abs=1e-4))


def test_the_sampler_prefills_only_the_new_step():
    sampler = Sampler(model := random_model(), {2})
    with prefix_caching(100):
        sampler.sample([Request(QUESTION, 1, 0)], Decoding(0))
        counts = computed_tokens(model)
        sampler.sample([Request((*QUESTION, 11, 12, 13), 1, 0)], Decoding(0))
    assert sum(counts) == 3


@pytest.mark.parametrize("architecture", ["llama", "granite"], ids=["fused", "unfused"])
def test_the_weights_are_prepared_once_in_a_block_and_anew_after_it(architecture, monkeypatch):
    model = random_model(architecture, vocab_size=300, hidden_size=256)  # wide enough for packed weights
    copies, copy = [], weights._matmul
    monkeypatch.setattr(weights, "_matmul", lambda *given: copies.append(given) or copy(*given))

    def sample():
        return Sampler(model, ()).sample([Request(QUESTION, 5, 0)], Decoding())[0].tokens

    before, once = sample(), len(copies)
    with prefix_caching(0):
        assert sample() == sample() == sample() == before
        assert not any("forward" in vars(module) for module in model.modules())
    assert len(copies) == 2 * once
    model.model.layers[0].self_attn.o_proj.weight.data.neg_()
    assert sample() != before


@pytest.mark.parametrize("length", [40, 300, 1100])
@torch.no_grad()
def test_attention_leaves_out_the_cached_queries(length, monkeypatch):
    enable_packing(model := random_model())
    question = tuple(3 + at % 7 for at in range(length))
    longer = [(*question, 11, 12, 13), (*question, 14)]

    def states(sequences):
        return hidden_states(backbone_of(model), sequences, [[len(own) - 1] for own in sequences])

    plain, queries = states(longer), []
    attend = Packing.attend
    with prefix_caching(2000):
        states([question])
        monkeypatch.setattr(
            Packing,
            "attend",
            lambda own, *given: queries.extend(b.queries for b in own._buckets) or attend(own, *given),
        )
        torch.testing.assert_close(states(longer), plain, atol=1e-5, rtol=1e-4)
    assert len(torch.cat([own.flatten() for own in queries]).unique()) == 4
