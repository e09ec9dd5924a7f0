"""The one answer checker of all stages: what a response answers, and whether that is right."""

from stepward.answers.boxes import last_boxed
from stepward.answers.comparison import same_answer
from stepward.answers.extraction import extract_answer

__all__ = ["extract_answer", "last_boxed", "same_answer"]
