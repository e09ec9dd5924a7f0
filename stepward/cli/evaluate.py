"""The `eval` command."""

import logging
import os
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import chain
from json import loads
from pathlib import Path
from statistics import fmean
from typing import Any

from rich.table import Table

from selection.accuracy import problem_scores, summarize
from stepward.cli.arguments import writable_file
from stepward.config import Config, DataConfig
from stepward.config.loading import flag_names, load_config, with_settings
from stepward.data.generated import GENERATED
from stepward.data.readers import Row, as_text
from stepward.data.readers.problems import problems_in
from stepward.data.readers.questions import for_other_rows
from stepward.data.readers.row import column_names
from stepward.data.readers.sources import read_source
from stepward.data.splits import STUDY, read_split
from stepward.errors import InputError
from stepward.generation.advice import sampling_advice
from stepward.pipeline.policy import (
    EXPORTED_PROBLEMS,
    EXPORTED_SETTINGS,
    as_trained,
    final_policy,
    is_run,
    policy_sampling,
    problem_fingerprints,
    training_fingerprints,
)
from stepward.records import Problem
from stepward.report.terminal import print_parts
from stepward.run import Run
from stepward.runtime.process import is_first_process
from stepward.utils.damage import damaged_model_explained
from stepward.utils.files import write_lines
from stepward.utils.reasoning_gym import is_gym_source
from stepward.utils.terminal import accuracy_cells, percent, print_rows, printable, table

logger = logging.getLogger(__name__)

_NO_VALUE = "(none)"
_SIGNATURE = r'\{"problem_id": .*"gold": '
_BY_TRAINING = {"trained_on": "Problems that the model was trained on", "held_out": "The other problems"}


def evaluate(
    model: str,
    file: str,
    config: str | None,
    overrides: Sequence[str],
    by: str | None,
    num_samples: int | None,
    limit: int | None,
    output: str | None,
    json: bool,
) -> None:
    named, path = flag_names(overrides), writable_file(output, "--output", _SIGNATURE, [file]) if output else None
    model = os.path.expanduser(model)  # noqa: PTH111  (it keeps ./name)
    if is_run(Path(model)) or Path(model, "sweep.json").is_file():
        model = str(final_policy(Path(model)).resolve())
    run = Run(_config(model, file, config, overrides), Path())
    problems, rows = _read(file, run.config.data, named)
    values = _column(rows, by, file) if by else None
    chosen, seen = _chosen(run, problems, limit, file), _seen(Path(model))

    is_sampled = num_samples is not None or any(f"sampling.{key}" in named for key in ("temperature", "top_p", "top_k"))
    decoding = run.decoding if is_sampled else replace(run.decoding, temperature=0.0, top_p=1.0, top_k=None)
    responses = run.load_generator().solve(
        [problems[row] for row in chosen], num_samples or 1, decoding, run.seed("eval"), "eval"
    )
    if not is_first_process():
        return
    solutions = {row: [response.solution for response in group] for row, group in zip(chosen, responses, strict=True)}
    if advice := sampling_advice(list(chain(*solutions.values())), run.config.sampling.response_length):
        logger.warning("eval: %s", advice)
    if path:
        write_lines(path, (asdict(s) | {"gold": problems[row].answer} for row in chosen for s in solutions[row]))

    def summary(rows: Iterable[int]) -> dict[str, Any]:
        """Copies of a problem count as one problem, with the mean of their scores."""
        copies = _grouped(rows, lambda row: _identity(problems[row])).values()
        means = [{name: fmean(scores[row][name] for row in same) for name in scores[same[0]]} for same in copies]
        return summarize(means)

    scores = {row: problem_scores(solutions[row], run.verifier) for row in chosen}
    result = summary(chosen) | {"num_samples": num_samples or 1, "temperature": decoding.temperature}
    by_training = _grouped(
        chosen, lambda row: "trained_on" if problem_fingerprints(problems[row]) & seen else "held_out"
    )
    if "trained_on" in by_training:
        result |= {name: summary(group) for name, group in by_training.items()}
    if values:
        groups = _grouped(chosen, values.__getitem__)
        result["by"] = {value: summary(groups[value]) for value in sorted(groups, key=_numbers_first)}
    if json:
        print_rows([result])
    else:
        print_parts(_shown(result, by))


def _config(model: str, file: str, given: str | None, overrides: Sequence[str]) -> Config:
    """The settings of the model's run or export, or else the defaults, with the model as the generator."""
    folder, named = Path(model), flag_names(overrides)
    run, stage = _origin(folder)
    exported = folder / EXPORTED_SETTINGS if (folder / EXPORTED_SETTINGS).is_file() else None
    # A server that a config names holds the model from before training, so only a flag may name one.
    reset = ["--server.base_url=null", "--server.model=null", "--sampling.vllm_server_base_url=null"]
    reset += ["--model.model_name_or_path=MODEL", *([] if run else ["--model.model_revision=null"])]
    config = load_config(given or exported or (run / "config.yaml" if run else None), [*reset, *overrides])
    if run and not given:
        config = as_trained(config, run, stage, keep=named)
    if exported and not given and ":" in config.data.verifier and "data.verifier" not in named:
        raise InputError(
            f"{model} was trained with the verifier {config.data.verifier}, and a model's folder may not choose code "
            "to run. Name a verifier with --data.verifier."
        )
    sampling = {key: value for key, value in policy_sampling(config).items() if key not in named}
    data = replace(config.data, train=file, validation=None, test=None, more_train=[], more_tests=[])
    return with_settings(config, sampling | {"model.model_name_or_path": model, "warmup.source": "none", "data": data})


def _origin(model: Path) -> tuple[Path | None, str]:
    """The run folder that a model lies in, if any, and the stage that made it."""
    run = next(filter(is_run, model.resolve().parents[:2]), None) if model.is_dir() else None
    return run, model.resolve().relative_to(run).parts[0] if run else ""


def _seen(model: Path) -> set[str]:
    """Fingerprints of the problems that the model is known to have been trained on."""
    if (model / EXPORTED_PROBLEMS).is_file():
        with damaged_model_explained(str(model)):
            return set(loads((model / EXPORTED_PROBLEMS).read_bytes()))
    run, stage = _origin(model)
    return training_fingerprints(run, stage) if run else set()


def _identity(problem: Problem) -> Hashable:
    return " ".join(problem.question.split()), problem.messages, problem.answer


def _grouped(rows: Iterable[int], key: Callable[[int], Any]) -> dict[Any, list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _read(source: str, data: DataConfig, named: Sequence[str]) -> tuple[list[Problem], list[Row]]:
    """Every problem, repeats too, and its row."""
    if source in (*GENERATED, STUDY) or is_gym_source(source):
        problems = read_split(source, "test", data)
        return problems, [Row({"question": p.question, "answer": p.answer, **p.metadata}, source) for p in problems]
    rows = list(read_source(source, "test"))
    return problems_in(rows, source, for_other_rows(rows, data, named)), rows


def _column(rows: Sequence[Row], name: str, source: str) -> list[str]:
    if not any(row.has(name) for row in rows):
        raise InputError(f"{source} has no column {name!r} for --by. Name one of: {column_names(rows)}.")
    return [as_text(row.get(name)) or _NO_VALUE for row in rows]


def _chosen(run: Run, problems: Sequence[Problem], limit: int | None, source: str) -> list[int]:
    """The rows to answer. A limit keeps a random sample, since files are often sorted by difficulty."""
    judged = [row for row, problem in enumerate(problems) if run.verifier.can_judge(problem)]
    if not judged:
        raise InputError(
            f"No problem in {source} has a gold answer. Name the column with --data.answer_column, or set "
            "--data.verifier to a function that needs none."
        )
    if len(judged) < len(problems):
        logger.warning("eval: %d problems without a gold answer are left out.", len(problems) - len(judged))
    copies = list(_grouped(judged, lambda row: _identity(problems[row])).values())
    if len(copies) < len(judged):
        logger.info("eval: the %d rows hold %d problems, and each of those counts once.", len(judged), len(copies))
    return sorted(chain(*random.Random(run.config.data.seed).sample(copies, len(copies))[:limit]))


def _numbers_first(value: str) -> tuple[bool, float, str]:
    try:
        return False, float(value), value
    except ValueError:
        return True, 0, value


def _shown(result: Mapping[str, Any], by: str | None) -> Iterator[str | Table]:
    samples, temperature = result["num_samples"], result["temperature"]
    how = f"mean of {samples} at temperature {temperature:g}" if temperature else "greedy"
    titles = {f"Accuracy ({how})": result} | {title: result.get(name) for name, title in _BY_TRAINING.items()}
    for title, part in titles.items():
        if part:
            accuracy, interval = accuracy_cells(part)
            yield f"{title}: {accuracy} of {part['count']} problems, 95% interval {interval}."
    answered, truncated = percent(result["answered"]), percent(result["truncated"])
    yield f"Responses with an answer: {answered}. Cut at the length limit: {truncated}."
    if rows := [[name, *accuracy_cells(part)] for name, part in result.items() if "@" in name]:
        yield table("", ["", "accuracy", "95% interval"], rows)
    if by:
        more = [f"pass@{samples}", f"majority@{samples}"] if samples > 1 else []
        rows = [
            [value, *accuracy_cells(part), *(percent(part[name]["accuracy"]) for name in more), str(part["count"])]
            for value, part in result["by"].items()
        ]
        yield table("", [printable(by), "accuracy", "95% interval", *more, "problems"], rows)
