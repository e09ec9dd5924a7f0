"""What the released docs/python.md says in its sentences and tables. test_examples.py has its code."""

import dataclasses
import json
import pkgutil
from pathlib import Path

import pytest
from peft import LoraConfig
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer

from rewards import ORM, PRM, aggregate
from rewards.labellers.arithmetic import check_step
from rl import PPOConfig, PPOTrainer, Reward, RewardConfig
from selection import Answerer, Candidate, ScoredSolution, pick
from stepward import (
    Config,
    InputError,
    LabelledSolution,
    Problem,
    Solution,
    extract_answer,
    load_config,
    read_labels,
    read_problems,
    same_answer,
)
from tests.promises.program import rows

QUESTIONS, SOLUTIONS = ["47+8-3"], [["47+8=45", "45-3=42", "Answer: 42"]]
STEPS = ("I guess 55.", "Answer: 55")
SOLUTION = Solution("1", "47+8", "\n".join(STEPS), STEPS, answer="55", is_correct=True, truncated=False)
PUBLIC_NAMES = {
    "stepward": "Problem Solution LabelledSolution read_problems read_labels load_verifier extract_answer same_answer "
    "Config load_config InputError",
    "rewards": "PRM ORM StepScorer OutcomeScorer aggregate trl_reward verl_reward",
    "selection": "Answerer ScoredSolution pick Candidate",
    "rl": "PPOTrainer PPOConfig Reward RewardConfig",
}


@pytest.fixture(scope="module")
def prm(finished):
    return PRM.load(finished / "prm", precision="float32", convention="auto", separator="\n", trust_remote_code=False)


@pytest.fixture(scope="module")
def orm(finished):
    return ORM.load(str(finished / "orm"), "float32")


@pytest.fixture(scope="module")
def answerer(finished):
    return Answerer.load(finished, ["--select.num_samples", "4"])


class DistrustsGuesses:
    def score(self, questions, solutions):
        return [[0.1 if "guess" in step else 0.9 for step in steps] for steps in solutions]


@pytest.mark.parametrize("package", PUBLIC_NAMES)
def test_public_names_come_from_their_package_and_from_stepward(package):
    for name in PUBLIC_NAMES[package].split():
        assert pkgutil.resolve_name(f"{package}:{name}") is pkgutil.resolve_name(f"stepward:{name}")


def test_settings_and_answers():
    config = load_config("small", ["--ppo.lam", "0.9"])
    assert isinstance(config, Config) and config.ppo.lam == 0.9
    assert isinstance(config.ppo, PPOConfig) and isinstance(config.reward, RewardConfig)
    assert extract_answer("9 * 2 = 18\nAnswer: Tom has 18 apples.") == "18"
    assert same_answer("3/4", r"\frac{6}{8}") is True
    assert same_answer(None, "3") is False
    with pytest.raises(InputError):
        extract_answer(18)
    assert [check_step(step) for step in ("2 + 2 = 4", "2 + 2 = 5", "Let us think.")] == [1, 0, None]


def test_files_and_records(finished):
    Path("own.csv").write_text("id,riddle,key\na,47+8,55\n")
    problems = read_problems("own.csv", split="train", question_column="riddle", answer_column="key")
    assert [(p.id, p.question, p.answer, p.solution) for p in problems] == [("a", "47+8", "55", None)]
    assert isinstance(problems[0], Problem) and len({Problem("1", "47+8"), Problem("1", "47+8"), *problems}) == 2

    stored = rows((finished / "labels.jsonl").read_text())
    labels = read_labels(finished / "labels.jsonl", split="train", alternatives=True)
    assert isinstance(labels[0], LabelledSolution) and labels[0].labeller == "exact"
    for record, row in zip(labels, stored, strict=True):
        assert json.loads(json.dumps({key: getattr(record, key) for key in row})) == row

    with pytest.raises(dataclasses.FrozenInstanceError):
        SOLUTION.answer = "56"


def test_scoring(prm, orm):
    (step_scores,), (outcome,) = prm.score(QUESTIONS, SOLUTIONS), orm.score(QUESTIONS, SOLUTIONS)
    assert len(step_scores) == 3 and all(0 < p < 1 for p in (*step_scores, outcome, prm.threshold, orm.threshold))
    assert prm.score(QUESTIONS, SOLUTIONS, desc="bar") == [step_scores]
    assert orm.score(QUESTIONS, SOLUTIONS, desc="bar") == [outcome]
    ways = ("mean", "min", "product", "last")
    assert [aggregate([0.25, 1, 0.25, 0.5], how) for how in ways] == [0.5, 0.25, 0.03125, 0.5]


def test_picking():
    candidates = [Candidate("43", 0.4, 0.1), Candidate("53", prm_score=0.9, orm_score=0.2), Candidate("43.0", 0.6, 0.3)]
    assert [pick(name, candidates) for name in ("cot", "majority", "orm", "prm", "weighted")] == [0, 0, 2, 1, 2]


@pytest.mark.parametrize("strategy", ["direct", "cot", "majority", "orm", "prm", "weighted", "critic", "beam", "mcts"])
def test_answering(answerer, strategy):
    scored = answerer.solve("47+8", strategy=strategy)
    assert isinstance(scored, ScoredSolution) and scored.solution.question == "47+8" and scored.tokens > 0
    assert len(scored.step_scores) == len(scored.solution.steps)


def test_a_reward_of_ones_own():
    reward = Reward(
        RewardConfig(orm_weight=0, clip_threshold=0.5),
        prm=DistrustsGuesses(),
        outcome_function=lambda solution: 1.0 if solution.is_correct else 0.0,
        step_function=lambda solution: [2.0] * len(solution.steps),
    )
    assert reward([SOLUTION]).total.tolist() == pytest.approx([-0.4 + 1 + 2 * 2])


def test_ppo(finished, prm, orm):
    settings = load_config(finished / "config.yaml", ["--format.system_prompt", "1+1"])

    def build(episodes):
        return PPOTrainer(
            AutoModelForCausalLM.from_pretrained(finished / "warmup"),
            AutoTokenizer.from_pretrained(finished / "warmup"),
            Reward(RewardConfig(), prm, orm),
            train_dataset=[Problem("1", "47+8"), Problem("2", "52-6")],
            eval_dataset=[Problem("3", "11+2", "13")],
            config=dataclasses.replace(settings.ppo, total_episodes=episodes, response_length=8, save_steps=1),
            output_dir="my-ppo",
            peft_config=LoraConfig(r=2, target_modules="all-linear"),
            prompt_format=settings.format,
            verifier="math",
            sampling=settings.sampling,
            precision="float32",
            seed=3,
        )

    first = build(8)
    first.train()
    trainer = build(16)
    trainer.train(resume_from_checkpoint=True)
    assert isinstance(trainer, Trainer) and [row["update"] for row in trainer.updates] == [1, 2]
    assert trainer.updates[0] == first.updates[0]
    curves = rows(Path("my-ppo/metrics.jsonl").read_text())
    assert [row["reward/total"] for row in curves] == [row["reward/total"] for row in trainer.updates]
    assert trainer.alarms == [] and trainer.load_best() in (1, 2)
    trainer.save_model("my-ppo/final")
    assert Path("my-ppo/final/adapter_model.safetensors").is_file()
