"""From our scores to Perspective's scale: the share of raters who would call a comment toxic."""

from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

SCALES_FILE = Path(__file__).with_name("scales.json")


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
