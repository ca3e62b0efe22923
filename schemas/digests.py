"""Digests that stand for names and ids. They are stored, so they must never change."""

from binascii import b2a_base64
from hashlib import sha256


def digest(name: str) -> str:
    """
    >>> digest("ann")[:8], len(digest("ann"))
    ('49915e0d', 32)
    """
    return sha256(name.encode(errors="surrogatepass")).hexdigest()[:32]


def short_digest(name: str) -> str:
    return shortened(sha256(name.encode(errors="surrogatepass")).digest())


def shortened(full_digest: bytes) -> str:
    """Its first 84 bits, in 14 characters."""
    return b2a_base64(full_digest)[:14].decode()
