"""The work that both sides of every benchmark get, and how it is measured."""

import resource
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import torch

from stepward import Problem, load_config, read_problems
from stepward.config import FormatConfig
from stepward.runtime.devices import compute_dtype, distributed_state

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SAMPLES = 8
TEMPERATURE = 0.7
RESPONSE_LENGTH = 256
LONG_RESPONSE_LENGTH = 1536

PPO_EPISODES = 16  # in an update
PPO_UPDATES = 2  # the second one samples with the optimiser's state in memory
PPO_EPOCHS = 1
PPO_MICRO_BATCH = 2  # rows for TRL; ours gets as many tokens as these rows have
PPO_LEARNING_RATE = 3e-6
PPO_KL_COEF = 0.05

# vLLM stays on loopback. It runs in one process, or else it would set a core aside, and so compute with fewer than we.
VLLM_ENVIRONMENT = {
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_ENABLE_V1_MULTIPROCESSING": "0",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
}


@dataclass(frozen=True)
class Workload:
    data: Path  # a folder with GSM8K's train.jsonl and example_model_solutions.jsonl
    device: torch.device = field(default_factory=lambda: distributed_state().device)
    dtype: torch.dtype = field(default_factory=lambda: compute_dtype("auto"))
    prompt_format: FormatConfig = field(default_factory=lambda: load_config("small").format)

    def problems(self, count: int) -> list[Problem]:
        return read_problems(str(self.data / "train.jsonl"))[:count]

    def ppo_problems(self) -> list[Problem]:
        return self.problems(PPO_UPDATES * PPO_EPISODES // SAMPLES)


def brevity(response: str) -> float:
    """GRPO's reward. It costs nothing to compute, and differs within every group."""
    return -len(response) / 1000


@contextmanager
def timed(seconds: dict[str, float], name: str = "seconds") -> Iterator[None]:
    """Add the block's time to `seconds[name]`."""
    start = _now()
    yield
    seconds[name] = seconds.get(name, 0.0) + _now() - start


def peak_gib() -> float:
    """This process's peak: on a GPU what torch allocated there, and else its resident memory."""
    if torch.cuda.is_available():
        return torch.cuda.max_memory_allocated() / 2**30
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def _now() -> float:
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return time.perf_counter()
