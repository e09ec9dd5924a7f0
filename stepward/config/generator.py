"""Settings of the generator: its prompt, its model, its SFT and its sampling."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from stepward.config.models import ModelSettings, SupervisedConfig
from stepward.config.servers import address_clash
from stepward.config.values import Count, Positive, Probability, Range, Share, incidental, new_default


@dataclass
class Example:
    """A worked example in the prompt."""

    question: str
    solution: str


@dataclass
class FormatConfig:
    """How a question is put to the generator, and how its response is read."""

    system_prompt: str | None = None
    """The system message. Default: whatever the chat template supplies."""
    examples: list[Example] = field(default_factory=list)
    """Worked examples, each {question, solution}, shown as earlier turns."""
    chat_template_kwargs: dict[str, Any] = field(default_factory=dict)
    """Arguments for the chat template, such as {enable_thinking: false}."""
    step_separator: str = "\n"
    """The text between two steps. Two line breaks make each paragraph a step."""
    direct_start: str = "Answer:"
    """How a response is begun for the generator when it is to answer with no reasoning."""
    think: Literal["ignore", "steps"] = "ignore"
    """What a <think> block is: text that gets no step score, or steps like any others."""
    keep_blocks: bool = new_default(True, before=False)
    """Never end a step inside a display formula or a code block, and read a line of spaces as an empty line."""


@dataclass
class ScratchConfig:
    """The shape of a character-level Llama that starts from random weights."""

    hidden_size: Count = 96
    """Width of the model."""
    intermediate_size: Count = 128
    """Width of the feed-forward layers."""
    num_hidden_layers: Count = 4
    """Depth of the model."""
    num_attention_heads: Count = 6
    """Heads in a layer."""


@dataclass
class GeneratorConfig(ModelSettings):
    """The generator. Without a model_name_or_path it is built as `scratch` says, and needs SFT (`warmup`)."""

    scratch: ScratchConfig = field(default_factory=ScratchConfig)


@dataclass
class SamplingConfig:
    """Sampling outside PPO. A model's own generation config is ignored, but for its stop tokens."""

    temperature: Positive = 0.7
    """Sampling temperature."""
    top_p: Annotated[float, Range("above 0 and at most 1", math.ulp(0), 1)] = 1.0
    """Draw from the likeliest tokens that together have this probability."""
    top_k: Count | None = None
    """Draw from this many of the likeliest tokens."""
    response_length: Count = 256
    """Most tokens in a response."""
    batch_size: Count = 128
    """Most responses decoded at once in a process, if so many fit in memory. Changes speed, not the samples."""
    save_batches: Count = incidental(8)
    """Responses are saved after this many times batch_size in each process, and a stop loses no more."""
    backend: Literal["engine", "vllm"] = incidental("engine")
    """What samples, in PPO too: Stepward's own engine, or vLLM. Both draw from the same distribution."""
    vllm_gpu_memory_utilization: Share = incidental(0.3)
    """Share of each GPU, or on a CPU of main memory, that vLLM takes for its weights and its KV cache."""
    vllm_max_model_length: Count | None = incidental(None)
    """Most tokens in a prompt with its response. Default: the model's context, or as much of it as fits that share."""
    vllm_server_base_url: str | None = incidental(None)
    """The address of a `vllm serve` that takes new weights. Default: vLLM runs in each process, beside the trainer."""

    def clashes(self) -> Iterator[tuple[bool, str]]:
        yield (
            address_clash(self.vllm_server_base_url, "", "")[0],
            "sampling.vllm_server_base_url must be an address such as http://127.0.0.1:8000, with no user, password "
            "or query in it.",
        )
        yield (
            self.vllm_server_base_url is not None and self.backend != "vllm",
            'sampling.vllm_server_base_url is set, but sampling.backend is not "vllm". Set that, or remove the URL.',
        )


@dataclass
class WarmupConfig(SupervisedConfig):
    """Optional supervised fine-tuning (SFT) of the generator."""

    source: Literal["none", "worked", "own"] = "none"
    """What to imitate: nothing, the data's worked solutions, or the generator's own right solutions."""
    num_samples: Count = 4
    """With "own": solutions sampled for each problem."""
    direct_share: Probability = 0.0
    """With "worked": share of the problems that also teach an answer right after format.direct_start."""
    max_worked_steps: Count | None = None
    """With "worked": imitate only solutions of at most this many lines. The later stages still get all problems."""


@dataclass
class GenerateConfig:
    """The solutions that get labelled."""

    split: Literal["train", "all"] = "train"
    """With "all" the validation and test problems are solved too, and so are no longer held out."""
    num_problems: Count | None = None
    """Most training problems to solve. Default: all."""
    num_samples: Count = 8
    """Solutions for each problem."""
