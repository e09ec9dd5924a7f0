"""Running the commands as a user does, and reading what they leave."""

import json
import os
import socket
import struct
import subprocess
import sys
import time
from pathlib import Path

from wandb.proto.wandb_internal_pb2 import Record

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent

# `tiny`, shrunk until it trains in seconds: one operation a problem, and a generator that is now and then right.
QUICK = """
precision: float32
data:
  test_limit: 24
  validation_limit: 16
  chains: {count: 1200, min_operations: 1, max_operations: 1}
model:
  scratch: {hidden_size: 48, intermediate_size: 96, num_hidden_layers: 2, num_attention_heads: 4}
sampling: {response_length: 20}
warmup: {source: worked, learning_rate: 1e-2, max_steps: 400, per_device_train_batch_size: 16}
generate: {num_problems: 150, num_samples: 2}
label: {labeller: exact}
prm: &model {learning_rate: 2e-3, max_steps: 30}
orm: *model
select: {num_samples: 4}
ppo:
  total_episodes: 64
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 2
  learning_rate: 1e-4
  save_steps: 2
  save_total_limit: 9
  stop_on_verdict: false  # thirty steps teach the reward models next to nothing
"""


def isolated(**more):
    """An environment without any wandb login, in which processes meet over loopback."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("WANDB") or "REPORTING" in k}
    own = {"NETRC": os.devnull, "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
    return inherited | own | more


def start(program, *arguments, cwd, log, **environment):
    """Start an installed program in a process group of its own, with all its output in a file."""
    with log.open("ab") as output:
        return subprocess.Popen(
            [BIN / program, *map(str, arguments)],
            cwd=cwd,
            env=isolated(**environment),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )


def wait_until(holds, process):
    deadline = time.monotonic() + 900
    while not holds():
        assert process.poll() is None and time.monotonic() < deadline
        time.sleep(0.02)


def call(program, *arguments, cwd, check=True, **environment):
    """Run an installed program, with nothing to read from."""
    done = subprocess.run(
        [BIN / program, *map(str, arguments)],
        cwd=cwd,
        env=isolated(**environment),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert not check or done.returncode == 0, done.stderr
    return done


def launcher(launch):
    """The arguments of `accelerate` for two processes on a free port."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = ["--main_process_ip", "127.0.0.1", "--main_process_port", port]
    return ["launch", "--config_file", ROOT / f"launch/{launch}.yaml", *address]


def launch_two(*arguments, cwd, launch="ddp", **options):
    return call("accelerate", *launcher(launch), *arguments, cwd=cwd, **options)


def lines(text):
    return [json.loads(line) for line in (text.read_text() if isinstance(text, Path) else text).splitlines()]


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def wandb_history(path):
    """The logged rows in a .wandb file: a LevelDB-style log of protobuf records, in blocks of 32 KiB."""
    data, at, pending, rows = path.read_bytes(), 7, b"", []
    while at + 7 <= len(data):
        if (left := -at % 32768) in range(1, 7):
            at += left
            continue
        _, length, kind = struct.unpack_from("<IHB", data, at)
        pending += data[at + 7 : at + 7 + length]
        at += 7 + length
        if kind in (1, 4):  # a whole record, or the last part of one
            record, pending = Record.FromString(pending), b""
            if items := record.history.item:
                rows.append({i.key or ".".join(i.nested_key): json.loads(i.value_json) for i in items})
    return rows
