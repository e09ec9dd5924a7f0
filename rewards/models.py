"""The PRM and the ORM: causal networks that read a question and its steps in one pass.

The PRM is read at the end of each step, and the ORM at the end of the last.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain, islice
from pathlib import Path
from typing import ClassVar, Literal, Self

import torch
from scipy.special import expit
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rewards.checkpoints import SEEN_FILE, Checkpoint
from rewards.conventions import CONVENTIONS, Encoded, Solutions
from rewards.scoring_config import ScoringConfig
from stepward.config.reward_models import ConventionName
from stepward.config.values import Precision
from stepward.errors import InputError
from stepward.models.engine.forward import enable_packing
from stepward.models.engine.fused_modules import fuse_modules
from stepward.models.engine.matmuls import upcast_matmuls
from stepward.models.engine.packing import token_batches
from stepward.models.engine.prefix_cache import open_cache
from stepward.models.loading import context_length
from stepward.records import LabelledSolution
from stepward.runtime.devices import compute_dtype, distributed_state, tokens_per_pass
from stepward.runtime.progress import progress_bar
from stepward.runtime.stopwatch import timed
from stepward.utils.files import set_usual_mode, write_json

Passes = tuple[Encoded, ...]  # the sequences that are read for one solution: one, or one for each step


class RewardModel(ABC):
    kind: ClassVar[Literal["prm", "orm"]]

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        max_length: int | None = None,
        scoring: ScoringConfig = ScoringConfig(),  # noqa: B008  (it is frozen)
    ) -> None:
        self.model, self.tokenizer, self.scoring = model, tokenizer, scoring
        self.max_length = min(filter(None, [max_length, context_length(model.config)]), default=None)
        self.convention = CONVENTIONS[scoring.convention](tokenizer, scoring)
        self.seen: frozenset[str] = frozenset()  # fingerprints of the problems that it has learned from
        enable_packing(model)
        fuse_modules(model)

    @classmethod
    def load(
        cls,
        name: str | Path,
        precision: Precision = "auto",
        *,
        convention: ConventionName = "auto",
        separator: str = "\n",
        trust_remote_code: bool = False,
    ) -> Self:
        """A model from a folder or the Hub, on the best device there is. The keywords are for published PRMs."""
        found = Checkpoint.open(name, cls.kind, convention, separator, trust_remote_code)
        network = found.network(compute_dtype(precision)).to(distributed_state().device)
        model = cls(network, found.tokenizer, found.max_length, found.scoring)
        model.seen = found.seen()
        return model

    def save(self, folder: str | Path) -> None:
        self.model.config.stepward = {"kind": self.kind, "max_length": self.max_length} | self.scoring.saved()
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)
        write_json(Path(folder) / SEEN_FILE, sorted(self.seen))
        set_usual_mode(Path(folder))

    @property
    def threshold(self) -> float:
        """The score from which a step or a solution passes as right."""
        return self.scoring.threshold

    @abstractmethod
    def passes(self, questions: Sequence[str], solutions: Solutions) -> list[Passes]:
        """What is read for each solution."""

    def fits(self, passes: Passes) -> bool:
        return self.max_length is None or all(len(item.tokens) <= self.max_length for item in passes)

    def targets(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        """What the model should give at each place where it is read."""
        return self.verdicts(solution) if self.scoring.hard_labels else self._labels(solution)

    def verdicts(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        """The same labels as 1 for right and 0 for wrong."""
        return tuple(map(solution.verdict, self._labels(solution)))

    @torch.no_grad()
    def log_odds(self, encoded: Sequence[Encoded], desc: str | None = None) -> list[list[float]]:
        """The network's output at each place read, before calibration. Equal sequences are computed once."""
        if self.model.training or open_cache(self.model) is None:  # as in the sampler
            self.model.eval()
        distinct = [item for item in dict.fromkeys(encoded) if item.read_at]
        longest = max((len(item.tokens) for item in distinct), default=1)
        # Padded rows share nothing.
        max_rows = None if enable_packing(self.model) else max(1, tokens_per_pass() // longest)
        batches = token_batches([item.tokens for item in distinct], tokens_per_pass(), max_rows)
        outputs = []
        with (
            timed(self.kind, sum(len(item.tokens) for item in distinct)),
            progress_bar(desc, len(distinct), "solution") as bar,
            upcast_matmuls(self.model.dtype),
        ):
            for indices in batches:
                outputs.append(self.convention.log_odds(self.model, [distinct[index] for index in indices]))
                bar.update(len(indices))
        flat = iter(torch.cat(outputs).tolist() if outputs else ())
        found = {distinct[index]: list(islice(flat, len(distinct[index].read_at))) for index in chain(*batches)}
        return [list(found.get(item, ())) for item in encoded]

    def probabilities(self, solutions: Sequence[Passes], desc: str | None = None) -> list[list[float]]:
        """For each solution, the calibrated score at each place read."""
        rows = iter(self.log_odds(list(chain(*solutions)), desc))
        log_odds = (chain(*islice(rows, len(passes))) for passes in solutions)
        return [expit([self.scoring.calibration(value) for value in values]).tolist() for values in log_odds]

    def _score_or_raise(self, questions: Sequence[str], solutions: Solutions, desc: str | None) -> list[list[float]]:
        if isinstance(questions, str) or any(isinstance(steps, str) for steps in solutions):
            raise TypeError("Give a list of questions, and each solution as a list of steps, not as one string.")
        encoded = self.passes(questions, solutions)
        for question, passes in zip(questions, encoded, strict=True):
            if not self.fits(passes):
                is_context = self.max_length == context_length(self.model.config)
                remedy = (
                    "Use a model with a longer context" if is_context else f"Train with a higher {self.kind}.max_length"
                )
                raise InputError(
                    f"A solution to {question[:60]!r} has {max(len(item.tokens) for item in passes)} tokens, but "
                    f"the {self.kind.upper()} reads at most {self.max_length}, so its end would go unscored. "
                    f"{remedy}, or shorten the responses."
                )
        return self.probabilities(encoded, desc)

    @abstractmethod
    def _labels(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        """The solution's labels that this kind of model learns."""


class PRM(RewardModel):
    """Scores each step, having read the question and all earlier steps, or in the single-step form nothing else."""

    kind = "prm"

    def score(self, questions: Sequence[str], solutions: Solutions, desc: str | None = None) -> list[list[float]]:
        """For each solution, the probability that each of its steps is right. A `desc` shows a progress bar."""
        return self._score_or_raise(questions, solutions, desc)

    def passes(self, questions: Sequence[str], solutions: Solutions) -> list[Passes]:
        if not self.scoring.context:
            return self.convention.encode_apart(solutions)
        return [(item,) for item in self.convention.encode(questions, solutions)]

    def _labels(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        return solution.labels


class ORM(RewardModel):
    """Scores a whole solution."""

    kind = "orm"

    def score(self, questions: Sequence[str], solutions: Solutions, desc: str | None = None) -> list[float]:
        """For each solution, the probability that its answer is right. A `desc` shows a progress bar."""
        return [scores[0] for scores in self._score_or_raise(questions, solutions, desc)]

    def passes(self, questions: Sequence[str], solutions: Solutions) -> list[Passes]:
        encoded = self.convention.encode(questions, solutions)
        return [(Encoded(item.tokens, (len(item.tokens) - 1,)),) for item in encoded]

    def _labels(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        return (solution.outcome,)
