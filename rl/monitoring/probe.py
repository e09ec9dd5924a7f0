"""A check of the reward before PPO learns from it: does reasoning pay more than a bare answer?"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any, cast

import torch
from transformers import PreTrainedTokenizerBase

from rewards.negatives.synthetic import bare_answer
from rl.reward.mix import Reward
from rl.reward.token_rewards import reward_parts, step_ends
from rl.rollouts.sampler import PolicySampler
from stepward.config import PPOConfig
from stepward.generation.generator import Sample
from stepward.models.engine.packing import Tokens
from stepward.models.engine.sampling import Completion
from stepward.records import Problem, Solution
from stepward.runtime.resume_cache import start_cached
from stepward.verifiers.base import GoldVerifier, Verifier


def starting_samples(problems: Sequence[Problem], sampler: PolicySampler, n: int, seed: int) -> list[list[Sample]]:
    """A group of the starting policy's samples for each problem."""

    def draw() -> list[list[dict[str, Any]]]:
        groups = sampler.generator.solve(problems, n, sampler.decoding, seed, "ppo: reward probe")
        return [[asdict(s) | {"partial_credit": s.solution.partial_credit} for s in group] for group in groups]

    def restored(row: dict[str, Any], problem: Problem) -> Sample:
        solution = Solution.from_json(row["solution"]).with_context(problem, row["partial_credit"])
        completion = {key: tuple(own) if isinstance(own, list) else own for key, own in row["completion"].items()}
        return Sample(solution, tuple(row["prompt"]), Completion(**cast(Any, completion)))

    groups = start_cached(("probe", problems, n), draw)
    return [[restored(row, problem) for row in rows] for problem, rows in zip(problems, groups, strict=True)]


def reasoning_premium(
    groups: Sequence[Sequence[Sample]],
    sampler: PolicySampler,
    reward: Reward,
    config: PPOConfig,
    tokenizer: PreTrainedTokenizerBase,
) -> dict[str, float] | None:
    """Mean reward of sampled solutions, and of one of each problem's answers with its steps removed.

    The reward is that of PPO's first update, penalties included. The bare answer joins its problem's samples, as it
    would in a batch. None if no sample has an answer.
    """
    answered = [
        (group, first)
        for group in groups
        if (first := next((sample for sample in group if sample.solution.answer is not None), None))
    ]
    if not answered:
        return None
    bare_answers = _graded([bare_answer(first.solution) for _, first in answered], sampler.generator.verifier)
    joined = [
        [*group, _as_sample(solution, first.prompt, tokenizer)]
        for (group, first), solution in zip(answered, bare_answers, strict=True)
    ]
    samples = [sample for group in joined for sample in group]
    components, ends = reward([sample.solution for sample in samples]), step_ends(samples, sampler.generator)
    parts = reward_parts(samples, components, ends, config, reward.config.length_penalty)
    totals = torch.stack(list(parts.values())).sum((0, 2)).split(list(map(len, joined)))
    sampled, bare = fmean(own[:-1].mean().item() for own in totals), fmean(own[-1].item() for own in totals)
    return {"sampled": sampled, "bare_answer": bare, "count": len(joined)}


def _graded(solutions: list[Solution], verifier: Verifier) -> list[Solution]:
    """A user's verifier may read the steps, so its verdict need not hold without them."""
    if isinstance(verifier, GoldVerifier):
        return solutions
    grades = verifier.grade([cast(Problem, s.problem) for s in solutions], [s.text for s in solutions])
    return [
        replace(solution, is_correct=grade.is_correct).with_context(solution.problem, grade.partial_credit)
        for solution, grade in zip(solutions, grades, strict=True)
    ]


def _as_sample(solution: Solution, prompt: Tokens, tokenizer: PreTrainedTokenizerBase) -> Sample:
    tokens = (*tokenizer.encode(solution.text, add_special_tokens=False), tokenizer.eos_token_id)
    return Sample(solution, prompt, Completion(tokens, (), finished=True))
