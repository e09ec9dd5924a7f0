import json
import re
import subprocess
import sys

import pytest
import torch
from transformers import AutoConfig

from stepward.cli.plan import main
from stepward.config import Config, ModelSettings, ScratchConfig
from stepward.config.loading import load_config
from stepward.errors import InputError
from stepward.memory import out_of_memory_advice, shapes
from stepward.memory.launches import Launch, current_launch, read_launch
from stepward.memory.phases import _STAGES, phases
from stepward.memory.setup import Device, Setup, planned_device
from stepward.memory.shapes import Shape
from stepward.memory.usage import GIB
from stepward.models.loading import empty_model
from stepward.runtime.devices import compute_dtype
from stepward.stages import all_stages

# A tied Llama of four layers. Its folder has a config and nothing else.
SHAPE = {"hidden_size": 4096, "intermediate_size": 8192, "num_hidden_layers": 4, "num_key_value_heads": 8}
WEIGHTS = 32_000 * 4096 + 4 * (2 * 4096 * 4096 + 2 * 4096 * 1024 + 3 * 4096 * 8192 + 2 * 4096) + 4096
JOINED = 4 * 4096 * (4096 + 2 * 1024 + 2 * 8192)  # the weights that a GPU copies for sampling
ROW = 70 + 100 + 512  # on a GPU, a short system prompt is in every row of the KV cache


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Flags that put it in each place of `paper`, with the batches, critic and reference that the figures count on."""
    folder = tmp_path_factory.mktemp("model")
    AutoConfig.for_model("llama", tie_word_embeddings=True, **SHAPE).save_pretrained(folder)
    names = [word for name in ("model", "prm", "orm") for word in (f"--{name}.model_name_or_path", str(folder))]
    return [
        *names,
        "--ppo.advantages=gae",
        "--ppo.kl_coef=0.05",
        "--sampling.batch_size",
        "256",
        "--ppo.max_tokens_per_pass",
        "4096",
        "--ppo.episodes_per_update",
        "null",
        "--ppo.gradient_accumulation_steps",
        "8",
    ]


@pytest.fixture
def plan(models, capsys):
    def run(flags):
        main(["--config", "paper", "--json", *models, *flags.split()])
        return json.loads(capsys.readouterr().out)

    return run


@pytest.fixture(scope="module")
def full(models):
    return load_config("paper", [*models, "--model.use_peft", "false"])


def ppo_phases(config, launch, is_gpu=True):
    return phases(Setup(config, launch, Device(is_gpu, 80 * GIB)), "ppo")


@pytest.mark.parametrize(
    ("launch", "weights", "gradients", "optimiser", "main"),
    [  # bytes a weight, with the reference and two reward models
        (Launch(), 4 + 4 + 2 * 2, 4, 8, 0),
        (Launch(4), 4 + 4 + 2 * 2, 4 + 4, 8, 0),
        (Launch(4, zero_stage=2), 4 * 2, (2 + 4) / 4, 12 / 4, 0),
        (Launch(4, zero_stage=3), 4 * 2 / 4, (2 + 4) / 4, 12 / 4, 0),
        (Launch(4, 1, 3, True, True), 0, 0, 0, (4 * 2 + 2 + 4 + 12) / 4),
    ],
)
def test_an_optimiser_step_holds_each_launch_s_share(full, launch, weights, gradients, optimiser, main):
    usage = ppo_phases(full, launch)["stepping"]
    found = (usage.weights, usage.gradients, usage.optimiser, usage.main - 0.75 * GIB)
    assert found == pytest.approx([WEIGHTS * size for size in (weights, gradients, optimiser, main)])


def test_zero3_gathers_only_the_models_in_use(full):
    found = ppo_phases(full, Launch(4, zero_stage=3))
    gathered = {name: (usage.weights - found["stepping"].weights) / (2 * WEIGHTS) for name, usage in found.items()}
    assert [gathered[name] for name in ("sampling", "scoring", "predicting")] == pytest.approx(
        [1 + JOINED / WEIGHTS, 2, 2]
    )
    assert found["sampling"].cache == pytest.approx(256 * ROW * 4 * 2 * 1024 * 2, rel=0.01)


@pytest.mark.parametrize(
    ("stored", "flags", "size"),
    [
        ("bfloat16", "--precision float32", 4 + 2),
        ("float32", "--precision float32", 4 + 4),
        ("bfloat16", "--precision float32 --warmup.source own", 4 + 4),
        ("bfloat16", "--precision bfloat16", 2 + 2),
    ],
)
def test_a_cpu_s_copies_take_two_bytes_until_the_weights_are_tuned(stored, flags, size, tmp_path):
    AutoConfig.for_model("llama", tie_word_embeddings=True, dtype=stored, **SHAPE).save_pretrained(tmp_path)
    config = load_config("paper", ["--model.model_name_or_path", str(tmp_path), *flags.split()])
    usage = phases(Setup(config, Launch(), Device(False, 80 * GIB, has_bfloat16=False)), "generate")["sampling"]
    assert usage.weights == pytest.approx(size * WEIGHTS, rel=0.001)


@pytest.mark.parametrize(("spare", "size"), [(2.2, 2 + 2), (1.8, 2)])
def test_a_cpu_copies_mapped_weights_wherever_they_fit_because_their_file_counts_as_free(spare, size, tmp_path):
    AutoConfig.for_model("llama", tie_word_embeddings=True, dtype="bfloat16", **SHAPE).save_pretrained(tmp_path)
    config = load_config("paper", ["--model.model_name_or_path", str(tmp_path), "--precision", "bfloat16"])

    def sampling(memory):
        return phases(Setup(config, Launch(), Device(False, memory)), "generate")["sampling"]

    held = sampling(0).weights
    assert sampling(held + spare * WEIGHTS).weights == pytest.approx(size * WEIGHTS, rel=0.001)


@pytest.mark.parametrize(("is_gpu", "tokens"), [(True, 256 * ROW), (False, 32 * 96 + 256 * (4 + 512))])
def test_the_samples_of_a_question_share_its_full_pages_on_a_cpu(is_gpu, tokens, models):
    config = load_config("paper", [*models, "--generate.num_samples", "8"])
    usage = phases(Setup(config, Launch(), Device(is_gpu, 80 * GIB)), "generate")["sampling"]
    assert usage.cache == pytest.approx(tokens * 4 * 2 * 1024 * 2, rel=0.01)


def test_frozen_models_are_offloaded_from_a_gpu_and_not_from_a_cpu(models, full):
    offloading = load_config("paper", [*models, "--model.use_peft", "false", "--ppo.offload_frozen", "true"])
    stays, goes = (ppo_phases(config, Launch())["training"] for config in (full, offloading))
    assert stays.total - goes.total == goes.main - stays.main == (4 + 2 * 2) * WEIGHTS
    assert ppo_phases(full, Launch(), is_gpu=False) == ppo_phases(offloading, Launch(), is_gpu=False)


def test_a_batch_of_problems_holds_all_their_solutions(plan):
    def training(flags):
        return plan(f"--memory 999 --generate.num_samples 8 {flags}")["stages"]["train-prm"]["moments"]["training"]

    two = "--prm.per_device_train_batch_size 2"
    assert training(f"{two} --prm.batch_by_problem true") == training("--prm.per_device_train_batch_size 16")
    assert training(two) != training("--prm.per_device_train_batch_size 16")


def test_every_stage_has_a_plan_and_a_server_takes_the_generator_away(plan, models):
    assert list(_STAGES) == list(all_stages(Config()))
    more = "--warmup.source own --select.after_ppo true --ppo.separate_critic true"
    teacher = f"--label.labeller teacher --teacher.model_name_or_path {models[1]}"
    stages = plan(f"--memory 999 --server.base_url http://localhost:8000/v1 {more} {teacher}")["stages"]
    assert list(stages) == list(_STAGES)
    models_held = [
        stages[name]["weights"] * GIB / (2 * WEIGHTS) for name in ("generate", "label", "select", "select-ppo")
    ]
    assert models_held == pytest.approx([0, 1, 2, 3 + JOINED / WEIGHTS], abs=0.01)


@pytest.mark.parametrize(
    "flags",
    [
        "--memory 9.7",
        "--memory 12 --model.use_peft false --num_processes 4",
        "--memory 10.5 --device cpu --precision float32",
    ],
)
def test_each_advised_change_fits_when_it_is_made(plan, flags):
    found = plan(flags)
    assert not found["fits"]
    assert found["changes"][0]["is_enough"]
    for change, line in zip(found["changes"], re.findall("^  .*", found["advice"], re.MULTILINE), strict=True):
        made = re.sub(r"launch with|,? ?(and )?add|\(.*", " ", line).replace("--config_file", "--launch")
        again = plan(f"{flags} {made}")
        assert again["fits"] == change["is_enough"]
        assert again["peak"] == pytest.approx(change["peak"], abs=0.001)


def test_it_says_so_when_nothing_is_enough(plan):
    found = plan("--memory 2")
    assert found["advice"].startswith("No setting or launch is enough")
    assert {change["is_enough"] for change in found["changes"]} == {False}


def test_the_table_has_every_stage_and_the_verdict(capsys):
    main(["--memory", "8", "--launch", "zero3", "--num_processes", "4"])
    text = capsys.readouterr().out
    assert "4 processes under ZeRO-3" in text
    assert re.search(r"weights +gradients +optimiser +cache +activations +overhead +total", text)
    assert re.search(r"^ppo +\w+( +\d+\.\d){8}$", text, re.MULTILINE)
    assert re.search(r"It fits: \d\.\d of 8.0 GiB", text)


def test_processes_on_a_cpu_share_its_memory(plan):
    assert plan("--device cpu --memory 400 --launch ddp")["memory"] == 200


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--memory 0", "no number of GiB above 0"),
        ("--memory nan", "no number of GiB above 0"),
        ("--num_processes 0", "no whole number"),
        ("--launch zero4", "no launch file zero4.*zero3"),
        ("--launch multi_node --num_processes 3", "multiple of 2"),
        ("--ppo.lamda 1", "Did you mean ppo.lam"),
        ("--prm.model_name_or_path ./nowhere", "no such folder. Set prm.model_name_or_path"),
        ("--model.use_peft true --model.lora_target_modules [none]", "Set model.lora_target_modules"),
    ],
)
def test_bad_input_is_refused(flags, message):
    with pytest.raises(InputError, match=message):
        main(flags.split())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("distributed_type: FSDP", "does not run under FSDP"),
        ("num_processes: many", "num_processes is 'many'"),
        ("{distributed_type: DEEPSPEED, deepspeed_config: {zero_stage: 4}}", "no ZeRO stage 4"),
        ("{distributed_type: DEEPSPEED, deepspeed_config: 3}", "deepspeed_config is unclear"),
    ],
)
def test_a_bad_launch_file_is_refused(tmp_path, text, message):
    (tmp_path / "launch.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        read_launch(str(tmp_path / "launch.yaml"))


def test_a_launch_is_read_from_its_file_or_its_variables(tmp_path):
    assert read_launch("single_gpu") == current_launch({}) == Launch()
    assert read_launch("launch/ddp.yaml") == current_launch({"WORLD_SIZE": "2"}) == Launch(2)
    running = {"WORLD_SIZE": "2", "ACCELERATE_USE_DEEPSPEED": "true", "ACCELERATE_DEEPSPEED_ZERO_STAGE": "3"}
    offloading = {f"ACCELERATE_DEEPSPEED_OFFLOAD_{part}_DEVICE": "cpu" for part in ("OPTIMIZER", "PARAM")}
    assert read_launch("zero3_offload") == current_launch(running | offloading) == Launch(2, 1, 3, True, True)
    assert read_launch("multi_node") == current_launch(running | {"WORLD_SIZE": "16", "LOCAL_WORLD_SIZE": "8"})
    file = tmp_path / "deepspeed.json"
    file.write_text(json.dumps({"zero_optimization": {"stage": 2, "offload_optimizer": {"device": "cpu"}}}))
    assert current_launch(running | {"ACCELERATE_DEEPSPEED_CONFIG_FILE": str(file)}) == Launch(2, 1, 2, True)


@pytest.mark.parametrize("memory", [9, 999])
def test_running_out_gives_settings_whether_or_not_the_plan_fits(models, monkeypatch, memory):
    monkeypatch.setattr("stepward.memory.planned_device", lambda launch: Device(True, memory * GIB))
    monkeypatch.setenv("WORLD_SIZE", "2")
    advice = out_of_memory_advice(load_config("paper", models), "ppo")
    assert "2 processes under DDP" in advice
    assert "add --" in advice
    assert ("other programs" in advice) == (memory == 999)


def test_running_out_gives_advice_when_there_is_no_plan():
    advice = out_of_memory_advice(load_config("tiny", ["--model.model_name_or_path", "./nowhere"]), "ppo")
    assert advice.startswith("Lower sampling.batch_size")


def test_a_plan_for_llama_s_relatives_needs_no_torch(models):
    code = "import sys; sys.modules['torch'] = None; from stepward.cli import main; main(sys.argv[1:])"
    command = [sys.executable, "-c", code, "plan", "--config", "paper", "--memory", "80", *models]
    assert "It fits" in subprocess.run(command, capture_output=True, text=True).stdout


@pytest.mark.parametrize("family", [*shapes._LIKE_LLAMA, None])
@pytest.mark.parametrize("is_tied", [False, True])
def test_a_config_file_gives_the_shape_that_the_model_has(family, is_tied, tmp_path):
    settings, scratch = ModelSettings(use_peft=is_tied, lora_frozen_blocks=1), ScratchConfig()
    if family:
        AutoConfig.for_model(family, tie_word_embeddings=is_tied, dtype="bfloat16", **SHAPE).save_pretrained(tmp_path)
        settings.model_name_or_path = str(tmp_path)
    counted = Shape.of(empty_model(settings, "model.model_name_or_path", scratch))
    assert vars(shapes._from_config_file(settings, scratch)) == pytest.approx(vars(counted), rel=1e-4)


def test_this_machine_is_planned_for_as_torch_finds_it():
    device = planned_device(Launch())
    assert (device.is_gpu, device.has_bfloat16) == (torch.cuda.is_available(), compute_dtype("auto") == torch.bfloat16)


@pytest.mark.parametrize(
    ("flags", "fastest"),
    [
        ("--memory 80 --launch zero3", "ddp"),
        ("--memory 80 --launch zero3 --num_processes 1", "single_gpu"),
        ("--memory 17 --num_processes 4 --model.use_peft false", "zero2"),
        ("--memory 2", None),
    ],
)
def test_it_names_the_fastest_launch_that_fits(plan, flags, fastest):
    assert plan(flags)["fastest_launch"] == fastest


def test_sampling_takes_as_many_rows_as_fit(models):
    config = load_config("paper", [*models, "--sampling.batch_size", "4096"])
    small, large = (
        phases(Setup(config, Launch(), Device(True, size * GIB)), "generate")["sampling"] for size in (16, 99)
    )
    assert 10 * GIB < small.total < 16 * GIB
    assert large.cache == pytest.approx(4096 * ROW * 4 * 2 * 1024 * 2, rel=0.01)


def test_the_math_variant_differs_from_paper_in_its_data_and_not_its_models():
    paper, math = load_config("paper"), load_config("paper_math")
    assert (math.model, math.prm, math.orm, math.ppo) == (paper.model, paper.prm, paper.orm, paper.ppo)
    assert "MATH" in math.data.train


def test_a_colocated_vllm_holds_its_share_throughout_and_a_server_none(models):
    def planned(stage, flags=""):
        config = load_config("paper", [*models, *flags.split()])
        return phases(Setup(config, Launch(), Device(True, 80 * GIB)), stage)

    colocated = "--sampling.backend vllm --sampling.vllm_gpu_memory_utilization 0.25"
    served = f"{colocated} --sampling.vllm_server_base_url http://127.0.0.1:8000"
    sampling = planned("generate", colocated)["sampling"]
    assert (sampling.weights, sampling.total - sampling.overhead) == (2 * WEIGHTS, 20 * GIB)
    assert planned("ppo", colocated)["training"].total == pytest.approx(planned("ppo")["training"].total + 20 * GIB)
    assert planned("ppo", served)["training"] == planned("ppo")["training"]
    assert planned("ppo", served)["sampling"].cache == 0
