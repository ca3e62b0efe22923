"""All that is known of the posts aimed at one subject. It holds no text."""

from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator
from datetime import UTC, datetime
from heapq import nsmallest
from itertools import chain
from math import inf
from typing import TypeAlias

from msgspec import Struct

from upstander.measuring.incidents.episodes import PostSeries
from upstander.measuring.incidents.records import PostRecord, Retention, Subject, standing
from upstander.measuring.incidents.rules import ABOUT_ONE_AUTHOR, Rule
from upstander.schemas.messages import Incident

MAX_KEPT = 20_000
MAX_POSTDATED = 5_000
MAX_FROM_ONE_AUTHOR = 50  # in a slot; no limit is lower
_CLOCK_SLACK_SECONDS = 300

_Slot: TypeAlias = dict[str, PostRecord]  # by id
SeriesName: TypeAlias = tuple[str, str | None]  # a kind of incident, and its one author if any

_NO_SUBJECT = Subject(None)


class Change(Struct, array_like=True, omit_defaults=True):
    """A state is the sum of its changes. The database stores these fields by their place."""

    posts: list[PostRecord] = []  # each replaces any with its id
    incidents: list[Incident] = []  # likewise
    dropped: list[str] = []  # flags' ids
    overturned: dict[str, float | None] = {}  # when each flag was overturned, or None if it stands


class TimeSlots:
    """A subject's posts by slot of time.

    A full slot keeps its earliest posts, and above `MAX_KEPT` the oldest slots go. Posts that are
    dated in the future have room of their own, so that they can't take the place of the present's.
    """

    def __init__(self, retention: Retention, posts: Iterable[PostRecord]) -> None:
        self._retention = retention
        self._present: dict[float, _Slot] = defaultdict(dict)
        self._postdated: dict[float, _Slot] = defaultdict(dict)
        self.update((), posts)

    def update(self, removed: Iterable[PostRecord], added: Iterable[PostRecord]) -> None:
        for post in removed:
            slots, number = self._place(post)
            slots[number].pop(post.id, None)
            if not slots[number]:
                del slots[number]
        for post in added:
            slots, number = self._place(post)
            slots[number][post.id] = post

    def trim(self, added: Collection[PostRecord]) -> tuple[list[PostRecord], float | None]:
        """Remove what these posts have left no room for. Return it, and any new cutoff time."""
        surplus, cutoff = [], None
        touched = (slots[number] for slots, number in map(self._place, added))
        for slot in {id(slot): slot for slot in touched}.values():
            if len(slot) > MAX_FROM_ONE_AUTHOR:
                surplus += [slot.pop(post.id) for post in self._latecomers(slot)]
        if (excess := sum(map(len, self._present.values())) - MAX_KEPT) > 0:
            for number in sorted(self._present):
                surplus += (slot := self._present.pop(number)).values()
                cutoff = (number + 1) * self._retention.slot_seconds
                if (excess := excess - len(slot)) <= 0:
                    break
        if (excess := sum(map(len, self._postdated.values())) - MAX_POSTDATED) > 0:
            postdated = (post for slot in self._postdated.values() for post in slot.values())
            self.update(oldest := nsmallest(excess, postdated, key=by_decision), ())
            surplus += oldest
        return surplus, cutoff

    def _place(self, post: PostRecord) -> tuple[dict[float, _Slot], float]:
        slots = self._postdated if post.seconds_ahead > _CLOCK_SLACK_SECONDS else self._present
        return slots, post.at // self._retention.slot_seconds

    def _latecomers(self, slot: _Slot) -> list[PostRecord]:
        """All but a slot's earliest posts, with a cap for each author so that one can't fill it."""
        late, room = [], self._retention.max_per_slot
        by_author: dict[str | None, int] = {}
        for post in sorted(slot.values()):
            by_author[post.author] = count = by_author.get(post.author, 0) + 1
            if room and (post.author is None or count <= MAX_FROM_ONE_AUTHOR):
                room -= 1
            else:
                late.append(post)
        return late


class StandingPosts:
    """The posts whose flags stand, by author and by series. An edited post counts once."""

    def __init__(self, flags: Iterable[PostRecord], overturned: Container[str]) -> None:
        self._overturned = overturned
        self._posts: dict[str, tuple[list[PostRecord], list[PostRecord]]] = {}  # flags, standing
        self._by_author: dict[str | None, dict[str, PostRecord]] = defaultdict(dict)
        self._series: dict[str | None, dict[Rule, PostSeries]] = {}  # under None, the crowds'
        self.update((), flags)

    def update(self, removed: Iterable[PostRecord], added: Iterable[PostRecord]) -> None:
        """A flag that was overturned or reinstated is both removed and added."""
        for flag in removed:
            self._posts[flag.post_id][0].remove(flag)
            self._recount(flag.post_id)
        for flag in added:
            self._posts.setdefault(flag.post_id, ([], []))[0].append(flag)
            self._recount(flag.post_id)

    def by(self, author: str | None) -> Collection[PostRecord]:
        return self._by_author.get(author, {}).values()

    def series(self, rule: Rule, subject: Subject, author: str | None) -> PostSeries:
        by_rule = self._series.setdefault(author, {})
        if rule not in by_rule:
            authors = [author] if author else filter(rule.takes, self._by_author)
            posts = chain.from_iterable(map(self.by, authors))
            by_rule[rule] = PostSeries(rule, subject, author, posts)
        return by_rule[rule]

    def _recount(self, post_id: str) -> None:
        flags, counted = self._posts[post_id]
        for post in counted:
            del self._by_author[post.author][post.id]
            for series in self._series_of(post):
                series.remove(post)
            if not self._by_author[post.author]:
                del self._by_author[post.author]
                if post.author:
                    self._series.pop(post.author, None)
        counted[:] = standing(flags, self._overturned)
        for post in counted:
            self._by_author[post.author][post.id] = post
            for series in self._series_of(post):
                series.add(post)
        if not flags:
            del self._posts[post_id]

    def _series_of(self, post: PostRecord) -> Iterator[PostSeries]:
        if post.author and post.author in self._series:
            yield from self._series[post.author].values()
        if None in self._series:
            yield from (s for rule, s in self._series[None].items() if rule.takes(post.author))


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
        return (incident for series in self.incidents.values() for incident in series.values())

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
        for incident in change.incidents:
            self.incidents.setdefault(_series_name(incident), {})[incident.id] = incident

    def expire(self, until: float) -> None:
        """Drop what was decided by this time. Every reader does so, so it need not be stored."""
        if until <= self._expired_until:
            return
        self._expired_until = until
        if self.posts and (old := [p.id for p in self.posts.values() if p.seen_at <= until]):
            self.apply(Change(dropped=old))
        if self.incidents:
            instant = datetime.fromtimestamp(until, UTC)
            self.replace_incidents([i for i in self.all_incidents() if i.updated_at > instant])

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


def by_decision(record: PostRecord) -> tuple[float, float, bool, bool]:
    return record.seen_at, record.at, record.threat, record.confident
