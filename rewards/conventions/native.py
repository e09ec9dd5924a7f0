"""Stepward's convention: a token classifier reads the question and each step, every one closed by a separator.

Pieces are tokenized apart, so a tokenizer cannot merge a separator away, and its position is known without
searching for it. Class 1 is "right", as in TRL's PRMs.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, ClassVar

from torch import Tensor, nn
from transformers import AutoModelForTokenClassification, PreTrainedModel, PreTrainedTokenizerBase

from rewards.scoring_config import ScoringConfig
from stepward.config.reward_models import QUESTION
from stepward.models.engine.forward import forward_batch
from stepward.models.engine.packing import Tokens

Solutions = Sequence[Sequence[str]]


@dataclass(frozen=True)
class Encoded:
    tokens: Tokens
    read_at: tuple[int, ...]


class Convention:
    """Which tokens a network gets for a solution, where it is read, and how."""

    network: ClassVar[Any] = AutoModelForTokenClassification

    def __init__(self, tokenizer: PreTrainedTokenizerBase, scoring: ScoringConfig) -> None:
        self.tokenizer, self.scoring = tokenizer, scoring
        self.start: Tokens = () if tokenizer.bos_token_id is None else (tokenizer.bos_token_id,)
        # Some tokenizers drop white space, which would leave an empty step nothing to be read at.
        self.separator = self.markup(scoring.separator) or (tokenizer.eos_token_id,)

    @staticmethod
    def heads(width: int) -> dict[str, nn.Module]:
        """The layers that the checkpoint has beside those of `network`, by name."""
        return {}

    def encode(self, questions: Sequence[str], solutions: Solutions) -> list[Encoded]:
        """A sequence for each solution, with a place to read for each step."""
        pieces = self.pieces(chain(questions, *solutions))
        before, after = self._around_question()
        return [
            joined(before + pieces[question] + after, [pieces[step] + self.separator for step in steps])
            for question, steps in zip(questions, solutions, strict=True)
        ]

    def encode_apart(self, solutions: Solutions) -> list[tuple[Encoded, ...]]:
        """A sequence for each step, which holds nothing else."""
        pieces = self.pieces(chain(*solutions))
        return [tuple(joined(self.start, [pieces[step] + self.separator]) for step in steps) for steps in solutions]

    def log_odds(self, model: PreTrainedModel, batch: Sequence[Encoded], wrapped: nn.Module | None = None) -> Tensor:
        """The logit of "right" at each place read, in order. `wrapped` is the model in a trainer's wrappers. -> [N]."""
        output, index = forward_batch(model, [item.tokens for item in batch], [item.read_at for item in batch], wrapped)
        logits = output.logits.flatten(0, 1).index_select(0, index).float()
        return logits[:, 1] - logits[:, 0]

    def pieces(self, texts: Iterable[str]) -> dict[str, Tokens]:
        """The tokens of each text, from one call. A special token's name in a text stays text."""
        distinct = list(dict.fromkeys(texts))
        options = {"add_special_tokens": False, "split_special_tokens": True, "return_attention_mask": False}
        rows = self.tokenizer(distinct, verbose=False, **options)["input_ids"] if distinct else []
        return dict(zip(distinct, map(tuple, rows), strict=True))

    def markup(self, text: str) -> Tokens:
        """The tokens of a part of the format, which may hold special tokens."""
        return tuple(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=False))

    def _around_question(self) -> tuple[Tokens, Tokens]:
        before, _, after = self.scoring.template.partition(QUESTION)
        return self.start + self.markup(before), self.markup(after) + self.separator


def joined(opening: Tokens, steps: Sequence[Tokens]) -> Encoded:
    """The steps after the opening, each read at its last token."""
    _, *ends = accumulate(map(len, steps), initial=len(opening) - 1)
    return Encoded(tuple(chain(opening, *steps)), tuple(ends))
