import re
from dataclasses import replace
from statistics import fmean

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from rewards.labellers.exact import BUILT_IN
from stepward.config import DataConfig, LogicConfig
from stepward.config.checks import check_section
from stepward.data.generated.logic.problems import logic_problems
from stepward.data.generated.logic.statements import hops_from, parse_deduction, predicates_of
from stepward.data.readers import read_problems
from stepward.data.splits import load_splits
from stepward.errors import InputError
from tests.parts import solution

PROBLEMS = logic_problems(LogicConfig(count=4000), seed=0)


@pytest.fixture
def prontoqa(shared):
    return read_problems(f"{shared}/data/prontoqa/dev.jsonl")


def parts(problem):
    """The context's sentences, and the statement's words."""
    context, statement = re.match(r"(.*)\.\nIs the .*\? (.*)\.\n", problem.question).groups()
    return context.lower().split(". "), statement.lower().split()


def guess_by_frequency(problem):
    """Of the rules that name the asked property, trust the one whose subject occurs most often."""
    sentences, statement = parts(problem)

    def occurrences(rule):
        subject = re.match(r"(?:(?:every|each|all|no) )?(\w+?)(?:e?s are| is)", rule)[1]
        return len(re.findall(rf"\b{subject}(?:e?s)?\b", " ".join(sentences)))

    rule = max((sentence for sentence in sentences if sentence.endswith(f" {statement[-1]}")), key=occurrences)
    return "A" if bool({"not", "no"} & set(rule.split())) == ("not" in statement) else "B"


def surface(problem):
    """The text, and for each rule that names the asked property: whether it agrees, with its count, place and form."""
    sentences, statement = parts(problem)
    cues = []
    for at, sentence in enumerate(sentences):
        if sentence.endswith(f" {statement[-1]}"):
            words = sentence.split()
            agrees = bool({"not", "no"} & set(words)) == ("not" in statement)
            subject = words[words[0] in ("every", "each", "all", "no")]
            stem = re.sub("e?s$", "", subject) if "are" in words else subject
            cues += [f"count{agrees}{' '.join(sentences).count(stem)}", f"place{agrees}{at}", f"form{agrees}{words[0]}"]
    return " ".join([problem.question, *cues])


def classifier_accuracy(problems):
    train, test = problems[: len(problems) // 2], problems[len(problems) // 2 :]
    model = make_pipeline(CountVectorizer(min_df=5), LogisticRegression(max_iter=300))
    model.fit(list(map(surface, train)), [problem.answer for problem in train])
    return model.score(list(map(surface, test)), [problem.answer for problem in test])


def test_surface_cues_give_prontoqas_answers(prontoqa):
    assert sum(guess_by_frequency(problem) == problem.answer for problem in prontoqa) == 500
    assert classifier_accuracy(prontoqa) > 0.95


def test_surface_cues_are_at_chance_on_ours():
    assert fmean(problem.answer == "A" for problem in PROBLEMS) == pytest.approx(0.5, abs=0.025)
    assert classifier_accuracy(PROBLEMS) == pytest.approx(0.5, abs=0.035)
    for hops in range(1, 6):
        with_hops = [problem for problem in PROBLEMS if problem.metadata["hops"] == hops]
        assert fmean(guess_by_frequency(p) == p.answer for p in with_hops) == pytest.approx(0.5, abs=0.055)


def test_the_text_settles_the_answer_in_as_many_hops_as_the_metadata_says():
    longest = logic_problems(LogicConfig(count=3, min_hops=100, max_hops=100, distractors=60), seed=0)
    for problem in PROBLEMS[:500] + longest:
        read = parse_deduction(problem.question)
        hops = hops_from(predicates_of(read.statement.individual, read.facts), read.rules)[read.conclusion.predicate]
        assert (read.is_true, hops) == (problem.answer == "A", problem.metadata["hops"])
        assert len(problem.solution.splitlines()) == 2 * hops + 2


def test_ours_have_prontoqas_layout_and_sentence_forms_and_none_of_its_words(prontoqa):
    grammar = {"every", "each", "all", "no", "is", "are", "not", "a", "an"}

    def forms_and_words(problems):
        sentences = [sentence.split() for problem in problems for sentence in parts(problem)[0]]
        forms = {tuple(word if word in grammar else "_" for word in words) for words in sentences}
        return forms, {word for words in sentences for word in words} - grammar

    (our_forms, our_words), (their_forms, their_words) = forms_and_words(PROBLEMS), forms_and_words(prontoqa)
    assert their_forms < our_forms and not our_words & their_words
    for problem in (PROBLEMS[0], prontoqa[0]):
        assert re.fullmatch(r".+\nIs the following statement true or false\? .+\nA\) True\nB\) False", problem.question)
        assert problem.choices == ("True", "False")


def test_test_problems_may_have_more_hops_than_were_trained_on():
    data = DataConfig(train="logic", test="logic", logic=LogicConfig(count=100, max_hops=2, max_test_hops=4))
    splits = load_splits(data)
    assert {problem.metadata["hops"] for problem in splits.train} == {1, 2}
    assert {problem.metadata["hops"] for problem in splits.test} == {1, 2, 3, 4}
    assert len({problem.id for problem in splits.all}) == 200
    assert load_splits(data) == splits != load_splits(replace(data, seed=1))


def test_hops_that_clash_are_refused():
    with pytest.raises(InputError, match=r"min_hops \(6\) is above data.logic.max_hops \(5\)"):
        check_section(LogicConfig(min_hops=6))


@pytest.mark.parametrize(
    "context",
    [
        "Ada is a blomp.",
        "Ada is a blomp. Blomps are tall. Every blomp is not tall.",
        "Ada is a blomp. Blomps are tall. Unless it rains, that is.",
        "Ada is a blomp. Some blomps are tall.",
    ],
)
def test_a_problem_that_is_unsettled_contradictory_or_in_other_english_is_not_read(context):
    assert parse_deduction(f"{context} True or false: Ada is tall.") is None
    assert parse_deduction("Ada is a blomp. Blomps are tall. True or false: Ada is tall.").is_true


def test_a_verdict_step_changes_no_question_and_is_checked_like_any_step():
    problems = logic_problems(LogicConfig(count=100, verdict_step=True), seed=0)
    for problem, plain in zip(problems, PROBLEMS, strict=False):
        *proof, verdict, answer = problem.worked_steps
        assert (problem.question, [*proof, answer]) == (plain.question, plain.worked_steps)
        opposite = re.sub(r"true|false", lambda word: "false" if word[0] == "true" else "true", verdict)
        texts = ["\n".join([*proof, step, answer]) for step in (verdict, opposite)]
        assert [BUILT_IN.is_valid_proof(solution(text, problem.question, problem.answer)) for text in texts] == [1, 0]


def test_validation_problems_can_have_a_length_of_their_own():
    logic = LogicConfig(count=100, max_hops=2, validation_hops=5)
    splits = load_splits(DataConfig(train="logic", validation="logic", logic=logic))
    assert {problem.metadata["hops"] for problem in splits.validation} == {5}
    assert {problem.metadata["hops"] for problem in (*splits.train, *splits.test)} == {1, 2}
