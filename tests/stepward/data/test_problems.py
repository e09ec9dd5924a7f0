import json
import tarfile

import datasets
import pytest

from stepward.data.readers import has_split, read_problems, read_rows
from stepward.errors import InputError
from stepward.records import Problem


@pytest.fixture
def read(tmp_path):
    def read(*rows, **options):
        (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, rows)))
        return read_problems(str(tmp_path / "set.jsonl"), **options)

    return read


@pytest.fixture
def splits():
    rows = {split: [{"question": f"From {split}?", "answer": 1}] for split in ("train", "test")}
    return datasets.DatasetDict({split: datasets.Dataset.from_list(rows[split]) for split in rows})


@pytest.fixture
def hub(monkeypatch, splits):
    """Stands in for the Hub, which has the one set `maths/sums`. Gives the requests made."""
    requests = []

    def load_dataset(name, config, split=None):
        requests.append((name, config, split))
        if name != "maths/sums":
            raise ConnectionError("no route")
        return splits[split] if split else splits

    monkeypatch.setattr(datasets, "load_dataset", load_dataset)
    return requests


@pytest.mark.parametrize(
    ("fields", "answer", "solution"),
    [
        ({"answer": "2*600=<<2*600=1200>>1200\n\nSo.\n#### 1,200"}, "1200", "2*600=1200\nSo."),
        ({"answer": "Both roots.\n#### 1,2"}, "1,2", "Both roots."),
        ({"ground_truth": "Add.\nA: 18"}, "18", "Add."),
        ({"lSolutions": [39.0]}, "39", None),
        ({"Final Answer": 0, "answer": ""}, "0", None),
        ({"answer": r"$\boxed{1 + x}$"}, "1 + x", None),
        ({"solution": r"So $\boxed{\frac{1}{2}}$."}, r"\frac{1}{2}", r"So $\boxed{\frac{1}{2}}$."),
        ({"solution": r"So \boxed{2}", "answer": "2 cm"}, "2 cm", r"So \boxed{2}"),
        ({"solution": "#### Step 1\nAdd them up."}, None, "#### Step 1\nAdd them up."),
        ({"solution": 42}, "42", None),
        ({"solution": r"\boxed{45} minutes."}, "45", r"\boxed{45} minutes."),
        ({"answer": "Add 3 and 4.\nThe answer is 7."}, "7", "Add 3 and 4.\nThe answer is 7."),
        ({"answer": "3+4=7\n**Final answer:** 7"}, "7", "3+4=7\n**Final answer:** 7"),
        ({"answer": "3+4=7, so the answer is 7."}, "7", "3+4=7, so the answer is 7."),
        ({"answer": "answer: 1,200"}, "1200", None),
        ({"rationale": "9-4=5\nANSWER:B", "correct": "B"}, "B", "9-4=5\nANSWER:B"),
    ],
)
def test_answers_and_solutions(read, fields, answer, solution):
    assert read({"Problem": " How\u00a0many? ", **fields}) == [Problem("1", "How many?", answer, solution)]


@pytest.mark.parametrize("body", ["Ann has 3", "Ann has 3."])
def test_a_body_joins_its_question(read, body):
    assert read({"Body": body, "Question": "How many?"})[0].question == "Ann has 3. How many?"


def test_ids_are_unique_and_repeated_questions_stay(read):
    problems = read(*({"id": given, "question": "Same?"} for given in ("a", "a", "a#2", None, 4.0, 0)))
    assert [problem.id for problem in problems] == ["a", "a#2", "a#2#2", "4", "4#2", "0"]


def test_named_columns_win(read):
    row = {"question": "No", "answer": "no", "Frage": "Wie viele?", "Antwort": 3}
    assert read(row, question_column="frage", answer_column="Antwort") == [Problem("1", "Wie viele?", "3")]
    with pytest.raises(InputError, match=r"'Lösung'.*'Antwort'"):
        read(row, answer_column="Lösung")


def test_missing_answers_are_reported(read, caplog):
    assert read({"question": "a", "Antwort": 3})[0].answer is None
    read({"question": "a", "answer": 3}, {"question": "b"})
    assert "'question', 'Antwort'" in caplog.messages[0]
    assert "1 of 2" in caplog.messages[1]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "holds no problems"),
        ([{"question": "a"}, {"Frage": "b"}], "line 2: the row has no question.*'Frage'"),
        ([{"question": {"problem": "a"}}], "line 1: .* plain text"),
    ],
)
def test_unusable_sets(read, rows, message):
    with pytest.raises(InputError, match=message):
        read(*rows)


def test_a_saved_dataset_dict(tmp_path, splits):
    splits.save_to_disk(tmp_path)
    assert read_problems(str(tmp_path), split="test") == [Problem("1", "From test?", "1")]
    assert read_problems(str(tmp_path / "train"), split="test")[0].question == "From train?"
    assert has_split(str(tmp_path), "test")
    assert not has_split(str(tmp_path), "validation")
    assert not has_split(str(tmp_path / "test"), "test")
    with pytest.raises(InputError, match="train, test"):
        read_problems(str(tmp_path), split="validation")
    with pytest.raises(InputError, match="splits test and train"):
        read_rows(tmp_path)


def test_a_hub_name_carries_its_config_and_split(hub):
    sources = ("maths/sums", "maths/sums:main", "maths/sums:main:test", "maths/sums::test")
    assert [read_problems(source)[0].question for source in sources] == 2 * ["From train?"] + 2 * ["From test?"]
    assert [config for _, config, _ in hub] == [None, "main", "main", None]
    assert [has_split(source, "test") for source in sources] == [True, True, False, False]
    assert not has_split("maths/sums", "validation")


def test_a_hub_failure_is_one_message(hub):
    with pytest.raises(InputError, match=r"maths/other \(no route\)\. Check the name"):
        read_problems("maths/other")


@pytest.mark.parametrize("source", ["a/b.jsonl", "a/b.CSV.gz", "./a", "../a", "/a/b", "~/a/b", "here/b", "a"])
def test_a_missing_path_never_reaches_the_hub(hub, tmp_path, monkeypatch, source):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "here").mkdir()
    with pytest.raises(InputError, match="no such file"):
        read_problems(source)
    assert not has_split(source, "test")
    assert not hub


@pytest.mark.parametrize(
    ("name", "count", "first_answer"),
    [
        ("gsm8k/test.jsonl", 1319, "18"),
        ("gsm8k/example_model_solutions.jsonl", 1319, "18"),
        ("svamp/SVAMP.json", 1000, "51"),
        ("mawps/AddSub.json", 395, "43"),
        ("mawps/MultiArith.json", 600, "39"),
        ("mawps/SingleEq.json", 508, "43"),
        ("math500/test.jsonl", 500, r"\left( 3, \frac{\pi}{2} \right)"),
    ],
)
def test_public_sets_read_as_they_are(shared, name, count, first_answer):
    problems = read_problems(str(shared / "data" / name))
    assert len({problem.id for problem in problems}) == len(problems) == count
    assert problems[0].answer == first_answer
    assert all(problem.answer and "<<" not in (problem.solution or "") for problem in problems)


def test_math_train_reads_once_unpacked(shared, tmp_path):
    with tarfile.open(shared / "data/math_train/train.tar.gz") as archive:
        archive.extractall(tmp_path, [file for file in archive if "/number_theory/" in file.name], filter="data")
    problems = read_problems(str(tmp_path))
    assert len(problems) == 869
    assert sum(problem.answer is None for problem in problems) == 2  # their boxes are empty
