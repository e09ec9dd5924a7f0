import pytest
import torch

from stepward.models.engine import gpu_ops, kernels


@pytest.fixture
def with_kernels():
    if not kernels.has_kernels(torch.device("cpu"), torch.float32):
        pytest.skip("the kernels need Linux, AVX2 and a compiler")


@pytest.fixture
def without_kernels(monkeypatch):
    monkeypatch.setattr(kernels, "_libraries", dict)


@pytest.fixture
def as_on_a_gpu(without_kernels, monkeypatch):
    """The CPU runs the operators that a GPU would, apart from CUDA graphs."""
    monkeypatch.setattr(gpu_ops, "is_gpu", lambda _: True)
