import csv
import json
from dataclasses import asdict

import openpyxl
import pyarrow.parquet
import pytest

from stepward.cli.files import inspect
from stepward.data.readers import read_labels, read_problems, read_rows
from stepward.errors import InputError


def rated(*pairs, chosen=None, human=None):
    completions = [{"text": text, "rating": rating, "flagged": None} for text, rating in pairs]
    return {"completions": completions or None, "human_completion": human, "chosen_completion": chosen}


def prm800k(*steps, **question):
    return {"question": {"problem": "2+3+1?", "ground_truth_answer": "6", **question}, "label": {"steps": list(steps)}}


OURS = {"question": "2+3+1?", "steps": ["2+3=6", "6+1=7", "Answer: 7"], "labels": [0, 0.75, None], "is_correct": False}
TRL = {"prompt": "2+3+1?", "completions": ["2+3=5", "So,\nthe answer is 7."], "labels": [True, False]}
BENCH = {"id": "b-1", "problem": "2+3+1?", "steps": ["a\n\nb", "c", "d"], "final_answer_correct": True, "label": 1}
SHEPHERD = {
    "input": "Is 5 - 2 + 1 шутки? Step 1: 5 - 2 = +3 ки\nStep 2: 3 + 1 = -4. The answer is: -4 ки",
    "label": "Is 5 - 2 + 1 шутки? Step 1: 5 - 2 = +3 +\nStep 2: 3 + 1 = -4. The answer is: -4 -",
}
FOUND_ERROR = prm800k(
    rated(("Hm.", 0), chosen=0),
    rated(("2+3=5", 1), ("2+3=6", -1), ("2+3=6", -1), ("2+3=4", -1), ("unrated", None)),
    pre_generated_steps=["Hm.", "2+3=6", "6+1=7\n\n# Answer\n\n7"],
)
TURNS = ["2+3+1? Step 1: 2+3=5", "+", "Step 2: The answer is: 7", "-"]
CHAT = {"conversations": [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(TURNS)]}
NESTED = {"question": "2+3+1?", "answer": "6", "samples": [{"steps": ["2+3=5", "5+1=7"], "labels": [1, -1]}]}
OBJECTS = {"question": "2+3+1?", "steps": [{"text": "2+3=5", "label": "good"}, {"text": "5+1=7", "label": "bad"}]}
FORMATS = [
    (OURS, ("2+3=6", "6+1=7", "Answer: 7"), (0, 0.75, None), 0, "file"),
    (TRL, ("2+3=5", "So,\nthe answer is 7."), (1, 0), 0, "trl"),
    (BENCH, ("a\n\nb", "c", "d"), (1, 0, None), 1, "processbench"),
    (SHEPHERD, ("5 - 2 = +3", "3 + 1 = -4. The answer is: -4"), (1, 0), 0, "math_shepherd"),
    (FOUND_ERROR, ("Hm.", "2+3=6", "6+1=7\n\n# Answer\n\n7"), (1, 0, None), 0, "prm800k"),
]
MORE_LAYOUTS = [
    (CHAT, ("2+3=5", "The answer is: 7"), (1, 0), 0, "math_shepherd"),
    (NESTED, ("2+3=5", "5+1=7"), (1, 0), None, "file"),
    (OBJECTS, ("2+3=5", "5+1=7"), (1, 0), None, "file"),
]


def save(folder, rows, form="jsonl"):
    path, spell = folder / f"labels.{form.replace('pandas', 'csv')}", repr if form == "pandas" else json.dumps
    cells = [[spell(v) if isinstance(v, list | dict) else v for v in row.values()] for row in rows]
    if form == "jsonl":
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    elif form == "parquet":
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    elif form == "xlsx":
        book = openpyxl.Workbook()
        for line in [list(rows[0]), *cells]:
            book.active.append(line)
        book.save(path)
    else:
        with path.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows([rows[0], *cells])
    return str(path)


@pytest.mark.parametrize("form", ["jsonl", "csv", "pandas", "xlsx", "parquet"])
@pytest.mark.parametrize(("row", "steps", "labels", "outcome", "labeller"), [*FORMATS, *MORE_LAYOUTS])
def test_every_format_reads_the_same_in_every_container(tmp_path, form, row, steps, labels, outcome, labeller):
    [read] = read_labels(save(tmp_path, [row], form))
    assert (read.steps, read.labels, read.outcome, read.labeller) == (steps, labels, outcome, labeller)


def test_inspect_prints_a_record_a_row_which_reads_back_unchanged(tmp_path, capsys):
    path = save(tmp_path, [row for row, *_ in FORMATS])
    expected = read_labels(path)
    inspect(path)
    printed = [json.loads(line) for line in capsys.readouterr().out.splitlines()]
    assert printed == json.loads(json.dumps(list(map(asdict, expected))))
    assert [row["problem_id"] for row in printed] == ["1", "1", "b-1", "4", "1"]
    assert read_labels(save(tmp_path, printed)) == expected


def test_a_problem_file_with_a_label_column_is_still_a_problem_file(tmp_path, capsys):
    inspect(save(tmp_path, [{"input": "2+3?", "answer": 5, "label": "easy", "labels": ["sums"]}]))
    assert json.loads(capsys.readouterr().out) == {"id": "1", "question": "2+3?", "answer": "5", "solution": None}


def test_the_solutions_of_a_row_share_its_whole_problem(tmp_path):
    row = NESTED | {"id": "a", "context": "Add up.", "options": ["6", "7"], "samples": NESTED["samples"] * 2}
    assert [(s.problem_id, s.question) for s in read_labels(save(tmp_path, [row]))] == 2 * [
        ("a", "Add up.\n2+3+1?\nA) 6\nB) 7")
    ]


def test_a_chat_of_step_labels_is_no_problem(tmp_path):
    with pytest.raises(InputError, match=r"label\.file"):
        read_problems(save(tmp_path, [CHAT]))


def test_rated_alternatives_follow_their_row_once_each(tmp_path):
    _, *others = read_labels(save(tmp_path, [FOUND_ERROR]), alternatives=True)
    assert [(s.steps, s.labels, s.outcome) for s in others] == [
        (("Hm.", "2+3=5"), (None, 1), None),
        (("Hm.", "2+3=4"), (None, 0), None),
    ]


@pytest.mark.parametrize("text", ["Add.@1+1? Step 1: a@Step 2: b ки", "Add.\n1+1? a@b ки"])
def test_math_shepherds_irregular_openings(tmp_path, text):
    row = {"input": text.replace("@", "ки\n"), "label": text.replace("@", "+\n").replace("ки", "-")}
    [read] = read_labels(save(tmp_path, [row]))
    assert (read.question, read.steps, read.labels) == ("Add.\n1+1?", ("a", "b"), (1, 0))


def test_a_persons_step_is_right_and_giving_up_leaves_no_outcome(tmp_path):
    row = prm800k(rated(("2+3=6", -1), human={"text": "2+3=5", "rating": None}), rated())
    [read] = read_labels(save(tmp_path, [row]))
    assert (read.steps, read.labels, read.answer, read.outcome) == (("2+3=5",), (1,), None, None)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (OURS | {"labels": [1]}, "3 steps but 1 labels"),
        (OURS | {"labels": [1, -1, 1]}, "a label is -1"),
        (OURS | {"labels": "1, 0, 1"}, "Give a list with a label for each step"),
        (OURS | {"question": " "}, "has no question"),
        (OURS | {"is_correct": "perhaps"}, "is_correct is 'perhaps'"),
        (BENCH | {"label": 3}, "from 0 to 2, or -1"),
        (BENCH | {"label": None}, "label is missing"),
        (BENCH | {"label": True}, "label is True"),
        (BENCH | {"steps": "['a' ... 'b']"}, "Give a list of texts"),
        (SHEPHERD | {"label": SHEPHERD["label"][:-1]}, "differs from input in step 2"),
        (prm800k(rated(("a", 1), chosen=1)), "chosen_completion is 1"),
        (prm800k(rated(("a", 2), chosen=0)), "a rating is 2"),
        (FOUND_ERROR | {"label": None}, "label.steps is missing"),
        ({"question": "2+3?", "answer": "5"}, "no known label format"),
    ],
)
def test_a_broken_row_is_refused_with_its_line(tmp_path, row, message):
    with pytest.raises(InputError, match=f"line 2.*{message}"):
        read_labels(save(tmp_path, [OURS, row]))


@pytest.mark.parametrize(("name", "erroneous", "count"), [("gsm8k", 207, 400), ("math", 594, 1000)])
def test_processbench_keeps_its_steps_and_first_errors(shared, name, erroneous, count):
    path = shared / f"data/processbench/{name}.json"
    rows, read = json.loads(path.read_text()), read_labels(str(path))
    assert [(list(s.steps), s.first_error, s.is_correct) for s in read] == [
        (row["steps"], None if row["label"] == -1 else row["label"], row["final_answer_correct"]) for row in rows
    ]
    wrong = [s for s in read if s.first_error is not None]
    assert (len(wrong), len(read)) == (erroneous, count)
    assert not any(label is not None for s in wrong for label in s.labels[s.first_error + 1 :])


def test_the_prm800k_samples(shared):
    paths = sorted((shared / "data/prm800k").iterdir())
    pairs = [pair for path in paths for pair in zip(read_rows(path), read_labels(str(path)), strict=True)]
    assert len(pairs) == 19
    for row, read in pairs:
        question, label = row.fields["question"], row.fields["label"]
        if label["finish_reason"] == "found_error":
            assert (list(read.steps), read.first_error) == (question["pre_generated_steps"], len(label["steps"]) - 1)
            assert (read.answer, read.is_correct) == (question["pre_generated_answer"], False)
            assert set(read.labels[read.first_error + 1 :]) <= {None}
        else:
            is_solved = label["finish_reason"] == "solution"
            assert (set(read.labels), len(read.steps)) == ({1}, len(label["steps"]) - (not is_solved))
            assert read.is_correct == (True if is_solved and question["ground_truth_answer"] else None)


def test_the_math_shepherd_samples(shared):
    path = shared / "data/math_shepherd/samples_math-shepherd.jsonl"
    read = read_labels(str(path))
    signs = [[line.endswith("+") for line in row.fields["label"].split("\n")] for row in read_rows(path)]
    assert [list(s.labels) for s in read] == signs
    assert (read[0].question[-10:], read[0].steps[0][:12], read[0].answer) == ("in a year?", "Janet spends", "13520")


@pytest.mark.parametrize(("labels", "steps"), [([1, 1], 2), ([1, 1, 1, 0], 4)])
def test_a_text_with_a_display_formula_has_a_label_a_step_or_a_label_a_line(tmp_path, labels, steps):
    row = {"question": "q", "text": "\\[\n1 + 1 = 2\n\\]\nAnswer: 2", "labels": labels}
    (tmp_path / "labels.jsonl").write_text(json.dumps(row))
    assert len(read_labels(tmp_path / "labels.jsonl")[0].steps) == steps
