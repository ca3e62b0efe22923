"""How many posts each reviewed post stands for."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from upstander.measuring.bands import UNFLAGGED, WEIGHT_UNIT, Tally
from upstander.measuring.estimates import best_guesses
from upstander.measuring.joining import Cell, Entry, Ruling, Sighting
from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import Opinion

_LEAST_COVERED = 0.8


@dataclass(frozen=True)
class ReviewedAudit:
    opinions: Mapping[str, Opinion]  # by model
    ruling: Ruling
    weight: float


def reviewed_audits(audits: Sequence[Entry]) -> list[ReviewedAudit]:
    """A weighted sample of the traffic, in which a band's reviewed audits stand for all of it.

    It is empty where bands that nobody reviewed hold over a fifth of the flagged posts, or of the
    unflagged: what is left is then no fair sample.
    """
    drawn = [
        (_cell(sighting), sighting, entry.ruling, 1 / sighting.audit_chance)
        for entry in audits
        if (sighting := entry.sighting) and sighting.audit_chance
    ]
    sizes: Counter[Cell] = Counter()
    reviewed: Counter[Cell] = Counter()
    for cell, _, ruling, weight in drawn:
        sizes[cell] += round(weight * WEIGHT_UNIT)
        reviewed[cell] += round(weight * WEIGHT_UNIT) if ruling else 0
    for unflagged in (True, False):
        side = {cell: size for cell, size in sizes.items() if (cell.band in UNFLAGGED) == unflagged}
        if sum(side[cell] for cell in side if reviewed[cell]) < _LEAST_COVERED * sum(side.values()):
            return []
    return [
        ReviewedAudit(
            {opinion.model: opinion for opinion in sighting.opinions},
            ruling,
            weight * sizes[cell] / reviewed[cell],
        )
        for cell, sighting, ruling, weight in drawn
        if ruling
    ]


class Weights:
    """Weights for every reviewed post, audit or not, that add up to the live estimates."""

    def __init__(self, totals: Mapping[Cell, Tally]) -> None:
        self._scales: dict[tuple[Cell, bool], float] = {}
        for cell, tally in totals.items():
            if cell.class_ == ALL and tally.weight:
                guess = best_guesses({cell.band: tally})[cell.band]
                abusive_others = tally.abusive - tally.abusive_audits
                harmless_others = tally.reviewed - tally.reviewed_audits - abusive_others
                harmless_weight = tally.weight - tally.abusive_weight
                for abusive, posts, weight in (
                    (True, guess.abusive - abusive_others, tally.abusive_weight),
                    (False, guess.posts - guess.abusive - harmless_others, harmless_weight),
                ):
                    self._scales[cell, abusive] = posts * WEIGHT_UNIT / weight if weight else 1

    def of(self, sighting: Sighting, ruling: Ruling) -> float:
        """Audits share the posts of their band that nobody reviewed; any other is itself alone."""
        if not sighting.audit_chance:
            return 1.0
        return self._scales.get((_cell(sighting), bool(ruling.classes)), 1) / sighting.audit_chance


def _cell(sighting: Sighting) -> Cell:
    return Cell(sighting.model, ALL, sighting.bands[ALL] or 0)
