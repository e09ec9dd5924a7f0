"""Merging an adapter into its base, so that the result is the model that was trained.

A young adapter moves a weight by less than half a step of bfloat16, and rounding to the nearest value would undo
most of it. So merged weights stay in float32, or are rounded stochastically, which keeps the update on average.
"""

import warnings
from pathlib import Path

import torch
from peft import PeftModel
from peft.tuners.tuners_utils import BaseTunerLayer
from safetensors import safe_open
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.utils import cached_file

from stepward.runtime.seeds import derive_seed


@torch.no_grad()
def merge_adapter(model: PeftModel, dtype: torch.dtype) -> PreTrainedModel:
    """The plain model in `dtype`. Only one layer at a time is held in float32."""
    embedding: Tensor = model.get_input_embeddings().weight
    for name, layer in model.named_modules():
        if isinstance(layer, BaseTunerLayer):
            base = layer.get_base_layer()
            if getattr(base, "weight", None) is embedding:  # the layer that it is tied to must not change
                base.weight = nn.Parameter(embedding.clone(), requires_grad=False)
            layer.float().merge()
            for weight in base.parameters():
                weight.data = rounded(weight.data, dtype, derive_seed(name))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "All adapters are already merged")
        plain = model.merge_and_unload()  # `unload` would drop the modules that were tuned whole, such as a new head
    for weight in plain.parameters():  # not the buffers: rotary frequencies stay in float32
        weight.data = weight.data.to(dtype)
    if (head := plain.get_output_embeddings()) is not None and head.weight is not plain.get_input_embeddings().weight:
        plain.config.tie_word_embeddings = plain.config.get_text_config().tie_word_embeddings = False
    plain.config.has_merged_adapter = True
    return plain


@torch.no_grad()
def restore_merged_adapter(model: PreTrainedModel, name: str, revision: str | None = None) -> PreTrainedModel:
    """Loading has rounded float32 weights to the nearest value. Round them again, from their files, one at a time."""
    if getattr(model.config, "has_merged_adapter", False) and model.dtype == torch.bfloat16:
        weights = dict(model.named_parameters())
        for path in Path(cached_file(name, "config.json", revision=revision)).parent.glob("model*.safetensors"):
            with safe_open(path, "pt") as saved:
                for key in weights.keys() & saved.keys():
                    if saved.get_slice(key).get_dtype() == "F32" and weights[key].dim() > 1:
                        weights[key].data = rounded(saved.get_tensor(key), weights[key].dtype, derive_seed(key))
    return model


def rounded(weight: Tensor, dtype: torch.dtype, seed: int) -> Tensor:
    """A float32 tensor in `dtype`. To bfloat16, each value goes up or down with odds that leave its mean unchanged."""
    if dtype != torch.bfloat16:
        return weight.to(dtype)
    generator = torch.Generator(weight.device).manual_seed(seed)
    bits = torch.randint(1 << 16, weight.shape, generator=generator, dtype=torch.int32, device=weight.device)
    return bits.add_(weight.view(torch.int32)).bitwise_and_(-1 << 16).view(torch.float32).to(dtype)
