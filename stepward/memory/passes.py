"""The activation memory of one pass, counted for layers with a gated MLP, as in Llama and Qwen.

`size` is the bytes of a number in the compute dtype, and `stream` those of the residual stream, which has the
precision of the weights. Norms compute in float32.
"""

from typing import Literal

from stepward.memory.shapes import Shape

Kept = Literal["all", "matmuls", "inputs"]  # the three ways of rl/learning/activations.py
MASKED_LENGTH = 256  # stepward/models/engine/packing.py gives a longer response no attention mask


def inference_bytes(shape: Shape, tokens: int, length: int, size: int) -> int:
    """Without gradients, one layer at a time. `length` is that of the longest sequence."""
    feed_forward = (
        4 * shape.intermediate_size * size
    )  # both matmuls, the activation function and what they give together
    mask = shape.queries // shape.keys * length * size if length <= MASKED_LENGTH else 0
    return tokens * (feed_forward + 4 * shape.hidden_size * 4 + mask)


def training_bytes(shape: Shape, tokens: int, size: int, stream: int, kept: Kept) -> int:
    """Early in the backward pass: the last layer has all activations and gradients, the others what is `kept`."""
    full, inputs = _full_layer(shape, size, stream), shape.hidden_size * stream
    matmuls = (shape.queries + 2 * shape.keys + 2 * shape.intermediate_size + 2 * shape.hidden_size) * size
    another = {"all": full, "matmuls": inputs + matmuls, "inputs": inputs}[kept]
    return tokens * (full + 3 * shape.intermediate_size * size + (shape.layers - 1) * another)


def logits_bytes(shape: Shape, rows: int) -> int:
    """In float32, four times: as they come, at the temperature, as probabilities, and summed or as gradients."""
    return 4 * rows * shape.vocab_size * 4


def kv_cache_bytes(shape: Shape, tokens: int, size: int) -> int:
    return tokens * shape.layers * 2 * shape.keys * size


def _full_layer(shape: Shape, size: int, stream: int) -> int:
    norms = 2 * shape.hidden_size * (4 if shape.adapter else 4 + stream)  # a tuned norm also keeps what it scales
    # Where a matmul's input is cast for it, each has a copy of its own. Else queries, keys and values share one.
    is_cast = size == 2 and (stream == 4 or shape.adapter > 0)
    inputs = ((5 if is_cast else 2) * shape.hidden_size + shape.queries + shape.intermediate_size) * size
    attention = 2 * (shape.queries + shape.keys) * size
    return norms + inputs + attention + 3 * shape.intermediate_size * size
