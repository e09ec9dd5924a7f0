"""What PPO did."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from stepward.utils.terminal import accuracy_cells, percent, table


def show(results: Mapping[str, Any]) -> Iterator[str | Table]:
    if not (ppo := results.get("ppo")):
        return
    columns = ["", "sampled", "95% interval", "greedy", "false positives", "problems"]
    rows = [
        [
            name,
            *accuracy_cells(policy),
            percent(policy["greedy"]["accuracy"]),
            percent(policy.get("lucky")),
            str(policy["count"]),
        ]
        for name, policy in ((name, ppo[name]) for name in ("before", "after", "last"))
    ]
    if "valid_proofs" in ppo["after"]:
        columns[3:5] = ["valid\nproofs", "greedy", "false\npositives"]  # so that the table fits 80 characters
        for row in rows:
            row.insert(3, percent(ppo[row[0]].get("valid_proofs")))
    yield table(f"PPO, {ppo['episodes']} episodes: checked accuracy", columns, rows)
    if (gain := ppo.get("gain", {})).get("difference") is not None:
        points, low, high = (100 * gain[name] for name in ("difference", "low", "high"))
        yield f"After minus before: {points:+.1f} points (paired 95% interval {low:+.1f} to {high:+.1f})."
    if len(lengths := ppo.get("by_steps", ())) > 1:
        names = ("before", "after", "last")
        rows = [[str(row["steps"]), *(percent(row[name]) for name in names), str(row["count"])] for row in lengths]
        yield table("Accuracy by the steps that a problem needs", ["steps", *names, "problems"], rows)
    for source, test in ppo.get("more_tests", {}).items():
        was, now = (percent(test[name]["accuracy"]) for name in ("before", "after"))
        yield f"On {source}: {was} before and {now} after, of {test['after']['count']} problems."
        if "valid_proofs" in test["after"]:
            was, now = (percent(test[name]["valid_proofs"]) for name in ("before", "after"))
            yield f"Valid proofs there: {was} before and {now} after."
    for alarm in ppo.get("alarm_details", ()):
        yield "Alarm {name} at update {update}: {evidence}. {remedy}".format_map(alarm)
    if ppo.get("stopped_early"):
        yield "An alarm ended the run early. ppo.stop_on names the alarms that do."
