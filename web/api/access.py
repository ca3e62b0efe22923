"""Who may call: whoever has a key or, where there are no keys, programs on this machine."""

from hashlib import sha256
from hmac import compare_digest

from pydantic import SecretStr
from starlette.requests import Request

from upstander.web.api.refusals import Cause, Refusal
from upstander.web.loopback import is_local_request


class Access:
    def __init__(self, keys: SecretStr | None) -> None:
        self._digests = [_digest(key) for key in keys.get_secret_value().split(",")] if keys else []

    def check(self, request: Request, key: str | None) -> None:
        if not self._digests:
            if not is_local_request(request.headers):
                raise Refusal(
                    "With no UPSTANDER_API_KEYS, only programs that call localhost are served.",
                    Cause.NOT_LOCAL,
                )
        elif not key:
            raise Refusal("This call needs an API key.", Cause.MISSING_KEY)
        elif not self._is_known(_digest(key)):
            raise Refusal("API key not valid.", Cause.WRONG_KEY)

    def _is_known(self, given: bytes) -> bool:
        """Every digest is compared in full, so the time shows no key's length, start or place."""
        return sum(compare_digest(given, digest) for digest in self._digests) > 0


def bearer_key(request: Request) -> str | None:
    scheme, _, key = request.headers.get("authorization", "").partition(" ")
    return key.strip() if scheme.lower() == "bearer" else None


def _digest(key: str) -> bytes:
    return sha256(key.encode(errors="replace")).digest()
