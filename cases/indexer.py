"""Reading Kafka into the database. Messages and their offsets are stored in one transaction.

Any number of indexers may run at once, since indexing a message twice changes nothing.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias

from kafka import KafkaConsumer
from sqlalchemy import Connection, delete, select, update
from xxhash import xxh3_64_hexdigest

from upstander.cases import tables
from upstander.cases.columns import now_ms
from upstander.cases.database import Database
from upstander.cases.erasing import finish_erasing
from upstander.cases.expiring import expire
from upstander.cases.indexing import BATCH_SIZE, decoded, index
from upstander.cases.nameless_audits import nameless_audits
from upstander.cases.rewriting import rewrite_if_due
from upstander.cases.statements import upsert_rows
from upstander.schemas.errors import UpstanderError
from upstander.streamer import cluster
from upstander.streamer.batches import Partition, Record
from upstander.streamer.incidents.forgetting import Erasure

log = logging.getLogger(__name__)

# In this order, so that nothing waits even for a moment that is forgotten or has a verdict.
TOPICS = ("forgotten", "verdicts", "audits", "flags", "incidents")
_BATCH_BYTES = 16 * 2**20

Progress: TypeAlias = Callable[[int, int], None]  # how many messages are read, and of how many


class _Position(NamedTuple):
    next: int = 0
    last: int = -1
    fingerprint: str = ""


class _Reading(NamedTuple):
    """One partition: the offsets that Kafka holds, and how far the database has read."""

    held: range
    position: _Position

    @property
    def unread(self) -> range:
        return range(max(self.held.start, self.position.next), self.held.stop)

    @property
    def with_last_read(self) -> range:
        last = self.position.last
        return range(last, self.held.stop) if last in self.held else self.unread


class _MadeAgain(Exception):
    """Its argument is a topic that is not the one that the stored offsets are of."""


def no_progress(done: int, total: int) -> None:
    pass


class Indexer:
    """For one thread at a time."""

    def __init__(self, database: Database, consumer: KafkaConsumer) -> None:
        self._database, self._consumer = database, consumer
        self._settings = database.settings
        self._brokers = ",".join(self._settings.broker)
        self._recognised: set[Partition] = set()
        # Larger batches cost less for each message, and nobody waits for a temporary database.
        self._batch_size = BATCH_SIZE * (10 if database.is_temporary else 1)

    def catch_up(
        self, names: Sequence[str] = TOPICS, progress: Progress = no_progress
    ) -> dict[Partition, range]:
        """Index all that these topics hold now, and return the offsets that they hold."""
        topics = [self._settings.topic(name) for name in names]
        while True:
            try:
                readings = self._readings(topics)
                done, total = 0, sum(len(one.unread) for one in readings.values())
                progress(done, total)
                for topic in topics:
                    own = {at: one for at, one in readings.items() if at.topic == topic}
                    for count in self._read(own):
                        progress(done := min(done + count, total), total)
                return {at: one.held for at, one in readings.items()}
            except _MadeAgain as error:
                self._start_again(*error.args)

    def tidy(self, progress: Progress = no_progress) -> None:
        """Catch up, delete what is no longer kept, and finish any erasure."""
        with _queue_sorted_afterwards(self._database):
            held = self.catch_up(progress=progress)
        expire(self._database, held)
        finish_erasing(self._database)
        rewrite_if_due(self._database)

    def _readings(self, topics: Sequence[str]) -> dict[Partition, _Reading]:
        """The first time, this also checks that each partition is the one that was read before."""
        # In this order, or another indexer could seem to have read past the end.
        with self._database.reading() as connection:
            positions = _positions(connection)
        held = cluster.extents(self._consumer, topics)
        present = {at.topic for at in held}
        for at, position in positions.items():
            if at.topic in present and (at not in held or held[at].stop < position.next):
                raise _MadeAgain(at.topic)
        readings = {at: _Reading(span, positions.get(at, _Position())) for at, span in held.items()}
        if new := readings.keys() - self._recognised:
            lasts = {at: last for at in new if (last := readings[at].position.last) in held[at]}
            for record in cluster.read(
                self._consumer, {at: range(n, n + 1) for at, n in lasts.items()}
            ):
                _recognise(record, positions[_partition(record)])
            if len(topics) == len(TOPICS):
                with self._database.writing() as connection:
                    if positions and not lasts:
                        self._require_known_brokers(connection)
                    connection.execute(update(tables.store).values(brokers=self._brokers))
            self._recognised |= new
        return readings

    def _read(self, readings: Mapping[Partition, _Reading]) -> Iterator[int]:
        """Yield the size of each batch. The last message read is read again, to recognise it."""
        behind = {at: one for at, one in readings.items() if one.held.stop > one.position.next}
        if not behind:
            return
        self._note_gaps(behind)
        batch: list[Record] = []
        size = 0
        positions = {tuple(at): one.position for at, one in behind.items()}
        wanted = {at: one.with_last_read for at, one in behind.items()}
        for record in cluster.read(self._consumer, wanted):
            position = positions[record.topic, record.partition]
            _recognise(record, position)
            if record.offset >= position.next:
                batch.append(record)
                size += len(record.value or b"")
            if len(batch) >= self._batch_size or size >= _BATCH_BYTES:
                self._store(batch, {})
                yield len(batch)
                batch, size = [], 0
        # Transaction markers and compaction leave offsets that hold no message.
        self._store(batch, {at: one.held.stop for at, one in behind.items()})
        yield len(batch)

    def _store(self, records: Sequence[Record], ends: Mapping[Partition, int]) -> None:
        messages = decoded(records, self._settings)
        messages.erasures[:] = self._with_audits(messages.erasures)
        with self._database.writing() as connection:
            index(connection, messages)
            _advance(connection, records, ends)

    def _with_audits(self, erasures: list[Erasure]) -> list[Erasure]:
        """Release 0.1.0's erasures list no audits."""
        if not (times := {one.digest: one.at for one in erasures if one.audits is None}):
            return erasures
        with cluster.reader(self._settings) as consumer:
            audits = sorted(nameless_audits(consumer, self._settings, times))
        return [*erasures, erasures[-1].model_copy(update={"audits": audits})]

    def _note_gaps(self, readings: Mapping[Partition, _Reading]) -> None:
        """The totals are whole only after any decisions that Kafka dropped unread."""
        decisions = self._settings.topic("flags"), self._settings.topic("audits")
        firsts = {
            at: one.held[:1]
            for at, one in readings.items()
            if at.topic in decisions and one.held.start > one.position.next
        }
        if firsts:
            times = [record.timestamp for record in cluster.read(self._consumer, firsts)]
            until = max(times) if len(times) == len(firsts) else now_ms()
            column = tables.store.c.gap_until
            with self._database.writing() as connection:
                earlier = column.is_(None) | (column < until)
                connection.execute(update(tables.store).where(earlier).values(gap_until=until))

    def _start_again(self, topic: str) -> None:
        """Keep every case, and read the topic from its start."""
        with self._database.writing() as connection:
            self._require_known_brokers(connection)
            connection.execute(delete(tables.offsets).filter_by(topic=topic))
            unplaced = update(tables.cases).values(topic=None, partition=None, offset=None)
            connection.execute(unplaced.where(tables.cases.c.topic == topic))
        log.warning("%s is not the topic that it was, so it is being read from its start.", topic)

    def _require_known_brokers(self, connection: Connection) -> None:
        """One person may use two clusters, and the default file must not mix their cases."""
        known, brokers = connection.scalar(select(tables.store.c.brokers)), self._brokers
        if known and known != brokers and not self._settings.database:
            raise UpstanderError(
                f"{self._database.place} holds the cases of the Kafka at {known}. To go on "
                f"with it, or to use another database for {brokers}, set UPSTANDER_DATABASE."
            )


@contextmanager
def _queue_sorted_afterwards(database: Database) -> Iterator[None]:
    """Sorting once is quicker, where nobody else can be using the queue meanwhile."""
    indexes = tables.waiting.indexes if database.is_temporary else ()
    for one in indexes:
        with database.writing() as connection:
            one.drop(connection)
    yield
    for one in indexes:
        with database.writing() as connection:
            one.create(connection)


def _positions(connection: Connection) -> dict[Partition, _Position]:
    rows = connection.execute(select(tables.offsets))
    return {Partition(*row[:2]): _Position(*row[2:]) for row in rows}


def _partition(record: Record) -> Partition:
    return Partition(record.topic, record.partition)


def _recognise(record: Record, position: _Position) -> None:
    if record.offset == position.last and _fingerprint(record) != position.fingerprint:
        raise _MadeAgain(record.topic)


def _advance(
    connection: Connection, records: Sequence[Record], ends: Mapping[Partition, int]
) -> None:
    """An offset never moves back, though another indexer may have read further."""
    stored = _positions(connection)
    reached = {
        _partition(record): _Position(record.offset + 1, record.offset, _fingerprint(record))
        for record in {(one.topic, one.partition): one for one in records}.values()
    }
    for at, end in ends.items():
        reached[at] = max(reached.get(at, _Position()), stored.get(at, _Position()))._replace(
            next=end
        )
    rows = [
        at._asdict() | position._asdict()
        for at, position in reached.items()
        if position.next > stored.get(at, _Position()).next
    ]
    upsert_rows(connection, tables.offsets, rows)


def _fingerprint(record: Record) -> str:
    return f"{record.timestamp} {xxh3_64_hexdigest(record.value or b'')}"
