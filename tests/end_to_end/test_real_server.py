"""The teacher and the generator against a real server on loopback. docs/servers.md says how to start one."""

import os
from urllib.parse import urlsplit

import pytest
from huggingface_hub import try_to_load_from_cache

from rewards.labellers.teacher import check_teacher, teacher_labels, teacher_verdicts
from stepward.config import Config, SamplingConfig
from stepward.config.generator import GeneratorConfig
from stepward.config.servers import ServerConfig, TeacherConfig
from stepward.generation.generator import Task
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem
from stepward.run import Run
from tests.parts import solution
from tests.scripted import isolate

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROBLEM = Problem("p", "Name three fruits, each on a line of its own.")


@pytest.fixture
def run(tmp_path, monkeypatch):
    url = os.environ.get("STEPWARD_TEST_SERVER", "")
    if urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
        pytest.skip(f"STEPWARD_TEST_SERVER names no server on loopback that serves {MODEL}")
    if not isinstance(tokenizer_file := try_to_load_from_cache(MODEL, "tokenizer.json"), str):
        pytest.skip(f"{MODEL} is not in the Hugging Face cache")
    isolate(monkeypatch)
    config = Config(
        model=GeneratorConfig(tokenizer_file.removesuffix("tokenizer.json")),
        sampling=SamplingConfig(response_length=16),
        server=ServerConfig(url, model=MODEL, concurrency=2),
        teacher=TeacherConfig(url, model=MODEL, explain=False, max_reply_tokens=128, max_retries=1, concurrency=2),
    )
    return Run(config, tmp_path)


def test_the_teacher_labels_and_is_then_answered_from_the_cache(run):
    """A model of this size needs a server that enforces the schema."""
    given = [solution(f"2 + 3 = {total}\nAnswer: {total}", "What is 2 + 3?") for total in (5, 9)]
    check_teacher(run)
    labelled, report = teacher_labels(run, given, group=True)
    assert report["failed"] == report["unmetered_calls"] == 0 and report["tokens"] > 0
    assert all(len(s.labels) == 2 and {*s.labels, s.outcome_label} <= {0, 1} for s in labelled)
    again, report = teacher_labels(run, given, group=True)
    assert (again, report["calls"]) == (labelled, 0)
    assert teacher_verdicts(run, given[:1]) in ([True], [False])


def test_samples_differ_and_follow_their_seeds(run):
    run.config.server.concurrency = 1  # what else is in the server's batch changes its rounding
    run.config.sampling.response_length = 4
    generator = run.load_generator()
    generator.solve([PROBLEM], 1, Decoding(0), seed=0)  # so does whether the prompt is in its cache
    first, second = (generator.solve([PROBLEM], 3, Decoding(1.5), seed=0)[0] for _ in range(2))
    assert first == second and len({sample.solution.text for sample in first}) > 1
    assert any(sample.solution.truncated and sample.cost == 4 for sample in first)


def test_a_response_drawn_step_by_step_is_the_one_drawn_at_once(run):
    def draw(begun, one_step):
        return generator.solve([Task(PROBLEM, begun, one_step)], 1, Decoding(0), seed=0)[0][0]

    generator = run.load_generator()
    whole, step = draw("1.", False), draw("1.", True)
    assert step.paused and step.solution.steps == whole.solution.steps[:1] and 0 < step.cost < whole.cost
    assert draw(step.solution.text, True).solution.steps == whole.solution.steps[:2]
