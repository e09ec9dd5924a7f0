"""Which of a response's tokens writes which part of its text, in time linear in their number.

A token cannot be decoded alone: it may be half a character, and SentencePiece drops the space at the start of a text.
Tokenizing the text again may give other tokens than were sampled. So tokens are decoded in a sliding window, which
starts between two characters and a little before the tokens in question.
"""

from collections.abc import Callable, Sequence

Decode = Callable[[Sequence[int]], str]

_REPLACEMENT = "\ufffd"  # what half a character is decoded as
_STRIDE = 11  # tokens; a prime, so that strides through characters of several bytes soon land between two


def completing_tokens(offsets: Sequence[int], tokens: Sequence[int], decode: Decode) -> list[int]:
    """For each of the ascending offsets in `decode(tokens)`, the first token that completes the text up to it."""
    window, found, at = _Window(tokens, decode), [], 0
    for offset in offsets:
        stop = at + _STRIDE
        while stop < len(tokens) and window.written(stop) < offset:
            window.slide()
            stop += _STRIDE
        at = max(at, window.settled)
        while at < len(tokens) - 1 and window.written(at + 1) < offset:
            if (at := at + 1) > window.settled + _STRIDE:
                window.slide()
        found.append(at)
    return found


def token_texts(tokens: Sequence[int], decode: Decode) -> list[str]:
    """What each token adds to the text. A character belongs to the token that completes it."""
    window, texts, done = _Window(tokens, decode), [], 0
    for stop in range(1, len(tokens) + 1):
        written = window.written(stop)
        window.slide()
        texts.append(window.text[done:written])
        done = max(done, written)
    return texts


class _Window:
    """The first `settled` tokens are known to write the first `_offset` characters, and are not decoded again."""

    def __init__(self, tokens: Sequence[int], decode: Decode) -> None:
        self.text, self._tokens, self._decode = decode(tokens), tokens, decode
        self.settled = self._offset = 0
        self._start = self._context = 0  # the last settled tokens are decoded as context: where, and to what length
        self._reached: tuple[int, int] | None = None

    def written(self, stop: int) -> int:
        """How many characters of the text the first `stop` tokens have written."""
        added = self._decode(self._tokens[self._start : stop])[self._context :]
        expected = self.text[self._offset : self._offset + len(added)]
        if added != expected:
            self._reached = None
            return self._offset + next((at for at, char in enumerate(expected) if char != added[at]), len(expected))
        written = self._offset + len(added)
        self._reached = (stop, written) if added and added[-1] != _REPLACEMENT else None
        return written

    def slide(self) -> None:
        """Settle the tokens that `written` was last asked about, unless they end within a character."""
        if self._reached is not None:
            self._start, (self.settled, self._offset) = self.settled, self._reached
            self._context = len(self._decode(self._tokens[self._start : self.settled]))
