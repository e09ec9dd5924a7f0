"""On-policy distillation (Agarwal et al. 2023, arXiv:2306.13649): a teacher scores each token that the policy sampled.

A token earns its log-probability under the teacher less that under the policy. It is credited with its own reward
alone, and not with those of the later tokens, which would add much noise.
"""

import logging
from collections.abc import Sequence

import torch
from torch import Tensor
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from rl.learning.actor_critic import prepare_policy
from stepward.config import FormatConfig
from stepward.errors import InputError
from stepward.generation.generator import require_room_for_longest
from stepward.models.loading import context_length, load_architecture, load_model, load_tokenizer
from stepward.records import Problem
from stepward.runtime.devices import distributed_state

logger = logging.getLogger(__name__)

KEY = "teacher.model_name_or_path"


def log_ratios(teacher_logprobs: Tensor, logprobs: Tensor, is_response: Tensor) -> Tensor:
    """Their mean estimates -KL(policy || teacher). All are [B, T]."""
    return (teacher_logprobs - logprobs).where(is_response, 0)


def load_teacher(name: str, revision: str | None, dtype: torch.dtype) -> PreTrainedModel:
    model = load_model(name, dtype, revision).requires_grad_(False).eval()
    return prepare_policy(model.to(distributed_state().device))


def require_fitting_teacher(
    name: str,
    revision: str | None,
    tokenizer: PreTrainedTokenizerBase,
    policy: PreTrainedConfig,
    problems: Sequence[Problem],
    prompt_format: FormatConfig,
    response_length: int,
) -> None:
    """Refuse a teacher that cannot read every episode of the policy. `tokenizer` is the policy's."""
    teacher_tokenizer, teacher = load_tokenizer(name, revision, KEY), load_architecture(name, revision)
    _require_same_vocabulary(name, teacher_tokenizer, teacher, tokenizer, policy)
    context = context_length(teacher)
    require_room_for_longest(problems, tokenizer, prompt_format, response_length, context, "the teacher")


def _require_same_vocabulary(
    name: str,
    teacher_tokenizer: PreTrainedTokenizerBase,
    teacher: PreTrainedConfig,
    tokenizer: PreTrainedTokenizerBase,
    policy: PreTrainedConfig,
) -> None:
    """The teacher reads the policy's token ids. It may have more of them, as the larger models of a family do."""
    theirs = teacher_tokenizer.get_vocab()
    size, needed = (config.get_text_config().vocab_size for config in (teacher, policy))
    differing = sum(theirs.get(token) != number for token, number in tokenizer.get_vocab().items())
    if differing or size < needed:
        found = f"{differing} of the policy's tokens differ" if differing else f"it has {size} token ids, not {needed}"
        raise InputError(
            f"The teacher {name} has another vocabulary than the policy: {found}. Set {KEY} to a model of the "
            "policy's family, or reward.teacher_weight to 0."
        )
    if teacher_tokenizer.eos_token != tokenizer.eos_token:
        message = "The teacher ends a response with %s and the policy with %s, so the policy may learn not to stop."
        logger.warning(message, teacher_tokenizer.eos_token, tokenizer.eos_token)
