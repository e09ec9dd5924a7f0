"""The reward models' table, curves and probe."""

from collections.abc import Sequence

from stepward.report.html.charts import SMALL, charts
from stepward.report.html.folder import Folder, Row
from stepward.report.plots import Line, Panel

_MOST_POINTS = 300


def metrics(folder: Folder) -> Row | None:
    models = _models(folder)
    made = {kind: row for model in models.values() for kind, row in (model.get("made") or {}).items()}
    return {"models": models, "made": [kind for kind, row in made.items() if isinstance(row, dict)]} if models else None


def on_other_files(folder: Folder) -> Row | None:
    files: dict[str, Row] = {}
    for name, model in _models(folder).items():
        for path, figures in (model.get("files") or {}).items():
            files.setdefault(path, {})[name] = figures
    return {"files": files} if files else None


def curves(folder: Folder) -> Row | None:
    evaluation = folder.json("evaluation.json", dict)
    distances = (folder.summary.get("prm") or {}).get("by_distance")
    by_distance = (
        [Line("PRM", [row["distance"] for row in distances], [row["score"] for row in distances])] if distances else []
    )
    panels = {
        "ROC": Panel(_lines(evaluation, "roc", "fpr", "tpr"), "wrong ones passed", "right ones passed", diagonal=True),
        "Calibration": Panel(
            _lines(evaluation, "calibration", "score", "right"), "score", "share right", diagonal=True
        ),
        "Around the first error": Panel(by_distance, "steps after the first error", "mean score", unit=True, marks=[0]),
    }
    drawn = charts("models", panels, SMALL)
    return {"charts": drawn} if drawn else None


def _models(folder: Folder) -> dict[str, Row]:
    return {kind.upper(): folder.summary[kind] for kind in ("prm", "orm") if folder.summary.get(kind)}


def _lines(evaluation: Row, curve: str, x: str, y: str) -> list[Line]:
    found = {kind: (evaluation.get(kind) or {}).get(curve) for kind in ("prm", "orm")}
    return [
        Line(kind.upper(), _subsampled(curve[x]), _subsampled(curve[y]))
        for kind, curve in found.items()
        if curve and curve.get(x)
    ]


def _subsampled(values: Sequence[float]) -> list[float]:
    return [*values[: -1 : len(values) // _MOST_POINTS + 1], values[-1]]
