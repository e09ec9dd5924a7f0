"""Exchanging one word of a step, so that it stays grammatical and names only things of its own problem."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"\w+|\S")
_SENTENCE_END = "."

Neighbours = tuple[str, str]


def word_swaps(step: str, question: str) -> list[tuple[str, set[str]]]:
    """Each way to put a word of the question into the step, with the two exchanged words in lower case.

    A word fits where the question has it between the same neighbours, as "a grip ." fits "a blomp .".
    """
    offered = dict.fromkeys((word[0], neighbours) for word, neighbours in _words(question))
    return [
        (step[: old.start()] + new + step[old.end() :], {old[0].lower(), new.lower()})
        for old, old_neighbours in _words(step)
        for new, neighbours in offered
        if neighbours == old_neighbours and new != old[0]
    ]


def _words(text: str) -> Iterator[tuple[re.Match[str], Neighbours]]:
    tokens = list(_TOKEN.finditer(text))
    texts = [_SENTENCE_END, *(token[0].lower() for token in tokens), _SENTENCE_END]
    return ((token, (texts[at], texts[at + 2])) for at, token in enumerate(tokens) if token[0].isalpha())
