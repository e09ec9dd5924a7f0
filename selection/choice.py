"""Choosing a strategy on the validation problems, so that its lead on the test problems is an honest one.

The best of many rows on the test problems would owe part of its lead to luck.
"""

from dataclasses import replace
from typing import Any

from selection.comparison import Comparison, Result
from stepward.config.selection import SelectConfig
from stepward.utils.stats import accuracy_interval, paired_difference


def validation_round(config: SelectConfig) -> SelectConfig:
    """The settings that answer the validation problems, by only those strategies that need them."""
    strategies = ["majority", *config.readers("prm")] if config.choose_on_validation else ["calibrated"]
    return replace(config, split="validation", strategies=strategies)


def choose(validation: Comparison, test: Comparison, config: SelectConfig) -> dict[str, Any] | None:
    """Of the results that use the PRM, the one that leads a vote of equal tokens by most. A tie goes to the cheaper.

    None if each costs more than the largest vote.
    """
    leads = [
        (lead, result)
        for result in validation.results
        if _uses_prm(result, config) and (lead := _over_majority(result, validation))
    ]
    if not leads:
        return None
    leads.sort(key=lambda pair: (-pair[0]["difference"], pair[1].tokens))
    _, best = leads[0]
    tested = next(result for result in test.results if result.name == best.name)
    return {
        "strategy": best.strategy,
        "aggregate": best.variant.get("aggregate", config.aggregate),
        **best.variant,
        "n": best.n,
        "candidates": len(leads),
        "ranking": [result.name | lead for lead, result in leads],
        "validation": _figures(best, validation),
        "test": _figures(tested, test),
    }


def _uses_prm(result: Result, config: SelectConfig) -> bool:
    if result.strategy == "weighted":
        return result.variant.get("weighted_by", config.weighted_by) == "prm"
    return result.strategy in config.readers("prm")


def _figures(result: Result, comparison: Comparison) -> dict[str, Any]:
    lead = _over_majority(result, comparison)
    return {**accuracy_interval(result.successes), "tokens": result.tokens, "over_majority": lead}


def _over_majority(result: Result, comparison: Comparison) -> dict[str, Any] | None:
    for rival in comparison.rivals(result):
        if rival.strategy == "majority":
            return {"against_n": rival.n, **paired_difference(result.successes, rival.successes)}
    return None
