"""Keeping a dossier on each subject up to date as posts and verdicts come in."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple, TypeAlias

from upstander.measuring.incidents.identity import Track, incidents_of
from upstander.measuring.incidents.rules import Rule
from upstander.measuring.incidents.sightings import (
    Memory,
    Sighting,
    Subject,
    Unwanted,
    keep,
    standing,
)
from upstander.measuring.joining import Ruling
from upstander.schemas.incident import Incident

_TICK = timedelta(microseconds=1)


class Dossier(NamedTuple):
    """All that is known of the posts aimed at one subject. It holds no text."""

    subject: Subject = Subject(None)
    sightings: Sequence[Sighting] = ()
    floor: float | None = None
    rulings: Mapping[str, Ruling] = {}  # by post id
    incidents: Sequence[Incident] = ()


Loader: TypeAlias = Callable[[Iterable[str]], dict[str, Dossier]]
"""Gives one and the same dict each time, now with these keys in it. The casebook changes it."""


class Casebook:
    """One round of changes: `add`, `rule` and `strike` as needed, then `conclude` once."""

    def __init__(self, load: Loader, rules: Sequence[Rule], memory: Memory, now: float) -> None:
        self._load, self._rules, self._memory, self._now = load, rules, memory, now
        # By dossier and author: the times of the posts that changed.
        self._stirred: dict[str, dict[str | None, list[float]]] = defaultdict(dict)

    def add(self, arrivals: Mapping[Subject, Sequence[Sighting]]) -> None:
        dossiers = self._load(subject.key for subject in arrivals)
        for subject, sightings in arrivals.items():
            old = dossiers[subject.key]
            kept, floor = keep([*old.sightings, *sightings], old.floor, self._memory, self._now)
            if fresh := set(kept).difference(old.sightings):
                dossiers[subject.key] = _holding(old, kept)._replace(subject=subject, floor=floor)
                self._stir(subject.key, fresh)

    def rule(self, key: str, rulings: Iterable[tuple[str, Ruling]]) -> None:
        """Take in verdicts, each with the id of a post in this dossier."""
        dossiers = self._load([key])
        old, latest = dossiers[key], dict(dossiers[key].rulings)
        for post_id, ruling in rulings:
            latest[post_id] = max(ruling, latest.get(post_id, ruling))
        ruled = [s for s in old.sightings if latest.get(s.post_id) != old.rulings.get(s.post_id)]
        if ruled:
            dossiers[key] = _holding(old._replace(rulings=latest), old.sightings)
            self._stir(key, ruled)

    def strike(self, key: str, unwanted: Unwanted) -> None:
        """Erase the posts to or from some people, and every incident that names one of them."""
        dossiers = self._load([key])
        old = dossiers[key]
        if not (gone := {one for one in old.sightings if one.involves(old.subject, unwanted)}):
            return
        kept = [one for one in old.sightings if one not in gone]
        erased = {one.author for one in gone}
        incidents = [
            one.model_copy(update={"authors": [a for a in one.authors if a not in erased]})
            for one in old.incidents
            if one.status == "open" and (one.kind == "pile_on" or erased.isdisjoint(one.authors))
        ]
        dossiers[key] = _holding(old, kept)._replace(incidents=incidents) if kept else Dossier()
        if kept:
            self._stir(key, gone)

    def conclude(self) -> list[Incident]:
        """The incidents that opened or changed."""
        self._stir_the_other_side()
        return [incident for key in list(self._stirred) for incident in self._reconsider(key)]

    def _stir(self, key: str, sightings: Iterable[Sighting]) -> None:
        for sighting in sightings:
            self._stirred[key].setdefault(sighting.author, []).append(sighting.at)

    def _stir_the_other_side(self) -> None:
        """A flag from A to B can make B's incident against A mutual."""
        if not any(rule.kind == "repeated_harassment" for rule in self._rules):
            return
        dossiers = self._load(())
        sides = [
            (Subject(author).key, target, list(times))
            for key, authors in self._stirred.items()
            if (target := dossiers[key].subject.target)
            for author, times in authors.items()
            if author
        ]
        self._load(key for key, _, _ in sides)
        for key, author, times in sides:
            if any(incident.authors == [author] for incident in dossiers[key].incidents):
                self._stirred[key].setdefault(author, []).extend(times)

    def _reconsider(self, key: str) -> Iterator[Incident]:
        dossiers = self._load([key])
        now = datetime.fromtimestamp(self._now, UTC)
        forgotten_by = now - timedelta(seconds=self._memory.seconds)
        known = {one.id: one for one in dossiers[key].incidents if one.updated_at > forgotten_by}
        for track, times in self._tracks(dossiers[key], self._stirred[key]):
            own = list(filter(track.holds, known.values()))
            for new in incidents_of(track, own, now):
                if old := known.get(new.id):
                    new = new.model_copy(
                        update={"opened_at": old.opened_at, "updated_at": old.updated_at}
                    )
                # Far from this round's posts, a change only means that old posts have expired.
                if new != old and _within_reach(track.rule, times, old, new):
                    stamp = max(now, old.updated_at + _TICK) if old else now
                    known[new.id] = new.model_copy(update={"updated_at": stamp})
                    yield known[new.id]
        dossiers[key] = dossiers[key]._replace(incidents=list(known.values()))

    def _tracks(
        self, dossier: Dossier, stirred: Mapping[str | None, list[float]]
    ) -> Iterator[tuple[Track, list[float]]]:
        """The tracks that this round's posts belong to, each with those posts' times in order."""
        posts, subject = standing(dossier.sightings, dossier.rulings), dossier.subject
        by_author = defaultdict(list)
        for post in posts:
            by_author[post.author].append(post)
        named = {author: times for author, times in stirred.items() if author}
        accused = {author for one in dossier.incidents for author in one.authors}
        for rule in self._rules:
            if rule.about_one_author:
                for author, times in named.items():
                    if len(own := by_author[author]) >= rule.limit or author in accused:
                        replies = self._replies(rule, subject, author)
                        yield Track(rule, subject, author, own, replies), sorted(times)
            elif rule.kind == "pile_on" and named:
                crowd = [post for post in posts if post.author]
                yield (
                    Track(rule, subject, None, crowd),
                    sorted(t for ts in named.values() for t in ts),
                )
            elif rule.kind == "anonymous_burst" and None in stirred:
                yield Track(rule, subject, None, by_author[None]), sorted(stirred[None])

    def _replies(self, rule: Rule, subject: Subject, author: str) -> list[Sighting]:
        if rule.kind != "repeated_harassment" or subject.target is None:
            return []
        key = Subject(author).key
        theirs = self._load([key])[key]
        returned = (one for one in theirs.sightings if one.author == subject.target)
        return standing(returned, theirs.rulings)


def _holding(dossier: Dossier, sightings: Sequence[Sighting]) -> Dossier:
    """The dossier with these sightings, and only the verdicts that are on them."""
    rulings = dossier.rulings
    theirs = {one.post_id: rulings[one.post_id] for one in sightings if one.post_id in rulings}
    return dossier._replace(sightings=sightings, rulings=theirs)


def _within_reach(rule: Rule, times: Sequence[float], *incidents: Incident | None) -> bool:
    for incident in filter(None, incidents):
        place = bisect_left(times, incident.first_at.timestamp() - rule.reach)
        if place < len(times) and times[place] <= incident.last_at.timestamp() + 2 * rule.seconds:
            return True
    return False
