"""A generator on a server.

It calls /v1/completions with a prompt that is templated here, since chat endpoints have no common way to go on
from a response's prefix. The prompt goes as text: `transformers serve` takes no token ids.
"""

import json
import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from threading import Lock
from typing import Any

from transformers import PreTrainedTokenizerBase

from stepward.config import Config
from stepward.errors import InputError
from stepward.generation.generator import Task, TextResponse, read_solutions, sample_indices
from stepward.generation.prompts import encode_prompt
from stepward.generation.server.client import Body, Client
from stepward.generation.server.errors import RequestError
from stepward.generation.thinking import ResponseDecoder, response_prefix
from stepward.generation.turns import end_of_turn
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem
from stepward.runtime.devices import map_across_ranks
from stepward.runtime.stopwatch import timed
from stepward.steps import THINK_CLOSE, THINK_OPEN, closed_steps, split_steps
from stepward.verifiers import MATH, Verifier

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Request:
    task: Task
    prompt: str
    prefix: str  # of the solution's text
    prompt_tokens: int
    max_tokens: int
    seed: int


@dataclass(frozen=True)
class _Reply:
    text: str
    finish_reason: str  # "stop", "length" or "pause"
    cost: int


class ServerGenerator:
    def __init__(
        self, config: Config, model: str, tokenizer: PreTrainedTokenizerBase, verifier: Verifier = MATH
    ) -> None:
        self.prompt_format, self.response_length = config.format, config.sampling.response_length
        self.model, self.tokenizer, self.verifier = model, tokenizer, verifier
        self._decoder = ResponseDecoder(tokenizer)
        tags = self._decoder.special_tags  # vLLM and SGLang read the first field, and llama.cpp the second
        self._keep_tags = {"skip_special_tokens": False, "preserved_tokens": tags} if tags else {}
        turn_end = end_of_turn(tokenizer)  # a server stops at the model's EOS, and sees no special token in the text
        stops = {"stop": [turn_end], "stop_token_ids": [tokenizer.get_added_vocab().get(turn_end)]}
        self._stops: dict[str, Any] = {} if turn_end in (None, tokenizer.eos_token) else stops
        optional = [*extra_body(Decoding()), *self._keep_tags, *self._stops, "stream_options"]
        self._client = Client(config.server, "server", dict.fromkeys(optional))
        self._tokenizing = Lock()
        self._has_warned = self._has_checked_tags = False

    def solve(
        self, tasks: Sequence[Task | Problem], n: int, decoding: Decoding, seed: int, desc: str | None = None
    ) -> list[list[TextResponse]]:
        """`n` samples for each task. The processes of a launch share the work, and all get the whole result."""
        requests = [
            request for task, indices in sample_indices(tasks, n) for request in self._requests(task, indices, seed)
        ]

        def sample(part: Sequence[_Request]) -> list[TextResponse]:
            with timed("sampling", len(part)):
                replies = self._client.map(lambda request: self._complete(request, decoding), part, desc, "response")
            return self._read(part, replies)

        samples = map_across_ranks(sample, requests)
        return [samples[start : start + n] for start in range(0, len(samples), n)]

    def _requests(self, task: Task, indices: range, seed: int) -> list[_Request]:
        tokens = encode_prompt(task.problem.question, self.tokenizer, self.prompt_format, task.problem.messages)
        # A server adds the tokenizer's opening token itself, and must not get it twice.
        opening = self.tokenizer.encode("")[:1]
        sent = tokens[1:] if opening == [tokens[0]] else tokens
        prompt = str(self.tokenizer.decode(sent, clean_up_tokenization_spaces=False))
        prefix = response_prefix(prompt, task.begun)
        prompt, begun = prompt + prefix.sent, self._count(prefix.sent)
        max_tokens = max(1, self.response_length - begun)
        # llama.cpp keeps 32 bits of a seed, and takes the largest to mean "any".
        seeds = (task.sample_seed(seed, index) % 2**31 for index in indices)
        return [
            _Request(task, prompt, prefix.recorded, len(tokens) + begun, max_tokens, sample_seed)
            for sample_seed in seeds
        ]

    def _complete(self, request: _Request, decoding: Decoding) -> _Reply:
        body = {
            "model": self.model,
            "prompt": request.prompt,
            "max_tokens": request.max_tokens,
            "seed": request.seed,
            "temperature": decoding.temperature,
            "top_p": decoding.top_p,
            **extra_body(decoding),
            **self._keep_tags,
            **self._stops,
        }
        ask = self._one_step if request.task.one_step else self._full_response
        try:
            return self._client.retrying(lambda: ask(request, body))
        except RequestError as fault:
            raise InputError(
                f"The server at {self._client.endpoint.url} gave no sample for problem {request.task.problem.id}: "
                f"{fault}. See its log. If it is overloaded, lower server.concurrency or raise server.timeout; "
                "if its context is too short, lower sampling.response_length."
            ) from None

    def _full_response(self, request: _Request, body: Body) -> _Reply:
        match self._client.post("/completions", body):
            case {"choices": [{"text": str(text), "finish_reason": "stop" | "length" as finish_reason}]} as reply:
                cost = self._cost(request, text, finish_reason, reply)
                self._check_tags(text, cost)
                return _Reply(*self._until_turn_ends(text, finish_reason), cost)
        raise RequestError("broken reply", "no finished completion")

    def _one_step(self, request: _Request, body: Body) -> _Reply:
        """Streams, and hangs up after the step. A `stop` text would look like the end of the response."""
        begun, before = request.prefix, closed_steps(request.prefix, self.prompt_format)
        text, finish_reason, event = "", None, None
        body = {**body, "stream_options": {"include_usage": True}}
        with closing(self._client.stream("/completions", body)) as events:
            for event in events:
                match event:
                    case {"choices": [{"text": str(piece)} as choice]}:
                        text = self._decoder.without_special_tokens(text + piece)
                        finish_reason = choice.get("finish_reason") or finish_reason
                if closed_steps(begun + text, self.prompt_format) > before:
                    # An event may hold several tokens. Line breaks stay, since one token often has two.
                    rest = (begun + text)[split_steps(begun + text, self.prompt_format)[before].end :].lstrip("\r\n")
                    text = text.removesuffix(rest)
                    cost = min(self._count(text), request.max_tokens)
                    return _Reply(text, "pause" if cost < request.max_tokens else "length", cost)
        if finish_reason not in ("stop", "length"):
            raise RequestError("broken reply", "the stream ended early")
        return _Reply(*self._until_turn_ends(text, finish_reason), self._cost(request, text, finish_reason, event))

    def _until_turn_ends(self, text: str, finish_reason: str) -> tuple[str, str]:
        """Some servers send the stop text too."""
        if self._stops and (turn_end := self._stops["stop"][0]) in text:
            text, finish_reason = text.partition(turn_end)[0], "stop"
        return self._decoder.without_special_tokens(text), finish_reason

    def _cost(self, request: _Request, text: str, finish_reason: str, reply: Any) -> int:
        match reply:
            case {"usage": {"prompt_tokens": int(read), "completion_tokens": int(written)}}:
                # Tokens may merge where the prefix starts.
                if abs(read - request.prompt_tokens) > 2 and not self._has_warned:
                    self._has_warned = True
                    logger.warning(
                        "The server reads %d tokens in a prompt where %s has %d. If it serves another model, name "
                        "that one in model.model_name_or_path, or it gets the wrong chat template.",
                        read,
                        self.tokenizer.name_or_path,
                        request.prompt_tokens,
                    )
                return written
        return self._count(text) + (finish_reason == "stop")

    def _check_tags(self, text: str, cost: int) -> None:
        """Until a tag has come through, more tokens than the text holds are a sign that the server hides them."""
        if not self._keep_tags or self._has_checked_tags:
            return
        if THINK_OPEN in text or THINK_CLOSE in text:
            self._has_checked_tags = True
        elif cost > self._count(text) + 1:
            self._has_checked_tags = True
            logger.warning(
                "The think tags of %s are special tokens, and the server's text has none. If it drops special tokens, "
                "thinking cannot be told from the reply: use a server that takes skip_special_tokens, such as vLLM.",
                self.tokenizer.name_or_path,
            )

    def _count(self, text: str) -> int:
        with self._tokenizing:
            return len(self.tokenizer.encode(text, add_special_tokens=False))

    def _read(self, requests: Sequence[_Request], replies: Sequence[_Reply]) -> list[TextResponse]:
        without_key = self._client.endpoint.without_key
        solutions = read_solutions(
            [request.task.problem for request in requests],
            [request.prefix + without_key(reply.text) for request, reply in zip(requests, replies, strict=True)],
            [reply.finish_reason == "length" for reply in replies],
            self.prompt_format,
            self.verifier,
            [reply.finish_reason == "pause" for reply in replies],
        )
        return [TextResponse(s, r.cost, r.finish_reason == "pause") for s, r in zip(solutions, replies, strict=True)]


def extra_body(decoding: Decoding) -> dict[str, Any]:
    """Fields beyond OpenAI's, without which a server's defaults would change the distribution."""
    settings = {"do_sample": decoding.temperature > 0, "top_k": decoding.top_k or 0, "repetition_penalty": 1.0}
    return {
        "top_k": decoding.top_k or -1,
        "min_p": 0.0,
        "repetition_penalty": 1.0,  # vLLM takes these three from the model's generation config
        "samplers": ["temperature", "top_k", "top_p"],  # llama.cpp has more, and applies the temperature last
        "generation_config": json.dumps(settings),  # `transformers serve` is greedy at any temperature without it
    }
