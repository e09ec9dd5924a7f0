"""The ways to draw an update's responses, by their name in `PPOConfig.rollout_method`."""

from collections.abc import Callable

from rl.rollouts.batch import Batch, RolloutContext
from rl.rollouts.filtered import filter_groups
from rl.rollouts.tree import tree_rollouts


def _independent(context: RolloutContext) -> Batch:
    samples = context.sample()
    return Batch(samples, measured=samples)


def _filtered(context: RolloutContext) -> Batch:
    """All that was sampled is measured, since the kept groups would always look half right."""
    config = context.schedule.config
    return Batch(*filter_groups(map(context.sample, range(config.max_num_gen_batches)), config.num_generations))


ROLLOUTS: dict[str, Callable[[RolloutContext], Batch]] = {
    "independent": _independent,
    "filtered": _filtered,
    "tree": tree_rollouts,
}
