import datetime
import gzip
import io
import json
import subprocess
import sys
from decimal import Decimal

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stepward.data.readers import Row, as_text, read_rows
from stepward.errors import InputError
from stepward.utils import limits

ROWS = [{"question": "Zoë’s half of 7, in €?", "answer": "3.5"}, {"question": 'A "b"\nc', "answer": "1250"}]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
CSV = 'question,answer\n"Zoë’s half of 7, in €?",3.5\n"A ""b""\nc",1250\n'
SEMICOLONS = 'question;answer\nZoë’s half of 7, in €?;3,5\n"A ""b""\nc";1.250\n'


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return [row.fields for row in read_rows(tmp_path / name)]

    return read


def workbook(**sheets):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream)
    return stream.getvalue()


SAVED_AS = {
    "plain.jsonl": JSONL,
    "array.json": json.dumps(ROWS, indent=2),
    "indented.jsonl": "\n".join(json.dumps(row, indent=2) for row in ROWS),
    "wrapped.json": json.dumps({"data": ROWS}, indent=2),
    "fenced.jsonl": f"```json\n{JSONL}```\n",
    "misnamed.csv": JSONL,
    "packed.JSONL.gz": gzip.compress(JSONL.encode()),
    "plain.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "wide.csv": CSV.encode("utf-16"),
    "big-endian.jsonl": f"\ufeff{JSONL}".encode("utf-16-be"),
    "western.csv": CSV.encode("cp1252"),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "titled.csv": f"Maths, week 3\n\n{CSV},\n\n",
    "semicolons.csv": SEMICOLONS,
    "declared.csv": f"sep=;\n{SEMICOLONS}",
    "tabs.tsv": SEMICOLONS.replace(";", "\t"),
}


@pytest.mark.parametrize("name", SAVED_AS)
def test_a_file_as_people_save_it_reads_like_the_clean_one(read, name):
    assert read(name, SAVED_AS[name]) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-32"])
def test_short_formulas_read_in_every_encoding(read, encoding):
    for question in ("é", "½ + ¼?", "3 × 4 ÷ 2", "£5 – £20", "“5” … ±1°"):
        assert read("short.csv", f"question\n{question}".encode(encoding)) == [{"question": question}]


@pytest.mark.parametrize("units", ["(km),(text)", "[m/s],", "km,", "in kg,text", "(m2),[free text]", "%,", "(€),"])
def test_a_row_of_units_is_skipped_with_a_warning(read, caplog, units):
    rows = [{"gold": "21", "response": "Answer: 21"}]
    assert read("units.csv", f"gold,response\n{units}\n21,Answer: 21") == rows
    assert "units.csv, line 2: skipping this row of units" in caplog.text
    assert read("units.xlsx", workbook(A=[["gold", "response"], units.split(","), ["21", "Answer: 21"]])) == rows


@pytest.mark.parametrize(
    "body", ["(A),(B)\n3,3", "m,m\n3,3", "km,Answer: km\n3,3", "(12),(12)\n3,3", "pi,pi\n3,3", "km,km\nkg,g", "km,km"]
)
def test_an_answer_that_looks_like_a_unit_is_kept(read, body):
    assert len(read("kept.csv", f"gold,response\n{body}")) == len(body.splitlines())


BROKEN = {
    "cut.jsonl": ('{"a": 1}\n\n{"a": 2\n{"a": 3}', "line 3: the row is not valid JSON"),
    "cut.json": ('[{"a": 1},\n', "line 2: the file ends inside a list"),
    "strings.json": ('[\n"1+1"]', "line 2: .* Write each row as an object"),
    "twice.jsonl": ('{"a": 1, "a": 2}', "line 1: the key 'a' appears more than once"),
    "digits.jsonl": ('{"a": ' + "9" * 5000 + "}", "line 1: a number has too many digits"),
    "deep.jsonl": ('{"a":' + "[" * 60 + "]" * 60 + "}", "line 1: .* 50 levels"),
    "deeper.jsonl": ('{"a":' + "[" * 100_000, "line 1: .* 50 levels"),
    "long.jsonl": (json.dumps({"a": "x" * 2_000_001}), "line 1: .* 2,000,000 characters"),
    "long.csv": ("question\n" + "x" * 2_000_001, "line 2: .* 2,000,000 characters"),
    "wide.csv": ("id," + ",".join(map(str, range(1000))), "line 1: .* 1,000 columns"),
    "comma.csv": ('question,answer\n"a\nb",1\nOne, two?,3', "line 4: the row has 3 cells"),
    "quote.csv": ('question,answer\na,1\n"b,2\nc,3', "line 3: a quoted cell"),
    "twice.csv": ("question,answer,answer\na,1,2", "line 1: two columns are named 'answer'"),
    "thousand.csv": ("question;answer\na;7\nb;1,234", "line 3: '1,234' .* ambiguous"),
    "unit.csv": ("question;answer\na;1,250 kg", "line 2: '1,250 kg' .* ambiguous"),
    "marks.csv": ("question;answer\na;1.5\nb;2,5", "line 3: '2,5' .* ambiguous"),
    "prose.txt": ("Not data at all", "line 1: this is neither JSON nor a table"),
    "unmarked.csv": (CSV.encode("utf-16-le"), "Save the file as UTF-8"),
    "binary.csv": (b"question,answer\na\0b,12\n", "NUL characters"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-12], "damaged"),
    "pointer.jsonl": ("version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    "rows.pkl": ("", "never loaded"),
    "rows.tar.gz": ("", "Unpack it"),
    "text.parquet": ("text", "not a readable Parquet file"),
    "text.xlsx": ("text", "not a readable Excel workbook"),
    "date.xlsx": (workbook(A=[["question", "answer"], ["a", datetime.date(2025, 1, 2)]]), "row 2: .* date"),
    "formula.xlsx": (workbook(A=[["question", "answer"], ["a", "=1+1"]]), "row 2: .* no result"),
    "error.xlsx": (workbook(A=[["question", "answer"], ["a", "#DIV/0!"]]), "row 2: .* #DIV/0!"),
    "sheets.xlsx": (workbook(A=[["question"], ["a"]], B=[["question"], ["b"]]), r"\['A', 'B'\]"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_or_ambiguous_file_is_refused_with_its_place(read, name):
    content, message = BROKEN[name]
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name, content)


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read("spaces.jsonl.gz", gzip.compress(b" " * 2000))


def test_a_missing_file_suggests_its_neighbour(tmp_path):
    (tmp_path / "train.jsonl").touch()
    with pytest.raises(InputError, match=r"no such file.*train\.jsonl\?"):
        read_rows(tmp_path / "trian.jsonl")


@given(st.lists(st.dictionaries(st.text(), st.text() | st.integers() | st.none() | st.lists(st.text()))))
def test_json_lines_come_back_unchanged(tmp_path_factory, rows):
    rows = [*rows, {"text": "a\u2028b\x85c\r\n\ufeff"}]
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    path.write_text("\n".join(json.dumps(row, ensure_ascii=False) for row in rows), encoding="utf-8")
    expected = [Row(row, f"{path}, line {line}") for line, row in enumerate(rows, 1)]
    assert list(read_rows(path)) == expected


def test_values_become_strict_json(read):
    assert read("odd.jsonl", r'{"a": NaN, "b": "\ud83d"}') == [{"a": None, "b": "\ufffd"}]


def test_latex_that_json_garbles_is_pointed_out(read, caplog):
    read("latex.jsonl", '{"a": "\\\\frac{1}{2}"}\n{"a": "\\frac{1}{2}"}')
    assert "line 2: JSON garbles \\frac" in caplog.text


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("gold,response\n5,\n6\n", [{"gold": "5", "response": ""}, {"gold": "6", "response": ""}]),
        ("question\nOne, two or three?\n", [{"question": "One, two or three?"}]),
        ("Week 3\nTask,Kind\na,problem\nb,\n", [{"Task": "a", "Kind": "problem"}, {"Task": "b", "Kind": ""}]),
        (",question\n0,a\n", [{"question": "a", "column 1": "0"}]),
        ("id\tanswer\na\t1,2\nb\tx+1\n", [{"id": "a", "answer": "1,2"}, {"id": "b", "answer": "x+1"}]),
        ("id;gold;x\n1.100;1,234;0,5\n", [{"id": "1.100", "gold": "1.234", "x": "0.5"}]),
        (
            "gold;x\n3,5 km;x = 0,5\n1,250 kg;12,5 %\n",
            [{"gold": "3.5 km", "x": "x = 0.5"}, {"gold": "1.250 kg", "x": "12.5 %"}],
        ),
        ("gold,response\n", []),
        ("", []),
    ],
)
def test_tables(read, text, rows):
    assert read("table.csv", text) == rows


def test_a_workbook_gives_the_sheet_with_the_table(read):
    day = datetime.datetime(2025, 1, 2)
    table = [["Week 3"], [], [None, "Question", "Answer", "Set on"], [None, "a", 0.1 + 0.2, day], [None, "b"]]
    assert read("book.xlsx", workbook(Notes=[["Read me"]], Sums=table)) == [
        {"Question": "a", "Answer": 0.3, "Set on": "2025-01-02 00:00:00"},
        {"Question": "b", "Answer": "", "Set on": ""},
    ]


@pytest.mark.parametrize(("value", "shown"), [(0.07, "0%"), (0.07, "0.0%_)"), (7, r"0\%"), (7, '0" %"')])
def test_a_percentage_reads_as_the_sheet_shows_it(read, value, shown):
    book, stream = openpyxl.load_workbook(io.BytesIO(workbook(A=[["answer"], [value]]))), io.BytesIO()
    book["A"]["A2"].number_format = shown
    book.save(stream)
    assert read("book.xlsx", stream.getvalue()) == [{"answer": "7%"}]


def test_a_spoiled_cell_is_refused_in_any_column_that_is_asked_for(tmp_path):
    (tmp_path / "book.xlsx").write_bytes(workbook(A=[["Aufgabe", "Ergebnis"], ["a", datetime.date(2025, 1, 2)]]))
    [row] = read_rows(tmp_path / "book.xlsx")
    assert row.get("Aufgabe") == "a"
    with pytest.raises(InputError, match="row 2: the column 'Ergebnis' holds a date"):
        row.get("ergebnis")


def test_parquet(tmp_path):
    table = pyarrow.table({"steps": [["a", "b"]], "gold": [Decimal("2.50")], "day": [datetime.date(2025, 1, 2)]})
    pyarrow.parquet.write_table(table, tmp_path / "rows.parquet")
    [row] = read_rows(tmp_path / "rows.parquet")
    assert row.fields == {"steps": ["a", "b"], "gold": 2.5, "day": "2025-01-02"}


def test_a_folder_reads_in_natural_order_and_never_mixes_splits(tmp_path):
    for name in ("train/b/1.json", "train/a/10.json", "train/a/2.json", "train/a/._2.json", "test/a/1.json"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"name": name[6:-5]}))
    assert [row.get("name") for row in read_rows(tmp_path / "train")] == ["a/2", "a/10", "b/1"]
    with pytest.raises(InputError, match="splits test and train"):
        read_rows(tmp_path)


@pytest.mark.parametrize("text", [JSONL, CSV])
def test_standard_input(monkeypatch, text):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert [row.fields for row in read_rows("-")] == ROWS


def test_get_takes_the_first_name_present_in_any_spelling():
    row = Row({"Final Answer": 0, "GOLD": None, "A": 1, "a ": 2}, "here")
    assert row.get("answer", "final_answer", "gold") == 0
    assert row.get("gold", "final_answer") is None
    with pytest.raises(InputError, match=r"here: .* Keep only one"):
        row.get("a")


@pytest.mark.parametrize(
    ("value", "text"),
    [
        *[(blank, None) for blank in (None, " ", [], [None], float("nan"))],
        *[(number, "51") for number in (51, 51.0, [51.0], " 51.0", "５１")],
        *[(same, same) for same in ("2e-1", "007", "1.000", "1,2", "2 100", r"\frac{1}{2}")],
        (0, "0"),
        (-0.0, "0"),
        (1e-7, "0.0000001"),
        (1e21, "1000000000000000000000"),
        ("1.5E+03", "1500"),
        ("−12\u00a0500", "-12500"),
        ([1, 2.5], "1, 2.5"),
    ],
)
def test_as_text(value, text):
    assert as_text(value) == text


def test_importing_loads_no_slow_library():
    slow = "{'torch', 'datasets', 'pyarrow', 'openpyxl', 'sympy'}"
    code = f"import sys, stepward.data.readers; assert not {slow} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
