"""The CUDA path, beside the CPU's."""

import copy
import math

import pytest
import torch
from torch.testing import assert_close
from transformers import AutoModelForTokenClassification

from rewards import PRM
from rl.learning.actor_critic import Episode, response_logprobs
from rl.learning.frozen import FrozenModels
from stepward.models.engine import cuda_graphs as graphs
from stepward.models.engine.sampler import Sampler
from stepward.models.engine.sampling import Decoding, Request
from tests.distributed.cases import WIDE
from tests.end_to_end.commands import ROOT, call, launcher, summary
from tests.parts import ARCHITECTURES, UNPACKABLE, bpe_tokenizer, random_model
from tests.rl.test_trainer import curves, trainer_for
from tests.stepward.models.engine.test_gpu_ops import largest_error
from tests.stepward.models.engine.test_sampler import STOPS, plain_greedy, requests

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


@pytest.fixture
def recordings(monkeypatch):
    """The rows and capacity of each CUDA graph that is recorded."""
    shapes, record = [], graphs.CUDAGraphDecoder._capture
    monkeypatch.setattr(graphs.CUDAGraphDecoder, "_capture", lambda *given: (shapes.append(given[1:]), record(*given)))
    return shapes


@pytest.mark.parametrize("architecture", [*ARCHITECTURES, *UNPACKABLE])
def test_greedy_on_cuda_equals_generate(architecture, recordings):
    model = random_model(architecture)
    expected = [plain_greedy(model, request.prompt, 20) for request in requests()]
    assert [c.tokens for c in Sampler(model.cuda(), STOPS, 4).sample(requests(), Decoding(0))] == expected
    assert bool(recordings) == (architecture in ARCHITECTURES)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.25)])
@torch.no_grad()
def test_logprobs_stay_right_while_rows_are_refilled_and_the_graph_is_recorded_again(dtype, tolerance, recordings):
    model = random_model()
    asked = [Request((5, 6, 7, 3 + n % 40), 200 if n % 50 == 0 else 3 + n % 9, n) for n in range(600)]
    found = Sampler(copy.deepcopy(model).to("cuda", dtype), (), 300).sample(asked, Decoding())
    episodes = [Episode(request.prompt, completion.tokens) for request, completion in zip(asked, found, strict=True)]
    drawn = torch.tensor([logprob for completion in found for logprob in completion.logprobs])
    assert_close(drawn, response_logprobs(model, episodes, 1, torch.float32), atol=tolerance, rtol=0)
    assert recordings[-1][0] < recordings[0][0]
    assert recordings[-1][1] > recordings[0][1]


@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("shared", [5, 200], ids=["prefix in every row", "prefix stored once"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.05)])
def test_the_fused_step_gives_the_numbers_of_the_models_modules(dtype, tolerance, shared, lora, recordings):
    assert largest_error(dtype, shared, lora, "cuda") < tolerance
    assert recordings


def test_a_model_that_waits_for_the_gpu_samples_without_a_graph(recordings):
    model = random_model().cuda()
    expected = [c.tokens for c in Sampler(model, STOPS).sample(requests(), Decoding())]
    recordings.clear()
    model.model.norm.register_forward_hook(lambda _, __, output: output if output.isfinite().all() else None)
    assert [c.tokens for c in Sampler(model, STOPS).sample(requests(), Decoding())] == expected
    assert not recordings


def test_a_prm_scores_on_cuda_as_on_the_cpu():
    model = random_model("qwen2", 400, AutoModelForTokenClassification, num_labels=2)
    asked = ["q", "a longer one"], [["Add 12.", "So 12+5=17", "Answer: 17"], ["Add 1."]]
    on_cuda = PRM(copy.deepcopy(model).cuda(), bpe_tokenizer()).score(*asked)
    assert_close(on_cuda, PRM(model, bpe_tokenizer()).score(*asked), atol=1e-4, rtol=0)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("lora", [False, True])
@pytest.mark.parametrize("settings", [{}, {"separate_critic": True}, {"advantages": "group"}])
def test_every_update_is_finite_and_starts_at_ratio_1(tmp_path, precision, lora, settings, recordings):
    settings = settings | {"num_ppo_epochs": 1, "num_mini_batches": 1, "total_episodes": 32, "learning_rate": 0.01}
    trainer = trainer_for(tmp_path, lora=lora, precision=precision, **settings)
    trainer.train()
    assert trainer.model.policy.device.type == "cuda"
    assert len(recordings) >= 4
    for row in curves(tmp_path):
        assert row["policy/ratio"] == pytest.approx(1, abs=1e-4)
        assert row["policy/sampler_gap"] < 0.1  # the sampler has the weights of this update, and no older ones
        assert math.isfinite(row["loss"])


def test_offloaded_models_rest_in_main_memory():
    frozen = FrozenModels([model := random_model().cuda()], sharded=False, offload=True)
    with frozen.in_use():
        assert model.device.type == "cuda"
    assert model.device.type == "cpu"


@pytest.mark.parametrize("launch", ["zero2", "zero3", "zero3_offload"])
@pytest.mark.parametrize("lora", ["false", "true"])
def test_every_stage_runs_under_deepspeed_in_bfloat16(tmp_path, launch, lora):
    pytest.importorskip("deepspeed")
    (tmp_path / "wide.yaml").write_text(WIDE)
    count, flags = min(2, torch.cuda.device_count()), ["--config", "wide.yaml", "--precision", "bfloat16"]
    flags += ["--ppo.critic_warmup_steps", 1, "--prm.use_peft", lora, "--model.use_peft", lora]
    call("accelerate", *launcher(launch), "--num_processes", count, ROOT / "rl/ppo.py", *flags, cwd=tmp_path)
    found = summary(tmp_path / "runs/wide")["ppo"]
    assert (found["world_size"], found["zero_stage"]) == (count, int(launch[4]))
    assert all(math.isfinite(row["loss"]) for row in curves(tmp_path / "runs/wide/ppo"))
