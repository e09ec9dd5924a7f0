"""A model's wrong answer never becomes the gold, or the text for SFT."""

import json

import pytest

from stepward.cli.files import grade
from stepward.data.readers import read_problems
from stepward.errors import InputError
from stepward.utils.files import write_lines

RIGHT, WRONG = "5*4=20\nAnswer: 20", "6*4=24\nAnswer: 24"
CODE = "def mix(a, b):\n    c = a << 2\n\n    return c + (a << 2) + (b >> 1)"


@pytest.fixture
def read(tmp_path):
    def read(*rows, **settings):
        write_lines(tmp_path / "set.jsonl", [{"prompt": "(7-2)*4?"} | row for row in rows])
        return read_problems(str(tmp_path / "set.jsonl"), **settings)

    return read


@pytest.mark.parametrize(
    "row",
    [
        {"steps": WRONG.splitlines(), "answer": 24, "target": 20, "mistake_index": 0},  # BIG-Bench Mistake
        {"text": WRONG, "answer": "24", "is_correct": False, "gold": "20"},  # from stepward eval
        {"response": WRONG, "answer": 24, "target": 20},
        {"response": WRONG, "answer": 20, "is_correct": False},
        {"answer": WRONG, "ground_truth": 20},
        {"answer": "I think that it must be about twenty-four.", "expected_answer": 20},
        {"answer": 20, "final_answer": 24, "output": WRONG},
        {"answer": 20, "answers": ["20", "twenty"], "target": "20.00"},
        {"answers": [RIGHT, WRONG], "gold": 20},
        {"answers": [20, 20]},
        {"answer": 20, "prediction": 24, "correct": False},
        {"answer": 20, "responses": [WRONG, RIGHT], "rewards": [0, 1]},
        {"answer": 20, "correct": "Y"},
        {"solution": WRONG, "gold": 20},
        *({"answer": 24, name: 20} for name in ("golden_answer", "expected_output", "gold_label", "truth")),
        {"answer": 20, "student_answer": 24, "result": "Wrong"},
        {"answer": 20, "wrong": 1},
        {"completion": [{"role": "assistant", "content": WRONG}], "answer": 20},
    ],
)
def test_the_gold_is_told_from_an_attempt(read, row):
    [problem] = read(row)
    assert (problem.answer, problem.solution) == ("20", None)


@pytest.mark.parametrize(
    "row",
    [
        *({"completion": WRONG, "label": no} for no in (False, "FALSE", 0, "0", 0.0, -1, "N", "Incorrect", "FALSCH")),
        *({"answer": 24, name: 0} for name in ("is_correct", "correct", "label", "reward")),
        {"solution": WRONG, "is_correct": False},
        {"solution": WRONG, "steps": WRONG.splitlines(), "has_error": True},
        {"completion": WRONG, "reward": 0.1},
        {"completion": [RIGHT, WRONG]},
        {"text": WRONG, "answer": 24, "is_correct": None, "gold": None},
        {"steps": WRONG.splitlines(), "labels": [0, None], "answer": 24},
        {"answers": [RIGHT, WRONG], "labels": [1, 0]},
        {"answers": [RIGHT, WRONG]},
        {"answers": [24, 24, 20]},
        {"solution": [RIGHT, WRONG]},
        {"solution": RIGHT, "answer": 24},
        *({"solution": f"So\nAnswer: {a}", "answer": b} for a, b in [("Lyon", "Paris"), ("B", "C"), ("No", "yes")]),
        *({"answer": 24, name: "incorrect"} for name in ("status", "judgement")),
        *({"answer": 24} | mark for mark in [{"correct": "✗"}, {"wrong": True}, {"metadata": {"is_correct": False}}]),
        {"choices": ["20", "24"], "response": "Answer: 24", "answer": "B", "correct": False},
        *({"answer": placeholder} for placeholder in ("proof", "notfound", "Not found", "TBD", "See solution")),
    ],
)
def test_a_row_with_no_answer_to_trust_has_no_gold(read, row):
    [problem] = read(row)
    assert (problem.answer, problem.solution) == (None, None)


@pytest.mark.parametrize("row", [{"answer": 24, "target": 20}, {"gold": 24, "ground_truth": 20}])
def test_columns_that_disagree_are_refused_until_one_is_named(read, row):
    with pytest.raises(InputError, match=r"line 1: .*24.*20.*data\.answer_column"):
        read(row)
    assert read(row, answer_column=[*row][1])[0].answer == "20"


@pytest.mark.parametrize(
    "pairs", [[(5, 0), (6, 1), (7, 2)], [("cat", 0), ("dog", 1), ("cat", 0)]], ids=["topics", "classes"]
)
def test_a_label_that_is_no_verdict_costs_no_answer(read, pairs):
    problems = read(*({"answer": answer, "label": label} for answer, label in pairs))
    assert [problem.answer for problem in problems] == [str(answer) for answer, _ in pairs]


@pytest.mark.parametrize(
    ("row", "gold"),
    [
        ({"choices": ["24", "20", "28"], "answer": 1, "solution": RIGHT}, "B"),
        ({"answer": "entailment", "solution": "It follows.\nAnswer: yes"}, "entailment"),
        ({"answer": "Paris", "solution": "It is big.\nAnswer: paris"}, "Paris"),
        ({"answer": "wrong", "solution": "6*4 is not 20.\nAnswer: wrong"}, "wrong"),
    ],
)
def test_a_solution_that_says_the_same_in_other_words_contradicts_nothing(read, row, gold):
    [problem] = read(row)
    assert problem.answer == gold and problem.solution


@pytest.mark.parametrize(
    ("row", "added"),
    [
        ({"input": "cab"}, "\ncab"),
        ({"input": [[3, 1], [2]]}, "\n[[3, 1], [2]]"),
        ({"input": "Q: (7-2)*4?\nA:"}, ""),
        ({"options": "A. 24\nB. 20"}, "\nA. 24\nB. 20"),
    ],
)
def test_an_input_and_options_in_free_text_follow_the_question(read, row, added):
    assert read(row | {"answer": "B"})[0].question == f"(7-2)*4?{added}"
    assert read(row | {"answer": "B"}, whole_problems=False)[0].question == "(7-2)*4?"


def test_a_verdict_on_a_response_leaves_the_reference_solution(read):
    [problem] = read({"response": WRONG, "solution": RIGHT, "is_correct": False})
    assert (problem.answer, problem.solution) == ("20", "5*4=20")


def test_a_target_in_the_question_is_no_rival_and_roots_are_no_samples(read):
    assert read({"prompt": "Which two add up to 9?", "answer": [0, 1], "target": 9})[0].answer == "0, 1"
    assert read({"answers": [2, 3]})[0].answer == "2, 3"


@pytest.mark.parametrize("code", [CODE, "    return a\n\n    # done", "x = a << 2; y = b >> 1"])
def test_code_stays_as_it_was_written(read, code):
    assert read({"solution": f"{code}\n"})[0].solution == code


def test_grade_takes_an_options_index_or_text_as_the_gold(tmp_path, capsys):
    row = {"choices": ["Paris", "Rome"], "response": "Answer: Rome"}
    for golds in ([1, 0, "B"], ["Rome", "Paris", "B"]):
        write_lines(tmp_path / "rows.jsonl", [row | {"gold": gold} for gold in golds])
        grade(str(tmp_path / "rows.jsonl"))
        assert [json.loads(line)["is_correct"] for line in capsys.readouterr().out.splitlines()] == [True, False, True]
