"""Reading Kafka into the database. Messages and their offsets are stored in one transaction.

Any number of indexers may run at once, since indexing a message twice changes nothing.
"""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kafka import KafkaConsumer
from sqlalchemy import Connection, delete, select, update
from xxhash import xxh3_64_hexdigest

from upstander.schemas.errors import UpstanderError
from upstander.streamer import cluster
from upstander.streamer.batches import Partition, Record
from upstander.streamer.cases import tables
from upstander.streamer.cases.database import Database
from upstander.streamer.cases.erasing import wipe_erased
from upstander.streamer.cases.expiring import expire
from upstander.streamer.cases.indexing import BATCH_SIZE, decoded, index
from upstander.streamer.cases.nameless_audits import nameless_audits
from upstander.streamer.cases.statements import upsert_rows
from upstander.streamer.incidents.forgetting import Erasure

log = logging.getLogger(__name__)

# In this order, so that nothing waits even for a moment that is forgotten or has a verdict.
TOPICS = ("forgotten", "verdicts", "audits", "flags", "incidents")
_BATCH_BYTES = 8 * 2**20


class _Position(NamedTuple):
    next: int = 0
    last: int = -1
    fingerprint: str = ""


class _MadeAgain(Exception):
    """The topic is not the one that the stored offsets are of."""


class Indexer:
    """For one thread at a time. `progress` is told how many messages are left, after each batch."""

    def __init__(
        self,
        database: Database,
        consumer: KafkaConsumer,
        progress: Callable[[int], None] = lambda _: None,
    ) -> None:
        self._database, self._consumer, self._progress = database, consumer, progress
        self._settings = database.settings
        self._checked: set[str] = set()

    def catch_up(self, names: Sequence[str] = TOPICS) -> dict[Partition, range]:
        """Index all that these topics hold now, and return the offsets that they hold."""
        topics = [self._settings.topic(name) for name in names]
        while True:
            # In this order, or another indexer could seem to have read past the end.
            with self._database.reading() as connection:
                positions = _positions(connection)
            held = cluster.extents(self._consumer, topics)
            left = sum(len(_unread(span, positions.get(at))) for at, span in held.items())
            try:
                for topic in topics:
                    own = {at: span for at, span in held.items() if at.topic == topic}
                    for count in self._read(topic, own, positions):
                        self._progress(left := max(left - count, 0))
            except _MadeAgain:
                self._start_again(topic)
            else:
                self._remember_brokers(topics)
                return held

    def tidy(self) -> None:
        """Catch up, delete what is no longer kept, and finish any erasure."""
        expire(self._database, self.catch_up())
        wipe_erased(self._database)

    def _read(
        self, topic: str, held: Mapping[Partition, range], stored: Mapping[Partition, _Position]
    ) -> Iterator[int]:
        """Yield the size of each batch. The last message read is read again, to recognise it."""
        positions = {at: one for at, one in stored.items() if at.topic == topic}
        if held and any(
            at not in held or held[at].stop < one.next for at, one in positions.items()
        ):
            raise _MadeAgain
        wanted = {}
        for at, span in held.items():
            position = positions.get(at, _Position())
            if (unread := _unread(span, position)) or topic not in self._checked:
                wanted[at] = range(position.last, span.stop) if position.last in span else unread
        # Kafka has dropped messages of these partitions that we never read.
        gaps = {at for at, span in held.items() if span.start > positions.get(at, _Position()).next}

        batch: list[Record] = []
        size = 0
        for record in cluster.read(self._consumer, wanted):
            position = positions.get(Partition(record.topic, record.partition), _Position())
            if record.offset == position.last and _fingerprint(record) != position.fingerprint:
                raise _MadeAgain
            if record.offset >= position.next:
                batch.append(record)
                size += len(record.value or b"")
            if len(batch) >= BATCH_SIZE or size >= _BATCH_BYTES:
                self._store(batch, gaps, {})
                yield len(batch)
                batch, size = [], 0
        # Transaction markers and compaction leave offsets that hold no message.
        ends = {
            at: span.stop
            for at, span in held.items()
            if span.stop > positions.get(at, _Position()).next
        }
        if ends:
            self._store(batch, gaps, ends)
            yield len(batch)

    def _store(
        self, records: Sequence[Record], gaps: set[Partition], ends: Mapping[Partition, int]
    ) -> None:
        messages = decoded(records, self._settings)
        messages.erasures[:] = self._with_audits(messages.erasures)
        with self._database.writing() as connection:
            index(connection, messages)
            _advance(connection, records, ends)
            self._note_gaps(connection, records, gaps)

    def _with_audits(self, erasures: list[Erasure]) -> list[Erasure]:
        """Release 0.1.0's erasures list no audits."""
        if not (times := {one.digest: one.at for one in erasures if one.audits is None}):
            return erasures
        with cluster.reader(self._settings) as consumer:
            audits = sorted(nameless_audits(consumer, self._settings, times))
        return [*erasures, erasures[-1].model_copy(update={"audits": audits})]

    def _note_gaps(
        self, connection: Connection, records: Sequence[Record], gaps: set[Partition]
    ) -> None:
        """The totals are whole only from the first decision after the last gap."""
        decisions = self._settings.topic("flags"), self._settings.topic("audits")
        column = tables.store.c.gap_until
        for record in records:
            if (
                record.topic in decisions
                and (at := Partition(record.topic, record.partition)) in gaps
            ):
                gaps.remove(at)
                earlier = column.is_(None) | (column < record.timestamp)
                connection.execute(
                    update(tables.store).where(earlier).values(gap_until=record.timestamp)
                )

    def _start_again(self, topic: str) -> None:
        """Keep every case, and read the topic from its start."""
        brokers = ",".join(self._settings.broker)
        with self._database.writing() as connection:
            known = connection.scalar(select(tables.store.c.brokers))
            if known and known != brokers and not self._settings.database:
                raise UpstanderError(
                    f"{self._database.place} holds the cases of the Kafka at {known}. To go on "
                    f"with it, or to use another database for {brokers}, set UPSTANDER_DATABASE."
                )
            connection.execute(delete(tables.offsets).filter_by(topic=topic))
            unplaced = update(tables.cases).values(topic=None, partition=None, offset=None)
            connection.execute(unplaced.where(tables.cases.c.topic == topic))
        log.warning("%s is not the topic that it was, so it is being read from its start.", topic)

    def _remember_brokers(self, topics: Sequence[str]) -> None:
        if not self._checked.issuperset(topics):
            self._checked.update(topics)
            if len(self._checked) == len(TOPICS):
                with self._database.writing() as connection:
                    brokers = ",".join(self._settings.broker)
                    connection.execute(update(tables.store).values(brokers=brokers))


def _positions(connection: Connection) -> dict[Partition, _Position]:
    rows = connection.execute(select(tables.offsets))
    return {Partition(*row[:2]): _Position(*row[2:]) for row in rows}


def _unread(span: range, position: _Position | None) -> range:
    return range(max(span.start, position.next if position else 0), span.stop)


def _advance(
    connection: Connection, records: Sequence[Record], ends: Mapping[Partition, int]
) -> None:
    """An offset never moves back, though another indexer may have read further."""
    stored = _positions(connection)
    reached = {
        at: _Position(record.offset + 1, record.offset, _fingerprint(record))
        for at, record in {Partition(one.topic, one.partition): one for one in records}.items()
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
