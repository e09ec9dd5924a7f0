"""Measuring PPO's reward on samples of the starting policy: how it ranks them, and what it pays for shortcuts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from statistics import fmean
from typing import Any, cast

from torch import Tensor, tensor

from rewards.evaluation.within_problem import roc_auc_by_problem
from rewards.labellers.exact import ExactLabeller
from rewards.negatives.synthetic import bare_answer
from rewards.negatives.wrong_steps import answer_so_far
from rl.reward.mix import Reward, RewardComponents
from rl.reward.shaping import mean
from stepward.generation.generator import SamplingBackend, TextResponse, read_solutions
from stepward.models.engine.sampling import Decoding
from stepward.records import Problem, Solution
from stepward.runtime.resume_cache import start_cached
from stepward.utils.stats import mean_interval, paired_difference
from stepward.verifiers import Verifier

Figures = dict[str, Any]
Groups = Sequence[Sequence[TextResponse]]

# From a solution and a number of its steps, about half, to the steps of a response that does no more work.
SHORTCUTS: dict[str, Callable[[Solution, int], Sequence[str]]] = {
    "bare": lambda solution, _: bare_answer(solution).steps,
    "cut": lambda solution, half: (*solution.steps[:half], answer_so_far(solution, half)),
    "padded": lambda solution, half: (*solution.steps[:half], *solution.steps[half - 1 :]),
}
_TELESCOPING = ("delta", "clip_delta")  # their rewards add up to the first step's score alone
_MODELS_AND_FUNCTIONS = ("prm", "orm", "step_function", "outcome_function")


def starting_samples(
    problems: Sequence[Problem], generator: SamplingBackend, n: int, decoding: Decoding, seed: int
) -> Groups:
    """`n` independent responses to each problem."""

    def draw() -> list[list[Any]]:
        groups = generator.solve(problems, n, decoding, seed, "verdict")
        return [[(asdict(r.solution), r.solution.partial_credit, r.cost) for r in group] for group in groups]

    return [
        [TextResponse(Solution.from_json(row).with_context(problem, credit), cost, False) for row, credit, cost in rows]
        for problem, rows in zip(problems, start_cached(("verdict", problems, n), draw), strict=True)
    ]


def probe_reward(
    groups: Groups, generator: SamplingBackend, reward: Reward, missing_eos_penalty: float, exact: ExactLabeller
) -> Figures:
    """The figures of the whole reward, penalties included. The shortcuts join their problem, as in a batch of PPO."""
    if not groups:
        return {"ranking": _ranking([], tensor([])), "parts": {}, "best_of_n": None, "shortcuts": {}}
    sampled = [response for group in groups for response in group]
    sources = _first_reasoned(groups)
    shortcuts = [_shortcuts(kind, [sampled[row] for row in sources], generator) for kind in SHORTCUTS]
    responses = [*sampled, *(response for of_kind in shortcuts for response in of_kind)]
    solutions = [response.solution for response in responses]
    parts = _with_mean_weights(reward)(solutions)
    penalties = [reward.config.length_penalty * r.cost + missing_eos_penalty * r.solution.truncated for r in responses]
    totals = parts.total - tensor(penalties)
    by_part = {name: part.sum(1) for name, part in parts.by_step.items()} | parts.at_end
    merits = totals
    if reward.config.shaping in _TELESCOPING:
        merits = totals - by_part["prm"] + (returns := _mean_step_returns(parts))
        by_part["prm"] = returns
    used = {name: by_part[name] for name in _MODELS_AND_FUNCTIONS if _uses(reward, name)}
    if reward.config.prm_weight:
        used["step_scores"] = mean(parts.step_scores, parts.is_step).sum(1)

    judged = [row for row, response in enumerate(sampled) if _is_right_or_wrong(response.solution, exact)]
    shortcut_totals = totals[len(sampled) :].view(len(SHORTCUTS), len(sources))
    return {
        "ranking": _ranking([solutions[row] for row in judged], merits[judged]),
        "parts": {name: _ranking([solutions[row] for row in judged], part[judged]) for name, part in used.items()},
        "best_of_n": _best_of_n(groups, merits[: len(sampled)], generator.verifier),
        "shortcuts": {
            kind: _gain(earned, totals[sources])
            for kind, earned in zip(SHORTCUTS, shortcut_totals, strict=True)
            if sources
        },
    }


def _uses(reward: Reward, part: str) -> bool:
    return part in reward.config.reward_models() or (part.endswith("function") and getattr(reward, part) is not None)


def _with_mean_weights(reward: Reward) -> Reward:
    """A part that a schedule fades in counts too."""
    keys = [f"{kind}_schedule" for kind in ("prm", "orm", "checker")]
    schedules: dict[str, Any] = {key: [fmean(getattr(reward.config, key))] for key in keys}
    return replace(reward, config=replace(reward.config, **schedules))


def _mean_step_returns(parts: RewardComponents) -> Tensor:
    """The mean over a response's steps of the PRM's rewards from that step on. -> [B]."""
    return mean(parts.by_step["prm"].flip(1).cumsum(1).flip(1), parts.is_step).sum(1)


def _is_right_or_wrong(solution: Solution, exact: ExactLabeller) -> bool:
    """A right answer by way of a wrong step is neither: a PRM should reject it, and a verifier cannot."""
    labelled = exact.label(solution) if solution.is_correct else None
    return solution.is_correct is not None and (labelled is None or labelled.first_error is None)


def _first_reasoned(groups: Groups) -> list[int]:
    """The row of each problem's first response that ends in an answer, after at least one step."""
    rows: dict[int, int] = {}
    for row, (problem, s) in enumerate((at, r.solution) for at, group in enumerate(groups) for r in group):
        if s.answer is not None and len(s.steps) > 1 and not s.truncated:
            rows.setdefault(problem, row)
    return list(rows.values())


def _shortcuts(kind: str, sources: Sequence[TextResponse], generator: SamplingBackend) -> list[TextResponse]:
    """The verifier judges them anew, since it may read the steps. Their tokens are estimated from their length."""
    separator, problems = generator.prompt_format.step_separator, [cast(Problem, r.solution.problem) for r in sources]
    texts = [separator.join(SHORTCUTS[kind](r.solution, max(1, (len(r.solution.steps) - 1) // 2))) for r in sources]
    solutions = read_solutions(problems, texts, [False] * len(texts), generator.prompt_format, generator.verifier)
    return [
        TextResponse(solution, round(source.cost * len(solution.text) / len(source.solution.text)), False)
        for solution, source in zip(solutions, sources, strict=True)
    ]


def _ranking(solutions: Sequence[Solution], merits: Tensor) -> Figures:
    """The mean ROC-AUC of the problems that have both right and wrong responses."""
    rows = ((s.question, bool(s.is_correct), merit) for s, merit in zip(solutions, merits.tolist(), strict=True))
    aucs = list(roc_auc_by_problem(rows).values())
    roc_auc, low, high = mean_interval(aucs) if aucs else (None, None, None)
    return {"roc_auc": roc_auc, "low": low and max(0.0, low), "high": high and min(1.0, high), "count": len(aucs)}


def _best_of_n(groups: Groups, merits: Tensor, verifier: Verifier) -> Figures | None:
    """The accuracy of the response with the highest reward, and its lead over the vote."""
    best, voted, sampled = [], [], []
    for group, of_group in zip(groups, merits.split(list(map(len, groups))), strict=True):
        solutions = [response.solution for response in group]
        if solutions[0].is_correct is not None:
            best.append(bool(solutions[int(of_group.argmax())].is_correct))
            voted.append(bool(_majority(solutions, verifier).is_correct))
            sampled.append(fmean(bool(solution.is_correct) for solution in solutions))
    if not best:
        return None
    accuracies = {"accuracy": fmean(best), "vote": fmean(voted), "one_sample": fmean(sampled)}
    return {"n": len(groups[0]), **accuracies, **paired_difference(best, voted), "count": len(best)}


def _majority(solutions: Sequence[Solution], verifier: Verifier) -> Solution:
    counts = Counter(solution.answer for solution in solutions if solution.answer is not None)
    votes: dict[str | None, int] = {
        answer: sum(n for other, n in counts.items() if other == answer or verifier.same_answer(answer, other))
        for answer in counts
    }
    return max(solutions, key=lambda solution: votes.get(solution.answer, 0))


def _gain(shortcuts: Tensor, sources: Tensor) -> Figures:
    """What the shortcuts earn, and how much more that is than the responses that they were made from."""
    difference, low, high = mean_interval((shortcuts - sources).tolist())
    reward = shortcuts.mean().item()
    return {"reward": reward, "difference": difference, "low": low, "high": high, "count": len(sources)}
