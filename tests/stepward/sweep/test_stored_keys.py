"""A sweep finds its stages in the store by their keys, which must stay those of the last release."""

from pathlib import Path

from stepward.sweep.cells import read_cells
from stepward.sweep.graph import _cell_runs

RELEASED = Path(__file__).parents[2] / "promises/released/stopped/config.yaml"
KEYS = ["label-3a0bd6225991", "ppo-e64e5097eba2"]


def test_labels_from_a_file_keep_their_key_and_so_do_the_stages_after_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("labels.jsonl").write_text('{"question": "1+1", "steps": ["Answer: 2"], "labels": [1]}\n')
    flags = ["--data.chains.count=60", "--label.labeller=file", "--label.file=labels.jsonl"]
    [run] = _cell_runs(read_cells(None, flags, config=str(RELEASED)), tmp_path)
    assert [node.folder.name for node in run.nodes if node.stage.name in ("label", "ppo")] == KEYS
