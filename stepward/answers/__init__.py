"""The answer checker."""

import re

__all__ = ["extract_answer", "last_boxed", "same_answer"]


def last_boxed(text: str) -> str | None:
    """The content of the last box."""
    _, found, rest = text.rpartition("\\boxed")
    depth = 0
    for i, char in enumerate(rest if found else ""):
        depth += (char == "{") - (char == "}")
        if not depth and not char.isspace():
            return rest[: i + 1].strip().removeprefix("{").removesuffix("}").strip() or None
    return None


def extract_answer(text: str) -> str | None:
    """The final answer that a response states."""
    found = re.findall(r"(?im)(?:answer:|####|^A:|answer is:?) *(.+)", text)
    return found[-1].strip(" .*") if found else last_boxed(text)


def same_answer(answer: str | None, gold: str) -> bool:
    """Whether an extracted answer equals the gold one."""
    try:
        return answer is not None and float(answer.replace(",", "")) == float(gold.replace(",", ""))
    except ValueError:
        return answer == gold
