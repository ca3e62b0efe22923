"""What incidents store about posts, and for how long. Arrival order does not affect it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from hashlib import sha256
from itertools import groupby
from typing import NamedTuple, Self, TypeAlias

from upstander.measuring.joining import VerdictRecord
from upstander.schemas.abuse import abuse_among
from upstander.schemas.incident_settings import DAY, HOUR, IncidentSettings

MAX_KEPT = 20_000
MAX_FROM_ONE_AUTHOR = 50  # in a slot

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


def subject_of(author: str | None, target: str | None, thread: str | None) -> Subject | None:
    """None for a post with neither a target nor a thread, or one addressed to its own author."""
    if target:
        return None if target == author else Subject(target)
    return Subject(None, thread) if thread else None


def keep(
    posts: Iterable[PostRecord], cutoff: float | None, retention: Retention, now: float
) -> tuple[list[PostRecord], float | None]:
    """The posts to keep, in order of time, and the cutoff time before which none is kept.

    A repeated flag keeps its first decision, and a full time slot keeps its earliest posts. Above
    `MAX_KEPT`, the oldest slots are dropped and the cutoff rises.
    """
    distinct = {one.id: one for one in sorted(posts, key=_by_decision, reverse=True)}
    current = sorted(
        one
        for one in distinct.values()
        if one.seen_at > now - retention.seconds and (cutoff is None or one.at >= cutoff)
    )
    slots = [
        (number, _earliest(inside, retention.max_per_slot))
        for number, inside in groupby(current, lambda one: one.at // retention.slot_seconds)
    ]
    excess = sum(len(inside) for _, inside in slots) - MAX_KEPT
    kept: list[PostRecord] = []
    for number, inside in slots:
        if excess > 0:
            excess, cutoff = excess - len(inside), (number + 1) * retention.slot_seconds
        else:
            kept += inside
    return kept, cutoff


def not_overturned(
    posts: Iterable[PostRecord], verdicts: Mapping[str, VerdictRecord]
) -> list[PostRecord]:
    """One record for each post whose flag has not been overturned, in order of time."""
    versions = defaultdict(list)
    for record in posts:
        versions[record.post_id].append(record)
    return [
        flags[0] if len(flags) == 1 else _most_severe(flags)
        for post_id, flags in versions.items()
        if post_id not in verdicts or not _overturns(verdicts[post_id], flags)
    ]


def _confident_from(threshold: float) -> float:
    """Halfway to 1, or three times the odds, which is nearer for a calibrated model's threshold.

    >>> [round(_confident_from(threshold), 2) for threshold in (0.15, 0.5, 0.8)]
    [0.35, 0.75, 0.9]
    """
    return min((1 + threshold) / 2, 3 * threshold / (1 + 2 * threshold))


def _most_severe(flags: list[PostRecord]) -> PostRecord:
    threat, confident = any(one.threat for one in flags), any(one.confident for one in flags)
    return flags[0]._replace(threat=threat, confident=confident)


def _overturns(verdict: VerdictRecord, flags: list[PostRecord]) -> bool:
    """Whether the verdict clears the post. It does not if a later edit was flagged again."""
    seen = [flag.seen_at for flag in flags]
    return not verdict.abusive and not min(seen) <= verdict.time / 1000 < max(seen)


def _by_decision(record: PostRecord) -> tuple[float, float, bool, bool]:
    return record.seen_at, record.at, record.threat, record.confident


def _earliest(slot: Iterable[PostRecord], most: int) -> list[PostRecord]:
    """A slot's earliest posts, with a cap for each author so that one can't fill it."""
    kept: list[PostRecord] = []
    by_author: Counter[str | None] = Counter()
    for record in slot:
        by_author[record.author] += 1
        if record.author is None or by_author[record.author] <= MAX_FROM_ONE_AUTHOR:
            kept.append(record)
    return kept[:most]
