"""The records that stages hand to each other. On disk each is one line of JSON."""

import copy
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from string import ascii_uppercase
from typing import Any, ClassVar, Self

_EQUATION_COLUMNS = ("equation", "formula", "lequations")  # of SVAMP, ASDiv and the MAWPS sets
ALTERNATIVE, SIBLING = "prm800k_alternative", "sibling"  # labellers of a row that has a label for its last step alone
_OPERATOR = re.compile(r"[\w)]\s*[-+*/×÷]")  # after an operand, and so no sign


@dataclass(frozen=True)
class Message:
    role: str
    content: str


@dataclass(frozen=True)
class Problem:
    """A question with its gold answer. The repr names files of the resume cache, so it shows four fields only."""

    id: str
    question: str
    answer: str | None = None
    solution: str | None = None  # worked steps, a line each; for SFT
    # The texts of a multiple-choice question's options. The question lists them too, and the answer is a letter.
    choices: tuple[str, ...] = field(default=(), repr=False)
    messages: tuple[Message, ...] = field(default=(), repr=False)  # the system message and turns before the question
    metadata: Mapping[str, Any] = field(default_factory=dict, repr=False, compare=False)  # the row's other columns
    last_message_only: bool = field(default=False, repr=False, compare=False)  # where data.whole_problems is off

    @property
    def full_question(self) -> str:
        """The question after its earlier messages: what reward models and teachers read, and a `Solution` stores."""
        return self.question if self.last_message_only else transcript(self.messages, self.question)

    @property
    def worked_steps(self) -> list[str]:
        """The lines of the worked solution, if there is one."""
        return [line for line in (self.solution or "").splitlines() if line.strip()]

    @property
    def steps_needed(self) -> int | None:
        """The lines of the worked solution. Without one, the operations that the row states or its equation has."""
        if self.solution:
            return len(self.worked_steps)
        columns = {name.lower(): value for name, value in self.metadata.items()}
        if (operations := str(columns.get("operations"))).isdecimal():
            return int(operations) or None
        equation = next((columns[name] for name in _EQUATION_COLUMNS if columns.get(name)), "")
        return len(_OPERATOR.findall(str(equation))) or None


def transcript(messages: Sequence[Message], question: str) -> str:
    """A conversation as one text. A question with no messages before it stays as it is."""
    turns = [f"{message.role.capitalize()}: {message.content}" for message in messages]
    return "\n\n".join([*turns, f"User: {question}"]) if turns else question


def last_message(text: str) -> str:
    """The question that a `transcript` ends with."""
    return text.rpartition("\n\nUser: ")[2]


def with_choices(question: str, choices: Sequence[str]) -> str:
    """The question, followed by a line such as "A) text" for each of up to 26 options."""
    lines = (f"{ascii_uppercase[index]}) {text}" for index, text in enumerate(choices))
    return "\n".join([question, *lines])


@dataclass(frozen=True)
class Solution:
    problem_id: str
    question: str  # the problem's `full_question`
    text: str
    steps: tuple[str, ...]  # the answer line is the last step
    answer: str | None  # None when the text states no final answer
    is_correct: bool | None  # None when the verifier cannot judge the problem
    truncated: bool  # cut at the length limit

    # A freshly sampled solution has these two, for PPO's reward. They are no fields, so that no file stores them.
    problem: ClassVar[Problem | None] = None
    partial_credit: ClassVar[float] = 0.0  # the verifier's score of a solution that is not right

    @property
    def metadata(self) -> Mapping[str, Any]:
        """The other columns of the problem's row."""
        return {} if self.problem is None else self.problem.metadata

    def with_context(self, problem: Problem | None, partial_credit: float = 0.0) -> Self:
        solution = copy.copy(self)
        vars(solution).update(problem=problem, partial_credit=partial_credit)
        return solution

    @classmethod
    def from_json(cls, row: Mapping[str, Any]) -> Self:
        """Fields that the record does not have are left out."""
        known = {entry.name: row[entry.name] for entry in fields(cls) if entry.name in row}
        values: dict[str, Any] = {key: tuple(cell) if isinstance(cell, list) else cell for key, cell in known.items()}
        return cls(**values)

    def labelled(
        self, labels: Iterable[float | None], outcome_label: float | None, labeller: str, made: str | None = None
    ) -> "LabelledSolution":
        base = {entry.name: getattr(self, entry.name) for entry in fields(Solution)}
        return LabelledSolution(**base, labels=tuple(labels), outcome_label=outcome_label, labeller=labeller, made=made)


@dataclass(frozen=True)
class LabelledSolution(Solution):
    labels: tuple[float | None, ...]  # per step, 0 (wrong) to 1 (right), or None for unknown
    outcome_label: float | None  # the labeller's verdict on the answer
    labeller: str
    made: str | None = None  # the kind of synthetic negative, or None for a solution that a model wrote

    def __post_init__(self) -> None:
        if len(self.labels) != len(self.steps):
            raise ValueError(f"{len(self.steps)} steps but {len(self.labels)} labels: give one label a step.")
        if not all(label is None or 0 <= label <= 1 for label in (*self.labels, self.outcome_label)):
            raise ValueError("A label must be a number from 0 to 1, or null for unknown.")

    def verdict(self, label: float | None) -> float | None:
        """One of its labels as 0 or 1.

        A rollout label is a chance of success, which on a hard problem is below a half after right steps too.
        Such a step counts as wrong only if no continuation succeeded.
        """
        return None if label is None else float(label > 0 if self.labeller == "rollout" else label >= 0.5)

    @property
    def is_branch(self) -> bool:
        """Whether it is one step in place of another solution's, and no solution of its own."""
        return self.labeller in (ALTERNATIVE, SIBLING)

    @property
    def first_error(self) -> int | None:
        return next((at for at, label in enumerate(self.labels) if self.verdict(label) == 0), None)

    @property
    def outcome(self) -> float | None:
        """What the ORM learns: the checked answer where there is one, else the labeller's verdict."""
        return self.outcome_label if self.is_correct is None else float(self.is_correct)
