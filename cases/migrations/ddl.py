"""How the revisions create tables. What these functions create must never change."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeAlias

import sqlalchemy as sa
from alembic import op

Columns: TypeAlias = list[sa.Column[Any]]

NUMBER = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
BAND_SUMS = (
    *("posts", "reviewed", "abusive", "audits", "size", "size_variance", "reviewed_audits"),
    *("abusive_audits", "weight", "abusive_weight", "squared_weight"),
)
CASE = "number", "cases.number"


def key(kind: Any, *names: str, numbered: bool = False) -> Columns:
    return [sa.Column(name, kind, primary_key=True, autoincrement=numbered) for name in names]


def required(kind: Any, *names: str) -> Columns:
    return [sa.Column(name, kind, nullable=False) for name in names]


def optional(kind: Any, *names: str) -> Columns:
    return [sa.Column(name, kind) for name in names]


def create_table(
    name: str, *columns: Columns, parent: Sequence[str] = (), unique: str = "", rowid: bool = True
) -> None:
    """Create a table. `parent` is a column and what it refers to, with which a row is deleted."""
    constraints: list[sa.Constraint] = [sa.PrimaryKeyConstraint(name=f"{name}_key")]
    if unique:
        constraints.append(sa.UniqueConstraint(unique, name=f"{name}_unique_{unique}"))
    if parent:
        column, referred = parent
        link = f"{name}_to_{referred.partition('.')[0]}"
        constraints.append(sa.ForeignKeyConstraint([column], [referred], link, ondelete="CASCADE"))
    op.create_table(name, *chain(*columns), *constraints, sqlite_with_rowid=rowid)


def create_index(table: str, *columns: str, name: str = "", where: str = "") -> None:
    partial = sa.text(where) if where else None
    name = name or f"{table}_by_{'_'.join(columns)}"
    op.create_index(name, table, columns, sqlite_where=partial, postgresql_where=partial)
