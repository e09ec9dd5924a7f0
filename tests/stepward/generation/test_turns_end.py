import pytest

from stepward import Config, Problem
from stepward.config import ScratchConfig
from stepward.config.loading import with_settings
from stepward.generation.generator import stop_ids
from stepward.generation.server.generator import ServerGenerator
from stepward.generation.turns import end_of_turn
from stepward.models.engine.sampling import Decoding
from stepward.models.scratch import scratch_model, scratch_tokenizer
from tests.scripted import completion, scripted_server

CHATML = "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"


def tokenizer_with(template):
    tokenizer = scratch_tokenizer()
    tokenizer.add_tokens(["<|start|>", "<|end|>", "<|user|>", "<|assistant|>"], special_tokens=True)
    tokenizer.chat_template = template
    return tokenizer


@pytest.mark.parametrize(
    ("template", "token"),
    [
        (CHATML, "<|end|>"),
        ("{% for m in messages %}<|{{ m.role }}|>{{ m.content }}{% endfor %}", "<|user|>"),
        ("{% for m in messages %}{{ m.content }} {{ eos_token if loop.last else '<|end|>' }}{% endfor %}", "</s>"),
        ("{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}", None),
        ("{{ raise_exception('It needs a system message.') }}", None),
        (None, None),
    ],
)
def test_the_end_of_a_turn_stops_a_response(template, token):
    tokenizer = tokenizer_with(template)
    assert end_of_turn(tokenizer) == token
    stops = stop_ids(scratch_model(ScratchConfig(num_hidden_layers=1), tokenizer), tokenizer)
    assert set(tokenizer.convert_ids_to_tokens(list(stops))) == {"</s>", token or "</s>"}


def test_a_server_is_told_the_end_of_a_turn(monkeypatch):
    with scripted_server(monkeypatch) as server:
        server.script = lambda call: completion(call, "Answer: 2<|end|>")
        config, tokenizer = with_settings(Config(), {"server.base_url": server.url}), tokenizer_with(CHATML)
        ((response,),) = ServerGenerator(config, "m", tokenizer).solve([Problem("1", "1+1", "2")], 1, Decoding(), 0)
    body = server.calls[0].body
    assert (body["stop"], body["stop_token_ids"]) == (["<|end|>"], [tokenizer.convert_tokens_to_ids("<|end|>")])
    assert response.solution.text == "Answer: 2"
