"""Hashing passwords, with Argon2id."""

import threading
import unicodedata
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

from upstander.web.console.access.tokens import new_token
from upstander.web.console.refused import Refused

SHORTEST, LONGEST = 12, 200
_FEWEST_DIFFERENT = 5

# OWASP's first choice of costs. Each hash takes 46 MB, so few may run at once.
_HASHER = PasswordHasher(time_cost=1, memory_cost=47_104, parallelism=1)
_HASHING = threading.Semaphore(2)


def hash_password(password: str, name: str) -> str:
    """Refuses one that is easy to guess."""
    if not SHORTEST <= len(password) <= LONGEST:
        raise Refused(
            f"A password needs {SHORTEST} to {LONGEST} characters. A few words work well."
        )
    if len(set(password)) < _FEWEST_DIFFERENT or password.casefold() == name:
        raise Refused("That password is too easy to guess. A few unrelated words work well.")
    with _HASHING:
        return _HASHER.hash(_one_spelling(password))


def is_password(password: str, hashed: str | None) -> bool:
    """It takes as long with no hash, so the time does not tell which accounts exist."""
    with _HASHING:
        try:
            return _HASHER.verify(hashed or _nobodys_hash(), _one_spelling(password))
        except VerificationError:
            return False


@cache
def _nobodys_hash() -> str:
    return _HASHER.hash(new_token())


def _one_spelling(password: str) -> str:
    """Two keyboards can type one accent in different ways."""
    return unicodedata.normalize("NFKC", password[: LONGEST + 1])
