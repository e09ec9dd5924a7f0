"""Our labels, TRL's stepwise format, ProcessBench, Math-Shepherd, OpenRLHF and RLHFlow. The caller adds the id."""

import re
from collections.abc import Sequence
from dataclasses import replace

from stepward.config import DataConfig, FormatConfig
from stepward.data.readers.cells import as_text
from stepward.data.readers.conversations import rated_steps
from stepward.data.readers.labels.values import as_label, flag_in, question_in, steps_in, wrong
from stepward.data.readers.questions import read_question
from stepward.data.readers.row import Row
from stepward.errors import InputError
from stepward.records import LabelledSolution, Solution
from stepward.steps import reply, split_steps
from stepward.verifiers.maths import extract_answer

_USUAL_COLUMNS = DataConfig()
_MARKER = re.compile(r"(?<![А-я])ки(?![А-я])")  # not as part of a Russian word
_OPENINGS = [re.compile(pattern, re.DOTALL | re.IGNORECASE) for pattern in (r"(.*)step 1:(.*)", r"([^?]*\?)(\s*\S.*)")]
_STEP_NUMBER = re.compile(r"\Astep \d+:\s*", re.IGNORECASE)


def is_stepwise(row: Row) -> bool:
    return row.has("labels") and any(map(row.has, ("steps", "completions", "text")))


def read_stepwise(row: Row) -> LabelledSolution:
    """Ours has `question`, `steps` and `labels`; TRL's has `prompt`, `completions` and `labels`."""
    is_trl, text = row.has("completions"), row.get("text")
    if is_trl or row.has("steps"):
        steps = steps_in(row, "completions" if is_trl else "steps")
    else:
        steps = _steps_of(as_text(text) or "", row.parsed("labels"))
    if not isinstance(given := row.parsed("labels"), list):
        raise wrong(row, "labels", given, "Give a list with a label for each step, such as [1, 0, null].")
    if len(given) != len(steps):
        raise InputError(f"{row.where}: {len(steps)} steps but {len(given)} labels. Give one a step; null is unknown.")
    labels = [as_label(row, "a label", label) for label in given]

    solution = _solution(
        row, read_question(row, _USUAL_COLUMNS).in_full, steps, text if isinstance(text, str) else None
    )
    if row.has("answer") and row.has("is_correct"):  # elsewhere, a column of that name holds the gold answer
        solution = replace(solution, answer=as_text(row.get("answer")))
    outcome = as_label(row, "outcome_label", row.get("outcome_label"))
    if not row.has("outcome_label") and solution.answer is not None:
        outcome = _implied_outcome(labels)
    labeller = as_text(row.get("labeller")) or ("trl" if is_trl else "file")
    return solution.labelled(labels, outcome, labeller, as_text(row.get("made")))


def _steps_of(text: str, labels: object) -> tuple[str, ...]:
    """A row has a label for each step, or for each line, also those of a display formula or a code block."""
    steps, lines = (split_steps(text, FormatConfig(keep_blocks=keep)) for keep in (True, False))
    return tuple(step.text for step in (lines if isinstance(labels, list) and len(labels) == len(lines) else steps))


def _implied_outcome(labels: Sequence[float | None]) -> float | None:
    """A right last step after a wrong one may have the right answer, or only follow from the error."""
    return labels[-1] if labels and (labels[-1] == 0 or set(labels) == {1}) else None


def is_processbench(row: Row) -> bool:
    return row.has("steps") and row.has("label")


def read_processbench(row: Row) -> LabelledSolution:
    steps, label = steps_in(row, "steps"), row.get("label")
    if isinstance(label, list) or (number := as_text(label) or "") not in map(str, range(-1, len(steps))):
        fix = f"Give the index of the first wrong step, from 0 to {len(steps) - 1}, or -1 if none is wrong."
        raise wrong(row, "label", label, f"{fix} A list of labels belongs in a field named labels.")
    error = int(number)
    labels = [1.0 if error == -1 or at < error else 0.0 if at == error else None for at in range(len(steps))]
    solution = _solution(row, read_question(row, _USUAL_COLUMNS).in_full, steps, "\n\n".join(steps))
    is_correct = flag_in(row, "final_answer_correct")
    outcome = None if is_correct is None else float(is_correct)
    return replace(solution, is_correct=is_correct).labelled(labels, outcome, "processbench")


def is_math_shepherd(row: Row) -> bool:
    text = row.get("input") if row.present(("label", "value")) else None
    return isinstance(text, str) and bool(_MARKER.search(text))


def read_math_shepherd(row: Row) -> LabelledSolution:
    """`input` ends each step with a marker. `label` is the same text with a sign in each marker's place.

    OpenRLHF has a list of the signs instead, which it calls `value`.
    """
    *pieces, rest = _MARKER.split(row.get("input"))
    name = "value" if row.has("value") else "label"
    if not isinstance(signs := row.parsed(name), list):
        signs = _signs_in_text(row, name, pieces)
    if len(signs) != len(pieces):
        raise InputError(f"{row.where}: input has {len(pieces)} ки but {name} has {len(signs)} labels. Give one each.")
    return _from_pieces(row, pieces, signs, rest)


def is_rated_chat(row: Row) -> bool:
    return bool(rated_steps(row))


def read_rated_chat(row: Row) -> LabelledSolution:
    """RLHFlow's form of Math-Shepherd: the user sends a step at a time, and each reply is its sign."""
    pieces, signs = zip(*rated_steps(row), strict=True)
    return _from_pieces(row, list(pieces), signs)


def _from_pieces(row: Row, pieces: list[str], signs: Sequence[object], rest: str = "") -> LabelledSolution:
    """The first piece begins with the question. `rest` is a last step with no sign."""
    labels = [as_label(row, "a label", sign) for sign in signs]
    question, marked = _split_question(row, pieces)
    unmarked = [rest] if rest.strip() else []
    solution = _solution(row, question, tuple(_STEP_NUMBER.sub("", step.strip()) for step in (*marked, *unmarked)))
    outcome = None if unmarked or solution.answer is None else labels[-1]  # the last sign is the checked answer's
    return solution.labelled([*labels[-len(marked) :], *(None for _ in unmarked)], outcome, "math_shepherd")


def _signs_in_text(row: Row, name: str, pieces: list[str]) -> list[str]:
    signed, at, signs = "".join(str(row.get(name)).split()), 0, []
    for number, piece in enumerate(pieces, 1):
        text = "".join(piece.split())
        if not signed.startswith((f"{text}+", f"{text}-"), at):
            raise InputError(
                f"{row.where}: {name} differs from input in step {number}. "
                "Give the same text in both, with + or - in the place of each ки."
            )
        at += len(text) + 1
        signs.append(signed[at - 1])
    return signs


def _split_question(row: Row, pieces: list[str]) -> tuple[str, list[str]]:
    """The question and the steps. Some published rows lack "Step 1:", and some have a marker inside the question."""
    for pattern in _OPENINGS:
        for at, piece in enumerate(pieces):
            if opening := pattern.match(piece):
                return "".join([*pieces[:at], opening[1]]), [opening[2], *pieces[at + 1 :]]
    if len(pieces) < 2:
        raise InputError(f'{row.where}: input has no "Step 1:". Put it between the question and the first step.')
    return pieces[0], pieces[1:]


def _solution(row: Row, question: object, steps: tuple[str, ...], text: str | None = None) -> Solution:
    text = text or "\n".join(steps)
    is_correct, truncated = flag_in(row, "is_correct"), bool(flag_in(row, "truncated"))
    return Solution("", question_in(row, question), text, steps, extract_answer(reply(text)), is_correct, truncated)
