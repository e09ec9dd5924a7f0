"""The sizes of a model that decide its memory.

They are counted on a model that has no weights. That takes seconds of imports, so Llama and its close relatives are
counted from their config.json.
"""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from stepward.config import ModelSettings, ScratchConfig

if TYPE_CHECKING:
    from transformers import PreTrainedModel

_LIKE_LLAMA = ("llama", "mistral", "qwen2", "qwen3", "smollm3")
_SCRATCH: dict[str, Any] = {"model_type": "llama", "vocab_size": 101, "tie_word_embeddings": False}
_KNOWN: dict[str, "Shape"] = {}  # advice tries many settings on the same few models


@dataclass(frozen=True)
class Shape:
    weights: int  # without the adapter's
    adapter: int
    matrices: int  # weights of the layers' linear modules
    head: int  # weights of the output layer, unless they are the embedding's
    layers: int
    hidden_size: int
    intermediate_size: int
    queries: int  # width of all query heads together
    keys: int  # the same of the key heads
    vocab_size: int
    fits_bfloat16: bool = False  # exactly, as weights do that were published in it

    @classmethod
    def of(cls, model: "PreTrainedModel") -> Self:
        config, weights = model.config.get_text_config(), dict(model.named_parameters())
        adapter = sum(weight.numel() for name, weight in weights.items() if ".lora_" in name)
        embedding, head = model.get_input_embeddings().weight, model.get_output_embeddings().weight
        inside = [w for name, w in weights.items() if ".lora_" not in name and w is not embedding and w is not head]
        width, heads = config.hidden_size, config.num_attention_heads
        head_width = getattr(config, "head_dim", None) or width // heads
        return cls(
            weights=sum(weight.numel() for weight in weights.values()) - adapter,
            adapter=adapter,
            matrices=sum(weight.numel() for weight in inside if weight.dim() > 1),
            head=0 if head is embedding else head.numel(),
            layers=config.num_hidden_layers,
            hidden_size=width,
            intermediate_size=getattr(config, "intermediate_size", None) or 4 * width,
            queries=heads * head_width,
            keys=(getattr(config, "num_key_value_heads", None) or heads) * head_width,
            vocab_size=len(head),
            fits_bfloat16=str(embedding.dtype) == "torch.bfloat16",
        )

    @classmethod
    def of_llama(cls, config: dict[str, Any], settings: ModelSettings) -> Self:
        """With an adapter on all linear layers, if any. Biases are too few to count."""
        layers, width, inner = config["num_hidden_layers"], config["hidden_size"], config["intermediate_size"]
        heads, vocab_size = config["num_attention_heads"], config["vocab_size"]
        head_width = config.get("head_dim") or width // heads
        queries, keys = heads * head_width, (config.get("num_key_value_heads") or heads) * head_width
        sides = [queries, keys, keys, queries, inner, inner, inner]  # each matrix of a layer is `width` by one of these
        adapted_layers = layers - settings.lora_frozen_blocks if settings.use_peft else 0
        head = 0 if config["tie_word_embeddings"] else vocab_size * width
        return cls(
            weights=(vocab_size + layers * (sum(sides) + 2) + 1) * width + head,
            adapter=adapted_layers * settings.lora_r * sum(width + side for side in sides),
            matrices=layers * width * sum(sides),
            head=head,
            layers=layers,
            hidden_size=width,
            intermediate_size=inner,
            queries=queries,
            keys=keys,
            vocab_size=vocab_size,
            fits_bfloat16=config.get("dtype", config.get("torch_dtype")) == "bfloat16",
        )

    @property
    def output(self) -> int:
        """Weights of the output layer, be they its own or not."""
        return self.vocab_size * self.hidden_size

    @property
    def trainable(self) -> int:
        return self.adapter or self.weights

    @property
    def frozen(self) -> int:
        return self.weights if self.adapter else 0

    def backbone(self) -> Self:
        """Without an output layer of its own, as in a reward model or a critic."""
        return replace(self, weights=self.weights - self.head, head=0)

    def merged(self) -> Self:
        return replace(self, adapter=0)

    def tuned(self) -> Self:
        return replace(self, fits_bfloat16=False)


def shape_of(settings: ModelSettings, key: str, scratch: ScratchConfig) -> Shape:
    """The shape of the model that the setting `key` names, or else of the one that `scratch` describes."""
    if (known := repr((settings, scratch))) not in _KNOWN:
        _KNOWN[known] = _from_config_file(settings, scratch) or _from_empty_model(settings, key, scratch)
    return _KNOWN[known]


def _from_config_file(settings: ModelSettings, scratch: ScratchConfig) -> Shape | None:
    from huggingface_hub import hf_hub_download

    try:
        if (name := settings.model_name_or_path) is None:
            config = _SCRATCH | asdict(scratch)
        else:
            path = Path(name, "config.json")
            found = path if Path(name).is_dir() else hf_hub_download(name, path.name, revision=settings.model_revision)
            config = json.loads(Path(found).read_bytes())
        is_plain = not settings.lora_target_modules and settings.lora_frozen_blocks < config["num_hidden_layers"]
        return Shape.of_llama(config, settings) if is_plain and config["model_type"] in _LIKE_LLAMA else None
    except (OSError, ValueError, KeyError, TypeError):  # transformers then reads it, or says what is wrong
        return None


def _from_empty_model(settings: ModelSettings, key: str, scratch: ScratchConfig) -> Shape:
    from stepward.models.loading import empty_model

    return Shape.of(empty_model(settings, key, scratch))
