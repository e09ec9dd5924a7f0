"""The `label` stage."""

from statistics import fmean
from typing import Any

from rewards.labellers.exact import exact_labels
from rewards.labellers.made import bare_answer_negatives
from rewards.labellers.rollout import rollout_labels
from stepward.chains import Chain
from stepward.errors import InputError
from stepward.records import Solution
from stepward.run import Run
from stepward.splits import require_gold


def check(run: Run) -> None:
    config, train = run.config, run.problems.train
    if config.label.labeller == "exact":
        for problem in train:
            if Chain.parse(problem.question) is None:
                raise InputError(
                    f'label.labeller is "exact", but problem {problem.id} of {config.data.train} is no '
                    'arithmetic chain. Set label.labeller to "rollout".'
                )
    if config.label.labeller == "rollout":
        require_gold(train, "training", 'label.labeller "rollout"')


def label(run: Run) -> dict[str, Any]:
    config, solutions = run.config.label, run.read("solutions.jsonl", Solution)
    if config.labeller == "exact":
        labelled, tokens = [exact_labels(solution) for solution in solutions], 0
    else:
        problems = {problem.question: problem for problem in run.problems.train}
        labelled, tokens = rollout_labels(
            solutions, problems, run.load_generator(), config.num_rollouts, run.decoding, run.seed("label")
        )
    made = bare_answer_negatives(solutions, config.bare_answers, run.seed("bare answers"))
    run.write("labels.jsonl", labelled + made)
    known = [value for solution in labelled for value in solution.labels if value is not None]
    return {
        "label": {
            "labeller": config.labeller,
            "steps": len(known),
            "mean": fmean(known) if known else None,
            "made": len(made),
            "tokens": tokens,
        }
    }
