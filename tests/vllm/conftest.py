"""These tests run the real vLLM. `make test-all` starts them in its environment."""

import os
from importlib.util import find_spec

import pytest

from stepward.cli import main
from tests.end_to_end.commands import QUICK

# Heads of width 32, the narrowest that vLLM runs on a CPU.
_WIDER = "--model.scratch.hidden_size 64 --model.scratch.num_attention_heads 2"
_LOOPBACK = {
    "VLLM_HOST_IP": "127.0.0.1",
    "MASTER_ADDR": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
    "VLLM_NO_USAGE_STATS": "1",
}


@pytest.fixture(autouse=True, scope="session")
def _vllm():
    if find_spec("vllm") is None:
        pytest.skip("vLLM is not installed here: `make test-vllm` runs these tests in an environment that has it")
    os.environ.update(_LOOPBACK, VLLM_CPU_KVCACHE_SPACE="1", VLLM_CPU_OMP_THREADS_BIND="nobind", WANDB_MODE="disabled")


@pytest.fixture(scope="session")
def whole_run(tmp_path_factory):
    """A run in which every stage that samples has started an engine of its own, all in this process."""
    home = tmp_path_factory.mktemp("vllm")
    (home / "quick.yaml").write_text(QUICK)
    flags = f"""{_WIDER} --sampling.backend vllm --generate.num_problems 60 --label.labeller rollout
        --select.num_problems 6 --select.strategies [cot,prm,beam,mcts,dvts,critic] --select.after_ppo true
        --model.use_peft true --ppo.learning_rate 3e-3"""
    main(["run", "--config", str(home / "quick.yaml"), "--run_dir", str(home / "run"), *flags.split()])
    return home / "run"
