"""Limits on guessing passwords. They are in the database, so all consoles share them."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, delete, func, insert, select

from upstander.cases.tables import sign_in_attempts as attempts
from upstander.web.console.access.tokens import digest
from upstander.web.console.refused import Refused

MINUTES = 15
# The first is the lowest, so that one guesser can't keep an account's owner out.
FOR_NAME_AT_ADDRESS, FOR_NAME, AT_ADDRESS = 5, 20, 50


def count_attempt(connection: Connection, name: str, address: str) -> None:
    """Call this before the password is checked, or guesses sent together would all get through."""
    now = datetime.now(UTC)
    connection.execute(delete(attempts).where(attempts.c.at <= now - timedelta(minutes=MINUTES)))
    who, where = {"name_digest": digest(name)}, {"address": address}
    for most, match in (FOR_NAME_AT_ADDRESS, who | where), (FOR_NAME, who), (AT_ADDRESS, where):
        made = connection.execute(select(func.count()).select_from(attempts).filter_by(**match))
        if made.scalar_one() >= most:
            raise Refused(f"Too many wrong passwords. Try again in {MINUTES} minutes.", 429)
    connection.execute(insert(attempts), {**who, **where, "at": now})


def forgive_attempts(connection: Connection, name: str, address: str | None = None) -> None:
    where = {} if address is None else {"address": address}
    connection.execute(delete(attempts).filter_by(name_digest=digest(name), **where))
