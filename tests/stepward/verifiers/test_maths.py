"""What a response answers, and which answers are equal. The cases are model-written and model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepward.errors import InputError
from stepward.verifiers.maths import extract_answer, last_boxed, same_answer


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("47+8=55\n55-3=52\nAnswer: 52", "52"),
        ("9 * 2 = <<9*2=18>>18\n#### 18", "18"),
        ("9 * 2 = 18\r\nA: 18\r\n", "18"),
        ("**Final Answer:** $1,250.50.", "1,250.50"),
        ("Answer:**18**", "18"),
        ("Answer: *18*", "18"),
        ("Answer: 18!", "18"),
        ("Answer: 18<|im_end|>", "18"),
        ("# Answer\n\n18", "18"),
        ("<answer>18</answer>", "18"),
        ("Answer:\n\\[\n\\frac{1}{2}\n\\]", r"\frac{1}{2}"),
        (r"\[ \text{Answer: } 18 \]", "18"),
        (r"\boxed{\text{Answer: 18}}", "18"),
        (r"Final Answer: The final answer is $8\sqrt{3}$. I hope it is correct.", r"8\sqrt{3}"),
        (r"Answer: 2 boxes hold $\boxed{18}$ for 3 days", "18"),
        (r"The roots are $\boxed{1}$ and $\boxed{-2}$.", "1, -2"),
        ("18", "18"),
    ],
)
def test_marked_answer(response, answer):
    assert extract_answer(response) == answer


@pytest.mark.parametrize(
    ("statement", "answer"),
    [
        ("Tom has 18 apples left.", "18"),
        ("Mr. Li has 18 apples left.", "18"),
        ("Tom has eighteen apples.", "18"),
        ("9 * 2 = 18", "18"),
        ("9 x 2 = 18", "18"),
        ("9 apples * 2 = 18 apples", "18"),
        ("Tom has 20 - 2 = 18 apples.", "18"),
        ("Tom walks 18 miles in 3 days.", "18 miles"),
        ("The 3 boys own **18** of 20 apples.", "18"),
        ("18 people like tea or coffee.", "18"),
        ("18, because 9 * 2 = 18", "18"),
        ("18 (9 * 2)", "18"),
        ("18 (not 20)", "18"),
        ("It falls to -4 degrees.", "-4 degrees"),
        ("She earns $1.8 million.", "1.8 million"),
        ("He ate 2 and a half pies.", "2.5"),
        (r"The area is $2\sqrt{3}$ square units.", r"2\sqrt{3}"),
        ("3/4 or 0.75", "3/4"),
        ("x = 1 or x = -2", "x = 1, x = -2"),
        ("No, 91 = 7 * 13.", "No"),
        ("She is a knight.", "knight"),
    ],
)
def test_statement_gives_its_value(statement, answer):
    assert extract_answer(f"Some working.\nAnswer: {statement}") == answer


@pytest.mark.parametrize(
    "closing",
    [
        "The answer is 18.",
        "So Tom has 18 apples left.",
        "Tom has 18 apples.",
        "Therefore, after 3 days Tom has 20 - 2 = 18 apples.",
        "That makes **18** apples. I hope this helps!",
        "**18**",
    ],
)
def test_closing_sentence(closing):
    assert extract_answer(f"20 - 2 = 18\n{closing}") == "18"


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("Answer: 12\n#### 14", "14"),
        ("\\boxed{12}\nAnswer: 14", "14"),
        ("The answer is 12. The answer is 14.", "14"),
        ("Answer: 12\nSo Tom has 14 apples.", "12"),
        ("Answer: 12\nWith 2 more, the answer is 14.", "14"),
        ("Answer: 12\nWait, the answer is 14.", "14"),
        ("The answer is 12. So the answer is correct.", "12"),
        ("\\boxed{12}\nLet us check the answer: 12 + 2 = 14.", "12"),
        ("Answer: 3 or 4\nAnswer: 4", "4"),
        ("Answer: Let us think step by step.\n7 * 2 = 14\nSo there are 14 pens.", "14"),
        ("#### Step 1: 3 + 4 = 7\n#### 2. Double it\nSo there are 14 pens.", "14"),
    ],
)
def test_which_statement_stands(response, answer):
    assert extract_answer(response) == answer


@pytest.mark.parametrize(
    "response",
    [
        "",
        "47+8=55\n55-3=52",
        "47+8=55\n55",
        "So 47+8=55",
        "Tom starts with 20 apples.",
        "He has 20 - 2 = 18 apples left.",
        "9 * 2 = 18\nThen add 18 more.",
        "So does Tom have 18 apples?",
        "So Tom has 3 apples and 4 pears.",
        "**Step 1:** count the apples",
        "47+8=55\nAnswer:",
        r"\boxed{}",
        r"\boxed{\frac{1}{2",
        "A: 12\nB: 13",
    ],
)
def test_no_answer(response):
    assert extract_answer(response) is None


@pytest.mark.parametrize(
    "response",
    [
        "Answer: 3 or 4",
        "Answer: three or four",
        "Answer: 3 or four",
        "Answer: 3 (or 4)",
        "Answer: 3, maybe 4",
        "Answer: 3 or more",
        "Answer: 3\nor 4",
        "Answer: **3** or 4",
        "Answer: A or B",
        "Answer: yes or no",
        "Answer: 3\nAnswer: 3 or 4",
        "The answer is 3. Or perhaps 4.",
        "So Tom has 3 or 4 apples.",
        r"\boxed{3} or \boxed{4}",
        r"Answer: 3 or \boxed{4}",
    ],
)
def test_alternatives_are_no_answer(response):
    assert extract_answer(response) is None


@pytest.mark.parametrize(
    "statement",
    [
        *["3, 4", "3 4", "3 and 4", "3; 4", "3 to 4", "between 3 and 4", "x = 3 or x = 4", "x = 3, y = 4"],
        *["not 3", "more than 3", "3 (4)", r"\{3, 4\}", r"\boxed{3}, \boxed{4}", r"3} \boxed{4"],
        r"\boxed{3 \text{ or } 4}",
    ],
)
def test_lists_and_denials_match_no_single_number(statement):
    answer = extract_answer(f"Answer: {statement}")
    assert not same_answer(answer, "3")
    assert not same_answer(answer, "4")


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("3/4", "0.75"),
        ("0.75", r"\frac{6}{8}"),
        (r"\frac34", "three quarters"),
        ("2½", r"2\frac{1}{2}"),
        ("1/6", "0.16666666666666666"),
        ("0.166667", "0.16666666666666666"),
        ("0.3", "0.30000000000000004"),
        ("1.414214", r"\sqrt2"),
        ("1e3", "1 000"),
        (r"\$32,\!348", "32348.0"),
        ("-$5", "−5"),
        ("€5", "5 euros"),
        ("1.5 million", "1,500,000"),
        ("two thousand and twenty-one", "2021"),
        ("minus seven", "-7"),
        ("half", "0.5"),
        ("25%", "0.25"),
        ("25 per cent", "25"),
        ("15 square centimetres", r"15\mbox{ cm}^2"),
        ("60 mph", "60 miles per hour"),
        ("9π cm²", r"9\pi"),
        ("3 × 10^8", "300000000"),
        ("2**10", "1024"),
        ("$18/hour", "18"),
        ("18th", "18"),
        ("2, 1", r"1 \text{ or } 2"),
        ("sqrt(12)", "2√3"),
        (r"\frac{1}{\sqrt{2}}", r"\frac{\sqrt{2}}{2}"),
        ("(x+1)^2", "x^2 + 2x + 1"),
        ("y = 2x + 3", "y = 3 + 2x"),
        ("f(x) = 2x", "2x"),
        ("6 - 5i", "-5i + 6"),
        ("x = 1 or x = -2", "-2, 1"),
        ("(x, y) = (3, 0.5)", r"\left(3, \frac12\right)"),
        ("1 < x < 2", "(1, 2)"),
        (r"x \in [-2,7]", "[-2, 7]"),
        (r"\begin{pmatrix} 0.5 \\ 2 \end{pmatrix}", r"\begin{pmatrix} 1/2 \\ 2 \end{pmatrix}"),
        ("52", "52_8"),
        ("(B) 12", "b"),
        ("B. 12", "12"),
        ("EAST", r"\text{east}"),
        ("3:30 PM", "3:30 p.m."),
        ("3:30 pm", "3:30"),
    ],
)
def test_equal_answers(a, b):
    assert same_answer(a, b)
    assert same_answer(b, a)


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("0.0000001", "0.0000002"),
        ("1.0000001", "1"),
        ("0.33", "1/3"),
        ("3.14", r"\pi"),
        ("100000000000000000001", "100000000000000000000"),
        (r"2^{-100}", r"2^{-101}"),
        (r"\pi^{-100}", "0"),
        ("(0.0000001, 1)", "(0.0000002, 1)"),
        ("1/0", "2/0"),
        ("5 km", "5 metres"),
        ("5 cm", "5 cm^2"),
        ("0.4%", "0.4"),
        ("2m", "2"),
        ("3 squared", "3"),
        ("three four", "7"),
        ("2x = 5", "5"),
        ("x = 5", "y = 5"),
        ("x > 5", "5"),
        ("(1, 2)", "(2, 1)"),
        ("(1, 2)", "[1, 2]"),
        ("52_8", "52_9"),
        ("no", "on"),
        ("May 30", "October 30"),
        ("AB = 9, CD = 4", "4"),
        ("3} + {4", "3"),
        ("not even", "even"),
        ("3:30 am", "3:30 pm"),
        ("", ""),
    ],
)
def test_different_answers(a, b):
    assert not same_answer(a, b)
    assert not same_answer(b, a)


def test_missing_answer_equals_nothing():
    assert not same_answer(None, "None")


@given(st.fractions(max_denominator=10**6), st.integers(1, 99))
def test_a_fraction_equals_its_multiples_and_not_its_neighbour(value, k):
    answer = extract_answer(f"Answer: {value}")
    assert same_answer(answer, rf"\frac{{{k * value.numerator}}}{{{k * value.denominator}}}")
    assert not same_answer(answer, f"{value.numerator + 1}/{value.denominator}")


@pytest.mark.parametrize(
    ("text", "content"),
    [
        (r"\boxed{1} then \boxed{\frac{\sqrt{3}}{2}}.", r"\frac{\sqrt{3}}{2}"),
        (r"\boxed {\left\{ 1 \right.}", r"\left\{ 1 \right."),
        (r"so $\boxed 2$.", "2"),
        (r"\fbox{7}", "7"),
        (r"\boxed{1} \boxed{ }", None),
        (r"\boxed{1", None),
        ("no box", None),
    ],
)
def test_last_boxed(text, content):
    assert last_boxed(text) == content


@pytest.mark.parametrize(
    "call", [lambda: extract_answer(None), lambda: same_answer("18", None), lambda: same_answer("18", 18)]
)
def test_input_must_be_text(call):
    with pytest.raises(InputError, match="string"):
        call()


@pytest.mark.parametrize(
    ("response", "answer"),
    [
        ("Answer: 17\nThe answer is 18.", "18"),
        ("\\boxed{20}\nCheck: 9*2=18.\nSo the answer is 18.", "18"),
        ("The answer is 18.\nAnswer: 17", "17"),
        ("Answer: yes\nOn second thought, the answer is no.", "no"),
        ("Answer: 17\nThe answer is in dollars.", "17"),
        ("Answer: 17\nThe answer is rounded to 2 digits.", "17"),
        ("Answer: 17\nThe answer is positive.", "17"),
        ("Answer: 17\nThe answer is 17 or 18.", None),
        ("Answer: Cara is the shortest.", "Cara"),
        ("Answer: The shortest is Cara.", "Cara"),
        ("Answer: It is the cat.", "cat"),
    ],
)
def test_the_last_statement_stands_and_a_name_is_found_on_either_side(response, answer):
    assert extract_answer(response) == answer
