"""Statistics over the real tokens of padded rows. A mask is True for real data; padding may hold anything."""

from collections.abc import Callable

from torch import Tensor, finfo

AllReduce = Callable[[Tensor], Tensor]  # sums a tensor over the processes of a launch


def no_reduce(value: Tensor) -> Tensor:
    return value


def masked_mean(values: Tensor, mask: Tensor, all_reduce: AllReduce = no_reduce) -> Tensor:
    """[B, T] -> []; 0 where nothing is real."""
    return all_reduce(values.where(mask, 0).sum()) / all_reduce(mask.sum()).clamp(min=1)


def masked_variance(values: Tensor, mask: Tensor, all_reduce: AllReduce = no_reduce) -> Tensor:
    """The unbiased variance. [B, T] -> []; 0 for fewer than two values."""
    deviations = (values - masked_mean(values, mask, all_reduce)).where(mask, 0)
    return all_reduce(deviations.square().sum()) / (all_reduce(mask.sum()) - 1).clamp(min=1)


def without_rounding(differences: Tensor, values: Tensor) -> Tensor:
    """The differences of values from a mean, with 0 for those that only rounding made.

    Adam takes a full step along a gradient of any size, so equal rewards must leave no residue at all.
    """
    return differences.where(~(differences.abs() <= 4 * finfo(values.dtype).eps * values.abs()), 0)


def whiten(values: Tensor, mask: Tensor, all_reduce: AllReduce = no_reduce) -> Tensor:
    """Mean 0 and variance 1 over the real tokens, and 0 in the padding. [B, T] -> [B, T]."""
    centred = without_rounding(values - masked_mean(values, mask, all_reduce), values)
    return (centred * (masked_variance(values, mask, all_reduce) + 1e-8).rsqrt()).where(mask, 0)


def explained_variance(values: Tensor, returns: Tensor, mask: Tensor, all_reduce: AllReduce = no_reduce) -> Tensor:
    """1 for a perfect critic, and 0 for one that is no better than a constant. [B, T] -> []."""
    variance = masked_variance(returns, mask, all_reduce)
    return (1 - masked_variance(returns - values, mask, all_reduce) / variance).where(variance > 0, 0)


def unflatten(values: Tensor, mask: Tensor) -> Tensor:
    """Real tokens, row after row, as padded rows. [N], [B, T] -> [B, T]."""
    return values.new_zeros(mask.shape).masked_scatter(mask, values)
