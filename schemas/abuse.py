"""Which classes are abuse: all but `self_harm`, which is a call for help and accuses nobody."""

from collections.abc import Iterable

from upstander.schemas.class_names import class_key

SELF_HARM = "self_harm"
OTHER_ABUSE = "other"  # what a verdict calls abuse of no class that the model has
_SELF_HARM_KEY = class_key(SELF_HARM)


def is_abuse(name: str) -> bool:
    return class_key(name) != _SELF_HARM_KEY


def abuse_among(classes: Iterable[str]) -> list[str]:
    """
    >>> abuse_among(["insult", "Self-harm"])
    ['insult']
    """
    return list(filter(is_abuse, classes))


def calls_for_help(classes: Iterable[str]) -> bool:
    return not all(map(is_abuse, classes))
