"""Importing the state that earlier releases' monitors kept in Redis.

The store has read Kafka first, so only what Kafka no longer has is new to it. Each step can be
repeated, and Redis loses its copy only at the end, all at once. So an import that is killed
starts again, and loses nothing.
"""

import logging
import time
from collections import Counter
from functools import partial

from msgspec.structs import replace
from redis import Redis
from sqlalchemy import Connection, func, select, union, update

from upstander.cases.columns import DAY_MS, label, now_ms
from upstander.cases.database import Database
from upstander.cases.detectors import Detector
from upstander.cases.erasure import finish_erasing
from upstander.cases.imported_names import MARK, flag_key, post_key
from upstander.cases.incident_rows import add_incidents
from upstander.cases.ingest import BATCH_SIZE, Messages, apply_messages
from upstander.cases.redis_state import RedisState
from upstander.cases.statements import chunks, insert_rows
from upstander.cases.stored import StoredCase, StoredVerdict
from upstander.cases.tables import cases, erasures, flag_subjects, store, totals, verdicts
from upstander.cases.totals import posts_by_day, update_totals
from upstander.cases.verdict_matching import NamedVerdict
from upstander.measuring.bands import UNFLAGGED
from upstander.measuring.case_records import DecisionRecord
from upstander.measuring.incidents.state import SubjectState
from upstander.measuring.incidents.tracker import IncidentTracker
from upstander.measuring.thresholds import ALL
from upstander.measuring.window import KEPT_SECONDS
from upstander.schemas.erasure import Erasure

log = logging.getLogger(__name__)

_FLOODING_KEYS = "incidents:1:flooding:", "incidents:2:flooding:"


def awaits_import(database: Database) -> bool:
    with database.reading() as connection:
        return connection.scalar(select(store.c.redis_imported_at)) is None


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
        with database.writing() as connection:
            connection.execute(update(store).values(redis_imported_at=now_ms()))


def _import_ledger(database: Database, state: RedisState) -> None:
    if not state.keys("ledger:", "incidents:"):
        return
    with database.reading() as connection:
        missing, named = _read_ledger(connection, state)
        deleted = _deleted_flags(connection)
    forgotten = [Erasure(digest=name, at=at) for name, at in state.erasures().items()]
    with database.writing() as connection:
        apply_messages(connection, Messages(erasures=forgotten))
        if missing or any(name.startswith(MARK) for name, _ in named):
            until = now_ms() + max(KEPT_SECONDS.values()) * 1000
            connection.execute(update(store).values(imported_names_until=until))
    for batch in chunks(missing, BATCH_SIZE):
        with database.writing() as connection:
            apply_messages(connection, Messages(decisions=batch))
            counted = []
            for case in batch:
                if case.record.model and not case.audit and deleted[case.record.time // DAY_MS] > 0:
                    deleted[case.record.time // DAY_MS] -= 1
                    counted.append((case.case_record, None))
            update_totals(connection, counted, only=totals)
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
            source = missing[key].source or label(source)
            missing[key] = replace(missing[key], post=post, source=source)
    return list(missing.values()), named


def _deleted_flags(connection: Connection) -> Counter[int]:
    """By day: the flags that a console counted and then deleted, which must not count twice."""
    day = (cases.c.time // DAY_MS).label("day")
    held = connection.execute(select(day, func.count()).group_by("day")).all()
    return Counter(posts_by_day(connection)) - Counter(dict(held))


def _import_incidents(database: Database, state: RedisState, detector: Detector) -> None:
    with database.reading() as connection:
        bare = select(cases.c.id, cases.c.number).where(cases.c.message.is_(None))
        numbers = {flag_key(name): number for name, number in connection.execute(bare)}
    for batch in chunks(state.subjects(detector.name), BATCH_SIZE):
        detector.track(partial(_restore, batch))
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


def _restore(saved: list[SubjectState], _: Connection, tracker: IncidentTracker) -> None:
    tracker.restore(saved)
