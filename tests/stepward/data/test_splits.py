import json

import pytest

from rewards.labellers.exact import exact_labels
from stepward.config import ChainsConfig, DataConfig
from stepward.data.generated.chains import Chain, chain_problems
from stepward.data.repeats import question_key
from stepward.data.splits import held_out_questions, load_splits
from stepward.errors import InputError
from stepward.utils.stats import accuracy_interval
from tests.parts import solution


def write(path, questions):
    path.write_text("".join(json.dumps({"question": q, "answer": "1"}) + "\n" for q in questions))
    return str(path)


def keys(problems):
    return {question_key(problem.question) for problem in problems}


def sizes(splits):
    parts = (splits.train, splits.validation, splits.test)
    assert len(set().union(*map(keys, parts))) == sum(map(len, parts)), "a question stands twice"
    return tuple(map(len, parts))


def test_repeats_of_a_question_cannot_land_on_both_sides(tmp_path):
    questions = [form.format(n) for n in range(100) for form in ("What is {}?", " what  is {}? ")]
    assert sizes(load_splits(DataConfig(train=write(tmp_path / "a.jsonl", questions)))) == (81, 9, 10)


TWINS = {"5 mW": None, "5 MW": None, "1 1/2 + 1": 2.5, "11/2 + 1": 6.5, "Mass of Co": 59, "Mass of CO": 28}


@pytest.mark.parametrize("seed", range(3))
def test_questions_that_only_look_alike_stay_on_one_side_and_move_no_other(tmp_path, seed):
    rows = [{"question": q, "answer": a} for q, a in (TWINS | {"Q1": 1, "Q2": 1, "Q3": 1}).items()]
    rows += [{"question": "Q1", "system": "Count in binary.", "answer": 1}]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    new, stored = (
        load_splits(
            DataConfig(str(tmp_path / "a.jsonl"), holdout=0.3, seed=seed, keep_similar=keep, whole_problems=keep)
        )
        for keep in (True, False)
    )
    assert (len(new.all), sizes(stored)) == (10, (3, 1, 2))
    assert all(keys(getattr(new, name)) == keys(getattr(stored, name)) for name in ("train", "validation", "test"))


def test_a_repeat_supplies_a_missing_gold_and_repeats_that_disagree_have_none(tmp_path):
    pairs = [("a", None), ("a", 1), ("b", 2), ("b", 3), ("c", 4), ("c", "4.00"), ("d", 5)]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"question": q, "answer": a}) for q, a in pairs))
    splits = load_splits(DataConfig(str(tmp_path / "a.jsonl")))
    assert {p.question: p.answer for p in splits.all} == {"a": "1", "b": None, "c": "4", "d": "5"}


def test_a_test_question_in_another_letter_case_is_kept_out_of_training(tmp_path):
    train, test = write(tmp_path / "a.jsonl", ["5 mW", "a", "b", "c"]), write(tmp_path / "b.jsonl", ["5 MW"])
    assert sizes(load_splits(DataConfig(train, test=test))) == (2, 1, 1)


def test_test_questions_leave_the_other_splits(tmp_path):
    train, validation, test = (
        write(tmp_path / f"{name}.jsonl", [f"Q{n}" for n in numbers])
        for name, numbers in [("a", range(20)), ("b", range(12, 17)), ("c", range(15, 25))]
    )
    assert sizes(load_splits(DataConfig(train, validation, test, test_limit=2))) == (12, 3, 2)


def test_a_limit_keeps_the_test_problems_and_the_file_order_does_not_matter(tmp_path):
    questions = [f"Q{n}" for n in range(200)]
    whole = load_splits(DataConfig(write(tmp_path / "a.jsonl", questions)))
    capped = load_splits(DataConfig(write(tmp_path / "b.jsonl", questions[::-1]), train_limit=40))
    assert sizes(capped) == (36, 4, 20)
    assert keys(capped.test) == keys(whole.test)


def test_too_few_problems_are_refused(tmp_path):
    path = write(tmp_path / "a.jsonl", ["a", "b", "c"])
    with pytest.raises(InputError, match="leaves 0 training"):
        load_splits(DataConfig(train=path, test=path))


def test_held_out_questions_are_a_share_and_never_all():
    assert len(held_out_questions([f"Q{n % 50}" for n in range(400)], 0.1, 0)) == 5
    assert len(held_out_questions(["a", "b"], 0.99, 0)) == len(held_out_questions(["a", "b"], 0.01, 0)) == 1


def test_public_sets_split_as_they_are(shared):
    data = DataConfig(str(shared / "data/mawps/MultiArith.json"), test=str(shared / "data/svamp/SVAMP.json"))
    assert sizes(load_splits(data))[:2] == (522, 58)
    gsm8k = load_splits(DataConfig(str(shared / "data/gsm8k/train.jsonl"), test=str(shared / "data/gsm8k/test.jsonl")))
    assert sizes(gsm8k) == (7273, 200, 1319)


def test_chains_have_true_answers_and_slip_as_told():
    careful = chain_problems(ChainsConfig(count=300, carry_slip=0, borrow_slip=0), seed=0)
    assert all(p.solution.endswith(f"Answer: {p.answer}") for p in careful)
    assert {len(Chain.parse(p.question).changes) for p in careful} == {3, 4, 5, 6}
    assert Chain.parse("47+8-3").answer == 52
    for problem in chain_problems(ChainsConfig(count=100, carry_slip=1, borrow_slip=1), seed=0):
        assert {line.split("=")[1][0] for line in problem.solution.splitlines()[:-1]} == {problem.question[0]}


def test_more_chains_than_exist_are_refused():
    with pytest.raises(InputError, match=r"data\.chains\.count"):
        chain_problems(ChainsConfig(count=2000, min_operations=1, max_operations=1), seed=0)


def test_wilson_interval():
    assert accuracy_interval([1] * 8 + [0] * 2) == pytest.approx(
        {"accuracy": 0.8, "low": 0.4902, "high": 0.9433, "count": 10}, abs=1e-4
    )
    assert accuracy_interval([0] * 5)["low"] == 0
    assert accuracy_interval([])["accuracy"] is None


def test_more_sources_join_the_training_problems_but_for_hard_ones_repeats_and_test_problems(tmp_path):
    worked = {"easy": "a\nb\n#### 1", "hard": "a\nb\nc\n#### 1", "q1": "a\n#### 1", "other test": "a\n#### 1"}
    more = tmp_path / "more.jsonl"
    more.write_text("".join(json.dumps({"question": q, "answer": a}) + "\n" for q, a in worked.items()))
    data = DataConfig(
        train=write(tmp_path / "a.jsonl", ["q1", "q2", "q3"]),
        more_train=[str(more)],
        max_worked_steps=2,
        test=write(tmp_path / "test.jsonl", ["t"]),
        more_tests=[write(tmp_path / "other.jsonl", ["other test"])],
    )
    splits = load_splits(data)
    assert keys(splits.train + splits.validation) == {"q1", "q2", "q3", "easy"}
    assert len({problem.id for problem in splits.train + splits.validation}) == 4
    assert list(map(keys, splits.more_tests.values())) == [{"othertest"}]


@pytest.mark.parametrize(("limit", "count"), [(None, 2), (1, 1), (3, 3)])
def test_more_tests_have_a_limit_of_their_own(tmp_path, limit, count):
    train, test, more = (write(tmp_path / f"{name}.jsonl", [f"{name}{i}" for i in range(5)]) for name in "abc")
    splits = load_splits(DataConfig(train, test=test, more_tests=[more], test_limit=2, more_tests_limit=limit))
    assert (len(splits.test), len(splits.more_tests[more])) == (2, count)


def test_no_validation_problem_is_among_the_further_tests(tmp_path):
    files = {"train": ["a", "b"], "validation": ["c", "e"], "test": ["d"]}
    sources = {name: write(tmp_path / f"{name}.jsonl", questions) for name, questions in files.items()}
    splits = load_splits(DataConfig(**sources, more_tests=[write(tmp_path / "more.jsonl", ["e"])]))
    assert keys(splits.validation) == {"c"}


def test_idle_steps_are_true_and_leave_the_answer_alone():
    for problem in chain_problems(ChainsConfig(count=30, carry_slip=0, borrow_slip=0, idle_rate=0.9), seed=0):
        labelled = exact_labels(solution(problem.solution, problem.question, problem.answer))
        assert len(labelled.steps) > len(Chain.parse(problem.question).changes) + 1
        assert (set(labelled.labels), labelled.is_correct) == ({1}, True)
    assert exact_labels(solution("54=54\n47+8=55\nAnswer: 55", "47+8")).labels[0] == 0
