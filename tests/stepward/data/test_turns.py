"""A row's system message and earlier turns reach the model in SFT and through a server, and the splits and
reward models too.
"""

import json
from dataclasses import replace

import pytest

from rewards.labellers.exact import exact_labels
from rewards.labellers.files import file_labels, gold_problems
from stepward.config import Config, DataConfig
from stepward.config.servers import ServerConfig
from stepward.data.readers import read_problems
from stepward.data.splits import load_splits
from stepward.generation.generator import read_solution
from stepward.generation.server.generator import ServerGenerator
from stepward.models.engine.sampling import Decoding
from stepward.pipeline.fingerprints import METADATA, input_fingerprints
from stepward.run import Run
from stepward.stages import all_stages
from stepward.training import sft
from stepward.utils.files import write_lines
from tests.parts import bpe_tokenizer, solution
from tests.scripted import completion, scripted_server

OPENING = "Use digits.\n\nQuestion: 1+1\n2</s>Question: "


def run_on(folder, system="Use digits.", level=1):
    turns = [("system", system), ("user", "1+1"), ("assistant", "2")]
    rows = [
        {"prompt": [{"role": role, "content": text} for role, text in [*turns, ("user", f"{n}+0")]]}
        | {"answer": f"Add.\n#### {n}", "level": level}
        for n in range(4)
    ]
    (folder / "set.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return Run(Config(data=DataConfig(str(folder / "set.jsonl"))), folder)


def test_sft_learns_after_the_turns(tmp_path):
    run, tokenizer = run_on(tmp_path), bpe_tokenizer()
    prompts = [tokenizer.decode(prompt) for prompt, _ in sft._worked(run, tokenizer)]
    assert prompts == [f"{OPENING}{problem.question}\n" for problem in run.problems.train]


def test_a_server_is_sent_the_turns(tmp_path, monkeypatch):
    [problem] = run_on(tmp_path).problems.test
    with scripted_server(monkeypatch) as server:
        server.script = lambda call: completion(call, "#### 2")
        generator = ServerGenerator(Config(server=ServerConfig(server.url)), "served", bpe_tokenizer())
        generator.solve([problem], 1, Decoding(), seed=0)
    assert server.calls[0].body["prompt"] == f"{OPENING}{problem.question}\n"


def test_a_solution_finds_its_own_problem_among_similar_ones(tmp_path):
    rows = [{"question": question, "answer": gold} for gold, question in enumerate(["5 mW", "5 MW", *"abcde"])]
    rows += [{"question": "a", "system": "Count in binary.", "answer": 10}]
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, rows)))
    run = Run(Config(data=DataConfig(str(tmp_path / "set.jsonl"))), tmp_path)
    solutions = [replace(solution("x", p.question), problem_id=p.id) for p in run.problems.all]
    found = gold_problems(run, solutions)
    assert len(solutions) == 8
    assert tuple(found.get(s, found[s.question]) for s in solutions) == run.problems.all


def test_turns_are_an_input_of_a_stage_and_other_columns_only_where_a_function_can_read_them(tmp_path):
    def inputs(settings, **changes):
        run = run_on(tmp_path, **changes)
        return input_fingerprints(run, all_stages(run.config)["ppo"], settings)

    assert inputs({}) == inputs({}, level=2) != inputs({}, system="Use words.")
    function = {"reward.outcome_function": "mine:reward"}
    assert inputs(function)[METADATA] != inputs(function, level=2)[METADATA]


def chat(*texts, system=None):
    turns = [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]
    return [{"role": "system", "content": system}, *turns] if system else turns


def saved(path, rows):
    write_lines(path, rows)
    return str(path)


@pytest.mark.parametrize("opening", [lambda n: chat(f"I have {n}.", "Go on."), lambda n: chat(system=f"I have {n}.")])
def test_conversations_that_end_alike_are_problems_of_their_own(tmp_path, opening):
    rows = [{"prompt": [*opening(n), *chat("Double it.")], "answer": 2 * n} for n in range(50)]
    train, test = saved(tmp_path / "a.jsonl", rows[:45]), saved(tmp_path / "b.jsonl", rows[40:])
    assert [len(part) for part in vars(load_splits(DataConfig(train))).values()] == [37, 4, 4, 0]
    splits = load_splits(DataConfig(train, test=test))
    assert sorted(int(p.answer) for p in splits.train + splits.validation) == list(range(0, 80, 2))


def test_a_system_prompt_and_examples_do_not_hide_a_test_question(tmp_path):
    rows = [{"prompt": chat("1+1", "2", f"{n}+0", system=f"You are tutor {n}."), "answer": n} for n in range(5)]
    test = saved(tmp_path / "b.jsonl", [{"question": "4+0", "answer": "4.00"}])
    run = Run(Config(data=DataConfig(saved(tmp_path / "a.jsonl", rows), test=test)), tmp_path)
    assert sorted(p.answer for p in run.problems.train + run.problems.validation) == ["0", "1", "2", "3"]
    run.config.label.file = saved(tmp_path / "c.jsonl", [row | {"steps": ["a"], "labels": [1]} for row in rows])
    kept, _ = file_labels(run)
    assert {s.question for s in kept} == {problem.full_question for problem in run.problems.train}


def test_a_sampled_solution_holds_the_conversation_and_keeps_its_exact_labels(tmp_path):
    [problem] = read_problems(saved(tmp_path / "a.jsonl", [{"prompt": chat("1+1", "2", "47+8", system="Use digits.")}]))
    sampled = read_solution(problem, "47+8=55\nAnswer: 55", Config().format)
    assert sampled.question == "System: Use digits.\n\nUser: 1+1\n\nAssistant: 2\n\nUser: 47+8"
    assert exact_labels(sampled).labels == (1, 1)


def test_a_run_that_was_stored_without_whole_problems_reads_them_as_it_did(tmp_path):
    row = {"instruction": "Pick one.", "input": chat("1+1", "2", "Which?"), "option1": "x", "option2": "y", "answer": 2}
    [problem] = read_problems(saved(tmp_path / "a.jsonl", [row | {"solution": "a\n\n  b c"}]), whole_problems=False)
    assert (problem.full_question, problem.answer, problem.solution) == ("Which?", "2", "a\nb c")
