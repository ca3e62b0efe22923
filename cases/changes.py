"""The log of who changed what."""

from dataclasses import dataclass
from datetime import UTC, datetime

from sqlalchemy import insert, select

from upstander.cases.database import Database
from upstander.cases.tables import changes


@dataclass(frozen=True)
class Change:
    id: int
    at: datetime
    by: str
    action: str
    detail: str


def record_change(database: Database, by: str, action: str, detail: str = "") -> None:
    """The log is kept for good, so `detail` must hold no post, and no author or target."""
    row = {"at": datetime.now(UTC), "by": by, "action": action, "detail": detail}
    database.write(insert(changes).values(row))


def recent_changes(
    database: Database, *, before: int | None = None, limit: int = 50
) -> list[Change]:
    """Newest first. `before` is the id of the last change on the page before."""
    query = select(changes).order_by(changes.c.id.desc()).limit(limit)
    if before is not None:
        query = query.where(changes.c.id < min(max(before, 0), 2**62))
    return [Change(*row) for row in database.rows(query)]
