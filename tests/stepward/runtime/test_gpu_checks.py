import pytest
import torch
import trl.trainer.utils

from stepward.cli import main
from stepward.errors import MachineError
from stepward.runtime.devices import distributed_state
from stepward.runtime.gpu_checks import refuse_unusable_gpu
from stepward.sweep.devices import choose_gpus

pytestmark = pytest.mark.skipif(torch.cuda.device_count() > 0, reason="they pretend a GPU that torch cannot use")

A_GPU = "GPU 0: NVIDIA H100 80GB HBM3 (UUID: GPU-1)"


@pytest.fixture
def nvidia_smi(tmp_path, monkeypatch):
    def prints(text):
        (program := tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{text}'\n")
        program.chmod(0o755)

    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("ACCELERATE_USE_CPU", raising=False)
    refuse_unusable_gpu.cache_clear()
    yield prints
    refuse_unusable_gpu.cache_clear()


@pytest.mark.parametrize("listed", [A_GPU, "Failed to initialize NVML: Driver/library version mismatch"])
def test_a_gpu_that_torch_cannot_use_stops_a_run_before_it_writes(listed, nvidia_smi, tmp_path, capsys):
    nvidia_smi(listed)
    with pytest.raises(SystemExit, match="1"):
        main(["run", "--run_dir", str(tmp_path / "run")])
    assert "cannot use it" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_it_stops_a_sweep_unless_that_asks_for_the_cpu(nvidia_smi):
    nvidia_smi(A_GPU)
    with pytest.raises(MachineError, match="CUDA_VISIBLE_DEVICES"):
        choose_gpus(None)
    assert choose_gpus("cpu") == [""]


@pytest.mark.parametrize(
    ("listed", "variables"),
    [("No devices found.", {}), (A_GPU, {"CUDA_VISIBLE_DEVICES": ""}), (A_GPU, {"ACCELERATE_USE_CPU": "true"})],
)
def test_the_cpu_is_taken_where_there_is_no_gpu_or_it_was_asked_for(listed, variables, nvidia_smi, monkeypatch):
    nvidia_smi(listed)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert distributed_state().device.type == "cpu"


def test_tritons_need_of_a_compiler_shows_before_the_first_stage(tmp_path, monkeypatch, capsys):
    def as_triton_fails(*_):
        raise RuntimeError("Failed to find C compiler. Please specify via CC environment variable.")

    monkeypatch.setattr(trl.trainer.utils, "selective_log_softmax", as_triton_fails)
    with pytest.raises(SystemExit, match="1"):
        main(["run", "--run_dir", str(tmp_path / "run")])
    assert "Failed to find C compiler" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()
