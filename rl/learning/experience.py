"""A batch of rollouts with all that an update needs, and the way from samples to it.

These tensors are small, and stay on the CPU, where a loop over positions is quicker than on a GPU.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel

from rl.learning.actor_critic import ActorCritic, Episode, response_logprobs
from rl.reward.mix import RewardComponents
from rl.rollouts.batch import Batch
from stepward.config import PPOConfig
from stepward.generation.generator import Sample
from stepward.models.engine.longrope import longrope_threshold
from stepward.models.engine.packing import token_batches
from stepward.records import Solution


@dataclass(frozen=True)
class Predictions:
    """The log-probs and values of the response tokens at sampling time. All are [B, T]."""

    is_response: Tensor  # from the lengths, never from token ids: the pad token may be the stop token
    logprobs: Tensor
    reference_logprobs: Tensor
    teacher_logprobs: Tensor  # the policy's own, where there is no teacher
    values: Tensor
    kl: Tensor
    sampler_gap: Tensor  # the sampler's log-probs less `logprobs`
    importance_weights: Tensor  # which correct for that gap; all 1 unless the sampler has weights of its own


@dataclass(frozen=True)
class Rollouts:
    """An update's responses with their rewards. The responses to one problem are neighbours."""

    batch: Batch
    predictions: Predictions  # for the batch's rows, where all that follows is for its samples
    components: RewardComponents  # by step and by response
    ends: Tensor  # [B, S] each step's last token
    parts: dict[str, Tensor]  # the components on tokens, with the penalties and the KL term. [B, T] each
    kl_coef: float
    distillation: Tensor  # [B, T] the teacher's weighted reward, on the batch's rows

    @property
    def solutions(self) -> list[Solution]:
        return [sample.solution for sample in self.batch.samples]

    @property
    def episodes(self) -> tuple[Episode, ...]:
        return episodes_of(self.batch.rows)

    @property
    def rewards(self) -> Tensor:
        """[B, T]."""
        return torch.stack(list(self.parts.values())).sum(0)


@dataclass(frozen=True)
class Experience:
    """What the loss reads."""

    episodes: tuple[Episode, ...]
    is_response: Tensor  # [B, T], as all that follow
    logprobs: Tensor
    reference_logprobs: Tensor
    values: Tensor
    advantages: Tensor
    returns: Tensor
    importance_weights: Tensor

    def select(self, rows: Sequence[int]) -> "Experience":
        tensors = {entry.name: getattr(self, entry.name)[list(rows)] for entry in fields(self)[1:]}
        return Experience(tuple(self.episodes[row] for row in rows), **tensors)

    def passes(self, config: PPOConfig, model: ActorCritic) -> Iterator["Experience"]:
        """Most of a tree's tokens earn exactly nothing, and under GRPO so does a group with equal rewards.

        Without a critic or a KL term they have no gradient, and need no pass.
        """
        whole_rows = config.loss_type == "grpo" or longrope_threshold(model.policy) is not None
        needed = self if config.has_critic or config.kl_coef else self._without_idle_ends(whole_rows)
        return map(needed.select, _passes(needed.episodes, config, model.is_packed))

    def _without_idle_ends(self, whole_rows: bool) -> "Experience":
        """Each row up to its last token with an advantage. One token stays in any case, so that there is a pass.

        A loss that averages within each response needs `whole_rows`. So does LongRoPE, where a row's length
        changes the log-probs of all its tokens.
        """
        is_needed = self.advantages.ne(0).flip(1).cumsum(1).flip(1) > 0
        is_needed = (is_needed[:, :1] if whole_rows else is_needed) & self.is_response
        is_needed[0, 0] |= ~is_needed.any()
        lengths = is_needed.sum(1).tolist()
        episodes = tuple(
            Episode(e.prompt, e.response[:length]) for e, length in zip(self.episodes, lengths, strict=True)
        )
        cut = replace(self, episodes=episodes, is_response=is_needed)
        return cut.select([row for row, length in enumerate(lengths) if length])


def episodes_of(samples: Sequence[Sample]) -> tuple[Episode, ...]:
    return tuple(Episode(sample.prompt, sample.completion.tokens) for sample in samples)


@torch.no_grad()
def predict(
    samples: Sequence[Sample],
    model: ActorCritic,
    reference: PreTrainedModel | None,
    config: PPOConfig,
    is_off_policy: bool = False,
    teacher: PreTrainedModel | None = None,
) -> Predictions:
    """Without a `reference`, it is the policy with its adapter switched off.

    In float32 the sampler's log-probs and values are those of a training pass, and are used as they are.
    In bfloat16 they are not, and would move the ratio from 1, so `recompute_logprobs` computes them again.
    So does a KL term, which would take that rounding for a divergence.
    Those of another engine (`is_off_policy`) are always computed again, and its samples get importance weights.
    """
    episodes = episodes_of(samples)

    def rows(values: Sequence[Sequence[float]], dtype: torch.dtype = torch.float32) -> Tensor:
        return pad_sequence([torch.tensor(row, dtype=dtype) for row in values], batch_first=True)

    is_response = rows([[True] * len(episode.response) for episode in episodes], torch.bool)
    sampled = rows([sample.completion.logprobs for sample in samples])

    def in_passes(compute: Callable[[list[Episode]], Sequence[Tensor]], count: int) -> Tensor:
        outputs = sampled.new_zeros(count, *sampled.shape)
        for part in _passes(episodes, config, model.is_packed):
            for output, flat in zip(outputs, compute([episodes[row] for row in part]), strict=True):
                output[part] = output[part].masked_scatter(is_response[part], flat.cpu())
        return outputs

    # A response that passes LongRoPE's threshold began with other frequencies than a training pass gives it.
    threshold = longrope_threshold(model.policy)
    passes_threshold = threshold is not None and any(len(episode.inputs) > threshold for episode in episodes)
    is_rounded = model.compute_dtype != torch.float32 and (config.recompute_logprobs or config.kl_coef)
    if is_off_policy or is_rounded or passes_threshold:
        logprobs, values = in_passes(model, 2)
    elif not config.has_critic:
        logprobs, values = sampled, torch.zeros_like(sampled)
    elif samples[0].completion.values:
        logprobs, values = sampled, rows([sample.completion.values for sample in samples])
    else:
        logprobs, (values,) = sampled, in_passes(lambda part: model(part, critic_only=True)[1:], 1)

    def under(frozen: PreTrainedModel) -> Tensor:
        return in_passes(lambda part: [response_logprobs(frozen, part, model.temperature, model.compute_dtype)], 1)[0]

    reference_logprobs, teacher_logprobs = logprobs, logprobs if teacher is None else under(teacher)
    if config.kl_coef:
        with nullcontext() if reference else model.policy.disable_adapter():
            reference_logprobs = under(reference or model.policy)
    kl = token_kl(logprobs, reference_logprobs, is_response, config.kl_estimator)
    weights = torch.ones_like(logprobs)
    if is_off_policy:
        weights = truncated_importance_weights(logprobs, sampled, is_response, config.vllm_importance_sampling_clip_max)
    return Predictions(
        is_response, logprobs, reference_logprobs, teacher_logprobs, values, kl, sampled - logprobs, weights
    )


def _passes(episodes: Sequence[Episode], config: PPOConfig, is_packed: bool) -> list[list[int]]:
    sequences = [episode.inputs for episode in episodes]
    # A tree's rows are many, and short once they are packed.
    max_rows = None if config.rollouts == "tree" and is_packed else config.per_device_train_batch_size
    return token_batches(sequences, config.max_tokens_per_pass, max_rows)


def token_kl(logprobs: Tensor, reference_logprobs: Tensor, is_response: Tensor, estimator: str) -> Tensor:
    """Each sampled token's estimate of KL(policy || reference). [B, T] -> [B, T]."""
    log_ratio = (reference_logprobs - logprobs).where(is_response, 0)
    return -log_ratio if estimator == "k1" else log_ratio.expm1() - log_ratio


def truncated_importance_weights(logprobs: Tensor, sampler_logprobs: Tensor, is_response: Tensor, cap: float) -> Tensor:
    """Each token's probability under the policy over that under the sampler, but at most `cap`. [B, T] -> [B, T].

    This is truncated importance sampling, as TRL's `token_truncate`. Padding gets 1.
    """
    return (logprobs - sampler_logprobs).exp().clamp(max=cap).where(is_response, 1)
