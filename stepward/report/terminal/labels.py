"""What `label` found."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.table import Table

from stepward.utils.terminal import figure, figures, percent, table

_PARTS = {"made_kinds": "synthetic negatives", "left_out": "rows left out", "teacher": "teacher"}
_MEASURES = {"steps": "steps", "first_error": "first error", "located": "... if there is one", "outcome": "answers"}


def show(results: Mapping[str, Any]) -> Iterator[str | Table]:
    if "label" not in results:
        return
    result = results["label"]
    yield figures("label", _plain(result))
    for key, title in _PARTS.items():
        if any(result.get(key, {}).values()):
            yield figures(f"  {title}", _plain(result[key]))
    yield from (f"Warning: {warning}" for warning in result.get("warnings", ()))
    for other, measures in result.get("agreement", {}).items():
        rows = [
            [
                title,
                percent(agreement["rate"]),
                percent(agreement["chance"]),
                figure(agreement["kappa"]),
                str(agreement["count"]),
            ]
            for key, title in _MEASURES.items()
            if (agreement := measures[key])["count"]
        ]
        title = f"Agreement of {other}" if " and " in other else f"Agreement with the {other} labels"
        yield (
            table(title, ["on", "rate", "by chance", "kappa", "count"], rows)
            if rows
            else f"{title}: nothing to compare"
        )
        if measures.get("roc_auc") is not None:
            yield f"ROC-AUC of the step labels: {figure(measures['roc_auc'])}"


def _plain(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if not isinstance(value, Mapping | list)}
