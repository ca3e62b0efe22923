"""Each subject's state in Redis, stored so that one more post costs the same however many it has.

A small state is one value, written whole. A large one is a log of changes: the latest few are in
its head, and the others in pages that never change. A process keeps large states in memory, and
reads only what others have added. Once a log has doubled, it starts again from the whole state.
"""

from collections.abc import Collection, Iterator
from secrets import token_hex
from typing import NamedTuple

from cachetools import LRUCache
from msgspec import Struct, msgpack
from redis import Redis

from upstander.measuring.incidents.records import Retention, Subject
from upstander.measuring.incidents.state import Change, SubjectState
from upstander.schemas.incident import Incident
from upstander.schemas.incident_settings import DAY
from upstander.schemas.settings import Settings
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.keys import incidents_prefix
from upstander.streamer.state.tables import LONG_PERIOD, Fields, Table, scan

# Sizes are counted in posts, or what takes about as much room.
_MAX_IN_HEAD = 16
_MAX_CACHED = 100_000
_INCIDENT_FIELDS = (
    *("format", "id", "kind", "status", "severity", "mutual", "target", "thread", "authors"),
    *(
        "post_ids",
        "posts",
        "first_at",
        "last_at",
        "supersedes",
        "opened_at",
        "updated_at",
        "sources",
    ),
)


class _Step(Struct, array_like=True):
    token: str  # random, so that a process can tell how much of a log it has applied
    change: Change


class _Log(Struct, array_like=True):
    name: str  # random, and part of its pages' fields
    room: int  # how much more it may take
    pages: int
    latest: list[_Step]


class _Head(Struct, array_like=True, omit_defaults=True):
    content: Change | None  # None if it is in the log
    target: str | None
    thread: str | None = None
    cutoff: float | None = None
    log: _Log | None = None


class _Cached(NamedTuple):
    state: SubjectState
    log: _Log
    token: str  # of the last step that the state holds


def _dump_incident(incident: Incident) -> list[object]:
    values = [getattr(incident, name) for name in _INCIDENT_FIELDS]
    return values if incident.sources else values[:-1]


def _load_incident(_: type, values: list[object]) -> Incident:
    return Incident.model_validate(dict(zip(_INCIDENT_FIELDS, values, strict=False)))


_ENCODER = msgpack.Encoder(enc_hook=_dump_incident)
_HEAD = msgpack.Decoder(_Head, dec_hook=_load_incident)
_PAGE = msgpack.Decoder(list[_Step], dec_hook=_load_incident)


class SubjectTable:
    """Where one set of rules keeps its subjects, and the large states that this process holds."""

    def __init__(self, settings: Settings, rules: str, retention: Retention) -> None:
        period = LONG_PERIOD if retention.seconds > DAY else 600
        name = f"{incidents_prefix(settings, 2)}{rules}:subjects"
        self.table = Table(name, retention.seconds, period)
        self.cache: LRUCache[str, _Cached] = LRUCache(_MAX_CACHED, _cached_size)

    def every_field(self, redis: Redis) -> Iterator[list[str]]:
        """The subjects' keys and their pages' fields, in parts."""
        return (list(map(bytes.decode, part)) for part in scan(redis, [self.table]) if part)


class Subjects:
    """The states that one transaction reads and changes."""

    def __init__(self, transaction: Transaction, stored: SubjectTable) -> None:
        self._table, self._cache = stored.table, stored.cache
        self._fields = Fields(transaction, [stored.table])
        self._states: dict[str, SubjectState] = {}
        self._large: dict[str, _Cached] = {}

    def load(self, keys: Collection[str]) -> dict[str, SubjectState]:
        if not (new := {key: SubjectState() for key in keys if key not in self._states}):
            return self._states
        heads = {key: _HEAD.decode(value) for key, value in self._fields.read(new).items()}
        new |= self._load_logs({key: head.log for key, head in heads.items() if head.log})
        for key, head in heads.items():
            state = new[key]
            state.subject, state.cutoff = Subject(head.target, head.thread), head.cutoff
            if head.content:
                state.apply(head.content)
        self._states |= new
        return self._states

    def load_to_erase(self, fields: Collection[str]) -> list[str]:
        """Load the subjects that own these fields, and leave nothing in Redis that they don't hold.

        A log still has the posts that were dropped, and an eviction can leave pages with no head.
        """
        keys = list({subject_key(field): None for field in fields})
        self.load(keys)
        pages = {page for key, one in self._large.items() for page in _pages(key, one.log)}
        self._fields.delete([one for one in fields if one not in pages and one not in self._states])
        for one in self._large.values():
            one.state.rewritten = True
        return keys

    def save(self) -> None:
        values: dict[str, bytes] = {}
        unwanted: list[str] = []
        for key, state in self._states.items():
            if not (state.changes or state.rewritten):
                continue
            large = self._large.pop(key, None)
            if large and not state.rewritten and _size(*state.changes) <= large.log.room:
                self._append(key, state, large.log, state.changes, values)
                continue
            if large:
                unwanted += _pages(key, large.log)
            if (size := _size(whole := state.whole())) > _MAX_IN_HEAD:
                self._append(key, state, _Log(token_hex(4), 2 * size, 0, []), [whole], values)
            elif size:
                values[key] = _ENCODER.encode(_Head(whole, *state.subject, state.cutoff))
            else:
                unwanted.append(key)
        self._fields.write(self._table, values)
        self._fields.delete(unwanted)

    def keep_large_states(self) -> None:
        """Call this only once they are committed."""
        for key, one in self._large.items():
            one.state.changes, one.state.rewritten = [], False
            self._cache[key] = one

    def _append(
        self,
        key: str,
        state: SubjectState,
        log: _Log,
        changes: list[Change],
        values: dict[str, bytes],
    ) -> None:
        steps = [*log.latest, *(_Step(token_hex(4), change) for change in changes)]
        log = _Log(log.name, log.room - _size(*changes), log.pages, steps)
        if _size(*(step.change for step in steps)) > _MAX_IN_HEAD:
            values[_page(key, log, log.pages)] = _ENCODER.encode(steps)
            # An empty step, so that the head alone says which was the last.
            log = _Log(log.name, log.room, log.pages + 1, [_Step(token_hex(4), Change())])
        values[key] = _ENCODER.encode(_Head(None, *state.subject, state.cutoff, log))
        self._large[key] = _Cached(state, log, log.latest[-1].token)

    def _load_logs(self, logs: dict[str, _Log]) -> dict[str, SubjectState]:
        """Bring each cached state up to date or, failing that, read its log from the start."""
        # A transaction that fails must leave no changed state in the cache.
        cached = {key: self._cache.pop(key) for key in logs if key in self._cache}
        starts = {
            key: one.log.pages for key, one in cached.items() if one.log.name == logs[key].name
        }
        states = {}
        for key, steps in self._read_steps(logs, starts).items():
            if (token := cached[key].token) in (tokens := [step.token for step in steps]):
                states[key] = _applied(cached[key].state, steps[tokens.index(token) + 1 :])
        others = {key: 0 for key in logs if key not in states}
        for key, steps in self._read_steps(logs, others).items():
            states[key] = _applied(SubjectState(), steps)
        for key, log in logs.items():
            self._large[key] = _Cached(states[key], log, log.latest[-1].token)
        return states

    def _read_steps(self, logs: dict[str, _Log], starts: dict[str, int]) -> dict[str, list[_Step]]:
        """Each log from this page onwards. A page that has expired held nothing still wanted."""
        pages = {key: _pages(key, logs[key], start) for key, start in starts.items()}
        found = self._fields.read([page for own in pages.values() for page in own])
        return {
            key: [step for page in own if page in found for step in _PAGE.decode(found[page])]
            + logs[key].latest
            for key, own in pages.items()
        }


def subject_key(field: str) -> str:
    return field.partition(":")[0]


def _applied(state: SubjectState, steps: list[_Step]) -> SubjectState:
    for step in steps:
        state.apply(step.change)
    return state


def _page(key: str, log: _Log, number: int) -> str:
    return f"{key}:{log.name}:{number}"


def _pages(key: str, log: _Log, start: int = 0) -> list[str]:
    return [_page(key, log, number) for number in range(start, log.pages)]


def _size(*changes: Change) -> int:
    size = 0
    for change in changes:
        size += len(change.posts) + len(change.dropped) + len(change.overturned)
        for incident in change.incidents:
            size += 2 + len(incident.post_ids) // 2
    return size


def _cached_size(cached: _Cached) -> int:
    return min(_MAX_IN_HEAD + len(cached.state.posts) + len(cached.state.overturned), _MAX_CACHED)
