"""Ways of picking an answer among sampled solutions, and their comparison."""

from selection.strategies import Candidate, pick

__all__ = ["Candidate", "pick"]
