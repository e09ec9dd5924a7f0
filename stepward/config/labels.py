"""Settings of the step labels."""

from dataclasses import dataclass
from typing import Literal

from stepward.config.values import Count, Probability


@dataclass
class LabelConfig:
    """Step labels."""

    labeller: Literal["exact", "rollout"] = "rollout"
    """Who labels: "exact" checks arithmetic chains; "rollout" samples on from each step."""
    file: str | None = None
    """With the labeller "file": the labels to read."""
    reference: str | None = None
    """People's labels, on whose solutions the labeller is also run, to measure its agreement with them."""
    num_rollouts: Count = 4
    """Continuations sampled from each step."""
    bare_answers: Probability = 0.1
    """Share of solutions that also give a made negative: their answer with no steps before it."""

    def labellers(self) -> tuple[str, ...]:
        """Every labeller that these settings call."""
        return (self.labeller,)
