"""One attempt to change the incident state: read it, run the tracker, and compare-and-set."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from redis import Redis

from upstander.measuring.incidents.records import PostRecord, Retention, Subject
from upstander.measuring.incidents.rules import Rule
from upstander.measuring.incidents.tracker import UPDATE_DELAY, IncidentTracker
from upstander.schemas.settings import Settings
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.entries import Entries
from upstander.streamer.state.erasures import Erasures
from upstander.streamer.state.keys import incidents_prefix
from upstander.streamer.state.subjects import Subjects, SubjectTable


@dataclass(frozen=True)
class IncidentStoreConfig:
    """One set of rules, and where in Redis its state is kept."""

    redis: Redis
    settings: Settings
    name: str
    rules: Sequence[Rule]
    retention: Retention
    takes_verdicts: bool

    @cached_property
    def subjects(self) -> SubjectTable:
        return SubjectTable(self.settings, self.name, self.retention)

    @cached_property
    def erasures(self) -> Erasures:
        return Erasures(self.redis, self.settings)

    @property
    def outgoing_key(self) -> str:
        return f"{incidents_prefix(self.settings, 1)}{self.name}:outgoing"

    @property
    def delayed_key(self) -> str:
        return f"{incidents_prefix(self.settings, 2)}{self.name}:delayed"


class IncidentTransaction:
    def __init__(self, config: IncidentStoreConfig) -> None:
        self._config, self._now = config, time.time()
        self._transaction = Transaction(config.redis)
        self.subjects = Subjects(self._transaction, config.subjects)
        self._tracker = IncidentTracker(
            self.subjects.load, config.rules, config.retention, self._now
        )
        self.erased = 0

    def add(self, new_posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        is_forgotten = self._config.erasures.test(self._transaction)
        by_subject, refused = defaultdict(list), defaultdict(list)
        for subject, record in new_posts:
            if is_forgotten and record.involves(subject, is_forgotten):
                refused[subject.key].append(record.id)
            else:
                by_subject[subject].append(record)
        self._tracker.add(by_subject)
        self.subjects.load(refused)
        for key, ids in refused.items():
            self._tracker.discard(key, ids)

    def exempt(self, posts: Sequence[tuple[Subject, PostRecord]]) -> None:
        """Keep these posts as cleared, so that they count for nothing whenever else they come."""
        self._set_overturned([(subject.key, record.id, True) for subject, record in posts])
        self.add(posts)

    def settle(self, keys: Sequence[str]) -> None:
        """Tell these decisions' subjects what the ledger now says of them."""
        entries = self._entries.load(keys)
        self._set_overturned(
            [
                (subject, key, entries[key].overturned)
                for key in keys
                for subject in entries[key].subjects
            ]
        )

    def send_delayed(self, members: Sequence[str]) -> None:
        self._transaction.add_in_parts("ZREM", self._config.delayed_key, members)
        by_subject = defaultdict(set)
        for key, incident_id in map(str.split, members):
            by_subject[key].add(incident_id)
        for key, ids in by_subject.items():
            self._tracker.send_delayed(key, ids)

    def erase(self, fields: Sequence[str]) -> None:
        if is_forgotten := self._config.erasures.test(self._transaction):
            keys = self.subjects.load_to_erase(fields)
            self.erased = sum(self._tracker.erase(key, is_forgotten) for key in keys)

    def commit(self) -> bool:
        self._queue_incidents()
        self.subjects.save()
        if self._config.takes_verdicts and self._tracker.not_kept:
            # So that nothing in the ledger leads to a person who was forgotten.
            self._entries.unlink(self._tracker.not_kept)
        if committed := self._transaction.commit():
            self.subjects.keep_large_states()
        return committed

    @cached_property
    def _entries(self) -> Entries:
        return Entries(self._transaction, self._config.settings, self._now)

    def _set_overturned(self, flags: Sequence[tuple[str, str, bool]]) -> None:
        by_subject: dict[str, dict[str, bool]] = defaultdict(dict)
        for subject, key, overturned in flags:
            by_subject[subject][key] = overturned
        self.subjects.load(by_subject)
        for subject, own in by_subject.items():
            self._tracker.set_overturned(subject, own)

    def _queue_incidents(self) -> None:
        config, commands = self._config, self._transaction.commands
        incidents = self._tracker.changed_incidents()
        for one in incidents:
            name = f"{one.updated_at.timestamp():.6f} {one.id}"
            commands.append(("HSET", config.outgoing_key, name, one.model_dump_json()))
        for key, one in self._tracker.delayed:
            due = (one.updated_at + UPDATE_DELAY).timestamp()
            commands.append(("ZADD", config.delayed_key, due, f"{key} {one.id}"))
        if incidents or self._tracker.delayed:
            for key in (config.outgoing_key, config.delayed_key):
                commands.append(("EXPIRE", key, config.retention.seconds))
