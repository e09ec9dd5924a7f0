"""The `select` stage: one pool of samples is drawn and scored, and every strategy picks from it."""

from dataclasses import asdict
from typing import Any

from rewards.models import ORM, PRM
from rewards.scorers import aggregate
from selection.comparison import Pool, compare
from selection.strategies import Candidate
from stepward.generator import Attempt
from stepward.machine import spread
from stepward.run import Run
from stepward.splits import require_gold


def check(run: Run) -> None:
    require_gold(run.problems.test, "test", "The select stage")


def select(run: Run) -> dict[str, Any]:
    config, n = run.config.select, run.config.select.num_samples
    problems = [problem for problem in run.problems.test if problem.answer is not None]
    groups = run.load_generator().solve(problems, n, run.decoding, run.seed("select"), "select: sampling")
    samples = [sample for group in groups for sample in group]

    rows, candidates = [], []
    for sample, steps, outcome in zip(samples, _scores(run, PRM, samples), _scores(run, ORM, samples), strict=True):
        process = None if steps is None else aggregate(steps, config.aggregate)
        candidates.append(Candidate(sample.solution.answer, process, outcome))
        rows.append(asdict(sample.solution) | {"step_scores": steps, "prm_score": process, "orm_score": outcome})
    run.write("selection.jsonl", rows)

    pools = [
        Pool(
            tuple(candidates[number * n : (number + 1) * n]),
            tuple(bool(sample.solution.is_correct) for sample in group),
            sum(sample.cost for sample in group),
        )
        for number, group in enumerate(groups)
    ]
    return {"selection": compare(pools, config.strategies)}


def _scores(run: Run, kind: type[PRM] | type[ORM], samples: list[Attempt]) -> list[Any]:
    """A model's score for each sample; None for each if no strategy asks for it."""
    if kind.kind not in run.config.select.strategies:
        return [None] * len(samples)
    model = kind.load(run.folder / kind.kind, run.config.precision)

    def score(part: Any) -> list[Any]:
        return model.score([s.question for s in part], [s.steps for s in part], f"select: {kind.kind}")

    return spread(score, [sample.solution for sample in samples])
