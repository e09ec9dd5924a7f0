"""Sampling by transformers' `generate`, for models that cannot be packed. The draws are the same."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch import Tensor
from transformers import GenerationConfig, PreTrainedModel

from stepward.engine.draws import Decoding, Draft, extend


def generate_drafts(
    model: PreTrainedModel, waiting: Iterator[tuple[int, Draft]], rows: int, decoding: Decoding
) -> Iterator[tuple[int, Draft]]:
    while batch := list(islice(waiting, rows)):
        _generate(model, [draft for _, draft in batch], decoding)
        yield from batch


def _generate(model: PreTrainedModel, drafts: list[Draft], decoding: Decoding) -> None:
    def force_our_draw(_: Tensor, logits: Tensor) -> Tensor:
        live = [row for row, draft in enumerate(drafts) if not draft.done]
        extend([drafts[row] for row in live], logits[live].float(), decoding)
        drawn = torch.tensor([[draft.tokens[-1]] for draft in drafts], device=logits.device)
        return torch.full_like(logits, -torch.inf).scatter(1, drawn, 0.0)

    def are_done(*_: Tensor, **__: object) -> Tensor:
        return torch.tensor([draft.done for draft in drafts], device=model.device)

    prompts = [draft.request.prompt for draft in drafts]
    width = max(map(len, prompts))
    tokens = torch.tensor([(-1,) * (width - len(prompt)) + prompt for prompt in prompts], device=model.device)
    # `generate` fills whatever is unset from the model's own config, a repetition penalty too.
    saved, model.generation_config = model.generation_config, GenerationConfig()
    try:
        model.generate(
            input_ids=tokens.clamp(min=0),
            attention_mask=(tokens >= 0).long(),
            max_new_tokens=max(draft.request.max_new_tokens for draft in drafts),
            logits_processor=[force_our_draw],
            stopping_criteria=[are_done],
        )
    finally:
        model.generation_config = saved
