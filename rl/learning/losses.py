"""PPO's two clipped losses (Schulman et al. 2017, arXiv:1707.06347), and GRPO's KL term.

The loss of a forward pass is a sum over its tokens. The caller divides by `loss_denominator` of the whole minibatch,
so that the way it is cut into forward passes changes nothing.
"""

from torch import Tensor

from rl.learning.experience import Experience, token_kl
from rl.masked import unflatten
from stepward.config import PPOConfig

LossSums = dict[str, Tensor]  # of one forward pass, for the curves


def policy_loss(
    logprobs: Tensor, old_logprobs: Tensor, advantages: Tensor, is_response: Tensor, low: float, high: float
) -> tuple[Tensor, Tensor]:
    """Each token's loss, and whether the clip to [1 - low, 1 + high] cuts off its gradient. All are [B, T]."""
    ratio = (logprobs - old_logprobs).where(is_response, 0).exp()
    advantages = advantages.where(is_response, 0)
    plain, clipped = -advantages * ratio, -advantages * ratio.clamp(1 - low, 1 + high)
    return plain.maximum(clipped), clipped > plain


def value_loss(
    values: Tensor, old_values: Tensor, returns: Tensor, is_response: Tensor, cliprange: float
) -> tuple[Tensor, Tensor]:
    """Half of each token's squared error, and whether it is clipped. All are [B, T]."""
    values, old_values, returns = (x.where(is_response, 0) for x in (values, old_values, returns))
    plain = (values - returns).square()
    clipped = (values.clamp(old_values - cliprange, old_values + cliprange) - returns).square()
    return plain.maximum(clipped) / 2, clipped > plain


def kl_loss(logprobs: Tensor, old_logprobs: Tensor, reference_logprobs: Tensor, is_response: Tensor) -> Tensor:
    """The k3 estimate times the ratio, as TRL has it, which makes its gradient that of the KL. All are [B, T]."""
    ratio = (logprobs - old_logprobs).where(is_response, 0).exp()
    return token_kl(logprobs, reference_logprobs, is_response, "k3") * ratio


def loss_denominator(is_response: Tensor, loss_type: str, response_length: int) -> Tensor:
    """What the summed loss of these responses is divided by. [B, T] -> []."""
    responses = is_response.any(1).sum()
    return {"dapo": is_response.sum(), "grpo": responses, "dr_grpo": responses * response_length}[loss_type]


def ppo_loss(
    logprobs: Tensor | None, values: Tensor, batch: Experience, config: PPOConfig, kl_coef: float
) -> tuple[Tensor, LossSums]:
    """The summed loss of one forward pass, and sums to log. logprobs, values: [N], the real tokens in order.

    Without log-probs, as in the critic's warm-up, the policy counts as unchanged and gets no gradient.
    """
    mask, clip = batch.is_response, (config.cliprange, config.upper_clip)
    logprobs = batch.logprobs if logprobs is None else unflatten(logprobs.cpu(), mask)
    loss, is_clipped = policy_loss(logprobs, batch.logprobs, batch.advantages, mask, *clip)
    loss = loss * batch.importance_weights
    logged = {
        "tokens": mask,
        "policy/loss": loss,
        "policy/clip_fraction": is_clipped,
        "policy/ratio": (logprobs - batch.logprobs)[mask].exp(),
    }
    if config.has_critic:
        logged["value/loss"], logged["value/clip_fraction"] = value_loss(
            unflatten(values.cpu(), mask), batch.values, batch.returns, mask, config.cliprange_value
        )
        loss = loss + config.vf_coef * logged["value/loss"]
    if config.has_kl_in_loss and kl_coef:
        loss = loss + kl_coef * kl_loss(logprobs, batch.logprobs, batch.reference_logprobs, mask)
    if config.loss_type == "grpo":
        loss = loss / mask.sum(1, keepdim=True)
    return loss.sum(), {name: per_token.detach().sum() for name, per_token in logged.items()}
