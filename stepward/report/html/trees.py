"""The tree of one problem for each search that keeps one, and for PPO's tree rollouts."""

from stepward.report.html.cards import cut
from stepward.report.html.folder import Folder, Row

MOST_NODES = 150


def trees(folder: Folder) -> Row | None:
    """Of each search, the first problem whose tree branches, or else its first."""
    shown: dict[str, Row] = {}
    for row in folder.rows("selection_trees.jsonl"):
        if row["strategy"] not in shown or (_branches(row) and not _branches(shown[row["strategy"]])):
            shown[row["strategy"]] = row
    return {"trees": list(map(_nested, shown.values())), "threshold": folder.threshold} if shown else None


def training_tree(folder: Folder) -> Row | None:
    found = folder.json("ppo/tree.json", dict)
    return {"trees": [_nested(found)], "threshold": found["threshold"]} if found else None


def _branches(row: Row) -> bool:
    return not all(node["chosen"] for node in row["nodes"])


def _nested(row: Row) -> Row:
    """A large tree keeps its chosen path and its most visited steps, of which each has its parent among them."""
    nodes = row["nodes"]
    ranked = sorted(range(len(nodes)), key=lambda at: (not nodes[at]["chosen"], -nodes[at]["visits"], at))
    root: Row = {"children": []}
    path = [root]
    for at in sorted(ranked[:MOST_NODES]):
        node = nodes[at] | {"step": cut(nodes[at]["step"], 300), "children": []}
        path[node["depth"] - 1]["children"].append(node)
        path[node["depth"] :] = [node]
    texts = {key: None if row.get(key) is None else cut(row[key]) for key in ("question", "gold", "answer")}
    return (
        root
        | texts
        | {key: row.get(key) for key in ("strategy", "n", "update")}
        | {"left_out": len(ranked[MOST_NODES:])}
    )
