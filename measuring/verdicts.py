"""What a verdict says, and which decision it is about.

A verdict with an `id` is about that decision. One that names a post goes by `match_verdict`, whose
answer depends on the times in the messages, and never on the order in which they are read.
"""

from collections.abc import Collection, Iterable
from enum import StrEnum
from typing import NamedTuple

from upstander.measuring.thresholds import ALL
from upstander.schemas.classes import abuse_among, class_key, is_abuse

# Workers may be this far behind the moderators. A later decision is on an edit that nobody saw.
MAX_EARLY_MILLISECONDS = 3_600_000


class VerdictRecord(NamedTuple):
    """A verdict's classes. Records sort by their Kafka time, partition and offset."""

    time: int  # milliseconds
    partition: int
    offset: int
    classes: tuple[str, ...]
    source: str = ""  # the topic that it names, if any
    withdrawn: bool = False

    @property
    def abusive(self) -> bool:
        return bool(abuse_among(self.classes))


class Refusal(StrEnum):
    """Why a verdict matches no decision."""

    AMBIGUOUS = "ambiguous"
    NO_DECISION = "no_decision"


class Version(NamedTuple):
    """One text of a post, under the id of the decision on it."""

    time: int  # milliseconds
    id: str
    source: str = ""  # release 0.1.0 gave none, so it may be any topic


def match_verdict(verdict: VerdictRecord, versions: Iterable[Version]) -> Version | Refusal:
    """The version that a verdict means, among those that have its `post_id`.

    1. If the verdict names a source, only that topic's versions count.
    2. It means the latest version at its own time or, with none yet, the first in the next hour.
    3. It is ambiguous if those versions are from several topics, or two are equally near.

    >>> chat, forum = Version(10, "a", "chat"), Version(30, "b", "forum")
    >>> match_verdict(VerdictRecord(20, 0, 0, ()), [chat, forum]).id
    'a'
    >>> match_verdict(VerdictRecord(40, 0, 0, ()), [chat, forum]).value
    'ambiguous'
    """
    named = [v for v in versions if not verdict.source or v.source in (verdict.source, "")]
    candidates = [v for v in named if v.time <= verdict.time] or [
        v for v in named if v.time <= verdict.time + MAX_EARLY_MILLISECONDS
    ]
    if not candidates:
        return Refusal.NO_DECISION
    nearest = min(candidates, key=lambda version: abs(version.time - verdict.time))
    sources = {version.source for version in candidates if version.source}
    tied = {version.id for version in candidates if version.time == nearest.time}
    return Refusal.AMBIGUOUS if len(sources) > 1 or len(tied) > 1 else nearest


def classes_found(verdict: VerdictRecord, classes: Collection[str]) -> set[str]:
    """Which of a model's classes a verdict finds, with `ALL` if it finds any abuse.

    In a model with one class, that class stands for all abuse, whatever moderators call it.
    """
    named = set(map(class_key, verdict.classes))
    found = {name for name in classes if class_key(name) in named}
    if verdict.abusive:
        found |= {ALL, *(name for name in classes if len(classes) == 1 and is_abuse(name))}
    return found
