"""The verdicts that a post can be given, and the keys that give them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from upstander.cases.model import Case
from upstander.schemas.abuse import OTHER_ABUSE, SELF_HARM, abuse_among, is_abuse
from upstander.web.console.pages import Refused
from upstander.web.console.wording import class_label

_DIGITS = "123456789"
_MEANINGS = {
    "insult": "Name-calling, contempt, or shutting someone out",
    "threat": "Threatening someone, or wishing them harm",
    "identity_attack": "An attack on race, religion, sex, sexuality, origin or disability",
    "sexual_harassment": "Sexual demands or remarks aimed at someone",
    "profanity": "Swearing that breaks your rules",
    OTHER_ABUSE: "Abuse of any other kind",
    SELF_HARM: "The writer may harm themselves. This accuses nobody",
}


@dataclass(frozen=True)
class Choice:
    name: str
    key: str | None

    @property
    def meaning(self) -> str:
        return _MEANINGS.get(self.name, "")


@dataclass(frozen=True)
class Choices:
    abuse: list[Choice]
    help: Choice

    @property
    def all(self) -> list[Choice]:
        return [*self.abuse, self.help]

    def checked(self, names: Sequence[str]) -> list[str]:
        """These classes, if there are some and all are on offer."""
        if not names or not set(names) <= {one.name for one in self.all}:
            raise Refused("Choose at least one of the kinds that are listed.")
        return list(dict.fromkeys(names))


def choices_for(cases: Iterable[Case]) -> Choices:
    """They depend on the model alone, so they tell nothing about a post, and the keys stay put."""
    classes = list(dict.fromkeys(name for case in cases for name in case.choices))
    abuse = abuse_among(classes)
    abuse = list(dict.fromkeys([*abuse, *[OTHER_ABUSE] * (len(abuse) != 1)]))
    keys = dict(zip(abuse, _DIGITS, strict=False))
    help_name = next((name for name in classes if not is_abuse(name)), SELF_HARM)
    return Choices([Choice(name, keys.get(name)) for name in abuse], Choice(help_name, "h"))


def flagged_as(case: Case) -> list[str]:
    """The classes of a verdict that agrees with the flag. A blocked term is not one of them."""
    return [name for name in case.decision.classes if name in case.choices] if case.decision else []


def verdict_words(classes: Sequence[str]) -> str:
    """
    >>> verdict_words([]), verdict_words(["insult", "threat"])
    ('nothing wrong', 'insult, threat')
    """
    return ", ".join(class_label(name).lower() for name in classes) or "nothing wrong"
