"""Test-time strategies, such as self-consistency, best-of-N and search guided by a PRM, and their comparison."""

# ruff: noqa: E402
from typing import TYPE_CHECKING

from stepward.runtime.packages import import_package, imported_on_use

import_package("rewards")  # first, since a user's own rewards.py may have that name

from rewards.search.scored import ScoredSolution
from selection.strategies import Candidate, pick

__all__ = ["Answerer", "Candidate", "ScoredSolution", "pick"]

if TYPE_CHECKING:
    from selection.answerer import Answerer
else:
    __getattr__ = imported_on_use({"selection.answerer": ["Answerer"]})
