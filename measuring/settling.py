"""Which decision a verdict settles. The ledger, `review` and `export` all ask here.

A verdict with an `id` settles that decision and no other. One that names a post goes by `settle`,
whose answer depends on the times in the messages, and never on the order in which they are read.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple, Self

from upstander.measuring.joining import VerdictRecord

# Workers may be this far behind the moderators. A later decision is on an edit that nobody saw.
MAX_EARLY_MILLISECONDS = 3_600_000
_MAX_KEPT = 50


class Refusal(StrEnum):
    """Why a verdict settles nothing."""

    AMBIGUOUS = "ambiguous"
    NO_DECISION = "no_decision"


class Version(NamedTuple):
    """One text of a post, under the id of the decision on it."""

    time: int  # milliseconds
    id: str
    source: str = ""  # release 0.1.0 gave none, so it may be any topic


def settle(verdict: VerdictRecord, versions: Iterable[Version]) -> Version | Refusal:
    """The version that a verdict means, among those that have its `post_id`.

    1. If the verdict names a source, only that topic's versions count.
    2. It means the latest version at its own time or, with none yet, the first in the next hour.
    3. It is ambiguous if those versions are from several topics, or two are equally near.

    >>> chat, forum = Version(10, "a", "chat"), Version(30, "b", "forum")
    >>> settle(VerdictRecord(20, 0, 0, ()), [chat, forum]).id
    'a'
    >>> settle(VerdictRecord(40, 0, 0, ()), [chat, forum]).value
    'ambiguous'
    """
    named = [one for one in versions if not verdict.source or one.source in (verdict.source, "")]
    candidates = [one for one in named if one.time <= verdict.time] or [
        one for one in named if one.time <= verdict.time + MAX_EARLY_MILLISECONDS
    ]
    if not candidates:
        return Refusal.NO_DECISION
    nearest = min(candidates, key=lambda one: abs(one.time - verdict.time))
    sources = {one.source for one in candidates if one.source}
    tied = {one.id for one in candidates if one.time == nearest.time}
    return Refusal.AMBIGUOUS if len(sources) > 1 or len(tied) > 1 else nearest


class PostHistory(NamedTuple):
    """The latest versions that share a `post_id`, from any topic, and the verdicts that name it."""

    versions: tuple[Version, ...] = ()
    verdicts: tuple[VerdictRecord, ...] = ()

    def with_version(self, new: Version) -> Self:
        """A redelivery keeps the time of its first decision."""
        if not self.versions:
            return type(self)((new,), self.verdicts)
        versions = {one.id: one for one in self.versions}
        old = versions.get(new.id, new)
        versions[new.id] = Version(min(old.time, new.time), new.id, old.source or new.source)
        return self._replace(versions=tuple(sorted(versions.values())[-_MAX_KEPT:]))

    def with_verdict(self, verdict: VerdictRecord) -> Self:
        return self._replace(verdicts=tuple(sorted({*self.verdicts, verdict})[-_MAX_KEPT:]))

    def outcomes(self) -> dict[VerdictRecord, Version | Refusal]:
        return {verdict: settle(verdict, self.versions) for verdict in self.verdicts}

    def assignments(self) -> dict[str, VerdictRecord | None]:
        """The latest verdict, if any, that settles each version's decision."""
        latest = {
            outcome.id: verdict
            for verdict, outcome in self.outcomes().items()
            if isinstance(outcome, Version)
        }
        return {one.id: latest.get(one.id) for one in self.versions}
