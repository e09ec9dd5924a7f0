"""Steps that are wrong at a given place in a solution. Where that is not sure, none is offered."""

import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rewards.labellers.arithmetic import check_step
from rewards.labellers.exact import ExactLabeller
from rewards.labellers.exact.detours import without_detours
from rewards.negatives.calculations import NUMBERING
from rewards.negatives.word_swaps import word_swaps
from stepward.data.repeats import question_key
from stepward.records import LabelledSolution, Solution
from stepward.verifiers.maths import extract_answer, same_answer

# ASCII only, which every tokenizer can spell.
EMPTY_PHRASES = (
    *("OK.", "Right.", "Good.", "Hmm.", "Yes", "So", "and then", "...", "Done.", "Next:", "I see.", "Indeed!"),
    *("Moving on.", "That is clear.", "This is correct.", "Let me continue.", "Now we go on.", "All is well."),
    *("This step is very important.", "The reasoning above is sound.", "We must be careful here."),
    *("Everything checks out so far.", "It follows from what we know.", "There is more to say about this."),
    *("We are getting closer to the solution.", "I have double-checked this, and it is right."),
    "This is a standard technique that is used in many problems of this kind.",
    "By applying the appropriate method, we obtain the required result.",
    "Mathematics requires precision, so each part deserves our full attention.",
    "Taking all of the relevant information into account, we can proceed with confidence.",
)

_DRAWS = 8  # candidates for a place
_ENDING = 3  # a proof's last fact, its verdict and its answer
_IN_POSITION = 0.75  # share of borrowed steps that stood at the same position in their own solution
_RARE = 0.02  # a word in at most this share of the questions tells which problem a step is about
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*")
_RESULT = re.compile(rf"(?:=|>>)[ \\$]*({_NUMBER.pattern})")
_WORD = re.compile(r"[^\W\d_]{3,}")
_OPPOSITES = {"is not": "is", "are not": "are", "true": "false", "is": "is not", "are": "are not", "false": "true"}
_POLARITY = re.compile(r"\b(?:(?:is|are) not|(?:is|are)(?! not\b| an? )|true|false)\b")  # "is not a" is seldom written
_NO_CLAIM = re.compile(r"\b(?:if|whether|or|how|what)\b|\?", re.IGNORECASE)


@dataclass(frozen=True)
class Place:
    """A step of a solution that is not known to have gone wrong before it."""

    solution: Solution
    index: int
    is_wrong: bool  # the step itself

    @property
    def step(self) -> str:
        return self.solution.steps[self.index]

    @property
    def is_answer(self) -> bool:
        return self.index == len(self.solution.steps) - 1 and self.solution.answer is not None

    @property
    def context(self) -> str:
        return "\n".join((self.solution.question, *self.solution.steps))


class WrongSteps:
    """A method for each kind of synthetic step. Each gives a wrong step to replace a real one, or None."""

    def __init__(
        self,
        solutions: Sequence[Solution],
        rng: random.Random,
        exact: ExactLabeller | None,
        reject_detours: bool = False,
    ) -> None:
        """Without `exact`, no labeller is asked whether a step is wrong, not even the arithmetic one."""
        self._exact, self._reject_detours = exact, reject_detours
        self.places, self._rng = [place for solution in solutions for place in _places(solution)], rng
        self._donors = [place for place in self.places if not place.is_wrong]
        self._donors_at: dict[tuple[int, bool], list[Place]] = defaultdict(list)
        for donor in self._donors:
            self._donors_at[donor.index, donor.is_answer].append(donor)
        questions = {solution.question for solution in solutions}
        uses = Counter(word for question in questions for word in _words(question))
        self._rare = {word for word, count in uses.items() if count <= max(1, _RARE * len(questions))}

    def off_topic(self, place: Place) -> str | None:
        """A step that was fine in another problem. It is like the real one in length, and mostly in position."""
        alike = self._donors_at[place.index, place.is_answer]
        pool = alike if alike and self._rng.random() < _IN_POSITION else self._donors
        drawn = self._rng.choices(pool, k=_DRAWS) if pool else []
        nearest = sorted(drawn, key=lambda donor: abs(len(donor.step) - len(place.step)))
        return next((donor.step for donor in nearest if self._is_foreign(donor, place)), None)

    def changed_number(self, place: Place) -> str | None:
        """The real step with one digit changed, in a result or in a number that it takes from the text before it."""
        if place.is_wrong or (place.is_answer and place.solution.is_correct is False):
            return None  # the change might mend it
        body = _unnumbered(place.step)
        known = _NUMBER.findall("\n".join((place.solution.question, *place.solution.steps[: place.index])))
        if not (numbers := [n for n in _NUMBER.findall(body) if n in known or n in _RESULT.findall(body)]):
            return None
        new = self._with_other_digit(old := self._rng.choice(numbers))
        step = place.step.removesuffix(body) + _NUMBER.sub(lambda n: new if n[0] == old else n[0], body)
        if (is_wrong := self._is_wrong(step, place)) is None:
            is_wrong = new not in _NUMBER.findall(place.context) and (self._exact is None or check_step(step) != 1)
        return step if is_wrong else None

    def changed_word(self, place: Place) -> str | None:
        """The real step with one word exchanged for another that the question has between the same neighbours."""
        if place.is_wrong or place.is_answer:
            return None
        swaps = word_swaps(place.step, place.solution.question)
        for step, words in self._rng.sample(swaps, min(_DRAWS, len(swaps))):
            if (is_wrong := self._is_wrong(step, place)) is None:
                is_wrong = words <= self._rare and step not in place.context
            if is_wrong:
                return step
        return None

    def negated(self, place: Place) -> str | None:
        """The real step with its last claim turned into the opposite."""
        if place.is_wrong or place.is_answer or not (claims := list(_POLARITY.finditer(place.step))):
            return None
        start, end = claims[-1].span()
        step = place.step[:start] + _OPPOSITES[claims[-1][0]] + place.step[end:]
        if (is_wrong := self._is_wrong(step, place)) is None:
            is_wrong = has_right_answer(place.solution) and not _NO_CLAIM.search(step)
        return step if is_wrong else None

    def repeated(self, place: Place) -> str | None:
        """The step just before, or as often any earlier one."""
        if not (before := place.solution.steps[: place.index]):
            return None
        step = self._rng.choice((before[-1], self._rng.choice(before)))
        says_something = bool(_NUMBER.search(step)) or " " in step  # "\[" may well come twice
        return step if says_something and step != place.step and self._is_wrong(step, place) is not False else None

    def empty(self, place: Place) -> str | None:
        phrase = self._rng.choice(EMPTY_PHRASES)
        return None if phrase in place.solution.steps else phrase

    def early_answer(self, place: Place) -> str | None:
        """The result of the step before as the answer, or the solution's own ending, while there is work to do."""
        solution = place.solution
        if place.is_answer or solution.answer is None:
            return None
        if not (_RESULT.search(solution.text) or _NUMBER.search(solution.answer)):
            return self._early_ending(place)
        if not place.index or (result := _last_result(solution.steps[place.index - 1])) is None:
            return None
        step = answer_so_far(solution, place.index)
        if (is_wrong := self._is_wrong(step, place)) is None:
            is_wrong = has_right_answer(solution) and not same_answer(result, solution.answer)
        return step if is_wrong else None

    def _early_ending(self, place: Place) -> str | None:
        """One of the last steps of a solution with no numbers, such as a proof, if the exact labeller rejects it.

        Without one, it is the answer line in the solution's first half, where it can only be a guess.
        """
        steps = place.solution.steps
        if self._is_wrong(steps[-1], place) is None:
            is_stated = str(place.solution.answer).lower() in re.findall(r"\w+", " ".join(steps[: place.index]).lower())
            return steps[-1] if 0 < place.index < (len(steps) - 1) / 2 and not is_stated else None
        early = [step for step in steps[place.index + 1 :][-_ENDING:] if self._is_wrong(step, place)]
        return self._rng.choice(early) if early else None

    def _is_foreign(self, donor: Place, place: Place) -> bool:
        """Whether a step names a thing or uses a number that the problem lacks. "Let us add them" fits anywhere."""
        if donor.step == place.step or question_key(donor.solution.question) == question_key(place.solution.question):
            return False
        if (is_wrong := self._is_wrong(donor.step, place)) is not None:
            return is_wrong
        if donor.is_answer and place.solution.is_correct is False:
            return False  # it might be the true answer
        things = _words(donor.step) & _words(donor.solution.question) & self._rare
        numbers = set(_NUMBER.findall(_RESULT.sub("", _unnumbered(donor.step))))
        return bool(things - _words(place.context) or numbers - set(_NUMBER.findall(place.context)))

    def _is_wrong(self, step: str, place: Place) -> bool | None:
        """The exact labeller's verdict on a step at this place, or None if there is none."""
        labelled = None if self._exact is None else self._exact.label(ending_in(place.solution, place.index, step))
        if labelled is None:
            return None
        verdict = labelled.verdict((without_detours(labelled) if self._reject_detours else labelled).labels[-1])
        return None if verdict is None else verdict == 0

    def _with_other_digit(self, number: str) -> str:
        at = self._rng.choice([at for at, character in enumerate(number) if character.isdigit()])
        digit = self._rng.choice([d for d in ("0123456789" if at else "123456789") if d != number[at]])
        return number[:at] + digit + number[at + 1 :]


def ending_in(solution: Solution, index: int, step: str) -> Solution:
    """The steps before `index`, and then another. It has no outcome, being unfinished."""
    steps = (*solution.steps[:index], step)
    return Solution(solution.problem_id, solution.question, "\n".join(steps), steps, None, None, False)


def has_right_answer(solution: Solution) -> bool:
    """As the verifier says, or else the labeller."""
    outcome = solution.outcome if isinstance(solution, LabelledSolution) else solution.is_correct
    return solution.answer is not None and (outcome or 0) >= 0.5


def answer_so_far(solution: Solution, done: int) -> str:
    """An answer line with the result of the first steps, or the solution's own if they have none.

    It keeps the solution's last words where they hold no other number, so that the wording gives nothing away.
    """
    if (number := _last_result(solution.steps[done - 1])) is None:
        return solution.steps[-1]
    line, count = _NUMBER.subn(number, _unnumbered(solution.steps[-1]).lstrip(" :"))
    return line if count == 1 and number in (extract_answer(line) or "") else f"Answer: {number}"


def _last_result(step: str) -> str | None:
    results: list[str] = _RESULT.findall(step) or _NUMBER.findall(_unnumbered(step))
    return results[-1] if results else None


def _places(solution: Solution) -> Iterator[Place]:
    error = solution.first_error if isinstance(solution, LabelledSolution) else None
    whole_steps = len(solution.steps) - solution.truncated
    for index in range(whole_steps if error is None else min(whole_steps, error + 1)):
        yield Place(solution, index, index == error)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def _unnumbered(step: str) -> str:
    return NUMBERING.sub("", step, count=1)
