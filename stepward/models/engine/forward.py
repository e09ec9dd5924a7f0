"""One forward pass over sequences of unequal length: packed where the model allows it, else padded."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import compress
from typing import Any

import torch
from peft import PeftModel
from torch import Tensor, nn
from transformers import PreTrainedModel

from stepward.models.engine import attention
from stepward.models.engine.longrope import frequencies_per_token, longrope_threshold
from stepward.models.engine.packing import Packing, Tokens, as_indices, padded
from stepward.models.engine.prefix_cache import without_cached

logger = logging.getLogger(__name__)


def without_wrapper(model: PreTrainedModel | PeftModel) -> PreTrainedModel:
    """The transformers model inside PEFT's wrapper. The adapter's layers are part of it."""
    return model.get_base_model() if isinstance(model, PeftModel) else model


def backbone_of(model: PreTrainedModel) -> PreTrainedModel:
    """The model without its output layer. That is its `base_model`, except where this is the whole, as in Llama 4."""
    if model.base_model is model and model.get_output_embeddings() is not None:
        return next(child for child in model.children() if isinstance(child, PreTrainedModel))
    return model.base_model


def enable_packing(model: PreTrainedModel) -> bool:
    """Switch a model to packed attention if a trial shows that its outputs stay the same; else say why not."""
    if not attention.is_installed(model) and not getattr(model, "_packing_refused", False):
        original, was_training = model.config._attn_implementation, model.training
        try:
            _try_packing(model.eval())
        except Exception as reason:  # a model that is not made for this can fail in any way
            model.set_attn_implementation(original)
            model._packing_refused = True
            logger.warning(
                "%s cannot take the fast path (%s). It falls back to `generate` and to padded batches.",
                type(model).__name__,
                reason,
            )
        model.train(was_training)
    return attention.is_installed(model)


def forward_batch(
    model: PreTrainedModel,
    sequences: Sequence[Tokens],
    wanted: Sequence[Sequence[int]],
    wrapped: nn.Module | None = None,
) -> tuple[Any, Tensor]:
    """The model's output, and where the `wanted` positions of each sequence are once it is flattened.

    `wrapped` is the model inside a trainer's wrappers, and is called in its place.
    """
    threshold = longrope_threshold(model)
    is_long = [threshold is not None and len(sequence) > threshold for sequence in sequences]
    if attention.is_installed(model):
        packing = Packing(sequences, model.device, kinds=is_long)
        index = [path[at] for path, places in zip(packing.paths, wanted, strict=True) for at in places]
        layout, index = without_cached(model, packing, sequences, index)
        inputs = attention.model_inputs(layout)
    else:
        # Padding on the right needs no mask in a causal model, and moves no position.
        inputs = {"input_ids": padded(sequences, model.device), "use_cache": False}
        width = inputs["input_ids"].shape[1]
        index = [row * width + at for row, places in enumerate(wanted) for at in places]

    frequencies: AbstractContextManager[None] = nullcontext()
    if threshold is not None and len(set(is_long)) > 1:
        marks = torch.tensor(is_long, device=model.device)[:, None]
        if attention.is_installed(model):  # the long sequences come last in the row
            first = min(path[0] for path in compress(packing.paths, is_long))
            marks = torch.arange(len(packing.tokens), device=model.device)[None] >= first
        frequencies = frequencies_per_token(model, threshold, marks)
    with frequencies:
        return (model if wrapped is None else wrapped)(**inputs), as_indices(index, model.device)


def hidden_states(backbone: PreTrainedModel, sequences: Sequence[Tokens], wanted: Sequence[Sequence[int]]) -> Tensor:
    """The last hidden state at the wanted positions, one sequence after another. -> [N, D]."""
    output, index = forward_batch(backbone, sequences, wanted)
    return output.last_hidden_state.flatten(0, 1).index_select(0, index)


def next_token_logits(model: PreTrainedModel, hidden: Tensor) -> Tensor:
    """What a causal model does after its backbone, on chosen states only. [N, D] -> [N, V] in float32."""
    config, head = model.config.get_text_config(), model.get_output_embeddings()
    logits: Tensor = head(hidden.to(head.weight.dtype)).float()
    scale = (getattr(config, "logit_scale", None) or 1) / (getattr(config, "logits_scaling", None) or 1)
    if scale != 1:
        logits = logits * scale
    cap = getattr(config, "final_logit_softcapping", None)
    return cap * (logits / cap).tanh() if cap else logits


@torch.no_grad()
def has_plain_head(model: PreTrainedModel) -> bool:
    """Whether `next_token_logits` gives this model's own logits."""
    tokens = torch.tensor([trial_tokens(model, 3)], device=model.device)
    hidden = backbone_of(model)(tokens).last_hidden_state[0]
    return agree(next_token_logits(model, hidden), model(tokens).logits[0], model.dtype)


class _Trial(Packing):
    """A packing that notes what each layer asks of it."""

    windows: tuple[int | None, ...] = ()

    def attend(self, query: Tensor, key: Tensor, value: Tensor, scale: float, window: int | None) -> Tensor:
        self.windows += (window,)
        return super().attend(query, key, value, scale, window)


@torch.no_grad()
def _try_packing(model: PreTrainedModel) -> None:
    if not model.is_backend_compatible():
        raise NotImplementedError("its attention cannot be replaced")
    config, backbone = model.config.get_text_config(), backbone_of(model)
    # A short trial cannot show a window, so the config must agree with what the layers pass on.
    usual = "sliding_attention" if getattr(config, "sliding_window", None) else "full_attention"
    kinds = list(getattr(config, "layer_types", None) or [usual] * config.num_hidden_layers)
    tokens = trial_tokens(model, 8)
    trial = _Trial([tokens[:6], tokens[:2] + tokens[6:]], model.device)
    expected = backbone(trial.tokens[trial.paths[1]][None]).last_hidden_state[0]
    attention.install(model)
    found = backbone(**attention.model_inputs(trial)).last_hidden_state[0, trial.paths[1]]
    if kinds != ["sliding_attention" if window else "full_attention" for window in trial.windows]:
        raise NotImplementedError("it has layers other than full or sliding attention")
    if not agree(found, expected, model.dtype):
        raise NotImplementedError("a packed batch changes its output")
    if model.get_output_embeddings() is not None and not has_plain_head(model):
        raise NotImplementedError("it changes its logits after the output layer")


def trial_tokens(model: PreTrainedModel, count: int) -> Tokens:
    """Ordinary tokens. The first ids are special ones, on which bfloat16 can round two right passes far apart."""
    start = len(model.get_input_embeddings().weight) // 8
    return tuple(range(start, start + count))


def agree(found: Tensor, expected: Tensor, dtype: torch.dtype) -> bool:
    tolerance = 1e-3 if dtype == torch.float32 else 0.1
    return bool((found.float() - expected.float()).norm() <= tolerance * expected.float().norm())
