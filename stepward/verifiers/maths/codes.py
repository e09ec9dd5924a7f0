"""Digits that are no number and no calculation: dates, ranges, phone numbers, versions and other codes."""

import re
from functools import lru_cache

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?i:(?:{'|'.join(_MONTHS)})(?:r?uary|ch|il|e|y|ust|t|(?:t?em|o)ber)?)\b\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?\b"
DATE = re.compile(rf"\b(?:(?:{_DAY}(?: of |\.? |-){_MONTH}|{_MONTH} {_DAY})(?:,?[ -]\d{{4}})?|{_MONTH},? \d{{4}})")
_NUMBER = r"-?[€£¥₹]?\d+(?:[,.:]\d+)*[%°]?"
_CODE = re.compile(
    rf"""(?:\+\d*\ )?\+?(?:\(\d+\)\ ?)?{_NUMBER}(?:\ ?(?:-|to)\ ?{_NUMBER})+  # 2024-03-05, (555) 123-4567, 3 to 5
      | \d+([/.])\d+(?:\1\d+)+ | 0\d/\d+ | \d+/0\d+                         # 04/06/2021, 1.2.3, 04/06
      | 0\d\d\d+                                                            # 02134; but a contest writes 33 as 033
      | (?!-?[\d.]+[eE]-?\d+$)(?=.*[a-zA-Z]\d)[a-zA-Z\d.-]+                 # B12, v1.2; but not 2e5
    """,
    re.VERBOSE,
)


@lru_cache(maxsize=4096)
def read_code(answer: str) -> str | None:
    """One spelling of the code that a normalized answer is, if it is one: "5 March 2024" gives "2024-3-5"."""
    if DATE.fullmatch(answer):
        month = _MONTHS.index(re.findall("|".join(_MONTHS), answer.lower())[0]) + 1
        year, day = ("".join(re.findall(rf"\b\d{{{digits}}}(?!\d)", answer)) for digits in ("4", "1,2"))
        return f"{year}-{month}-{day.lstrip('0')}"
    if not _CODE.fullmatch(answer):
        return None
    return re.sub(r"(?<![\w.,:])0(?=\d\b)|[ %]", "", answer.replace(" to ", "-"))
