"""`vllm serve` on loopback: as the server of `server.base_url`, as a teacher, and for `sampling.backend: vllm`."""

import os
import signal
import socket
from contextlib import suppress
from dataclasses import replace
from urllib.request import urlopen

import pytest
import torch
from huggingface_hub import try_to_load_from_cache

from stepward import InputError
from stepward.generation.backends import find_backend
from stepward.generation.generator import Task
from stepward.models.engine.sampling import Decoding
from stepward.verifiers import MATH
from tests.end_to_end.commands import start, wait_until
from tests.end_to_end.test_real_server import (  # noqa: F401  (they run here too, against this server)
    MODEL,
    PROBLEM,
    run,
    test_a_response_drawn_step_by_step_is_the_one_drawn_at_once,
    test_samples_differ_and_follow_their_seeds,
    test_the_teacher_labels_and_is_then_answered_from_the_cache,
)

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True, scope="module")
def url(tmp_path_factory):
    def is_up():
        with suppress(OSError), urlopen(f"{address}/health"):
            return True

    if not isinstance(weights := try_to_load_from_cache(MODEL, "model.safetensors"), str):
        pytest.skip(f"{MODEL} is not in the Hugging Face cache")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    home, address = tmp_path_factory.mktemp("serve"), f"http://127.0.0.1:{port}"
    flags = f"""--served-model-name {MODEL} --host 127.0.0.1 --port {port} --dtype float32 --enforce-eager
        --max-model-len 2048 --gpu-memory-utilization 0.2 --logprobs-mode processed_logprobs""".split()
    variables = {"VLLM_SERVER_DEV_MODE": "1", "VLLM_ENABLE_V1_MULTIPROCESSING": "0", "TORCH_COMPILE_DISABLE": "1"}
    folder = weights.removesuffix("model.safetensors")
    # `vllm serve` looks its own version up, and fails in a build that is installed under another name.
    command = ["python", "-m", "vllm.entrypoints.openai.api_server", "--model", folder]
    server = start(*command, *flags, cwd=home, log=home / "log", **variables)
    try:
        wait_until(is_up, server)
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("STEPWARD_TEST_SERVER", f"{address}/v1")
            yield address
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def load(backend, config):
    return find_backend(backend).load(replace(config, precision="float32"), config.model.model_name_or_path, None, MATH)


def test_the_server_answers_as_the_engine_does(run):  # noqa: F811
    tasks = [PROBLEM, Task(PROBLEM, "1."), Task(PROBLEM, "1.", one_step=True), Task(PROBLEM, "Apple, pear and plum")]
    theirs, ours = (load(backend, run.config).solve(tasks, 1, Decoding(0), 0) for backend in ("server", "engine"))
    assert [(s.solution, s.cost, s.paused) for (s,) in theirs] == [(s.solution, s.cost, s.paused) for (s,) in ours]


def test_the_vllm_back_end_samples_from_it(run, url, monkeypatch):  # noqa: F811
    """Weights would travel over NCCL from another GPU, so here they are only collected."""
    from trl.generation.vllm_client import VLLMClient

    run.config.sampling = replace(run.config.sampling, backend="vllm", vllm_server_base_url=url, response_length=8)
    with pytest.raises(InputError, match=r"needs a CUDA GPU|no weight-transfer engine"):
        load("vllm", run.config)

    sent = {}
    monkeypatch.setattr("stepward.generation.vllm.generator.check_vllm", lambda *_: None)
    monkeypatch.setattr(VLLMClient, "init_communicator", lambda *_, **__: None)
    monkeypatch.setattr(VLLMClient, "update_named_params", lambda _, __, weights: sent.update(weights))
    theirs, ours = load("vllm", run.config), load("engine", run.config)
    model = ours.sampler.model
    assert sent.keys() == dict(model.named_parameters()).keys()

    tasks = [PROBLEM, Task(PROBLEM, "1.", one_step=True)]
    greedy = [[s.completion.tokens for s in each.sample(tasks, 1, Decoding(0), 0)] for each in (theirs, ours)]
    assert greedy[0] == greedy[1]
    samples = theirs.sample([PROBLEM], 3, Decoding(1.5), 0)
    assert len({sample.completion.tokens for sample in samples}) == 3
    prompt, completion = samples[0].prompt, samples[0].completion
    with torch.no_grad():
        logits = model(torch.tensor([prompt + completion.tokens], device=model.device)).logits[0, len(prompt) - 1 : -1]
    expected = (logits / 1.5).log_softmax(-1)[range(len(logits)), completion.tokens]
    assert completion.logprobs == pytest.approx(expected.tolist(), abs=0.01)

    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        run.config.sampling.vllm_server_base_url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(InputError, match="Check that `vllm serve` runs"):
            load("vllm", run.config)
