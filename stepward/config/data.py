"""Settings of the problems."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Literal

from stepward.config.values import Count, Positive, Probability, Range, Share, Whole, incidental, new_default

Hops = Annotated[int, Range("from 1 to 100", 1, 100)]


@dataclass
class ChainsConfig:
    """The generated arithmetic problems, used when data.train is "chains"."""

    count: Count = 24_000
    """Problems to generate, before the split."""
    min_operations: Count = 3
    """Fewest additions and subtractions in a problem."""
    max_operations: Count = 6
    """Most additions and subtractions in a problem."""
    carry_slip: Probability = 0.2
    """Chance that an SFT example forgets a carry."""
    borrow_slip: Probability = 0.6
    """Chance that an SFT example forgets a borrow."""
    idle_rate: Annotated[float, Range("from 0 to 0.9", 0, 0.9)] = 0.0
    """Chance that an SFT example goes on with a true but idle step, such as 55=55."""


@dataclass
class LogicConfig:
    """The generated deduction problems, used where a source of problems is "logic"."""

    count: Count = 4000
    """Problems to generate, before the split."""
    min_hops: Hops = 1
    """Fewest rules that a proof applies."""
    max_hops: Hops = 5
    """Most rules that a proof applies."""
    max_test_hops: Hops | None = None
    """The same where data.test or data.more_tests names "logic", to test on longer proofs. Default: max_hops."""
    distractors: Annotated[int, Range("from 0 to 60", 0, 60)] = 6
    """Rules that no proof needs, besides those that would prove the opposite for another individual."""
    verdict_step: bool = False
    """End each worked proof with a step that quotes the statement and calls it true or false, before the answer."""
    validation_hops: Hops | None = None
    """The hops of every problem where data.validation names "logic", to match a test set. Default: as in training."""

    def clashes(self) -> Iterator[tuple[bool, str]]:
        for name, most in {"max_hops": self.max_hops, "max_test_hops": self.max_test_hops}.items():
            yield (
                most is not None and self.min_hops > most,
                f"data.logic.min_hops ({self.min_hops}) is above data.logic.{name} ({most}). Lower the first or raise "
                "the second.",
            )


@dataclass
class DataConfig:
    """The problems. No question is in two splits."""

    train: str = "chains"
    """A file, a folder, a Hub data set (owner/name[:config[:split]]), "chains", "logic" or "study"."""
    validation: str | None = None
    """Problems that choose the best PPO checkpoint. Default: a part of the training problems."""
    test: str | None = None
    """Problems for the reported accuracy. Default: data.train's own test split, or else a part of it."""
    more_train: list[str] = field(default_factory=list)
    """More sources of training problems."""
    max_worked_steps: Count | None = None
    """Leave out training problems whose worked solution has more lines than this: a way to keep the easier ones."""
    more_tests: list[str] = field(default_factory=list)
    """More sources of test problems, on each of which the generator is measured before and after PPO."""
    train_limit: Count | None = None
    """Most training problems, validation problems taken from them included."""
    validation_limit: Count | None = 200
    """Most validation problems."""
    test_limit: Count | None = None
    """Most test problems of each source."""
    more_tests_limit: Count | None = None
    """Most problems of each of more_tests. Default: test_limit."""
    holdout: Share = 0.1
    """Share of problems set aside for a split that has no source, and for evaluating the reward models."""
    question_column: str | None = None
    """The column with the question, where it has no usual name. A dot reaches into an object."""
    answer_column: str | None = None
    """The column with the gold answer, where it has no usual name. A dot reaches into an object."""
    answer_index_base: Literal[0, 1] | None = None
    """The number of the first option, where gold answers are options' numbers. Default: what the file shows."""
    verifier: str = "math"
    """What decides whether a response is right: math, choice, exact, or your own file.py:function."""
    verifier_timeout: Positive = incidental(30.0)
    """Seconds that the import of your own verifier, or one call of it, may take. A longer one stops the run."""
    verifier_concurrency: Count = incidental(8)
    """Worker processes that call your own verifier at once, in each process of a launch."""
    seed: Whole = 0
    """Decides the splits. Apart from the run's seed, so that seeds are compared on the same problems."""
    chains: ChainsConfig = field(default_factory=ChainsConfig)
    question_template: str | None = None
    """Builds the question from the columns that it names in braces, such as "{premise} Does {claim} follow?"."""
    keep_similar: bool = new_default(True, before=False)
    """Keep both of two questions where letter case or spacing changes the meaning, as in 5 mW and 5 MW."""
    whole_problems: bool = new_default(True, before=False)
    """Read each problem whole: its instruction, its option columns, and earlier messages in splits and rewards."""
    logic: LogicConfig = field(default_factory=LogicConfig)
