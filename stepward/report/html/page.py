"""The page's sections and their parts. A part is a template, and a function that finds what it shows, or None."""

import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from jinja2 import ChainableUndefined, Environment, PackageLoader
from markupsafe import Markup

from stepward.report import words
from stepward.report.html import credit, outcome, ppo, progress, reward_models, selection, solutions, sweep, trees
from stepward.report.html.folder import Folder, Row
from stepward.report.html.typeset import typeset

logger = logging.getLogger(__name__)

Find = Callable[[Folder], Row | None]


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    stages: tuple[str, ...]  # those whose results it shows
    parts: tuple[tuple[str, Find], ...]


_SECTIONS = (
    Section(
        "sweep",
        "Sweep",
        (),
        (
            ("sweep_table", sweep.main_table),
            ("sweep_maps", sweep.heat_maps),
            ("sweep_curves", sweep.curves),
            ("sweep_others", sweep.other_tables),
        ),
    ),
    Section("solutions", "Solutions", ("generate", "label", "select"), (("solutions", solutions.solutions),)),
    Section(
        "models",
        "Reward models",
        ("train-prm", "train-orm", "evaluate"),
        (
            ("model_metrics", reward_models.metrics),
            ("model_curves", reward_models.curves),
            ("model_files", reward_models.on_other_files),
        ),
    ),
    Section(
        "selection",
        "Test-time strategies",
        ("select", "select-ppo"),
        (
            ("selection", partial(selection.comparison, key="selection")),
            ("trees", trees.trees),
            ("selection", partial(selection.comparison, key="selection_ppo")),
        ),
    ),
    Section(
        "ppo",
        "PPO",
        ("ppo",),
        (
            ("ppo_result", ppo.result),
            ("ppo_alarms", ppo.raised),
            ("ppo_curves", ppo.curves),
            ("ppo_examples", ppo.examples),
            ("ppo_credit", credit.credit),
            ("trees", trees.training_tree),
        ),
    ),
    Section("run", "This run", (), (("record", progress.record),)),
)
_FILTERS = (
    *(words.count, words.counted, words.direction, words.duration, words.listed, words.number),
    *(words.percent, words.points, words.sentence, words.spaced, words.strategy, typeset),
)
# Control codes, marks that reverse the text around them, and halves of a surrogate pair, which UTF-8 cannot hold.
_UNSEEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(folder: Folder) -> str:
    templates = environment()
    bodies = {
        section: Markup().join(_part(templates, *part, folder) for part in section.parts) for section in _SECTIONS
    }
    page = templates.get_template("page.html").render(
        name=folder.path.resolve().name,
        outcome=_part(templates, "outcome", outcome.outcome, folder),
        progress=_part(templates, "progress", progress.progress, folder),
        sections={section: body for section, body in bodies.items() if body},
        outdated=folder.summary.get("outdated") or [],
        damage=folder.damage,
    )
    return visible(page)


def visible(page: str) -> str:
    """The page, with the characters that a reader could not see written as escapes."""
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), page)


def _part(templates: Environment, name: str, find: Find, folder: Folder) -> Markup:
    try:
        found = find(folder)
        return Markup() if found is None else Markup(templates.get_template(f"{name}.html").render(found))
    except Exception as error:  # an edited or foreign file must not cost the reader the other parts
        fault = f"{type(error).__name__}: {error}"[:300]
        logger.warning("report: the part %s is left out: %r", name, fault)
        return Markup(templates.get_template("fault.html").render(part=name, fault=fault))


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("stepward.report.html"),
        autoescape=True,
        undefined=ChainableUndefined,
        lstrip_blocks=True,
    )
    templates.filters |= {function.__name__: function for function in _FILTERS}
    templates.tests["figure"] = words.is_number
    return templates
