"""Runs all that needs a GPU, and writes one file of results. Without a GPU it runs the same parts at small scale."""

import json
import platform
import socket
import sys
from argparse import ArgumentParser
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.gpu_check.parts import Check, Part, Result, last_json_line
from benchmarks.gpu_check.workload import write_workload
from benchmarks.workload import VLLM_ENVIRONMENT
from stepward.errors import MachineError
from stepward.runtime.devices import distributed_state, on_cpu

_ROOT = Path(__file__).parents[2]
_SECONDS = 570  # for all parts. It leaves some of the ten minutes for starting and for clearing up
_UNTIMED_SECONDS = 390
_PYTHON = (sys.executable, "-m")


def untimed_lanes(folder: Path) -> list[list[Part]]:
    """They share the GPU, so their seconds say little. Only the lane of `doctor` needs much of its memory."""
    no_gpu = "there is no GPU" if on_cpu() else None
    no_deepspeed = None if find_spec("deepspeed") else "DeepSpeed is not installed"
    pytest = [*_PYTHON, "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", _ROOT / "tests/test_cuda.py", "-k"]
    tiny = [*_PYTHON, "stepward", "run", "--config", "tiny", "--run_dir", folder / "tiny", "--wandb.mode", "disabled"]
    tiny += ["--quick", "--warmup.max_steps", 300, "--data.chains.count", 2000] if on_cpu() else []
    doctor = ["stepward", "doctor", "--json", "--config", folder / "paper.yaml", "--run_dir", folder / "run"]
    zero3 = [*_PYTHON, "accelerate.commands.launch", "--config_file", _ROOT / "launch/zero3.yaml"]
    zero3 += ["--num_processes", max(1, torch.cuda.device_count())]
    zero3 += ["--main_process_ip", "127.0.0.1", "--main_process_port", _free_port(), "-m"]
    return [
        [Part("cuda_tests", [*pytest, "not deepspeed"], _UNTIMED_SECONDS, read_tests, skipped=no_gpu)],
        [Part("deepspeed_tests", [*pytest, "deepspeed"], _UNTIMED_SECONDS, read_tests, skipped=no_gpu or no_deepspeed)],
        [Part("tiny", tiny, _UNTIMED_SECONDS, partial(read_gain, folder / "tiny", not on_cpu()))],
        [
            Part("doctor", [*_PYTHON, *doctor], 0.45 * _UNTIMED_SECONDS, read_doctor),
            Part("doctor_zero3", [*zero3, *doctor], 0.55 * _UNTIMED_SECONDS, read_doctor, skipped=no_deepspeed),
        ],
        [Part("weights", [*_PYTHON, "benchmarks.gpu_check.speed", "write_weights", folder], _UNTIMED_SECONDS)],
    ]


def timed_parts(folder: Path, vllm_python: str | None) -> list[Part]:
    speed, no_vllm = "benchmarks.gpu_check.speed", None if vllm_python else "vLLM is not installed"
    vllm = [vllm_python, "-m", speed, "vllm_sampling", folder]
    return [
        Part("sampling", [*_PYTHON, speed, "sampling", folder], 90),
        Part("ppo_update", [*_PYTHON, speed, "ppo_update", folder], 120),
        Part("vllm_sampling", vllm, _SECONDS, environment=VLLM_ENVIRONMENT, skipped=no_vllm),
    ]


def read_tests(output: str) -> Result:
    lines = output.splitlines()
    return {"summary": lines[-1], "failed": [line[:200] for line in lines if line.startswith(("FAILED", "ERROR"))][:20]}


def read_gain(run: Path, must_gain: bool, output: str) -> Result:
    """A gain counts if its confidence interval lies above 0."""
    ppo = json.loads((run / "summary.json").read_text())["ppo"]
    accuracies = {when: ppo[when]["accuracy"] for when in ("before", "after", "last")}
    return {"ok": ppo["gain"]["low"] > 0 or not must_gain, **accuracies, "alarms": ppo["alarms"]}


def read_doctor(output: str) -> Result:
    findings = last_json_line(output)
    rows, kept = findings["checks"] | findings["stages"], ("peak_gib", "planned_gib")
    return {
        "ok": findings["ok"],
        "launch": findings["launch"],
        "stages": {name: {k: round(row[k], 1) for k in kept if k in row} for name, row in findings["stages"].items()},
        "messages": {name: row["message"][:300] for name, row in rows.items() if row["status"] != "ok"},
    }


def sampling_ratios(parts: Result) -> dict[str, float]:
    """Our tokens a second, divided by each peer's."""
    speeds = {name: speed for part in parts.values() for name, speed in part.get("tokens_per_second", {}).items()}
    peers = [peer for peer in ("generate", "vllm") if peer in speeds and "stepward" in speeds]
    return {peer: round(speeds["stepward"] / speeds[peer], 2) for peer in peers}


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _machine() -> Result:
    libraries = ("torch", "transformers", "trl", "peft", "accelerate", "deepspeed", "vllm")
    return {
        "device": "cpu, at small scale" if on_cpu() else torch.cuda.get_device_name(),
        "gpus": torch.cuda.device_count(),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in libraries if find_spec(n)},
    }


def main() -> None:
    parser = ArgumentParser("python -m benchmarks.gpu_check", description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("runs/gpu-check.json"), help="default: %(default)s")
    parser.add_argument("--vllm", default=sys.executable if find_spec("vllm") else None, help="a Python that has vLLM")
    parser.add_argument("--only", nargs="+", metavar="PART", help="run these parts alone; the timed ones need weights")
    parser.add_argument("--patience", type=float, default=1, help="multiplies the time limits, for a slower GPU")
    options = parser.parse_args()
    try:
        distributed_state()
    except MachineError as error:
        sys.exit(str(error))
    options.output.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".gpu-check-", dir=options.output.parent.resolve()) as temporary:
        check = Check(_machine(), options.output, folder := Path(temporary), _SECONDS, options.patience)
        lanes = [*untimed_lanes(folder), timed_parts(folder, options.vllm)]
        names = [part.name for lane in lanes for part in lane]
        if not set(options.only or ()) <= set(names):
            parser.error(f"The parts are {', '.join(names)}.")
        write_workload(folder, small=on_cpu())
        *untimed, timed = ([part for part in lane if part.name in (options.only or names)] for lane in lanes)
        check.run(*untimed)
        check.run(timed)
    is_ok = check.finish(sampling_ratios=sampling_ratios(check.results["parts"]))
    print(f"{'Nothing' if is_ok else 'Something'} failed. The results are in {options.output}.")
    sys.exit(not is_ok)


if __name__ == "__main__":
    main()
