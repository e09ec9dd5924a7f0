"""Runs several commands in one launch, which saves starting the processes for each."""

import itertools
import json
import os
import signal
import sys
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

import rl.trainer
from rl.learning.frozen import FrozenModels
from stepward.cli import commands as cli
from stepward.models.engine import gpu_ops, kernels
from stepward.runtime.devices import all_reduce_max
from stepward.runtime.zero import adapt_deepspeed, held_share

RANK = int(os.environ.get("RANK", 0))
# DeepSpeed's defaults, in numbers of weights.
BUFFERS = {
    "reduce_bucket_size": 500_000_000,
    "allgather_bucket_size": 500_000_000,
    "sub_group_size": 1_000_000_000,
    "stage3_prefetch_bucket_size": 50_000_000,
    "stage3_param_persistence_threshold": 100_000,
    "stage3_max_live_parameters": 1_000_000_000,
    "stage3_max_reuse_distance": 1_000_000_000,
}
SIZES = {
    "as_shipped": {},
    # Small tensors are treated as a real model's: its output layer and its adapters' layers are not small.
    "all_sharded": {"stage3_param_persistence_threshold": 1000},
    "scaled": {name: size // 64 for name, size in BUFFERS.items()},
}


class Left(Exception):
    pass


def leave(status):
    raise Left(status)


@contextmanager
def as_on_a_gpu():
    """Without the CPU's kernels, torch's own modules train, and a GPU's operators sample."""
    with patch.object(kernels, "_libraries", dict), patch.object(gpu_ops, "is_gpu", lambda _: True):
        yield


def run(arguments, stop_at=None, buffers="all_sharded"):
    """With `stop_at`, the second process alone finds a signal at that chance to stop."""
    chances, passes, shares, traces = itertools.count(1), [], [], []
    in_use, training_step = FrozenModels.in_use, rl.trainer.PPOTrainer.training_step

    def with_buffers(settings):
        adapt_deepspeed(settings)
        settings["zero_optimization"] |= SIZES[buffers]

    def noting_trace(trainer, *arguments):
        loss = training_step(trainer, *arguments)
        if trainer.zero_stage == 3:
            coordinator = trainer.deepspeed.optimizer.parameter_offload.param_coordinator
            modules = coordinator._PartitionedParameterCoordinator__submodule_order
            traces.append(len(modules) if coordinator.is_complete_trace() else 0)
        return loss

    def noting_shares(frozen):
        shares.extend(map(held_share, frozen.models))
        return in_use(frozen)

    def asked_to_stop():
        return signal.SIGTERM if next(chances) == stop_at and RANK == 1 else 0

    with (
        patch("stepward.training.trainer.asked_to_stop", asked_to_stop),
        patch.object(rl.trainer, "all_reduce_max", lambda count: passes.append(count) or all_reduce_max(count)),
        patch("stepward.training.trainer.adapt_deepspeed", with_buffers),
        patch.object(rl.trainer.PPOTrainer, "training_step", noting_trace),
        patch.object(FrozenModels, "in_use", noting_shares),
        patch.object(cli, "exit_process", leave),
        # The logits come in chunks, as those of a real vocabulary do.
        patch("rl.learning.actor_critic._LOGITS_PER_CHUNK", 1 << 23 if buffers == "scaled" else 2000),
        as_on_a_gpu() if buffers == "scaled" else nullcontext(),
    ):
        try:
            cli.main(arguments)
        except Left as left:
            assert left.args == (143,) and stop_at
        else:
            assert not stop_at
    folder = Path(arguments[arguments.index("--run_dir") + 1])
    (folder / f"seen-{RANK}.json").write_text(json.dumps({"passes": passes, "frozen_shares": shares, "traces": traces}))


for job in json.loads(Path(sys.argv[1]).read_text()):
    run(**job)
