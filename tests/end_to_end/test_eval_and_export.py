import json
import re
import resource
import shutil
from pathlib import Path
from statistics import fmean

import pytest
import torch
from filelock import FileLock
from peft import AutoPeftModelForCausalLM
from transformers import AutoModelForCausalLM, AutoTokenizer

from stepward import load_config
from stepward.config.generator import Example, FormatConfig
from stepward.config.loading import save_config
from stepward.generation.prompts import encode_prompt, plain_chat_template
from stepward.models.loading import load_model
from stepward.records import Message
from stepward.run import Run
from stepward.utils.files import write_lines
from tests.end_to_end.commands import lines, summary
from tests.parts import bpe_tokenizer
from tests.scripted import completion, scripted_server


@pytest.fixture
def problems(launched, tmp_path):
    """The run's own test problems, with two more columns."""
    rows = [
        {"question": row["question"], "answer": row["gold"], "level": 10 if at % 3 else 9, "more": {"at": at % 2}}
        for at, row in enumerate(lines(launched[0] / "ppo/verdicts.jsonl"))
    ]
    write_lines(tmp_path / "problems.jsonl", rows)
    return rows


def evaluated(stepward, model, *flags, file="problems.jsonl"):
    status, output, errors = stepward("eval", model, file, "--json", "--output", "responses.jsonl", *flags)
    assert status == 0, errors
    return json.loads(output), lines(Path("responses.jsonl"))


def test_eval_gives_the_greedy_accuracy_of_the_run_and_breaks_it_down(launched, problems, stepward):
    result, responses = evaluated(stepward, launched[0], "--by", "level")
    expected = summary(launched[0])["ppo"]["after"]["greedy"]
    assert {key: result[key] for key in ("accuracy", "low", "high", "count")}.items() <= expected.items()
    assert [row["is_correct"] for row in responses] == [r["greedy"] for r in lines(launched[0] / "ppo/verdicts.jsonl")]
    assert [(value, own["count"]) for value, own in result["by"].items()] == [("9", 8), ("10", 16)]
    assert result["by"]["9"]["accuracy"] == fmean(row["is_correct"] for row in responses[::3])


def test_eval_samples(launched, problems, stepward):
    result, responses = evaluated(stepward, launched[0] / "warmup", "--num_samples", 4, "--limit", 10)
    groups = [[row["is_correct"] for row in responses[at : at + 4]] for at in range(0, 40, 4)]
    assert (result["count"], result["temperature"], len(responses)) == (10, 0.7, 40)
    assert result["pass@4"]["accuracy"] == fmean(map(any, groups)) > result["accuracy"]
    text = stepward("eval", "--seed", 1, launched[0], "problems.jsonl", "--num_samples", 2, "--by", "more.at")[1]
    assert "majority@2" in text and "more.at" in text


def test_eval_uses_the_verifier_of_the_run_but_not_its_columns_or_its_server(run_dir, problems, stepward, monkeypatch):
    (run_dir.parent / "mine.py").write_text(
        "def by_level(problem, response):\n    return problem.metadata['level'] == 9"
    )
    with scripted_server(monkeypatch) as server:
        flags = ["--data.verifier=mine.py:by_level", "--data.question_column=puzzle", "--data.verifier_concurrency=1"]
        flags += [f"--server.base_url={server.url}", "--server.model=before"]
        save_config(load_config(run_dir / "config.yaml", flags), run_dir / "config.yaml")
        assert evaluated(stepward, run_dir)[0]["accuracy"] == pytest.approx(1 / 3) and not server.calls

        server.script = lambda call: completion(call, f"Answer: {problems[0]['answer']}")
        flags = [f"--server.base_url={server.url}", "--server.model=after", "--data.verifier=math"]
        result, responses = evaluated(stepward, run_dir, *flags)
        assert responses[0]["is_correct"] and result["count"] == len(server.calls) == 24
        assert {(call.body["model"], call.body["temperature"]) for call in server.calls} == {("after", 0)}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("eval run problems.jsonl --by topic", "Name one of: 'question'"),
        ("eval run problems.jsonl --output problems.jsonl", "would replace"),
        ("eval run problems.jsonl --output run/solutions.jsonl", "belongs to a run"),
        ("eval run problems.jsonl --output run/selection_ppo.jsonl", "belongs to a run"),
        ("eval run problems.jsonl --output run/config.yaml", "did not write"),
        ("eval run problems.jsonl --output questions.csv", "did not write"),
        ("eval run . --output questions.csv", "is input"),
        ("eval run/prm problems.jsonl", "no weights for lm_head"),
        ("eval run problems.jsonl --output run", "is a folder"),
        ("eval run questions.csv", "has a gold answer"),
        ("eval ./missing problems.jsonl", "no such folder"),
        ("eval run problems.jsonl --temperature 1", "--sampling.temperature"),
        ("export run run/prm", "not an empty folder"),
        ("export run/prm out", "no run folder"),
    ],
)
def test_bad_input_gets_one_message(run_dir, problems, stepward, command, message):
    (run_dir.parent / "questions.csv").write_text("question\n1+1\n")
    status, output, errors = stepward(*command.split())
    assert (status, output) == (2, "") and message in errors


def test_a_lora_run_that_was_moved_is_exported_and_answers_alike(run_dir, problems, stepward, tmp_path, capsys):
    flags = ["--model.use_peft=true", "--ppo.learning_rate=0.01", "--ppo.total_episodes=16"]
    flags += ["--format.system_prompt=1+1=2 ```"]
    # The earlier stages are to stay, so their manifests are told of the settings that they did not meet.
    for entry in (run_dir / "stages").iterdir():
        stored = json.loads(entry.read_text())
        changed = {"model.use_peft": True, "format.system_prompt": "1+1=2 ```"}
        stored["settings"] |= {key: value for key, value in changed.items() if key in stored["settings"]}
        entry.write_text(json.dumps(stored))
    assert stepward("ppo", "--run_dir", run_dir, "--overwrite", *flags)[0] == 0
    merged = AutoPeftModelForCausalLM.from_pretrained(run_dir / "ppo/final").merge_and_unload().state_dict()
    assert any(
        not torch.equal(merged[k], w) for k, w in load_model(str(run_dir / "warmup"), "auto").state_dict().items()
    )
    expected = evaluated(stepward, run_dir)

    moved = run_dir.rename(tmp_path / "moved")
    shutil.copytree(moved / "prm", run_dir / "warmup")  # another model now lies at the path that the adapter names
    assert evaluated(stepward, moved) == expected
    assert stepward("export", moved, "out")[0] == 0
    assert stepward("ppo", "--run_dir", moved, "--ppo.total_episodes=32")[0] == 0
    assert AutoPeftModelForCausalLM.from_pretrained(moved / "ppo/final")
    shutil.rmtree(moved)

    torch.testing.assert_close(AutoModelForCausalLM.from_pretrained("out").state_dict(), merged, atol=0, rtol=0)
    assert evaluated(stepward, "out") == expected
    texts = {path.name: path.read_text(errors="replace") for path in (tmp_path / "out").iterdir()}
    assert not any("adapter" in name or str(tmp_path) in text for name, text in texts.items())
    card = texts["README.md"]
    assert "<s>1+1=2 ```\nYOUR QUESTION\n" in card and "## Results" in card and "AutoPeft" not in card
    (code,) = re.findall(r"````python\n(.*?)````", card, re.DOTALL)
    exec(code.replace("FOLDER", "out").replace("YOUR QUESTION", problems[0]["question"]), {})
    assert capsys.readouterr().out == expected[1][0]["text"] + "\n"


def test_the_copies_of_a_problem_get_their_own_samples_and_count_once(launched, problems, stepward):
    write_lines(Path("copies.jsonl"), problems[:2] * 8 + problems[:1] * 4)
    flags = ["--sampling.temperature=3", "--sampling.batch_size=1", "--sampling.save_batches=1"]
    result, responses = evaluated(stepward, launched[0], *flags, file="copies.jsonl")
    copies = [[row for row in responses if row["question"] == problem["question"]] for problem in problems[:2]]
    assert [len({row["text"] for row in rows}) > 4 for rows in copies] == [True, True]
    assert result["count"] == 2
    assert result["accuracy"] == pytest.approx(fmean(fmean(row["is_correct"] for row in rows) for rows in copies))


def test_problems_that_the_run_trained_on_are_counted_apart(launched, problems, stepward):
    train = Run(load_config(launched[0] / "config.yaml"), Path()).problems.train[:5]
    write_lines(Path("mixed.jsonl"), [*({"question": f"{p.question} ", "answer": p.answer} for p in train), *problems])
    assert stepward("export", launched[0], "out")[0] == 0
    for model in (launched[0], launched[0] / "warmup", "out"):
        result, responses = evaluated(stepward, model, file="mixed.jsonl")
        assert [result["count"], result["trained_on"]["count"], result["held_out"]["count"]] == [29, 5, 24]
        assert result["held_out"]["accuracy"] == fmean(row["is_correct"] for row in responses[5:])
    assert "trained on" in stepward("eval", "out", "mixed.jsonl")[1]
    assert "trained_on" not in evaluated(stepward, "out")[0]


def test_a_policy_keeps_its_base_and_its_prompt_when_sft_is_redone(run_dir, problems, stepward):
    entry = json.loads((path := run_dir / "stages/warmup.json").read_text())
    path.write_text(json.dumps(entry | {"settings": entry["settings"] | {"model.use_peft": True}}))
    flags = ["--run_dir", run_dir, "--overwrite", "--model.use_peft=true", "--ppo.total_episodes=16"]
    assert stepward("ppo", *flags)[0] == 0
    expected = evaluated(stepward, run_dir)
    shutil.copytree(run_dir / "ppo/final", "copy")
    (run_dir / "ppo/base").mkdir()
    (run_dir / "ppo/base/LICENSE").touch()
    redo = ["--warmup.max_steps=2", "--format.system_prompt=9", "--sampling.response_length=5"]
    assert stepward("warmup", *flags, *redo, "--format.chat_template_kwargs={a: 1}")[0] == 0
    assert stepward("export", run_dir, "out")[0] == 0
    assert evaluated(stepward, run_dir) == evaluated(stepward, "out") == expected
    assert load_config("out/stepward.yaml", ["--model.model_name_or_path=out"]).format == FormatConfig()
    assert evaluated(stepward, run_dir, "--format.system_prompt=9") != expected

    shutil.rmtree(run_dir / "ppo/base")  # as an earlier release left it
    (run_dir / "ppo/final/.base_digest").unlink()
    for command in (["export", run_dir, "again"], *(["eval", model, "problems.jsonl"] for model in (run_dir, "copy"))):
        status, _, errors = stepward(*command)
        assert status == 2 and "warmup has changed" in errors
    assert not Path("again").exists()


@pytest.mark.parametrize(
    ("best_update", "after", "low", "said"),
    [(0, 0.4, -0.1, "gained nothing"), (4, 0.02, -0.5, "gained nothing"), (4, 0.45, -0.1, "chance"), (4, 0.8, 0.2, "")],
)
def test_export_says_if_ppo_gained_nothing(run_dir, stepward, best_update, after, low, said):
    entry = json.loads((path := run_dir / "stages/ppo.json").read_text())
    figures = {"before": {"accuracy": 0.4}, "after": {"accuracy": after}, "gain": {"low": low}}
    entry["results"]["ppo"] |= figures | {"best_update": best_update}
    path.write_text(json.dumps(entry))
    status, _, errors = stepward("export", run_dir, "out")
    assert status == 0 and said in errors and said in Path("out/README.md").read_text()
    assert ("export: " in errors) == bool(said)
    assert Path("out/model.safetensors").stat().st_mode == Path("out/config.json").stat().st_mode
    assert not list(Path("out").glob(".*"))


def test_one_of_two_exports_to_a_folder_is_refused(launched, stepward):
    with FileLock("out/.export.lock"):
        status, _, errors = stepward("export", launched[0], "out")
    assert status == 2 and "Another export" in errors


def test_a_limit_on_the_size_of_files_gets_one_message(run_dir, problems, stepward):
    shutil.copytree(run_dir, "other")
    assert stepward("compare", "run", "other")[0] == 0
    assert "did not write" in stepward("compare", "run", "other", "--output", "run/report.html")[2]
    page, limits = Path("compare.html").read_text(), resource.getrlimit(resource.RLIMIT_FSIZE)
    weights = (run_dir / "warmup/model.safetensors").stat().st_size
    for command, limit in {
        "export run out": weights // 2,
        "eval run problems.jsonl --num_samples 16 --output responses.jsonl": 30_000,
        "compare run other": len(page) // 2,
        "train-orm --run_dir run --overwrite --orm.max_steps 1": weights * 3 // 2,  # the optimiser is twice as large
    }.items():
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limits[1]))
        try:
            status, _, errors = stepward(*command.split())
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert status == 1 and "ulimit -f" in errors, command
    assert Path("compare.html").read_text() == page and not Path("out").exists()


@pytest.mark.parametrize("adds_bos", [False, True])
def test_the_template_for_a_base_model_gives_the_prompt_that_it_was_trained_on(adds_bos, tmp_path):
    bpe_tokenizer().save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_bos_token = adds_bos
    prompt = ("Add {{ 2 }}.", tokenizer, FormatConfig("Be brief.", [Example("1+1", "2")]), [Message("user", "Hello")])
    plain = encode_prompt(*prompt)
    tokenizer.chat_template = plain_chat_template(tokenizer)
    assert encode_prompt(*prompt) == plain and (plain[0] == tokenizer.bos_token_id) == adds_bos
