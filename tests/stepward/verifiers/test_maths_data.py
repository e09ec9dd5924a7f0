"""The checker against the graded cases and the public data beside the checkout."""

import json

import pytest

from stepward.cli.files import grade
from stepward.steps import reply
from stepward.verifiers.maths import extract_answer, last_boxed, same_answer


def read_rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def is_right(response, gold, question=None):
    return same_answer(extract_answer(reply(response)), gold, question)


@pytest.mark.parametrize("name", ["grading.jsonl", "grading_more.jsonl"])
def test_every_graded_case(shared, name):
    rows = read_rows(shared / "cases" / name)
    assert [row for row in rows if is_right(row["response"], row["gold"]) != row["correct"]] == []


def test_dates_units_and_options_are_graded_as_labelled(shared, capsys):
    grade(str(shared / "cases/faults/answers.jsonl"))
    rows = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert rows and [row for row in rows if row["is_correct"] != row["correct"]] == []


def test_agreement_with_gsm8k_flags(shared):
    agreed = [
        is_right(sample["solution"], row["ground_truth"].rpartition("A: ")[2], row["question"]) == sample["is_correct"]
        for row in read_rows(shared / "data/gsm8k/example_model_solutions.jsonl")
        for sample in row.values()
        if isinstance(sample, dict)
    ]
    assert sum(agreed) == len(agreed) == 5276


def test_math500_solutions_are_accepted(shared):
    rows = read_rows(shared / "data/math500/test.jsonl")
    assert sum(is_right(row["solution"], row["answer"], row["problem"]) for row in rows) == 500
    assert [last_boxed(row["solution"]) for row in rows] == [row["answer"].strip() for row in rows]
