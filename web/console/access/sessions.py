"""Sessions. Each request looks its own up, so one that has ended is refused at once."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from upstander.cases.database import Database
from upstander.cases.tables import accounts, sessions
from upstander.schemas.settings import Settings
from upstander.web.console.access.accounts import STRANGER, Account, change_account
from upstander.web.console.access.tokens import digest, new_token


@dataclass(frozen=True)
class Session:
    account: Account = STRANGER
    notice: str | None = None  # for the next page to show


def start_session(connection: Connection, settings: Settings, name: str) -> str:
    """Gives the token for the cookie."""
    token, now = new_token(), datetime.now(UTC)
    connection.execute(delete(sessions).where(~_is_current(settings, now)))
    change_account(connection, name, signed_in_at=now)
    row = {"digest": digest(token), "account": name, "started_at": now, "seen_at": now}
    connection.execute(insert(sessions), row)
    return token


def find_session(database: Database, token: str, *, is_use: bool) -> Session:
    """What a page asks for by itself is no use, and does not keep the session going."""
    if not token:
        return Session()
    now, settings = datetime.now(UTC), database.settings
    query = select(accounts, sessions.c.seen_at, sessions.c.notice).join_from(accounts, sessions)
    query = query.where(sessions.c.digest == digest(token), _is_current(settings, now))
    with database.reading() as connection:
        row = connection.execute(query).first()
    if row is None:
        return Session()
    # Most requests then write nothing.
    if is_use and now - row.seen_at > timedelta(minutes=settings.console_idle_minutes) / 60:
        _change(database, token, seen_at=now)
    return Session(Account.from_row(row), row.notice)


def set_notice(database: Database, token: str, notice: str | None) -> None:
    _change(database, token, notice=notice)


def end_session(database: Database, token: str) -> None:
    with database.writing() as connection:
        connection.execute(delete(sessions).filter_by(digest=digest(token)))


def _change(database: Database, token: str, **columns: object) -> None:
    with database.writing() as connection:
        connection.execute(update(sessions).filter_by(digest=digest(token)).values(columns))


def _is_current(settings: Settings, now: datetime) -> ColumnElement[bool]:
    is_young = sessions.c.started_at > now - timedelta(hours=settings.console_session_hours)
    is_used = sessions.c.seen_at > now - timedelta(minutes=settings.console_idle_minutes)
    return is_young & is_used
