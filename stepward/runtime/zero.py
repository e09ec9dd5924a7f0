"""DeepSpeed's ZeRO: how it is set up, and how sharded weights are made whole for a while.

A block of a ZeRO-3 model fetches its weights from all processes, so they must all call the same blocks in the same
order. Only training passes do so. All other work is on whole weights, where each process may do as much as it has.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import nn
from transformers.integrations.deepspeed import set_hf_deepspeed_config, unset_hf_deepspeed_config
from transformers.modeling_layers import GradientCheckpointingLayer

from stepward.runtime.devices import on_cpu


def uses_deepspeed() -> bool:
    return os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true"


def adapt_deepspeed(settings: dict[str, Any]) -> None:
    """Call it once a trainer has its DeepSpeed settings, and before the engine starts."""
    import deepspeed

    # Models load whole, and are sharded later. A generator has to fit whole in any case, to sample.
    unset_hf_deepspeed_config()
    # torch's fused AdamW runs on a CPU too, and needs no compiler.
    settings["zero_force_ds_cpu_optimizer"] = False
    warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)  # at every step
    if on_cpu():  # this extension is for inference, takes a minute to build, and leaves a lock if that is killed
        deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False


@contextmanager
def deepspeed_config_exposed(plugin: Any) -> Iterator[None]:
    """Within the block, libraries can tell that a model may be sharded. TRL's loss must, to gather the output layer."""
    if plugin is not None:
        set_hf_deepspeed_config(plugin.hf_ds_config)
    try:
        yield
    finally:
        unset_hf_deepspeed_config()


def fetch_whole_blocks(engine: Any) -> None:
    """Make a ZeRO-3 engine fetch a transformer block's weights at once, and not each linear layer's by itself.

    A pass then runs a fortieth of the hooks, and none inside a block. There, prefetching would change the operations
    between the forward pass and its recomputation, which selective checkpointing refuses.

    DeepSpeed's own setting for such leaves would also reduce their gradients together, when the gradient of the
    block's input arrives. Above a frozen embedding none does. So the leaves are declared after the engine has started.
    """
    from deepspeed.utils import set_z3_leaf_modules
    from trl.models.utils import add_hooks, remove_hooks

    remove_hooks(engine)
    set_z3_leaf_modules(engine.module, [GradientCheckpointingLayer], raise_if_not_found=False)
    add_hooks(engine)


def shard(model: nn.Module, offload: bool) -> None:
    """Leave each process its share of a frozen model's weights, which `gathered_parameters` brings together again."""
    from deepspeed import zero

    zero.Init(module=model, remote_device="cpu" if offload else None, mem_efficient_linear=False)


@contextmanager
def gathered_parameters(model: nn.Module, modify: bool = False) -> Iterator[None]:
    """Within the block a model, or the engine around it, is as if it were not sharded. Every process must enter.

    Changes to the weights last only with `modify`, and are those of the first process.
    """
    sharded = [weight for weight in model.parameters() if hasattr(weight, "ds_id")]
    if not sharded:
        yield
        return
    from deepspeed import zero

    # No `with`: leaving it waits for the other processes, and after an error in this one they would never come.
    gathered = zero.GatheredParameters(sharded, modifier_rank=0 if modify else None)
    gathered.__enter__()
    with _hooks_lifted(model):
        yield
    gathered.__exit__(None, None, None)


def held_share(model: nn.Module) -> float:
    """The share of a model's weights that this process holds now."""
    weights: list[Any] = list(model.parameters())
    held = sum(weight.numel() or weight.ds_tensor.numel() for weight in weights)
    return float(held / sum(getattr(weight, "ds_numel", weight.numel()) for weight in weights))


@contextmanager
def _hooks_lifted(engine: Any) -> Iterator[None]:
    """The same hooks come back. New ones would discard the trace of a pass, by which DeepSpeed prefetches."""
    fetcher = getattr(getattr(engine, "optimizer", None), "parameter_offload", None)
    handles = [fetcher.fwd_pre_hook, *fetcher.forward_hooks, *fetcher.backward_hooks] if fetcher else []
    places = [(handle.hooks_dict_ref(), handle.id) for handle in sorted(handles, key=lambda handle: handle.id)]
    lifted = [(hooks, key, hooks.pop(key)) for hooks, key in places if hooks and key in hooks]
    yield
    for hooks, key, hook in lifted:
        hooks[key] = hook
