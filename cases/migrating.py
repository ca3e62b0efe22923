"""Bringing a database up to this release."""

from pathlib import Path

from sqlalchemy import Connection, insert, inspect, select, text

from upstander.cases.columns import metadata
from upstander.cases.tables import store
from upstander.schemas.errors import NewerFormat, UpstanderError
from upstander.schemas.settings import Settings

REVISION = "0002"  # the last in `migrations/versions`
VERSION_TABLE = "upstander_version"


def is_current(connection: Connection) -> bool:
    return _revision(connection) == REVISION


def migrate(connection: Connection, settings: Settings, place: str) -> None:
    """The caller holds the write lock, so of several processes only the first changes anything."""
    from alembic import command  # slow to import, and seldom needed
    from alembic.config import Config

    revision = _revision(connection)
    if revision is None and metadata.tables.keys() & inspect(connection).get_table_names():
        raise UpstanderError(
            f"The database at {place} holds another program's tables; give Upstander its own."
        )
    if revision and revision > REVISION:
        raise NewerFormat(
            f"A later release of Upstander wrote the database at {place}; upgrade to use it."
        )
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    folder = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    command.upgrade(config, REVISION)
    if revision is None:
        days = settings.reviewed_case_days
        first = {"prefix": settings.prefix, "brokers": "", "reviewed_case_days": days}
        connection.execute(insert(store), first)


def require_prefix(connection: Connection, settings: Settings, place: str) -> None:
    if (prefix := connection.scalar(select(store.c.prefix))) != settings.prefix:
        raise UpstanderError(
            f"The database at {place} holds the cases of the prefix {prefix!r}, not "
            f"{settings.prefix!r}; check UPSTANDER_PREFIX, or give each prefix its own database."
        )


def _revision(connection: Connection) -> str | None:
    if not inspect(connection).has_table(VERSION_TABLE):
        return None
    revision: str | None = connection.scalar(text(f"SELECT version_num FROM {VERSION_TABLE}"))
    return revision
