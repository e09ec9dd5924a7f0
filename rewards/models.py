"""The PRM and the ORM: causal token classifiers that read a question and its steps in one pass.

The input is the question and each step, every one followed by a line break. The PRM is read at each step's
line break and the ORM at the last one. Pieces are tokenized apart, so a tokenizer cannot merge a line break
away, and its position is known without searching for it. Class 1 is "right", as in TRL's PRMs.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from transformers import AutoModelForTokenClassification, PreTrainedModel, PreTrainedTokenizerBase

from stepward.config.values import Precision
from stepward.engine.forward import batch_inputs, enable_packing
from stepward.engine.packing import Tokens, token_batches
from stepward.errors import InputError
from stepward.machine import compute_dtype, processes
from stepward.models import context_length, load_model, load_tokenizer
from stepward.progress import progress_bar
from stepward.records import LabelledSolution

FORMAT_VERSION = 1
_SEPARATOR = "\n"
_TOKENS_PER_PASS = 2048


@dataclass(frozen=True)
class Encoded:
    tokens: Tokens
    read_at: tuple[int, ...]


class RewardModel(ABC):
    kind: ClassVar[str]

    def __init__(
        self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, max_length: int | None = None
    ) -> None:
        self.model, self.tokenizer = model, tokenizer
        self.max_length = min(filter(None, [max_length, context_length(model.config)]), default=None)
        enable_packing(model)

    @classmethod
    def load(cls, name: str | Path, precision: Precision = "auto") -> Self:
        """A model that Stepward trained, from a folder or the Hub, on the best device there is."""
        model = load_model(str(name), compute_dtype(precision), kind=AutoModelForTokenClassification)
        form = getattr(model.config, "stepward", {})
        if form.get("kind") != cls.kind:
            raise InputError(f"{name} is no {cls.kind.upper()} of Stepward's. Use the {cls.kind}/ of a run.")
        if form["format_version"] > FORMAT_VERSION:
            raise InputError(f"{name} was saved by a newer Stepward. Upgrade to read it.")
        return cls(model.to(processes().device), load_tokenizer(str(name)), form["max_length"])

    def save(self, folder: str | Path) -> None:
        form = {"kind": self.kind, "format_version": FORMAT_VERSION, "max_length": self.max_length}
        self.model.config.stepward = form
        self.model.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def encode(self, question: str, steps: Sequence[str]) -> Encoded:
        separator, *pieces = self.tokenizer(
            [_SEPARATOR, question, *steps], add_special_tokens=False, split_special_tokens=True, verbose=False
        )["input_ids"]
        start = [] if self.tokenizer.bos_token_id is None else [self.tokenizer.bos_token_id]
        # Some tokenizers drop white space, which would leave an empty step nothing to be read at.
        pieces = [piece + (separator or [self.tokenizer.eos_token_id]) for piece in pieces]
        ends = list(accumulate(map(len, pieces), initial=len(start) - 1))[1:]
        return Encoded(tuple(chain(start, *pieces)), self._read_at(ends))

    def fits(self, encoded: Encoded) -> bool:
        return self.max_length is None or len(encoded.tokens) <= self.max_length

    @abstractmethod
    def targets(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        """What the model should give at each place where it is read."""

    @torch.no_grad()
    def probabilities(self, encoded: Sequence[Encoded], label: str | None = None) -> list[list[float]]:
        """The score at each place where a solution is read. Equal solutions are computed once."""
        self.model.eval()
        distinct = list(dict.fromkeys(encoded))
        scores: dict[Encoded, list[float]] = {}
        with progress_bar(label, len(distinct), "solution") as bar:
            for indices in token_batches([item.tokens for item in distinct], _TOKENS_PER_PASS):
                batch = [distinct[index] for index in indices]
                flat = iter(log_odds(self.model, self.model, batch).sigmoid().tolist())
                scores |= {item: list(islice(flat, len(item.read_at))) for item in batch}
                bar.update(len(batch))
        return [list(scores[item]) for item in encoded]

    def _encode_whole(self, questions: Sequence[str], solutions: Sequence[Sequence[str]]) -> list[Encoded]:
        if any(isinstance(steps, str) for steps in solutions):
            raise TypeError("Each solution must be a list of steps, not one string.")
        encoded = [self.encode(question, steps) for question, steps in zip(questions, solutions, strict=True)]
        for question, item in zip(questions, encoded, strict=True):
            if not self.fits(item):
                raise InputError(
                    f"A solution to {question[:60]!r} has {len(item.tokens)} tokens, but the "
                    f"{self.kind.upper()} reads at most {self.max_length}, so its end would go unscored. "
                    f"Train with a higher {self.kind}.max_length, or shorten the responses."
                )
        return encoded

    @abstractmethod
    def _read_at(self, ends: list[int]) -> tuple[int, ...]:
        """Where to read, given the last token of the question and of each step."""


class PRM(RewardModel):
    """Scores each step, having read the question and all earlier steps."""

    kind = "prm"

    def score(
        self, questions: Sequence[str], solutions: Sequence[Sequence[str]], label: str | None = None
    ) -> list[list[float]]:
        """For each solution, the probability that each of its steps is right. A `label` shows a progress bar."""
        return self.probabilities(self._encode_whole(questions, solutions), label)

    def targets(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        return solution.labels

    def _read_at(self, ends: list[int]) -> tuple[int, ...]:
        return tuple(ends[1:])


class ORM(RewardModel):
    """Scores a whole solution."""

    kind = "orm"

    def score(
        self, questions: Sequence[str], solutions: Sequence[Sequence[str]], label: str | None = None
    ) -> list[float]:
        """For each solution, the probability that its answer is right. A `label` shows a progress bar."""
        return [scores[0] for scores in self.probabilities(self._encode_whole(questions, solutions), label)]

    def targets(self, solution: LabelledSolution) -> tuple[float | None, ...]:
        return (solution.outcome,)

    def _read_at(self, ends: list[int]) -> tuple[int, ...]:
        return (ends[-1],)


def log_odds(wrapped: nn.Module, model: PreTrainedModel, batch: Sequence[Encoded]) -> Tensor:
    """The logit of "right" at each place read, in order. `wrapped` is the model as it is to be called. -> [N]."""
    inputs, index = batch_inputs(model, [item.tokens for item in batch], [item.read_at for item in batch])
    logits = wrapped(**inputs).logits.flatten(0, 1)[index].float()
    return logits[:, 1] - logits[:, 0]
