"""Plots as parts of a page: several SVGs in one document, in the page's own colours."""

import re
from collections.abc import Mapping, Sequence
from xml.etree import ElementTree

from markupsafe import Markup

from stepward.report.plots import COLOURS, FAINT, GRID, INK, Panel, draw_apart

WIDE, SMALL = (4.2, 2.9), (3.8, 2.4)  # inches, for two and for three in a row

_VARIABLES = {INK: "var(--soft)", FAINT: "var(--faint)", GRID: "var(--rule)", "#ffffff": "none"} | {
    colour: f"var(--line-{number})" for number, colour in enumerate(COLOURS)
}
_LINK = "{http://www.w3.org/1999/xlink}href"


def charts(
    name: str, panels: Mapping[str, Panel], size: tuple[float, float] = WIDE, order: Sequence[str] = ()
) -> dict[str, Markup]:
    """By its title, an inline SVG for each panel that has a line. `name` must be unique in the page."""
    shown = {title: panel for title, panel in panels.items() if panel.lines}
    drawn = zip(shown, draw_apart(list(shown.values()), *size, order), strict=True)
    return {title: _inline(svg, f"{name}-{number}-", f"Plot: {title}") for number, (title, svg) in enumerate(drawn)}


def _inline(svg: str, prefix: str, description: str) -> Markup:
    """matplotlib gives all figures the same ids, and a style sheet that would apply to the whole page."""
    root = ElementTree.fromstring(svg)
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        element[:] = [child for child in element if not child.tag.endswith(("}metadata", "}style"))]
        attributes = element.attrib
        if element.tag == "g":
            attributes.pop("id", None)
        if "id" in attributes:
            attributes["id"] = prefix + attributes["id"]
        if _LINK in attributes:
            attributes["href"] = attributes.pop(_LINK).replace("#", f"#{prefix}")
        if "clip-path" in attributes:
            attributes["clip-path"] = attributes["clip-path"].replace("#", f"#{prefix}")
        if "d" in attributes:
            attributes["d"] = " ".join(re.sub(r"(\.\d\d)\d+", r"\1", attributes["d"]).split())
        if "style" in attributes:
            style = re.sub(r"font-family: [^;]*;? ?", "", attributes["style"])
            attributes["style"] = re.sub(r"#[0-9a-f]{6}", lambda found: _VARIABLES.get(found[0], found[0]), style)
    root.attrib = {"viewBox": root.attrib["viewBox"], "role": "img", "aria-label": description}
    return Markup(ElementTree.tostring(root, encoding="unicode"))
