"""Updating each subject's state and incidents as posts and verdicts arrive."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, Self, TypeAlias

from upstander.measuring.incidents.ids import PostSeries, incidents_of
from upstander.measuring.incidents.records import (
    IsForgotten,
    PostRecord,
    Retention,
    Subject,
    keep,
    standing,
)
from upstander.measuring.incidents.rules import Rule
from upstander.measuring.joining import VerdictRecord
from upstander.schemas.incident import Incident

_TICK = timedelta(microseconds=1)


class SubjectState(NamedTuple):
    """All that is known of the posts aimed at one subject. It holds no text."""

    subject: Subject = Subject(None)
    posts: Sequence[PostRecord] = ()
    cutoff: float | None = None
    verdicts: Mapping[str, VerdictRecord] = {}  # by post id; only release 0.1.0 wrote any
    incidents: Sequence[Incident] = ()
    overturned: frozenset[str] = frozenset()  # flags' ids

    def upgraded(self) -> Self:
        """Turn release 0.1.0's verdicts on posts into the flags that they overturned."""
        if not self.verdicts:
            return self
        seen = defaultdict(list)
        for flag in self.posts:
            seen[flag.post_id].append(flag.seen_at)
        cleared = {
            post_id
            for post_id, times in seen.items()
            if (verdict := self.verdicts.get(post_id)) and not verdict.abusive
            if not min(times) <= verdict.time / 1000 < max(times)  # unless flagged again since
        }
        overturned = frozenset(flag.id for flag in self.posts if flag.post_id in cleared)
        return self._replace(verdicts={}, overturned=overturned)


StateLoader: TypeAlias = Callable[[Iterable[str]], dict[str, SubjectState]]
"""Loads these subjects' states into one shared dict and returns it. The tracker edits it."""


class IncidentTracker:
    """Applies one batch of changes. Call `changed_incidents` once, after the other methods."""

    def __init__(
        self, load: StateLoader, rules: Sequence[Rule], retention: Retention, now: float
    ) -> None:
        self._load, self._rules, self._retention, self._now = load, rules, retention, now
        # By subject and author: the times of the posts that changed.
        self._changed: dict[str, dict[str | None, list[float]]] = defaultdict(dict)

    def add(self, new_posts: Mapping[Subject, Sequence[PostRecord]]) -> None:
        states = self._load(subject.key for subject in new_posts)
        for subject, posts in new_posts.items():
            old = states[subject.key]
            kept, cutoff = keep([*old.posts, *posts], old.cutoff, self._retention, self._now)
            if fresh := set(kept).difference(old.posts):
                states[subject.key] = _with_posts(old, kept)._replace(
                    subject=subject, cutoff=cutoff
                )
                self._mark_changed(subject.key, fresh)

    def set_overturned(self, key: str, flags: Mapping[str, bool]) -> None:
        """Record whether each of these flags, by id, is overturned now."""
        states = self._load([key])
        old = states[key]
        flipped = {name for name, now in flags.items() if now != (name in old.overturned)}
        if affected := [one for one in old.posts if one.id in flipped]:
            states[key] = _with_posts(old._replace(overturned=old.overturned ^ flipped), old.posts)
            self._mark_changed(key, affected)

    def erase(self, key: str, is_forgotten: IsForgotten) -> None:
        """Erase the posts to or from some people, and every incident that names one of them."""
        states = self._load([key])
        old = states[key]
        if not (gone := {one for one in old.posts if one.involves(old.subject, is_forgotten)}):
            return
        kept = [one for one in old.posts if one not in gone]
        erased = {one.author for one in gone}
        incidents = [
            one.model_copy(update={"authors": [a for a in one.authors if a not in erased]})
            for one in old.incidents
            if one.status == "open" and (one.kind == "pile_on" or erased.isdisjoint(one.authors))
        ]
        states[key] = (
            _with_posts(old, kept)._replace(incidents=incidents) if kept else SubjectState()
        )
        if kept:
            self._mark_changed(key, gone)

    def changed_incidents(self) -> list[Incident]:
        """The incidents that opened or changed."""
        self._mark_reverse_directions()
        return [incident for key in list(self._changed) for incident in self._update_incidents(key)]

    def _mark_changed(self, key: str, posts: Iterable[PostRecord]) -> None:
        for record in posts:
            self._changed[key].setdefault(record.author, []).append(record.at)

    def _mark_reverse_directions(self) -> None:
        """A flag from A to B can make B's incident against A mutual."""
        if not any(rule.kind == "repeated_harassment" for rule in self._rules):
            return
        states = self._load(())
        sides = [
            (Subject(author).key, target, list(times))
            for key, authors in self._changed.items()
            if (target := states[key].subject.target)
            for author, times in authors.items()
            if author
        ]
        self._load(key for key, _, _ in sides)
        for key, author, times in sides:
            if any(incident.authors == [author] for incident in states[key].incidents):
                self._changed[key].setdefault(author, []).extend(times)

    def _update_incidents(self, key: str) -> Iterator[Incident]:
        states = self._load([key])
        now = datetime.fromtimestamp(self._now, UTC)
        expired_before = now - timedelta(seconds=self._retention.seconds)
        known = {one.id: one for one in states[key].incidents if one.updated_at > expired_before}
        for series, times in self._changed_series(states[key], self._changed[key]):
            own = list(filter(series.holds, known.values()))
            for new in incidents_of(series, own, now):
                if old := known.get(new.id):
                    new = new.model_copy(
                        update={"opened_at": old.opened_at, "updated_at": old.updated_at}
                    )
                # A change far from the changed posts only means that old ones expired.
                if new != old and _can_affect(series.rule, times, old, new):
                    stamp = max(now, old.updated_at + _TICK) if old else now
                    known[new.id] = new.model_copy(update={"updated_at": stamp})
                    yield known[new.id]
        states[key] = states[key]._replace(incidents=list(known.values()))

    def _changed_series(
        self, state: SubjectState, changed: Mapping[str | None, list[float]]
    ) -> Iterator[tuple[PostSeries, list[float]]]:
        """Each series that holds a changed post, with the sorted times of those posts."""
        posts, subject = standing(state.posts, state.overturned), state.subject
        by_author = defaultdict(list)
        for post in posts:
            by_author[post.author].append(post)
        named = {author: times for author, times in changed.items() if author}
        in_incidents = {author for one in state.incidents for author in one.authors}
        for rule in self._rules:
            if rule.about_one_author:
                for author, times in named.items():
                    if len(own := by_author[author]) >= rule.limit or author in in_incidents:
                        replies = self._replies(rule, subject, author)
                        yield PostSeries(rule, subject, author, own, replies), sorted(times)
            elif rule.kind == "pile_on" and named:
                crowd = [post for post in posts if post.author]
                yield (
                    PostSeries(rule, subject, None, crowd),
                    sorted(t for ts in named.values() for t in ts),
                )
            elif rule.kind == "anonymous_burst" and None in changed:
                yield PostSeries(rule, subject, None, by_author[None]), sorted(changed[None])

    def _replies(self, rule: Rule, subject: Subject, author: str) -> list[PostRecord]:
        if rule.kind != "repeated_harassment" or subject.target is None:
            return []
        key = Subject(author).key
        theirs = self._load([key])[key]
        returned = [one for one in theirs.posts if one.author == subject.target]
        return standing(returned, theirs.overturned)


def _with_posts(state: SubjectState, posts: Sequence[PostRecord]) -> SubjectState:
    """The state with these posts, and without the verdicts on any others."""
    overturned = state.overturned.intersection(one.id for one in posts)
    return state._replace(posts=posts, overturned=overturned)


def _can_affect(rule: Rule, times: Sequence[float], *incidents: Incident | None) -> bool:
    """Whether a post at one of these times is close enough to change one of the incidents."""
    for incident in filter(None, incidents):
        place = bisect_left(times, incident.first_at.timestamp() - rule.influence_seconds)
        if place < len(times) and times[place] <= incident.last_at.timestamp() + 2 * rule.seconds:
            return True
    return False
