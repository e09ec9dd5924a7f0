import pickle
from statistics import fmean

import pytest
from datasets import Dataset
from transformers import AutoModelForTokenClassification
from trl import GRPOConfig, GRPOTrainer, RLOOConfig, RLOOTrainer

from stepward import ORM, PRM, InputError, trl_reward, verl_reward
from stepward.models.scratch import scratch_tokenizer
from tests.parts import random_model

TOKENIZER = scratch_tokenizer()
QUESTION, STEPS = "47+8-3", ["47+8=55", "55-3=52", "Answer: 52"]
TEXT = "\n".join(STEPS)


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in (PRM, ORM):
        network = random_model(vocab_size=len(TOKENIZER), kind=AutoModelForTokenClassification)
        kind(network, TOKENIZER, max_length=100).save(folder / kind.kind)
    random_model(vocab_size=len(TOKENIZER)).save_pretrained(folder / "policy")
    return folder


def chat(*turns):
    return [{"role": role, "content": content} for role, content in turns]


def test_the_reward_is_the_worst_step_or_the_outcome_in_every_format(models):
    (steps,), (outcome,) = (kind.load(models / kind.kind).score([QUESTION], [STEPS]) for kind in (PRM, ORM))
    earlier = [("system", "Be brief."), ("user", "1+1"), ("assistant", "2")]
    prompts = [QUESTION, chat(("user", QUESTION)), chat(("user", [{"type": "text", "text": QUESTION}]))]
    completions = [TEXT, chat(("assistant", TEXT)), chat(("assistant", f"<think>So\n</think>{TEXT}"))]
    assert trl_reward(models / "prm")(prompts, completions) == pytest.approx([min(steps)] * 3)
    assert trl_reward(str(models / "orm"))(prompts, completions) == pytest.approx([outcome] * 3)
    whole = f"System: Be brief.\n\nUser: 1+1\n\nAssistant: 2\n\nUser: {QUESTION}"
    in_turns, as_text = trl_reward(models / "prm")([chat(*earlier, ("user", QUESTION)), whole], [TEXT] * 2)
    assert in_turns == pytest.approx(as_text) != min(steps)
    by_column = trl_reward(PRM.load(models / "prm"), aggregate="mean", question_column="problem")
    assert by_column([f"Solve: {QUESTION}"], [TEXT], problem=[QUESTION]) == pytest.approx([fmean(steps)])
    with pytest.raises(InputError, match="no column 'problem'"):
        by_column([QUESTION], [TEXT])


@pytest.mark.parametrize("kind", ["prm", "orm"])
def test_a_response_that_is_empty_or_has_no_answer_or_is_too_long_earns_nothing(models, kind):
    rewards = trl_reward(models / kind)([QUESTION] * 4, ["", "Let us see", "1+1=2\n" * 30 + TEXT, TEXT])
    assert rewards[:3] == [0, 0, 0] and rewards[3] > 0


def test_verl_calls_it_by_keywords_in_another_process(models):
    compute_score = pickle.loads(pickle.dumps(verl_reward(models / "prm", aggregate="last")))
    row = {"data_source": "sums", "solution_str": TEXT, "ground_truth": "52"}
    expected = PRM.load(models / "prm").score([QUESTION], [STEPS])[0][-1]
    assert compute_score(**row, extra_info={"question": QUESTION, "index": 3}) == pytest.approx(expected)
    with pytest.raises(InputError, match="question_key"):
        compute_score(**row, extra_info=None)


@pytest.mark.parametrize("is_conversational", [False, True])
@pytest.mark.parametrize(("trainer", "config"), [(GRPOTrainer, GRPOConfig), (RLOOTrainer, RLOOConfig)])
def test_the_real_trainers_learn_from_it(models, tmp_path, trainer, config, is_conversational):
    prm, seen = PRM.load(models / "prm"), []

    def spy(completions, **_):
        seen.extend(text[0]["content"] if is_conversational else text for text in completions)
        return [0.0] * len(completions)

    sizes = {"max_steps": 1, "per_device_train_batch_size": 4, "num_generations": 4, "max_completion_length": 8}
    settings = config(tmp_path, **sizes, use_cpu=True, bf16=False, report_to="none", save_strategy="no")
    prompts = Dataset.from_dict({"prompt": [chat(("user", QUESTION)) if is_conversational else QUESTION] * 2})
    functions = [trl_reward(prm, require_answer=False), trl_reward(models / "orm", require_answer=False), spy]
    settings.logging_steps = 1
    running = trainer(str(models / "policy"), functions, settings, prompts, processing_class=TOKENIZER)
    running.train()
    logged = running.state.log_history[0]
    solutions = [[line.strip() for line in text.split("\n") if line.strip()] for text in seen]
    expected = fmean(min(scores, default=0) for scores in prm.score([QUESTION] * 4, solutions))
    assert logged["rewards/prm/mean"] == pytest.approx(expected, abs=1e-3)
    assert logged["rewards/orm/mean"] > 0 and logged["grad_norm"] > 0
