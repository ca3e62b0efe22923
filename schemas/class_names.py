"""How a class's name is read, the same in a file's labels and in a verdict."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

ABUSE_WORDS = re.compile(
    "toxic|insult|threat|abus|bully|hate|harass|offens|obscen|profan|sexis|racis|misogyn|flagged"
)
_HARMLESS = re.compile(
    r"(is ?)?(harmless|benign|normal|neutral|neither|none|nothing|no|false|ok|okay|clean|safe|fine"
    r"|ham|acceptable|appropriate|allowed|approved|none of these|false (positive|alarm)"
    rf"|no[nt]? ?(cyber ?)?({ABUSE_WORDS.pattern}|violat)[ \w]*)"
)
_NUMBER = re.compile(r"[-+]?[.,]?\d+([.,]\d+)*")
_SEPARATORS = re.compile(r"[ _\-\u2010-\u2015]+")


def class_name(written: str) -> str:
    """One spelling, whatever the letter case, the letters' form and the punctuation at the ends.

    >>> [class_name(name) for name in (' "Insult."', "\uff29nsult", "Hate (racial)", "-1", "?")]
    ['insult', 'insult', 'hate (racial)', '-1', '?']
    """
    folded = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", written).casefold())
    name = " ".join(folded.split())
    if _NUMBER.fullmatch(name):
        return name
    bare = name.strip("".join(filter(_is_punctuation, set(name))))
    return bare + ")" * (bare.count("(") > bare.count(")")) or name


@lru_cache(maxsize=1_024)
def class_key(written: str) -> str:
    """What two names of one class share. It is for comparing them, and not for showing.

    >>> class_key("Self-harm") == class_key("self harm") == class_key("self_harm")
    True
    """
    return _SEPARATORS.sub(" ", class_name(written))


def is_harmless(written: str) -> bool:
    """
    >>> [is_harmless(name) for name in ("None", "not_toxic", "OK!", "insult")]
    [True, True, True, False]
    """
    return _HARMLESS.fullmatch(class_key(written)) is not None


def classes_named(written: Iterable[str]) -> list[str]:
    """The distinct classes among these names. A word for "harmless" names none.

    >>> classes_named(["Insult", "none", "insult."])
    ['insult']
    """
    return list(dict.fromkeys(class_name(name) for name in written if not is_harmless(name)))


def _is_punctuation(character: str) -> bool:
    """Spaces and invisible characters count too."""
    return unicodedata.category(character).startswith(("P", "Z", "Cf"))
