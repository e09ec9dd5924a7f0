import json
import random

import numpy as np
import pytest

from rewards.labellers.exact import BUILT_IN, ExactLabeller
from rewards.labellers.registry import label_solutions
from rewards.negatives.synthetic import synthetic_negatives
from rl.monitoring.evaluation import PolicyAnswers
from stepward.config import Config, DataConfig, FormatConfig, LogicConfig
from stepward.config.labels import LabelConfig
from stepward.data.generated.logic.problems import logic_problems
from stepward.data.readers import read_problems
from stepward.errors import InputError
from stepward.generation.generator import read_solution
from stepward.records import Problem, Solution
from stepward.run import Run
from tests.parts import solution

QUESTION = (
    "Blomps are tall. Every blomp is an ilmus. Snurzes are not loud. Ilmuses are grips. Each grip is a snurz. Every "
    "yolv is loud. All dazzes are blomps. No snurz is oily. Ben is a yolv. Ada is a blomp.\n"
    "Is the following statement true or false? Ada is loud.\nA) True\nB) False"
)
FACTS = "Ada is an ilmus.|Ada is a grip.|Ada is a snurz.|Ada is not loud."


def proof(steps, question=QUESTION):
    """It is not checked, so the labeller has to know the answer itself."""
    steps = tuple(steps.split("|") if isinstance(steps, str) else steps)
    answer = steps[-1].removeprefix("Answer: ")
    return Solution("p", question, "\n".join(steps), steps, answer, None, False)


@pytest.mark.parametrize(
    "steps",
    [
        f"{FACTS}|Answer: B",
        f"Ada is tall.|Ben is loud.|Ada is tall.|{FACTS}|Ada is not oily.|Answer: False",
        f"Let's think step by step.|We need to determine whether Ada is loud.|{FACTS}|Answer: (B) False",
        "1. Ada is a blomp (given).|2. Since all blomps are ilmuses, **Ada is an ilmus**.|Step 3: She is a grip, "
        "because each ilmus is a grip.|- So Ada must be a snurz (by rule 5).|Therefore, Ada isn't loud.|"
        "The final answer is $\\boxed{\\text{B}}$.",
        "Ada is a blomp and an ilmus, which is a grip.|Ada is a snurz and not loud.|Answer: false",
        "Blomps are grips.|Every blomp is a snurz.|No blomp is loud.|Ada is not loud.|Answer: B",
        "Snurzes are not loud.|Grips are snurzes.|Ilmuses are grips.|Blomps are ilmuses.|Ada is a blomp.|"
        "So Ada is not loud.|Answer: B",
        "Ada is an ilmus.|Ada is a grip.|If something is a grip, then it is a snurz.|Ada is a snurz.|"
        'No loud thing is a snurz.|So the statement "Ada is loud" is false.|Answer: B',
        "Ben is loud.|Ben is not a snurz.|Ben is not a grip.|" + FACTS + "|The statement is false.|Answer: B",
        "Suppose that Ada is loud.|Ada is not a snurz.|Ada is not a grip.|Ada is not an ilmus.|Ada is not a blomp.|"
        "This contradicts Ada is a blomp.|Answer: B",
    ],
)
def test_a_valid_proof_is_accepted_whatever_its_route_and_wording(steps):
    assert set(BUILT_IN.label(proof(steps)).labels) == {1}
    assert BUILT_IN.is_valid_proof(proof(steps))


@pytest.mark.parametrize(
    ("steps", "labels"),
    [
        ("Answer: B", "0"),
        ("The statement is false.|Answer: B", "00"),
        ("Ada is a blomp.|Ada is a grip.|Ada is a snurz.|Ada is not loud.|Answer: B", "10000"),
        ("Ada is an ilmus.|Ada is a grip.|Ada is a snurz.|Answer: B", "1110"),
        ("Ada is an ilmus.|Ada is a grip.|Ada is a snurz.|The statement is false.|Answer: B", "11100"),
        ("Snurzes are not loud.|Ada is not loud.|Answer: B", "100"),
        (QUESTION.split("\n")[0].replace(". ", ".|") + "|Ada is not loud.|Answer: B", "1" * 10 + "00"),
        ("Blomps are not loud.|Ada is not loud.|Answer: B", "000"),
        (f"Ada is a dazz.|Ilmuses are blomps.|Ben is an ilmus.|{FACTS}|Answer: B", "00011111"),
        (f"Everything checks out.|So|Ada is tall and very wise.|{FACTS}|Answer: B", "00011111"),
        (f"We need to show that this is wise.|{FACTS}|Answer: B", "011111"),
        (f"Answer: B|{FACTS}|Answer: B", "011111"),
        (f"{FACTS}|Answer: A", "11110"),
        (f"{FACTS}|Answer: A) False", "11110"),
        (f"{FACTS}|Answer: True or False", "11110"),
        ("Assume Ada is not loud.|Ada is not loud.|Answer: B", "110"),
        ("Assume Ada is loud.|Contradiction.|Ada is not loud.|Answer: B", "1000"),
        (FACTS, "1111"),
    ],
)
def test_a_guess_a_gap_a_false_claim_or_empty_talk_is_no_valid_proof(steps, labels):
    assert BUILT_IN.label(proof(steps)).labels == tuple(map(float, labels))
    assert BUILT_IN.is_valid_proof(proof(steps)) is False


def test_a_right_answer_after_right_steps_needs_the_whole_way():
    for question, text, gold in [(QUESTION, "Ada is a blomp.", "B"), ("47+8+3-3", "47+8=55", "55")]:
        stopped = Solution("p", question, text, (text,), gold, True, False)
        assert BUILT_IN.label(stopped).labels == (1,) and BUILT_IN.is_valid_proof(stopped) is False


def test_a_step_that_was_cut_off_is_not_judged():
    cut = solution("Ada is an ilmus.\nAda is a gr", QUESTION, truncated=True)
    assert BUILT_IN.label(cut).labels == (1, None)


def mutations(steps, rng):
    """Of a proof that has a fact, then a rule and a fact for each hop, and then the answer."""
    at = 2 * rng.randrange(len(steps) // 2 - 1) + 1  # a rule

    def negated(step):
        if step.startswith("No "):
            return step.replace("No ", "Each ")
        return (
            step.replace(" not ", " ")
            if " not " in step
            else step.replace(" is ", " is not ").replace(" are ", " are not ")
        )

    yield [*steps[:at], *steps[at + 2 :]]
    yield [*steps[:at], negated(steps[at]), *steps[at + 1 :]]
    yield [*steps[: at + 1], negated(steps[at + 1]), *steps[at + 2 :]]
    yield [*steps[: at + 1], "Zed " + steps[at + 1].partition(" ")[2], *steps[at + 2 :]]
    yield [*steps[:-1], {"Answer: A": "Answer: B", "Answer: B": "Answer: A"}[steps[-1]]]
    yield [steps[0], *steps[1:-1:2], steps[-1]]


def check_proofs(proofs):
    rng = random.Random(0)
    for question, steps in proofs:
        assert BUILT_IN.is_valid_proof(proof(steps, question))
        assert BUILT_IN.is_valid_proof(proof([*steps[2:-1:2], steps[-1]], question))  # no rule is quoted
        for mutant in mutations(steps, rng):
            assert BUILT_IN.is_valid_proof(proof(mutant, question)) is False, mutant


def test_our_worked_proofs_are_valid_and_their_mutations_are_not():
    problems = logic_problems(LogicConfig(count=150), seed=0)
    check_proofs((problem.question, problem.solution.splitlines()) for problem in problems)
    assert all(read_solution(problem, problem.solution, FormatConfig()).is_correct for problem in problems)


def test_prontoqas_proofs_are_valid_and_their_mutations_are_not(shared):
    path = shared / "data/prontoqa/dev.jsonl"
    problems, rows = read_problems(str(path)), map(json.loads, path.read_text(encoding="utf-8").splitlines())
    proofs = [(p.question, [*row["explanation"], f"Answer: {p.answer}"]) for p, row in zip(problems, rows, strict=True)]
    assert len(proofs) == 500
    check_proofs(proofs)
    for question, steps in proofs:
        copied = question.split("\n")[0].replace(". ", ".|").split("|")
        assert not BUILT_IN.is_valid_proof(proof([*copied, *steps[-2:]], question))


def test_synthetic_negatives_of_proofs_are_wrong_by_the_exact_labeller():
    problems = logic_problems(LogicConfig(count=30), seed=0)
    labelled = [BUILT_IN.label(solution(p.solution, p.question, p.answer)) for p in problems]
    negatives = synthetic_negatives(labelled, LabelConfig(), seed=0)
    assert {"off_topic", "empty", "bare_answer"} <= {negative.made for negative in negatives}
    assert all(BUILT_IN.label(negative).labels[-1] == 0 for negative in negatives)


def test_valid_proofs_stand_beside_accuracy_where_an_exact_labeller_judges():
    texts = [
        "47+8=55\n55-3=52\nAnswer: 52",
        "47+8=56\n56-3=52\nAnswer: 52",
        "Answer: 52",
        "47+8=55\n55-3=53\nAnswer: 53",
    ]
    chains = [solution(text, "47+8-3", "52") for text in texts]
    before, after = PolicyAnswers(chains, chains[:1] * 4), PolicyAnswers(chains[:1] * 4, chains[:1] * 4)
    figures = before.figures()
    assert (figures["accuracy"], figures["valid_proofs"], figures["greedy"]["valid_proofs"]) == (0.75, 0.25, 1)
    assert after.gain_over(before)["valid_proofs"]["difference"] == 0.75
    mixed = PolicyAnswers(*[[*chains, solution("Answer: 4", "Two and two?", "4")]] * 2)
    assert "valid_proofs" not in mixed.figures() | mixed.gain_over(mixed)


def test_a_users_function_gets_the_rows_columns_and_labels_the_run(tmp_path):
    rows = [{"question": f"Spell word {n}.", "answer": n, "word": "abc" + "d" * n} for n in range(5)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "steps.py").write_text(
        "def label(problem, steps):\n"
        "    *letters, _ = steps\n"
        "    word = problem.metadata['word']\n"
        "    return [word[at : at + 1] == own for at, own in enumerate(letters)] + [''.join(letters) == word]\n"
    )
    label = LabelConfig(labeller="exact", exact_function=f"{tmp_path}/steps.py:label")
    run = Run(Config(data=DataConfig(train=str(tmp_path / "rows.jsonl")), label=label), tmp_path)
    solutions = [solution(text, "Spell word 0.", "0") for text in ("a\nb\nc\nAnswer: 0", "a\nx\nAnswer: 0")]
    assert [own.labels for own in label_solutions(run, solutions, 0)[0]] == [(1, 1, 1, 1), (1, 0, 0)]
    assert PolicyAnswers(solutions, solutions).figures(ExactLabeller.of(run))["valid_proofs"] == 0.5


@pytest.mark.parametrize(
    ("returned", "labels", "is_valid"),
    [(np.array([True, True]), (1, 1), True), ((0.9, 1), (0.9, 1), True), ([None, True], (None, 1), False)],
)
def test_a_users_labels_may_be_numbers_or_unknown(returned, labels, is_valid):
    exact, own = ExactLabeller(lambda problem, steps: returned), solution("a\nAnswer: 1", gold="1")
    assert (exact.label(own).labels, exact.is_valid_proof(own)) == (labels, is_valid)
    assert exact.is_valid_proof(solution("", gold="1")) is False


@pytest.mark.parametrize(
    "returned", [True, "11", [1], [1, 2], [1, "1"], [1, float("nan")], {0: 1, 1: 1}, KeyError("x")]
)
def test_a_function_that_fails_or_returns_nonsense_is_named_with_the_problem(returned):
    def function(problem, steps):
        if isinstance(returned, Exception):
            raise returned
        return returned

    with pytest.raises(InputError, match=r"label.exact_function (returned|raised KeyError).* problem row-7\."):
        ExactLabeller(function, [Problem("row-7", "q")]).label(solution("a\nAnswer: 1"))
