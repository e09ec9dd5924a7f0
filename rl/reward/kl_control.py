"""The weight of the KL term: fixed, or adaptive with a target (Ziegler et al. 2019, arXiv:1909.08593)."""

from collections.abc import Mapping, Sequence
from typing import Any

from stepward.config import PPOConfig


def next_kl_coef(rows: Sequence[Mapping[str, Any]], config: PPOConfig) -> float:
    """It follows from the last update's metrics, so a checkpoint needs no state of its own for it."""
    if config.kl_target is None or not rows:
        return config.kl_coef
    error = min(0.2, max(-0.2, rows[-1]["policy/kl"] / config.kl_target - 1))
    return float(rows[-1]["policy/kl_coef"] * (1 + error * min(1, rows[0]["episode"] / config.kl_horizon)))
