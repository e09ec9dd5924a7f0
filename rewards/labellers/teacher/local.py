"""A teacher in this process. It writes nothing: a verdict is the odds of "correct" against "incorrect" as its reply.

Small models are biased towards one of the two, whatever is asked. That bias is measured on examples: the midpoint
between the true and the false ones becomes even odds.
"""

import logging
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from scipy.special import expit
from torch import Tensor
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, PreTrainedModel

from rewards.labellers.teacher.questions import EXAMPLES, NO, YES, Conversation, Kind, questions
from rewards.labellers.teacher.ratings import Ratings, RatingTask
from stepward.config import FormatConfig
from stepward.config.servers import TeacherConfig
from stepward.errors import InputError
from stepward.generation.prompts import encode_prompt
from stepward.models.engine.forward import backbone_of, enable_packing, hidden_states, next_token_logits
from stepward.models.engine.matmuls import upcast_matmuls
from stepward.models.engine.packing import Tokens, token_batches
from stepward.models.loading import context_length, load_architecture, load_model, load_tokenizer
from stepward.runtime.devices import distributed_state, map_across_ranks, tokens_per_pass
from stepward.runtime.progress import progress_bar
from stepward.runtime.resume_cache import chunks
from stepward.runtime.stopwatch import timed
from stepward.utils.files import digest

logger = logging.getLogger(__name__)

_PROMPT_FORMAT = FormatConfig(chat_template_kwargs={"enable_thinking": False})
_TASKS_AT_ONCE = 8  # in each process; a stop loses no more than these

Prompts = dict[Kind, list[Tokens]]


class LocalTeacher:
    def __init__(self, config: TeacherConfig, dtype: torch.dtype) -> None:
        self.name, self._revision, self._dtype = str(config.model_name_or_path), config.model_revision, dtype
        self._tokenizer = load_tokenizer(self.name, self._revision, "teacher.model_name_or_path")
        yes, no = self._first_tokens(YES), self._first_tokens(NO)
        self._yes, self._no = sorted(yes - no), sorted(no - yes)
        if not (self._yes and self._no):
            raise InputError(
                f'{self.name} cannot tell "{YES}" from "{NO}". Set teacher.model_name_or_path to a chat model.'
            )

    def check(self) -> None:
        folder = Path(self.name)
        has_weights = not folder.is_dir() or any(folder.glob("*.safetensors"))
        try:
            can_answer = type(load_architecture(self.name, self._revision)) in MODEL_FOR_CAUSAL_LM_MAPPING
        except (OSError, ValueError):
            can_answer = False
        if not (can_answer and has_weights):
            raise InputError(
                f"{self.name} is no causal language model of transformers with .safetensors weights. "
                "Set teacher.model_name_or_path to one."
            )

    def request(self, task: RatingTask) -> Any:
        return self._identity, repr(questions(task))

    def rate(self, tasks: Sequence[RatingTask], save: Callable[[RatingTask, Ratings], None]) -> dict[str, Any]:
        failed = 0
        with progress_bar("teacher" if tasks else None, len(tasks), "solution") as bar:
            for part, _ in chunks(tasks, _TASKS_AT_ONCE, None):
                for task, ratings in zip(part, map_across_ranks(self._rate, part), strict=True):
                    if ratings is None:
                        failed += 1
                    elif distributed_state().is_main_process:
                        save(task, ratings)
                bar.update(len(part))
        if failed:
            logger.warning("teacher: no labels for %d solutions, which are longer than %s can read.", failed, self.name)
        return {"failures": {"too long": failed} if failed else {}, "calls": 0, "tokens": 0}

    @cached_property
    def _identity(self) -> Any:
        weights = digest(Path(self.name)) if Path(self.name).is_dir() else (self.name, self._revision)
        return weights, str(self._dtype), repr([(questions(task), truth) for task, truth in EXAMPLES])

    @cached_property
    def _model(self) -> PreTrainedModel:
        return load_model(self.name, self._dtype, self._revision).to(distributed_state().device).eval()

    @cached_property
    def _yes_bias(self) -> dict[Kind, float]:
        asked = [self._prompts(task) for task, _ in EXAMPLES]
        odds = self._log_odds(asked)

        def mean(kind: Kind, wanted: bool) -> float:
            known = (
                zip(prompts[kind], truth[kind], strict=True)
                for prompts, (_, truth) in zip(asked, EXAMPLES, strict=True)
            )
            return fmean(odds[prompt] for pairs in known for prompt, is_true in pairs if is_true == wanted)

        return {kind: (mean(kind, True) + mean(kind, False)) / 2 for kind in asked[0]}

    def _rate(self, tasks: Sequence[RatingTask]) -> list[Ratings | None]:
        asked = {task: prompts for task in tasks if self._fits(prompts := self._prompts(task))}
        with timed("teacher", len(asked)):
            odds = self._log_odds(asked.values())

        def ratings(task: RatingTask) -> Ratings:
            answer, right, joins = (
                [float(expit(odds[prompt] - self._yes_bias[kind])) for prompt in asked[task][kind]]
                for kind in ("answer", "right", "joins")
            )
            merged = {at for at, chance in enumerate(joins, 1) if chance > 0.5}
            return Ratings(answer[0], tuple(right), tuple(at in merged for at in range(len(right))))

        return [ratings(task) if task in asked else None for task in tasks]

    def _prompts(self, task: RatingTask) -> Prompts:
        def encode(turns: Conversation) -> Tokens:
            return encode_prompt(turns[-1].content, self._tokenizer, _PROMPT_FORMAT, turns[:-1])

        return {kind: list(map(encode, asked)) for kind, asked in questions(task).items()}

    def _fits(self, prompts: Prompts) -> bool:
        context = context_length(self._model.config)
        return context is None or all(len(tokens) <= context for tokens in _flat(prompts))

    @torch.no_grad()
    def _log_odds(self, asked: Iterable[Prompts]) -> dict[Tokens, float]:
        distinct, odds = list({tokens for prompts in asked for tokens in _flat(prompts)}), dict[Tokens, float]()
        for batch in token_batches(distinct, tokens_per_pass(), 256 if enable_packing(self._model) else 1):
            sequences = [distinct[index] for index in batch]
            logits = self._next_logits(sequences)
            found = logits[:, self._yes].logsumexp(-1) - logits[:, self._no].logsumexp(-1)
            if not found.isfinite().all():
                raise FloatingPointError(f"The logits of the teacher {self.name} are not finite.")
            odds.update(zip(sequences, found.tolist(), strict=True))
        return odds

    def _next_logits(self, sequences: Sequence[Tokens]) -> Tensor:
        """-> [N, V]. The questions on one solution share its lines, which a packed pass reads once."""
        model = self._model
        with upcast_matmuls(model.dtype):
            if not enable_packing(model):
                return model(torch.tensor(sequences, device=model.device)).logits[:, -1].float()
            hidden = hidden_states(backbone_of(model), sequences, [[len(s) - 1] for s in sequences])
            return next_token_logits(model, hidden)

    def _first_tokens(self, word: str) -> set[int]:
        spellings = (space + spelling for space in ("", " ") for spelling in (word, word.capitalize()))
        return {token for text in spellings for token in self._tokenizer.encode(text, add_special_tokens=False)[:1]}


def _flat(prompts: Prompts) -> list[Tokens]:
    return [prompt for of_kind in prompts.values() for prompt in of_kind]
