import pytest
import torch
from peft import LoraConfig, get_peft_model
from transformers import AutoConfig, AutoModelForCausalLM

from rl.learning.activations import limit_activations
from stepward.models.engine import weights
from stepward.models.engine.attention import model_inputs
from stepward.models.engine.forward import enable_packing
from stepward.models.engine.fused import fused_backbone
from stepward.models.engine.matmuls import upcast_matmuls
from stepward.models.engine.packing import Packing
from tests.parts import ARCHITECTURES, random_model

LAYOUT = Packing([tuple(range(3, 20)), (3, 4, 9, 9)], torch.device("cpu"))
WINDOWS = {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512, "rope_theta": 1e4}


@pytest.fixture(autouse=True, params=["with_kernels", "as_on_a_gpu"])
def _operators(request):
    request.getfixturevalue(request.param)


def backbone(architecture="llama", **options):
    """Its norms and biases are random too: as they are initialised, they would hide a mix-up."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(architecture, vocab_size=50, **ARCHITECTURES["llama"] | options)
    model = AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(0, 0.2) if weight.dim() > 1 else weight.uniform_(0.2, 1)
    assert enable_packing(model)
    return model.base_model


@torch.no_grad()
def error(model, dtype=torch.float32):
    expected = model(**model_inputs(LAYOUT)).last_hidden_state[0]
    return (fused_backbone(model, dtype, 8)(LAYOUT) - expected).norm() / expected.norm()


@pytest.mark.parametrize(
    ("architecture", "options"),
    [
        ("llama", {}),
        ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 12, "intermediate_size": 37}),
        ("llama", {"rope_parameters": YARN}),
        ("mistral", {"sliding_window": 5}),
        ("qwen2", WINDOWS),
        ("smollm3", {"no_rope_layer_interval": 2, "pad_token_id": 0}),
        ("smollm3", {"no_rope_layers": [0, 1], "pad_token_id": 0, "use_sliding_window": True, "sliding_window": 4}),
        ("qwen3", {"head_dim": 16, "rms_norm_eps": 0.1}),
    ],
)
def test_the_fused_backbone_gives_the_models_own_states(architecture, options):
    model = backbone(architecture, **options)
    assert error(model) < 1e-5
    assert error(model, torch.bfloat16) < 0.02


@pytest.mark.parametrize("targets", [["v_proj", "up_proj"], "all-linear"])
def test_it_follows_an_adapter_that_came_after_its_trial(targets):
    model = backbone()
    assert error(model) < 1e-5
    get_peft_model(model, LoraConfig(r=4, lora_alpha=12, target_modules=targets, init_lora_weights=False))
    assert error(model) < 1e-5
    assert error(model, torch.bfloat16) < 0.03


def test_it_is_right_with_onednns_matmuls_as_well(monkeypatch):
    monkeypatch.setattr(weights, "has_kernels", lambda *_: False)
    assert error(backbone("qwen2", hidden_size=256, intermediate_size=256)) < 1e-4


def test_a_model_that_recomputes_its_activations_is_fused():
    limit_activations(model := backbone(), recompute_all=True)
    assert error(model) < 1e-5


def with_hook(model):
    model.layers[1].mlp.register_forward_hook(lambda _, __, output: output)


def with_patch(model):
    model.layers[1].mlp.forward = torch.tanh


def with_dora(model):
    get_peft_model(model, LoraConfig(r=2, target_modules=["q_proj"], use_dora=True))


@pytest.mark.parametrize("change", [with_hook, with_patch, with_dora])
@torch.no_grad()
def test_a_changed_model_is_not_fused(change):
    change(model := backbone())
    assert fused_backbone(model, torch.float32, 8) is None


def test_nor_is_another_architecture_or_a_model_too_large_to_copy(monkeypatch):
    assert fused_backbone(random_model("granite").base_model, torch.float32, 8) is None
    assert fused_backbone(backbone(hidden_act="gelu"), torch.float32, 8) is None
    monkeypatch.setattr(weights, "free_memory", lambda _: 1000)
    assert fused_backbone(backbone(), torch.float32, 8) is None


@pytest.mark.slow
def test_a_real_model_passes_the_trials_in_bfloat16():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    with torch.no_grad(), upcast_matmuls(torch.bfloat16):
        assert enable_packing(model)
        assert fused_backbone(model.base_model, torch.bfloat16, 8) is not None
