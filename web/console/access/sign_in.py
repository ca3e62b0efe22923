"""Every way in. Each gives the token of a new session, or raises `Refused`.

No password is hashed inside a transaction, where it would keep every other writer waiting.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from upstander.cases.database import Database
from upstander.cases.history import record_change
from upstander.web.console.access import accounts, credentials
from upstander.web.console.access.accounts import Role
from upstander.web.console.access.credentials import Purpose
from upstander.web.console.access.oidc import Identity
from upstander.web.console.access.sessions import start_session
from upstander.web.errors import Refused


def with_password(database: Database, typed_name: str, password: str, address: str) -> str:
    name = accounts.account_name(typed_name)
    wrong = Refused("That name and password don't match.", 403)
    with _knowing_password(database, name, password, address, wrong) as connection:
        return start_session(connection, database.settings, name)


def with_new_password(database: Database, name: str, old: str, new: str, address: str) -> str:
    hashed = credentials.hash_password(new, name)
    wrong = Refused("That is not your current password.", 403)
    with _knowing_password(database, name, old, address, wrong) as connection:
        accounts.set_password(connection, name, hashed)
        token = start_session(connection, database.settings, name)
    record_change(database, name, "Changed their password")
    return token


def with_password_link(database: Database, code: str, password: str) -> str:
    with database.reading() as connection:
        name = credentials.link_account(connection, Purpose.PASSWORD, code)
    hashed = credentials.hash_password(password, name)
    with database.writing() as connection:
        credentials.use_link(connection, Purpose.PASSWORD, code)
        accounts.set_password(connection, name, hashed)
        credentials.forgive_attempts(connection, name)
        token = start_session(connection, database.settings, name)
    record_change(database, name, "Chose a password")
    return token


def as_first_lead(database: Database, code: str, typed_name: str, password: str) -> str:
    name = accounts.account_name(typed_name)
    with database.reading() as connection:
        credentials.link_account(connection, Purpose.FIRST_LEAD, code)
    hashed = credentials.hash_password(password, name)
    with database.writing() as connection:
        credentials.use_link(connection, Purpose.FIRST_LEAD, code)
        accounts.add_account(connection, name, Role.LEAD, hashed)
        token = start_session(connection, database.settings, name)
    record_change(database, name, "Became the first lead")
    return token


def with_demo_link(database: Database, code: str) -> str:
    with database.writing() as connection:
        name = credentials.use_link(connection, Purpose.DEMO, code)
        return start_session(connection, database.settings, name)


def with_identity(database: Database, identity: Identity) -> str:
    """An account keeps to the first identity that used it, since a name can pass to a newcomer."""
    name = accounts.account_name(identity.name)
    with database.writing() as connection:
        row = accounts.account_row(connection, name)
        if row is None or row.oidc_subject not in (None, identity.subject):
            raise Refused(f"You have no account here. Ask a lead to add or reset {name}.", 403)
        accounts.change_account(connection, name, oidc_subject=identity.subject)
        return start_session(connection, database.settings, name)


@contextmanager
def _knowing_password(
    database: Database, name: str, password: str, address: str, wrong: Refused
) -> Iterator[Connection]:
    """A transaction in which this is still the account's password."""
    with database.writing() as connection:
        credentials.count_attempt(connection, name, address)
        hashed = _password_hash(connection, name)
    if not credentials.is_password(password, hashed):
        raise wrong
    with database.writing() as connection:
        if _password_hash(connection, name) != hashed:
            raise wrong
        credentials.forgive_attempts(connection, name, address)
        yield connection


def _password_hash(connection: Connection, name: str) -> str | None:
    row = accounts.account_row(connection, name)
    return row.password_hash if row else None
