"""PPO's accuracy and alarms, its curves, and the same problems before and after."""

import math
from dataclasses import replace
from itertools import zip_longest
from statistics import fmean

from stepward.report.html.cards import case, column, within_budget
from stepward.report.html.charts import SMALL, charts
from stepward.report.html.folder import Folder, Row
from stepward.report.plots import Line, Panel
from stepward.report.words import is_number, spaced
from stepward.utils.metric_names import VALIDATION_ACCURACY, VALIDATION_PROOFS, start_name

MOST_POINTS = 250
_PARTS = {
    "reward/prm": "PRM",
    "reward/orm": "ORM",
    "reward/checker": "verifier",
    "reward/teacher": "teacher",
    "reward/kl": "KL",
    "reward/missing_eos": "cut off",
}
_DETAILS = {
    "Steps in a response": "response/steps",
    "Mean step score": "response/step_score",
    "KL from the starting model": "policy/kl",
    "Tokens in a response": "response/tokens",
    "Entropy of a token": "policy/entropy",
    "Variance that the critic explains": "value/explained_variance",
    "First draws that pass": "tree/first_draw_passes",
    "Searches that die": "tree/died",
    "Draws for a step": "tree/draws_per_step",
}


def result(folder: Folder) -> Row | None:
    ppo = folder.summary.get("ppo")
    return {"ppo": ppo} if ppo else None


def raised(folder: Folder) -> Row | None:
    found = alarms(folder)
    return {"alarms": found} if found else None


def alarms(folder: Folder) -> list[Row]:
    """Also those that are known by name only, and those of a training that has not ended."""
    if not (ppo := folder.summary.get("ppo")):
        return [alarm for row in folder.updates for alarm in row.get("alarms", ())]
    details = list(ppo.get("alarm_details") or [])
    described = {alarm["name"] for alarm in details}
    return details + [{"name": name} for name in ppo.get("alarms") or [] if name not in described]


def curves(folder: Folder) -> Row | None:
    if not folder.updates:
        return None
    series = _series(folder.updates)
    marks = sorted({alarm["update"] for alarm in alarms(folder) if alarm.get("update")})

    def panel(labels: dict[str, str]) -> Panel:
        lines = [averaged(label, series[key]) for key, label in labels.items() if key in series]
        return Panel(lines, "update", "", marks=marks)

    reward = reward_parts(folder.updates)
    validation = {VALIDATION_ACCURACY: "validation problems", VALIDATION_PROOFS: "valid proofs on those"}
    accuracy = panel({"accuracy": "training problems"} | validation)
    main = {"Checked accuracy": replace(accuracy, percent=True), "Reward of a response, by part": panel(reward)}
    details = {title: panel({key: ""}) for title, key in _DETAILS.items()}
    return {
        "main": charts("ppo", main),
        "details": charts("ppo-details", details, SMALL),
        "updates": len(folder.updates),
        "stride": math.ceil(len(folder.updates) / MOST_POINTS),
        "has_marks": bool(marks),
        "is_finished": "ppo" in folder.summary,
    }


def reward_parts(updates: list[Row]) -> dict[str, str]:
    """The names of those that are not always 0, by their keys."""
    keys = dict.fromkeys(key for row in updates for key, value in row.items() if key.startswith("reward/") and value)
    return {key: _PARTS.get(key, spaced(key.removeprefix("reward/"))) for key in keys if key != "reward/earned"}


def _series(updates: list[Row]) -> dict[str, list[tuple[float, float]]]:
    """Each metric's (update, value) pairs."""
    series: dict[str, list[tuple[float, float]]] = {}
    for metric in (VALIDATION_ACCURACY, VALIDATION_PROOFS):
        if is_number(start := updates[0].get(start_name(metric))):
            series[metric] = [(0, start)]
    for place, row in enumerate(updates, 1):
        for key, value in row.items():
            if is_number(value):
                series.setdefault(key, []).append((row.get("update", place), value))
    return series


def averaged(label: str, points: list[tuple[float, float]]) -> Line:
    """Means of neighbours, and not every nth point, which would miss a spike."""
    stride = math.ceil(len(points) / MOST_POINTS)
    groups = [points[at : at + stride] for at in range(0, len(points), stride)]
    return Line(
        label, [fmean(x for x, _ in group) for group in groups], [fmean(y for _, y in group) for group in groups]
    )


def examples(folder: Folder) -> Row | None:
    """Problems that PPO fixed, broke and left alone take turns, so that the first few flatter nothing."""
    by_change: dict[int, list[Row]] = {1: [], -1: [], 0: []}
    for row in folder.rows("ppo/examples.jsonl"):
        by_change[bool(row["after"].get("is_correct")) - bool(row["before"].get("is_correct"))].append(row)
    if not (rows := [row for turn in zip_longest(*by_change.values()) for row in turn if row]):
        return None
    cases = within_budget(
        case(row, (column(row[when], folder.threshold, when.title()) for when in ("before", "after"))) for row in rows
    )
    return {"cases": cases, "total": len(rows), "fixed": len(by_change[1]), "broken": len(by_change[-1])}
