"""Incidents as reviewers see them. Only flags join one, so its waiting audits must not show."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, Select, select

from upstander.cases.columns import from_ms
from upstander.cases.database import Database
from upstander.cases.lanes import IN_INCIDENT, INCIDENT_CASES, POSTS_TO_CASES
from upstander.cases.model import Case, IncidentSummary
from upstander.cases.stored import StoredCase, load_by, plain_id, shown
from upstander.cases.tables import IS_AUDIT, cases, incidents
from upstander.schemas.incident import Incident

_BLIND = IS_AUDIT & cases.c.verdict.is_(None)
# An incident that has only waiting audits would point straight at them.
_SHOWN = incidents.c.flooding | (
    select(cases.c.number)
    .select_from(POSTS_TO_CASES)
    .where(IN_INCIDENT, ~_BLIND)
    .correlate(incidents)
    .exists()
)
_WORST_FIRST = incidents.c.severity.desc(), incidents.c.updated_at.desc(), incidents.c.id


@dataclass(frozen=True)
class IncidentDetails:
    summary: IncidentSummary
    cases: list[Case]  # oldest first; flooding may have none, since its posts need not be flagged


def open_incidents(
    database: Database, *, offset: int = 0, limit: int = 50
) -> list[IncidentSummary]:
    """The worst first, and among equals, the one that changed last."""
    query = select(incidents).where(incidents.c.severity.is_not(None), _SHOWN)
    with database.reading() as connection:
        rows = connection.execute(query.order_by(*_WORST_FIRST).offset(offset).limit(limit)).all()
        return [_summary(connection, row) for row in rows]


def get_incident(database: Database, incident_id: str) -> IncidentDetails | None:
    query = select(incidents).where(incidents.c.id == plain_id(incident_id), _SHOWN)
    with database.reading() as connection:
        if (row := connection.execute(query).first()) is None:
            return None
        listed = sorted((one for one in _cases(connection, row.id) if not one.blind), key=_written)
        return IncidentDetails(_summary(connection, row), shown(connection, listed))


def incident_of(connection: Connection, case_id: str) -> IncidentSummary | None:
    """The worst open one that holds this case."""
    query = select(incidents).select_from(INCIDENT_CASES).where(cases.c.id == case_id, ~_BLIND)
    rows = [row for row in connection.execute(query) if row.severity is not None]
    worst = min(rows, key=lambda row: (-row.severity, row.opened_at), default=None)
    return _summary(connection, worst) if worst else None


def _summary(connection: Connection, row: Row[Any]) -> IncidentSummary:
    incident = Incident.model_validate_json(row.message)
    members = connection.execute(_members(row.id).add_columns(_BLIND, cases.c.reviewed_at)).all()
    waiting = sum(not blind and reviewed_at is None for _, blind, reviewed_at in members)
    if not row.flooding and any(blind for _, blind, _ in members):
        incident = _without_audits(incident, _cases(connection, row.id))
    return IncidentSummary(row.id, incident, waiting)


def _without_audits(incident: Incident, members: list[StoredCase]) -> Incident:
    listed = [one for one in members if not one.blind]
    hidden = {one.post for one in members} - {one.post for one in listed}
    unseen = _authors(members) - _authors(listed)
    times = sorted(map(_written, listed)) or [incident.opened_at]
    left = {
        "authors": [name for name in incident.authors if name not in unseen],
        "posts": max(incident.posts - len(hidden), 0),
        "first_at": times[0],
        "last_at": times[-1],
    }
    return incident.model_copy(update=left)


def _members(incident_id: str) -> Select[Any]:
    query = select(cases.c.number).select_from(INCIDENT_CASES).distinct()
    return query.where(incidents.c.id == incident_id)


def _cases(connection: Connection, incident_id: str) -> list[StoredCase]:
    return load_by(connection, cases.c.number, connection.scalars(_members(incident_id)).all())


def _authors(members: list[StoredCase]) -> set[str | None]:
    return {one.decision.author for one in members if one.decision}


def _written(case: StoredCase) -> datetime:
    return (case.decision and case.decision.created_at) or from_ms(case.record.time)
