"""One attempt to change the incident state: read it, run the tracker, and compare-and-set."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import TypeAdapter
from redis import Redis

from upstander.measuring.incidents.records import (
    IsForgotten,
    PostRecord,
    Retention,
    Subject,
    digest,
)
from upstander.measuring.incidents.rules import Rule
from upstander.measuring.incidents.tracker import IncidentTracker, SubjectState
from upstander.measuring.joining import VerdictRecord
from upstander.schemas.incident import Incident
from upstander.schemas.verdict import Verdict
from upstander.streamer.compare_and_set import Command, JsonValues, commit


@dataclass(frozen=True)
class IncidentStoreConfig:
    """One set of rules, and where in Redis its state is kept."""

    redis: Redis
    prefix: str
    forgotten_prefix: str
    rules: Sequence[Rule]
    retention: Retention
    takes_verdicts: bool


class VerdictLink(NamedTuple):
    """Links a flag's or a post's id to the subjects that hold it, and to its latest verdict."""

    locations: tuple[tuple[str, str], ...] = ()  # a subject's key, and the post's id
    verdict: VerdictRecord | None = None


_STATE, _LINK = TypeAdapter(SubjectState), TypeAdapter(VerdictLink)
_TIME: TypeAdapter[float | None] = TypeAdapter(float | None)
_NOT_ABUSIVE = VerdictRecord(0, 0, 0, classes=())


class IncidentTransaction:
    def __init__(self, config: IncidentStoreConfig) -> None:
        self._config, self._now = config, time.time()
        redis, prefix = config.redis, config.prefix
        self.states = JsonValues(redis, f"{prefix}dossier:", _STATE, SubjectState())
        self._links = JsonValues(redis, f"{prefix}lead:", _LINK, VerdictLink())
        self._forgotten = JsonValues(redis, config.forgotten_prefix, _TIME, None)
        self._tracker = IncidentTracker(self.states.load, config.rules, config.retention, self._now)

    def add(self, new_posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        is_forgotten = self._load_erasures(
            name for to, one in new_posts for name in (to.target, one.author)
        )
        by_subject = defaultdict(list)
        for subject, record in new_posts:
            if not record.involves(subject, is_forgotten):
                by_subject[subject].append(record)
        self._tracker.add(by_subject)
        self._apply_linked_verdicts(self._update_links())

    def exempt(self, posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        """Keep these posts as cleared, so that they count for nothing whenever else they come."""
        self.add(posts)
        cleared = defaultdict(list)
        for subject, record in posts:
            cleared[subject.key].append((record.post_id, _NOT_ABUSIVE))
        for key, verdicts in cleared.items():
            self._tracker.apply_verdicts(key, verdicts)

    def apply_verdicts(self, verdicts: Sequence[tuple[Verdict, VerdictRecord]]) -> None:
        names = [_by_flag(one.id) if one.id else _by_post(one.post_id or "") for one, _ in verdicts]
        links = self._links.load(names)
        for name, (_, verdict) in zip(names, verdicts, strict=True):
            links[name] = links[name]._replace(verdict=max(verdict, links[name].verdict or verdict))
        self._apply_linked_verdicts(names)

    def erase(self, keys: Sequence[str]) -> None:
        states = self.states.load(keys)
        people = [states[key].subject.target for key in keys]
        people += (one.author for key in keys for one in states[key].posts)
        is_forgotten = self._load_erasures(people)
        for key in keys:
            self._tracker.erase(key, is_forgotten)
        self._update_links()

    def commit(self) -> bool:
        config = self._config
        commands = [
            *self._queue_incidents(self._tracker.changed_incidents()),
            *self._delete_empty(),
        ]
        updates = [*self.states.updates(), *self._links.updates(), *self._forgotten.updates()]
        return commit(config.redis, updates, config.retention.seconds, commands)

    def _load_erasures(self, people: Iterable[str | None]) -> IsForgotten:
        """A test of whether one of these people was forgotten at or after a given time."""
        digests = {name: digest(name) for name in set(people) if name}
        times = self._forgotten.load(digests.values())
        until = {name: at for name, key in digests.items() if (at := times[key]) is not None}
        return lambda name, when: name in until and when <= until[name]

    def _update_links(self) -> list[str]:
        """Link the posts that were added and unlink the removed. Return the added links' keys."""
        if not self._config.takes_verdicts:
            return []
        moves = []
        for key in self.states.changed():
            after = set(self.states.after[key].posts)
            flags, posts = {one.id for one in after}, {one.post_id for one in after}
            for one in after.symmetric_difference(self.states.before[key].posts):
                location = key, one.post_id
                moves.append((_by_flag(one.id), location, one.id in flags))
                moves.append((_by_post(one.post_id), location, one.post_id in posts))
        links = self._links.load(name for name, _, _ in moves)
        for name, location, kept in moves:
            locations = (
                {*links[name].locations, location}
                if kept
                else set(links[name].locations) - {location}
            )
            links[name] = links[name]._replace(locations=tuple(sorted(locations)))
        return [name for name, _, kept in moves if kept]

    def _apply_linked_verdicts(self, names: Iterable[str]) -> None:
        by_state = defaultdict(list)
        for locations, verdict in (self._links.after[name] for name in names):
            if verdict:
                for key, post_id in locations:
                    by_state[key].append((post_id, verdict))
        self.states.load(by_state)
        for key, verdicts in by_state.items():
            self._tracker.apply_verdicts(key, verdicts)

    def _queue_incidents(self, incidents: Sequence[Incident]) -> Iterator[Command]:
        outgoing, recent = (f"{self._config.prefix}{name}" for name in ("outgoing", "recent"))
        for one in incidents:
            yield (
                "HSET",
                outgoing,
                f"{one.updated_at.timestamp():.6f} {one.id}",
                one.model_dump_json(),
            )
            yield "ZADD", recent, int(self._now), Subject(one.target, one.thread).key
        if incidents:
            kept = self._config.retention.seconds
            yield "ZREMRANGEBYSCORE", recent, "-inf", int(self._now) - kept
            yield from (("EXPIRE", key, kept) for key in (outgoing, recent))

    def _delete_empty(self) -> Iterator[Command]:
        prefix = self._config.prefix
        for key in self.states.changed():
            if not self.states.after[key].posts:
                yield "DEL", f"{prefix}dossier:{key}"
                yield "ZREM", f"{prefix}recent", key
        for name in self._links.changed():
            if self._links.after[name] == VerdictLink():
                yield "DEL", f"{prefix}lead:{name}"


def _by_flag(flag_id: str) -> str:
    return digest(f"flag {flag_id}")


def _by_post(post_id: str) -> str:
    return digest(f"post {post_id}")
