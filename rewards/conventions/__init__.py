"""The ways in which reward models read a solution: our own, and those of published PRMs."""

from rewards.conventions.native import Convention, Encoded, Solutions
from rewards.conventions.published import TRL, MathShepherd, Qwen, RLHFlow, Skywork

CONVENTIONS: dict[str, type[Convention]] = {
    "stepward": Convention,
    "qwen": Qwen,
    "skywork": Skywork,
    "math_shepherd": MathShepherd,
    "rlhflow": RLHFlow,
    "trl": TRL,
}

__all__ = ["CONVENTIONS", "Convention", "Encoded", "Solutions"]
