"""The `score` command: the reward models' scores of a user's samples, or the sample that a strategy picks."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rewards.scorers import aggregate
from selection.strategies import PICKERS, Candidate, pick
from stepward.cli.files import rows_of
from stepward.config import Config, DataConfig, FormatConfig
from stepward.data.readers import Row, as_text
from stepward.data.readers.conversations import read_conversation
from stepward.data.readers.questions import for_other_rows, read_question
from stepward.errors import InputError
from stepward.records import Problem
from stepward.run import Run, find_model
from stepward.steps import split_steps
from stepward.utils.limits import require_steps_fit
from stepward.utils.terminal import print_rows
from stepward.verifiers import load_verifier, verifier_name_without_rows

_TEXT = ("text", "response", "completion", "output", "solution")
_TEXTS = ("responses", "samples", "completions")


@dataclass(frozen=True)
class _Sample:
    fields: dict[str, Any]  # the row that is printed for it
    question: str
    text: str
    steps: list[str]

    @property
    def problem(self) -> Problem:
        """For a function in the PRM's place. A row's `answer` is the sample's own, so only `gold` is the problem's."""
        return Problem(
            str(self.fields.get("problem_id", "")),
            self.question,
            as_text(self.fields.get("gold")),
            metadata=self.fields,
        )


def score(file: str, config: Config, folder: Path, prm: str | None, orm: str | None, strategy: str | None) -> None:
    """The scores of a model that is neither named nor in the run, or that the strategy does not read, are null."""
    if strategy is not None and strategy not in PICKERS:
        raise InputError(f"--strategy {strategy} does not pick from a pool. Choose from {', '.join(PICKERS)}.")
    rows = rows_of(file)
    # In a run's own files the question is built already.
    data = DataConfig() if rows[0].has("problem_id") and rows[0].has("steps") else for_other_rows(rows, config.data)
    samples = [sample for row in rows for sample in _samples(row, data, config.format)]
    kinds = config.select.only(strategy).reward_models() if strategy else None
    if kinds != ():  # a vote needs no model, and so no torch
        _add_scores(samples, config, folder, {"prm": prm, "orm": orm}, kinds)
    if strategy is None:
        print_rows(sample.fields for sample in samples)
    else:
        trust = _trust(config, folder, prm) if strategy == "calibrated" else 0
        print_rows(list(_picks(samples, strategy, config, trust)))


def _samples(row: Row, data: DataConfig, prompt_format: FormatConfig) -> Iterator[_Sample]:
    question = read_question(row, data)
    is_stepwise = row.has("completions") and row.has("labels")  # TRL's format, whose completions are steps
    steps = row.parsed("completions" if is_stepwise else "steps") or row.get("steps")
    listed, column = next(map(row.parsed, row.present(_TEXTS)), None), next(iter(row.present(_TEXT)), "text")
    given = row.get(column) if row.has(column) else question.reply or []
    if messages := read_conversation(row, column):
        given = messages[-1].content
    if _is_texts(steps):
        found = [(row.fields, prompt_format.step_separator.join(steps), [step.strip() for step in steps])]
    elif listed and _is_texts(listed):
        others = {key: value for key, value in row.fields.items() if key.lower() not in _TEXTS}
        found = [(others | {"response": text}, text, _split(text, prompt_format)) for text in listed]
    elif steps is None and not isinstance(given, list | dict):
        text = as_text(given) or ""
        found = [(row.fields, text, _split(text, prompt_format))]
    else:
        raise InputError(f"{row.where} has no solution. Give it text, or steps or responses as a list of strings.")
    for fields, text, steps in found:
        require_steps_fit(row.where, len(steps))
        yield _Sample(fields | dict.fromkeys(("step_scores", "prm_score", "orm_score")), question.in_full, text, steps)


def _is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(text, str) for text in value)


def _split(text: str, prompt_format: FormatConfig) -> list[str]:
    return [step.text for step in split_steps(text, prompt_format)]


def _add_scores(
    samples: Sequence[_Sample], config: Config, folder: Path, named: dict[str, str | None], kinds: Sequence[str] | None
) -> None:
    """By the models of these `kinds`, or with None by all that there are."""
    models = {kind: named[kind] or find_model(config, folder, kind) for kind in kinds or named}
    if not any(models.values()):
        missing, flags = (kinds[0].upper(), f"--{kinds[0]}") if kinds else ("reward model", "--prm and --orm")
        raise InputError(f"{folder} has no {missing}. Name a trained run with --run_dir, or {flags}.")
    from rewards.loading import named_prm  # these import torch
    from rewards.models import ORM, PRM

    texts = [sample.question for sample in samples], [sample.steps for sample in samples]
    if prm := models.get("prm"):
        scorer = named_prm(prm, config, (sample.problem for sample in samples))
        step_scores = scorer.score(*texts, "score: prm") if isinstance(scorer, PRM) else scorer.score(*texts)
        for sample, scores in zip(samples, step_scores, strict=True):
            sample.fields.update(step_scores=scores, prm_score=aggregate(scores, config.select.aggregate))
    if orm := models.get("orm"):
        for sample, outcome in zip(samples, ORM.load(orm, config.precision).score(*texts, "score: orm"), strict=True):
            sample.fields.update(orm_score=outcome)


def _trust(config: Config, folder: Path, prm: str | None) -> float:
    from rewards.loading import named_prm
    from selection.answerer import Answerer

    if not (folder / "config.yaml").is_file():
        raise InputError(
            f"The calibrated vote is fitted on a run's validation problems, and {folder} holds no run. "
            "Name one with --run_dir, or use --strategy weighted."
        )
    return Answerer(Run(config, folder), prm=named_prm(prm, config) if prm else None).trust


def _picks(samples: Sequence[_Sample], strategy: str, config: Config, trust: float) -> Iterator[dict[str, Any]]:
    """A row for each question. Its samples may stand anywhere in the file."""
    verifier, pools = load_verifier(verifier_name_without_rows(config.data)), defaultdict(list)
    for sample in samples:
        pools[sample.question].append(sample)
    for question, pool in pools.items():
        is_finished = [sample.fields.get("truncated") is not True for sample in pool]
        grades = verifier.grade([Problem("", question)] * len(pool), [sample.text for sample in pool], is_finished)
        candidates = [
            Candidate(grade.answer, sample.fields["prm_score"], sample.fields["orm_score"])
            for sample, grade in zip(pool, grades, strict=True)
        ]
        picked = pick(strategy, candidates, config.select.weighted_by, verifier, trust)
        yield pool[picked].fields | {"picked_answer": grades[picked].answer, "pool_size": len(pool)}
