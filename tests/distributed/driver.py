"""Runs several commands in one launch, which saves starting the processes for each."""

import itertools
import json
import os
import signal
import sys
from pathlib import Path
from unittest.mock import patch

import rl.learning.actor_critic
import rl.trainer
from rl.learning.frozen import FrozenModels
from stepward.cli import commands as cli
from stepward.runtime.devices import all_reduce_max
from stepward.runtime.zero import adapt_deepspeed, held_share

RANK = int(os.environ["RANK"])


class Left(Exception):
    pass


def leave(status):
    raise Left(status)


def shard_all(settings):
    """Treat small tensors as those of a real model: its output layer and its adapters' layers are not small."""
    adapt_deepspeed(settings)
    settings["zero_optimization"]["stage3_param_persistence_threshold"] = 1000


def run(arguments, stop_at=None, as_shipped=False):
    """With `stop_at`, the second process alone finds a signal at that chance to stop."""
    chances, passes, shares, in_use = itertools.count(1), [], [], FrozenModels.in_use

    def noting_shares(frozen, modify=False):
        shares.extend(map(held_share, frozen.models))
        return in_use(frozen, modify)

    def asked_to_stop():
        return signal.SIGTERM if next(chances) == stop_at and RANK == 1 else 0

    with (
        patch("stepward.training.trainer.asked_to_stop", asked_to_stop),
        patch.object(rl.trainer, "all_reduce_max", lambda count: passes.append(count) or all_reduce_max(count)),
        patch("stepward.training.trainer.adapt_deepspeed", adapt_deepspeed if as_shipped else shard_all),
        patch.object(FrozenModels, "in_use", noting_shares),
        patch.object(cli, "exit_process", leave),
    ):
        try:
            cli.main(arguments)
        except Left as left:
            assert left.args == (143,) and stop_at
        else:
            assert not stop_at
    folder = Path(arguments[arguments.index("--run_dir") + 1])
    (folder / f"seen-{RANK}.json").write_text(json.dumps({"passes": passes, "frozen_shares": shares}))


rl.learning.actor_critic._LOGITS_PER_CHUNK = 2000  # so that the logits come in chunks, as those of a real vocabulary do
for job in json.loads(Path(sys.argv[1]).read_text()):
    run(**job)
