"""One-time links. A link's code comes after its #, so no server or proxy can log it."""

from datetime import UTC, datetime, timedelta
from enum import StrEnum

from sqlalchemy import Connection, delete, insert, select

from upstander.cases.tables import sign_in_links as links
from upstander.web.console.access.tokens import digest, new_token
from upstander.web.console.refused import Refused

LINK_DAYS = 3


class Purpose(StrEnum):
    """Each is the path of the page that takes such a link."""

    FIRST_LEAD = "/welcome"
    PASSWORD = "/choose-password"
    DEMO = "/demo"


def new_link(connection: Connection, purpose: Purpose, account: str | None = None) -> str:
    """Its path and its code."""
    code, now = new_token(), datetime.now(UTC)
    connection.execute(delete(links).where(links.c.expires_at <= now))
    row = {"digest": digest(code), "purpose": purpose.value, "account": account}
    connection.execute(insert(links), row | {"expires_at": now + timedelta(days=LINK_DAYS)})
    return f"{purpose}#{code}"


def link_account(connection: Connection, purpose: Purpose, code: str) -> str:
    """Whom a link is for: nobody yet, if it is the first lead's. It must still be good."""
    query = select(links.c.account).filter_by(digest=digest(code), purpose=purpose.value)
    row = connection.execute(query.where(links.c.expires_at > datetime.now(UTC))).first()
    if row is None:
        raise Refused("This link has been used, or is too old. Ask its sender for a new one.", 403)
    return str(row.account or "")


def use_link(connection: Connection, purpose: Purpose, code: str) -> str:
    account = link_account(connection, purpose, code)
    connection.execute(delete(links).filter_by(digest=digest(code)))
    return account
