"""The random values in cookies and one-time links. The database holds only their digests."""

import hashlib
import hmac
import secrets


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
