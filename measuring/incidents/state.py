"""All that is known of the posts aimed at one subject. It holds no text."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from math import inf
from typing import TypeAlias

from msgspec import Struct

from upstander.measuring.incidents.records import PostRecord, Retention, Subject
from upstander.measuring.incidents.rules import ABOUT_ONE_AUTHOR, Rule
from upstander.measuring.incidents.slots import MAX_FROM_ONE_AUTHOR, TimeSlots, by_decision
from upstander.measuring.incidents.standing import StandingPosts
from upstander.schemas.incident import Incident

SeriesName: TypeAlias = tuple[str, str | None]  # a kind of incident, and its one author if any

_NO_SUBJECT = Subject(None)


class Change(Struct, array_like=True, omit_defaults=True):
    """A state is the sum of its changes. The database stores these fields by their place."""

    posts: list[PostRecord] = []  # each replaces any with its id
    incidents: list[Incident] = []  # likewise
    dropped: list[str] = []  # flags' ids
    overturned: dict[str, float | None] = {}  # when each flag was overturned, or None if it stands


class SubjectState:
    """A subject's posts, which of them are overturned, and its incidents.

    Most subjects have a few posts, which are quicker to look through than to index. So the indexes
    are built when they are first needed, and kept up to date from then on.
    """

    subject = _NO_SUBJECT
    cutoff: float | None = None  # no post from before this time is kept
    rewritten = False  # whether it changed in a way that `changes` does not tell
    _expired_until = -inf
    _slots: TimeSlots | None = None
    _standing: StandingPosts | None = None

    def __init__(self) -> None:
        self.posts: dict[str, PostRecord] = {}  # by id
        self.overturned: dict[str, float] = {}
        self.incidents: dict[SeriesName, dict[str, Incident]] = {}
        self.changes: list[Change] = []  # since it was last stored

    @property
    def standing(self) -> StandingPosts:
        if self._standing is None:
            self._standing = StandingPosts(self.posts.values(), self.overturned)
        return self._standing

    def all_incidents(self) -> Iterator[Incident]:
        return (one for own in self.incidents.values() for one in own.values())

    def whole(self) -> Change:
        """The one change that would make this state from nothing."""
        incidents = list(self.all_incidents()) if self.incidents else []
        return Change(list(self.posts.values()), incidents, [], dict(self.overturned))

    def add(self, posts: Iterable[PostRecord], retention: Retention, now: float) -> Change | None:
        """Keep those that are new and fit. A repeated flag keeps its first decision."""
        if self.cutoff is not None and self.cutoff > now:  # release 0.1.0 let future posts raise it
            self.cutoff = None
        held, cutoff = self.posts, -inf if self.cutoff is None else self.cutoff
        fresh: dict[str, PostRecord] = {}
        for post in posts:
            if post.seen_at > self._expired_until and post.at >= cutoff:
                old = fresh.get(post.id) or held.get(post.id)
                if old is None or (post != old and by_decision(post) <= by_decision(old)):
                    fresh[post.id] = post
        dropped = []
        if fresh and (self._slots or len(held) + len(fresh) > MAX_FROM_ONE_AUTHOR):
            self._slots = slots = self._slots or TimeSlots(retention, held.values())
            slots.update((held[name] for name in fresh if name in held), fresh.values())
            surplus, raised = slots.trim(fresh.values())
            self.cutoff = self.cutoff if raised is None else raised
            dropped = [post.id for post in surplus if post.id in held]
            for post in surplus:
                fresh.pop(post.id, None)
        return self.record(Change(list(fresh.values()), [], dropped)) if fresh or dropped else None

    def record(self, change: Change) -> Change:
        """Apply a change that has yet to be stored."""
        self.apply(change)
        self.changes.append(change)
        return change

    def apply(self, change: Change) -> None:
        posts, added = self.posts, change.posts
        removed = [posts.pop(name) for name in change.dropped if name in posts]
        for name in change.dropped:
            self.overturned.pop(name, None)
        for post in added:
            if post.id in posts:
                removed.append(posts[post.id])
            posts[post.id] = post
        if self._slots:
            self._slots.update(removed, added)
        if self._standing:
            self._standing.update(removed, added)
        for name, at in change.overturned.items():
            self._set_overturned(name, at)
        for one in change.incidents:
            self.incidents.setdefault(_series_name(one), {})[one.id] = one

    def expire(self, until: float) -> None:
        """Drop what was decided by this time. Every reader does so, so it need not be stored."""
        if until <= self._expired_until:
            return
        self._expired_until = until
        if self.posts and (old := [one.id for one in self.posts.values() if one.seen_at <= until]):
            self.apply(Change(dropped=old))
        if self.incidents:
            instant = datetime.fromtimestamp(until, UTC)
            self.replace_incidents(
                [one for one in self.all_incidents() if one.updated_at > instant]
            )

    def replace_incidents(self, incidents: list[Incident]) -> None:
        self.incidents = {}
        self.apply(Change(incidents=incidents))

    def count_by(self, author: str | None) -> int:
        """No fewer than this author's standing posts."""
        if self._standing or len(self.posts) > MAX_FROM_ONE_AUTHOR:
            return len(self.standing.by(author))
        return [post.author for post in self.posts.values()].count(author)

    def may_meet(self, rule: Rule, author: str | None) -> bool:
        """A quick test, which is false only if this series has no episode."""
        limit = rule.limit_for(self.subject)
        if author:
            return self.count_by(author) >= limit
        if self._standing or len(self.posts) > MAX_FROM_ONE_AUTHOR:
            return True
        if len(self.posts) < limit:
            return False
        times = sorted([post.at for post in self.posts.values() if rule.takes(post.author)])
        return any(b - a <= rule.seconds for a, b in zip(times, times[limit - 1 :], strict=False))

    def _set_overturned(self, name: str, at: float | None) -> None:
        if at is None or name not in self.posts:
            self.overturned.pop(name, None)
        else:
            self.overturned[name] = at
        if self._standing and (flag := self.posts.get(name)):
            self._standing.update([flag], [flag])


def _series_name(incident: Incident) -> SeriesName:
    about_one_author = incident.kind in ABOUT_ONE_AUTHOR
    return incident.kind, incident.authors[0] if about_one_author else None
