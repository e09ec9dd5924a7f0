"""Solutions of a given length, which stand in for those that a trained generator would write."""

import random

from transformers import PreTrainedTokenizerBase

from stepward.records import Problem, Solution

STEPS = 8  # that a response is taken to have
WORDS = "we add take the a of and to is so then each has left more in all first next it 1 2 3 4 5 6 7 8 9".split()  # noqa: SIM905


def dummy_solution(
    problem: Problem, tokenizer: PreTrainedTokenizerBase, separator: str, length: int, index: int, steps: int = STEPS
) -> Solution:
    """Random words that make about `length` tokens. Those with an even `index` count as right."""
    rng, steps = random.Random(f"{problem.question} {index}"), max(2, min(steps, length // 4))
    size = max(1, length // steps - 1)
    texts = (" ".join(rng.choices(WORDS, k=size)) for _ in range(steps))
    lines = tuple(str(tokenizer.decode(tokenizer.encode(text, add_special_tokens=False)[:size])) for text in texts)
    lines = tuple(line.strip() for line in lines)
    text = separator.join(lines)
    return Solution(problem.id, problem.full_question, text, lines, str(index), index % 2 == 0, False)
