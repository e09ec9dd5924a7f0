"""The `label` stage."""

import logging
from collections import Counter
from typing import Any

from rewards.label_splits import Labelled, split_held_out
from rewards.labellers.agreement import agreement
from rewards.labellers.equations import with_checked_equations
from rewards.labellers.exact import ExactLabeller
from rewards.labellers.files import file_labels, reference_labels
from rewards.labellers.label_warnings import count_unsolved, label_warnings
from rewards.labellers.registry import Result, label_solutions
from rewards.labellers.siblings import sibling_labels
from rewards.labellers.verdicts import until_first_error
from rewards.negatives.synthetic import SETTINGS, synthetic_negatives
from rewards.negatives.verified import without_passing
from stepward.errors import InputError
from stepward.records import Solution
from stepward.run import Run
from stepward.utils.stats import mean_or_none

logger = logging.getLogger(__name__)


def check(run: Run) -> None:
    config, train = run.config, run.problems.train
    labellers, exact = config.label.labellers(), ExactLabeller.of(run)
    if "exact" in labellers:
        for problem in train:
            if not exact.judges(problem.question):
                raise InputError(
                    f'The labeller is "exact", but problem {problem.id} of {config.data.train} is no '
                    'arithmetic chain or deduction problem. Set label.labeller to "rollout", or name a step labeller '
                    "of your own as label.exact_function."
                )
    for name in {"rollout", "outcome", "branch"} & set(labellers):
        run.require_verdicts(f'label.labeller "{name}"')
    if "file" in labellers:
        file_labels(run)
    if config.label.reference is not None:
        reference_labels(run)
    if "teacher" in labellers:
        from rewards.labellers.teacher import check_teacher  # most runs have no teacher

        check_teacher(run)


def label(run: Run) -> dict[str, Any]:
    labelled, report = _read(run) if run.config.label.labeller == "file" else _label(run)
    synthetic = _negatives(run, labelled)
    run.write("labels.jsonl", labelled + synthetic)
    counts = Counter(solution.made for solution in synthetic)
    made_kinds = {kind: counts[kind] for kind, setting in SETTINGS.items() if getattr(run.config.label, setting)}
    solutions = [solution for solution in labelled if not solution.is_branch]
    known = [value for solution in labelled for value in solution.labels if value is not None]
    return {
        "label": {
            "labeller": run.config.label.labeller,
            "solutions": len(solutions),
            "steps": len(known),
            "unlabelled": sum(s.labels.count(None) for s in solutions),
            "mean": mean_or_none(known),
            "made": len(synthetic),
            "made_kinds": made_kinds,
            "warnings": list(label_warnings(run.config.label, solutions, made_kinds, report["unsolved"])),
            "tokens": 0,
            **report,
        }
    }


def _read(run: Run) -> Result:
    labelled, left_out = file_labels(run)
    if left_out["test"]:
        logger.warning("label.file: left out %d rows that solve test or validation problems.", left_out["test"])
    return labelled, {"left_out": left_out, "unsolved": count_unsolved(labelled)}


def _label(run: Run) -> Result:
    config, solutions = run.config.label, run.read("solutions.jsonl", Solution)
    generator = run.load_generator() if config.samples else None
    labelled, report = label_solutions(run, solutions, run.seed("label"), generator)
    if generator and config.siblings:
        searched, report["tokens"] = sibling_labels(run, solutions, generator)
        labelled += searched
    report["unsolved"] = count_unsolved(labelled)  # before a false equation gives such a problem a label
    labelled = _checked(run, labelled)
    agreements = report.pop("agreement", {})
    exact = ExactLabeller.of(run)
    if config.labeller != "exact" and all(exact.judges(solution.question) for solution in solutions):
        truths = [until_first_error(truth) for solution in solutions if (truth := exact.label(solution))]
        agreements["exact"] = agreement(labelled, truths)
    if config.reference is not None:
        theirs = reference_labels(run)
        logger.info("label: labelling %d solutions of label.reference.", len(theirs))
        ours, report["reference"] = label_solutions(run, theirs, run.seed("reference"), generator, keep_steps=True)
        agreements["reference"] = agreement(_checked(run, ours), theirs)
    return labelled, report | {"agreement": agreements}


def _checked(run: Run, labelled: Labelled) -> Labelled:
    is_checked = run.config.label.check_equations and run.config.label.labeller != "exact"
    return list(map(with_checked_equations, labelled)) if is_checked else labelled


def _negatives(run: Run, labelled: Labelled) -> Labelled:
    """Held-out problems lend steps only to each other, so that training sees none of them."""
    synthetic, exact = [], ExactLabeller.of(run)
    for is_held_out, part in zip((False, True), split_held_out(labelled, run.config.data), strict=True):
        sources = [solution for solution in part if not solution.is_branch]
        synthetic += synthetic_negatives(sources, run.config.label, run.seed(f"made {is_held_out}"), exact)
    return without_passing(run, synthetic)
