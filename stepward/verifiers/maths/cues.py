"""The words that show how a response stands to a value: it remarks on it, denies it, hedges it or corrects it."""

import re

from stepward.verifiers.maths.notation import normalize
from stepward.verifiers.maths.number_words import spell_in_digits

SENTENCE_END = re.compile(
    r"""\n|。|</answer>|,(?= ?"\w+":)|(?<!\bM[rs])(?<!\bMrs)(?<!\bDr)(?<!\\)(?:[.!?]\**|\.\$+) (?![a-z=])"""
)
_MARKUP = r"(?:[\s$*,:(]|\\[(\[]|\\text ?\{|\})"
_WRONG = r"(?:wrong|incorrect|mistaken|not (?:right|correct|the answer))"
_MAYBE = r"maybe|perhaps|possibly|probably|alternatively|otherwise|(?:could|might|may|can also)(?: \w+){0,3}? be"

# A remark gives someone else's answer, or the answer to another question.
_OTHERS_ANSWER = (
    r"^\W*(?:some|many|people|(?:one|you) might)(?: \w+){0,2} (?:say|think|pick|choose|guess|answer|get|write)\b"
    r"|\b(?:common|frequent)\w*(?: \w+)? (?:mistake|error|answer|trap)|\b(?:wrong|incorrect|naive) answer is"
    r"|\b(?:tempt(?:ing|ed) to|mistakenly|wrongly) (?:say|think|conclude|answer|pick|choose)\b"
)
REMARK = re.compile(
    rf"(?i){_OTHERS_ANSWER}|^(?=.*(?:\bwould|'d)\b)(?:\W*(?:with|ignoring)|.*\b(?:if|had|without|were|suppose))\b"
)

# A denial comes before its value, and IS_WRONG after it.
DENIAL = re.compile(
    r"(?i)(?:\b(?:not|never|cannot|neither|nor|whether|doubt|except|(?:any|every|all)\w*(?: \w+)? but"
    r"|(?:other|rather) than|instead of)|n't)"
    rf"(?: (?:be|have|equal|to|\w+ly|think|that|the))*{_MARKUP}*$|{_OTHERS_ANSWER}"
)
_ENDS = r"[^\w\n]*(?:\n|$)"
IS_WRONG = re.compile(
    rf"(?i)(?:[ $*,]|\\[)\]])*(?:\?|(?:\w+ )??(?:is|was|would be) {_WRONG}"
    r"|(?:\w+ )??(?:(?:can|could|must)(?: ?not|'t|n't) be|(?:is|was)n't) (?:right|correct|the answer)\b"
    rf"|(?:(?:\.\.\. ?)?(?:not|never)|(?:is|was)(?: not|n't)(?: it)?|does(?: not|n't) work"
    rf"|(?:is|was) (?:false|impossible|too \w+)){_ENDS})"
    rf"|[$*]* ?[,(-] ?(?:{_WRONG}|no|false){_ENDS}"  # without the mark, "5 wrong" may count wrong answers
)

# A hedge leaves two values standing.
OR = re.compile(rf"(?i)[ ,(]*\b(?:or(?: (?:{_MAYBE}))?|{_MAYBE}|unless)\b ?")
ALTERNATIVE = re.compile(rf"(?i)\b(?:{_MAYBE}|another|alternat\w+|possible answer)\b|^\W*or\b|\bor{_MARKUP}*$")
OPENS_ALTERNATIVE = re.compile(r"(?i)^\W*(?:or|alternatively|maybe|perhaps|otherwise|another)\b")
CONDITION = re.compile(
    r"(?i)\b(?:if|unless|otherwise|assuming|depending|by the way)\b|^\W*(?:note|for|bonus|case)\b|'s answer"
)

# A retraction says that the answer was wrong. A correction need only go back to it.
_RETRACTION = re.compile(
    rf"(?i)(?:\b(?:that|this|it|which|answer|I)(?:'s| is| was| seems| looks| must be)(?: \w+ly)? {_WRONG}"
    r"|n't (?:\w+ )?(?:right|correct)|\bmy (?:mistake|bad)"
    r"|(?<!if )\bI (?:\w+ )?(?:made an? (?:mistake|error)|mis\w+ed|forgot)"
    r"|\b(?:scratch|ignore|disregard) (?:that|this|the above)|\bjust kidding|\boops|\bcorrection|\bwait\W+no)\b"
)
REJECTED_OPTION = re.compile(rf"\n\W{{0,4}}(?:Option )?[A-H][).:].*{_WRONG}.*")  # which retracts nothing
CORRECTION = re.compile(
    rf"{_RETRACTION.pattern}|\b(?:wait|second thoughts?|correcting|I meant?|make that|I first)\b|\b(?:no|sorry),"
    r"|\blet(?: me|'s) re(?:do|consider|think|calculate|compute)\b|(?:^\W*|[.,\n] ?|(?:is|'s) )actually\b"
)
_CONFIRMATION = re.compile(r"(?i)\b(?:yes|correct|right|checks? out|match\w*|confirm\w*|holds|works)\b\W*$|[✓✔✅]")

_VALUE = r"-?\.?\d+(?:[.,/]\d+)*%?|\\(?!text)[a-z]+\S*|\b(?:(?-i:[B-H]|A(?! [a-z]))|yes|no|true|false)\b(?![ '][a-z])"
_LINKING_WORDS = (
    rf"(?:{_MARKUP}|\b(?:it|is|even|about|also|just|rather|else|option|the answer|[a-z] ?=)(?:'s)?){{0,12}}"
)
ALSO_POSSIBLE = r"\W? (?:is|would be|seems) (?:also|equally|another) (?:an? )?(?:possib|plausib|likely|valid|correct)"
_OFFER = re.compile(
    rf"(?i)(?:(?:^\W*(?:\w+ )?\W*|[.\n(] ?)\bor|\b(?:{_MAYBE}))\b{_LINKING_WORDS}({_VALUE})"  # "Or perhaps 4"
    rf"|({_VALUE}){ALSO_POSSIBLE}"
    rf"|(?m:^(?:\w+,? ){{0,2}}it(?:'s| is| should be) ({_VALUE})$)"  # "Hmm, it is 4"
)


def offered_values(value: str, text: str) -> list[str]:
    """The values that the text after a value offers in its place: "It could also be 4", "Wait, it is 4"."""
    if re.fullmatch(r"[\d\sA-H.,;$*]*", text):  # the rest of a list, unless it is the text of the option "C. 18"
        return re.findall("[A-H]" if value.isalpha() else _VALUE, text)
    text = spell_in_digits("\n".join(map(normalize, SENTENCE_END.split(text))))
    offered = ["".join(groups) for groups in _OFFER.findall(text)]
    if (correction := CORRECTION.search(text)) and not _CONFIRMATION.search(text):
        offered += re.findall(f"(?i){_VALUE}", text[correction.end() :])[-1:]
    return offered


def is_retracted(text: str) -> bool:
    """Whether the text after an answer takes it back."""
    return bool(IS_WRONG.match(text) or _RETRACTION.search(REJECTED_OPTION.sub("", text)))


def last_sentence(text: str) -> str:
    """The unfinished sentence at the end of the text. One that announces a displayed formula goes on over the break."""
    return SENTENCE_END.split(re.sub(r"(?<![.!?\n])\n+(?:(?:\\\[|\$\$)\n?)?$", " ", text[-400:]))[-1]
