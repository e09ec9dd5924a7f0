import json

from scripts import gain_tables, result_files
from stepward.config import LogicConfig
from stepward.data.generated.logic.problems import logic_problems


def test_gains_are_means_over_the_seeds_on_the_problems_of_a_group(tmp_path, monkeypatch):
    def rows(last, steps, **columns):
        policies = [{"before": False, "last": own, "greedy_before": True, "greedy_last": own} for own in last]
        return "".join(f"{json.dumps(own | {'steps': n} | columns)}\n" for own, n in zip(policies, steps, strict=True))

    monkeypatch.setattr(result_files, "RESULTS", tmp_path / "results")
    for seed, last in enumerate([(True, True, False), (False, True, False)]):
        (run := tmp_path / str(seed) / "ppo").mkdir(parents=True)
        (run.parent / "config.yaml").write_text("seed: 7\ndata: {test: asdiv.jsonl}")
        (run.parent / "summary.json").write_text("{}")
        (run / "verdicts.jsonl").write_text(rows(last, (2, 1, None)))
        (run / "more_verdicts.jsonl").write_text(rows([True], [3], source="svamp") + rows([True], [2], source="gsm8k"))
    (tmp_path / "sweep.json").write_text(json.dumps([{"label": "arm", "seeds": [0, 1], "runs": ["0", "1"]}]))
    result_files.collect(tmp_path, "sweep")
    runs, (several, one, every, *_, greedy, _) = result_files.runs("sweep", "arm"), gain_tables.GROUPS["word_rewards"]
    assert [run.name for run in runs] == ["seed-0", "seed-1"]
    found = [gain_tables.shares(runs, group, "last") for group in (several, one, every)]
    assert found == [[1, 0.5], [1], [1, 0.5, 1, 0]]
    assert [gain_tables.shares(runs, group, "before") for group in (several, greedy)] == [[0, 0], [1, 1]]


def test_valid_proofs_are_kept_beside_accuracy_and_grouped_by_hops(tmp_path, monkeypatch):
    def row(hops, is_valid):
        proofs = dict.fromkeys(("before", "last", "greedy_before", "greedy_last"), is_valid)
        lines = logic_problems(LogicConfig(1, hops, hops, verdict_step=True), seed=0)[0].steps_needed
        return json.dumps(dict.fromkeys(proofs, True) | {"valid_proofs": proofs, "steps": lines, "source": "logic"})

    monkeypatch.setattr(result_files, "RESULTS", tmp_path / "results")
    (tmp_path / "ppo").mkdir()
    (tmp_path / "config.yaml").write_text("seed: 0\nppo: {seed: 2}\ndata: {test: prontoqa.jsonl}")
    (tmp_path / "summary.json").write_text("{}")
    (tmp_path / "ppo/verdicts.jsonl").write_text(row(5, False))
    (tmp_path / "ppo/more_verdicts.jsonl").write_text("\n".join(row(hops, hops < 4) for hops in range(1, 7)))
    result_files.collect(tmp_path, "sweep", "arm")
    runs, groups = result_files.runs("sweep", "arm"), gain_tables.GROUPS["logic_rewards"]
    assert [run.name for run in runs] == ["seed-2"]
    found = [gain_tables.shares(runs, group, "last") for group in groups[:6]]
    assert found == [[0], [1], [1, 1, 1, 0, 0, 0], [1, 1], [1, 0, 0], [0]]
