"""Importing the state that earlier releases' monitors kept in Redis.

The store has read Kafka first, so only what Kafka no longer has is new to it. Each step can be
repeated, and Redis loses its copy only at the end, all at once. So an import that is killed
starts again, and loses nothing.

Format 1 has a key for each value, in JSON. Format 2 packs them into hashes, in MessagePack. One
Redis can hold both, if the move from the first to the second was stopped.
"""

import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, cast

from msgspec import Struct, json, msgpack
from msgspec.structs import replace
from redis import Redis
from sqlalchemy import Connection, func, select, union, update

from upstander.cases.columns import DAY_MS, index_safe_name, now_ms
from upstander.cases.database import Database
from upstander.cases.detectors import Detector
from upstander.cases.erasure import finish_erasing
from upstander.cases.imported_names import MARK, flag_key, post_key
from upstander.cases.incidents import add_incidents
from upstander.cases.ingest import BATCH_SIZE, Messages, apply_messages
from upstander.cases.statements import chunks, insert_rows
from upstander.cases.stored import StoredCase, StoredVerdict
from upstander.cases.subject_log import read_incident
from upstander.cases.tables import cases, erasures, flag_subjects, store, totals, verdicts
from upstander.cases.totals import posts_by_day, update_totals
from upstander.cases.verdict_matching import NamedVerdict
from upstander.measuring.bands import UNFLAGGED, DecisionRecord
from upstander.measuring.incidents.records import PostRecord, Subject, decision_key
from upstander.measuring.incidents.state import Change, SubjectState
from upstander.measuring.thresholds import ALL
from upstander.measuring.verdicts import VerdictRecord, Version
from upstander.measuring.window import KEPT_SECONDS
from upstander.schemas.decision import Prediction
from upstander.schemas.digests import digest, short_digest, shortened
from upstander.schemas.messages import Erasure, Incident

log = logging.getLogger(__name__)

# Format 2 stores these classes as their places here.
_CLASSES = [
    "all",
    "insult",
    "threat",
    "identity_attack",
    "sexual_harassment",
    "profanity",
    "self_harm",
]
_FLOODING_KEYS = "incidents:1:flooding:", "incidents:2:flooding:"


class History(NamedTuple):
    """A post's versions, under their decisions' keys, and the verdicts that name the post."""

    versions: Sequence[Version] = ()
    verdicts: Sequence[VerdictRecord] = ()


class _Entry1(NamedTuple):
    decision: DecisionRecord | None = None
    by_id: VerdictRecord | None = None
    by_post: VerdictRecord | None = None


class _Dossier1(NamedTuple):
    subject: Subject
    posts: list[PostRecord]
    cutoff: float | None
    verdicts: dict[str, VerdictRecord]  # by post id
    incidents: list[dict[str, Any]]

    def overturned(self) -> Iterator[PostRecord]:
        seen = defaultdict(list)
        for flag in self.posts:
            seen[flag.post_id].append(flag.seen_at)
        for flag in self.posts:
            if (verdict := self.verdicts.get(flag.post_id)) and not verdict.abusive:
                times = seen[flag.post_id]
                if not min(times) <= verdict.time / 1000 < max(times):  # unless flagged again since
                    yield flag


class _Entry2(Struct, array_like=True):
    subjects: tuple[str, ...] = ()
    time: int = 0
    hours_kept: int = 0  # from that time; 0 with no decision
    model: str = ""
    classes: tuple[int | str, ...] = ()
    bands: tuple[int | None, ...] = ()
    language: str | None = None
    community: str | None = None
    by_id: VerdictRecord | None = None
    by_post: VerdictRecord | None = None
    audit_chance: float | None = None
    predictions: tuple[Prediction, ...] = ()

    def decision(self, now: float) -> DecisionRecord | None:
        """Past the window, only flags with a subject were kept, which would bias the sums."""
        if now >= self.time / 1000 + self.hours_kept * 3_600:
            return None
        names = (_CLASSES[name] if isinstance(name, int) else name for name in self.classes)
        bands = dict(zip(names, self.bands, strict=True))
        audit, groups = (self.audit_chance, self.predictions), (self.language, self.community)
        return DecisionRecord(self.time, self.model, bands, *audit, *groups)


_Steps2 = list[tuple[str, Change]]


class _Head2(Struct, array_like=True):
    content: Change | None  # None if it is in the log
    target: str | None
    thread: str | None = None
    cutoff: float | None = None
    log: tuple[str, int, int, _Steps2] | None = None  # its name, room, pages and latest steps


class RedisState:
    def __init__(self, redis: Redis, prefix: str) -> None:
        self._redis, self._prefix = redis, f"{prefix}:"
        found = redis.scan_iter(f"{prefix}:[ils]*", 10_000)
        self._keys = sorted({key.decode().removeprefix(self._prefix) for key in found})

    def keys(self, *starts: str) -> list[str]:
        return [self._prefix + key for key in self._keys if key.startswith(starts)]

    def erasures(self) -> dict[str, float]:
        """When each person was forgotten, by digest."""
        times = dict(
            [*self._strings("incidents:1:forgotten:"), *self._fields("incidents:2:forgotten")]
        )
        return {name: float(at) for name, at in times.items() if name != "revision"}

    def decisions(
        self, now: float
    ) -> Iterator[tuple[str, DecisionRecord | None, VerdictRecord | None]]:
        """Each decision's key, its record if it is still in the window, and any verdict by id."""
        for name, value in self._strings("ledger:1:decision:"):
            decision, by_id, _ = json.decode(value, type=_Entry1)
            yield decision_key(name), decision, by_id
        for flag, verdict in self._leads("flag", "id"):
            yield decision_key(flag.id), None, verdict
        for key, value in self._fields("ledger:2:", ":decisions:"):
            entry = msgpack.decode(value, type=_Entry2)
            yield key, entry.decision(now), entry.by_id

    def histories(self) -> Iterator[tuple[str, History]]:
        """By the short digest of the post's id. A post may come several times."""
        for name, value in self._strings("ledger:1:post:"):
            versions, verdicts = json.decode(value, type=History)
            keyed = [version._replace(id=decision_key(version.id)) for version in versions]
            yield shortened(bytes.fromhex(name)), History(keyed, verdicts)
        for flag, verdict in self._leads("post", "post_id"):
            version = Version(int(flag.seen_at * 1000), decision_key(flag.id))
            yield short_digest(flag.post_id), History([version], [verdict] if verdict else [])
        for name, value in self._fields("ledger:2:posts:"):
            yield name, msgpack.decode(value, type=History)

    def subjects(self, detector: str) -> Iterator[SubjectState]:
        for dossier in self._dossiers(detector):
            key = decision_key if detector == "flags" else str
            posts = [post._replace(id=key(post.id)) for post in dossier.posts]
            incidents = list(map(Incident.model_validate, dossier.incidents))
            overturned = {key(post.id): post.seen_at for post in dossier.overturned()}
            change = Change(posts, incidents, [], dict(overturned))
            yield _state(dossier.subject, dossier.cutoff, [change])
        values = dict(self._fields(f"incidents:2:{detector}:subjects:"))
        for field, value in values.items():
            if ":" in field:  # a page of a log
                continue
            head = msgpack.decode(value, type=_Head2, dec_hook=read_incident)
            changes = [head.content] if head.content else []
            if head.log:
                name, _, pages, latest = head.log
                for page in filter(None, (values.get(f"{field}:{name}:{n}") for n in range(pages))):
                    steps = msgpack.decode(page, type=_Steps2, dec_hook=read_incident)
                    changes += (change for _, change in steps)
                changes += (change for _, change in latest)
            yield _state(Subject(head.target, head.thread), head.cutoff, changes)

    def outgoing(self, detector: str) -> list[Incident]:
        """The incidents that Kafka had yet to confirm."""
        messages = self._fields(f"incidents:1:{detector}:outgoing")
        return [Incident.model_validate_json(message) for _, message in messages]

    def delayed(self, detector: str) -> Iterator[tuple[str, str, float]]:
        """A subject's key, an incident's id, and when that was to be sent again."""
        for member, due in self._redis.zscan_iter(f"{self._prefix}incidents:2:{detector}:delayed"):
            subject, incident = member.decode().split()
            yield subject, incident, due

    def _dossiers(self, detector: str) -> Iterator[_Dossier1]:
        for _, value in self._strings(f"incidents:1:{detector}:dossier:"):
            yield json.decode(value, type=_Dossier1)

    def _leads(self, kind: str, field: str) -> Iterator[tuple[PostRecord, VerdictRecord | None]]:
        """Format 1's flags, each with any verdict that names it by this field."""
        leads = dict(self._strings("incidents:1:flags:lead:"))
        for dossier in self._dossiers("flags"):
            for flag in dossier.posts:
                lead = leads.get(digest(f"{kind} {getattr(flag, field)}"), b"[[], null]")
                yield flag, json.decode(lead, type=tuple[Any, VerdictRecord | None])[1]

    def _strings(self, start: str) -> Iterator[tuple[str, bytes]]:
        """The values of the keys that start so, by the rest of each key."""
        for keys in chunks(self.keys(start)):
            for key, value in zip(keys, cast(list[bytes], self._redis.mget(keys)), strict=True):
                if value:
                    yield key.removeprefix(self._prefix + start), value

    def _fields(self, start: str, part: str = "") -> Iterator[tuple[str, bytes]]:
        """The fields of the hashes whose keys start so, and have this part."""
        for key in self.keys(start):
            if part in key:
                for field, value in self._redis.hscan_iter(key, count=2_000):
                    yield field.decode(), value


def awaits_import(database: Database) -> bool:
    return database.scalar(select(store.c.redis_imported_at)) is None


def import_figures(database: Database, redis: Redis) -> None:
    """Copy what the error rates need, for a command that runs before the monitor has."""
    _import_ledger(database, RedisState(redis, database.settings.prefix))


def move_state(database: Database, redis: Redis, detector: Detector) -> None:
    """Import all that belongs to the monitor or to the flooding agent, and delete it from Redis."""
    state, is_monitor = RedisState(redis, database.settings.prefix), detector.name == "flags"
    keys = set(state.keys(*_FLOODING_KEYS))
    if is_monitor:
        keys = set(state.keys("ledger:", "incidents:", "state:")) - keys
    if keys:
        log.info("Moving an earlier release's state from Redis to %s.", database.place)
        if is_monitor:
            _import_ledger(database, state)
        _import_incidents(database, state, detector)
        database.flush()
        with redis.pipeline() as at_once:
            for batch in chunks(keys):
                at_once.unlink(*batch)
            at_once.execute()
    if is_monitor:
        database.write(update(store).values(redis_imported_at=now_ms()))


def _import_ledger(database: Database, state: RedisState) -> None:
    if not state.keys("ledger:", "incidents:"):
        return
    with database.reading() as connection:
        last = connection.scalar(select(func.max(cases.c.number))) or 0
        deleted = _deleted_flags(connection)
        missing, named = _read_ledger(connection, state)
    forgotten = [Erasure(digest=name, at=at) for name, at in state.erasures().items()]
    with database.writing() as connection:
        apply_messages(connection, Messages(erasures=forgotten))
        if missing or any(name.startswith(MARK) for name, _ in named):
            until = now_ms() + max(KEPT_SECONDS.values()) * 1000
            connection.execute(update(store).values(imported_names_until=until))
    arrived: dict[str, str] = {}  # ids by key, of the cases stored since the ledger was read
    for batch in chunks(missing, BATCH_SIZE):
        with database.writing() as connection:
            later = select(cases.c.id, cases.c.number).where(cases.c.number > last)
            for name, number in connection.execute(later):
                arrived[flag_key(name)], last = name, max(last, number)
            new = [case for case in batch if flag_key(case.id) not in arrived]
            apply_messages(connection, Messages(decisions=new))
            counted = []
            for case in batch:
                if case.record.model and not case.audit and deleted[case.record.time // DAY_MS] > 0:
                    deleted[case.record.time // DAY_MS] -= 1
                    if flag_key(case.id) not in arrived:
                        counted.append((case.case_record, None))
            update_totals(connection, counted, only=totals)
    if any(not name.startswith(MARK) for name in arrived.values()):  # so verdicts have real names
        with database.reading() as connection:
            _, named = _read_ledger(connection, state)
    for given in chunks(named, BATCH_SIZE):
        with database.writing() as connection:
            apply_messages(connection, Messages(verdicts=given))


def _read_ledger(
    connection: Connection, state: RedisState
) -> tuple[list[StoredCase], list[NamedVerdict]]:
    """The cases that the store lacks, with no text or names, and every verdict."""
    held = {flag_key(name): name for name in connection.scalars(select(cases.c.id))}
    awaited = connection.scalars(select(verdicts.c.names).filter_by(kind="case"))
    ids = {flag_key(name): name for name in awaited} | held
    named_posts = union(select(cases.c.post), select(verdicts.c.names).filter_by(kind="post"))
    posts = {post_key(name): name for name in connection.scalars(named_posts)}
    missing: dict[str, StoredCase] = {}
    named: list[NamedVerdict] = []

    def add_case(key: str, record: DecisionRecord) -> None:
        is_flag = record.bands[ALL] not in UNFLAGGED
        missing[key] = StoredCase(ids.get(key, MARK + key), MARK + key, "", record, is_flag)

    for key, decision, verdict in state.decisions(time.time()):
        if decision and key not in held:
            add_case(key, decision)
        if verdict:
            named.append(NamedVerdict(ids.get(key, MARK + key), StoredVerdict(verdict, None, True)))
    for short, (versions, given) in state.histories():
        post = posts.get(short, MARK + short)
        named += (NamedVerdict(post, StoredVerdict(verdict, None, False)) for verdict in given)
        for decided, key, source in (version for version in versions if version.id not in held):
            if key not in missing:  # it has left the window, so it is in no sum
                add_case(key, DecisionRecord(decided, "", {ALL: None}))
            source = missing[key].source or index_safe_name(source)
            missing[key] = replace(missing[key], post=post, source=source)
    return list(missing.values()), named


def _deleted_flags(connection: Connection) -> Counter[int]:
    """By day: the flags that a console counted and then deleted, which must not count twice."""
    day = (cases.c.time // DAY_MS).label("day")
    held = connection.execute(select(day, func.count()).group_by("day")).all()
    return Counter(posts_by_day(connection)) - Counter(dict(held))


def _import_incidents(database: Database, state: RedisState, detector: Detector) -> None:
    bare = database.rows(select(cases.c.id, cases.c.number).where(cases.c.message.is_(None)))
    numbers = {flag_key(name): number for name, number in bare}
    for batch in chunks(state.subjects(detector.name), BATCH_SIZE):
        detector.track(lambda _, tracker: tracker.restore(batch))  # noqa: B023  # it runs now
        with database.writing() as connection:
            add_incidents(connection, [i for subject in batch for i in subject.all_incidents()])
            links = (
                {"number": numbers[key], "subject": subject.subject.key}
                for subject in batch
                for key in subject.posts.keys() & numbers.keys()
            )
            insert_rows(connection, flag_subjects, links)
    with database.writing() as connection:
        detector.enqueue(connection, state.outgoing(detector.name), state.delayed(detector.name))
        connection.execute(update(erasures).values(pending=True))  # Redis may have missed some
    finish_erasing(database)


def _state(subject: Subject, cutoff: float | None, changes: list[Change]) -> SubjectState:
    state = SubjectState()
    state.subject, state.cutoff = subject, cutoff
    for change in changes:
        state.apply(change)
    return state
