import os
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch

from stepward import InputError
from stepward.sweep import pool
from stepward.sweep.devices import choose_gpus, placements
from stepward.sweep.pool import Placement
from stepward.sweep.store import Node


@pytest.fixture
def machine(monkeypatch):
    """Eight cores, and two visible GPUs out of more."""
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 8)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)


@pytest.mark.parametrize(
    ("devices", "workers", "most", "expected"),
    [
        (None, None, 9, [("4", 4), ("6", 4)]),
        (None, 3, 9, [("4", 2), ("6", 2), ("4", 2)]),
        ("cuda:1", 14, 99, [("6", 1)] * 14),
        ("cpu", None, 99, [("", 1)] * 8),
        ("cpu", None, 2, [("", 4)] * 2),
        (None, None, 0, []),
    ],
)
def test_workers_are_dealt_out_to_the_devices_and_divide_the_cores(machine, devices, workers, most, expected):
    assert [
        (placement.gpu, placement.threads) for placement in placements(choose_gpus(devices), workers, most)
    ] == expected


def test_a_device_that_is_not_there_is_refused(machine):
    with pytest.raises(InputError, match="Choose from: cpu, 0, 1"):
        choose_gpus("0,2")


def test_a_worker_ends_with_the_process_that_holds_its_pipe():
    assert subprocess.run([sys.executable, "-m", "stepward.sweep.worker"], input=b"", timeout=60).returncode == 0


SCRIPTED = """
import os
from multiprocessing.connection import Connection

sweep = Connection(0)
while job := sweep.recv_bytes():
    if b"dies" in job:
        os.kill(os.getpid(), 9)
    sweep.send(("no", False) if b"fails" in job else (None, True))
"""


@pytest.mark.parametrize("workers", [1, 3])
def test_a_dead_worker_is_replaced_and_only_what_needs_its_stage_is_left_out(monkeypatch, tmp_path, workers):
    def node(name, *needs):
        return Node(SimpleNamespace(name=name), None, tmp_path / name, needs, "", 0)

    monkeypatch.setattr(pool, "_COMMAND", [sys.executable, "-c", SCRIPTED])
    dies, fails, first = node("dies"), node("fails"), node("first")
    nodes = [dies, fails, node("second", first), first, node("never", first, dies)]
    errors = {end.node.stage.name: end.error for end in pool.run_nodes(nodes, [Placement("", 1)] * workers, "group")}
    assert "died of signal 9" in errors.pop("dies")
    assert errors.pop("fails") == "no"
    assert list(errors.items()) == [("first", None), ("second", None)]


SAVING = """
import os, pathlib, signal, time
from multiprocessing.connection import Connection

sweep = Connection(0)

def save(*_):
    pathlib.Path("saved").touch()
    sweep.send(("stopped", False))

signal.signal(signal.SIGTERM, save)
if b"endless" in sweep.recv_bytes():
    pathlib.Path("started").touch()
else:
    while not os.path.exists("started"):
        time.sleep(0.01)
    sweep.send((None, True))
sweep.recv_bytes()
"""


def test_a_worker_that_is_busy_when_the_sweep_stops_gets_to_save(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pool, "_COMMAND", [sys.executable, "-c", SAVING])
    nodes = [Node(SimpleNamespace(name=name), None, tmp_path / name, (), "", 0) for name in ("endless", "short")]
    endings = pool.run_nodes(nodes, [Placement("", 1)] * 2, "group")
    assert next(endings).node is nodes[1]
    assert not (tmp_path / "saved").exists()
    endings.close()
    assert (tmp_path / "saved").exists()
