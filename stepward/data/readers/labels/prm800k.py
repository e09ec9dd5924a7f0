"""PRM800K (Lightman et al. 2023, arXiv:2305.20050): at each step, several rated completions and the one chosen."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from stepward.data.readers.cells import as_text
from stepward.data.readers.labels.values import question_in, wrong
from stepward.data.readers.row import Row
from stepward.records import ALTERNATIVE, LabelledSolution, Solution
from stepward.verifiers.maths import same_answer

_ANSWER_MARK = "# Answer"
_RATINGS = {"1": 1.0, "0": 1.0, "-1": 0.0, None: None}  # 0 is neutral: no progress, but not wrong
_FIX = "Restore the row as PRM800K has it."


@dataclass(frozen=True)
class _Step:
    text: str
    label: float | None


def is_prm800k(row: Row) -> bool:
    return row.has("label") and isinstance(row.parsed("question"), dict)


def read_prm800k(row: Row) -> LabelledSolution:
    """The chosen steps. Where labelling stopped short of a solution written beforehand, its rest follows unlabelled."""
    question = row.parsed("question")
    written = _list(row, "pre_generated_steps", question.get("pre_generated_steps") or [], str)
    path: list[_Step] = []
    for entry in _entries(row):
        if (chosen := _chosen(row, entry)) is None:  # labelling ended here, at an error or by giving up
            next_written = written[len(path) : len(path) + 1]
            rated = _completions(row, entry)
            path += [step for step in rated if (step.text in next_written if next_written else step.label == 0)][:1]
            break
        path.append(chosen)
    if [step.text for step in path] == written[: len(path)]:
        path += [_Step(text, None) for text in written[len(path) :]]
    return _labelled(row, "", path, "prm800k")


def alternatives(row: Row, solution: LabelledSolution) -> Iterator[LabelledSolution]:
    """The rated steps that are not in the solution. The steps before each are unlabelled, so they count once."""
    for index, entry in enumerate(_entries(row)[: len(solution.steps) + 1]):
        before, seen = [_Step(text, None) for text in solution.steps[:index]], set(solution.steps[index : index + 1])
        for step in _completions(row, entry):
            if step.label is not None and step.text not in seen:
                seen.add(step.text)
                yield _labelled(row, solution.problem_id, [*before, step], ALTERNATIVE)


def _labelled(row: Row, problem_id: str, path: Sequence[_Step], labeller: str) -> LabelledSolution:
    question, steps = row.parsed("question"), tuple(step.text for step in path)
    text, gold = "\n\n".join(steps), as_text(question.get("ground_truth_answer"))
    answer = as_text(text.rpartition(_ANSWER_MARK)[2]) if _ANSWER_MARK in text else None
    if answer is None and list(steps) == question.get("pre_generated_steps"):
        answer = as_text(question.get("pre_generated_answer"))
    problem = question_in(row, question.get("problem"))
    is_correct = None if answer is None or gold is None else answer == gold or same_answer(answer, gold, problem)
    solution = Solution(problem_id, problem, text, steps, answer, is_correct, False)
    return solution.labelled((step.label for step in path), None, labeller)


def _entries(row: Row) -> list[dict[str, Any]]:
    label = row.parsed("label")
    return _list(row, "label.steps", label.get("steps") if isinstance(label, dict) else None, dict)


def _chosen(row: Row, entry: dict[str, Any]) -> _Step | None:
    completions, index, human = _completions(row, entry), entry.get("chosen_completion"), entry.get("human_completion")
    if index is not None:
        if (number := as_text(index) or "") not in map(str, range(len(completions))):
            raise wrong(row, "chosen_completion", index, f"The step has {len(completions)} completions. {_FIX}")
        return completions[int(number)]
    if not human:
        return None
    step = _step(row, human if isinstance(human, dict) else {"text": human})
    return _Step(step.text, 1.0) if step.label is None else step  # a person wrote it as the right step


def _completions(row: Row, entry: dict[str, Any]) -> list[_Step]:
    return [_step(row, completion) for completion in _list(row, "completions", entry.get("completions") or [], dict)]


def _step(row: Row, completion: dict[str, Any]) -> _Step:
    text, rating = completion.get("text"), completion.get("rating")
    if not isinstance(text, str):
        raise wrong(row, "the text of a completion", text, _FIX)
    if as_text(rating) not in _RATINGS:
        raise wrong(row, "a rating", rating, "Use 1, 0, -1 or null.")
    return _Step(text, _RATINGS[as_text(rating)])


def _list(row: Row, name: str, value: Any, kind: type) -> list[Any]:
    if isinstance(value, list) and all(isinstance(item, kind) for item in value):
        return value
    raise wrong(row, name, value, _FIX)
