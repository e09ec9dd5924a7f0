"""The units whose spellings are known. Any other is a noun, as "apples" is (`wording.py`)."""

import re
from functools import lru_cache

_SPELLINGS = {
    "%": "percent|per cent",
    "°": "degrees?|deg",
    **{f"°{name[0]}": f"(?:° ?|degrees? )(?:{name}|{name[0]})|{name}" for name in ("celsius", "fahrenheit")},
    "rad": "radians?",
    "mm": "millimet(?:er|re)s?",
    "cm": "centimet(?:er|re)s?",
    "m": "met(?:er|re)s?",
    "km": "kilomet(?:er|re)s?",
    "inch": r"inches|in(?! ?\w)",
    "ft": "foot|feet",
    "yd": "yards?",
    "mi": "miles?",
    "mg": "milligrams?",
    "g": "grams?",
    "kg": "kilograms?|kilos?",
    "oz": "ounces?",
    "lb": "lbs|pounds?|£",
    "ml": "millilit(?:er|re)s?|(?-i:mL)",
    "l": "lit(?:er|re)s?",
    "gal": "gallons?",
    "s": "seconds?|secs?",
    "min": "minutes?|mins",
    "h": "hours?|hrs?",
    "day": "days",
    "week": "weeks",
    "month": "months",
    "year": "years",
    "¢": "cents?",
    "usd": r"dollars?|\$",
    "eur": "euros?|€",
    "am": r"a\.m\.?",
    "pm": r"p\.m\.?",
    "mph": "mi/h",
    "kph": "km/h",
    **{f"{name[0]}B": f"{name}bytes?|(?-i:{name[0].lower()}B)" for name in ("Kilo", "Mega", "Giga", "Tera")},
    **{name: f"{name}s|(?-i:{name[0].upper()})" for name in ("newton", "joule", "watt", "volt", "kelvin")},
    "kw": "kilowatts?",
    "kwh": "kilowatt[- ]hours?",
    "hz": "hertz",
    "Pa": "pascals?",
    "ohm": "ohms|Ω",
}
_CASE_MATTERS = re.compile("(?i)[ghms]|m[glm]|[kmgt]b|pa")  # Mg is not mg, nor Mb MB
_POWERS = {"square": "2", "sq": "2", "cubic": "3", "squared": "2", "cubed": "3"}
_ANY = "|".join(f"{spellings}|{symbol}" for symbol, spellings in reversed(_SPELLINGS.items()))
_ONE = rf"(?:(?:square|sq|cubic) )?(?:{_ANY})(?![a-z])(?:\^\{{[23]\}}| squared| cubed)?"

# A letter that touches its number, as in 2m, is a variable.
UNIT = rf"(?i:(?: |(?![a-z]\b)){_ONE}(?:(?: ?/ ?| per ){_ONE})?)"
MEASURE = re.compile(rf"(.*?(?:[\d}})]|\\pi))({UNIT})$")  # a number or a formula, and its unit


@lru_cache(maxsize=1024)
def unit_symbol(unit: str) -> str:
    """One name for all spellings of a unit that matches `UNIT`: "square metres" and "m^{2}" give "m2"."""
    unit = "/".join(_simple_symbol(part.strip()) for part in re.split("(?i)/| per (?!cent$)", unit.strip()))
    return {"mph": "mi/h", "kph": "km/h"}.get(unit, unit)


def same_unit(a: str, b: str) -> bool:
    """A unit may be left out, as may the scale of a temperature, but it may not be changed."""
    return not a or not b or a == b or ("°" in (a, b) and a[0] == b[0])


def _simple_symbol(unit: str) -> str:
    words = re.split(r"[ ^{}]+", unit.rstrip("}"))
    powers = [word for word in words if word.lower() in _POWERS or word.isdecimal()]
    name = " ".join(word for word in words if word not in powers)
    symbol = next((s for s, spellings in _SPELLINGS.items() if re.fullmatch(spellings, name, re.IGNORECASE)), name)
    symbol = symbol if _CASE_MATTERS.fullmatch(symbol) else symbol.lower()
    return symbol + "".join(_POWERS.get(power.lower(), power) for power in powers)
