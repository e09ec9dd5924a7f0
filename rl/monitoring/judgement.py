"""The verdict on a reward, from the probe's figures: whether PPO can learn from it, why, and what to change."""

from collections.abc import Iterator

from rl.monitoring.probe import Figures
from stepward.config import Config

MIN_PROBLEMS = 10  # that have both right and wrong responses
_CHANCE, _USEFUL = 0.5, 0.6  # ROC-AUCs
_MOST = 0.5  # of the searches
_NOISE = 1e-3  # of a reward: equal steps score a little differently in another batch

_CLAIMS = {
    "useful": "The reward ranks right responses above wrong ones.",
    "unclear": "It is not clear whether the reward is better than chance.",
    "useless": "The reward is no better than chance.",
    "unjudged": "The reward cannot be judged.",
}
_NAMES = {
    "prm": "The PRM",
    "orm": "The ORM",
    "step_function": "reward.step_function",
    "outcome_function": "reward.outcome_function",
}
_SHORTCUTS = {
    "bare": (
        "A bare answer",
        'Raise label.bare_answers or reward.orm_weight, or set reward.shaping to "min"',
    ),
    "cut": ("An answer after half of the steps", 'Raise label.early_answer, or set reward.shaping to "min"'),
    "padded": ("A response that repeats a step", 'Set reward.shaping to "clip", or raise label.repeated'),
}
_SEARCH_FAILURES = {
    "died": "Most searches die. Raise ppo.num_generations, or lower reward.clip_threshold.",
    "invalid": "Most solutions that pass are invalid. Raise reward.clip_threshold, or give the PRM more labels.",
}


def judge_reward(figures: Figures, config: Config) -> Figures:
    """The figures, with the `result`, and its `claim`, `evidence`, `remedy` and `warnings` in words."""
    result = _result(figures["ranking"])
    if config.reward.teacher_weight and not config.reward.judges_text:
        evidence = "It has only the teacher's log-probs, which do not rank responses."
        return {
            "result": result,
            "claim": _CLAIMS[result],
            "evidence": evidence,
            "remedy": None,
            "warnings": [],
        } | figures
    return {
        "result": result,
        "claim": _CLAIMS[result],
        "evidence": " ".join(_evidence(figures, config)),
        "remedy": None if result == "useful" else _remedy(figures, config),
        "warnings": list(_warnings(figures, config, goes_on=result in ("useful", "unclear"))),
        **figures,
    }


def pays(figures: Figures, shortcut: str) -> bool:
    """Whether a shortcut clearly earns more. With the verifier alone it would lose the answer that it keeps here."""
    return bool(figures["parts"]) and (figures["shortcuts"].get(shortcut, {}).get("low") or 0) > _NOISE


def _result(ranking: Figures) -> str:
    """Useless takes evidence: the interval must reach chance, and rule out a ranking that is of any use."""
    if ranking["count"] < MIN_PROBLEMS:
        return "unjudged"
    return "useful" if ranking["low"] > _CHANCE else "useless" if ranking["high"] < _USEFUL else "unclear"


def _evidence(figures: Figures, config: Config) -> Iterator[str]:
    ranking, best = figures["ranking"], figures["best_of_n"]
    if best is None:
        yield "There is no validation problem that the verifier can judge."
    elif ranking["count"] < MIN_PROBLEMS:
        yield (
            f"Of {best['count']} validation problems, {ranking['count']} have both right and wrong responses, and it "
            f"takes {MIN_PROBLEMS}. {best['one_sample']:.0%} of the responses are right."
        )
    else:
        yield (
            f"On {ranking['count']} validation problems with right and wrong responses, its ROC-AUC within a problem "
            f"is {_roc_auc(ranking)}, where chance is 0.5. Best-of-{best['n']} by it gets {best['accuracy']:.0%} of "
            f"{best['count']} problems right, the vote {best['vote']:.0%}, and one sample {best['one_sample']:.0%}."
        )
        if config.reward.checker_weight:
            yield "These figures include the verifier, which knows the answers."
            yield from (_alone(part, figures) for part in figures["parts"] if part in _NAMES)
    if figures["shortcuts"] and not any(pays(figures, shortcut) for shortcut in _SHORTCUTS):
        yield "No bare, cut or padded answer clearly earns more."
    if search := figures.get("search"):
        found = "" if search["invalid"] is None else f", and {search['invalid']:.0%} of the solutions found are invalid"
        yield f"Of {search['count']} searches that the PRM steers, {search['died']:.0%} die{found}."


def _warnings(figures: Figures, config: Config, goes_on: bool) -> Iterator[str]:
    if goes_on and figures["parts"] and figures["best_of_n"]["low"] <= 0:
        yield "Best-of-N by this reward does not clearly beat the vote, so PPO may gain little from it."
    for part, ranking in figures["parts"].items():
        if goes_on and part in _NAMES and _result(ranking) == "useless":
            yield _part_remedy(part, figures, config)
    for failure, warning in _SEARCH_FAILURES.items():
        if (figures.get("search", {}).get(failure) or 0) > _MOST:
            yield f"{warning} Or set ppo.tree.attempts to 0, so that the PRM rejects no step."
    for shortcut, (name, remedy) in _SHORTCUTS.items():
        if pays(figures, shortcut):
            more = figures["shortcuts"][shortcut]["difference"]
            yield f"{name} earns {more:.2g} more than the response that it was made from. {remedy}."


def _remedy(figures: Figures, config: Config) -> str:
    if figures["best_of_n"] is None:
        return "Give the run validation problems with gold answers, or a data.verifier of your own."
    if _result(figures["ranking"]) != "useless":
        return "To judge it on more problems, raise ppo.probe_limit and data.validation_limit."
    parts = {part: ranking for part, ranking in figures["parts"].items() if part in _NAMES}
    if weak := [part for part, ranking in parts.items() if _result(ranking) != "useful"]:
        return _part_remedy(min(weak, key=lambda part: parts[part]["roc_auc"]), figures, config)
    return "Raise the reward's weights, or lower its penalties, such as reward.length_penalty."


def _part_remedy(part: str, figures: Figures, config: Config) -> str:
    ranking, scores = figures["parts"][part], figures["parts"].get("step_scores")
    found = _alone(part, figures)
    if part.endswith("function"):
        return f"{found} Check that it pays more for right responses."
    if part == "prm" and _result(scores) == "useful":
        return f"{found} Its scores have {_roc_auc(scores)}, so change reward.shaping or reward.clip_threshold."
    if ranking["high"] < _CHANCE:
        remedy = "It prefers wrong responses, so check that its labels give 1 to what is right"
    elif getattr(config, part).trained:
        remedy = f"Name a {part}.trained that knows these problems, or remove that key to train one"
    else:
        remedy = f"Train it for longer ({part}.max_steps) or on more solutions (generate.num_problems)"
    verifier = "" if config.reward.checker_weight else " and reward.checker_weight 1"
    return f"{found} {remedy}. Or do without it, with reward.{part}_weight 0{verifier}."


def _alone(part: str, figures: Figures) -> str:
    return f"{_NAMES[part]} alone has a ROC-AUC of {_roc_auc(figures['parts'][part])}."


def _roc_auc(ranking: Figures) -> str:
    return "{roc_auc:.2f} (95% interval {low:.2f} to {high:.2f})".format_map(ranking)
