"""Statements on many rows at once.

The rows go straight to the driver, since SQLAlchemy takes longer over each than the database does.
So they must give every column, in the form in which it is stored.
"""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache
from itertools import count, islice
from operator import itemgetter
from typing import Any, Literal, TypeAlias, TypeVar

import msgspec
from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    LargeBinary,
    Select,
    Table,
    Text,
    any_,
    bindparam,
    column,
    delete,
    func,
    literal_column,
    select,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite

Values: TypeAlias = Mapping[str, Any]
_OnConflict: TypeAlias = Literal["keep", "replace", "add"]
_T = TypeVar("_T")
_VALUES: Select[Any] = select(literal_column("value"))


def chunks(items: Iterable[_T], size: int = 1_000) -> Iterator[list[_T]]:
    """Both databases limit the number of values in a statement."""
    rest = iter(items)
    while chunk := list(islice(rest, size)):
        yield chunk


def among(
    connection: Connection, column: ColumnElement[Any], keys: Iterable[str | int]
) -> ColumnElement[bool]:
    """Like `in_`, but for any number of keys, since they are sent as one value."""
    if connection.dialect.name == "postgresql":
        return column == any_(bindparam(None, list(keys), postgresql.ARRAY(column.type)))
    listed = func.json_each(msgspec.json.encode(list(keys)).decode())
    return column.in_(_VALUES.select_from(listed))


def new_ids(connection: Connection, table: Table) -> Iterator[int]:
    """Rising ids for a table's next rows. They follow the clock, so none is ever used again."""
    last = connection.scalar(select(func.max(table.c.id))) or 0
    return count(max(last + 1, id_at(time.time())))


def id_at(seconds: float) -> int:
    """The lowest that `new_ids` gives at this time."""
    return int(seconds * 1_000_000)


def insert_rows(connection: Connection, table: Table, rows: Iterable[Values]) -> None:
    """Leave alone any row that is there already."""
    _insert(connection, table, rows, "keep")


def upsert_rows(
    connection: Connection, table: Table, rows: Iterable[Values], *, add: bool = False
) -> None:
    """Where a row is there already, replace its values or, with `add`, add to them."""
    _insert(connection, table, rows, "add" if add else "replace")


def delete_rows(connection: Connection, table: Table, rows: Collection[Values]) -> None:
    """Delete those with the same primary keys as these."""
    if rows:
        keys = list(table.primary_key)
        statement = delete(table).where(*(key == bindparam(key.name) for key in keys))
        connection.execute(statement, [{key.name: row[key.name] for key in keys} for row in rows])


def delete_by(connection: Connection, column: Column[Any], keys: Iterable[str | int]) -> None:
    """Delete the rows that have one of these in this column."""
    if keys := list(keys):
        connection.execute(delete(column.table).where(among(connection, column, keys)))


def _insert(
    connection: Connection, table: Table, rows: Iterable[Values], on_conflict: _OnConflict
) -> None:
    if not (rows := list(rows)):
        return
    sql, names = _insert_sql(connection.dialect.name, table, on_conflict), table.c.keys()
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(sql, (msgspec.json.encode(rows).decode(),))
    else:
        values = map(itemgetter(*names), rows)
        # In the order of their keys, they touch each page of a large table only once.
        ordered = sorted(values if len(names) > 1 else zip(values), key=itemgetter(0))
        connection.exec_driver_sql(sql, ordered)


@cache
def _insert_sql(database: str, table: Table, on_conflict: _OnConflict) -> str:
    module, style = (sqlite, "qmark") if database == "sqlite" else (postgresql, "format")
    statement = module.insert(table).inline()
    if module is postgresql:
        statement = statement.from_select(table.c.keys(), _rows_in_json(table))
    if on_conflict == "keep":
        statement = statement.on_conflict_do_nothing()
    else:
        values = {
            name: table.c[name] + new if on_conflict == "add" else new
            for name, new in statement.excluded.items()
            if not table.c[name].primary_key
        }
        statement = statement.on_conflict_do_update(index_elements=table.primary_key, set_=values)
    return str(statement.compile(dialect=module.dialect(paramstyle=style)))


def _rows_in_json(table: Table) -> Select[Any]:
    """PostgreSQL takes all rows as one value, since a statement for each costs far more."""
    binary = {c.name for c in table.c if isinstance(c.type, LargeBinary)}
    columns = (column(c.name, Text if c.name in binary else c.type) for c in table.c)
    given = func.json_to_recordset(bindparam("rows", type_=JSON)).table_valued(*columns)
    fields = given.render_derived(with_types=True).c
    return select(*(func.decode(f, text("'base64'")) if f.name in binary else f for f in fields))
