import re
import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch
from transformers import AutoModelForCausalLM

from rewards.search.scored import TreeNode
from selection import Answerer
from stepward.cli.solve import step_lines, tree_lines
from stepward.config.selection import STRATEGIES as ALL_STRATEGIES
from stepward.config.selection import SelectConfig
from stepward.errors import InputError
from stepward.utils.terminal import console
from tests.end_to_end.commands import lines, summary
from tests.selection.scripted import Judge, by_step, scored

STRATEGIES = SelectConfig().strategies


def test_a_run_reports_all_nine_with_their_files(launched):
    folder = launched[0]
    results = summary(folder)
    assert list(dict.fromkeys(row["strategy"] for row in results["selection"])) == STRATEGIES
    assert {row["against"] for row in results["selection_differences"]} == {"cot", "majority", "prm"}
    assert (results["selection_judged_by_teacher"], results["selection_trained_on"]) == (0, 0)
    pool, found = lines(folder / "selection.jsonl"), lines(folder / "selection_search.jsonl")
    assert (len(pool), len(found)) == (24 * 4, 24 * 5)
    assert all(len(row["step_scores"]) == len(row["steps"]) and row["gold"] for row in pool + found)
    assert len(lines(folder / "selection_cases.jsonl")) == sum(results["selection_cases"].values())
    assert "generated tokens per problem" in (folder / "selection.svg").read_text()


def test_the_generator_after_ppo_is_the_same_by_either_setting(run_dir, stepward):
    # The quick run's PPO barely moves the weights, so the policy may give the same samples before and after it.
    # Dividing the logits raises the temperature, which makes the samples differ on any machine.
    policy = AutoModelForCausalLM.from_pretrained(run_dir / "ppo/final")
    policy.lm_head.weight.data /= 4
    policy.save_pretrained(run_dir / "ppo/final")
    flags = ["--run_dir", run_dir, "--select.split", "validation", "--select.num_problems", 5, "--overwrite"]
    status, output, errors = stepward("select-ppo", *flags, "--select.after_ppo", "true")
    assert (status, "after PPO" in output, "Problems: 5 (validation)" in output) == (0, True, True), errors
    assert stepward("select", *flags)[0] == 0
    assert lines(run_dir / "selection.jsonl") != lines(run_dir / "selection_ppo.jsonl")
    assert stepward("select", *flags, "--select.generator", run_dir / "ppo/final")[0] == 0
    assert summary(run_dir)["selection"] == summary(run_dir)["selection_ppo"]
    assert lines(run_dir / "selection.jsonl") == lines(run_dir / "selection_ppo.jsonl")

    status, _, errors = stepward("select", *flags, "--select.generator", "./nowhere")
    assert (status, "select.generator" in errors, (run_dir / "selection.jsonl").exists()) == (2, True, True)


def test_choosing_on_validation_adds_a_figure_and_changes_no_other(run_dir, stepward):
    before, pool = summary(run_dir), lines(run_dir / "selection.jsonl")
    flags = ["--run_dir", run_dir, "--overwrite", "--select.choose_on_validation", "true"]
    status, output, errors = stepward("select", *flags)
    assert (status, "Chosen on 16 validation problems" in output) == (0, True), errors
    after = summary(run_dir)
    assert (after["selection"], lines(run_dir / "selection.jsonl")) == (before["selection"], pool)
    choice = after["selection_choice"]
    row = {"strategy": choice["strategy"], "n": choice["n"], "against": "majority", **choice["test"]["over_majority"]}
    assert row in after["selection_differences"]
    first, leads = choice["ranking"][0], [own["difference"] for own in choice["ranking"]]
    assert first == {"strategy": choice["strategy"], "n": choice["n"], **choice["validation"]["over_majority"]}
    assert (leads, len(leads)) == (sorted(leads, reverse=True), choice["candidates"])


def test_the_tree_searches_and_the_calibrated_vote_need_only_be_named(run_dir, stepward, monkeypatch):
    names = ["majority", "prm", "mcts", "dvts", "calibrated"]
    flags = ["--run_dir", run_dir, "--overwrite", "--select.strategies", f"[{', '.join(names)}]"]
    status, output, errors = stepward("select", *flags)
    assert (status, "Cost per problem" in output, "Calibrated on 16 validation" in output) == (0, True, True), errors
    results = summary(run_dir)
    rows = {(row["strategy"], row["n"]): row for row in results["selection"]}
    assert [n for name, n in rows if name in ("mcts", "dvts")] == [2, 4, 2, 4]
    # The PRM reads a start token, and a line break after each line. "Answer: " is one token, as is any other character.
    texts = ["\n".join([row["question"], *row["steps"], ""]) for row in lines(run_dir / "selection.jsonl")]
    read = sum(1 + len(text.replace("Answer: ", "A")) for text in texts)
    assert (rows["majority", 4]["reward_tokens"], rows["prm", 4]["reward_tokens"]) == (0, pytest.approx(read / 24))
    assert [row["seconds"] > 0 for row in lines(run_dir / "selection_seconds.jsonl")] == [True] * len(rows)
    assert [row["strategy"] for row in lines(run_dir / "selection_trees.jsonl")] == ["dvts", "mcts"] * 24

    status, output, errors = stepward("solve", "41+3", "--run_dir", run_dir, "--strategy", "mcts")
    tree, steps, _ = output.split("\n\n")
    chosen = [line for line in tree.splitlines()[1:] if " * " in line and "(end)" not in line]
    assert [line[:4] for line in chosen] == [line[:4] for line in steps.splitlines()] != [], errors

    monkeypatch.setattr("selection.answerer.fit_trust", Mock(side_effect=AssertionError("fitted again")))
    assert Answerer.load(run_dir).solve("41+3", "calibrated").tokens > 0
    with pytest.raises(AssertionError, match="fitted again"):
        Answerer.load(run_dir, ["--select.aggregate", "min"]).solve("41+3", "calibrated")


def test_problems_without_gold_answers_need_a_teacher(run_dir, stepward, monkeypatch):
    problems = run_dir.parent / "problems.csv"
    problems.write_text("question,answer\n" + "".join(f"{n}+3,{n + 3 if n % 2 else ''}\n" for n in range(20, 26)))
    flags = ["--data.train", problems, "--select.split", "all", "--select.strategies", "[direct, majority]"]
    flags += ["--warmup.source", "none", "--model.model_name_or_path", run_dir / "warmup"]
    flags += ["--config", run_dir / "config.yaml", "--run_dir", "plain", "--overwrite"]
    status, output, errors = stepward("select", *flags)
    assert (status, "left out 3 problems" in errors, "Problems: 3 (all)" in output) == (0, True, True), errors

    def verdicts(run, solutions):
        return [None if solution.question == "20+3" else True for solution in solutions]

    monkeypatch.setattr("selection.stage.teacher_verdicts", verdicts)
    status, output, errors = stepward("select", *flags, "--teacher.model_name_or_path", run_dir / "warmup")
    assert (status, "left out 1 problems" in errors) == (0, True), errors
    assert "Judged by the teacher, for want of a gold answer: 2 " in output
    assert "Trained on: " in output

    problems.write_text("question\n" + "".join(f"{n}+3\n" for n in range(20, 26)))
    status, _, errors = stepward("select", *flags)
    assert (status, "needs gold answers or a teacher" in errors) == (2, True)


def test_solve_prints_each_step_with_its_score(launched, stepward):
    status, output, errors = stepward("solve", "41+3", "--run_dir", launched[0], "--strategy", "beam")
    assert status == 0, errors
    steps, end = output.split("\n\n")
    assert all(re.match(r"[01]\.\d\d (ok|DOUBT) +\S", line) for line in steps.splitlines())
    assert re.match(r"Answer: .+\nBy beam, \d+ generated tokens, PRM score", end)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([" "], "empty"), (["1+1", "--strategy", "oracle"], "gold answer"), (["1+1"], "run --until train-prm")],
)
def test_solve_says_what_it_lacks(stepward, arguments, words):
    status, output, errors = stepward("solve", *arguments)
    assert (status, output, words in errors) == (2, "", True)


def test_every_strategy_answers_from_python(launched, tmp_path):
    answerer = Answerer.load(launched[0], ["--select.num_samples", "2"])
    for strategy in set(ALL_STRATEGIES) - {"oracle"}:
        found = answerer.solve("41+3", strategy)
        assert len(found.step_scores) == len(found.solution.steps) > 0
        assert (found.orm_score is not None) == (strategy == "orm")
        assert found.solution == answerer.solve("41+3", strategy).solution
    with pytest.raises(InputError, match="holds no run"):
        Answerer.load(tmp_path)


def test_prefix_caching_gives_a_search_the_same_result_for_fewer_computed_tokens(launched):
    def search(max_tokens):
        counts = []

        def count(module, given, output):
            counts.append(given[0].numel() if isinstance(module, torch.nn.Embedding) else 0)

        answerer = Answerer.load(launched[0], ["--select.prefix_cache_tokens", max_tokens])
        with torch.nn.modules.module.register_module_forward_hook(count):
            return answerer.solve("41+3", "mcts"), sum(counts)

    (plain, computed), (cached, fewer) = search("0"), search("1000")
    assert (cached.solution, cached.step_scores) == (plain.solution, pytest.approx(plain.step_scores, abs=1e-4))
    assert fewer < computed


def test_every_strategy_takes_scorers_of_ones_own_in_a_run_that_has_none(run_dir):
    for kind in ("prm", "orm"):
        shutil.rmtree(run_dir / kind)
    answerer = Answerer.load(run_dir, ["--select.num_samples", "2"], prm=by_step({}, 0.25), orm=Judge(lambda *_: 0.75))
    for strategy in set(ALL_STRATEGIES) - {"oracle"}:
        found = answerer.solve("41+3", strategy)
        assert found.step_scores == (0.25,) * len(found.solution.steps)
        assert found.orm_score == (0.75 if strategy == "orm" else None)
    assert answerer.threshold == 0.5


def test_steps_are_red_or_green_and_their_text_stays_text(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    found = scored("[bold]a[/bold] :smile:\n\x1b[2Jb", (0.9, 0.2))
    console().print(step_lines(found, 0.5))
    right, wrong = capsys.readouterr().out.splitlines()
    assert "\x1b[32m0.90 ok" in right
    assert "[bold]a[/bold] :smile:" in right
    assert "\x1b[31m0.20 DOUBT" in wrong
    assert r"\x1b[2Jb" in wrong
    console().print(step_lines(replace(found, step_scores=None), None))
    assert capsys.readouterr().out.count("unscored") == 2


def test_the_tree_indents_only_where_it_forks(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    steps = [(1, "a"), (2, "[red]b"), (3, "c"), (3, "\x1b[2J"), (2, "d"), (3, "")]
    nodes = [TreeNode(depth, step, 0.9 if step else None, 3, 0.5, step in ("a", "d", "")) for depth, step in steps]
    console().print(tree_lines(nodes, 0.5))
    assert [line.rstrip() for line in capsys.readouterr().out.splitlines()[1:]] == [
        "0.90 ok  3       0.50   * a",
        "0.90 ok  3       0.50     ├ [red]b",
        "0.90 ok  3       0.50     │ ├ c",
        r"0.90 ok  3       0.50     │ └ \x1b[2J",
        "0.90 ok  3       0.50   * └ d",
        "         3       0.50   *   (end)",
    ]
