"""Tokens, passwords and one-time links, and the limits on guessing.

The database holds only their digests and hashes.
"""

import hashlib
import hmac
import secrets
import threading
import unicodedata
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, func, insert, select

from upstander.cases.tables import sign_in_attempts as attempts
from upstander.cases.tables import sign_in_links as links
from upstander.web.errors import Refused

SHORTEST, LONGEST = 12, 200
_FEWEST_DIFFERENT = 5

# OWASP's first choice of costs. Each hash takes 46 MB, so few may run at once.
_HASHER = PasswordHasher(time_cost=1, memory_cost=47_104, parallelism=1)
_HASHING = threading.Semaphore(2)

LINK_DAYS = 3

ATTEMPT_MINUTES = 15
# The first is the lowest, so that one guesser can't keep an account's owner out.
FOR_NAME_AT_ADDRESS, FOR_NAME, AT_ADDRESS = 5, 20, 50


def new_token() -> str:
    return secrets.token_urlsafe(32)


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def derive(token: str, purpose: str) -> str:
    """A value that only the token's holder can know, and that does not give the token away."""
    return hmac.new(token.encode(), purpose.encode(), "sha256").hexdigest()


def is_derived(given: str, token: str, purpose: str) -> bool:
    return bool(token) and hmac.compare_digest(given.encode(), derive(token, purpose).encode())


def mask(text: str) -> str:
    """Make text look random on a page. It is no secret: `unmask` needs nothing else.

    >>> unmask(mask("00a1")), mask("00a1") == mask("00a1")
    ('00a1', False)
    """
    pad = secrets.token_bytes(len(plain := text.encode()))
    return (pad + _xor(pad, plain)).hex()


def unmask(masked: str) -> str:
    """Empty for anything that `mask` did not make."""
    try:
        both = bytes.fromhex(masked)
        return _xor(both[: len(both) // 2], both[len(both) // 2 :]).decode()
    except ValueError:
        return ""


def _xor(left: bytes, right: bytes) -> bytes:
    return bytes(a ^ b for a, b in zip(left, right, strict=True))


def hash_password(password: str, name: str) -> str:
    """Hash a password with Argon2id, or refuse one that is easy to guess."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise Refused(
            f"A password needs {SHORTEST} to {LONGEST} characters. A few words work well."
        )
    if len(set(password)) < _FEWEST_DIFFERENT or password.casefold() == name:
        raise Refused("That password is too easy to guess. A few unrelated words work well.")
    with _HASHING:
        return _HASHER.hash(_normalised(password))


def is_password(password: str, hashed: str | None) -> bool:
    """It takes as long with no hash, so the time does not tell which accounts exist."""
    with _HASHING:
        try:
            return _HASHER.verify(hashed or _nobodys_hash(), _normalised(password))
        except VerificationError:
            return False


@cache
def _nobodys_hash() -> str:
    return _HASHER.hash(new_token())


def _normalised(password: str) -> str:
    """Two keyboards can type one accent in different ways."""
    return unicodedata.normalize("NFKC", password[: LONGEST + 1])


class Purpose(StrEnum):
    """Each is the path of the page that takes such a link."""

    FIRST_LEAD = "/welcome"
    PASSWORD = "/choose-password"
    DEMO = "/demo"


def new_link(connection: Connection, purpose: Purpose, account: str | None = None) -> str:
    """Make a link's path. Its code comes after a #, so no server or proxy can log it."""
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


def count_attempt(connection: Connection, name: str, address: str) -> None:
    """Count a guess at a password, or refuse it. All consoles share the counts.

    Call this before the password is checked, or guesses sent together would all get through.
    """
    now = datetime.now(UTC)
    expired = attempts.c.at <= now - timedelta(minutes=ATTEMPT_MINUTES)
    connection.execute(delete(attempts).where(expired))
    who, where = {"name_digest": digest(name)}, {"address": address}
    for most, match in (FOR_NAME_AT_ADDRESS, who | where), (FOR_NAME, who), (AT_ADDRESS, where):
        made = connection.execute(select(func.count()).select_from(attempts).filter_by(**match))
        if made.scalar_one() >= most:
            raise Refused(f"Too many wrong passwords. Try again in {ATTEMPT_MINUTES} minutes.", 429)
    connection.execute(insert(attempts), {**who, **where, "at": now})


def forgive_attempts(connection: Connection, name: str, address: str | None = None) -> None:
    where = {} if address is None else {"address": address}
    connection.execute(delete(attempts).filter_by(name_digest=digest(name), **where))
