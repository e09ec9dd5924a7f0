"""The conventions of published PRMs. Their heads are built here, so their own code is not needed.

Each takes steps that are already split, and gives one score a step, in one causal pass. Where the authors
search the tokens for a marker, we note where we put it, so a step may hold the marker's text.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import chain
from typing import ClassVar

from torch import Tensor, nn
from transformers import AutoModel, AutoModelForCausalLM, PreTrainedModel, PreTrainedTokenizerBase

from rewards.conventions.native import Convention, Encoded, Solutions, joined
from rewards.scoring_config import ScoringConfig
from stepward.models.engine.forward import backbone_of, hidden_states, next_token_logits
from stepward.models.engine.packing import Tokens

_PLACE = "\U0010fffd"  # a private character, which stands for the marker until the text is whole


class TRL(Convention):
    """TRL's PRMTrainer: as ours, but with nothing between the question and the first step."""

    def _around_question(self) -> tuple[Tokens, Tokens]:
        return self.start, ()


class _HiddenStateReader(Convention, ABC):
    def log_odds(self, model: PreTrainedModel, batch: Sequence[Encoded], wrapped: nn.Module | None = None) -> Tensor:
        tokens, places = [item.tokens for item in batch], [item.read_at for item in batch]
        return self.read(model, hidden_states(backbone_of(model), tokens, places))

    @abstractmethod
    def read(self, model: PreTrainedModel, hidden: Tensor) -> Tensor:
        """The logit of "right" from the last hidden states. [N, D] -> [N]."""


class Skywork(_HiddenStateReader):
    """Skywork-o1-Open-PRM: a value head, read at each line break. A step of several lines takes its last one's."""

    network = AutoModel

    @staticmethod
    def heads(width: int) -> dict[str, nn.Module]:
        return {"v_head": nn.ModuleDict({"summary": nn.Linear(width, 1)})}

    def encode(self, questions: Sequence[str], solutions: Solutions) -> list[Encoded]:
        lines = (line for step in chain(*solutions) for line in step.split("\n"))
        pieces, newline = self.pieces(chain((f"{question}\n" for question in questions), lines)), self.markup("\n")[-1:]

        def by_line(step: str) -> Tokens:
            return tuple(token for line in step.split("\n") for token in pieces[line] + newline)

        return [
            joined(self.start + pieces[f"{question}\n"], [by_line(step) for step in steps])
            for question, steps in zip(questions, solutions, strict=True)
        ]

    def read(self, model: PreTrainedModel, hidden: Tensor) -> Tensor:
        return model.v_head.summary(hidden).float()[:, 0]


class _WholeText(_HiddenStateReader):
    """A convention that tokenizes one text, with a marker after each step."""

    marker: ClassVar[str]
    shift: ClassVar[int] = 0  # from the marker's last token to the one that is read
    is_chat: ClassVar[bool] = True  # a chat template writes the special tokens itself

    def __init__(self, tokenizer: PreTrainedTokenizerBase, scoring: ScoringConfig) -> None:
        super().__init__(tokenizer, scoring)
        if self.is_chat and not tokenizer.chat_template:
            raise ValueError("its tokenizer has no chat template")
        names = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, [_PLACE, *names])))

    @abstractmethod
    def text(self, question: str, steps: Sequence[str]) -> str:
        """The model's input, with `_PLACE` for each marker."""

    def encode(self, questions: Sequence[str], solutions: Solutions) -> list[Encoded]:
        sequences = [
            self.text(self._plain(question), [self._plain(step) for step in steps]) if steps else ""
            for question, steps in zip(questions, solutions, strict=True)
        ]
        if not sequences:
            return []
        texts = [sequence.replace(_PLACE, self.marker) for sequence in sequences]
        batch = self.tokenizer(texts, add_special_tokens=not self.is_chat, split_special_tokens=False, verbose=False)
        encoded = []
        for row, sequence in enumerate(sequences):
            places = enumerate(re.finditer(_PLACE, sequence), 1)
            ends = [place.start() + count * (len(self.marker) - 1) for count, place in places]
            read_at = tuple(batch.char_to_token(row, end) + self.shift for end in ends)
            encoded.append(Encoded(tuple(batch["input_ids"][row]), read_at))
        return encoded

    def _plain(self, text: str) -> str:
        """The text with a space inside each special token's name, so that a step cannot end its own turn."""
        return self._special.sub(lambda name: f"{name[0][0]} {name[0][1:]}", text.replace(_PLACE, ""))

    def _chat(self, *turns: tuple[str, str]) -> str:
        messages = [{"role": role, "content": content} for role, content in turns]
        return str(self.tokenizer.apply_chat_template(messages, tokenize=False))


class Qwen(_WholeText):
    """Qwen2.5-Math-PRM: a two-layer head, read at a special token after each step of the assistant's turn."""

    network, marker = AutoModel, "<extra_0>"
    _SYSTEM = r"Please reason step by step, and put your final answer within \boxed{}."

    def __init__(self, tokenizer: PreTrainedTokenizerBase, scoring: ScoringConfig) -> None:
        super().__init__(tokenizer, scoring)
        if len(self.markup(self.marker)) != 1:
            raise ValueError(f"its tokenizer has no token {self.marker}")

    @staticmethod
    def heads(width: int) -> dict[str, nn.Module]:
        return {"score": nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 2))}

    def text(self, question: str, steps: Sequence[str]) -> str:
        response = "".join(step + _PLACE for step in steps)
        return self._chat(("system", self._SYSTEM), ("user", question), ("assistant", response))

    def read(self, model: PreTrainedModel, hidden: Tensor) -> Tensor:
        logits = model.score(hidden).float()
        return logits[:, 1] - logits[:, 0]


class _PlusOrMinus(_WholeText):
    """A language model that would write + for a right step and - for a wrong one."""

    network = AutoModelForCausalLM
    signs: ClassVar[tuple[str, str]]  # texts that end in the two tokens

    def read(self, model: PreTrainedModel, hidden: Tensor) -> Tensor:
        logits, (plus, minus) = next_token_logits(model, hidden), (self.markup(sign)[-1] for sign in self.signs)
        return logits[:, plus] - logits[:, minus]


class MathShepherd(_PlusOrMinus):
    """Math-Shepherd: numbered steps, each read at a Cyrillic tag. The signs are the tokens that follow a space."""

    marker, signs, is_chat = "ки", ("a +", "a -"), False

    def text(self, question: str, steps: Sequence[str]) -> str:
        bare = (re.sub(r"^Step \d+: ?", "", step) for step in steps)
        return f"{question} " + "\n".join(f"Step {number}: {step} {_PLACE}" for number, step in enumerate(bare, 1))


class RLHFlow(_PlusOrMinus):
    """RLHFlow's PRMs: a chat in which each step is a user's turn, read just before the assistant's +."""

    marker, signs, shift = "+", ("+", "-"), -1

    def text(self, question: str, steps: Sequence[str]) -> str:
        first, *others = (step.strip() for step in steps)
        turns = [(("user", step), ("assistant", _PLACE)) for step in (f"{question} {first}", *others)]
        return self._chat(*chain(*turns))
