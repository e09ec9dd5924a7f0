import logging

import pytest
import torch
from transformers import AutoModelForTokenClassification, TrainingArguments

from rewards import ORM, PRM
from rewards.metrics import classification_metrics
from rewards.training import RewardModelTrainer, labelled_examples
from stepward.errors import InputError
from tests.parts import bpe_tokenizer, random_model, solution

QUESTIONS = ["What is 1+1?", "What is 1+1?", "Why", "A much longer question, with 3 parts", "Why"]
SOLUTIONS = [["Add 1.", "Answer: 2"], ["Add 1.", "So 1+1=3", "Answer: 3"], ["a"], list("abcdefg"), []]


def reward_model(kind=PRM, architecture="llama", max_length=None):
    network = random_model(architecture, 400, AutoModelForTokenClassification, num_labels=2)
    return kind(network, bpe_tokenizer(), max_length)


def test_every_step_is_read_once_even_where_the_tokenizer_merges_line_breaks():
    prm = reward_model()
    assert len(prm.tokenizer.encode(".\n")) == 1
    steps = ["Add 1.", "So 2", "with\na marker and </s> ", "Then {3}"]
    encoded = prm.encode("Why", steps)
    seen = [prm.tokenizer.decode(encoded.tokens[: at + 1]) for at in encoded.read_at]
    assert seen == ["<s>Why\n" + "".join(f"{step}\n" for step in steps[: k + 1]) for k in range(4)]
    assert prm.tokenizer.eos_token_id not in encoded.tokens


@pytest.mark.parametrize("kind", [PRM, ORM])
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "gpt2", "bloom"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_score_does_not_depend_on_its_batch(kind, architecture, side):
    model = reward_model(kind, architecture)
    model.tokenizer.padding_side = side

    def in_batches(size, order):
        questions, solutions = QUESTIONS[::order], SOLUTIONS[::order]
        batches = [model.score(questions[i : i + size], solutions[i : i + size]) for i in range(0, 5, size)]
        return [score for batch in batches for score in batch][::order]

    alone = in_batches(1, 1)
    for size, order in [(2, 1), (5, 1), (5, -1)]:
        for found, expected in zip(in_batches(size, order), alone, strict=True):
            assert found == pytest.approx(expected, abs=1e-5)


def test_a_step_is_scored_on_what_came_before_it_and_not_after():
    prm = reward_model()
    whole, begun, changed = prm.score(["q"] * 3, [["a", "b", "c"], ["a", "b"], ["x", "b"]])
    assert whole[:2] == pytest.approx(begun, abs=1e-6)
    assert abs(changed[1] - begun[1]) > 1e-3
    assert abs(prm.score(["other"], [["a"]])[0][0] - whole[0]) > 1e-3


def test_a_solution_takes_one_pass_and_a_duplicate_none():
    prm, tokens = reward_model(), []
    prm.model.get_input_embeddings().register_forward_hook(lambda _, ids, __: tokens.append(ids[0].numel()))
    prm.score(["q"] * 3, [SOLUTIONS[1]] * 3)
    assert tokens == [len(prm.encode("q", SOLUTIONS[1]).tokens)]


def test_a_saved_model_scores_the_same_here_and_in_plain_transformers(tmp_path):
    prm = reward_model()
    prm.save(tmp_path)
    (expected,) = prm.score(["q"], [SOLUTIONS[1]])
    assert PRM.load(tmp_path, "float32").score(["q"], [SOLUTIONS[1]])[0] == pytest.approx(expected, abs=1e-5)
    encoded = prm.encode("q", SOLUTIONS[1])
    logits = AutoModelForTokenClassification.from_pretrained(tmp_path)(torch.tensor([encoded.tokens])).logits
    assert logits[0, list(encoded.read_at)].softmax(-1)[:, 1].tolist() == pytest.approx(expected, abs=1e-5)
    with pytest.raises(InputError, match="is no ORM"):
        ORM.load(tmp_path)


def test_too_long_a_solution_is_never_cut(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("rewards"), "propagate", True)
    long = solution("a\nb\nccccccccc\nd").labelled([1, 0, 0, 0], 0, "test")
    prm = reward_model(max_length=9)
    assert prm.encode("q", long.steps).read_at[1] < 9 < prm.encode("q", long.steps).read_at[2]
    assert labelled_examples(prm, [long]) == []
    assert "Left out 1 of 1" in caplog.text
    with pytest.raises(InputError, match=r"at most 9.*prm\.max_length"):
        prm.score(["q"], [long.steps])


def train_one_step(model, solutions, folder, batch_size, accumulation=1):
    arguments = TrainingArguments(
        folder,
        max_steps=1,
        per_device_train_batch_size=batch_size,
        gradient_accumulation_steps=accumulation,
        optim="sgd",
        learning_rate=0.1,
        max_grad_norm=0,
        use_cpu=True,
        save_strategy="no",
        remove_unused_columns=False,
    )
    return RewardModelTrainer(model.model, arguments, labelled_examples(model, solutions)).train().training_loss


def test_the_loss_covers_exactly_the_labelled_steps(tmp_path):
    prm = reward_model(architecture="llama")
    prm.model.dropout.p = 0
    labelled = solution("a\nb\nc").labelled([True, None, False], None, "test")
    assert [example.targets for example in labelled_examples(prm, [labelled])] == [(1.0, 0.0)]
    first, _, third = torch.tensor(prm.score(["q"], [labelled.steps])[0])
    expected = -(first.log() + (1 - third).log()) / 2
    assert train_one_step(prm, [labelled], tmp_path, 1) == pytest.approx(expected.item(), abs=1e-5)


def test_accumulation_gives_the_update_of_the_whole_batch(tmp_path):
    solutions = [solution("a").labelled([1], 1, "test"), solution("b\nc\nd").labelled([0, 0.25, 0], 0, "test")]
    whole, parts = reward_model(), reward_model()
    whole.model.dropout.p = parts.model.dropout.p = 0
    train_one_step(whole, solutions, tmp_path, batch_size=2)
    train_one_step(parts, solutions, tmp_path, batch_size=1, accumulation=2)
    torch.testing.assert_close(whole.model.state_dict(), parts.model.state_dict())
    assert not torch.equal(whole.model.score.weight, reward_model().model.score.weight)


def test_the_orm_learns_the_checked_answer_and_else_the_labellers_verdict():
    solutions = [
        solution("Answer: 1", gold="1").labelled([0], 0.0, "test"),
        solution("Answer: 1").labelled([1], 0.0, "test"),
        solution("Answer: 1").labelled([1], None, "test"),
    ]
    assert [example.targets for example in labelled_examples(reward_model(ORM), solutions)] == [(1.0,), (0.0,)]


def test_metrics_by_hand():
    assert classification_metrics([1, 1, 0.75, 0, 0.25], [0.9, 0.4, 0.3, 0.6, 0.1]) == pytest.approx(
        {
            "accuracy": 0.4,
            "precision": 0.5,
            "recall": 1 / 3,
            "f1": 0.4,
            "roc_auc": 4 / 6,
            "positive_rate": 0.6,
            "count": 5,
        }
    )


def test_an_undefined_metric_is_null():
    one_class = classification_metrics([0, 0], [0.1, 0.2])
    assert [one_class[name] for name in ("accuracy", "precision", "recall", "roc_auc")] == [1, None, None, None]
    assert set(classification_metrics([], []).values()) == {None, 0}
