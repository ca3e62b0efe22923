"""Moving what release 0.1.0 stored as a key for each value into today's tables.

Each part is moved and deleted in one transaction, so this can be stopped and run again. The sums,
the offsets and the outgoing incidents have not changed their format, and stay where they are.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, TypeAlias, cast

from msgspec.json import Decoder
from pydantic import TypeAdapter
from redis import Redis

from upstander.measuring.incidents.records import (
    FLAG_RETENTION,
    PostRecord,
    Subject,
    decision_key,
    digest,
    flooding_retention,
    short_digest,
    shortened,
)
from upstander.measuring.incidents.state import Change
from upstander.measuring.joining import LedgerEntry, VerdictRecord
from upstander.measuring.settling import PostHistory, Version
from upstander.schemas.incident import Incident
from upstander.schemas.incident_settings import HOUR
from upstander.schemas.settings import Settings
from upstander.streamer.state.compare_and_set import Transaction
from upstander.streamer.state.entries import Entries, decision_seconds
from upstander.streamer.state.erasures import Erasures
from upstander.streamer.state.histories import Histories
from upstander.streamer.state.keys import incidents_prefix, ledger_prefix
from upstander.streamer.state.subjects import Subjects, SubjectTable

log = logging.getLogger(__name__)

_PART_SIZE = 500
_LOCK_SECONDS = 60
_RECHECK_SECONDS = 3_600

_Move: TypeAlias = Callable[[Transaction, Settings, Mapping[str, bytes]], None]
"""It gets the values by the last part of their keys."""


class _Dossier(NamedTuple):
    subject: Subject
    posts: list[PostRecord]
    cutoff: float | None
    verdicts: dict[str, VerdictRecord]  # by post id
    incidents: list[Incident]

    def overturned(self) -> Iterator[PostRecord]:
        seen = defaultdict(list)
        for flag in self.posts:
            seen[flag.post_id].append(flag.seen_at)
        for flag in self.posts:
            if (verdict := self.verdicts.get(flag.post_id)) and not verdict.abusive:
                times = seen[flag.post_id]
                if not min(times) <= verdict.time / 1000 < max(times):  # unless flagged again since
                    yield flag


class _Lead(NamedTuple):
    """Under the digest of "flag ID" or of "post ID"."""

    locations: list[tuple[str, str]]
    verdict: VerdictRecord | None


_DOSSIER, _LEAD = TypeAdapter(_Dossier), TypeAdapter(_Lead)
_HISTORY, _ENTRY = TypeAdapter(PostHistory), Decoder(LedgerEntry)


def migrate(redis: Redis, settings: Settings, *, remember: bool = True) -> None:
    """Call this before using the state. It costs one command while Redis remembers the last call.

    A reader passes `remember=False`, and then writes nothing unless there is something to move.
    """
    if redis.exists(done := f"{settings.prefix}:state:migrated"):
        return
    moves = _moves(settings)
    waiting: dict[str, list[str]] = {prefix: [] for prefix in moves}
    for key in map(bytes.decode, redis.scan_iter(f"{settings.prefix}:*:1:*", 10_000)):
        for prefix in filter(key.startswith, moves):
            waiting[prefix].append(key)
    if count := sum(map(len, waiting.values())):
        log.info("Moving %d of release 0.1.0's keys in Redis to a new format.", count)
    for prefix, keys in waiting.items():
        for start in range(0, len(keys), _PART_SIZE):
            with redis.lock(f"{settings.prefix}:state:migrating", _LOCK_SECONDS):
                _move_part(redis, settings, moves[prefix], prefix, keys[start : start + _PART_SIZE])
    if remember:
        redis.set(done, "", ex=_RECHECK_SECONDS)


def _moves(settings: Settings) -> dict[str, _Move]:
    """By the keys' prefix, in the order in which they must run."""
    ledger, incidents = ledger_prefix(settings), incidents_prefix(settings, 1)
    return {
        f"{incidents}forgotten:": _move_erasures,
        f"{ledger}post:": _move_histories,
        f"{ledger}decision:": _move_entries,
        f"{incidents}flags:dossier:": _move_flags,
        f"{incidents}flags:lead:": _move_verdicts,
        f"{incidents}flooding:dossier:": _move_floods,
        f"{incidents}flags:recent": lambda *_: None,
        f"{incidents}flooding:recent": lambda *_: None,
    }


def _move_part(redis: Redis, settings: Settings, move: _Move, prefix: str, keys: list[str]) -> None:
    while True:
        transaction = Transaction(redis)
        values = zip(keys, cast(list[bytes | None], redis.mget(keys)), strict=True)
        move(transaction, settings, {key.removeprefix(prefix): one for key, one in values if one})
        transaction.commands.append(("DEL", *keys))
        if transaction.commit():
            return


def _move_erasures(transaction: Transaction, settings: Settings, old: Mapping[str, bytes]) -> None:
    Erasures(transaction.redis, settings).add({name: float(at) for name, at in old.items()})


def _move_histories(transaction: Transaction, settings: Settings, old: Mapping[str, bytes]) -> None:
    histories = Histories(transaction, settings)
    found = {_field(name): _HISTORY.validate_json(value) for name, value in old.items()}
    new = histories.load(found)
    for name, history in found.items():
        for version in history.versions:
            new[name] = new[name].with_version(version._replace(id=decision_key(version.id)))
        for verdict in history.verdicts:
            new[name] = new[name].with_verdict(verdict)
    histories.save()


def _move_entries(transaction: Transaction, settings: Settings, old: Mapping[str, bytes]) -> None:
    entries, audits = (
        Entries(transaction, settings, time.time()),
        ledger_prefix(settings) + "audits",
    )
    new = entries.load(map(decision_key, old))
    for name, value in old.items():
        if new[key := decision_key(name)].decision is None:
            entry = _ENTRY.decode(value)
            new[key] = entry._replace(subjects=new[key].subjects)
            if entry.decision and entry.decision.audit_chance:
                transaction.commands.append(("ZADD", audits, entry.decision.time // 1000, key))
                transaction.commands.append(("ZREM", audits, name))
    entries.save(seconds=_decision_seconds(transaction.redis, settings))


def _move_flags(transaction: Transaction, settings: Settings, old: Mapping[str, bytes]) -> None:
    """A flag may have outlived its entry and its history, which now lead verdicts to it."""
    dossiers = [_DOSSIER.validate_json(value) for value in old.values()]
    for dossier in dossiers:
        dossier.posts[:] = (one._replace(id=decision_key(one.id)) for one in dossier.posts)
    table = SubjectTable(settings, "flags", FLAG_RETENTION)
    _move_dossiers(transaction, table, dossiers)

    flags = [(dossier.subject.key, flag) for dossier in dossiers for flag in dossier.posts]
    histories, entries = (
        Histories(transaction, settings),
        Entries(transaction, settings, time.time()),
    )
    new_histories = histories.load(short_digest(flag.post_id) for _, flag in flags)
    new_entries = entries.load(flag.id for _, flag in flags)
    leads = incidents_prefix(settings, 1) + "flags:lead:"
    by_post = transaction.redis.mget([leads + digest(f"post {flag.post_id}") for _, flag in flags])
    for (_, flag), lead in zip(flags, cast(list[bytes | None], by_post), strict=True):
        history = new_histories[name := short_digest(flag.post_id)]
        if lead and (verdict := _LEAD.validate_json(lead).verdict):
            history = history.with_verdict(verdict)
        new_histories[name] = history.with_version(Version(int(flag.seen_at * 1000), flag.id))
    for subject, flag in flags:
        entry = new_entries[flag.id].with_decision(None, (subject,))
        if entry.decision is None:
            assigned = new_histories[short_digest(flag.post_id)].assignments()
            entry = entry._replace(by_post=assigned.get(flag.id))
        new_entries[flag.id] = entry
    histories.save()
    entries.save(seconds=_decision_seconds(transaction.redis, settings))


def _move_verdicts(transaction: Transaction, settings: Settings, old: Mapping[str, bytes]) -> None:
    """Those on flags that have left the ledger. Posts' leads look the same, and do no harm."""
    entries = Entries(transaction, settings, time.time())
    verdicts = {_field(name): _LEAD.validate_json(value).verdict for name, value in old.items()}
    new = entries.load(verdicts)
    for key, verdict in verdicts.items():
        if verdict and new[key].decision is None:
            new[key] = new[key].with_verdict(verdict)
    entries.save()


def _move_floods(transaction: Transaction, settings: Settings, old: Mapping[str, bytes]) -> None:
    table = SubjectTable(settings, "flooding", flooding_retention(settings))
    _move_dossiers(transaction, table, list(map(_DOSSIER.validate_json, old.values())))


def _move_dossiers(transaction: Transaction, table: SubjectTable, dossiers: list[_Dossier]) -> None:
    subjects = Subjects(transaction, table)
    states = subjects.load([dossier.subject.key for dossier in dossiers])
    for dossier in dossiers:
        state = states[dossier.subject.key]
        state.subject, state.cutoff = dossier.subject, dossier.cutoff
        overturned: dict[str, float | None] = {one.id: one.seen_at for one in dossier.overturned()}
        state.record(Change(dossier.posts, dossier.incidents, [], overturned))
    subjects.save()


def _decision_seconds(redis: Redis, settings: Settings) -> int:
    """The release's window may be longer than that of the command which happens to run first."""
    left = redis.ttl(ledger_prefix(settings) + "offsets")
    return max(decision_seconds(settings), left + 2 * HOUR)


def _field(hex_digest: str) -> str:
    return shortened(bytes.fromhex(hex_digest))
