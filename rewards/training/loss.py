"""The loss of a reward model, and the weight of each label in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.functional import logsigmoid

from rewards.models import RewardModel
from rewards.training.examples import ExampleGroup, targets_of

_MIN_WRONG_SHARE = 0.05  # where real errors are rarer than this, synthetic negatives still get enough weight


def weighted_cross_entropy(log_odds: Tensor, right: Tensor, wrong: Tensor) -> Tensor:
    """Summed binary cross-entropy, with a weight for each label's positive and negative term. [N] -> []."""
    return -(right * logsigmoid(log_odds) + wrong * logsigmoid(-log_odds)).sum()


@dataclass(frozen=True)
class LossWeights:
    """The weights of right labels, wrong labels and synthetic negatives. A soft label is part right, part wrong."""

    right: float
    wrong: float
    synthetic: float
    per_group: float  # the mean weight of a group's labels together

    @classmethod
    def of(cls, groups: Sequence[ExampleGroup], balanced: bool = False, made_weight: float = 1.0) -> Self:
        """Synthetic negatives weigh at most 1 each, and in all at most `made_weight` times the real wrong labels."""
        real, synthetic_count = targets_of(groups), len(targets_of(groups, synthetic=True))
        right_sum, wrong_sum = sum(real), len(real) - sum(real)
        right, wrong = (len(real) / 2 / right_sum, len(real) / 2 / wrong_sum) if balanced else (1.0, 1.0)
        allowed = made_weight * max(wrong * wrong_sum, _MIN_WRONG_SHARE * len(real), 1.0)
        synthetic = min(1.0, allowed / synthetic_count) if synthetic_count else 0.0
        return cls(right, wrong, synthetic, (len(real) + synthetic * synthetic_count) / len(groups))

    @property
    def bias(self) -> float:
        """What the class weights add to the log-odds that a perfect model gives."""
        return math.log(self.right / self.wrong)


def summed_loss(
    model: RewardModel, groups: Sequence[ExampleGroup], weights: LossWeights, wrapped: nn.Module | None = None
) -> Tensor:
    """A batch's loss over the mean weight of a group, so that accumulated batches add up with no count of labels."""
    examples = [example for group in groups for example in group]
    label_weights = [
        (0.0, weights.synthetic) if example.is_synthetic else (weights.right * target, weights.wrong * (1 - target))
        for example in examples
        for target in example.targets
    ]
    # Before the forward pass, since a copy to a GPU waits for its queue.
    right, wrong = torch.tensor(label_weights, device=model.model.device).T
    log_odds = model.convention.log_odds(model.model, examples, wrapped)
    return weighted_cross_entropy(log_odds, right, wrong) / weights.per_group
