"""How much work the real run has, if every response reaches its length limit."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, log2

import numpy as np
from transformers import PreTrainedTokenizerBase

from rewards.labellers.files import file_labels
from rewards.negatives.synthetic import most_negatives
from stepward.config import SupervisedConfig
from stepward.doctor.dummy_solutions import STEPS
from stepward.generation.prompts import encode_prompt
from stepward.models.loading import load_tokenizer
from stepward.models.scratch import scratch_tokenizer
from stepward.records import LabelledSolution, Problem
from stepward.run import Run
from stepward.runtime.devices import distributed_state
from stepward.runtime.stopwatch import Timing, Work

_MEASURED = 200  # of the problems with most characters, whose tokens are counted


@dataclass(frozen=True)
class Calls:
    """In one process, `count` calls of a kind of work, each of this `size`."""

    work: Work
    size: float
    count: float = 1


def estimated_seconds(calls: list[Calls], timings: list[Timing], trial_seconds: float) -> float:
    """What the trial took apart from its timed work, such as loading, plus the real calls at the trial's speed."""
    seconds = trial_seconds - sum(timing.seconds for timing in timings)
    for call in calls:
        # Of calls of one size the last counts, since the first ones also warm the device up.
        known = {timing.size: timing.seconds for timing in timings if timing.work == call.work and timing.size}
        if known and call.size > 0:
            sizes = sorted(known)
            whole, rest = divmod(call.size, sizes[-1])
            part = np.interp(rest, [0, *sizes], [0, *map(known.__getitem__, sizes)])
            seconds += call.count * float(whole * known[sizes[-1]] + part)
    return seconds


@dataclass(frozen=True)
class Workload:
    run: Run

    @property
    def processes(self) -> int:
        return int(distributed_state().num_processes)

    @cached_property
    def tokenizer(self) -> PreTrainedTokenizerBase:
        model = self.run.config.model
        if model.model_name_or_path is None:
            return scratch_tokenizer()
        return load_tokenizer(model.model_name_or_path, model.model_revision, "model.model_name_or_path")

    def prompt(self, problem: Problem) -> tuple[int, ...]:
        return encode_prompt(problem.question, self.tokenizer, self.run.config.format, problem.messages)

    def tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False, verbose=False))

    @cached_property
    def by_length(self) -> list[Problem]:
        """All problems, the longest prompt first."""
        splits = self.run.problems
        problems = [*splits.all, *(problem for test in splits.more_tests.values() for problem in test)]
        problems.sort(key=lambda p: -len(p.question) - sum(len(turn.content) for turn in p.messages))
        return sorted(problems[:_MEASURED], key=lambda p: -len(self.prompt(p))) + problems[_MEASURED:]

    def longest(self, count: int) -> tuple[Problem, ...]:
        """One that the verifier cannot judge gets a gold answer, so that no teacher is paid for random words."""
        return tuple(p if self.run.verifier.can_judge(p) else replace(p, answer="0") for p in self.by_length[:count])

    @cached_property
    def question_length(self) -> int:
        return self.tokens(self.by_length[0].question)

    @cached_property
    def file_solutions(self) -> list[LabelledSolution]:
        return file_labels(self.run)[0] if self.run.config.label.labeller == "file" else []

    @cached_property
    def labelled_length(self) -> int:
        """The most tokens of a labelled solution, without its question."""
        texts = [solution.text for solution in self.file_solutions]
        return self.tokens(max(texts, key=len)) if texts else self.run.config.sampling.response_length

    @property
    def solved_problems(self) -> int:
        if self.file_solutions:
            return len({solution.question for solution in self.file_solutions})
        config, splits = self.run.config.generate, self.run.problems
        return len((splits.all if config.split == "all" else splits.train)[: config.num_problems])

    @property
    def solutions(self) -> int:
        """The number of solutions that `generate` samples, or that `label.file` holds."""
        return len(self.file_solutions) or self.solved_problems * self.run.config.generate.num_samples

    @property
    def labelled_solutions(self) -> int:
        """With `label.siblings`, a search adds one solution to each problem. Synthetic negatives are not counted."""
        return self.solutions + self.solved_problems * (self.run.config.label.siblings > 0)

    @property
    def negatives(self) -> float:
        return most_negatives(self.run.config.label)

    @property
    def rollouts(self) -> int:
        """For a solution. On average each has half of a response left to write."""
        label = self.run.config.label
        prefixes = ceil(log2(STEPS)) if label.rollout == "search" else STEPS - 1
        return prefixes * label.num_rollouts if "rollout" in label.labellers() else 0

    def share(self, work: Work, size: float, count: float = 1) -> Calls:
        """Work that the processes divide among them."""
        return Calls(work, ceil(size / self.processes), count)

    def scoring(self, kind: str, solutions: float, length: int | None = None, count: float = 1) -> Calls:
        tokens = self.question_length + (length or self.run.config.sampling.response_length)
        return self.share("prm" if kind == "prm" else "orm", solutions * tokens, count)

    def steps(self, settings: SupervisedConfig, examples: float) -> int:
        batch = settings.per_device_train_batch_size * settings.gradient_accumulation_steps * self.processes
        return settings.max_steps or ceil(settings.num_train_epochs * ceil(examples / batch))
