"""A PRM that reads each solution once, beside one that reads each step's prefix as a sequence of its own."""

import copy

import torch
from transformers import AutoModelForTokenClassification

from benchmarks.workload import MODEL, Workload, timed
from rewards import PRM
from stepward.data.readers import read_rows
from stepward.models.engine.packing import padded
from stepward.models.loading import load_model, load_tokenizer
from stepward.runtime.devices import on_cpu
from stepward.steps import split_steps

_PEER_ROWS = 8 if on_cpu() else 256


@torch.no_grad()
def both(work: Workload, questions: int) -> dict[str, float]:
    plain = load_model(MODEL, work.dtype, kind=AutoModelForTokenClassification, num_labels=2).to(work.device)
    prm = PRM(copy.deepcopy(plain), load_tokenizer(MODEL))
    rows = list(read_rows(work.data / "example_model_solutions.jsonl"))[:questions]
    pairs = [
        (row.get("question"), [step.text for step in split_steps(cell["solution"], work.prompt_format)])
        for row in rows
        for cell in row.fields.values()
        if isinstance(cell, dict)
    ]
    result: dict[str, float] = {}
    with timed(result, "ours"):
        ours = [score for steps in prm.score(*zip(*pairs, strict=True)) for score in steps]
    with timed(result, "peer"):
        encoded = [item for question, steps in pairs for item in prm.convention.encode([question], [steps])]
        prefixes = [item.tokens[: at + 1] for item in encoded for at in item.read_at]
        by_length, scores = sorted(prefixes, key=len), dict[tuple[int, ...], float]()
        for start in range(0, len(by_length), _PEER_ROWS):
            batch = by_length[start : start + _PEER_ROWS]
            right = plain(padded(batch, work.device), use_cache=False).logits.float().softmax(-1)[..., 1]
            scores |= {prefix: row[len(prefix) - 1] for row, prefix in zip(right.tolist(), batch, strict=True)}
    return result | {
        "solutions": len(pairs),
        "token_ratio": sum(map(len, prefixes)) / sum(len(item.tokens) for item in encoded),
        "largest_difference": max(abs(scores[prefix] - our) for prefix, our in zip(prefixes, ours, strict=True)),
    }
