"""The generator as the stages see it: problems in, split and checked solutions out."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache, partial
from typing import Protocol

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from stepward.config import FormatConfig, SamplingConfig
from stepward.errors import InputError
from stepward.generation.prompts import encode_prompt
from stepward.generation.thinking import Prefix, ResponseDecoder, response_prefix
from stepward.generation.turns import end_of_turn
from stepward.models.engine.packing import Tokens
from stepward.models.engine.sampler import Sampler, ValueHead
from stepward.models.engine.sampling import Completion, Decoding, Request
from stepward.models.loading import context_length
from stepward.records import Problem, Solution
from stepward.runtime.devices import map_across_ranks
from stepward.runtime.seeds import derive_seed
from stepward.runtime.stopwatch import timed
from stepward.steps import closed_steps, split_steps
from stepward.verifiers import MATH, Verifier


@dataclass(frozen=True)
class Task:
    """A problem, and the prefix of a response to it. Its `repr` keys the resume cache, so its names are fixed."""

    problem: Problem
    begun: str = ""
    one_step: bool = False  # stop as soon as one more step is complete
    # In place of `begun`, a paused completion to go on from. Its text, tokenized again, might give other tokens.
    continues: Completion = field(default=Completion((), (), finished=False), repr=False)

    @classmethod
    def of(cls, given: "Task | Problem") -> "Task":
        return given if isinstance(given, Task) else cls(given)

    @property
    def repeat_key(self) -> tuple[int, bool]:
        """Tasks that share it would draw the same samples, as two rows with one question would."""
        return self.sample_seed(0, 0), self.one_step

    def sample_seed(self, seed: int, index: int) -> int:
        """The seed of the task's sample with this index. It is the same in every back end."""
        return derive_seed(seed, self.problem.full_question, self.begun, index)


@dataclass(frozen=True)
class TextResponse:
    """A response without its tokens, as a server or the resume cache gives it."""

    solution: Solution
    cost: int  # generated tokens
    paused: bool  # stopped after `one_step`, and may be continued


@dataclass(frozen=True)
class Sample:
    """A response with its tokens, which PPO learns from."""

    solution: Solution
    prompt: Tokens
    completion: Completion

    @property
    def cost(self) -> int:
        return len(self.completion.tokens)

    @property
    def paused(self) -> bool:
        return self.completion.paused


class SamplingBackend(Protocol):
    """What labelling and selection need of a generator, be it in this process or on a server."""

    prompt_format: FormatConfig
    verifier: Verifier

    def solve(
        self, tasks: Sequence[Task | Problem], n: int, decoding: Decoding, seed: int, desc: str | None = None
    ) -> Sequence[Sequence[TextResponse | Sample]]:
        """`n` responses for each task, whose texts include its `begun`. A `desc` shows a progress bar."""


class Generator:
    """The back end that samples in this process, with the project's own engine.

    It also gives what PPO needs: tokens and log-probs. Another back end for PPO overrides `_complete` and
    `sync_weights`.
    """

    has_own_weights = False  # with its own weights and kernels, a back end's log-probs are not the policy's

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        prompt_format: FormatConfig,
        response_length: int,
        batch_size: int = SamplingConfig.batch_size,
        dtype: torch.dtype | None = None,
        verifier: Verifier = MATH,
    ) -> None:
        self.verifier = verifier
        self.tokenizer, self.prompt_format, self.response_length = tokenizer, prompt_format, response_length
        self.sampler = Sampler(model, stop_ids(model, tokenizer), batch_size, dtype)
        self._context = context_length(model.config)
        self._prompt = lru_cache(4096)(partial(encode_prompt, tokenizer=tokenizer, prompt_format=prompt_format))
        self._decode = ResponseDecoder(tokenizer)
        self._ending = lru_cache(4096)(tokenizer.decode)
        self._piece = cache(lambda token: tokenizer.decode([token, token]))  # alone, it may lose a leading space

    def solve(
        self, tasks: Sequence[Task | Problem], n: int, decoding: Decoding, seed: int, desc: str | None = None
    ) -> list[list[Sample]]:
        """`n` samples for each task. The processes of a launch share the work, and all get the whole result."""
        samples = map_across_ranks(
            lambda part: self._generate(self._all_requests(part, seed), decoding, desc=desc), sample_indices(tasks, n)
        )
        return [samples[start : start + n] for start in range(0, len(samples), n)]

    def sample_and_greedy(
        self, problems: Sequence[Problem], decoding: Decoding, seed: int, desc: str | None = None
    ) -> tuple[list[Sample], list[Sample]]:
        """What `solve` gives for one sample a problem, and a greedy one. Each prompt is prefilled once for both."""

        def generate(part: Sequence[tuple[Task, range]]) -> list[Sample]:
            requests = self._all_requests(part, seed)
            twice = [(task, replace(request, greedy=greedy)) for task, request in requests for greedy in (False, True)]
            return self._generate(twice, decoding, desc=desc)

        samples = map_across_ranks(generate, sample_indices(problems, 1))
        return samples[::2], samples[1::2]

    def sample(
        self,
        tasks: Sequence[Task | Problem],
        n: int,
        decoding: Decoding,
        seed: int,
        value_head: ValueHead | None = None,
    ) -> list[Sample]:
        """`n` samples for each task, one task after another, in this process alone."""
        return self._generate(self._all_requests(sample_indices(tasks, n), seed), decoding, value_head)

    def decode(self, tokens: Sequence[int]) -> str:
        """The text of a response, without its stop token, which need not be a special token."""
        return self._decode([token for token in tokens if token not in self.sampler.stop_ids])

    def sync_weights(self) -> None:
        """Take the policy's gathered weights. Every process must call it. This engine runs the policy itself."""

    def _complete(
        self, requests: Sequence[Request], decoding: Decoding, value_head: ValueHead | None, desc: str | None
    ) -> list[Completion]:
        return self.sampler.sample(requests, decoding, value_head, desc)

    def _all_requests(self, tasks: Sequence[tuple[Task, range]], seed: int) -> list[tuple[Task, Request]]:
        return [(task, request) for task, indices in tasks for request in self._requests(task, indices, seed)]

    def _generate(
        self,
        requests: Sequence[tuple[Task, Request]],
        decoding: Decoding,
        value_head: ValueHead | None = None,
        desc: str | None = None,
    ) -> list[Sample]:
        with timed("sampling", len(requests)):
            completions = self._complete([request for _, request in requests], decoding, value_head, desc)
        completions = [task.continues.followed_by(new) for (task, _), new in zip(requests, completions, strict=True)]
        solutions = read_solutions(
            [task.problem for task, _ in requests],
            [
                self._prefix(task).recorded + self.decode(done.tokens)
                for (task, _), done in zip(requests, completions, strict=True)
            ],
            [not (done.finished or done.paused) for done in completions],
            self.prompt_format,
            self.verifier,
            [done.paused for done in completions],
        )
        prompts = [request.prompt[: len(request.prompt) - len(task.continues.tokens)] for task, request in requests]
        return list(map(Sample, solutions, prompts, completions))

    def _requests(self, task: Task, indices: range, seed: int) -> list[Request]:
        prompt = self._prompt(task.problem.question, messages=task.problem.messages)
        require_room(task.problem, len(prompt), self.response_length, self._context)
        prefix = self._prefix(task)
        begun = tuple(self.tokenizer.encode(prefix.sent, add_special_tokens=False)) if prefix.sent else ()
        budget = max(1, self.response_length - len(begun) - len(task.continues.tokens))
        prompt += begun + task.continues.tokens
        until = self._next_step_closes(prefix.recorded, task.continues.tokens) if task.one_step else None
        return [Request(prompt, budget, task.sample_seed(seed, index), until) for index in indices]

    def _prefix(self, task: Task) -> Prefix:
        prompt = self._prompt(task.problem.question, messages=task.problem.messages)
        return response_prefix(self._ending(prompt[-16:]), task.begun)

    def _next_step_closes(self, begun: str, earlier: Tokens) -> Callable[[Sequence[int]], bool]:
        def steps_with(tokens: Sequence[int]) -> int:
            return closed_steps(begun + self.decode([*earlier, *tokens]), self.prompt_format)

        before, last_character = steps_with(()), self.prompt_format.step_separator[-1]

        def holds(tokens: Sequence[int]) -> bool:
            may_close = last_character in self._piece(tokens[-1]) or not last_character.isascii()
            return may_close and steps_with(tokens) > before

        return holds


def sample_indices(tasks: Sequence[Task | Problem], n: int) -> list[tuple[Task, range]]:
    """Each task with the indices that seed its samples. One that comes twice goes on counting, so that they differ."""
    seen: Counter[tuple[int, bool]] = Counter()
    pairs = []
    for task in map(Task.of, tasks):
        key = task.repeat_key
        pairs.append((task, range(seen[key], seen[key] + n)))
        seen[key] += n
    return pairs


def read_solutions(
    problems: Sequence[Problem],
    texts: Sequence[str],
    truncated: Sequence[bool],
    prompt_format: FormatConfig,
    verifier: Verifier,
    paused: Sequence[bool] | None = None,
) -> list[Solution]:
    """Split each response into steps, and grade them all in one call of the verifier."""
    is_finished = [not (cut or waits) for cut, waits in zip(truncated, paused or truncated, strict=True)]
    solutions, grades = [], verifier.grade(problems, texts, is_finished)
    for problem, text, is_cut, grade in zip(problems, texts, truncated, grades, strict=True):
        steps = tuple(step.text for step in split_steps(text, prompt_format))
        solution = Solution(problem.id, problem.full_question, text, steps, grade.answer, grade.is_correct, is_cut)
        solutions.append(solution.with_context(problem, grade.partial_credit))
    return solutions


def read_solution(
    problem: Problem, text: str, prompt_format: FormatConfig, truncated: bool = False, verifier: Verifier = MATH
) -> Solution:
    return read_solutions([problem], [text], [truncated], prompt_format, verifier)[0]


def stop_ids(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> frozenset[int]:
    """Every token that ends a response. Chat models often have more than one."""
    saved, turn_end = model.generation_config.eos_token_id, tokenizer.get_added_vocab().get(end_of_turn(tokenizer))
    return frozenset({tokenizer.eos_token_id, turn_end, *(saved if isinstance(saved, list) else [saved])} - {None})


def require_room_for_longest(
    problems: Sequence[Problem],
    tokenizer: PreTrainedTokenizerBase,
    prompt_format: FormatConfig,
    response_length: int,
    context: int | None,
    reader: str = "the model",
) -> None:
    """A quick check before a run. It tries the hundred problems with the most characters."""
    by_length = sorted(problems, key=lambda p: -len(p.question) - sum(len(turn.content) for turn in p.messages))
    for problem in by_length[:100]:
        prompt = encode_prompt(problem.question, tokenizer, prompt_format, problem.messages)
        require_room(problem, len(prompt), response_length, context, reader)


def require_room(
    problem: Problem, prompt_length: int, response_length: int, context: int | None, reader: str = "the model"
) -> None:
    if context is not None and prompt_length + response_length > context:
        raise InputError(
            f"Problem {problem.id} has a prompt of {prompt_length} tokens and a response may have "
            f"{response_length}, but {reader} reads at most {context}. Lower sampling.response_length or "
            "ppo.response_length, use fewer format.examples, or remove the problem."
        )
