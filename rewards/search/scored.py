"""What a search is sent and what it finds: solutions with their scores and their cost."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

from rewards.scorers import aggregate
from stepward.config import FormatConfig
from stepward.config.values import Aggregate
from stepward.records import Solution
from stepward.steps import closed_steps

if TYPE_CHECKING:  # picking among scored solutions needs no torch
    from stepward.generation.generator import Sample, TextResponse


@dataclass(frozen=True)
class Usage:
    """Tokens that the reward models read, and a share of each batch's time. A user's own scorer counts no tokens."""

    prm_tokens: int = 0
    orm_tokens: int = 0
    sampling_seconds: float = field(default=0, compare=False)
    prm_seconds: float = field(default=0, compare=False)
    orm_seconds: float = field(default=0, compare=False)

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, part.name) + getattr(other, part.name) for part in fields(self)))

    def reward_tokens(self, kinds: tuple[str, ...]) -> int:
        """Read by those of "prm" and "orm" that are named."""
        return sum(getattr(self, f"{kind}_tokens") for kind in kinds)

    def seconds(self, kinds: tuple[str, ...]) -> float:
        """Of sampling, and of those of "prm" and "orm" that are named."""
        return self.sampling_seconds + float(sum(getattr(self, f"{kind}_seconds") for kind in kinds))


@dataclass(frozen=True)
class TreeNode:
    """A step in a search tree. A tree lists them depth first, so a step's parent is the last one that is less deep."""

    depth: int  # 1 for a first step
    step: str  # empty where the generator only ended the solution
    score: float | None  # the PRM's for this step
    visits: int  # samples of this step and of all below it
    value: float  # the mean of those samples' scores
    chosen: bool  # on the path to the solution that was returned


@dataclass(frozen=True)
class ScoredSolution:
    """A solution with its cost, and with the scores of the reward models that read it."""

    solution: Solution
    tokens: int  # generated to get it; for what a strategy returns, discarded ones too
    step_scores: tuple[float, ...] | None = None
    orm_score: float | None = None
    paused: bool = False  # a prefix, which a search may continue
    usage: Usage = field(default_factory=Usage)
    tree: tuple[TreeNode, ...] = field(default=(), repr=False)  # of the search that found it, for `mcts` and `dvts`
    response: "Sample | None" = field(default=None, repr=False)  # with its tokens, where PPO drives the search

    def with_cost_of(self, samples: Sequence["ScoredSolution"]) -> Self:
        """The same solution, charged with all that was sampled to find it."""
        usage = sum((sample.usage for sample in samples), Usage())
        return replace(self, tokens=sum(sample.tokens for sample in samples), usage=usage)

    def prm_score(self, how: Aggregate = "mean") -> float | None:
        return None if self.step_scores is None else aggregate(self.step_scores, how)

    def row(self, how: Aggregate, gold: str | None) -> dict[str, Any]:
        """As the run's files hold it."""
        scores = {"step_scores": self.step_scores, "prm_score": self.prm_score(how), "orm_score": self.orm_score}
        return asdict(self.solution) | scores | {"gold": gold, "tokens": self.tokens}


def with_closed_steps(response: "Sample | TextResponse", prompt_format: FormatConfig) -> Solution:
    """The token that closed a paused response's last step may have begun the next, which is not yet to be judged."""
    solution = response.solution
    if not response.paused:
        return solution
    return replace(solution, steps=solution.steps[: closed_steps(solution.text, prompt_format)])


def best_solution(solutions: Sequence[ScoredSolution], how: Aggregate) -> ScoredSolution:
    """Best-of-N by the PRM. One with no answer never beats one that has one, and a tie goes to the earliest."""
    return max(solutions, key=lambda scored: (scored.solution.answer is not None, scored.prm_score(how)))
