"""An answer with no reasoning: the response is begun for the generator, and stopped once it has answered."""

from dataclasses import replace

from rewards.search.rounds import Search
from rewards.search.scored import ScoredSolution
from stepward.generation.generator import SamplingBackend, Task, read_solution
from stepward.records import Problem

_MOST_LINES = 3


def answer_directly(problem: Problem, generator: SamplingBackend) -> Search[ScoredSolution]:
    start = begun = generator.prompt_format.direct_start
    samples = []
    for _ in range(_MOST_LINES):
        (sample,) = yield [Task(problem, begun, one_step=True)]
        # Each line is read as if it came first, or the words that announce the answer would be taken for it.
        line = sample.solution.text.removeprefix(begun)
        stated = read_solution(problem, start + line, generator.prompt_format, verifier=generator.verifier)
        begun = sample.solution.text
        samples.append(sample)
        if not (sample.paused and _leads_in(line, stated.answer)):
            break
    solution = replace(sample.solution, answer=stated.answer, is_correct=stated.is_correct)
    return replace(sample, solution=solution, paused=False).with_cost_of(samples)


def _leads_in(line: str, answer: str | None) -> bool:
    """A chat model may leave the line empty, or announce its answer. With a digit it has begun to work instead."""
    return not any(map(str.isdigit, line)) and (answer is None or line.rstrip().endswith(":"))
