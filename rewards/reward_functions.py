"""A PRM or an ORM as the reward function of TRL or verl, which take one number for a whole response."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import Any, get_args

from transformers import PreTrainedConfig

from rewards.lengths import score_what_fits
from rewards.models import ORM, PRM
from rewards.scorers import aggregate as aggregate_steps
from stepward.config import FormatConfig
from stepward.config.values import Aggregate
from stepward.errors import InputError
from stepward.generation.generator import read_solutions
from stepward.records import Message, Problem, transcript
from stepward.verifiers import MATH

Text = str | Sequence[Mapping[str, Any]]  # plain, or TRL's conversational format

_scoring = Lock()  # verl may call from several threads


class _ResponseScorer:
    def __init__(
        self,
        model: str | Path | PRM | ORM,
        aggregate: Aggregate = "min",
        step_separator: str = "\n",
        require_answer: bool = True,
        **loading: Any,
    ) -> None:
        if aggregate not in get_args(Aggregate):
            raise InputError(f"There is no aggregate {aggregate!r}. Choose from {', '.join(get_args(Aggregate))}.")
        self.model = model if isinstance(model, PRM | ORM) else _kind_of(model).load(model, **loading)
        self.aggregate, self.require_answer = aggregate, require_answer
        self.prompt_format = FormatConfig(step_separator=step_separator)

    def __call__(self, questions: Sequence[str], responses: Sequence[str]) -> list[float]:
        problems = [Problem(repr(question[:40]), question) for question in questions]
        solutions = read_solutions(problems, responses, [False] * len(responses), self.prompt_format, MATH)
        # Otherwise the policy would learn to stop after one safe step.
        rows = [row for row, s in enumerate(solutions) if s.steps and (s.answer is not None or not self.require_answer)]
        scores = score_what_fits(self.model, [solutions[row] for row in rows])[0] if rows else []
        if isinstance(self.model, PRM):
            scores = [aggregate_steps(step_scores, self.aggregate) for step_scores in scores]
        found = dict(zip(rows, scores, strict=True))
        return [found.get(row, 0.0) for row in range(len(solutions))]


def trl_reward(
    model: str | Path | PRM | ORM, *, question_column: str | None = None, **options: Any
) -> Callable[..., list[float]]:
    """A function for the `reward_funcs` of TRL's `GRPOTrainer` and `RLOOTrainer`. Rewards run from 0 to 1.

    The question is the prompt with all its messages, or the dataset's `question_column`. The options are
    `aggregate` ("min"), `step_separator` (a line break), `require_answer` (True), and those of `PRM.load`.
    """
    scorer = _ResponseScorer(model, **options)

    def reward(prompts: Sequence[Text], completions: Sequence[Text], **columns: Any) -> list[float]:
        if question_column and question_column not in columns:
            raise InputError(f"The dataset has no column {question_column!r}. Name another question_column.")
        questions = list(map(_question, columns.get(question_column or "", prompts)))
        return scorer(questions, list(map(_response, completions)))

    reward.__name__ = scorer.model.kind  # TRL logs it as rewards/prm/mean
    return reward


def verl_reward(model: str | Path, *, question_key: str = "question", **options: Any) -> Callable[..., float]:
    """A `compute_score` for verl's `custom_reward_function`, with the options of `trl_reward`.

    verl does not pass the prompt, so the question is `extra_info[question_key]`. The model is loaded at the first
    call, in the process that scores.
    """
    return partial(_compute_score, (model, *options.items()), question_key)


def _compute_score(
    settings: tuple[Any, ...],
    question_key: str,
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: Mapping[str, Any] | None = None,
    **_: Any,
) -> float:
    if not isinstance(question := (extra_info or {}).get(question_key), str):
        raise InputError(
            f"A row of {data_source} has no text in extra_info[{question_key!r}], and the reward model must read the "
            "question. Add it to the data, or name its key with question_key."
        )
    with _scoring:
        return _cached_scorer(*settings)([question], [solution_str])[0]


@cache
def _cached_scorer(model: str | Path, *options: tuple[str, Any]) -> _ResponseScorer:
    return _ResponseScorer(model, **dict(options))


def _kind_of(name: str | Path) -> type[PRM] | type[ORM]:
    folder = Path(name).expanduser()
    with suppress(OSError, ValueError):  # `PRM.load` says what is wrong
        settings, _ = PreTrainedConfig.get_config_dict(str(folder if folder.is_dir() else name))
        if (settings.get("stepward") or {}).get("kind") == "orm":
            return ORM
    return PRM


def _question(prompt: Text) -> str:
    """The messages up to the user's last, as a run's reward models learn them."""
    messages = _messages(prompt, "user")
    last = max((index for index, message in enumerate(messages) if message.role == "user"), default=0)
    return transcript(messages[:last], messages[last].content)


def _response(completion: Text) -> str:
    return "\n".join(message.content for message in _messages(completion, "assistant") if message.role == "assistant")


def _messages(text: Text, role: str) -> list[Message]:
    """Plain text is one message of this role."""
    turns = [(role, text)] if isinstance(text, str) else [(turn["role"], turn.get("content") or "") for turn in text]
    return [
        Message(speaker, c if isinstance(c, str) else "\n".join(part["text"] for part in c if part.get("text")))
        for speaker, c in turns
    ]
