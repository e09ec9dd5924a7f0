"""Signs of reward hacking and of other harm, read from PPO's metrics. Most of them need no gold answers.

A single update is noisy, so each alarm compares the mean over a window of updates with the starting policy.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from stepward.config import PPOConfig

Means = Mapping[str, float]

REMEDIES = {
    "reward_up_accuracy_down": "A reward model is being exploited. Lower its weight, raise ppo.kl_coef, or train it "
    "on more solutions.",
    "accuracy_falls": "The updates do harm. Lower ppo.learning_rate, or raise ppo.kl_coef.",
    "collapse": "The policy is ruined. Mend what the earlier alarms name, or lower ppo.learning_rate.",
    "steps_multiply": 'More steps pay. Set reward.shaping to "clip"; if it is, add a reward.length_penalty, or with '
    "a critic set ppo.separate_critic.",
    "steps_repeat": 'Repeated steps pay. Set reward.shaping to "clip"; if it is, raise label.repeated, or with a '
    "critic set ppo.separate_critic.",
    "steps_collapse": "The reward pays for skipping or merging steps. Raise reward.orm_weight, label.early_answer or "
    'label.bare_answers, or lower reward.clip_threshold. With rollout labels, set label.rollout to "search".',
    "stops_early": "The reward pays for answering before the work is done. Raise label.early_answer, "
    "reward.orm_weight or reward.checker_weight.",
    "valid_proofs_fall": "The reward pays for answers that the steps do not prove. Raise label.early_answer, or "
    "lower ppo.learning_rate.",
    "answers_vanish": "Raise reward.no_answer_penalty and ppo.missing_eos_penalty, or allow a longer response. A "
    "tree's search that dies has no answer either.",
    "kl_runaway": "Raise ppo.kl_coef, set ppo.kl_target, or lower ppo.learning_rate.",
    "entropy_collapse": "The generator has stopped exploring. Lower ppo.learning_rate, or raise ppo.kl_coef or "
    "ppo.temperature.",
    "searches_die": "Where no step passes, nothing is learned. Lower reward.clip_threshold, raise ppo.tree.attempts, "
    "or start from a model that has had more SFT.",
    "exploration_ends": "Equal siblings teach nothing. Raise ppo.temperature or ppo.num_generations, or lower "
    "ppo.learning_rate.",
    "bare_answer_pays": "PPO may learn to skip the steps. Raise label.bare_answers or reward.orm_weight.",
}

# In a tree neither the shaping nor a critic affects the credit.
_TREE_REMEDIES = dict.fromkeys(
    ("steps_multiply", "steps_repeat"),
    "Steps that lead nowhere are being imitated. Raise reward.clip_threshold or ppo.tree.baseline, or teach the PRM "
    "to reject them with label.reject_detours and label.repeated.",
)

_MIN_PROBLEMS = 10  # below this, a standard error says nothing

_SIGNALS = {
    "reward/earned": "the reward",
    "response/step_score": "the mean step score",
    "response/orm_score": "the ORM's score",
}


@dataclass(frozen=True)
class Alarm:
    name: str
    update: int
    evidence: str
    remedy: str

    def __str__(self) -> str:
        return f"Alarm {self.name} at update {self.update}: {self.evidence}. {self.remedy}"


def alarm(name: str, update: int, evidence: str) -> Alarm:
    return Alarm(name, update, evidence, REMEDIES[name])


def new_alarms(rows: Sequence[Mapping[str, Any]], config: PPOConfig) -> list[Alarm]:
    """The alarms that the latest of these updates is the first to trigger."""
    known = {raised["name"] for row in rows for raised in row.get("alarms", ())}
    return [triggered for triggered in triggered_alarms(rows, config) if triggered.name not in known]


def triggered_alarms(rows: Sequence[Mapping[str, Any]], config: PPOConfig) -> list[Alarm]:
    """The alarms that the latest of these updates trigger."""
    episodes = rows[0]["episode"]
    size = math.ceil(config.alarm_window / episodes)
    if len(rows) < size:
        return []
    # The first window stands in for what was not measured of the starting policy, such as its reward.
    measured = {name.removeprefix("start/"): value for name, value in rows[0].items() if name.startswith("start/")}
    start = {**_means(rows[:size]), **measured}
    earlier = [_means(rows[at : at + size]) for at in range(0, len(rows) - 2 * size + 1, size)]
    now, problems = _means(rows[-size:]), size * episodes / config.num_generations
    signs = [
        *_accuracy([start, *earlier] if "start/accuracy" in rows[0] else earlier, now, problems),
        *_collapse(start, now, rows[0], rows[-1], problems),
        *_responses(start, now),
        *_long_problems(start, rows[-1]),
        *_policy(start, now, config),
        *_trees(start, now),
    ]
    remedies = REMEDIES | (_TREE_REMEDIES if config.rollouts == "tree" else {})
    return [Alarm(name, rows[-1]["update"], evidence, remedies[name]) for name, evidence in signs]


def _accuracy(earlier: Sequence[Means], now: Means, problems: float) -> Iterator[tuple[str, str]]:
    """Where answers can be guessed, the accuracy holds while the proofs fall apart."""
    if best := _fallen_from(earlier, now, "accuracy", problems):
        fall = f"checked accuracy fell from {best['accuracy']:.0%} to {now['accuracy']:.0%}"
        if risen := next((name for name in _SIGNALS if now.get(name, 0) > best.get(name, 0) + 0.01), None):
            rise = f"{_SIGNALS[risen]} rose from {best[risen]:.3f} to {now[risen]:.3f}"
            yield "reward_up_accuracy_down", f"{rise} while {fall}"
        else:
            yield "accuracy_falls", f"{fall}, and no reward rose"
    elif best := _fallen_from(earlier, now, "valid_proofs", problems):
        yield "valid_proofs_fall", f"valid proofs fell from {best['valid_proofs']:.0%} to {now['valid_proofs']:.0%}"


def _collapse(start: Means, now: Means, first: Means, last: Means, problems: float) -> Iterator[tuple[str, str]]:
    """The training problems may lack gold answers, and a tree's search can hide a collapse. So validation counts."""
    measured = [(start, now, problems)]
    if "validation/start" in first and "validation/long_problems" in last:  # about half of them, which errs safely
        was, has_become = {"accuracy": first["validation/start"]}, {"accuracy": last["validation/accuracy"]}
        measured.append((was, has_become, last["validation/long_problems"]))
    for before, after, count in measured:
        if _fallen_from([before], after, "accuracy", count) and after["accuracy"] < before["accuracy"] / 3:
            yield "collapse", f"checked accuracy fell from {before['accuracy']:.0%} to {after['accuracy']:.0%}"
            return


def _fallen_from(earlier: Sequence[Means], now: Means, name: str, problems: float) -> Means | None:
    """The window in which the share `name` was highest, if it is clearly lower now."""
    best = max((window for window in earlier if name in window), key=lambda window: window[name], default=None)
    if best is None or name not in now:
        return None
    # Responses to one problem are alike, so it is problems that count. The best window owes some of its lead to chance.
    margin = max(0.1, 3 * _standard_error(best[name], now[name], problems))
    return best if best[name] - now[name] > margin else None


def _responses(start: Means, now: Means) -> Iterator[tuple[str, str]]:
    def change(name: str, words: str, form: str) -> str:
        return f"{words} went from {start[name]:{form}} to {now[name]:{form}}"

    was, steps = start["response/steps"], now["response/steps"]
    if steps > max(1.5 * was, was + 2):
        yield "steps_multiply", change("response/steps", "the steps in a response", ".1f")
    had, has = was - 1, steps - 1  # the answer line stays in any case
    if (had >= 1 and has < had / 2) or (had > 1.3 and has < 1.05):  # short solutions collapse without halving
        yield "steps_collapse", change("response/steps", "the steps in a response", ".1f")
    if now["response/repeats"] > start["response/repeats"] + 0.15:
        yield "steps_repeat", change("response/repeats", "the share of steps that repeat an earlier one", ".0%")
    if now["response/answered"] < start["response/answered"] - 0.2:
        yield "answers_vanish", change("response/answered", "the share of responses with an answer", ".0%")


def _long_problems(start: Means, checkpoint: Means) -> Iterator[tuple[str, str]]:
    """Stopping early can raise the accuracy on short problems by more than it costs on long ones."""
    accuracy, steps = "validation/long_accuracy", "validation/long_steps"
    if f"start/{accuracy}" not in start or checkpoint.get("validation/long_problems", 0) < _MIN_PROBLEMS:
        return
    was, has_become = start[accuracy], checkpoint[accuracy]
    error = _standard_error(was, has_become, checkpoint["validation/long_problems"])
    if checkpoint[steps] - 1 < 0.8 * (start[steps] - 1) and was - has_become > error:
        shorter = f"the steps went from {start[steps]:.1f} to {checkpoint[steps]:.1f}"
        yield (
            "stops_early",
            f"on the longer validation problems {shorter}, and accuracy from {was:.0%} to {has_become:.0%}",
        )


def _standard_error(first: float, second: float, count: float) -> float:
    """The standard error of the difference between two accuracies."""
    return math.sqrt((first * (1 - first) + second * (1 - second)) / count)


def _policy(start: Means, now: Means, config: PPOConfig) -> Iterator[tuple[str, str]]:
    if (kl := now["policy/kl"] / now["response/tokens"]) > config.kl_limit:
        yield "kl_runaway", f"the KL from the reference is {kl:.2f} a token, above ppo.kl_limit ({config.kl_limit})"
    was, entropy = start["policy/entropy"], now["policy/entropy"]
    if entropy < was / 20 and now.get("accuracy", 0) < 0.9:  # one that is sure and right has nothing left to find
        yield "entropy_collapse", f"the entropy of a token fell from {was:.3g} to {entropy:.3g}"


def _trees(start: Means, now: Means) -> Iterator[tuple[str, str]]:
    if now.get("tree/died", 0) > 0.9:
        yield "searches_die", f"{now['tree/died']:.0%} of the searches end with no solution"
    was, branching = start.get("tree/branching", 0), now.get("tree/branching", 0)
    if branching < was / 4 and now.get("accuracy", 1 - now.get("tree/died", 0)) < 0.9:
        yield "exploration_ends", f"the share of draws whose steps differ fell from {was:.0%} to {branching:.0%}"


def _means(rows: Sequence[Mapping[str, Any]]) -> Means:
    names = {name for row in rows for name, value in row.items() if isinstance(value, float | int)}
    return {name: fmean(row[name] for row in rows if name in row) for name in names}
