"""Deleting what is no longer kept. The totals keep what the error rates need of it."""

from collections.abc import Mapping

from msgspec.structs import replace
from sqlalchemy import ColumnElement, delete, or_, select

from upstander.cases import tables
from upstander.cases.columns import DAY_MS, now_ms
from upstander.cases.database import Database
from upstander.cases.incident_indexing import remove_incidents, requeue_by_number
from upstander.cases.saving import save, without_content
from upstander.cases.stored import Place, StoredCase
from upstander.streamer.batches import Partition
from upstander.streamer.topics import RETENTION_DAYS

_BATCH_SIZE = 500
_cases = tables.cases.c


def expire(database: Database, held: Mapping[Partition, range]) -> None:
    """`held` is what Kafka still has. All its verdicts must have been indexed first."""
    now = now_ms()
    with database.reading() as connection:
        days = connection.execute(select(tables.store.c.reviewed_case_days)).scalar_one()
    oldest = now - int(days * DAY_MS)
    oldest_unreviewed = now - RETENTION_DAYS * DAY_MS
    unreviewed = _cases.reviewed_at.is_(None)
    _remove(database, _cases.reviewed_at < oldest)
    for (topic, partition), span in held.items():
        dropped = _cases.topic == topic, _cases.partition == partition, _cases.offset < span.start
        _remove(database, unreviewed, *dropped, keep_audits=True)
    # These came from a topic that is gone, or are the audits that were kept without their text.
    unplaced = unreviewed, _cases.topic.is_(None)
    has_text = _cases.message.is_not(None)
    _remove(database, *unplaced, has_text, _cases.time < oldest_unreviewed, keep_audits=True)
    _remove(database, *unplaced, ~has_text, _cases.time < oldest)

    with database.writing() as connection:
        # An incident names people, and is of no use once its unreviewed posts have gone.
        stale = tables.incidents.c.updated_at < oldest_unreviewed
        ids = connection.scalars(select(tables.incidents.c.id).where(stale)).all()
        requeue_by_number(connection, remove_incidents(connection, ids))
        # A verdict's time is its sender's, and may be wrong, so it stays as long as its case does.
        given = tables.verdicts.c
        named = (select(key).where(key == given.names).exists() for key in (_cases.id, _cases.post))
        connection.execute(delete(tables.verdicts).where(given.time < oldest, ~or_(*named)))
        connection.execute(delete(tables.skips).where(tables.skips.c.until < now))
        connection.execute(delete(tables.waiting_counts).filter_by(count=0))


def _remove(
    database: Database, *conditions: ColumnElement[bool], keep_audits: bool = False
) -> None:
    """Comparing two models needs the scores of all audits, so those can stay, without text."""
    query = select(tables.cases).where(*conditions).limit(_BATCH_SIZE)
    while True:
        with database.writing() as connection:
            if not (found := list(map(StoredCase.from_row, connection.execute(query)))):
                return
            save(connection, [(one, replace(without_content(one), place=Place())) for one in found])
            numbers = [one.number for one in found if not (keep_audits and one.audit)]
            connection.execute(delete(tables.cases).where(_cases.number.in_(numbers)))
