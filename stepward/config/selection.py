"""Settings of the test-time strategies."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Literal, NamedTuple, Self

from stepward.config.values import Aggregate, Count, NonNegative, Probability, Whole, incidental

Weights = Literal["prm", "orm"]


class StrategyInfo(NamedTuple):
    title: str  # what the report calls it
    reads: Weights | None = None  # the reward model that it needs


STRATEGIES = {
    "direct": StrategyInfo("a direct answer"),
    "cot": StrategyInfo("one chain of thought"),
    "majority": StrategyInfo("majority vote"),
    "orm": StrategyInfo("best-of-N by the ORM", "orm"),
    "prm": StrategyInfo("best-of-N by the PRM", "prm"),
    "critic": StrategyInfo("revision of the weakest step", "prm"),
    "weighted": StrategyInfo("the weighted vote"),  # it reads `SelectConfig.weights`
    "beam": StrategyInfo("beam search", "prm"),
    "dvts": StrategyInfo("diverse verifier tree search", "prm"),
    "mcts": StrategyInfo("Monte Carlo tree search", "prm"),
    "calibrated": StrategyInfo("the calibrated vote", "prm"),
    "oracle": StrategyInfo("pass@N"),
}
_DEFAULT_STRATEGIES = ("direct", "cot", "majority", "orm", "prm", "critic", "weighted", "beam", "oracle")

if TYPE_CHECKING:
    Strategy = str
else:
    Strategy = Literal[*STRATEGIES]


@dataclass
class BeamConfig:
    """Step-level beam search, and dvts. The budget n is width times branching."""

    width: Count | None = None
    """Most prefixes kept after a step. Default: select.num_samples / branching, which makes n the pool's size."""
    branching: Count = 4
    """Next steps sampled for each place in the beam."""
    subtrees: bool = False
    """Give each place in the beam a search of its own, so that one prefix cannot crowd out the others."""
    aggregate: Aggregate = "min"
    """What ranks unfinished prefixes. Finished solutions are ranked by select.aggregate."""
    accept: Probability | None = 0.95
    """If a step's first sample scores this high, no others are sampled. With null, all are."""
    max_steps: Count = 24
    """The step from which the prefixes are written to their end, with no more search."""
    curve: bool = True
    """Also search at the smaller budgets n = 2, 4 and so on."""


@dataclass
class MCTSConfig:
    """Monte Carlo tree search. It also follows aggregate, accept, max_steps and curve of select.beam."""

    exploration: NonNegative = 0.05
    """The weight of exploration. Higher follows more low-scoring steps, and samples more high-scoring ones again."""


@dataclass
class SelectConfig:
    """The comparison of test-time strategies."""

    strategies: list[Strategy] = field(default_factory=lambda: list(_DEFAULT_STRATEGIES))
    """The strategies to compare."""
    split: Literal["test", "validation", "all"] = "test"
    """The problems to answer. Choose settings on "validation"; "all" includes the training problems."""
    num_problems: Count | None = None
    """Most problems to answer. Default: the whole split."""
    generator: str | None = None
    """A model or an adapter to sample from, such as the ppo/final of another run. Default: the run's generator."""
    after_ppo: bool = incidental(False)
    """Compare the strategies once more, on the generator that PPO made."""
    num_samples: Count = 16
    """Solutions for each problem; strategies are measured at n = 1, 2, 4 and so on up to this."""
    aggregate: Aggregate = "mean"
    """How step scores become the PRM's score of a solution."""
    compare_aggregates: list[Aggregate] = field(default_factory=list)
    """Also report prm and weighted under each of these aggregates, from the same samples."""
    weighted_by: Weights = "prm"
    """The reward model whose scores are the weights of the weighted vote."""
    compare_weights: bool = False
    """Also report the vote that is weighted by the other reward model."""
    choose_on_validation: bool = False
    """Choose a PRM strategy, aggregate and n on the validation problems, and report its lead on the test problems."""
    critic_rounds: Count | None = None
    """Revisions that the critic tries; its n is one more. Default: select.num_samples - 1."""
    prefix_cache_tokens: Whole = incidental(0)
    """Tokens whose KV cache the generator and the PRM each keep between the steps of a search. 0 keeps none."""
    beam: BeamConfig = field(default_factory=BeamConfig)
    mcts: MCTSConfig = field(default_factory=MCTSConfig)

    @property
    def revisions(self) -> int:
        return self.critic_rounds or self.num_samples - 1

    def only(self, strategy: Strategy) -> Self:
        """The same settings for one strategy alone."""
        return replace(self, strategies=[strategy], compare_weights=False)

    def needs_validation(self) -> bool:
        """Whether something is chosen or fitted on the validation problems."""
        return self.choose_on_validation or "calibrated" in self.strategies

    def weights(self) -> tuple[Weights, ...]:
        """The reward models by which votes are weighted, `weighted_by` first."""
        other: Weights = "orm" if self.weighted_by == "prm" else "prm"
        return (self.weighted_by, other) if self.compare_weights else (self.weighted_by,)

    def reward_models(self) -> tuple[str, ...]:
        """Those of "prm" and "orm" that the strategies read."""
        return tuple(kind for kind in ("prm", "orm") if self.readers(kind))

    def readers(self, kind: str) -> list[Strategy]:
        """Those of the strategies that read the "prm" or the "orm"."""
        return [
            name
            for name in self.strategies
            if kind in (self.weights() if name == "weighted" else [STRATEGIES[name].reads])
        ]

    def clashes(self) -> Iterator[tuple[bool, str]]:
        yield not self.strategies, "select.strategies is empty. Name at least one, such as [cot]."
        is_weighted = "weighted" in self.strategies
        yield (
            bool(self.compare_aggregates)
            and not ("prm" in self.strategies or (is_weighted and "prm" in self.weights())),
            "select.compare_aggregates is set, but no strategy picks from the pool by the PRM. Add prm to "
            "select.strategies, or remove the setting.",
        )
        yield (
            self.compare_weights and not is_weighted,
            "select.compare_weights is on, but select.strategies lacks weighted. Add it, or remove the setting.",
        )
        yield (
            self.choose_on_validation and self.split != "test",
            f'select.choose_on_validation tests its choice on the test problems, but select.split is "{self.split}". '
            'Set that to "test", or select.choose_on_validation to false.',
        )
        yield (
            self.choose_on_validation
            and not ("majority" in self.strategies and self.readers("prm") and self.num_samples > 1),
            "select.choose_on_validation has nothing to choose from. Put majority and a strategy that reads the PRM "
            "in select.strategies, and set select.num_samples to 2 or more; or set it to false.",
        )
