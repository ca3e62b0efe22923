"""Statements on many rows at once."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, TypeAlias, TypeVar

from sqlalchemy import Connection, Table, bindparam, delete
from sqlalchemy.dialects import postgresql, sqlite

Values: TypeAlias = Mapping[str, Any]
_T = TypeVar("_T")


def chunks(items: Iterable[_T], size: int = 1_000) -> Iterator[list[_T]]:
    """Both databases limit the number of values in a statement."""
    rest = iter(items)
    while some := list(islice(rest, size)):
        yield some


def insert_rows(connection: Connection, table: Table, rows: Sequence[Values]) -> None:
    """Leave alone any row that is there already."""
    if rows:
        connection.execute(_insert(connection, table).on_conflict_do_nothing(), rows)


def upsert_rows(
    connection: Connection, table: Table, rows: Sequence[Values], *, add: bool = False
) -> None:
    """Where a row is there already, replace its values or, with `add`, add to them."""
    if rows:
        statement = _insert(connection, table)
        values = {
            name: table.c[name] + new if add else new
            for name, new in statement.excluded.items()
            if not table.c[name].primary_key
        }
        keys = list(table.primary_key)
        connection.execute(statement.on_conflict_do_update(index_elements=keys, set_=values), rows)


def delete_rows(connection: Connection, table: Table, rows: Collection[Values]) -> None:
    """Delete those with the same primary keys as these."""
    if rows:
        keys = list(table.primary_key)
        statement = delete(table).where(*(key == bindparam(key.name) for key in keys))
        connection.execute(statement, [{key.name: row[key.name] for key in keys} for row in rows])


def _insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
