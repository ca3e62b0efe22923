"""The verdicts that a post can be given, and the keys that give them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from upstander.cases.model import Case
from upstander.schemas.classes import (
    OTHER_ABUSE,
    abuse_among,
    describe,
    help_classes,
)
from upstander.web.console.pages import Refused
from upstander.web.console.wording import class_label

_DIGITS = "123456789"


@dataclass(frozen=True)
class Choice:
    name: str
    key: str | None

    @property
    def meaning(self) -> str:
        return describe(self.name).meaning


@dataclass(frozen=True)
class Choices:
    abuse: list[Choice]
    help: list[Choice]

    @property
    def all(self) -> list[Choice]:
        return [*self.abuse, *self.help]

    def checked(self, names: Sequence[str]) -> list[str]:
        """These classes, if there are some and all are on offer."""
        if not names or not set(names) <= {choice.name for choice in self.all}:
            raise Refused("Choose at least one of the kinds that are listed.")
        return list(dict.fromkeys(names))


def choices_for(cases: Iterable[Case]) -> Choices:
    """They depend on the model alone, so they tell nothing about a post, and the keys stay put."""
    classes = list(dict.fromkeys(name for case in cases for name in case.choices))
    abuse = abuse_among(classes)
    abuse = list(dict.fromkeys([*abuse, *[OTHER_ABUSE] * (len(abuse) != 1)]))
    return Choices(_with_keys(abuse, _DIGITS), _with_keys(help_classes(classes), "h"))


def _with_keys(names: Sequence[str], keys: str) -> list[Choice]:
    """The first of them get a key each."""
    key_of = dict(zip(names, keys, strict=False))
    return [Choice(name, key_of.get(name)) for name in names]


def flagged_as(case: Case) -> list[str]:
    """The classes of a verdict that agrees with the flag. A blocked term is not one of them."""
    return [name for name in case.decision.classes if name in case.choices] if case.decision else []


def verdict_words(classes: Sequence[str]) -> str:
    """
    >>> verdict_words([]), verdict_words(["insult", "threat"])
    ('nothing wrong', 'insult, threat')
    """
    return ", ".join(class_label(name).lower() for name in classes) or "nothing wrong"
