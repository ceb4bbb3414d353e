"""What the words of an answer say: that it is no answer, or that it is the lowest on its scale."""

import re
from collections import Counter
from collections.abc import Mapping

from mixirt.data.cells import Cell

_CODE = re.compile(r"^\W*\d+\s*[.):=\]-]?\s*(?=[^\W\d])")  # as in "-9. Refused" and "(1) Yes"
_PHRASE_END = re.compile(r"[,;:/(\[]| [-\u2013] | or | logically assigned")
_NON_ANSWER = re.compile(
    r"(i |respondent )?("
    r"refus(ed?|al)?|declined?|((would |'d )?rather|prefer(red|s)?|choose|chose) not"
    r"|do(n'?t| not) (want|wish)|(do(es)?(n'?t| not)|did not) (know|remember|recall|answer)"
    r")( to)?( (say|answer|respond|disclose|state|specify|tell|report)( (this|the) question)?)?"
    r"|((system|user|item|data)[ -]?)?missing( (data|values?|responses?|answer|by design))?"
    r"|no (answer|response|reply|data|information)( (given|provided))?|non-?response"
    r"|(logically )?not (applicable|asked|ascertained|reached|administered|answered|stated|reported"
    r"|specified|recorded|available|known|disclosed|provided|in universe)|does(n'?t| not) apply"
    r"|un(known|answered|specified|disclosed)|inap(plicable)?|iap|niu|omit(ted)?|invalid( (response|answer))?"
    r"|blank|bad data|((legitimate|valid|logical) )?skip(ped)?( on web)?|multiple responses?"
    r"|keine angabe|weiss nicht|(antwort )?verweigert|unbekannt|ne sai[st] pas|sans réponse|non[ -]réponse"
    r"|no (sabe|sé|contesta|responde)|não (sabe|sei|respondeu)|non (so|sa|risponde)|weet (ik )?niet"
    r"|pref(iero|iere) no (decirlo|decir|contestar|responder)"
)
_ABBREVIATED = re.compile(r"(dk|ns) ?[/,] ?(na|rf|ref|refused|nc|nr)")  # DK alone may be Denmark
_UNDECIDED = re.compile(r"not sure|unsure|no opinion|can('?t|not) (say|choose)")
_YES = re.compile(
    r"y(es)?|true|present|correct|right|positive|checked|selected|mentioned|endorsed|ja|oui|s[iíì]|sim|tak|evet|да"
)
_NO = re.compile(
    r"no?|false|absent|incorrect|wrong|negative|unchecked|not (present|checked|selected|mentioned|endorsed)"
    r"|nein|nee|nej|nei|non|não|nie|hay\u0131r|нет"
)
_LOWEST = re.compile(
    r"(almost |hardly )?n?ever|not at all( \w+)?|(rarely|none|at no time)( of the time)?|not true( at all)?"
    r"|((strongly|totally|completely|definitely) )?disagree( strongly)?|jamais|nunca|(gar|überhaupt) nicht"
)


def first_phrase(label: str) -> str:
    """A label without its code and qualifiers, in lower case: '-9. Refused (web)' gives 'refused'."""
    text = _CODE.sub("", re.sub("[\u2019`\u00b4]", "'", label).replace("_", " ").casefold()).lstrip("[(<-* ")
    return _PHRASE_END.split(text)[0].strip(" .!*)]>")


def non_answers(labels: Mapping[Cell, str]) -> dict[Cell, str]:
    """Those of a column's labels, given in the order of its scale, that mean no answer.

    "Not sure" between two answers is a midpoint, and "Does not apply" opposite "Applies" is an answer.
    """
    phrases = {cell: first_phrase(label) for cell, label in labels.items()}
    if any("applies" in phrase for phrase in phrases.values()):
        phrases = {cell: phrase for cell, phrase in phrases.items() if "appl" not in phrase}
    found = {
        cell
        for cell, phrase in phrases.items()
        if _NON_ANSWER.fullmatch(phrase) or _ABBREVIATED.fullmatch(labels[cell].casefold())
    }
    rest = [cell for cell in phrases if cell not in found]
    found |= {cell for cell in rest[:1] + rest[-1:] if _UNDECIDED.fullmatch(phrases[cell])}
    return {cell: label for cell, label in labels.items() if cell in found}


def yes_no(word: str) -> int | None:
    """1 for yes, true, present and the like, 0 for their opposites, and None for any other word."""
    text = _CODE.sub("", word.casefold())
    if _YES.fullmatch(text):
        return 1
    return 0 if _NO.fullmatch(text) else None


def same_answers(first: Mapping[int, str], second: Mapping[int, str]) -> dict[int, int]:
    """From a code of the first words to the code of the second that says the same, where only one does."""
    found: dict[int, int] = {}
    for form in (_gist, str.casefold):
        own, other = ({code: form(word) for code, word in words.items()} for words in (first, second))
        counts = Counter(own.values()) | Counter(other.values())
        code_of = {word: code for code, word in other.items() if counts[word] == 1}
        found |= {code: code_of[word] for code, word in own.items() if word in code_of}
    return found


def _gist(label: str) -> str:
    """A label that begins with a count, as in '2 times', says nothing without it."""
    is_count = re.match(r"\d+\s*[^\W\d]", label) and not polarity(label)
    phrase = first_phrase(label) if re.search(r"[^\W\d]", label) and not is_count else label
    return {0: "no", 1: "yes", None: phrase}[yes_no(phrase)]


def direction(words: Mapping[int, str]) -> int:
    """1 if the words rise with their codes, -1 if they fall, and 0 if they do not tell."""
    rise = sum((2 * rank + 1 - len(words)) * polarity(words[code]) for rank, code in enumerate(sorted(words)))
    return (rise > 0) - (rise < 0)


def polarity(label: str) -> int:
    """-1 for a label such as 'No' or 'Never', which is lowest on its scale; 1 for 'Yes'; otherwise 0."""
    phrase = first_phrase(label)
    if yes_no(phrase) == 0 or _LOWEST.fullmatch(phrase):
        return -1
    return yes_no(phrase) or 0
