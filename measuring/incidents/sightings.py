"""What is remembered of posts, and how much of it. What is kept does not depend on their order."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import groupby
from typing import NamedTuple, Self, TypeAlias

from upstander.measuring.bands import positions
from upstander.measuring.joining import Ruling
from upstander.measuring.thresholds import ALL
from upstander.schemas.incident_settings import DAY, HOUR, IncidentSettings

MOST_KEPT = 20_000
MOST_FROM_ONE_AUTHOR = 50  # in a slot
_FIRM = 1.5  # a position halfway from the threshold to the highest score

Unwanted: TypeAlias = Callable[[str | None, float], bool]
"""Whether a person's posts from this time are to be forgotten."""


class Subject(NamedTuple):
    """What posts are aimed at: a person or, where they name none, a thread."""

    target: str | None
    thread: str | None = None

    @property
    def key(self) -> str:
        return digest(f"target {self.target}" if self.target else f"thread {self.thread}")


class Sighting(NamedTuple):
    at: float  # the post's own time, in seconds since 1970
    post_id: str
    id: str  # the flag's; an edited post has several
    author: str | None
    seen_at: float  # when it was decided
    threat: bool = False
    firm: bool = True  # its score was well clear of the threshold

    def scored(self, scores: Mapping[str, float], thresholds: Mapping[str, float]) -> Self:
        reached = positions(scores, thresholds)
        return self._replace(threat=reached.get("threat", 0) >= 1, firm=reached[ALL] >= _FIRM)

    def involves(self, subject: Subject, unwanted: Unwanted) -> bool:
        when = min(self.at, self.seen_at)
        return unwanted(self.author, when) or unwanted(subject.target, when)


@dataclass(frozen=True)
class Memory:
    """How long a sighting is kept after it was seen, and how many are kept from a slot of time."""

    seconds: int
    slot_seconds: float
    most_in_slot: int


FLAG_MEMORY = Memory(30 * DAY, HOUR, 200)


def flooding_memory(settings: IncidentSettings) -> Memory:
    return Memory(HOUR + int(settings.flooding_seconds), settings.flooding_seconds, 1_000)


def digest(name: str) -> str:
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:32]


def person(name: str | None, settings: IncidentSettings) -> str | None:
    """The name, unless it is one of the ways to write nobody."""
    nobody = {"", *(word.casefold() for word in settings.anonymous_authors)}
    return None if (name or "").strip().casefold() in nobody else name


def subject_of(author: str | None, target: str | None, thread: str | None) -> Subject | None:
    """What people write to themselves is aimed at nobody."""
    if target:
        return None if target == author else Subject(target)
    return Subject(None, thread) if thread else None


def keep(
    sightings: Iterable[Sighting], floor: float | None, memory: Memory, now: float
) -> tuple[list[Sighting], float | None]:
    """Those worth keeping, in order of time, and the new floor, below which none is kept.

    Of a flag's repeats the first decided is kept, and of a crowded slot the earliest posts. Past
    `MOST_KEPT`, the floor rises by whole slots.
    """
    distinct = {one.id: one for one in sorted(sightings, key=_by_decision, reverse=True)}
    current = sorted(
        one
        for one in distinct.values()
        if one.seen_at > now - memory.seconds and (floor is None or one.at >= floor)
    )
    slots = [
        (number, _earliest(inside, memory.most_in_slot))
        for number, inside in groupby(current, lambda one: one.at // memory.slot_seconds)
    ]
    excess = sum(len(inside) for _, inside in slots) - MOST_KEPT
    kept: list[Sighting] = []
    for number, inside in slots:
        if excess > 0:
            excess, floor = excess - len(inside), (number + 1) * memory.slot_seconds
        else:
            kept += inside
    return kept, floor


def standing(sightings: Iterable[Sighting], rulings: Mapping[str, Ruling]) -> list[Sighting]:
    """One sighting for each post whose flag has not been overturned, in order of time."""
    versions = defaultdict(list)
    for sighting in sightings:
        versions[sighting.post_id].append(sighting)
    return [
        flags[0] if len(flags) == 1 else _at_its_worst(flags)
        for post_id, flags in versions.items()
        if post_id not in rulings or not _overturns(rulings[post_id], flags)
    ]


def _at_its_worst(flags: list[Sighting]) -> Sighting:
    threat, firm = any(one.threat for one in flags), any(one.firm for one in flags)
    return flags[0]._replace(threat=threat, firm=firm)


def _overturns(ruling: Ruling, flags: list[Sighting]) -> bool:
    """A post that was edited after its verdict, and flagged anew, is no longer cleared by it."""
    seen = [flag.seen_at for flag in flags]
    return not ruling.classes and not min(seen) <= ruling.time / 1000 < max(seen)


def _by_decision(sighting: Sighting) -> tuple[float, float, bool, bool]:
    return sighting.seen_at, sighting.at, sighting.threat, sighting.firm


def _earliest(slot: Iterable[Sighting], most: int) -> list[Sighting]:
    """One busy author must not crowd out the others."""
    kept: list[Sighting] = []
    by_author: Counter[str | None] = Counter()
    for sighting in slot:
        by_author[sighting.author] += 1
        if sighting.author is None or by_author[sighting.author] <= MOST_FROM_ONE_AUTHOR:
            kept.append(sighting)
    return kept[:most]
