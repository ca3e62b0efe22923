"""One attempt to change the incident state: read, let the casebook work, and compare-and-set."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import TypeAdapter
from redis import Redis

from upstander.measuring.incidents.casebook import Casebook, Dossier
from upstander.measuring.incidents.rules import Rule
from upstander.measuring.incidents.sightings import (
    Memory,
    Sighting,
    Subject,
    Unwanted,
    digest,
)
from upstander.measuring.joining import Ruling
from upstander.schemas.incident import Incident
from upstander.schemas.verdict import Verdict
from upstander.streamer.monitor.documents import Command, Documents, commit


@dataclass(frozen=True)
class Shelf:
    """Where one set of rules keeps its dossiers."""

    redis: Redis
    prefix: str
    forgotten_prefix: str
    rules: Sequence[Rule]
    memory: Memory
    takes_verdicts: bool


class Lead(NamedTuple):
    """Takes a verdict to the dossiers that hold its post, or keeps it until one does."""

    places: tuple[tuple[str, str], ...] = ()  # a dossier's key, and the post's id
    ruling: Ruling | None = None


_DOSSIER, _LEAD = TypeAdapter(Dossier), TypeAdapter(Lead)
_TIME: TypeAdapter[float | None] = TypeAdapter(float | None)


class Round:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf, self._now = shelf, time.time()
        redis, prefix = shelf.redis, shelf.prefix
        self.dossiers = Documents(redis, f"{prefix}dossier:", _DOSSIER, Dossier())
        self._leads = Documents(redis, f"{prefix}lead:", _LEAD, Lead())
        self._forgotten = Documents(redis, shelf.forgotten_prefix, _TIME, None)
        self._casebook = Casebook(self.dossiers.load, shelf.rules, shelf.memory, self._now)

    def add(self, arrivals: Sequence[tuple[Subject, Sighting]]) -> None:
        unwanted = self._unwanted(name for to, one in arrivals for name in (to.target, one.author))
        by_subject = defaultdict(list)
        for subject, sighting in arrivals:
            if not sighting.involves(subject, unwanted):
                by_subject[subject].append(sighting)
        self._casebook.add(by_subject)
        self._follow(self._mend_leads())

    def rule(self, verdicts: Sequence[tuple[Verdict, Ruling]]) -> None:
        names = [_by_flag(one.id) if one.id else _by_post(one.post_id or "") for one, _ in verdicts]
        leads = self._leads.load(names)
        for name, (_, ruling) in zip(names, verdicts, strict=True):
            leads[name] = leads[name]._replace(ruling=max(ruling, leads[name].ruling or ruling))
        self._follow(names)

    def strike(self, keys: Sequence[str]) -> None:
        dossiers = self.dossiers.load(keys)
        people = [dossiers[key].subject.target for key in keys]
        people += (one.author for key in keys for one in dossiers[key].sightings)
        unwanted = self._unwanted(people)
        for key in keys:
            self._casebook.strike(key, unwanted)
        self._mend_leads()

    def commit(self) -> bool:
        shelf = self._shelf
        commands = [*self._announce(self._casebook.conclude()), *self._drop_the_empty()]
        swaps = [*self.dossiers.swaps(), *self._leads.swaps(), *self._forgotten.swaps()]
        return commit(shelf.redis, swaps, shelf.memory.seconds, commands)

    def _unwanted(self, people: Iterable[str | None]) -> Unwanted:
        """A test of whether one of these people was forgotten at or after a given time."""
        digests = {name: digest(name) for name in set(people) if name}
        times = self._forgotten.load(digests.values())
        until = {name: at for name, key in digests.items() if (at := times[key]) is not None}
        return lambda name, when: name in until and when <= until[name]

    def _mend_leads(self) -> list[str]:
        """Give each sighting that was kept its leads, and take them from those that were not."""
        if not self._shelf.takes_verdicts:
            return []
        moves = []
        for key in self.dossiers.changed():
            after = set(self.dossiers.after[key].sightings)
            flags, posts = {one.id for one in after}, {one.post_id for one in after}
            for one in after.symmetric_difference(self.dossiers.before[key].sightings):
                place = key, one.post_id
                moves.append((_by_flag(one.id), place, one.id in flags))
                moves.append((_by_post(one.post_id), place, one.post_id in posts))
        leads = self._leads.load(name for name, _, _ in moves)
        for name, place, kept in moves:
            places = {*leads[name].places, place} if kept else set(leads[name].places) - {place}
            leads[name] = leads[name]._replace(places=tuple(sorted(places)))
        return [name for name, _, kept in moves if kept]

    def _follow(self, names: Iterable[str]) -> None:
        by_dossier = defaultdict(list)
        for places, ruling in (self._leads.after[name] for name in names):
            if ruling:
                for key, post_id in places:
                    by_dossier[key].append((post_id, ruling))
        self.dossiers.load(by_dossier)
        for key, rulings in by_dossier.items():
            self._casebook.rule(key, rulings)

    def _announce(self, incidents: Sequence[Incident]) -> Iterator[Command]:
        outgoing, recent = (f"{self._shelf.prefix}{name}" for name in ("outgoing", "recent"))
        for one in incidents:
            yield (
                "HSET",
                outgoing,
                f"{one.updated_at.timestamp():.6f} {one.id}",
                one.model_dump_json(),
            )
            yield "ZADD", recent, int(self._now), Subject(one.target, one.thread).key
        if incidents:
            kept = self._shelf.memory.seconds
            yield "ZREMRANGEBYSCORE", recent, "-inf", int(self._now) - kept
            yield from (("EXPIRE", key, kept) for key in (outgoing, recent))

    def _drop_the_empty(self) -> Iterator[Command]:
        prefix = self._shelf.prefix
        for key in self.dossiers.changed():
            if not self.dossiers.after[key].sightings:
                yield "DEL", f"{prefix}dossier:{key}"
                yield "ZREM", f"{prefix}recent", key
        for name in self._leads.changed():
            if self._leads.after[name] == Lead():
                yield "DEL", f"{prefix}lead:{name}"


def _by_flag(flag_id: str) -> str:
    return digest(f"flag {flag_id}")


def _by_post(post_id: str) -> str:
    return digest(f"post {post_id}")
