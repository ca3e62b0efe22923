"""Joining decisions with verdicts. The result depends on neither their order nor their repeats."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from typing import NamedTuple, Self

from upstander.measuring.bands import Tally, bands_of
from upstander.measuring.thresholds import ALL
from upstander.schemas.decision import Audit, Flag, Opinion

# Not a class: among abusive verdicts, it counts those that name none of the model's classes.
UNMATCHED = ""
_MOST_VERSIONS = 50


class Cell(NamedTuple):
    model: str
    class_: str
    band: int


class Sighting(NamedTuple):
    """What is kept of a decision: no text, and no person."""

    time: int  # milliseconds
    model: str
    bands: dict[str, int | None]
    audit_chance: float | None = None
    opinions: tuple[Opinion, ...] = ()  # of an audit: the live model's, then any shadow's

    @classmethod
    def of(cls, decision: Flag | Audit) -> Self:
        time, bands = milliseconds(decision), bands_of(decision, decision.chance)
        if not decision.chance or (isinstance(decision, Flag) and not decision.audited):
            return cls(time, decision.model, bands)
        live = Opinion(**{name: getattr(decision, name) for name in Opinion.model_fields})
        opinions = (live, decision.shadow) if decision.shadow else (live,)
        return cls(time, decision.model, bands, decision.chance, opinions)

    @property
    def rank(self) -> tuple[int, str, float, str]:
        """The earliest counts. The rest only breaks ties."""
        return self.time, self.model, -(self.audit_chance or 0), str(self.bands)


class Ruling(NamedTuple):
    """A verdict, which sorts by when and where Kafka took it."""

    time: int  # milliseconds
    partition: int
    offset: int
    classes: tuple[str, ...]


class Entry(NamedTuple):
    """All that is known under one decision's id. A verdict may be here before its decision."""

    sighting: Sighting | None = None
    by_id: Ruling | None = None
    by_post: Ruling | None = None

    @property
    def ruling(self) -> Ruling | None:
        return max(filter(None, (self.by_id, self.by_post)), default=None)

    def with_sighting(self, sighting: Sighting) -> Self:
        if self.sighting and self.sighting.rank <= sighting.rank:
            return self
        return self._replace(sighting=sighting)

    def with_ruling(self, ruling: Ruling) -> Self:
        return self._replace(by_id=max(ruling, self.by_id or ruling))

    def tallies(self) -> Iterator[tuple[Cell, Tally]]:
        """What this decision adds to the sums."""
        if (sighting := self.sighting) is None:
            return
        found = None
        if ruling := self.ruling:
            found = classes_found(ruling, sighting.bands.keys() - {ALL})
        for name, band in sighting.bands.items():
            if band is not None:
                abusive = None if found is None else name in found
                yield Cell(sighting.model, name, band), Tally.of(sighting.audit_chance, abusive)
        if found:
            yield Cell(sighting.model, UNMATCHED, 0), Tally.of(None, found == {ALL})


class History(NamedTuple):
    """A post's latest versions, as times and decision ids, and the verdicts that name the post."""

    versions: tuple[tuple[int, str], ...] = ()
    rulings: tuple[Ruling, ...] = ()

    def with_version(self, time: int, decision_id: str) -> Self:
        times = {name: at for at, name in self.versions}
        times[decision_id] = min(time, times.get(decision_id, time))
        versions = sorted((at, name) for name, at in times.items())
        return self._replace(versions=tuple(versions[-_MOST_VERSIONS:]))

    def with_ruling(self, ruling: Ruling) -> Self:
        return self._replace(rulings=tuple(sorted({*self.rulings, ruling})[-_MOST_VERSIONS:]))

    def assignments(self) -> dict[str, Ruling | None]:
        """A verdict is for the version that was latest when it was given, or else for the first."""
        times = [time for time, _ in self.versions]
        latest = {max(bisect_right(times, one.time) - 1, 0): one for one in self.rulings}
        return {name: latest.get(place) for place, (_, name) in enumerate(self.versions)}


def milliseconds(decision: Flag | Audit) -> int:
    return int(decision.decided_at.timestamp() * 1000)


def classes_found(ruling: Ruling, classes: Collection[str]) -> set[str]:
    """Which of a model's classes a verdict finds, with `ALL` if it finds any abuse.

    A model with one class means by it all abuse, whatever the moderators call that.
    """
    if not ruling.classes:
        return set()
    named = {name.casefold() for name in ruling.classes}
    return {ALL, *(name for name in classes if len(classes) == 1 or name.casefold() in named)}
