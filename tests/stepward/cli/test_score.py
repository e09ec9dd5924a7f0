import json
import subprocess
import sys

import pytest

from stepward.cli import main
from stepward.utils.files import write_lines

ROWS = [
    {"question": "Half of 1?", "text": "Answer: 3", "id": 0},
    {"question": "2+2?", "responses": ["No idea", "Answer: 5", "2+2=4\nAnswer: 4", "Answer: 4"], "answer": "gold"},
    {"question": "Half of 1?", "steps": ["1/2=0.5", "Answer: 0.5"], "id": 1},
    {"question": "Half of 1?", "response": r"So \boxed{\frac{1}{2}}", "id": 2},
]


def test_a_vote_among_a_users_samples_needs_no_torch(tmp_path):
    write_lines(tmp_path / "samples.jsonl", ROWS)
    script = "import sys, stepward.cli; stepward.cli.main(sys.argv[1:]); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", script, "score", tmp_path / "samples.jsonl", "--strategy", "majority"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    half, four = map(json.loads, done.stdout.splitlines())
    assert (half["id"], half["picked_answer"], half["pool_size"]) == (1, "0.5", 3)
    assert (four["response"], four["answer"], four["pool_size"]) == ("2+2=4\nAnswer: 4", "gold", 4)


def test_a_strategy_names_the_model_that_it_lacks(tmp_path, capsys):
    write_lines(file := tmp_path / "samples.jsonl", ROWS)
    with pytest.raises(SystemExit):
        main(["score", str(file), "--run_dir", str(tmp_path), "--strategy", "weighted", "--select.weighted_by", "orm"])
    assert "has no ORM" in capsys.readouterr().err


def test_steps_and_conversations_are_read_whole(tmp_path, capsys):
    def chat(*texts):
        return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]

    rows = [
        {"prompt": "1+2", "completions": ["1+2=3", "Answer: 3"], "labels": [True, True]},
        {"messages": chat("I have 2.", "Go on.", "Double it.", "Answer: 4")},
        {"prompt": chat("I have 3.", "Go on.", "Double it."), "completion": chat("", "Answer: 6")[1:]},
    ]
    write_lines(file := tmp_path / "samples.jsonl", rows)
    main(["score", str(file), "--strategy", "majority"])
    picks = map(json.loads, capsys.readouterr().out.splitlines())
    assert [(row["picked_answer"], row["pool_size"]) for row in picks] == [("3", 1), ("4", 1), ("6", 1)]
