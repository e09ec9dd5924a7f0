"""Training a reward model: binary cross-entropy on hard or soft labels, at the places where it is read."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from transformers import Trainer

from rewards.models import Encoded, RewardModel, log_odds
from stepward.records import LabelledSolution

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Example(Encoded):
    """An encoded solution that is read only where it has a label."""

    targets: tuple[float, ...]


def labelled_examples(model: RewardModel, solutions: Sequence[LabelledSolution]) -> list[Example]:
    """The solutions that have a label for this model. One that is too long is left out whole, and reported."""
    examples, too_long = [], 0
    for solution in solutions:
        encoded = model.encode(solution.question, solution.steps)
        known = {at: t for at, t in zip(encoded.read_at, model.targets(solution), strict=True) if t is not None}
        if not model.fits(encoded):
            too_long += 1
        elif known:
            examples.append(Example(encoded.tokens, tuple(known), tuple(map(float, known.values()))))
    if too_long:
        logger.warning(
            "Left out %d of %d solutions that are longer than %s.max_length (%d tokens).",
            too_long,
            len(solutions),
            model.kind,
            model.max_length,
        )
    return examples


class RewardModelTrainer(Trainer):
    """Takes `Example`s. The loss is the mean over all labels of an optimiser step, however they are batched."""

    def __init__(self, model: nn.Module, args: Any, examples: Sequence[Example]) -> None:
        super().__init__(model, args, data_collator=lambda batch: {"examples": batch}, train_dataset=examples)
        self.loss_is_scaled_for_ga = True

    def get_batch_samples(
        self, epoch_iterator: Iterator[Any], num_batches: int, device: torch.device
    ) -> tuple[list[Any], Tensor]:
        batches, _ = super().get_batch_samples(epoch_iterator, num_batches, device)
        labels = sum(len(example.targets) for batch in batches for example in batch["examples"])
        return batches, self.accelerator.reduce(torch.tensor(float(labels), device=device), "mean")

    def compute_loss(self, model: nn.Module, inputs: dict[str, Any], num_items_in_batch: Tensor) -> Tensor:
        logits = log_odds(model, self.model, inputs["examples"])
        targets = logits.new_tensor([target for example in inputs["examples"] for target in example.targets])
        loss = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="sum")
        return loss / num_items_in_batch
