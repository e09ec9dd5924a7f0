"""The teacher in this process, on small random models."""

from statistics import fmean

import pytest
import torch

from rewards.labellers.teacher import check_teacher, teacher_labels, teacher_verdicts
from rewards.labellers.teacher.questions import EXAMPLES, questions
from rewards.labellers.teacher.ratings import RatingTask
from stepward.config import Config, FormatConfig
from stepward.config.servers import TeacherConfig
from stepward.errors import InputError
from stepward.generation.prompts import encode_prompt
from stepward.models.scratch import scratch_tokenizer
from stepward.run import Run
from tests.parts import random_model, solution

TOKENIZER = scratch_tokenizer()
SOLUTIONS = [solution("1+1=2\n2+2=5\nso\nthen\nAnswer: 5"), solution("1+1=2\nAnswer: </s>"), solution("7", "other")]


def encoded(turns):
    return encode_prompt(turns[-1].content, TOKENIZER, FormatConfig(), turns[:-1])


def saved_teacher(folder, architecture="llama", seed=0, **settings):
    model = random_model(architecture, len(TOKENIZER), seed=seed, max_position_embeddings=1024)
    model.save_pretrained(folder / "model")
    TOKENIZER.save_pretrained(folder / "model")
    teacher = TeacherConfig(model_name_or_path=str(folder / "model"), **settings)
    return Run(Config(precision="float32", teacher=teacher), folder / "run"), model


@pytest.mark.parametrize("architecture", ["llama", "gemma2"])  # with packed passes, and without
@torch.no_grad()
def test_a_label_is_the_odds_of_correct_less_the_models_leaning(tmp_path, architecture):
    run, model = saved_teacher(tmp_path, architecture)
    yes, no = (TOKENIZER.convert_tokens_to_ids(list(letters)) for letters in ("Cc", "Ii"))

    def log_odds(turns):
        chances = model(torch.tensor([encoded(turns)])).logits[0, -1].softmax(-1)
        return float((chances[yes].sum() / chances[no].sum()).log())

    def odds(task, kind):
        return list(map(log_odds, questions(task)[kind]))

    def expected(given, kind):
        known = [pair for task, truth in EXAMPLES for pair in zip(odds(task, kind), truth[kind], strict=True)]
        leaning = fmean(fmean(value for value, truth in known if truth == side) for side in (True, False))
        return (torch.tensor(odds(RatingTask(given.question, given.steps, "steps"), kind)) - leaning).sigmoid().tolist()

    labelled, report = teacher_labels(run, SOLUTIONS)
    assert labelled[0].labels == pytest.approx(expected(SOLUTIONS[0], "right"), abs=1e-4)
    assert [labelled[0].outcome_label] == pytest.approx(expected(SOLUTIONS[0], "answer"), abs=1e-4)
    assert labelled[0].labels[0] == pytest.approx(labelled[1].labels[0])  # no later line is shown
    assert teacher_verdicts(run, SOLUTIONS) == [s.outcome_label >= 0.5 for s in labelled]
    assert report["failed"] == 0


def test_grouping_keeps_every_line_and_the_last_one_alone(tmp_path):
    long = solution("\n".join(f"{n}{'+-*'[n % 3]}{n * n}" for n in range(14)))
    [grouped], _ = teacher_labels(saved_teacher(tmp_path, group_steps=True)[0], [long])
    assert "\n".join(grouped.steps) == long.text and grouped.steps[-1] == long.steps[-1]
    assert len(grouped.steps) < len(long.steps)


def test_a_solution_is_never_cut_and_the_cache_follows_the_weights(tmp_path):
    run, _ = saved_teacher(tmp_path)
    given = [solution("a" * 1200 + "\nb"), SOLUTIONS[0]]
    first, report = teacher_labels(run, given)
    assert (first[0].labels, report["failures"], report["cached"]) == ((None, None), {"too long": 1}, 0)
    again, report = teacher_labels(run, given)
    assert (again, report["cached"]) == (first, 1)
    other, report = teacher_labels(saved_teacher(tmp_path, seed=1)[0], given)
    assert report["cached"] == 0 and other[1].labels != first[1].labels


def test_a_control_token_in_a_solution_stays_text():
    [turns] = questions(RatingTask("q", SOLUTIONS[1].steps[1:], "answer"))["answer"]
    assert TOKENIZER.eos_token_id not in encoded(turns)


def test_the_question_on_the_last_line_holds_all_the_others_so_that_one_pass_reads_them():
    *earlier, last = map(encoded, questions(RatingTask("q", SOLUTIONS[0].steps, "steps"))["right"])
    assert len(earlier) == 4 and all(last[: len(tokens)] == tokens for tokens in earlier)


def test_a_teacher_that_will_not_load_is_refused_early(tmp_path):
    run, _ = saved_teacher(tmp_path)
    check_teacher(run)
    (tmp_path / "model/model.safetensors").unlink()
    with pytest.raises(InputError, match=r"teacher\.model_name_or_path"):
        check_teacher(run)
    run.config.teacher.model_name_or_path = str(tmp_path / "absent")
    with pytest.raises(InputError, match=r"no such folder.*teacher\.model_name_or_path"):
        check_teacher(run)
