"""What needs no vLLM. tests/vllm has the rest."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest
import torch
from peft import LoraConfig, get_peft_model

from stepward import InputError, load_config
from stepward.cli import main
from stepward.config import FormatConfig, SamplingConfig
from stepward.generation.vllm import engines, generator, patches
from stepward.generation.vllm.generator import complete
from stepward.models.engine.sampling import Decoding, Request
from stepward.models.scratch import scratch_tokenizer
from stepward.verifiers import MATH
from tests.parts import random_model

STOP = 90


class Counting:
    """An engine that counts on from a prompt's last token, up to the stop token."""

    max_model_length = 100

    def __init__(self, logprob=-1.0):
        self.rounds, self.logprob = [], logprob

    def generate(self, requests, decoding, desc):
        self.rounds.append(requests)
        spans = [range(request.prompt[-1] + 1, STOP + 1)[: request.max_new_tokens] for request in requests]
        return [[(token, self.logprob) for token in span] for span in spans]


def test_a_request_is_cut_where_it_pauses_however_many_rounds_that_takes():
    def at(last):
        return lambda tokens: tokens[-1] == last

    engine = Counting()
    requests = [Request((0,), 99, 7, at(3)), Request((0,), 99, 7, at(70)), Request((0,), 40, 7, at(70))]
    done = complete(engine, [*requests, Request((80,), 99, 7, at(3)), Request((0,), 99, 7)], {STOP}, Decoding())
    assert [completion.tokens for completion in done] == [
        tuple(range(*s)) for s in [(1, 4), (1, 71), (1, 41), (81, 91), (1, 91)]
    ]
    assert [(completion.paused, completion.finished) for completion in done] == [(1, 0), (1, 0), (0, 0), (0, 1), (0, 1)]
    assert [len(completion.logprobs) for completion in done] == [3, 70, 40, 10, 90]
    assert [[r.max_new_tokens for r in asked] for asked in engine.rounds] == [[32, 32, 32, 32, 99], [32, 8], [35]]
    assert len({asked[0].seed for asked in engine.rounds}) == 3


def test_logits_that_are_not_finite_are_an_error():
    with pytest.raises(FloatingPointError, match="lower the learning rate"):
        complete(Counting(logprob=None), [Request((0,), 5, 0)], {STOP}, Decoding())


def test_starting_an_engine_leaves_torch_its_threads():
    threads = torch.get_num_threads()
    with patches.process_restored():
        torch.set_num_threads(threads + 1)
    assert torch.get_num_threads() == threads


@pytest.mark.parametrize(("length", "warns"), [(16, False), (17, True)])
def test_an_engine_that_reads_past_longropes_threshold_is_warned_of(length, warns, monkeypatch, caplog):
    monkeypatch.setattr(generator, "check_vllm", lambda *_: None)
    monkeypatch.setattr(generator, "ColocatedEngine", lambda *_, **__: SimpleNamespace(max_model_length=length))
    model = random_model()
    model.config.rope_parameters = {"rope_type": "longrope", "original_max_position_embeddings": 16}
    settings = FormatConfig(), SamplingConfig(), torch.float32, MATH
    generator.VLLMGenerator(model, scratch_tokenizer(), *settings, is_saved=True)
    assert ("samples of up to 16 tokens" in caplog.text) == warns


def test_without_vllm_no_stage_starts(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "vllm", None)
    with pytest.raises(SystemExit, match="2"):
        main(["run", "--sampling.backend=vllm", "--data.chains.count=200", f"--run_dir={tmp_path / 'run'}"])
    assert 'pip install "stepward[vllm]"' in capsys.readouterr().err and not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--sampling.vllm_server_base_url=http://127.0.0.1:8000"], 'sampling.backend is not "vllm"'),
        (["--sampling.backend=vllm", "--sampling.vllm_server_base_url=http://me:secret@127.0.0.1"], "no user"),
    ],
)
def test_a_wrong_address_is_refused(flags, message):
    with pytest.raises(InputError, match=message) as raised:
        load_config("tiny", flags)
    assert "secret" not in str(raised.value)


@pytest.fixture
def server(monkeypatch):
    """It answers what TRL's client asks at start-up, with the status in `statuses` or else 200."""
    monkeypatch.setattr(pytest.importorskip("trl.generation.vllm_client"), "is_vllm_available", lambda: True)
    served = {"logprobs_mode": "processed_logprobs", "max_model_len": 100, "dtype": "torch.bfloat16"}
    adapters = {"max_lora_rank": 64, "max_loras": 4}
    settings = {"model_config": served, "lora_config": adapters, "parallel_config": {"data_parallel_size": 1}}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(serving.statuses.get(self.path.partition("?")[0], 200))
            self.end_headers()
            self.wfile.write(json.dumps({"data": [{"id": "mine"}], "vllm_config": settings}).encode())

        do_POST = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as serving:
        serving.statuses = {}
        serving.sampling = SamplingConfig(
            backend="vllm", vllm_server_base_url=f"http://127.0.0.1:{serving.server_port}"
        )
        threading.Thread(target=serving.serve_forever, args=[0.01], daemon=True).start()
        yield serving
        serving.shutdown()


@pytest.mark.parametrize("path", ["/health", "/v1/models", "/server_info"])
def test_an_unexpected_status_at_start_up_is_named(path, server):
    server.statuses[path] = 401
    with pytest.raises(InputError, match=r"sampling.vllm_server_base_url cannot be used.*401.*see its log"):
        engines.ServerEngine(random_model(), {STOP}, server.sampling)


@pytest.mark.filterwarnings("ignore:`lora_bias=True`")
def test_lora_with_a_bias_is_refused_with_a_remedy(server, monkeypatch):
    from trl.generation.vllm_generation import VLLMGeneration

    monkeypatch.setattr("trl.generation.VLLMGeneration", VLLMGeneration, raising=False)  # exported only beside vLLM
    model = get_peft_model(random_model(), LoraConfig(target_modules=["q_proj"], lora_bias=True))
    with pytest.raises(InputError, match=r"without `lora_bias`.*Use plain LoRA"):
        engines.ServerEngine(model, {STOP}, server.sampling)


def test_a_server_that_takes_adapters_gets_all_weights_and_a_young_adapter_in_them(server, monkeypatch):
    """Its base model may be another, and our requests name no adapter."""
    from trl.generation import vllm_generation

    sent, client = {}, vllm_generation.VLLMClient
    monkeypatch.setattr("trl.generation.VLLMGeneration", vllm_generation.VLLMGeneration, raising=False)
    monkeypatch.setattr(vllm_generation, "is_vllm_available", lambda min_version=None: min_version is None)
    monkeypatch.setattr(client, "update_named_params", lambda _, __, weights: sent.update(weights))
    for name in ("init_communicator", "close_communicator"):  # NCCL
        monkeypatch.setattr(client, name, lambda *_, **__: None)
    base = random_model(hidden_size=256, initializer_range=0.02).bfloat16()
    names = set(dict(base.named_parameters()))
    model = get_peft_model(base, LoraConfig(r=32, lora_alpha=32, target_modules=["q_proj"]))
    layer, name = base.model.layers[0].self_attn.q_proj, "model.layers.0.self_attn.q_proj.weight"
    torch.nn.init.normal_(layer.lora_B.default.weight, std=1e-4)

    engine = engines.ServerEngine(model, {STOP}, server.sampling)
    engine.sync_weights()
    first, update = sent[name], layer.get_delta_weight("default")
    assert sent.keys() == names and first.dtype == torch.bfloat16

    def kept(merged):
        return (((merged.float() - layer.weight.float()) * update).sum() / update.square().sum()).item()

    assert kept(first) == pytest.approx(1, abs=0.05) and kept((layer.weight + update).bfloat16()) < 0.7
    engine.sync_weights()
    assert sent[name].equal(first)
