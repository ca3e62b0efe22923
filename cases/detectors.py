"""Running the incident rules on the state in the database, for flags and for flooding.

A change to the state, to the incidents that reviewers see and to the outbox is one transaction.
An incident stays in the outbox until Kafka has confirmed it.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple, TypeAlias

from sqlalchemy import Connection, Row, delete, select

from upstander.cases import tables
from upstander.cases.database import Database
from upstander.cases.imported_names import flag_key
from upstander.cases.incident_rows import add_incidents, erasure_times
from upstander.cases.statements import among, chunks, delete_rows, id_at, insert_rows
from upstander.cases.stored import read_verdict
from upstander.cases.subject_log import LogCache, SubjectStates, people_by_subject
from upstander.measuring.incidents.records import (
    FLAG_RETENTION,
    PostRecord,
    Subject,
    flooding_retention,
    records_of_flag,
)
from upstander.measuring.incidents.rules import flag_rules, flooding_rule
from upstander.measuring.incidents.tracker import UPDATE_DELAY, IncidentTracker
from upstander.schemas.decision import read_flag
from upstander.schemas.digests import digest
from upstander.schemas.erasure import names_any
from upstander.schemas.incident import Incident

DetectorName: TypeAlias = Literal["flags", "flooding"]
Aimed: TypeAlias = tuple[Subject, PostRecord]

_BATCH_SIZE = 1_000  # reviewers wait while one is stored
_outbox, _delayed = tables.outgoing_incidents, tables.delayed_incidents


class Status(NamedTuple):
    """Whether a post is overturned, for one of its subjects."""

    subject: str  # its key
    post: str  # its record's id
    overturned: bool


class Detector:
    """One set of rules. It is for one thread, and any number may share a database."""

    def __init__(self, database: Database, name: DetectorName) -> None:
        self._database, self.name, self._cache = database, name, LogCache()
        settings = database.settings
        self.rules, self._retention, self._log = {
            "flags": (flag_rules(settings), FLAG_RETENTION, tables.flag_log),
            "flooding": (
                [flooding_rule(settings)],
                flooding_retention(settings),
                tables.flooding_log,
            ),
        }[name]

    def add(self, posts: Sequence[Aimed], *, exempt: bool = False) -> None:
        """Take in posts. Any that are `exempt` count for nothing, however else they come."""
        for batch in chunks(posts, _BATCH_SIZE):
            statuses = [Status(subject.key, post.id, True) for subject, post in batch if exempt]
            with self.tracking() as (connection, tracker):
                _track(connection, tracker, batch, statuses)

    def follow_cases(self) -> bool:
        """Take in a batch of the flags that are new or have a new verdict. False if none waits."""
        changed, cases = tables.changed_flags, tables.cases
        batch = select(changed).order_by(changed.c.id).limit(_BATCH_SIZE)
        with_cases = batch.outerjoin(cases, cases.c.number == changed.c.number)
        with_cases = with_cases.add_columns(cases.c.id, cases.c.message, cases.c.verdict)
        with self._database.reading() as connection:
            if not (rows := connection.execute(with_cases).all()):
                return False
            posts, statuses = self._read_flags(connection, rows)
        with self.tracking() as (connection, tracker):
            waiting = connection.execute(batch.limit(len(rows))).all()
            if waiting == [row[:2] for row in rows]:  # or another monitor has taken them
                connection.execute(delete(changed).where(changed.c.id <= waiting[-1].id))
                _track(connection, tracker, posts, statuses)
        return True

    def outgoing(self) -> list[Row[Any]]:
        """The outbox's oldest rows, after adding any delayed incidents that are now due."""
        due = select(_delayed).where(
            _delayed.c.detector == self.name, _delayed.c.due <= time.time()
        )
        with self._database.reading() as connection:
            is_due = connection.execute(due.limit(1)).first()
        if is_due:
            with self.tracking() as (connection, tracker):
                rows = connection.execute(due.limit(_BATCH_SIZE)).all()
                delete_rows(connection, _delayed, [row._asdict() for row in rows])
                tracker.send_delayed([(row.subject, row.id) for row in rows])
        waiting = select(_outbox).filter_by(detector=self.name).order_by(_outbox.c.updated_at)
        with self._database.reading() as connection:
            return list(connection.execute(waiting.limit(_BATCH_SIZE)))

    def confirm(self, sent: Iterable[Row[Any]]) -> None:
        with self._database.writing() as connection:
            delete_rows(connection, _outbox, [row._asdict() for row in sent])

    def enqueue(
        self,
        connection: Connection,
        incidents: Sequence[Incident],
        delayed: Iterable[tuple[str, str, float]],
    ) -> None:
        """Put incidents in the outbox. Each of `delayed` is a subject's key, an id and a time."""
        rows = (
            {
                "detector": self.name,
                "updated_at": incident.updated_at.timestamp(),
                "id": incident.id,
                "message": incident.model_dump_json().encode(),
            }
            for incident in incidents
        )
        insert_rows(connection, _outbox, rows)
        later = (
            {"detector": self.name, "subject": s, "id": i, "due": due} for s, i, due in delayed
        )
        insert_rows(connection, _delayed, later)

    def erase(self, times: Mapping[str, float]) -> int:
        """Erase these people, by digest, and return how many records went. This reads every log."""
        with self._database.writing() as connection:
            for row in connection.execute(select(_outbox).filter_by(detector=self.name)).all():
                incident = Incident.model_validate_json(row.message)
                people = incident.target, *incident.authors
                if names_any(people, incident.first_at.timestamp(), times):
                    delete_rows(connection, _outbox, [row._asdict()])
        with self._database.reading() as connection:
            names = people_by_subject(connection, self._log)
            keys = {key for key, name in names if name and digest(name) in times}
        erased = 0
        for batch in chunks(keys, 100):
            with self.tracking() as (_, tracker):
                erased += tracker.erase(batch, times)
        return erased

    def expire(self) -> None:
        """Delete the rows of which nothing is still kept."""
        oldest = time.time() - self._retention.seconds - self._retention.slot_seconds
        with self._database.writing() as connection:
            connection.execute(delete(self._log).where(self._log.c.id < id_at(oldest)))
            stale = _outbox.c.detector == self.name, _outbox.c.updated_at < oldest
            connection.execute(delete(_outbox).where(*stale))

    @contextmanager
    def tracking(self) -> Iterator[tuple[Connection, IncidentTracker]]:
        """A transaction that ends by storing all that the tracker has changed."""
        with self._database.writing() as connection:
            states = SubjectStates(connection, self._log, self._cache)
            tracker = IncidentTracker(states.load, self.rules, self._retention, time.time())
            yield connection, tracker
            incidents = tracker.changed_incidents()
            states.save()
            add_incidents(connection, incidents)
            delayed = (
                (key, incident.id, (incident.updated_at + UPDATE_DELAY).timestamp())
                for key, incident in tracker.delayed
            )
            self.enqueue(connection, incidents, delayed)
        states.keep_large_states()

    def _read_flags(
        self, connection: Connection, rows: Sequence[Any]
    ) -> tuple[list[Aimed], list[Status]]:
        links = defaultdict(list)
        if gone := [row.number for row in rows if not row.message]:
            theirs = among(connection, tables.flag_subjects.c.number, gone)
            for number, subject in connection.execute(select(tables.flag_subjects).where(theirs)):
                links[number].append(subject)
        posts: list[Aimed] = []
        statuses: list[Status] = []
        for _, number, case_id, message, verdict in rows:
            key, subjects = flag_key(case_id or ""), links.get(number, [])
            if message:
                aimed = records_of_flag(read_flag(message), key, self._database.settings)
                subjects = [subject.key for subject, _ in aimed]
                posts += aimed
            overturned = bool(verdict) and not read_verdict(verdict).record.abusive
            statuses += (Status(subject, key, overturned) for subject in subjects)
        return posts, statuses


def has_unsent_incidents(database: Database) -> bool:
    with database.reading() as connection:
        return bool(connection.scalar(select(select(_outbox).exists() | select(_delayed).exists())))


def _track(
    connection: Connection, tracker: IncidentTracker, posts: list[Aimed], statuses: list[Status]
) -> None:
    people = (name for subject, post in posts for name in (subject.target, post.author))
    times = erasure_times(connection, people)
    by_subject = defaultdict(list)
    for subject, post in posts:
        if not (times and post.involves(subject, times)):
            by_subject[subject].append(post)
    tracker.add(by_subject)
    tracker.set_overturned(statuses)
