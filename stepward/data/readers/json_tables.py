"""Finds the rows in a JSON file that is one object: a list under a key, or a table as pandas and `datasets` save it."""

from typing import Any

from stepward.data.readers.columns import ID, USUAL, normalize_name

_ROW_LISTS = ("data", "rows", "records", "examples", "problems", "questions", "items")
_ROW_FIELDS = USUAL - set(map(normalize_name, ID))


def rows_within(whole: dict[str, Any]) -> list[dict[str, Any]] | None:
    """None if the object is itself a row."""
    values = list(whole.values())
    usual = [value for name, value in whole.items() if normalize_name(name) in _ROW_FIELDS]
    for name in () if usual else _ROW_LISTS:  # as in BIG-Bench Hard, and pandas' orient="table"
        if _all(dict, whole.get(name)):
            return list(whole[name])
    if _all(str, names := whole.get("columns", [])) and _all(list, whole.get("data")):  # orient="split"
        whole_rows = all(len(cells) == len(names) for cells in whole["data"])
        return [dict(zip(names, cells, strict=True)) for cells in whole["data"]] if whole_rows else None
    are_columns = _all(list, values) and len(set(map(len, values))) == 1 and (usual or values[1:])
    if are_columns and not any(_all(dict, value) for value in values):
        return [dict(zip(whole, cells, strict=True)) for cells in zip(*values, strict=True)]  # Dataset.to_dict()
    if not _all(dict, values) or any(value.keys() != values[0].keys() for value in values):
        return None
    if usual[1:] or all(map(str.isdigit, values[0])):  # pandas' default, an object for each column
        return [{name: column[key] for name, column in whole.items()} for key in values[0]]
    return None if usual else values  # orient="index"


def _all(kind: type, items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, kind) for item in items)
