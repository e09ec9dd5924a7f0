"""The policy with its value head, and the passes that give log-probs and values of response tokens."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from peft import PeftModel
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import PreTrainedModel
from trl.trainer.utils import disable_dropout_in_model, selective_log_softmax

from rl.learning.activations import limit_activations
from stepward.config import PPOConfig
from stepward.errors import InputError
from stepward.models.engine.forward import (
    backbone_of,
    enable_packing,
    has_plain_head,
    hidden_states,
    next_token_logits,
    without_wrapper,
)
from stepward.models.engine.fused_modules import fuse_modules
from stepward.models.engine.matmuls import upcast_matmuls
from stepward.models.engine.packing import Tokens, as_indices
from stepward.runtime.devices import autocast, on_cpu

_LOGITS_PER_CHUNK = 1 << 23 if on_cpu() else 1 << 26  # a GPU needs larger matmuls to be busy


@dataclass(frozen=True)
class Episode:
    prompt: Tokens
    response: Tokens

    @property
    def inputs(self) -> Tokens:
        """The last token predicts nothing, so the model need not read it."""
        return self.prompt + self.response[:-1]

    @property
    def logit_positions(self) -> range:
        """The positions whose outputs choose the response's tokens: each is one before its token."""
        return range(len(self.prompt) - 1, len(self.prompt) + len(self.response) - 1)


class _ValueHead(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        """In full precision, whatever that of the weights: advantages are small differences between values."""
        with torch.autocast(input.device.type, enabled=False):
            return nn.functional.linear(input.float(), self.weight.float(), self.bias.float())


class Critic(nn.Module):
    """A value head, on the policy's hidden states or on a backbone of its own."""

    def __init__(self, width: int, backbone: PreTrainedModel | None) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = _ValueHead(width, 1)
        nn.init.zeros_(self.head.weight)  # a random head would put noise into the first advantages
        nn.init.zeros_(self.head.bias)

    def forward(self, hidden: Tensor) -> Tensor:
        """[N, D] -> [N]."""
        return self.head(hidden)[:, 0]


class ActorCritic(nn.Module):
    """`chunks` fixes how often a pass calls the output layer. Under ZeRO-3 that must be equal in all processes."""

    chunks: int | None = None

    def __init__(
        self, policy: PreTrainedModel | PeftModel, temperature: float, dtype: torch.dtype, config: PPOConfig
    ) -> None:
        super().__init__()
        self.policy, self.temperature, self.compute_dtype = policy, temperature, dtype
        network = prepare_policy(policy)
        self.is_packed = enable_packing(network)
        backbone = copy.deepcopy(backbone_of(network)) if config.separate_critic else None
        self.critic = Critic(network.get_output_embeddings().weight.shape[1], backbone).to(network.device)
        if not config.has_critic:  # the head stays at 0
            self.critic.requires_grad_(False)
        if not config.keep_activations:
            for tuned in filter(None, [backbone_of(network), backbone]):
                limit_activations(tuned, config.gradient_checkpointing)

    def forward(self, episodes: Sequence[Episode], critic_only: bool = False) -> tuple[Tensor | None, Tensor]:
        """Log-probs and values of the response tokens, one episode after another. -> [N], [N].

        With `critic_only` there are no log-probs, and no gradient reaches the policy.
        """
        network, logprobs = without_wrapper(self.policy), None
        with autocast(network.device, self.compute_dtype), upcast_matmuls(self.compute_dtype):
            if not critic_only:
                hidden = _response_states(backbone_of(network), episodes)
                logprobs = _logprobs(network, hidden, episodes, self.temperature, self.chunks)
            if self.critic.backbone is not None:
                hidden = _response_states(self.critic.backbone, episodes)
            elif critic_only:
                with torch.no_grad():
                    hidden = _response_states(backbone_of(network), episodes)
        return logprobs, self.critic(hidden)


def prepare_policy(policy: PreTrainedModel | PeftModel) -> PreTrainedModel:
    """Switch packing on and dropout off: with dropout, the ratio would differ from 1 before any update."""
    network = without_wrapper(policy)
    fuse_modules(policy)
    disable_dropout_in_model(policy)
    for module in policy.modules():  # attention layers keep their dropout as a plain number
        vars(module).update({k: 0.0 for k, v in vars(module).items() if "dropout" in k and isinstance(v, float)})
    if not enable_packing(network) and not has_plain_head(network):
        raise InputError(
            f"{type(network).__name__} changes its logits after the output layer in a way that PPO's "
            "chunked log-probs do not follow. Choose another model.model_name_or_path."
        )
    return network


def response_logprobs(
    policy: PreTrainedModel | PeftModel, episodes: Sequence[Episode], temperature: float, dtype: torch.dtype
) -> Tensor:
    """Log-probs of the response tokens under any causal model, one episode after another. -> [N]."""
    network = without_wrapper(policy)
    with autocast(network.device, dtype), upcast_matmuls(dtype):
        return _logprobs(network, _response_states(backbone_of(network), episodes), episodes, temperature)


def _response_states(backbone: PreTrainedModel, episodes: Sequence[Episode]) -> Tensor:
    return hidden_states(backbone, [e.inputs for e in episodes], [e.logit_positions for e in episodes])


def logit_chunks(network: PreTrainedModel, tokens: int) -> int:
    rows = max(1, _LOGITS_PER_CHUNK // network.config.get_text_config().vocab_size)
    return math.ceil(tokens / rows)


def _logprobs(
    network: PreTrainedModel, hidden: Tensor, episodes: Sequence[Episode], temperature: float, chunks: int | None = None
) -> Tensor:
    """Logits exist for one chunk at a time: the backward pass computes them again."""

    def of_chunk(states: Tensor, tokens: Tensor) -> Tensor:
        return selective_log_softmax(next_token_logits(network, states)[None], tokens[None], temperature)[0]

    tokens = as_indices([token for episode in episodes for token in episode.response], hidden.device)
    chunks = chunks or logit_chunks(network, len(tokens))
    if chunks == 1:
        return of_chunk(hidden, tokens)
    pairs = zip(hidden.tensor_split(chunks), tokens.tensor_split(chunks), strict=True)
    return torch.cat([checkpoint(of_chunk, *pair, use_reentrant=False) for pair in pairs])
