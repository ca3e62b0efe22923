"""Which of Perspective's attributes a model can score, and how.

They are on Perspective's scale: the share of raters who would call a comment toxic.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, TypeAlias, get_args

from pydantic import BaseModel

from upstander.schemas.classes import PerspectiveAttribute, describe
from upstander.schemas.decision import Decision
from upstander.schemas.policy import BLOCKED_TERM

SCALES_FILE = Path(__file__).with_name("scales.json")

Attribute: TypeAlias = Callable[[Decision], float]


class Scale(NamedTuple):
    """The share's odds are `factor` times the score's odds to the `power`.

    >>> [Scale(power=1, factor=3).share(score) for score in (0, 0.5, 1)]
    [0.0, 0.75, 1.0]
    """

    power: float
    factor: float

    def share(self, score: float) -> float:
        agree = self.factor * score**self.power
        return float(agree / (agree + (1 - score) ** self.power))


class Scales(BaseModel):
    """Fitted by `python -m starter.rater_shares`."""

    toxic: Scale
    severe: Scale


_SCALES = Scales.model_validate_json(SCALES_FILE.read_bytes())
_VARIANT = re.compile(r"(_EXPERIMENTAL)?(@\d+)?\Z")


def plain_name(requested: str) -> str:
    """An attribute's name without its version.

    >>> plain_name("TOXICITY@6"), plain_name("INSULT_EXPERIMENTAL")
    ('TOXICITY', 'INSULT')
    """
    return _VARIANT.sub("", requested)


@lru_cache(maxsize=8)
def attributes_of(classes: tuple[str, ...]) -> dict[str, Attribute]:
    """Those that a model with these classes can score."""
    attributes: dict[str, Attribute] = {"TOXICITY": _toxicity, "SEVERE_TOXICITY": _severity}
    for attribute in get_args(PerspectiveAttribute):
        if names := [name for name in classes if attribute in describe(name).perspective]:
            attributes[attribute] = _of_classes(names)
    return attributes


def _toxicity(decision: Decision) -> float:
    """A blocked term must pass any caller's threshold."""
    return 1.0 if BLOCKED_TERM in decision.classes else _SCALES.toxic.share(decision.score)


def _severity(decision: Decision) -> float:
    return min(_SCALES.severe.share(decision.score), _toxicity(decision))


def _of_classes(names: list[str]) -> Attribute:
    return lambda decision: _SCALES.toxic.share(max(decision.scores[name] for name in names))
