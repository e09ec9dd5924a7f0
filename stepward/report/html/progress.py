"""How far the run has come, and the settings that made it."""

import json
from dataclasses import asdict

from stepward.config import Config
from stepward.config.loading import flatten, with_settings
from stepward.report.html.cards import cut
from stepward.report.html.folder import Folder, Row
from stepward.stages import stages
from stepward.utils.privacy import without_private


def progress(folder: Folder) -> Row:
    return {"facts": _facts(folder), "unfinished": _unfinished(folder)}


def _unfinished(folder: Folder) -> list[str]:
    """The stages of the run's config that have no result. To parse and check it would take a fifth of the time."""
    known = flatten(asdict(Config())).keys() & folder.settings.keys()
    planned = stages(with_settings(Config(), {key: folder.settings[key] for key in known})) if known else {}
    return [name for name in planned if name not in (folder.summary.get("seconds") or {})]


def _facts(folder: Folder) -> dict[str, str]:
    settings, ppo = folder.settings, folder.summary.get("ppo") or {}
    sources = filter(None, [settings.get("data.train"), *(settings.get("data.more_train") or [])])
    found = {
        "Generator": (settings.get("model.model_name_or_path") or "trained from nothing") if settings else None,
        "Problems": ", ".join(map(str, sources)) or None,
        "Verifier": None if (verifier := settings.get("data.verifier")) == "math" else verifier,
        "Labels": settings.get("label.labeller"),
        "Seed": settings.get("seed"),
        "PPO's seed": settings.get("ppo.seed"),
        "PPO's processes": ppo.get("world_size"),
        "ZeRO stage": ppo.get("zero_stage") or None,  # stage 0 shards nothing
    }
    return {name: cut(value, 100) for name, value in found.items() if value is not None}


def record(folder: Folder) -> Row | None:
    settings = {
        key: cut(value if isinstance(value, str) and value.isprintable() else json.dumps(value, default=str), 300)
        for key, value in without_private(folder.settings).items()
        if value is not None
    }
    summary = folder.summary
    if not settings and not summary.get("seconds"):
        return None
    return {"seconds": summary.get("seconds") or {}, "outdated": summary.get("outdated") or [], "settings": settings}
