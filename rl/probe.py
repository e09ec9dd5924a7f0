"""A check of the reward before PPO learns from it: does reasoning pay more than a bare answer?"""

from collections.abc import Sequence
from statistics import fmean

from rewards.labellers.made import bare_answer
from rl.reward import Reward
from stepward.records import Solution


def reasoning_premium(groups: Sequence[Sequence[Solution]], reward: Reward) -> dict[str, float] | None:
    """Mean reward of sampled solutions, and of one of each problem's answers with its steps removed.

    The bare answer joins its problem's samples, as it would in a batch. None if no sample has an answer.
    """
    sampled, bare = [], []
    for group in groups:
        if answered := [solution for solution in group if solution.answer is not None]:
            *own, stripped = reward([*group, bare_answer(answered[0])]).total.tolist()
            sampled.append(fmean(own))
            bare.append(stripped)
    return {"sampled": fmean(sampled), "bare_answer": fmean(bare), "count": len(bare)} if bare else None
