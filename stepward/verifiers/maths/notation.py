"""One spelling for what Markdown, LaTeX, Unicode and plain text each write their own way."""

import re
from collections.abc import Callable
from functools import lru_cache
from math import factorial

from stepward.verifiers.maths.boxes import read_group
from stepward.verifiers.maths.units import UNIT

MAX_ANSWER_LENGTH = 1000

_WRAPPER = re.compile(
    r"\\(text(?:bf|it|rm|normal)?|mbox|math(?:bf|rm|it)|boldsymbol|operatorname|vec|boxed|fbox) ?(?={)"
)
_SYMBOLS = str.maketrans(
    dict.fromkeys("−–—‐‑", "-")
    | {"×": r"\times ", "·": r"\cdot ", "÷": r"\div ", "⁄": "/", "±": r"\pm ", "≈": "=", "’": "'"}
    | {"π": r"\pi ", "∞": r"\infty ", "≤": r"\le ", "≥": r"\ge ", "∪": r"\cup ", "√": " sqrt"}
    | {"≠": r"\ne ", "∈": r"\in ", "∛": r"\sqrt[3]", "％": "%", "。": ".", "℃": "°C", "℉": "°F"}
    | {chr(ord("０") + digit): str(digit) for digit in range(10)}
    | {"½": " 1/2", "⅓": " 1/3", "⅔": " 2/3", "¼": " 1/4", "¾": " 3/4", "⅛": " 1/8"}
)
_SCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻₀₁₂₃₄₅₆₇₈₉", "0123456789-0123456789")
_BRACKETED = r"\(((?:[^()]|\([^()]*\))*)\)"
_LAST_BRACKETS = re.compile(r"(.*[\d}]) [(\[]([^()\[\]]*?)\.?[)\]]")  # as in "14 (ft)"
_UNIT = re.compile(f"{UNIT}| ")


def _dropped(markup: re.Match[str]) -> str:
    """Markup between two numbers must not leave them as one, or "43<br>5" would be 435."""
    before, after = markup.string[markup.start() - 1 : markup.start()], markup.string[markup.end() : markup.end() + 1]
    return "; " if before.isdecimal() and after.isdecimal() else ""


_REWRITES: list[tuple[re.Pattern[str], str | Callable[[re.Match[str]], str]]] = [
    (re.compile(pattern), replacement) if replacement else (re.compile(f"(?:{pattern})+"), _dropped)
    for pattern, replacement in [
        ("`", ""),
        (r"<sub>(\w+)</sub>", r"_{\1}"),
        (r"<sup>(-?\w+)</sup>", r"^{\1}"),
        (r"<<[^<>]*>>|</?\w{2,}>|~~[^~]+~~", ""),  # calculator notes, tags and what is struck out
        (r"(?![❌❎✗✘♔-♯])[☀-➿⭐\U0001f300-\U0001faff\ufe0f]", ""),  # emoji, but no cross, suit or sharp
        (r"(?<=\d) ?(?![十百千万亿萬億半])[一-鿿]{1,2}(?=[ .]*$)", ""),  # a Chinese measure word
        (r"(?:<=|\\leq(?:slant)?(?![a-z])) ?", r"\\le "),
        (r"(?:>=|\\geq(?:slant)?(?![a-z])) ?", r"\\ge "),
        (r"(?:(?<!\d)!=|\\neq(?![a-z])) ?", r"\\ne "),
        (r"\\lt\b", "<"),
        (r"\\gt\b", ">"),
        (r"(?<=\d)(?:,\\! ?|\{,\}|\\,)(?=\d{3})", ","),
        (r"(?<!\\)\\(?:[,;: ]|q?quad\b|displaystyle\b)|~", " "),
        (r"(?<!\\)\\(?:[!()\[\]]|(?:left|right)(?![a-z]))", ""),
        (r"\\([$%])", r"\1"),
        (r"\\[dt]frac", r"\\frac"),
        (r"\\frac ?(\d)", r"\\frac{\1}"),
        (r"(\\frac\{\d+\}) ?(\d)", r"\1{\2}"),
        (r"(?<=\d) and a half\b", ".5"),
        (r"\\approx\b", "="),
        (r"\^ ?(?:\\circ|\{\\circ\})|\\degree\b", "°"),
        (r"(?<=[\w)])\*\*(?=[\w(-])|(?<=\d) \*\* (?=\d)", "^"),
        (r"\*\*|__|(?<![\w)] )(?<![\w)])\*(?=\S)|(?<=\S)\*(?![\w(\\ -])", ""),  # emphasis, but no product
        (r"(?<=\d)(?<!(?<![\w.])0(?=x)) ?x ?(?=\d)", r" \\times "),
        (rf"(?<![\\a-z])sqrt ?(?:{_BRACKETED}|(\d+(?:\.\d+)?|[a-z]\b))", r"\\sqrt{\1\2}"),
        (rf"(?<![\\a-z])abs{_BRACKETED}", r"|\1|"),
        (r"\ba(?=(?:sin|cos|tan)\()", "arc"),
        (r"\blog(\d+)\(", r"log_{\1}("),
        (r"(?<![\\a-z])((?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|ln|log|exp)(?=[(^_]| [x-z\d]\b)", r"\\\1"),
        (r"(?<![\\a-z])pi\b", r"\\pi"),
        (r"(?<=\d)/(?=[a-z]{4}|day|hr)", " per "),
        (r"^(\d+)(?:st|nd|rd|th)\b", r"\1"),
        (r"(?<!\\)\b(?:infinity|inf|oo)\b", r"\\infty"),
        (rf"\^{_BRACKETED}|\^([-+]?\d+(?:\.\d+)?)", r"^{\1\2}"),
        (r"^([\dA-F]+) \(?(?:in )?base (\d+)\)?\.?$", r"\1_\2"),
        (r"\$", ""),  # a dollar and a delimiter of mathematics look alike, and neither bears on the value
    ]
]


@lru_cache(maxsize=4096)
def normalize(answer: str) -> str:
    """Drop markup and closing punctuation, and write symbols as LaTeX."""
    answer = _unwrap(" ".join(answer.split())).translate(_SYMBOLS)
    answer = re.sub("[⁰¹²³⁴⁵⁶⁷⁸⁹⁻]+", lambda power: "^" + power[0].translate(_SCRIPTS), answer)
    answer = re.sub(r"(\d+)!= ?(\d+)", _factorial_or_unequal, answer)
    answer = re.sub("[₀-₉]+", lambda index: f"_{{{index[0].translate(_SCRIPTS)}}}", answer)
    for pattern, replacement in _REWRITES:
        answer = pattern.sub(replacement, answer)
    answer = " ".join(answer.split()).lstrip(':= "“').rstrip('.,;: "”')
    bracketed = _LAST_BRACKETS.fullmatch(answer)
    return f"{bracketed[1]} {bracketed[2]}".strip() if bracketed and _UNIT.fullmatch(f" {bracketed[2]}") else answer


def _factorial_or_unequal(pair: re.Match[str]) -> str:
    """Tells the calculation "5!=120" from the claim "17!=18"."""
    is_factorial = len(pair[1]) < 3 and str(factorial(int(pair[1]))) == pair[2]
    return pair[0] if is_factorial else f"{pair[1]} != {pair[2]}"


def _unwrap(text: str) -> str:
    r"""Replace `\text{cm}` and its like by what they hold."""
    while (wrapper := _WRAPPER.search(text)) and (group := read_group(text, wrapper.end())):
        before, after = text[: wrapper.start()], text[group.end :]
        text = f"{before} {group.content}{'' if after.startswith(('^', '_')) else ' '}{after}"
    return text
