"""Does credit land on the right steps? Where an exact labeller exists, the advantages are checked against it."""

import torch
from torch import Tensor

from rewards.labellers.exact import ExactLabeller
from rl.learning.experience import Experience, Rollouts
from rl.masked import AllReduce


def credit_metrics(
    rollouts: Rollouts, experience: Experience, exact: ExactLabeller, size: int, all_reduce: AllReduce
) -> dict[str, float]:
    """How often a right step has a higher advantage than a wrong step of the same problem. 0.5 is chance."""
    labels = torch.full(rollouts.ends.shape, torch.nan)
    for row, solution in enumerate(rollouts.solutions):
        if labelled := exact.label(solution):
            verdicts = [torch.nan if label is None else labelled.verdict(label) for label in labelled.labels]
            labels[row, : len(verdicts)] = torch.tensor(verdicts)
    advantages = step_means(experience.advantages, rollouts.ends)
    wins, pairs = all_reduce(ranked_pairs(*(x.unflatten(0, (-1, size)).flatten(1) for x in (advantages, labels))))
    return {"policy/advantage_roc_auc": float(wins / pairs)} if pairs else {}


def step_means(values: Tensor, ends: Tensor) -> Tensor:
    """The mean over each step's tokens, where `ends` has its last one. [B, T], [B, S] -> [B, S]."""
    running = values.cumsum(1).gather(1, ends)
    sums = running.diff(prepend=torch.zeros_like(running[:, :1]))
    lengths = ends.diff(prepend=-torch.ones_like(ends[:, :1]))
    return sums / lengths.clamp(min=1)


def ranked_pairs(scores: Tensor, labels: Tensor) -> Tensor:
    """Of the pairs of a 1 and a 0 in one row, how many the scores rank rightly, and how many there are. [G, N] -> [2].

    A tie counts as half.
    """
    counts = torch.zeros(2)
    for row, verdicts in zip(scores, labels, strict=True):
        margins = row[verdicts == 1][:, None] - row[verdicts == 0]
        counts += torch.tensor([(margins.sign() + 1).sum() / 2, margins.numel()])
    return counts
