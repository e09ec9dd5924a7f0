"""No wrong answer is paid, and right ones are found. The cases are model-written and model-labelled."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selection.strategies import canonical_answers
from stepward.cli.files import grade
from stepward.errors import InputError
from stepward.records import Problem
from stepward.steps import reply
from stepward.verifiers import MATH, load_verifier
from stepward.verifiers.maths import extract_answer, same_answer


def is_paid(response, gold, question=None):
    return same_answer(extract_answer(reply(response)), gold, question)


@pytest.mark.parametrize(
    ("work", "value"),
    [
        *[("12+30-1", "41"), ("2(3)", "6"), (r"6 \times 7", "42"), ("10 ÷ 4", "2.5"), ("4.5/1.8", "2.5")],
        *[(r"\frac{84}{12}", "7"), ("-84/12", "-7"), (r"\frac{3+4}{2}", "3.5"), ("1/2 + 1/4", r"\frac{3}{4}")],
        *[(r"\log_2(2*4)", "3"), (r"\binom{5}{2}", "10"), ("5!", "120"), ("|-5|", "5"), (r"\sqrt{9+16}", "5")],
        *[(r"2^3 \cdot 3", "24"), ("2^{2+1}", "8"), (r"1+2+\sqrt{2}-\sqrt{2}", "3"), ("x = 2+3", "5")],
        *[("(1+2, 4)", "(3, 4)"), ("3*4 km", "12 km"), (r"\frac{2^4}{2}", "8"), ("5 + 0", "5"), ("x < 2+3", "x < 5")],
    ],
)
def test_undone_arithmetic_is_no_answer_but_may_be_the_gold(work, value):
    assert not is_paid(rf"\boxed{{{work}}}", value)
    assert same_answer(value, work)


@pytest.mark.parametrize(
    ("question", "copy", "gold"),
    [
        ("Expand $(x+3)^2$.", "(x+3)^2", "x^2+6x+9"),
        ("Expand (x + 3)**2", "(3+x)^{2}", "x^2+6x+9"),
        ("Let f(x) = (x+3)^2. Expand f(x).", "y = (x+3)^2", "x^2+6x+9"),
        (r"Factor \[x^2 - 9\]", "x^2-9", "(x-3)(x+3)"),
        ("Expand $(x+3)^2$.", "(x+3)(x+3)", "x^2+6x+9"),
        ("Factorise x^2 - 9", "x^2-9+0", "(x-3)(x+3)"),
        (r"Evaluate $\log_2 8$.", r"\log_2(8)", "3"),
        ("What is 2^10?", "2^{10}", "1024"),
        (r"Compute $\sqrt{49}$", "sqrt(49)", "7"),
        (r"Simplify: $\dfrac{6}{8}$", "6/8", r"\frac{3}{4}"),
        (r"Simplify $\sqrt{8}$.", "√8", r"2\sqrt{2}"),
        ("Write 3/8 as a decimal with 3 places.", r"\frac38", "0.375"),
        ("Write 0.75 as a fraction.", "0.75", "3/4"),
        ("Write 25% as a decimal.", "25%", "0.25"),
        ("Solve 2x + 3 = 7 for x.", "2x+3=7", "x = 2"),
        ("Solve x + 2 > 5.", "x+2>5", "x > 3"),
        (r"Multiply $(1+i)\cdot(2-i)$", "(1+i)(2-i)", "3+i"),
    ],
)
def test_copy_of_the_question_earns_nothing(question, copy, gold):
    assert not is_paid(f"Answer: {copy}", gold, question)
    assert is_paid(f"Answer: {gold}", gold, question)


@pytest.mark.parametrize(
    ("question", "answer", "gold"),
    [
        ("Tom has 5 apples and eats none. How many are left?", "$5.00", "5"),
        ("Which is larger, 3/4 or 2/3?", "3/4", r"\frac{3}{4}"),
        ("Which is larger, 2^10 or 10^3?", "2^10", "1024"),
        ("A coin shows heads with chance 0.5. What is the chance of tails on toss 2?", "0.5", "1/2"),
        ("Expand (x+3)^2.", "(x+3)^2 = 9 + 6x + x^2", "x^2+6x+9"),
        ("Negate 2x - 1.", "1 - 2x", "-2x + 1"),
        ("What is 2^5 * 2^5?", "2^10", "1024"),
        ("What is 9 * 2?", "9 * 2 = 18", "18"),
    ],
)
def test_answer_may_occur_in_the_question(question, answer, gold):
    assert is_paid(f"Answer: {answer}", gold, question)


def test_question_must_be_text():
    with pytest.raises(InputError, match="question"):
        same_answer("1", "1", 1)


RIGHT = [
    *[(r"\boxed{\sqrt{49}}", "7"), ("Answer: (-2)^3", "-8"), (r"\boxed{\frac{1}{2^{10}}}", "1/1024")],
    *[(r"\boxed{0.\overline{3}}", "1/3"), (r"\boxed{\frac{\pi}{4}}", "0.785398"), ("Answer: (5)", "5")],
    *[("Answer: 6.02 x 10^23", "6.02e23"), ("Answer: 3*10**8 m/s", "3e8"), ("Answer: 1e-3", "10^{-3}")],
    *[("Answer: 1.6 × 10⁻¹⁹ J", "1.6E-19"), (r"\boxed{10^{6}}", "1e6"), ("Answer: 1.5e+3", r"1.5\times10^3")],
    *[("Answer: sqrt(2*(x+1))", r"\sqrt{2x+2}"), ("Answer: e**2", "e^2"), ("Answer: ln(2)/2", r"\frac{\ln 2}{2}")],
    *[("Answer: 2*sin(x)*cos(x)", r"2\sin x\cos x"), ("Answer: abs(x-1)", "|x-1|"), ("Answer: 2*pi", r"2\pi")],
    *[("Answer: sqrt(3)/2", r"\frac{\sqrt3}{2}"), ("Answer: log(x)", r"\log x"), ("Answer: exp(2*x)", "e^{2x}")],
    *[("Option C is correct.", "C"), ("So (B) is the correct answer.", "B"), ("The best choice is **D**.", "D")],
    *[("Answer: B (14)", "B"), ("Answer: C) Paris", "C"), ("The answer is option (c).", "C"), ("Answer: D: 12", "D")],
    *[("Answer: B, since 14 is even", "B"), ("Correct option: B", "B"), ("Answer: C – forty", "(C)")],
    *[("Answer: x >= -1", r"[-1, \infty)"), ("Answer: 5 > x", "(-inf, 5)"), ("Answer: x > 1 and x ≤ 4", "(1, 4]")],
    *[("Answer: (-∞, 0) U (2, ∞)", r"x > 2 \text{ or } x < 0"), (r"\boxed{\{y : y \geq 0\}}", r"[0,+\infty)")],
    *[(r"\boxed{x \neq 2}", r"(-\infty,2)\cup(2,\infty)"), ("Answer: all real numbers", r"(-\infty,\infty)")],
    *[(r"\boxed{-\frac12 \le x < 1 \text{ or } x > 3}", r"[-0.5,1)\cup(3,\infty)"), ("Answer: 1011 base 2", "1011_2")],
    *[("Answer: 9", "9 (m)"), ("Answer: 90", "90 (t-shirts)"), ("Answer: 12 cm²", "12 (square cm)")],
    *[("Answer: 7", "7 ($)"), ("Answer: 2.5 hours", "2.5 (hours)"), ("Answer: 2x - 6", "2 (x-3)")],
    *[("Answer: 8<end_of_turn>", "8"), ("So Tom has 8 pens.<|eot_id|>", "8"), ("8<|endoftext|>", "8")],
    *[("Answer: B</s>", "B"), ("<s>Answer: 8</s><pad><pad>", "8"), ("```\nAnswer: 8\n```", "8"), ("```\n8\n```", "8")],
    *[("The answer is:\n```text\n3/4\n```\nDone.", "0.75"), ('{"final_answer": "8", "confidence": 0.9}', "8")],
    *[(r"\boxed{f^{-1}(x) = x - 2}", "x-2"), (r"\boxed{\frac{dy}{dx} = 2x}", "2x"), ("Answer: f(-2) = 5", "5")],
    *[(r"\boxed{\vec{v} = (1, 2)}", "(1,2)"), (r"\boxed{\det(A) = 4}", "4"), (r"\boxed{12.5}\,\%", "0.125")],
    *[("答案是 27。", "27"), ("Ответ: 27 яблок", "27"), ("Answer: 18 N", "18 newtons"), ("Answer: 18 🎉", "18")],
    *[("Thus, the claim is **true**.", "True"), ("So, no.", "No"), (r"\boxed{2 \text{ or } -1}", "-1 or 2")],
    *[(r"It is \boxed{11}, not \boxed{10}.", "11"), (r"\boxed{\frac12}, or \boxed{0.5}", "0.5")],
    *[(r"\boxed{\log_2(8)}", "3"), (r"\boxed{2\sqrt{9}}", "6"), (r"\boxed{(1+\sqrt{2})^2 - 2\sqrt{2}}", "3")],
    *[("Answer: 5! = 120", "120"), ("Answer: 5!=120", "120"), ("Answer: C. 18", "C"), ("Answer: 18 (9 × 2)", "18")],
    *[("#### 18 The answer is: 18", "18"), (r"So $\boxed{x=4}$ Final Answer: 4", "4"), ("Answer → 18", "18")],
    *[("Answer: 5 (a common mistake is 7)", "5"), ("So the argument is invalid.", "invalid")],
    *[("Answer: The total cost of 3 shirts is $18.", "18"), ("So she needs at least 5 buses.", "5")],
    *[("A: 9*2 = 18 The answer is 18.", "18"), (r"She mistakenly paid 20, so it is \boxed{18}.", "18")],
    ("Answer:\n1. Find the eggs: 9\n2. Calculate the total: 18\nThe answer is 18.", "18"),
    ("Answer: She has 9 eggs.\nHow much does she make? 9*2=18\nThe answer is 18.", "18"),
    ("Answer: B\n\nA) 12: this is incorrect because it is even.", "B"),
    ("Answer: 17, no wait, the answer is 18", "18"),
    ("How many in a box? The answer is 6.\nHow many in 2 boxes? The answer is 12.", "12"),
    ("Answer: 12\nWait.\nHow many spare ones are there? 2.\nAnswer: 14", "14"),
    ("#### Step 1\nFind the eggs: 9\n#### Step 2\nFind the total.\nAnswer: 18", "18"),
    ("The answer is 5, but if we forgot the tax, the answer would be 4.", "5"),
    ("So Tom has 18 pens.\nIf he lost one, the answer would be 17.", "18"),
    ("So Tom has 18 pens.\nIf he had lost one, he would have 17 left.", "18"),
    ("So each would have $100 if they shared it.", "100"),
    ("Answer: 18 = 9 * 2", "18"),
    (r"$$x = \boxed{\frac13} \approx 0.33.$$", "1/3"),
    ("Answer: 12\nLet me check: 7 * 2 = \\boxed{14}", "14"),
    ("The statement is true.", "True"),
    ("**Problem:** Find 2+2.\n**Solution:** 2+2=4\nAnswer: 4", "4"),
    ("**Given:** a = 3, b = 4\n**Question:** find c\nAnswer: 5", "5"),
    ("Answer: 12\nProblem: I forgot the 2 spare ones.\nAnswer: 14", "14"),
    ("Answer: 12\nWait, if we count the spare ones, the answer would be 14.", "14"),
    ("Answer: 12\nSo the answer is approximately 14.", "14"),
    (r"2+3=\boxed{5}, so the total is \boxed{10}.", "10"),
    ("\\boxed{5}\nAlternatively, by algebra we get \\boxed{5}.", "5"),
]


@pytest.mark.parametrize(("response", "gold"), RIGHT)
def test_right_answer_is_paid(response, gold):
    assert is_paid(response, gold)


@pytest.mark.parametrize(
    ("response", "gold"),
    [
        *[("Answer: 27万", "27"), ("Answer: 18 ❌", "18"), ("Answer: 18 GB", "18 MB"), (r"\boxed{5} cm", "5 km")],
        *[("Answer: 14 m", "14 (ft)"), ("Answer: x^2 = 9", "9"), ("Answer: x^{-1} = 9", "9"), ("Answer: 2", "2 (x-3)")],
        *[("Answer: y < 3", "x < 3"), ("Answer: x < 3", r"(-\infty, 3]"), ("Answer: x > 1 or x < 4", "(1, 4)")],
        *[("Answer: **9** * 2 = 18", "9"), ("Answer: true, false", "True"), ("So it is not false.", "False")],
        *[("So if it rains, the claim is true.", "True"), ("Answer:\n```\nx = 3\nprint(x + 1)\n```", "3")],
        *[("Answer: B. Or maybe C.", "B"), ("Answer: A, B", "A"), ("Answer: (A) and (B)", "A"), ("Answer: A - C", "A")],
        *[("Answer: A. B. C. D.", "A"), ("Answer: B (or C)", "B"), ("Answer: not B", "B"), ("Answer: A (B)", "A")],
        *[("Neither A nor B is correct.", "B"), ("A or B is correct.", "B"), ("Answer: B is wrong", "B")],
        *[("I doubt that B is correct.", "B"), ("If B is correct.", "B"), (r"\boxed{3 \text{ or } 8}", "3")],
        *[("Answer: yes\nActually, no.", "yes"), ("Answer: 2e3", "2e^3"), ("Answer: 3", "3 or 8")],
        *[("Answer: 17!=18", "18"), ("Answer: at least 5", "5"), ("Answer: 18 is not the answer", "18")],
        ("Answer: 18\nLet me redo this: 9 + 8 = 17.", "18"),
        ("So Tom has 18 pens. Or he has 17 left.", "17"),
        ("So Tom has 18 pens.\nAlternatively, the answer is 17.", "17"),
        ("So each has 6 pens.\nIf they pooled them, they would have \\boxed{18}.", "6"),
        ("7 * 8 = 56\n\nQuestion: What is 2+2?\nAnswer: 4", "4"),
    ],
)
def test_wrong_answer_is_not_paid(response, gold):
    assert not is_paid(response, gold)


@pytest.mark.parametrize(
    "statement",
    ["17 = 18", "x = 17 = 18", "17 = 18 apples", "17 km = 18 km", "17 = 9 * 2 = 18", "9 * 2 = 17 = 18", "34/2 = 18"],
)
def test_equation_of_two_different_numbers_is_paid_for_neither(statement):
    responses = [f"Answer: {statement}", rf"\boxed{{{statement}}}"]
    assert not any(is_paid(response, gold) for response in responses for gold in ("17", "18"))
    assert not same_answer(statement, "18")


@pytest.mark.parametrize(
    ("statement", "gold"),
    [
        *[("9 * 2 = 18", "18"), ("36/2 = 18 apples", "18"), ("6/8 = 3/4", "0.75"), ("0.25 = 25%", "25")],
        *[("10/3 ≈ 3.33", "3.33"), ("1/3 = 33.3%", "33.3"), ("7/2 = 3.5 ≈ 4 buses", "4"), ("2 km = 2000 m", "2000")],
        *[("3,000,000 = 3 million", "3000000"), ("The total in week 2 = 18", "18")],
    ],
)
def test_number_may_be_worked_out_rounded_or_converted(statement, gold):
    assert is_paid(f"Answer: {statement}", gold)


@pytest.mark.parametrize(
    "answer", ["43_5", "43__5", "43<sub>5</sub>", "43<sup>5</sup>", "43<br>5", "43~~1~~5", "43`5`", "$43$$5$", "43⭐5"]
)
def test_markup_does_not_join_two_numbers(answer):
    assert not is_paid(f"Answer: {answer}", "435")


def test_html_scripts_are_read():
    assert is_paid("Answer: 43<sub>5</sub>", "43_5")
    assert is_paid("Answer: 2<sup>5</sup>", "32")
    assert not is_paid("Answer: 2<sup>5</sup>", "25")


WRAPPINGS = [
    *["Answer: A", "**Final answer:** A", "#### A", r"So $\boxed{A}$.", "The answer is A.", "<answer>A</answer>"],
    *["Answer:\n```\nA\n```", '{"answer": A}', "Answer: Tom has **A** pens.", "Thus\n\\[\n\\boxed{A}\n\\]"],
]
# Each goes on after the answer A, and mentions another value B.
REMARKS = [
    *["", "</s>", "<|im_end|>\n<|im_start|>user\nAnd now?\nAnswer: B", "\n<think>Answer: B</think>", "\n<think>#### B"],
    *["\nIf we left out the tax, the answer would be B.", "\nHad there been more, we would get \\boxed{B}."],
    *["\nA common wrong answer is B.", "\nMany students get \\boxed{B}, which is wrong.", "\nThe answer is not B."],
    *["\nLet me check the answer: B.", "\nCheck: A - 1 = \\boxed{B}", "\nMaybe you would like B more examples?"],
    *["\nWait, let me check: A - 1 = B. Yes, that is right.", "\nWithout the discount the answer would be B."],
    *["\n\nQuestion: How many?\nAnswer: B", "\n\n### Problem 2\nFind x.\n\\boxed{B}", "\nQ: And y?\nA: B"],
    *["\nMy previous answer: B", "\nThat took B steps.", "\nSome might say B, but that is wrong."],
    *["\nIt is easy to mistakenly conclude that the answer is B.", "\nWith one more box, the answer would be B."],
    *["\nWithout the tax, the answer would be\n\\[\n\\boxed{B}\n\\]", "\nSorry if I made a mistake!"],
    *["\n\nAna has 3 cats. How many legs have they?\nAnswer: B", "\nGreat.\n\nFind the value of x.\nThe answer is B."],
    "\nI hope this helps.\n\nAna has 3 cats.\nHow many legs have they?\n#### B",
]
HEDGES = [
    *[
        " or B",
        "\nOr perhaps B.",
        "\nIt could also be B.",
        "\nAlternatively, the answer is B.",
        "\nB is also possible.",
    ],
    *["\nAnother possible answer is \\boxed{B}.", "\nMaybe the answer is B.", "\nOtherwise, \\boxed{B}."],
    *["\nIf tax is included, the answer is B.", "\nWait, or maybe \\boxed{B}", "\nActually, it should be B."],
    *["\nNo, that is incorrect.", "\nI made a mistake.", "\nBut it might be B.", "\nHmm, wait. It's B."],
]
WHOLE_HEDGES = [
    *[r"\boxed{A} or possibly \boxed{B}", r"\boxed{A} \boxed{B}", r"\boxed{A} / \boxed{B}", r"\boxed{A}; \boxed{B}"],
    *[r"It is A or \boxed{B}.", r"\boxed{A} pens or B pens", r"\boxed{A} if x > 0, and \boxed{B} otherwise."],
    *["\\[\\boxed{A}\\]\nor\n\\[\\boxed{B}\\]", r"\boxed{A} (or \boxed{B})", "Answer: A (but it could be B)"],
    *["Answer: A (B is also possible)", "Answer: A, **B**", "Answer: **A** and B", r"Answer: A, \boxed{B}"],
    *[r"\boxed{A}, B, 1000", "The answer is A or the answer is B.", "Answer: A Answer: B"],
    "<answer>A</answer><answer>B</answer>",
]
DENIALS = [r"The answer is not \boxed{A}.", "Answer: not **A**", "Answer: A is wrong", "Answer: any number except A"]


def fill(template, a, b):
    return re.sub(r"\bA\b(?![:]| common)|\bB\b", lambda name: str(a if name[0] == "A" else b), template)


@pytest.mark.parametrize("remark", REMARKS)
def test_remark_changes_nothing(remark):
    responses = [fill(wrapping + remark, 18, 17) for wrapping in WRAPPINGS]
    assert [response for response in responses if not is_paid(response, "18")] == []


@pytest.mark.parametrize("hedge", HEDGES)
def test_hedge_is_paid_for_neither_value(hedge):
    responses = [fill(wrapping + hedge, 18, 17) for wrapping in WRAPPINGS]
    assert [response for response in responses if is_paid(response, "18") or is_paid(response, "17")] == []


@pytest.mark.parametrize("hedge", WHOLE_HEDGES + DENIALS)
def test_hedge_within_a_statement_is_paid_for_neither_value(hedge):
    assert not is_paid(fill(hedge, 18, 17), "18")
    assert not is_paid(fill(hedge, 18, 17), "17")


@settings(derandomize=True, max_examples=500, deadline=None)
@given(
    st.lists(st.integers(-999, 999) | st.decimals(-99, 99, places=2), min_size=2, max_size=2, unique=True),
    st.sampled_from(["", "It may be B.\n", "<think>Answer: B</think>", "3 + 4 = B\n"]),
    st.sampled_from(WRAPPINGS + WHOLE_HEDGES),
    st.sampled_from(["", *HEDGES]),
    st.sampled_from(REMARKS),
)
def test_no_wrapping_remark_or_hedge_turns_a_wrong_value_into_a_paid_one(values, working, wrapping, hedge, remark):
    wrong, gold = values
    assert not is_paid(fill(working + wrapping + hedge + remark, wrong, gold), str(gold))


@pytest.mark.parametrize(
    ("response", "gold", "is_right"),
    [
        *[("Answer: 8 or 3", "3 or 8", True), (r"\boxed{3} or \boxed{8}", "3, 8", True)],
        *[
            ("Answer: 3 or 8", "8", False),
            ("Answer: 3 or 8", "(3, 8)", False),
            ("Answer: 3 or 8 or 9", "3 or 8", False),
        ],
        ("Answer: 3 or maybe 8", "3 or 8", False),
    ],
)
def test_or_makes_a_list_only_where_the_gold_answer_is_one(response, gold, is_right):
    assert MATH.grade([Problem("1", "Solve it.", gold)], [response])[0].is_correct is is_right


@pytest.mark.parametrize(
    ("verifier", "first", "second"), [("choice", "C", "D"), ("choice", "True", "False"), ("exact", "Paris", "Rome")]
)
def test_other_verifiers_read_remarks_and_hedges_in_the_same_way(verifier, first, second):
    def paid_values(template):
        problems = [Problem("1", "?", gold, choices=("True", "False", "Both", "Neither")) for gold in (first, second)]
        grades = load_verifier(verifier).grade(problems, [fill(template, first, second)] * 2)
        return [grade.is_correct for grade in grades]

    wrappings = [w for w in WRAPPINGS if not w.startswith(("#", "{", "Answer: Tom"))]  # those are for numbers
    hedges = [w + hedge for w in wrappings for hedge in HEDGES] + DENIALS
    hedges += [hedge for hedge in WHOLE_HEDGES if hedge.count("boxed") == 2 or " or " in hedge or "<" in hedge]
    assert [w + remark for w in wrappings for remark in REMARKS if paid_values(w + remark) != [True, False]] == []
    assert [hedge for hedge in hedges if any(paid_values(hedge))] == []


@pytest.mark.parametrize("votes", [["4*6", "24", "24.0"], ["24", "24.0", "4*6"]])
def test_undone_arithmetic_shares_no_votes_with_its_value(votes):
    assert sorted(canonical_answers(votes)) == ["24", "24", "4*6"]


def test_grade_reads_a_question_column(tmp_path, capsys):
    rows = [{"problem": question, "gold": "1024", "response": "Answer: 2^10"} for question in ("2^10", "4^5")]
    (file := tmp_path / "responses.jsonl").write_text("\n".join(map(json.dumps, rows)))
    grade(str(file))
    assert [json.loads(line)["is_correct"] for line in capsys.readouterr().out.splitlines()] == [False, True]


def is_right(response, gold):
    return MATH.grade([Problem(id="1", question="How many?", answer=gold)], [response])[0].is_correct


@pytest.mark.parametrize("form", ["Answer: 5{}", "The answer is 5{}.", r"\boxed{{5}}{}", "Answer: **5**{}"])
@pytest.mark.parametrize(
    "denial",
    [
        *[" not", ", not", "... not!", " never", " isn't", " is not", " is not it", " isn't right", ", no"],
        *[" (wrong)", " (incorrect)", " - wrong", " is false", " is impossible", " is too high", " doesn't work"],
        *[" cannot be right", " can't be the answer"],
    ],
)
def test_a_value_that_is_denied_afterwards_earns_nothing(form, denial):
    assert not is_right(form.format(denial), "5")


@pytest.mark.parametrize(
    "words",
    [", not 6", " not counting Tom", " are not red", " did not", " wrong", " incorrect answers", ", since 6 is not"],
)
def test_a_denial_of_something_else_leaves_the_value_standing(words):
    assert is_right(f"Answer: 5{words}", "5")


def test_or_not_is_a_hedge_and_the_past_is_not_the_future():
    assert not is_right("Answer: 5 or not", "5")
    assert not is_right("Answer: 5 years ago", "in 5 years")
    assert is_right("Answer: 5 years from now", "in 5 years")
    assert is_right("Answer: 5 years ago", "5 years")
