"""What is measured in each update, and its way to `metrics.jsonl` and wandb."""

import json
import logging
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
import wandb
from torch import Tensor
from transformers import TrainerCallback, TrainerControl, TrainerState

from rl.learning.experience import Experience, Predictions, Rollouts
from rl.masked import AllReduce, explained_variance, masked_mean
from rl.monitoring.alarms import Alarm
from stepward.config import PPOConfig
from stepward.training.tracking import wandb_faults_tolerated
from stepward.utils.detokenize import Decode, token_texts
from stepward.utils.files import write_lines

logger = logging.getLogger(__name__)

_NUMBERING = re.compile(r"^[#* ]*(step\s*\d+|\d+[.)]\s)[:.*]*", re.IGNORECASE)


def rollout_metrics(rollouts: Rollouts, experience: Experience, all_reduce: AllReduce) -> dict[str, float]:
    """Means over all processes. They are per response, except the entropy and the sampler gap, which are per token."""
    solutions, components, predictions = rollouts.solutions, rollouts.components, rollouts.predictions
    parts, is_response = rollouts.parts, predictions.is_response

    def mean(values: Any, mask: Any = None) -> Tensor:
        values = torch.as_tensor(values, dtype=torch.float32)
        mask = torch.ones_like(values) if mask is None else torch.as_tensor(mask)
        return masked_mean(values, mask.bool(), all_reduce)

    has_gold = [solution.is_correct is not None for solution in solutions]
    metrics = {
        "reward/earned": mean(components.total),
        **{f"reward/{name}": mean(part.sum(1)) for name, part in parts.items()},
        "response/step_score": mean(components.step_scores, components.is_step),
        "response/orm_score": mean(components.outcome_scores),
        "response/repeats": mean([repeated_share(solution.steps) for solution in solutions]),
        "response/steps": mean([len(solution.steps) for solution in solutions]),
        "response/tokens": mean(is_response.sum(1)),
        "response/answered": mean([solution.answer is not None for solution in solutions]),
        "response/truncated": mean([solution.truncated for solution in solutions]),
        "response/too_long": mean([False] * len(solutions) if components.too_long is None else components.too_long),
        "policy/kl": mean(predictions.kl.sum(1)),
        # The mean surprise of sampled tokens estimates the entropy without bias, and needs no more logits.
        "policy/entropy": mean(-predictions.logprobs, is_response),
        "policy/sampler_gap": mean(predictions.sampler_gap.abs(), is_response),
        "value/explained_variance": explained_variance(experience.values, experience.returns, is_response, all_reduce),
    }
    if mean(has_gold):
        metrics["accuracy"] = mean([bool(solution.is_correct) for solution in solutions], has_gold)
    metrics["reward/total"] = torch.stack([metrics[f"reward/{name}"] for name in parts]).sum()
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
    sums = {name: all_reduce(torch.stack([own[name] for own in passes]).sum()).item() for name in passes[0]}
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
    tokens = rollouts.samples[row].completion.tokens
    return {
        "question": rollouts.samples[row].solution.question,
        "tokens": token_texts(tokens, decode),
        "rewards": rollouts.rewards[row, : len(tokens)].tolist(),
        "advantages": experience.advantages[row, : len(tokens)].tolist(),
    }


def log_alarm(alarm: Alarm) -> None:
    logger.warning("%s", alarm)
    if wandb.run is not None:
        with wandb_faults_tolerated():
            wandb.run.alert(alarm.name, f"{alarm.evidence}. {alarm.remedy}", "WARN")


class MetricsLogger(TrainerCallback):
    """Writes a row for each update to `metrics.jsonl`, and to the wandb run that is open, if one is."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sent = 0  # the last update that wandb has

    def on_train_begin(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero:
            # A resumed run starts from its checkpoint's history, so no update is there twice.
            write_lines(self.path, [])
            if wandb.run is not None:
                wandb.run.define_metric("*", step_metric="episode")
                self._sent = wandb.run.summary.get("update", 0) if wandb.run.resumed else 0
            for row in state.log_history:
                self._record(row)

    def on_log(self, args: Any, state: TrainerState, control: TrainerControl, **_: Any) -> None:
        if state.is_world_process_zero:
            self._record(state.log_history[-1])

    def _record(self, logs: Mapping[str, Any]) -> None:
        if "update" not in logs:
            return
        row = {name: value for name, value in logs.items() if name not in ("epoch", "step")}
        with self.path.open("a", encoding="utf-8") as stream:
            stream.write(json.dumps(row, sort_keys=True) + "\n")
        if wandb.run is not None and row["update"] > self._sent:
            if samples := row.pop("samples", None):
                row["samples"] = wandb.Table(list(samples[0]), [list(sample.values()) for sample in samples])
            with wandb_faults_tolerated():
                wandb.run.log(row | {f"alarm/{raised['name']}": 1 for raised in row.pop("alarms", ())})
