"""Thinking is never read as the reply, wherever its tags get lost, in process and on a server."""

from types import SimpleNamespace

import pytest

from rl.reward.mix import Reward
from rl.reward.token_rewards import step_ends
from stepward.config import Config, FormatConfig, RewardConfig, ScratchConfig
from stepward.config.servers import ServerConfig
from stepward.generation.generator import Generator, Task
from stepward.generation.server.generator import ServerGenerator
from stepward.models.engine.sampling import Completion, Decoding
from stepward.models.scratch import scratch_model, scratch_tokenizer
from stepward.records import Problem
from stepward.steps import reply, split_steps
from tests.scripted import completion, scripted_server

PROBLEM = Problem("p", "1+1?", "2")


def thinking_tokenizer(opens, special):
    tokenizer = scratch_tokenizer()
    tokenizer.add_tokens(["<think>", "</think>"], special_tokens=special)
    tokenizer.chat_template = "{{ messages[-1].content }}" + ("<think>{{ '\\n' }}" if opens else "")
    return tokenizer


def in_process(tokenizer, written, think="ignore"):
    """A generator whose model writes this text, and the requests that it gets."""
    model = scratch_model(ScratchConfig(8, 8, 1, 2), tokenizer)
    generator, requests = Generator(model, tokenizer, FormatConfig(think=think), 99), []
    tokens = tuple(tokenizer.encode(written + "</s>", add_special_tokens=False))

    def complete(request):
        requests.append(request)
        for end in range(1, len(tokens)):
            if request.until and request.until(tokens[:end]):
                return Completion(tokens[:end], (0.0,) * end, False, paused=True)
        return Completion(tokens, (0.0,) * len(tokens), True)

    stop_ids = generator.sampler.stop_ids
    generator.sampler = SimpleNamespace(stop_ids=stop_ids, sample=lambda asked, *_: list(map(complete, asked)))
    return generator, requests


@pytest.fixture(params=["in process", "server"])
def solve(request, monkeypatch):
    """Gives the response to a task, and the prompt that the model read."""

    def locally(tokenizer, written, task=PROBLEM):
        generator, requests = in_process(tokenizer, written)
        return generator.solve([task], 1, Decoding(), 0)[0][0], tokenizer.decode(requests[0].prompt)

    def served(tokenizer, written, task=PROBLEM):
        def script(call):
            tokens = tokenizer.encode(written, add_special_tokens=False)
            skips = call.body.get("skip_special_tokens", True)
            return completion(call, tokenizer.decode(tokens, skip_special_tokens=skips), piece=3)

        with scripted_server(monkeypatch) as server:
            server.script = script
            generator = ServerGenerator(Config(server=ServerConfig(server.url)), "served", tokenizer)
            return generator.solve([task], 1, Decoding(), 0)[0][0], server.calls[0].body["prompt"]

    return served if request.param == "server" else locally


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("opens", [False, True])
def test_only_the_reply_has_steps_an_answer_and_a_reward(solve, opens, special):
    tokenizer, thinking = thinking_tokenizer(opens, special), ("" if opens else "<think>") + "Hm.\nAnswer: 2\n"
    endings = ["", "</think>I give up.", "</think>1+1=2<pad>\nAnswer: 2" if special else "</think>1+1=2\nAnswer: 2"]
    solutions = [solve(tokenizer, thinking + ending)[0].solution for ending in endings]
    assert [solution.steps for solution in solutions] == [(), ("I give up.",), ("1+1=2", "Answer: 2")]
    assert [solution.answer for solution in solutions] == [None, None, "2"]
    reward = Reward(RewardConfig(prm_weight=0, orm_weight=0, checker_weight=1))
    assert reward(solutions).at_end["checker"].tolist() == [0, 0, 1]


def test_a_search_pauses_after_the_thinking_and_goes_on_with_one_opening_tag(solve):
    tokenizer = thinking_tokenizer(opens=True, special=True)
    first, _ = solve(tokenizer, "a\nb</think>c\nd", Task(PROBLEM, one_step=True))
    assert (first.solution.text, first.paused) == ("<think>a\nb</think>c\n", True)
    second, prompt = solve(tokenizer, "Answer: 2", Task(PROBLEM, first.solution.text))
    assert (prompt, second.solution.steps) == ("1+1?<think>\na\nb</think>c\n", ("c", "Answer: 2"))


def test_a_direct_answer_closes_the_block_that_the_template_opened(solve):
    response, prompt = solve(thinking_tokenizer(opens=True, special=False), " 2", Task(PROBLEM, "Answer:"))
    assert (prompt, response.solution.is_correct) == ("1+1?<think>\n</think>\n\nAnswer:", True)


@pytest.mark.parametrize(("think", "ends"), [("ignore", [4, 6]), ("steps", [1, 4, 6])])
def test_step_rewards_land_on_the_sampled_tokens(think, ends):
    generator, _ = in_process(thinking_tokenizer(opens=True, special=True), "a\n</think>b\nc", think)
    assert step_ends(generator.sample([PROBLEM], 1, Decoding(), 0), generator).tolist() == [ends]


def test_a_server_that_drops_the_tags_anyway_is_reported(monkeypatch, caplog):
    with scripted_server(monkeypatch) as server:
        server.script = lambda call: completion(call, "Answer: 2")
        tokenizer = thinking_tokenizer(opens=False, special=True)
        ServerGenerator(Config(server=ServerConfig(server.url)), "served", tokenizer).solve([PROBLEM], 1, Decoding(), 0)
    assert "drops special tokens" in caplog.text


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("a\n<think>x\ny</think>\nb", ["a", "b"]),
        ("a<think>x</think>b", ["a", "b"]),
        ("a\n<think>x\ny", ["a"]),
        ("x</think>a\n<think>y</think>b<think>z", ["a", "b"]),
    ],
)
def test_a_think_block_may_stand_anywhere(text, steps):
    assert [step.text for step in split_steps(text, FormatConfig())] == reply(text).split() == steps
