"""The addresses at which the console answers, and the cookie that goes with them."""

from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from upstander.web.loopback import is_local_host


@dataclass(frozen=True)
class Site:
    """A proxy's headers are not asked whether it uses TLS: the configured address says so."""

    url: str | None

    @property
    def is_secure(self) -> bool:
        return (self.url or "").startswith("https:")

    @property
    def is_exposed(self) -> bool:
        """Whether its traffic leaves this machine in plain text."""
        return bool(self.url) and not self.is_secure and not is_local_host(self._host)

    @property
    def _host(self) -> str:
        return (self.url or "").partition("//")[2]

    def serves(self, request: Request) -> bool:
        """False where another site has pointed its own name at this machine."""
        host = request.headers.get("host", "").lower()
        return is_local_host(host) or (bool(self.url) and host == self._host)

    def is_own_form(self, request: Request) -> bool:
        return request.headers.get("origin") in (None, self.url, _own_address(request))

    def address(self, request: Request) -> str:
        """Where links to the console start."""
        return self.url or _own_address(request)

    def token(self, request: Request) -> str:
        return request.cookies.get(self._cookie(request), "")

    def set_token(self, request: Request, response: Response, token: str) -> None:
        # A strict cookie would not come back from a single sign-on provider.
        name = self._cookie(request)
        response.set_cookie(name, token, secure=self.is_secure, httponly=True, samesite="lax")

    def _cookie(self, request: Request) -> str:
        """Browsers share cookies between ports, so two consoles on one machine need two names."""
        return "__Host-upstander" if self.is_secure else f"upstander-{request.url.port or 80}"


def _own_address(request: Request) -> str:
    return f"http://{request.headers['host']}"
