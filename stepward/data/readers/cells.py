"""Turns a cell of any type into text."""

import json
import math
import re
import unicodedata
from decimal import Decimal
from typing import Any

# Numbers as programs print them: 51.0, 1e-05, 2.5E+21. "2e-1" may be about Euler's number, so it stays.
_PRINTED_FLOAT = re.compile(r"-?\d+\.0|-?\d(\.\d{1,20})?[eE][+-]\d\d")
_TYPED_NUMBER = re.compile(r"[-−–－]?(\d+|\d{1,3}([\u00a0\u2009\u202f]\d{3})+)([.．]\d+)?")
# With the words for TRUE and FALSE that Excel writes in other languages.
_RIGHT = re.compile(r"(?i)[1+ty✓✔✅]|true|yes|correct|right|good|chosen|accepted|pass(ed)?|wahr|vrai|verdadero|vero")
_WRONG = re.compile(r"(?i)[0fn✗✘❌]|-1?|false|no|incorrect|wrong|bad|rejected|fail(ed)?|falsch|faux|falso")


def as_text(value: Any) -> str | None:
    """`51.0` gives "51", `[1e-7]` gives "0.0000001", and a missing or blank cell gives None."""
    match value:
        case None:
            return None
        case float():
            return _without_exponent(str(value)) if math.isfinite(value) else None
        case list() | tuple():
            return ", ".join(filter(None, map(as_text, value))) or None
        case bool() | dict():
            return json.dumps(value, ensure_ascii=False)
    text = str(value).strip()
    if _TYPED_NUMBER.fullmatch(text):  # full-width digits, a typographic minus, thousands set apart
        text = re.sub("[−–]", "-", unicodedata.normalize("NFKC", text)).replace(" ", "")
    return _without_exponent(text) if _PRINTED_FLOAT.fullmatch(text) else text or None


def as_verdict(value: Any) -> bool | None:
    """Whether a cell says right or wrong. None if it says neither."""
    text = as_text(value) or ""
    return True if _RIGHT.fullmatch(text) else False if _WRONG.fullmatch(text) else None


def _without_exponent(number: str) -> str:
    digits = f"{Decimal(number) or Decimal(0):f}"  # minus zero is zero
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits
