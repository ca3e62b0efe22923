"""Accounts. Whatever takes a way in from one also ends its sessions and its links."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from sqlalchemy import Connection, Row, delete, insert, select, update

from upstander.cases.database import Database
from upstander.cases.tables import accounts, sessions, sign_in_links
from upstander.web.console.access.roles import Role
from upstander.web.console.refused import Refused

_NAME = re.compile(r"\w[\w .@+'-]{0,99}")


@dataclass(frozen=True)
class Account:
    name: str
    role: Role
    has_password: bool = False
    uses_single_sign_on: bool = False
    signed_in_at: datetime | None = None

    @property
    def is_lead(self) -> bool:
        return self.role is Role.LEAD

    @classmethod
    def from_row(cls, row: Row[Any]) -> Self:
        ways_in = bool(row.password_hash), bool(row.oidc_subject)
        return cls(row.name, Role(row.role), *ways_in, row.signed_in_at)


STRANGER = Account("", Role.STRANGER)


def account_name(typed: str) -> str:
    """One spelling, whatever the keyboard. A phone's types a curly apostrophe.

    >>> account_name("  Ana@Example.org "), account_name("O’Neil")
    ('ana@example.org', "o'neil")
    """
    return " ".join(unicodedata.normalize("NFKC", typed).lower().replace("’", "'").split())


def role_named(typed: str) -> Role:
    if (name := typed.strip().lower()) not in (Role.MODERATOR, Role.LEAD):
        raise Refused("A role is `moderator` or `lead`.")
    return Role(name)


def all_accounts(database: Database) -> list[Account]:
    with database.reading() as connection:
        rows = connection.execute(select(accounts).order_by(accounts.c.role, accounts.c.name))
        return list(map(Account.from_row, rows))


def account_row(connection: Connection, name: str) -> Row[Any] | None:
    return connection.execute(select(accounts).filter_by(name=name)).first()


def has_lead(connection: Connection) -> bool:
    return bool(connection.scalar(select(accounts.c.name).filter_by(role=Role.LEAD.value)))


def add_account(connection: Connection, name: str, role: Role, hashed: str | None = None) -> None:
    # Marks are the vowels of many scripts.
    if not _NAME.fullmatch("".join(c for c in name if unicodedata.category(c)[0] != "M")):
        raise Refused("A name has up to 100 letters, digits, spaces and any of . @ + ' - _")
    if account_row(connection, name):
        raise Refused(f"There is already an account called {name}.", 409)
    row = {"name": name, "role": role.value, "password_hash": hashed}
    connection.execute(insert(accounts), row | {"created_at": datetime.now(UTC)})
    _end_first_lead_links(connection)


def set_role(connection: Connection, name: str, role: Role) -> None:
    change_account(connection, name, role=role.value)
    _end_first_lead_links(connection)


def change_account(connection: Connection, name: str, **columns: object) -> None:
    if not connection.execute(update(accounts).filter_by(name=name).values(columns)).rowcount:
        raise Refused("There is no account of that name.", 404)


def set_password(connection: Connection, name: str, hashed: str | None) -> None:
    change_account(connection, name, password_hash=hashed)
    for table in sessions, sign_in_links:
        connection.execute(delete(table).filter_by(account=name))


def remove_account(connection: Connection, name: str) -> None:
    set_password(connection, name, None)
    connection.execute(delete(accounts).filter_by(name=name))


def _end_first_lead_links(connection: Connection) -> None:
    if has_lead(connection):
        connection.execute(delete(sign_in_links).filter_by(account=None))
