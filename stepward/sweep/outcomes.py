"""From the runs of a cell, and those of its baseline, to its row in sweep.json."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np

from stepward.report.sweep.rows import Row, lookup
from stepward.sweep.intervals import Interval, accuracy_over_seeds, paired_over_seeds, unpaired_over_seeds
from stepward.sweep.run_result import MEASURES, RunResult
from stepward.utils.metric_names import VALIDATION_ACCURACY
from stepward.utils.stats import mean_interval, mean_or_none

POLICIES = ("before", "after", "last")
BySeed = Mapping[int, RunResult]

_MOST_RANGES = 6  # of steps that a problem needs


def figures(by_seed: BySeed, baseline: BySeed | None = None) -> dict[str, Any]:
    """Means over the seeds of a cell. What no seed measured is None."""
    runs = list(by_seed.values())
    results = [run.summary["ppo"] for run in runs]
    sources = results[0].get("more_tests", {}) if runs else {}
    return {
        "seeds": list(by_seed),
        **_on_test(by_seed, baseline or {}, None),
        "more_tests": {source: _on_test(by_seed, baseline or {}, source) for source in sources},
        "validation": mean_or_none(run.validation for run in runs),
        "validations": [run.validation for run in runs],
        "validation_accuracy": mean_or_none(run.validation_accuracy for run in runs),
        "roc_auc": {
            kind: mean_or_none(lookup(run.summary, f"{kind}.roc_auc") for run in runs) for kind in ("prm", "orm")
        },
        "verdicts": dict(Counter(run.summary["verdict"]["result"] for run in runs if "verdict" in run.summary)),
        "reward_roc_auc": mean_or_none(lookup(run.summary, "verdict.ranking.roc_auc") for run in runs),
        "alarms": dict(Counter(name for result in results for name in dict.fromkeys(result["alarms"]))),
        "alarmed": sum(bool(result["alarms"]) for result in results),
        "episodes": mean_or_none(result["episodes"] for result in results),
        "seconds": mean_or_none(run.seconds for run in runs),
        "tokens": mean_or_none(run.tokens for run in runs),
        "curve": _curve([run for run in runs if run.curve]),
    }


def difference(
    by_seed: BySeed, others: BySeed, measure: str = "after", against: str | None = None, source: str | None = None
) -> Interval | None:
    """A measure of the runs minus that of the others, or minus their measure `against`, in the seeds that both have."""
    seeds = [seed for seed in by_seed if seed in others]
    sides = [([by_seed[seed] for seed in seeds], measure), ([others[seed] for seed in seeds], against or measure)]
    if not seeds or not all(source in (None, *runs[0].summary["ppo"].get("more_tests", ())) for runs, _ in sides):
        return None
    first, second = ([lookup(run.test(source), MEASURES[name]) for run in runs] for runs, name in sides)
    if None in first + second:
        return None
    kept = [(run.verdicts.get(source), name) for runs, name in sides for run in runs]
    usable = [(found.problems, found.by_measure[name]) for found, name in kept if found and name in found.by_measure]
    if len(usable) == len(kept) and len({problems for problems, _ in usable}) == 1:
        return paired_over_seeds(*np.split(np.stack([verdicts for _, verdicts in usable]), 2))
    count, other_count = (runs[0].test(source)["after"]["count"] for runs, _ in sides)
    return unpaired_over_seeds(first, second, (count, other_count))


def _on_test(by_seed: BySeed, baseline: BySeed, source: str | None) -> dict[str, Any]:
    results, proofs = [run.test(source) for run in by_seed.values()], "valid_proofs.after"
    compared = {"difference": "after", "last_difference": "last", "greedy_difference": "greedy"}
    return {
        **{key: difference(by_seed, baseline, measure, source=source) for key, measure in compared.items()},
        "proof_difference": difference(by_seed, baseline, proofs, source=source),
        **_accuracy(results, "after"),
        **{measure: _accuracy(results, measure) for measure in ("before", "last", "greedy")},
        "gain": difference(by_seed, by_seed, "after", "before", source),
        "proof_gain": difference(by_seed, by_seed, proofs, "valid_proofs.before", source),
        "problems": results[0]["after"]["count"] if results else None,
        **{
            name: {when: mean_or_none(result[when].get(name) for result in results) for when in POLICIES}
            for name in ("steps", "lucky", "valid_proofs")
        },
        "by_steps": _by_steps([result["by_steps"] for result in results if "by_steps" in result]),
    }


def _accuracy(results: Sequence[Row], measure: str) -> dict[str, Any]:
    accuracies = [lookup(result, MEASURES[measure]) for result in results]
    if not accuracies or None in accuracies:
        return dict.fromkeys(("accuracy", "low", "high")) | {"accuracies": accuracies}
    return accuracy_over_seeds(accuracies, results[0]["after"]["count"]) | {"accuracies": accuracies}


def _by_steps(seeds: Sequence[Sequence[Row]]) -> list[dict[str, Any]]:
    """Accuracy by the steps that a problem needs. Neighbouring lengths are pooled until they are not too few."""

    def count(rows: Sequence[Row]) -> int:
        return int(sum(row["count"] for row in rows))

    lengths = sorted((row for rows in seeds for row in rows if row["after"] is not None), key=itemgetter("steps"))
    too_few, ranges = count(lengths) / (_MOST_RANGES + 1), list[list[Row]]([[]])
    for _, same_length in groupby(lengths, itemgetter("steps")):
        if count(ranges[-1]) > too_few:
            ranges.append([])
        ranges[-1] += same_length
    if len(ranges) > 1 and count(ranges[-1]) <= too_few:
        ranges[-2:] = [ranges[-2] + ranges[-1]]
    return [
        {"from": rows[0]["steps"], "to": rows[-1]["steps"], "count": count(rows) // len(seeds)}
        | {when: fmean([row[when] for row in rows], [row["count"] for row in rows]) for when in POLICIES}
        for rows in filter(None, ranges)
    ]


def _curve(results: Sequence[RunResult]) -> dict[str, Any]:
    """A run that an alarm stopped keeps its last value: without it, the mean would rise where a run went wrong."""
    curves = [result.curve for result in results]
    start = max((curve[0][0] for curve in curves), default=0)
    episodes = sorted({episode for curve in curves for episode, _ in curve if episode >= start})
    runs = [[curve[bisect_right(curve, at, key=lambda p: p[0]) - 1][1] for at in episodes] for curve in curves]
    bands = [mean_interval(values) for values in zip(*runs, strict=True)]
    return {
        "metric": results[0].metric if results else VALIDATION_ACCURACY,
        "episodes": episodes,
        "accuracy": [mean for mean, _, _ in bands],
        "low": [max(0.0, low or 0) for _, low, _ in bands] if len(runs) > 1 else None,
        "high": [min(1.0, high or 0) for _, _, high in bands] if len(runs) > 1 else None,
        "runs": runs,
    }
