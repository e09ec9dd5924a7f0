import pytest
import torch

from stepward.config import Config
from stepward.doctor.dummy_solutions import dummy_solution
from stepward.doctor.random_models import NamedModel, write_random_model
from stepward.generation.generator import Generator
from stepward.models.engine.sampling import Decoding
from stepward.models.loading import load_model, load_tokenizer
from stepward.models.scratch import scratch_tokenizer
from stepward.records import Problem
from tests.parts import bpe_tokenizer, random_model


@pytest.mark.parametrize("architecture", ["llama", "gpt2", "gemma3_text"])
def test_a_random_model_needs_no_weights_and_writes_steps_to_the_limit(architecture, tmp_path):
    real, tokenizer = random_model(architecture, 104), scratch_tokenizer()
    for part in (real.config, tokenizer):
        part.save_pretrained(tmp_path / "named")
    write_random_model(NamedModel("model.model_name_or_path", str(tmp_path / "named")), Config(), tmp_path / "random")
    model = load_model(str(tmp_path / "random"), torch.float32)
    assert [w.shape for w in model.parameters()] == [w.shape for w in real.parameters()]
    generator = Generator(model, load_tokenizer(str(tmp_path / "random")), Config().format, response_length=100)
    samples = generator.sample([Problem("1", "1+1")], 16, Decoding(1.0), seed=0)
    assert {sample.cost for sample in samples} == {100}
    assert len({sample.solution.text for sample in samples}) == 16
    assert sum(len(sample.solution.steps) for sample in samples) > 2 * 16


def test_dummy_solution_has_the_length_that_is_asked_for():
    tokenizer = bpe_tokenizer()
    solution = dummy_solution(Problem("1", "q"), tokenizer, "\n", 400, index=0)
    assert len(solution.steps) == 8
    assert 380 <= len(tokenizer.encode(solution.text)) <= 400
