"""What a page declares, and what it is given. `guard.py` stands between it and every request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from starlette.datastructures import QueryParams
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from upstander.cases.changes import record_change
from upstander.cases.database import Database
from upstander.cases.model import Reviewer
from upstander.cases.verdicts import Verdicts
from upstander.schemas.settings import Settings
from upstander.streamer.store.background import Status
from upstander.web.console.access.accounts import Account
from upstander.web.console.access.oidc import Provider
from upstander.web.console.access.roles import Role
from upstander.web.console.access.sessions import Session, set_notice
from upstander.web.console.access.site import Site
from upstander.web.console.access.tokens import derive
from upstander.web.console.live_models import LiveModels
from upstander.web.console.refused import Refused
from upstander.web.console.rendering import TEMPLATES

__all__ = ["Console", "Page", "Refused", "Visit"]


@dataclass(frozen=True)
class Console:
    """What all requests share."""

    store: Database
    verdicts: Verdicts
    status: Callable[[], Status]  # the indexer's
    models: LiveModels
    provider: Provider | None = None
    demo: bool = False

    @property
    def settings(self) -> Settings:
        return self.store.settings

    @property
    def site(self) -> Site:
        return Site(self.settings.console_url)


@dataclass(frozen=True)
class Page:
    """Only leads may use one, unless it says otherwise. `answer` runs on a thread."""

    path: str
    answer: "Callable[[Visit], Response]"
    method: Literal["GET", "POST"] = "GET"
    role: Role = Role.LEAD
    menu: str | None = None  # its name in the navigation


@dataclass(frozen=True)
class Visit:
    console: Console
    request: Request
    menu: Sequence[Page]
    token: str  # the cookie's, which a stranger has too
    session: Session = field(default_factory=Session)
    form: QueryParams = field(default_factory=QueryParams)

    @property
    def settings(self) -> Settings:
        return self.console.settings

    @property
    def store(self) -> Database:
        return self.console.store

    @property
    def account(self) -> Account:
        return self.session.account

    @property
    def reviewer(self) -> Reviewer:
        return Reviewer(self.account.name, self.account.is_lead)

    @property
    def is_signed_in(self) -> bool:
        return self.account.role is not Role.STRANGER

    @property
    def query(self) -> QueryParams:
        return self.request.query_params

    @property
    def path(self) -> dict[str, Any]:
        return self.request.path_params

    @property
    def client_address(self) -> str:
        return self.request.client.host if self.request.client else ""

    @property
    def site_address(self) -> str:
        return self.console.site.address(self.request)

    @property
    def csrf(self) -> str:
        return derive(self.token, "csrf")

    def is_under(self, path: str) -> bool:
        return f"{self.request.scope['path']}/".startswith(f"{path}/")

    def render(self, template: str, status: int = 200, **context: object) -> Response:
        """Every template shows a `notice` and a `problem`, if it is given them."""
        if self.session.notice:
            set_notice(self.store, self.token, None)
        usual = {"visit": self, "notice": self.session.notice, "problem": None}
        return HTMLResponse(TEMPLATES.get_template(template).render(usual | context), status)

    def redirect(self, path: str, notice: str | None = None) -> Response:
        if notice:
            set_notice(self.store, self.token, notice)
        return RedirectResponse(path, 303)

    def redirect_as(self, token: str, path: str, notice: str | None = None) -> Response:
        """Give the browser a new cookie."""
        if notice:
            set_notice(self.store, token, notice)
        response = RedirectResponse(path, 303)
        self.console.site.set_token(self.request, response, token)
        return response

    def record(self, action: str, detail: str = "") -> None:
        """Write to the log of who changed what."""
        record_change(self.store, self.account.name, action, detail)
