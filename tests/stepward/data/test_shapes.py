"""Rows as TRL, verl and the multiple-choice sets have them."""

import json

import datasets
import pandas
import pytest

from stepward.cli.commands import main
from stepward.data.readers import read_labels, read_problems
from stepward.errors import InputError
from stepward.records import Message, Problem
from tests.parts import bpe_tokenizer

ASKED = {"role": "user", "content": "6 times 7?"}
EARLIER = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "2 and 'two'?"},
    {"role": "assistant", "content": "4"},
]
VERL = {"prompt": [*EARLIER, ASKED], "reward_model": {"style": "rule", "ground_truth": "42"}, "extra_info": {"n": 3}}
PRIMES = ["21", "23", "25"]


@pytest.fixture
def read(tmp_path):
    def read(*rows, **options):
        (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return read_problems(str(tmp_path / "set.jsonl"), **options)

    return read


@pytest.fixture
def read_csv(tmp_path):
    def read(text):
        (tmp_path / "set.csv").write_text(text)
        return read_problems(str(tmp_path / "set.csv"))

    return read


@pytest.mark.parametrize("form", ["jsonl", "parquet", "csv", "csv from parquet"])
def test_verls_rows_keep_their_turns_in_any_container(tmp_path, form, caplog):
    table, path = pandas.DataFrame([VERL]), tmp_path / f"set.{form.split()[0]}"
    table.to_parquet(tmp_path / "set.parquet")
    table.to_json(tmp_path / "set.jsonl", orient="records", lines=True)
    (pandas.read_parquet(tmp_path / "set.parquet") if " " in form else table).to_csv(tmp_path / "set.csv", index=False)
    [problem] = read_problems(str(path))
    assert problem == Problem("1", "6 times 7?", "42", messages=tuple(Message(**turn) for turn in EARLIER))
    assert list(problem.metadata) == ["reward_model", "extra_info"]
    assert not caplog.messages


WORKED = {"role": "assistant", "content": "6*7=42\n#### 42"}


@pytest.mark.parametrize(
    ("row", "solution", "system"),
    [
        ({"prompt": [ASKED], "solution": "42"}, None, None),
        ({"prompt": [{"role": "user", "content": [{"type": "text", "text": "6 times 7?"}]}], "answer": 42}, None, None),
        ({"prompt": [ASKED], "completion": [WORKED]}, "6*7=42", None),
        ({"prompt": "6 times 7?", "completion": " 42"}, None, None),
        ({"prompt": "6 times 7?", "completion": "It is 41.", "answer": 42}, None, None),
        ({"prompt": [ASKED], "completion": [WORKED], "label": False, "gold": 42}, None, None),
        ({"messages": [EARLIER[0], ASKED, WORKED]}, "6*7=42", "Be brief."),
        ({"conversations": [{"from": "human", "value": "6 times 7?"}, {"from": "gpt", "value": "42"}]}, None, None),
        ({"question": "6 times 7?", "prompt": [EARLIER[0], ASKED], "answer": 42}, None, "Be brief."),
        ({"question": "6 times 7?", "system": "Be brief.", "answer": 42}, None, "Be brief."),
    ],
)
def test_trls_rows(read, row, solution, system):
    assert read(row) == [Problem("1", "6 times 7?", "42", solution, (), (Message("system", system),) if system else ())]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": [ASKED, WORKED]}, "do not end with the user's"),
        ({"prompt": [{"role": "user", "content": [{"type": "image"}]}]}, "such as an image"),
        ({"prompt": [{"role": "sytem", "content": "Be brief."}, ASKED]}, "'sytem' is no role"),
        ({"prompt": [{"speaker": "me"}]}, "needs a role and a content"),
        ({"prompt": "[{'role': 'user', 'content': 'cut"}, "cut short"),
        ({"question": "q", "choices": PRIMES, "answer": "F"}, "'F' is none of the row's 3 options"),
        ({"question": "q", "choices": PRIMES, "answer": [0, 1]}, "none of the row's 3 options"),
        ({"question": "q", "choices": [1, 2, 3], "answer": 1}, "text or its index"),
        ({"question": "q", "choices": list(range(27)), "answer": "A"}, "27 options"),
    ],
)
def test_unusable_rows(read, row, message):
    with pytest.raises(InputError, match=f"line 1.*{message}"):
        read(row)


LABELLED = [{"label": label, "text": text} for label, text in zip("ABC", PRIMES, strict=True)]


@pytest.mark.parametrize(
    "fields",
    [
        {"choices": PRIMES, "answer": 1},  # MMLU
        {"choices": {"text": PRIMES, "label": ["A", "B", "C"]}, "answerKey": "B"},  # ARC
        {"choices": {"text": PRIMES, "label": ["1", "2", "3"]}, "answerKey": "2"},
        {"question": {"stem": "Prime?", "choices": LABELLED}, "answerKey": "B"},
        {"options": ["A)21", "B)23", "C)25"], "correct": "B"},  # AQuA
        {"options": ["(a) 21", "(b) 23", "(c) 25"], "answer": "(b) 23"},
        {"options": {"A": "21", "B": "23", "C": "25", "D": None}, "answer": "23", "answer_idx": "B"},
        {"options": [21, 23, 25], "answer": 23},
        {"options": "a ) 21 , b ) 23 , c ) 25", "correct": "b"},
        {"options": "['21' '23' '25']", "label": "1"},
        {"A": 21, "B": 23, "C": 25, "answer": "B"},
        {"Option A": 21, "Option B": 23, "Option C": 25, "Correct": "B"},
        {"A": 21, "B": 23, "C": 25, "answer": "B) 23"},
        {"A": 21, "B": 23, "C": "", "D": 25, "answer": 23},
        {"option1": 21, "option2": 23, "option3": 25, "answer": "2"},  # WinoGrande
        {"Option 1": 21, "Option 2": 23, "Option 3": 25, "answer": "Option 2"},
        {"choice_0": 21, "choice_1": 23, "choice_2": 25, "label": 1},
        {"answerA": 21, "answerB": 23, "answerC": 25, "label": "B"},  # Social IQa
        {"opa": 21, "opb": 23, "opc": 25, "cop": 1},  # MedMCQA
        {"endings": PRIMES, "label": "1"},  # HellaSwag
        {"question": "Prime?\nA) 21\nB) 23\nC) 25", "choices": PRIMES, "answer": "B"},
    ],
)
def test_options_join_the_question_and_the_gold_is_a_letter(read, fields, caplog):
    assert read({"question": "Prime?"} | fields) == [Problem("1", "Prime?\nA) 21\nB) 23\nC) 25", "B", None, (*PRIMES,))]
    assert not caplog.messages


@pytest.mark.parametrize(
    ("choices", "golds", "letters"),
    [
        (["1", "2", "3"], [0, 2], ["A", "C"]),
        (["1", "2", "3"], ["1", "2"], ["A", "B"]),
        (["O", "A", "B"], ["A", "O"], ["B", "A"]),
        (PRIMES, [1, 3], ["A", "C"]),
        (PRIMES, ["C", "21", -1, None, "N/A"], ["C", "A", None, None, None]),
        (["N/A", "x"], ["N/A"], ["A"]),
        (["True", "False"], [False], ["B"]),
    ],
)
def test_a_files_golds_are_read_in_one_way(read, choices, golds, letters):
    assert [p.answer for p in read(*({"question": "q", "choices": choices, "answer": g} for g in golds))] == letters


def test_indices_that_fit_either_count_need_the_key(read):
    rows = [{"question": "q", "choices": PRIMES, "answer": gold} for gold in (1, 2)]
    with pytest.raises(InputError, match=r"data\.answer_index_base"):
        read(*rows)
    assert [[p.answer for p in read(*rows, answer_index_base=base)] for base in (0, 1)] == [["B", "C"], ["A", "B"]]
    with pytest.raises(InputError, match="'0' is none of"):
        read(*rows, rows[0] | {"answer": 0}, answer_index_base=1)


@pytest.mark.parametrize(
    "wrong",
    [
        {"Incorrect Answer 1": "x", "Incorrect Answer 2": "y"},  # GPQA
        {"distractor1": "x", "distractor2": "y"},  # SciQ
        {"incorrect_answers": ["x", "y"]},
    ],
)
def test_a_right_answer_is_shuffled_among_the_wrong_ones(read, wrong):
    problems = read(*({"question": "q", "Correct Answer": n} | wrong for n in range(30)))
    assert [p.choices["ABC".index(p.answer)] for p in problems] == list(map(str, range(30)))
    assert {p.answer for p in problems} == {"A", "B", "C"}
    assert all(f"{p.answer}) {n}" in p.question.splitlines() for n, p in enumerate(problems))


@pytest.mark.parametrize(
    ("row", "question"),
    [
        ({"instruction": "Add them.", "input": "3, 4", "output": "#### 7"}, "Add them.\n3, 4"),
        ({"instruction": "Add 3 and 4.", "input": "", "output": "3+4=7\nAnswer: 7"}, "Add 3 and 4."),
        ({"instruction": "How old?", "context": "Bo is 7.", "answer": 7}, "How old?\nBo is 7."),
        ({"premises": ["Bo is 3.", "Al is 4."], "question": "Sum?", "answer": 7}, "Bo is 3.\nAl is 4.\nSum?"),
        ({"table": [["Bo", 3], ["Al", 4]], "question": "Sum?", "answer": 7}, "Bo, 3\nAl, 4\nSum?"),
        ({"scenario": "shop", "question": "3+4?", "answer": 7}, "3+4?"),
        ({"question": "The larger of 3 and 7?", "A": 3, "B": 7, "answer": 7}, "The larger of 3 and 7?"),
        ({"question": "3+4?", "answer1": 7, "answer2": 8, "op1": "+", "op2": "-", "answer": 7}, "3+4?"),
    ],
)
def test_the_question_has_all_its_parts_and_no_others(read, row, question):
    assert read(row)[0].question == question
    assert read(row)[0].answer == "7"


@pytest.mark.parametrize("history", [EARLIER[1:], [["2 and 'two'?", "4"]]])
def test_earlier_turns_in_a_column_of_their_own(read, history):
    [problem] = read({"system": "Be brief.", "history": history, "instruction": "6 times 7?", "answer": 42})
    assert problem.messages == tuple(Message(**turn) for turn in EARLIER)


def test_options_that_a_template_places_are_not_listed_again(read):
    row = {"question": "Who?", "option1": "Ann", "option2": "Bo", "answer": 2}
    assert read(row, question_template="{question} 1 {option1}, 2 {option2}") == [Problem("1", "Who? 1 Ann, 2 Bo", "2")]


def test_a_table_cannot_tell_an_index_from_a_text(read_csv):
    with pytest.raises(InputError, match=r"line 2: .* Give answers as letters"):
        read_csv("question,choices,answer\nq,\"['1', '2', '3']\",1")


def test_columns_that_only_sound_like_options_are_left_alone(read):
    row = {"question": "a + b?", "a": 3, "b": 4, "options": {"shuffle": True}, "correct": True, "answer": 7}
    assert read(row) == [Problem("1", "a + b?", "7")]


def test_big_bench_hard(read):
    asked = "Who won?\nOptions:\n(A) Ann\n(B) Bo"
    examples = [{"input": asked, "target": "(B)"}, {"input": "not True is", "target": "False"}]
    assert read({"canary": "x", "examples": examples}) == [
        Problem("1", asked, "B", choices=("Ann", "Bo")),
        Problem("2", "not True is", "False"),
    ]


def test_a_context_goes_before_its_question_and_the_other_columns_are_metadata(read, caplog):
    [problem] = read({"ID": "x", "context": "Bo is 3.", "Question": "How old?", "Answer": 3, "level": [2]})
    assert (problem.question, problem.metadata) == ("Bo is 3.\nHow old?", {"context": "Bo is 3.", "level": [2]})
    assert problem in {Problem("x", "Bo is 3.\nHow old?", "3")}
    assert not caplog.messages


def test_an_unused_part_of_the_question_is_pointed_out(read, caplog):
    row = {"figure": ["Bo is 3."], "question": "How old?", "answer": 3, "subject": "ages"}
    assert read(row, question_template=r"{figure}\n{question}")[0].question == "Bo is 3.\nHow old?"
    assert not caplog.messages
    read(row)
    [warning] = caplog.messages
    assert "will not see the column 'figure', which" in warning


def test_a_template_takes_dotted_names_options_and_braces(read):
    row = {"task": {"nums": [3, 4]}, "target": 7, "options": ["add", "halve"], "answer": "add"}
    [problem] = read(row, question_template=r"{options} | {task.nums} \neq {target} {{x}} \boxed{} {task.nums.0}")
    assert (problem.question, problem.answer) == ("A) add\nB) halve | 3, 4 \\neq 7 {x} \\boxed{} 3", "A")
    assert problem.metadata["task"] == {"nums": [3, 4]}
    with pytest.raises(InputError, match=r"nothing in a column 'nums'.*'task\.nums'"):
        read(row, question_template="{nums}")
    with pytest.raises(InputError, match="only one of the two"):
        read(row, question_template="{target}", question_column="target")


def test_inspect_shows_the_prompt_as_the_model_will_see_it(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tokenizer = bpe_tokenizer()
    tokenizer.chat_template = "{% for m in messages %}[{{ m.role }} {{ m.content }}]{% endfor %}"
    tokenizer.save_pretrained("model")
    (tmp_path / "set.jsonl").write_text(json.dumps({"system": "Use digits.", "sum": "6*7", "answer": 42}))
    flags = ["--model.model_name_or_path", "./model", "--format.system_prompt", "Be brief."]
    main(["inspect", "set.jsonl", "--prompt", "--metadata", "--data.question_template", "{sum}", *flags])
    shown = json.loads(capsys.readouterr().out)
    assert shown["metadata"]["sum"] == "6*7"
    assert shown["prompt"] == "[system Use digits.\n\nBe brief.][user 6*7]"


def test_dotted_names(read, caplog):
    row = {"task": {"text": "6 times 7?", "key": {"value": 42}}, "reward_model": {"ground_truth": 5}}
    assert read(row, question_column="task.text", answer_column="Task.key.value") == [Problem("1", "6 times 7?", "42")]
    assert read(row, question_column="task.text", answer_column="reward_model")[0].answer == "5"
    read(row, question_column="task.text", answer_column="task.key")
    assert "is an object" in caplog.text


@pytest.mark.parametrize("orient", ["columns", "index", "split", "table", "records", "lists"])
def test_a_table_in_each_of_pandas_layouts(read, orient):
    table = {"question": ["a", "b"], "answer": [1, 2]}
    whole = table if orient == "lists" else json.loads(pandas.DataFrame(table).to_json(orient=orient))
    assert read(whole) == [Problem("1", "a", "1"), Problem("2", "b", "2")]


def test_one_row_is_not_taken_for_a_table(read):
    assert read({"question": "a", "examples": [{"question": "b"}], "answer": 1}) == [Problem("1", "a", "1")]
    assert read({"prompt": [ASKED], "answers": ["42"]}) == [Problem("1", "6 times 7?", "42")]


def test_float32_keeps_its_digits(tmp_path):
    narrow = datasets.Value("float32")
    features = datasets.Features(question=datasets.Value("string"), answer=narrow, more={"list": [narrow]})
    rows = datasets.Dataset.from_list([{"question": "a", "answer": 19.99, "more": {"list": [0.1]}}], features)
    rows.save_to_disk(tmp_path / "saved")
    rows.to_parquet(tmp_path / "set.parquet")
    for name in ("saved", "set.parquet"):
        [problem] = read_problems(str(tmp_path / name))
        assert (problem.answer, problem.metadata) == ("19.99", {"more": {"list": [0.1]}})


def test_marks_for_a_missing_value_are_no_answer(read, read_csv, caplog):
    marks = ["NA", "N/A", "NULL", "nan", "#N/A", r"\N", "-", "None", "2-Jan", "04. Mrz", "#DIV/0!"]
    problems = read_csv("question,answer\n" + "".join(f"q,{gold}\n" for gold in [*marks, "Na", "May", "0"]))
    assert [problem.answer for problem in problems] == [*(None for _ in marks), "Na", "May", "0"]
    assert "'NA' at " in caplog.text and "line 10" in caplog.text
    in_json = read(*({"question": "q", "answer": gold} for gold in ("None", "-", "N/A")))
    assert [problem.answer for problem in in_json] == ["None", "-", None]


def test_accountants_negatives_and_a_row_of_totals(read_csv, caplog):
    problems = read_csv('question,answer\na,3\nb,(12)\nc,1.5-\nd,"(1,2)"\nTotal,-10.5\n')
    assert [problem.answer for problem in problems] == ["3", "-12", "-1.5", "(1,2)"]
    assert "line 3: reading the answer (12) as -12" in caplog.text
    assert "line 6: skipping" in caplog.text
    assert read_csv("question,answer\nWhich of (1) and (2)?,(2)")[0].answer == "(2)"


def test_openrlhfs_labels(tmp_path):
    row = {"input": "2*3-1? Step 1: 2*3=6 ки\nStep 2: 6-1=4. The answer is: 4 ки", "value": ["+", "-"]}
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    [solution] = read_labels(tmp_path / "rows.jsonl")
    assert (solution.question, solution.steps[0], solution.labels) == ("2*3-1?", "2*3=6", (1, 0))
    (tmp_path / "rows.jsonl").write_text(json.dumps(row | {"value": [0.5]}))
    with pytest.raises(InputError, match="2 ки but value has 1 labels"):
        read_labels(tmp_path / "rows.jsonl")


@pytest.mark.parametrize("cells", ["\"['a b', 'c']\",\"[1.0, nan]\"", "['a b' 'c'],[ 1. nan]"])
def test_labels_as_pandas_and_numpy_print_them(tmp_path, cells):
    (tmp_path / "rows.csv").write_text(f"question,steps,labels\nq,{cells}")
    [solution] = read_labels(tmp_path / "rows.csv")
    assert (solution.steps, solution.labels) == (("a b", "c"), (1, None))


@pytest.mark.parametrize(
    ("name", "count", "with_choices"),
    [
        ("prontoqa/dev.jsonl", 500, 500),
        ("bbh/logical_deduction_three_objects.json", 250, 250),
        ("bbh/boolean_expressions.json", 250, 0),
    ],
)
def test_public_logic_sets_read_as_they_are(shared, name, count, with_choices, caplog):
    problems = read_problems(str(shared / "data" / name))
    assert len({problem.question for problem in problems}) == count
    assert sum(problem.answer in "ABC" and len(problem.choices) > 1 for problem in problems) == with_choices
    assert not caplog.messages
