"""Whole launches: from an empty folder, on two nodes, under Slurm's commands, and when a process fails."""

import os
import shutil
import signal
import subprocess
import sys

import pytest

from stepward.training.checkpoints import last_checkpoint
from tests.distributed.cases import CASES, distance, start_of
from tests.end_to_end.commands import BIN, ROOT, isolated, launch_two, launcher, lines, start, summary, wait_until

FAILING = """import os
def reward(solution):
    if os.environ["RANK"] == "1":
        raise ZeroDivisionError("only the second process fails")
    return 0.0
"""

# Two network namespaces joined by a pair of devices, and nothing else. It runs in the first.
NODES = """set -e
unshare -n sleep 1000 & other=$!
trap 'kill $other' EXIT
until [ "$(readlink /proc/$other/ns/net)" != "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done
ip link add wire type veth peer name wire netns $other
node() { ip link set lo up; ip addr add 10.0.0.$(($1 + 1))/24 dev wire; ip link set wire up; rank=$1; shift
    GLOO_SOCKET_IFNAME=wire "$ACCELERATE" launch --machine_rank $rank --main_process_ip 10.0.0.1 "$@"; }
export -f node
nsenter -t $other -n bash -c 'node 1 "$@"' node "$@" & second=$!
node 0 "$@"
wait $second
"""

# Stand-ins for Slurm's commands, for a job of one node.
SLURM = {
    "srun": 'shift; echo $$ > step.pid; SLURM_NODEID=0 exec "$@"',
    "scontrol": 'if [ "$1" = show ]; then echo 127.0.0.1; else echo "$@" > asked; fi',
    "scancel": '[ "$1" = --signal=TERM ] && kill -TERM "$(cat step.pid)"',
}


def has_updates(folder):
    return lambda: (path := folder / "ppo/metrics.jsonl").exists() and path.read_text()


@pytest.mark.slow
def test_all_stages_run_under_zero3_from_an_empty_folder(base, tmp_path):
    (tmp_path / "rewards.py").write_text("raise SystemExit('the wrong rewards was imported')")
    launch_two(ROOT / "rl/ppo.py", "--config", base.parent / "wide.yaml", launch="zero3", cwd=tmp_path)
    folder = tmp_path / "runs/wide"
    assert (summary(folder)["ppo"]["world_size"], summary(folder)["ppo"]["zero_stage"]) == (2, 3)
    problems = [row["problem_id"] for row in lines(base / "solutions.jsonl")]
    assert [row["problem_id"] for row in lines(folder / "solutions.jsonl")] == problems
    launch_two("-m", "stepward", "run", "--run_dir", folder, launch="zero3", cwd=tmp_path)
    assert len(lines(folder / "selection.jsonl")) == 5 * 2
    assert len(list(folder.glob("ppo/wandb/offline-run-*"))) == 1


@pytest.mark.slow
def test_a_process_that_fails_ends_the_job_with_its_error(base, tmp_path):
    (tmp_path / "mine.py").write_text(FAILING)
    command = [*CASES["ppo"].command(base, tmp_path / "run", 2), "--reward.outcome_function", "mine.py:reward"]
    done = launch_two("-m", "stepward", *command, launch="zero3", cwd=tmp_path, check=False)
    assert done.returncode
    assert "only the second process fails" in done.stderr


@pytest.mark.slow
def test_two_nodes_learn_what_one_process_does(base, alone, tmp_path):
    if not shutil.which("ip") or subprocess.run(["unshare", "-rn", "ip", "link", "add", "type", "veth"]).returncode:
        pytest.skip("network namespaces cannot be joined here")
    case, options = CASES["ppo"], ["--config_file", ROOT / "launch/multi_node.yaml", "--num_processes", "2"]
    command = ["unshare", "-rn", "bash", "-c", NODES, "nodes", *options, "-m", "stepward"]
    command += case.command(base, tmp_path / "run", 2)
    environment = isolated(ACCELERATE=str(BIN / "accelerate"))
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr
    assert "world size 2, ZeRO stage 3" in done.stderr
    expected = case.weights(alone("ppo"))
    assert distance(case.weights(tmp_path / "run"), expected) < case.tolerance * distance(expected, start_of(base))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="Slurm runs on Linux")
def test_the_slurm_script_saves_requeues_and_resumes(base, tmp_path):
    for name, script in SLURM.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    job = {"SLURM_JOB_ID": str(launcher("zero3")[-1]), "SLURM_JOB_NODELIST": "here", "SLURM_JOB_NUM_NODES": "1"}
    job |= {"SLURM_GPUS_ON_NODE": "2", "PATH": f"{tmp_path}:{BIN}:{os.environ['PATH']}"}
    folder, log = shutil.copytree(base, tmp_path / "run"), tmp_path / "log"
    command = [ROOT / "launch/slurm.sh", "--run_dir", folder, "--ppo.total_episodes", 160, "--ppo.save_steps", 99]

    process = start(*command, cwd=tmp_path, log=log, **job)
    wait_until(has_updates(folder), process)
    process.send_signal(signal.SIGUSR1)
    assert process.wait() == 143
    assert (tmp_path / "asked").read_text().split() == ["requeue", job["SLURM_JOB_ID"]]
    checkpoint = last_checkpoint(folder / "ppo")

    (tmp_path / "asked").unlink()
    assert start(*command, cwd=tmp_path, log=log, **job).wait() == 0
    assert f"resuming from {checkpoint}" in log.read_text()
    assert [row["update"] for row in lines(folder / "ppo/metrics.jsonl")] == list(range(1, 11))
    assert not (tmp_path / "asked").exists()
