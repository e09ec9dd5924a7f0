"""The backbone of Llama and its close relatives, for sampling, in nine calls a layer.

Queries, keys and values take one matmul, and so do the gate and the up projection. What lies between the matmuls is
done by `kernels` on a CPU, where the residual stream stays in float32, and by `gpu_ops` on a GPU. Any other model
samples through its own modules.
"""

from collections.abc import Callable, Iterator
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from stepward.models.engine import gpu_ops, kernels
from stepward.models.engine.attention import Layout, model_inputs
from stepward.models.engine.forward import agree, trial_tokens
from stepward.models.engine.packing import Packing
from stepward.models.engine.weights import has_room, is_plain_linear, joined_linear
from stepward.runtime.devices import autocast

_BACKBONES = ("LlamaModel", "MistralModel", "Qwen2Model", "Qwen3Model", "SmolLM3Model")


def fused_backbone(backbone: PreTrainedModel, dtype: torch.dtype, rows: int) -> "FusedBackbone | None":
    """A fused copy of the weights as they are now, or None if it might not compute what the model does."""
    if not (gpu_ops.is_gpu(backbone.device) or kernels.has_kernels(backbone.device, dtype)) or not _is_plain(backbone):
        return None
    if vars(backbone).get("_passed_fusing") is False or not has_room(list(_linears(backbone)), dtype):
        return None
    fused = FusedBackbone(backbone, dtype, rows)
    if "_passed_fusing" not in vars(backbone):  # another release of transformers, or a patch, may have changed a layer
        trial = Packing([trial_tokens(backbone, 6)], backbone.device)
        backbone._passed_fusing = agree(fused(trial), backbone(**model_inputs(trial)).last_hidden_state[0], dtype)
    return fused if backbone._passed_fusing else None


class FusedBackbone:
    def __init__(self, backbone: PreTrainedModel, dtype: torch.dtype, rows: int) -> None:
        ops, stream_dtype = (gpu_ops, dtype) if gpu_ops.is_gpu(backbone.device) else (kernels, torch.float32)
        self._backbone, self._ops, self._stream_dtype = backbone, ops, stream_dtype
        layers = backbone.layers[: backbone.config.num_hidden_layers]
        self._layers = [_Layer(layer, ops, dtype, stream_dtype, rows) for layer in layers]
        self._norm = _fused_norm(backbone.norm, ops, dtype, stream_dtype)

    def __call__(self, layout: Layout) -> Tensor:
        """The last hidden states. -> [N, D]."""
        stream = self._backbone.embed_tokens(layout.tokens).to(self._stream_dtype, copy=True)
        cos, sin = (part[0].contiguous() for part in self._backbone.rotary_emb(stream, layout.positions[None]))
        change = None
        with autocast(stream.device, torch.float32):  # or it would widen the norms
            for layer in self._layers:
                change = layer.output(stream, layer.attention(layer.first_norm(stream, change), cos, sin, layout))
                gate, up = layer.gate_and_up(layer.second_norm(stream, change)).chunk(2, 1)
                change = layer.down(stream, self._ops.swiglu(gate, up))
            return self._norm(stream, change)


def _fused_norm(norm: Any, ops: ModuleType, dtype: torch.dtype, stream_dtype: torch.dtype) -> Callable[..., Tensor]:
    weight = norm.weight.to(stream_dtype).contiguous()
    return partial(ops.add_and_norm, weight=weight, epsilon=norm.variance_epsilon, dtype=dtype)


def _residual_linear(layer: Any, dtype: torch.dtype, rows: int) -> Callable[[Tensor, Tensor], Tensor | None]:
    """A function of the residual stream and the layer's inputs, which returns what is yet to be added to the stream."""
    if gpu_ops.is_gpu(layer.weight.device) and type(layer) is nn.Linear and layer.bias is None:
        return partial(gpu_ops.add_product, weight=layer.weight.to(dtype))
    linear = joined_linear([layer], dtype, rows)
    return lambda _, inputs: linear(inputs)


class _Layer:
    def __init__(self, layer: Any, ops: ModuleType, dtype: torch.dtype, stream_dtype: torch.dtype, rows: int) -> None:
        attention, mlp, config = layer.self_attn, layer.mlp, layer.self_attn.config
        self.first_norm = _fused_norm(layer.input_layernorm, ops, dtype, stream_dtype)
        self.second_norm = _fused_norm(layer.post_attention_layernorm, ops, dtype, stream_dtype)
        self._qkv = joined_linear([attention.q_proj, attention.k_proj, attention.v_proj], dtype, rows)
        self.output = _residual_linear(attention.o_proj, dtype, rows)
        self.gate_and_up = joined_linear([mlp.gate_proj, mlp.up_proj], dtype, rows)
        self.down = _residual_linear(mlp.down_proj, dtype, rows)

        self._key_heads = attention.k_proj.out_features // attention.head_dim
        self._heads = attention.q_proj.out_features // attention.head_dim
        self._width, self._scale, self._epsilon = attention.head_dim, attention.scaling, config.rms_norm_eps
        self._window = getattr(attention, "sliding_window", getattr(config, "sliding_window", None))
        self._rotate = ops.rotate if getattr(attention, "use_rope", True) else None  # some of SmolLM3's have none
        self._head_norms = None
        if hasattr(attention, "q_norm"):  # Qwen3
            norms = [attention.q_norm.weight] * self._heads + [attention.k_norm.weight] * self._key_heads
            self._head_norms = torch.stack(norms).to(stream_dtype)

    def attention(self, hidden: Tensor, cos: Tensor, sin: Tensor, layout: Layout) -> Tensor:
        rows, heads, key_heads = hidden.shape[0], self._heads, self._key_heads
        states = self._qkv(hidden).view(rows, -1, self._width)
        value = states[:, heads + key_heads :]
        if self._rotate is not None:
            states = self._rotate(states, heads + key_heads, cos, sin, self._head_norms, self._epsilon)
        query, key = states[:, :heads], states[:, heads : heads + key_heads]
        output = layout.attend(query.view(rows, key_heads, -1, self._width), key, value, self._scale, self._window)
        return output.reshape(rows, -1)


def _is_plain(backbone: PreTrainedModel) -> bool:
    if type(backbone).__name__ not in _BACKBONES or backbone.config.hidden_act != "silu":
        return False
    inner = [*backbone.layers.modules(), backbone.norm]
    if any(module._forward_hooks or module._forward_pre_hooks for module in inner):  # they would not be called
        return False
    norms = [module for name, module in backbone.named_modules() if name.endswith("norm")]
    return all(map(is_plain_linear, _linears(backbone))) and all(type(n) is type(backbone.norm) for n in norms)


def _linears(backbone: PreTrainedModel) -> Iterator[nn.Module]:
    return (module for name, module in backbone.layers.named_modules() if name.endswith("_proj"))
