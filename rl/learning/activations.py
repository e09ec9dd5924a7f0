"""Which activations a training pass keeps for its backward pass.

A block must run the same operations when it is recomputed, so `fetch_whole_blocks` keeps ZeRO-3's out of it.
"""

from functools import partial
from typing import Any

import torch
from torch.utils.checkpoint import CheckpointPolicy, create_selective_checkpoint_contexts
from transformers import PreTrainedModel

_WIDE = 256  # in a narrower model or matmul there is too little to save for the bookkeeping to pay


def limit_activations(backbone: PreTrainedModel, recompute_all: bool) -> None:
    """Keep only the results of large matmuls, or with `recompute_all` only each layer's input.

    Norms, activation functions and attention hold over half of a layer's activations, and take little of its time.
    """
    options: dict[str, Any] = {"use_reentrant": False}
    if not recompute_all:
        if not backbone.supports_gradient_checkpointing or backbone.get_input_embeddings().weight.shape[1] < _WIDE:
            return
        options["context_fn"] = partial(create_selective_checkpoint_contexts, _keep_large_matmuls)
    backbone.activation_checkpointing_enable(options)


def _keep_large_matmuls(_: Any, operation: Any, *operands: Any, **__: Any) -> CheckpointPolicy:
    is_matmul = operation in (torch.ops.aten.mm.default, torch.ops.aten.addmm.default)
    is_large = is_matmul and len(operands[-1]) >= _WIDE
    return CheckpointPolicy.MUST_SAVE if is_large else CheckpointPolicy.PREFER_RECOMPUTE
