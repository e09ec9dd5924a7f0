"""What is measured in each update."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from rl.learning.experience import Experience, Predictions, Rollouts
from rl.masked import AllReduce, explained_variance, masked_mean, no_reduce
from stepward.config import PPOConfig
from stepward.generation.generator import Sample
from stepward.utils.detokenize import Decode, token_texts

_NUMBERING = re.compile(r"^[#* ]*(step\s*\d+|\d+[.)]\s)[:.*]*", re.IGNORECASE)


def policy_metrics(samples: Sequence[Sample], all_reduce: AllReduce = no_reduce) -> dict[str, float]:
    """The metrics that the alarms read and that need no reward model, as means over all processes."""
    solutions = [sample.solution for sample in samples]
    values: dict[str, Sequence[float]] = {
        "accuracy": [solution.is_correct for solution in solutions if solution.is_correct is not None],
        "response/steps": [len(solution.steps) for solution in solutions],
        "response/repeats": [repeated_share(solution.steps) for solution in solutions],
        "response/answered": [solution.answer is not None for solution in solutions],
        # The mean surprise of sampled tokens estimates the entropy without bias, and needs no more logits.
        "policy/entropy": [-logprob for sample in samples for logprob in sample.completion.logprobs],
    }
    return means_over_processes(values, all_reduce)


def means_over_processes(values: Mapping[str, Sequence[float]], all_reduce: AllReduce) -> dict[str, float]:
    """A name for which no process has a value is left out."""
    totals = all_reduce(torch.tensor([[float(sum(column)), len(column)] for column in values.values()])).tolist()
    return {name: total / count for name, (total, count) in zip(values, totals, strict=True) if count}


def rollout_metrics(rollouts: Rollouts, experience: Experience, all_reduce: AllReduce) -> dict[str, float]:
    """Means over all processes. They are per response, except the sampler gap, which is per token."""
    solutions, components, predictions = rollouts.solutions, rollouts.components, rollouts.predictions
    parts, is_response = rollouts.parts, predictions.is_response

    def mean(values: Any, mask: Any = None) -> Tensor:
        values = torch.as_tensor(values, dtype=torch.float32)
        mask = torch.ones_like(values) if mask is None else torch.as_tensor(mask)
        return masked_mean(values, mask.bool(), all_reduce)

    length = mean([sample.cost for sample in rollouts.batch.samples])
    metrics = {
        "reward/earned": mean(components.total),
        **{f"reward/{name}": mean(part.sum(1)) for name, part in parts.items()},
        "response/step_score": mean(components.step_scores, components.is_step),
        "response/orm_score": mean(components.outcome_scores),
        "response/tokens": length,
        "response/truncated": mean([solution.truncated for solution in solutions]),
        "response/too_long": mean(components.too_long),
        "policy/kl": mean(predictions.kl, is_response) * length,
        "policy/sampler_gap": mean(predictions.sampler_gap.abs(), is_response),
        "value/explained_variance": explained_variance(experience.values, experience.returns, is_response, all_reduce),
    }
    metrics["reward/teacher"] = mean(rollouts.distillation, is_response) * length
    metrics["reward/total"] = torch.stack([metrics[f"reward/{name}"] for name in (*parts, "teacher")]).sum()
    return {name: value.item() for name, value in metrics.items()} | {"policy/kl_coef": rollouts.kl_coef}


def importance_metrics(predictions: Predictions, config: PPOConfig, all_reduce: AllReduce) -> dict[str, float]:
    """The mean importance weight of a token, and the share of the weights that were truncated."""
    weights, is_response = predictions.importance_weights, predictions.is_response
    is_truncated = weights >= config.vllm_importance_sampling_clip_max
    return {
        "policy/importance_weight": masked_mean(weights, is_response, all_reduce).item(),
        "policy/importance_truncated": masked_mean(is_truncated.float(), is_response, all_reduce).item(),
    }


def repeated_share(steps: Sequence[str]) -> float:
    """The share of steps that say what an earlier one said, whatever number they are listed under."""
    said = {"".join(_NUMBERING.sub("", step).casefold().split()) for step in steps}
    return 1 - len(said) / len(steps) if steps else 0.0


def loss_metrics(passes: Sequence[Mapping[str, Tensor]], all_reduce: AllReduce) -> dict[str, float]:
    """Means for each token, from the sums of an update's forward passes."""
    sums = {name: all_reduce(torch.stack([summed[name] for summed in passes]).sum()).item() for name in passes[0]}
    tokens = sums.pop("tokens")
    return {name: value / tokens for name, value in sums.items()}


def sample_rows(rollouts: Rollouts, count: int = 8) -> list[dict[str, Any]]:
    """A few responses with their scores, spread over the batch."""
    solutions, components = rollouts.solutions, rollouts.components
    return [
        {
            "question": solutions[row].question,
            "response": solutions[row].text,
            "step_scores": [round(x, 3) for x in components.step_scores[row][components.is_step[row]].tolist()],
            "prm_reward": components.by_step["prm"][row].sum().item(),
            "orm_reward": components.at_end["orm"][row].item(),
            "is_correct": solutions[row].is_correct,
        }
        for row in range(0, len(solutions), max(1, len(solutions) // count))
    ]


def token_credit(rollouts: Rollouts, experience: Experience, decode: Decode) -> dict[str, Any]:
    """The response whose advantages differ most, token by token."""
    highest = experience.advantages.where(experience.is_response, -torch.inf).amax(1)
    lowest = experience.advantages.where(experience.is_response, torch.inf).amin(1)
    row = int((highest - lowest).argmax())
    tokens = rollouts.batch.samples[row].completion.tokens
    return {
        "question": rollouts.batch.samples[row].solution.question,
        "tokens": token_texts(tokens, decode),
        "rewards": rollouts.rewards[row, : len(tokens)].tolist(),
        "advantages": experience.advantages[row, : len(tokens)].tolist(),
    }
