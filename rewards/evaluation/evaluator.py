"""All metrics of one reward model on one set of labels."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from rewards.evaluation.first_error import first_error_metrics, scores_by_distance
from rewards.evaluation.intervals import bootstrap_intervals, weighted_metrics
from rewards.evaluation.metric_warnings import metric_warnings
from rewards.evaluation.probe import DonorStep, probes
from rewards.evaluation.scored import Scored, score_groups
from rewards.evaluation.within_problem import roc_auc_by_problem
from rewards.label_splits import fingerprint
from rewards.metrics import calibration_curve, calibration_error, classification_metrics, roc_points
from rewards.models import PRM, RewardModel
from stepward.data.repeats import question_key
from stepward.records import LabelledSolution
from stepward.utils.stats import mean_or_none


@dataclass(frozen=True)
class Evaluation:
    figures: dict[str, Any]  # for summary.json
    curves: dict[str, Any]  # for evaluation.json


@dataclass(frozen=True)
class Evaluator:
    model: RewardModel
    seen: Collection[str]  # fingerprints of the problems to leave out
    foreign: Sequence[DonorStep] = ()
    probe_limit: int = 1000
    seed: int = 0

    def __call__(self, solutions: Sequence[LabelledSolution], desc: str | None = None) -> Evaluation:
        """Synthetic negatives and the probe's steps are reported separately, and enter no other metric."""
        model, is_prm = self.model, isinstance(self.model, PRM)
        labelled = [s for s in solutions if any(target is not None for target in model.targets(s))]
        unseen = [s for s in labelled if fingerprint(s.question) not in self.seen]
        real = [s for s in unseen if s.made is None]
        foreign = [step for step in self.foreign if fingerprint(step.question) not in self.seen]
        bad = probes([s for s in real if not s.is_branch], foreign, self.probe_limit, self.seed) if is_prm else []
        scored, synthetic, probed = score_groups(model, [real, [s for s in unseen if s.made is not None], bad], desc)

        labels, verdicts, scores = ([row[at] for item in scored for row in item.known] for at in range(3))
        questions = [item.solution.question for item in scored for _ in item.known]
        figures: dict[str, Any] = classification_metrics(verdicts, scores, model.threshold)
        figures |= {
            "problems": len(set(map(question_key, questions))),
            "intervals": bootstrap_intervals(weighted_metrics(verdicts, scores, model.threshold), questions, self.seed),
            "calibration_error": calibration_error(labels, scores),
            "threshold": model.threshold,
            "overlap": sum(s.made is None for s in labelled) - len(real),
            "too_long": len(real) - len(scored),
            "made": {
                kind: _share("accuracy", [not x for x in passes]) for kind, passes in self._passed(synthetic).items()
            },
        }
        within = roc_auc_by_problem(zip(questions, verdicts, scores, strict=True))
        figures["roc_auc_within_problems"] = mean_or_none(within.values())
        figures["intervals"] |= bootstrap_intervals(
            lambda weights: {"roc_auc_within_problems": weights @ list(within.values()) / weights.sum()},
            within,
            self.seed,
        )
        if is_prm:
            right = [score >= model.threshold for is_right, score in zip(verdicts, scores, strict=True) if is_right]
            passed = self._passed(probed) | {"real_right": right}
            full = [item for item in scored if not item.solution.is_branch]
            figures["first_error"] = first_error_metrics(full, model.threshold, self.seed)
            figures["by_distance"] = scores_by_distance(full)
            figures["probe"] = {kind: _share("passed", passes) for kind, passes in passed.items()}
        figures["warnings"] = list(metric_warnings(figures, model.kind))
        return Evaluation(
            figures, {"roc": roc_points(verdicts, scores), "calibration": calibration_curve(labels, scores)}
        )

    def _passed(self, synthetic: Sequence[Scored]) -> dict[str, list[bool]]:
        """By kind, whether each synthetic negative passes, at its first wrong step."""
        passed: dict[str, list[bool]] = defaultdict(list)
        for item in synthetic:
            wrong = [score for _, is_right, score in item.known if not is_right]
            passed[str(item.solution.made)] += [score >= self.model.threshold for score in wrong[:1]]
        return dict(passed)


def _share(name: str, verdicts: Sequence[bool]) -> dict[str, float | None]:
    return {name: mean_or_none(verdicts), "count": len(verdicts)}
