"""What incidents store about posts, and for how long. Arrival order does not affect it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from hashlib import sha256
from heapq import nlargest
from itertools import chain, groupby
from typing import NamedTuple, Self, TypeAlias

from upstander.schemas.abuse import abuse_among
from upstander.schemas.decision import StreamDecision
from upstander.schemas.incident_settings import DAY, HOUR, IncidentSettings
from upstander.schemas.post import Post

MAX_KEPT = 20_000
MAX_POSTDATED = 5_000
MAX_FROM_ONE_AUTHOR = 50  # in a slot
_CLOCK_SLACK_SECONDS = 300

Addressed: TypeAlias = Post | StreamDecision
IsForgotten: TypeAlias = Callable[[str | None, float], bool]
"""Whether a person's posts from this time are to be forgotten."""


class Subject(NamedTuple):
    """What posts are aimed at: a person or, where they name none, a thread."""

    target: str | None
    thread: str | None = None

    @property
    def key(self) -> str:
        return digest(f"target {self.target}" if self.target else f"thread {self.thread}")


class PostRecord(NamedTuple):
    at: float  # the post's own time, in seconds since 1970
    post_id: str
    id: str  # the flag's; an edited post has several
    author: str | None
    seen_at: float  # when it was decided
    threat: bool = False
    confident: bool = True  # its score was well clear of the threshold
    source: str = ""  # the post's topic; a file has none, and release 0.1.0 gave none

    @property
    def seconds_ahead(self) -> float:
        """How far in the future it was dated."""
        return self.at - self.seen_at

    def flagged_as(
        self, classes: Collection[str], scores: Mapping[str, float], thresholds: Mapping[str, float]
    ) -> Self:
        confident = any(
            scores.get(name, 0) >= _confident_from(thresholds[name])
            for name in abuse_among(classes)
            if name in thresholds
        )
        return self._replace(threat="threat" in classes, confident=confident)

    def involves(self, subject: Subject, is_forgotten: IsForgotten) -> bool:
        when = min(self.at, self.seen_at)
        return is_forgotten(self.author, when) or is_forgotten(subject.target, when)


@dataclass(frozen=True)
class Retention:
    """How long a record is kept after its decision, and how many are kept for each time slot."""

    seconds: int
    slot_seconds: float
    max_per_slot: int


FLAG_RETENTION = Retention(30 * DAY, HOUR, 200)


def flooding_retention(settings: IncidentSettings) -> Retention:
    return Retention(HOUR + int(settings.flooding_seconds), settings.flooding_seconds, 1_000)


def digest(name: str) -> str:
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:32]


def person(name: str | None, settings: IncidentSettings) -> str | None:
    """The name, or None if it is blank or one of the `anonymous_authors`."""
    nobody = {"", *(word.casefold() for word in settings.anonymous_authors)}
    return None if (name or "").strip().casefold() in nobody else name


def subjects_of(addressed: Addressed, settings: IncidentSettings) -> list[Subject]:
    """Each person whom a post addresses, other than its author; or if it names none, its thread."""
    names = (addressed.target, *addressed.other_targets)
    if targets := dict.fromkeys(filter(None, (person(name, settings) for name in names))):
        return [Subject(target) for target in targets if target != addressed.author]
    return [Subject(None, addressed.thread)] if addressed.thread else []


def keep(
    posts: Iterable[PostRecord], cutoff: float | None, retention: Retention, now: float
) -> tuple[list[PostRecord], float | None]:
    """The posts to keep, in order of time, and the cutoff time before which none is kept.

    A repeated flag keeps its first decision, and a full time slot keeps its earliest posts. Above
    `MAX_KEPT`, the oldest slots are dropped and the cutoff rises. Posts that are dated in the
    future have room of their own, so that they can't take the place of the present's.
    """
    if cutoff is not None and cutoff > now:  # release 0.1.0 let such posts raise it
        cutoff = None
    distinct = {one.id: one for one in sorted(posts, key=_by_decision, reverse=True)}
    current = sorted(
        one
        for one in distinct.values()
        if one.seen_at > now - retention.seconds and (cutoff is None or one.at >= cutoff)
    )
    slots = _slots((one for one in current if one.seconds_ahead <= _CLOCK_SLACK_SECONDS), retention)
    excess = sum(map(len, slots.values())) - MAX_KEPT
    kept: list[PostRecord] = []
    for number, inside in slots.items():
        if excess > 0:
            excess, cutoff = excess - len(inside), (number + 1) * retention.slot_seconds
        else:
            kept += inside
    ahead = _slots((one for one in current if one.seconds_ahead > _CLOCK_SLACK_SECONDS), retention)
    kept += nlargest(MAX_POSTDATED, chain.from_iterable(ahead.values()), key=_by_decision)
    return sorted(kept), cutoff


def standing(flags: Sequence[PostRecord], overturned: Container[str]) -> list[PostRecord]:
    """One record for each post that has a flag that is not overturned, in order of time."""
    sources = {one.post_id: one.source for one in flags if one.source}
    posts = defaultdict(list)
    for flag in flags:
        if flag.id not in overturned:
            posts[flag.post_id, flag.source or sources.get(flag.post_id)].append(flag)
    return [own[0] if len(own) == 1 else _most_severe(own) for own in posts.values()]


def _confident_from(threshold: float) -> float:
    """Halfway to 1, or three times the odds, which is nearer for a calibrated model's threshold.

    >>> [round(_confident_from(threshold), 2) for threshold in (0.15, 0.5, 0.8)]
    [0.35, 0.75, 0.9]
    """
    return min((1 + threshold) / 2, 3 * threshold / (1 + 2 * threshold))


def _most_severe(flags: list[PostRecord]) -> PostRecord:
    threat, confident = any(one.threat for one in flags), any(one.confident for one in flags)
    return flags[0]._replace(threat=threat, confident=confident)


def _by_decision(record: PostRecord) -> tuple[float, float, bool, bool]:
    return record.seen_at, record.at, record.threat, record.confident


def _slots(posts: Iterable[PostRecord], retention: Retention) -> dict[float, list[PostRecord]]:
    return {
        number: _earliest(inside, retention.max_per_slot)
        for number, inside in groupby(posts, lambda one: one.at // retention.slot_seconds)
    }


def _earliest(slot: Iterable[PostRecord], most: int) -> list[PostRecord]:
    """A slot's earliest posts, with a cap for each author so that one can't fill it."""
    kept: list[PostRecord] = []
    by_author: Counter[str | None] = Counter()
    for record in slot:
        by_author[record.author] += 1
        if record.author is None or by_author[record.author] <= MAX_FROM_ONE_AUTHOR:
            kept.append(record)
    return kept[:most]
