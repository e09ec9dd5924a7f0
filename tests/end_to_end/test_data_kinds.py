"""PPO on a pretrained model from each kind of data, with the verifier as the reward and no flag about its shape."""

import json

import pandas as pd
import pytest
from huggingface_hub import snapshot_download

from rl import PPOTrainer
from tests.end_to_end.commands import lines, summary

pytestmark = pytest.mark.slow

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONFIG = f"""
data: {{train_limit: 6, validation_limit: 1, test_limit: 1}}
model: {{model_name_or_path: {MODEL}, use_peft: true}}
format:
  examples: [{{question: "What is 2 + 2?", solution: "Answer: 4"}}]
sampling: {{temperature: 0.7, response_length: 24}}
reward: {{prm_weight: 0, orm_weight: 0, checker_weight: 1}}
ppo:
  total_episodes: 16
  per_device_train_batch_size: 8
  gradient_accumulation_steps: 1
  num_generations: 8
  num_ppo_epochs: 1
  num_mini_batches: 1
"""
NUMBERS = range(2, 22)
SYSTEM = "You teach arithmetic."


@pytest.fixture(scope="module", autouse=True)
def downloaded():
    try:
        snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    except OSError as error:
        pytest.skip(f"{MODEL} cannot be downloaded: {error}")


def user(text):
    return {"role": "user", "content": text}


def json_lines(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def trl(folder):
    system = {"role": "system", "content": SYSTEM}
    rows = [{"prompt": [system, user(f"What is {n} + 1?")], "solution": str(n + 1)} for n in NUMBERS]
    return json_lines(folder / "trl.jsonl", rows)


def verl(folder):
    rows = [
        {
            "data_source": "sums",
            "prompt": [user(f"What is {n} + 1?")],
            "ability": "math",
            "reward_model": {"style": "rule", "ground_truth": str(n + 1)},
            "extra_info": {"split": "train", "index": n},
        }
        for n in NUMBERS
    ]
    pd.DataFrame(rows).to_parquet(folder / "verl.parquet")
    return folder / "verl.parquet"


def multiple_choice(folder):
    rows = [{"question": f"Is {n} even or odd?", "choices": ["even", "odd"], "answer": n % 2} for n in NUMBERS]
    return json_lines(folder / "choices.jsonl", rows)


def big_bench_hard(folder):
    rows = [{"input": f"Is {n} even?\nOptions:\n(A) Yes\n(B) No", "target": f"({'AB'[n % 2]})"} for n in NUMBERS]
    (folder / "parity.json").write_text(json.dumps({"canary": "Not for training corpora.", "examples": rows}))
    return folder / "parity.json"


def reasoning_gym(_):
    pytest.importorskip("reasoning_gym")
    return "reasoning_gym:leg_counting:size=20,min_animals=1,max_animals=1"


def logic(_):
    return "logic"


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        (trl, f"system\n{SYSTEM}"),
        (verl, "user\nWhat is"),
        (multiple_choice, "?\nA) even\nB) odd<|im_end|>"),
        (big_bench_hard, "Options:\n(A) Yes\n(B) No<|im_end|>"),
        (reasoning_gym, "legs"),
        (logic, "\nA) True\nB) False<|im_end|>"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_ppo_runs_from_data_as_it_comes(stepward, tmp_path, monkeypatch, source, shown):
    prompts, solutions, score = [], [], PPOTrainer.score

    def watched(trainer, batch, update):
        prompts.extend(trainer.generator.tokenizer.decode(sample.prompt) for sample in batch.samples)
        solutions.extend(sample.solution for sample in batch.samples)
        return score(trainer, batch, update)

    monkeypatch.setattr(PPOTrainer, "score", watched)
    (tmp_path / "short.yaml").write_text(CONFIG)
    status, _, errors = stepward("ppo", "--config", "short.yaml", "--data.train", source(tmp_path))
    assert status == 0, errors
    assert len(prompts) == 16 and all(shown in prompt for prompt in prompts)
    assert all(solution.is_correct is not None for solution in solutions)
    assert all(solution.answer in ("A", "B", None) for solution in solutions if solution.problem.choices)

    folder = tmp_path / "runs/short"
    paid = [0 if solution.truncated else solution.is_correct or solution.partial_credit for solution in solutions]
    rewards = [update["reward/checker"] for update in lines(folder / "ppo/metrics.jsonl")]
    assert rewards == pytest.approx([sum(paid[:8]) / 8, sum(paid[8:]) / 8])
    assert summary(folder)["ppo"]["after"]["count"] == 1
    assert (folder / "ppo/final/adapter_model.safetensors").is_file()
