"""Which of Perspective's attributes a model can score, and how."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import TypeAlias

from upstander.schemas.class_names import class_key
from upstander.schemas.decision import Decision
from upstander.schemas.policy import BLOCKED_TERM
from upstander.web.api.perspective.scale import SCALES_FILE, Scales

Attribute: TypeAlias = Callable[[Decision], float]

_SCALES = Scales.model_validate_json(SCALES_FILE.read_bytes())
_CLASSES = {
    "IDENTITY_ATTACK": "identity_attack",
    "INSULT": "insult",
    "PROFANITY": "profanity",
    "SEXUALLY_EXPLICIT": "sexual_harassment",
    "THREAT": "threat",
}
_VARIANT = re.compile(r"(_EXPERIMENTAL)?(@\d+)?\Z")


def plain_name(requested: str) -> str:
    """
    >>> plain_name("TOXICITY@6"), plain_name("INSULT_EXPERIMENTAL")
    ('TOXICITY', 'INSULT')
    """
    return _VARIANT.sub("", requested)


@lru_cache(maxsize=8)
def attributes_of(classes: tuple[str, ...]) -> dict[str, Attribute]:
    """Those that a model with these classes can score."""
    own = {class_key(name): name for name in classes}
    attributes: dict[str, Attribute] = {"TOXICITY": _toxicity, "SEVERE_TOXICITY": _severity}
    for attribute, wanted in _CLASSES.items():
        if name := own.get(class_key(wanted)):
            attributes[attribute] = _of_class(name)
    return attributes


def _toxicity(decision: Decision) -> float:
    """A blocked term must pass any caller's threshold."""
    return 1.0 if BLOCKED_TERM in decision.classes else _SCALES.toxic.share(decision.score)


def _severity(decision: Decision) -> float:
    return min(_SCALES.severe.share(decision.score), _toxicity(decision))


def _of_class(name: str) -> Attribute:
    return lambda decision: _SCALES.toxic.share(decision.scores[name])
