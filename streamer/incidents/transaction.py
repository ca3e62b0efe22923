"""One attempt to change the incident state: read it, run the tracker, and compare-and-set."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import AfterValidator, TypeAdapter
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
from upstander.schemas.settings import Settings
from upstander.streamer.compare_and_set import Command, JsonValues, commit
from upstander.streamer.incidents.links import VerdictLinks


@dataclass(frozen=True)
class IncidentStoreConfig:
    """One set of rules, and where in Redis its state is kept."""

    redis: Redis
    settings: Settings
    prefix: str
    forgotten_prefix: str
    rules: Sequence[Rule]
    retention: Retention
    takes_verdicts: bool


_STATE: TypeAdapter[SubjectState] = TypeAdapter(
    Annotated[SubjectState, AfterValidator(SubjectState.upgraded)]
)
_TIME: TypeAdapter[float | None] = TypeAdapter(float | None)


class IncidentTransaction:
    def __init__(self, config: IncidentStoreConfig) -> None:
        self._config, self._now = config, time.time()
        redis, prefix, kept = config.redis, config.prefix, config.retention.seconds
        self.states = JsonValues(redis, f"{prefix}dossier:", _STATE, SubjectState(), kept)
        self._links = VerdictLinks(redis, config.settings, f"{prefix}lead:")
        self._forgotten = JsonValues(redis, config.forgotten_prefix, _TIME, None, kept)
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
        if self._config.takes_verdicts:
            # Repeats are linked too, so that a rebuild mends any link that Redis has evicted.
            self._update_links((subject.key, one) for subject, one in new_posts)
            self.settle([one.post_id for _, one in new_posts])

    def exempt(self, posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        """Keep these posts as cleared, so that they count for nothing whenever else they come."""
        self.add(posts)
        cleared: dict[str, dict[str, bool]] = defaultdict(dict)
        for subject, record in posts:
            cleared[subject.key][record.id] = True
        for key, overturned in cleared.items():
            self._tracker.set_overturned(key, overturned)

    def apply_verdicts(self, verdicts: Sequence[tuple[str, VerdictRecord]]) -> None:
        """Record verdicts, each paired with the id of the flag that it names."""
        self.settle(self._links.add_verdicts(verdicts))

    def settle(self, post_ids: Sequence[str]) -> None:
        """Work out again which of the flags with these post ids are overturned."""
        wanted = set(post_ids)
        keys = self._links.subjects_holding(wanted)
        states = self.states.load(keys)
        held = {key: [one for one in states[key].posts if one.post_id in wanted] for key in keys}
        overturned = self._links.overturned({one for flags in held.values() for one in flags})
        for key, flags in held.items():
            self._tracker.set_overturned(key, {one.id: one.id in overturned for one in flags})

    def erase(self, keys: Sequence[str]) -> None:
        states = self.states.load(keys)
        people = [states[key].subject.target for key in keys]
        people += (one.author for key in keys for one in states[key].posts)
        is_forgotten = self._load_erasures(people)
        for key in keys:
            self._tracker.erase(key, is_forgotten)
        if self._config.takes_verdicts:
            self._update_links()

    def commit(self) -> bool:
        commands = [
            *self._queue_incidents(self._tracker.changed_incidents()),
            *self._delete_empty(),
            *self._links.delete_empty(),
        ]
        updates = [*self.states.updates(), *self._links.updates(), *self._forgotten.updates()]
        return commit(self._config.redis, updates, commands)

    def _load_erasures(self, people: Iterable[str | None]) -> IsForgotten:
        """A test of whether one of these people was forgotten at or after a given time."""
        digests = {name: digest(name) for name in set(people) if name}
        times = self._forgotten.load(digests.values())
        until = {name: at for name, key in digests.items() if (at := times[key]) is not None}
        return lambda name, when: name in until and when <= until[name]

    def _update_links(self, repeated: Iterable[tuple[str, PostRecord]] = ()) -> None:
        """Link the posts that were added or repeated, and unlink those that were removed."""
        touched = defaultdict(set)
        for key, record in repeated:
            touched[key].add(record)
        for key in self.states.changed():
            touched[key] |= set(self.states.after[key].posts) ^ set(self.states.before[key].posts)
        self._links.relink(touched, self.states.load(touched))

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
