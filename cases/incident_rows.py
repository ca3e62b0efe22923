"""Storing each incident's latest message, less the people who have been forgotten."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import zip_longest
from typing import get_args

from sqlalchemy import Connection, delete, select

from upstander.cases.columns import label, to_ms
from upstander.cases.lanes import INCIDENT_CASES, requeue
from upstander.cases.statements import Values, among, chunks, delete_rows, insert_rows, upsert_rows
from upstander.cases.stored import load_by, plain_id
from upstander.cases.tables import cases, erasures, incident_posts, incidents
from upstander.schemas.digests import digest
from upstander.schemas.erasure import names_any
from upstander.schemas.incident import Incident, Severity

_SEVERITIES = get_args(Severity)
_post_digest = lru_cache(maxsize=65_536)(digest)  # an incident that changes lists its posts again


def add_incidents(connection: Connection, messages: Sequence[Incident]) -> None:
    """Store these, where they are newer, and move only the flags whose place they change."""
    in_order = sorted(messages, key=lambda incident: incident.updated_at)
    if not (latest := {plain_id(incident.id): incident for incident in in_order}):
        return
    query = select(incidents).where(among(connection, incidents.c.id, latest))
    stored = {row.id: row for row in connection.execute(query)}
    for name, row in stored.items():
        if Incident.model_validate_json(row.message).updated_at > latest[name].updated_at:
            del latest[name]
    people = (name for incident in latest.values() for name in (incident.target, *incident.authors))
    times = erasure_times(connection, people)
    kept = {name: left for name, incident in latest.items() if (left := _without(incident, times))}
    moved = remove_incidents(connection, latest.keys() - kept.keys())
    rows = list(map(_row, kept.values()))
    upsert_rows(connection, incidents, rows)

    theirs = select(incident_posts).where(among(connection, incident_posts.c.incident, kept))
    old = set(map(tuple, connection.execute(theirs)))
    new = {
        (name, _post_digest(post_id), label(source))
        for name, incident in kept.items()
        for post_id, source in zip_longest(
            incident.post_ids, incident.sources[: len(incident.post_ids)]
        )
    }
    columns = incident_posts.c.keys()
    delete_rows(connection, incident_posts, [dict(zip(columns, r, strict=True)) for r in old - new])
    insert_rows(connection, incident_posts, [dict(zip(columns, r, strict=True)) for r in new - old])
    reranked = {
        row["id"]
        for row in rows
        if (was := stored.get(row["id"]))
        and (was.severity, was.opened_at) != (row["severity"], row["opened_at"])
    }
    posts = {post for _, post, _ in old ^ new} | {post for name, post, _ in new if name in reranked}
    waiting = select(cases.c.number).where(among(connection, cases.c.post, posts))
    rows_now = connection.execute(waiting.add_columns(cases.c.reviewed_at)) if posts else ()
    requeue_by_number(connection, moved | {n for n, reviewed in rows_now if reviewed is None})


def erase_from_incidents(connection: Connection, times: Mapping[str, float]) -> int:
    """Return how many incidents named one of these people. `times` is by digest."""
    changed = {}
    for name, message in connection.execute(select(incidents.c.id, incidents.c.message)):
        one = Incident.model_validate_json(message)
        if (left := _without(one, times)) != one:
            changed[name] = left
    upsert_rows(connection, incidents, [_row(one) for one in changed.values() if one])
    gone = [name for name, left in changed.items() if not left]
    requeue_by_number(connection, remove_incidents(connection, gone))
    return len(changed)


def remove_incidents(connection: Connection, ids: Collection[str]) -> set[int]:
    """Return the numbers of their flags that wait, which the caller must requeue."""
    affected = _waiting_flags(connection, ids)
    for some in chunks(ids):
        connection.execute(delete(incidents).where(incidents.c.id.in_(some)))
    return affected


def requeue_by_number(connection: Connection, numbers: Iterable[int]) -> None:
    for some in chunks(numbers):
        requeue(connection, load_by(connection, cases.c.number, some))


def erasure_times(connection: Connection, names: Iterable[str | None]) -> dict[str, float]:
    """When any of these people was last forgotten, by digest."""
    if connection.scalar(select(erasures.c.name).limit(1)) is None:
        return {}
    return {
        row.name: row.at
        for some in chunks({digest(name) for name in names if name})
        for row in connection.execute(select(erasures).where(erasures.c.name.in_(some)))
    }


def _without(incident: Incident, times: Mapping[str, float]) -> Incident | None:
    """What is left of it once these people are forgotten."""
    began = min(incident.first_at, incident.opened_at).timestamp()
    if names_any([incident.target], began, times):
        return None
    authors = [name for name in incident.authors if not names_any([name], began, times)]
    if authors == incident.authors:
        return incident
    return incident.model_copy(update={"authors": authors}) if authors else None


def _row(incident: Incident) -> Values:
    """A post's id can hold its author's name, so the ids are kept only as digests."""
    message = incident.model_copy(update={"post_ids": [], "sources": []})
    return {
        "id": plain_id(incident.id),
        "subject": digest(incident.target or incident.thread or ""),
        "role": "target" if incident.target else "thread",
        "severity": _SEVERITIES.index(incident.severity) if incident.status == "open" else None,
        "flooding": incident.kind == "flooding",
        "opened_at": to_ms(incident.opened_at),
        "updated_at": to_ms(incident.updated_at),
        "message": message.model_dump_json(),
    }


def _waiting_flags(connection: Connection, ids: Iterable[str]) -> set[int]:
    query = select(cases.c.number, cases.c.reviewed_at).select_from(INCIDENT_CASES)
    return {
        number
        for some in chunks(ids)
        for number, reviewed_at in connection.execute(query.where(incidents.c.id.in_(some)))
        if reviewed_at is None
    }
