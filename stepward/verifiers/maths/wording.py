"""The words around a value. They are not understood, so those of a gold answer must match."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from stepward.verifiers.maths.notation import normalize
from stepward.verifiers.maths.number_words import spell_in_digits
from stepward.verifiers.maths.units import MEASURE, UNIT, same_unit, unit_symbol
from stepward.verifiers.maths.values import fold_case

_FUNCTION_WORD = re.compile(
    r"(?i)an?|the|i[nst]|are|was|were|be|ha(?:s|ve|d)|s?he|they|we|there|of|to|by|[ao][nt]|for|and|per|each|every|all"
    r"|so|thus|hence|therefore|answer|total|altogether|about|around|approx\w*|roughly|exactly|only|just|units?"
)
# Without a direction a value means something else. A plain noun may be left out, and so may "more" or "left".
_DIRECTION = re.compile(
    r"(?:in|de)creas\w+|rise|fall|drop|gain\w*|profit|los[st]?|(?:high|low|earli|lat)er|ago|up|down|above|below"
    r"|before|after|right|(?:north|south|east|west)\w*|\w*clockwise|bce|morning|afternoon|evening"
)
_QUALIFIER = re.compile(rf"{_DIRECTION.pattern}|more|less|fewer|left|each|total|or")
_TOKEN = re.compile(r"(?<![\\\w])[^\W_]+")
_LAST_WORD = re.compile(r" ([io]n|at|by|for|of|to|each|total)$")  # "5 each" and "5 lamps on" say something by it
_ENDS_A_CLAUSE = re.compile(r"[:=] ?$|\S .*\b[a-z]+,? $")  # as "Tom has " does, and "Apollo " does not
_REASON = re.compile(r",? \(?(?:because|since|not)\b")
# Currencies and Chinese measure words, which are no part of a value. Two dollar signs enclose mathematics.
_SIGN = re.compile(r"[€£¥₹]|(?<=\\)\$|\$(?=-?[\d.])(?=(?:[^$]*\$[^$]*\$)*[^$]*$)|(?<=\d) ?[一-鿿]+")


@dataclass(frozen=True)
class Wording:
    phrase: str  # the value with its words, or alone if it stands in a sentence
    label: str  # what the value counts: its unit, its currency, or the noun after it
    before: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    is_optional: bool = True  # whether the value says as much without the words
    is_future: bool = False  # "in 5 years", which is not "5 years ago"

    def gives(self, gold: "Wording") -> bool:
        """Whether it has all the words of the gold answer, or leaves out optional ones and has no others."""
        words, wanted = self.before + self.after, gold.before + gold.after
        qualifiers, wanted_qualifiers = (set(filter(_QUALIFIER.fullmatch, w)) for w in (words, wanted))
        if not same_unit(self.label, gold.label) or (wanted_qualifiers and qualifiers - wanted_qualifiers):
            return False
        if gold.is_future and qualifiers & {"ago", "earlier"}:
            return False
        nouns = [word for word in (words if gold.before else self.after) if word not in qualifiers]
        return _within(wanted, words) or (gold.is_optional and _within(nouns, wanted))


def _within(words: Sequence[str], others: Sequence[str]) -> bool:
    in_order = iter(others)
    return all(word in in_order for word in words)


@lru_cache(maxsize=4096)
def read_wording(statement: str, value: str) -> Wording:
    """What a statement says besides the value that `stated_value` has found in it."""
    unit = unit_symbol(measure[2] if (measure := MEASURE.match(value)) else "".join(_SIGN.findall(statement)[:1]))
    if statement == value or (text := normalize(statement)) == value:
        return Wording(value, unit)
    text = text if value in text else spell_in_digits(text)
    parts = re.split(rf"(?<![\d.])(?:{'|'.join(map(re.escape, value.split(', ')))})(?!\.?\d)", text)
    lead, rest = (parts[0], parts[-1]) if parts[1:] else ("", "")
    before, after, clause = _words(lead), _words(tail := _REASON.split(rest)[0]), _ENDS_A_CLAUSE.search(lead)
    nouns = () if _FUNCTION_WORD.fullmatch("".join(_TOKEN.findall(tail)[:1])) else after
    after += tuple(_LAST_WORD.findall(tail))
    label = unit or next((noun for noun in nouns if not _QUALIFIER.fullmatch(noun)), "")
    is_phrase = not clause and 0 < len(before + after) < 3 and "**" not in statement
    is_name = (before and not clause) or re.match(r"\. \w| [A-Z]\w+ [A-Z]", tail)  # "Apollo 11", "221 Baker Street"
    describing = after if lead.endswith(("is ", "are ", "was ")) else before + after  # "The profit is" only names it
    is_optional = not is_name and not any(map(_DIRECTION.fullmatch, describing))
    phrase = text.removesuffix(rest) + tail if is_phrase else value
    return Wording(phrase, label, before, after, is_optional, is_future=lead.casefold() == "in ")


def _words(text: str) -> tuple[str, ...]:
    """In one spelling, and without function words. Arithmetic, such as "9 * 2 = " or "or 3/4", has none."""
    words = [word for word in _TOKEN.findall(text) if not _FUNCTION_WORD.fullmatch(word)]
    is_arithmetic = re.search(r"[-+*/=\\]|\bor\b", text) and not any(word.isalpha() and word != "or" for word in words)
    return () if is_arithmetic else tuple(map(_stem, words))


def _stem(word: str) -> str:
    if re.fullmatch(UNIT, f" {word}"):
        return unit_symbol(word)
    return re.sub(r"(?<=[xh])es$|(?<=\w\w[^\Ws])s$", "", re.sub(r"(?<=\w\w)ies$", "y", fold_case(word)))
