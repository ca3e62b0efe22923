"""The only pages that a stranger may use, and signing out."""

import re
from collections.abc import Callable

from anyio import from_thread
from starlette.responses import Response

from upstander.cases.queue import release
from upstander.web.console.access import signing_in
from upstander.web.console.access.accounts import has_lead
from upstander.web.console.access.links import Purpose
from upstander.web.console.access.oidc import CALLBACK, Provider
from upstander.web.console.access.roles import Role
from upstander.web.console.access.sessions import end_session, find_session
from upstander.web.console.access.tokens import new_token
from upstander.web.console.pages import Page, Refused, Visit

HOME = "/review"
_OWN_PATH = re.compile(r"(/[\w.-]+)+", re.ASCII)


def home(visit: Visit) -> Response:
    return visit.redirect(HOME if visit.is_signed_in else "/sign-in")


def sign_in_page(visit: Visit) -> Response:
    if visit.is_signed_in:
        return visit.redirect(_destination(visit))
    with visit.store.reading() as connection:
        return visit.render("accounts/sign_in.html", is_new=not has_lead(connection))


def sign_in(visit: Visit) -> Response:
    name, password = visit.form.get("name", ""), visit.form.get("password", "")
    try:
        token = signing_in.with_password(visit.store, name, password, visit.client_address)
    except Refused as refused:
        return visit.render("accounts/sign_in.html", refused.status, problem=refused, is_new=False)
    return _enter(visit, token)


def sign_out(visit: Visit) -> Response:
    release(visit.store, visit.reviewer)
    end_session(visit.store, visit.token)
    return visit.redirect_as(new_token(), "/sign-in")


def start_single_sign_on(visit: Visit) -> Response:
    if visit.is_signed_in:
        return visit.redirect(HOME)
    token = new_token()
    url = from_thread.run(_provider(visit).sign_in_url, visit.site_address, token)
    return visit.redirect_as(token, url)


def finish_single_sign_on(visit: Visit) -> Response:
    provider = _provider(visit)
    identity = from_thread.run(provider.identity, visit.site_address, visit.token, visit.query)
    return _enter(visit, signing_in.with_identity(visit.store, identity))


def _first_lead(visit: Visit, code: str) -> str:
    name, password = visit.form.get("name", ""), visit.form.get("password", "")
    return signing_in.as_first_lead(visit.store, code, name, password)


def _choose_password(visit: Visit, code: str) -> str:
    return signing_in.with_password_link(visit.store, code, visit.form.get("password", ""))


def _demo(visit: Visit, code: str) -> str:
    return signing_in.with_demo_link(visit.store, code)


def _link_pages(
    purpose: Purpose, template: str, use: Callable[[Visit, str], str]
) -> tuple[Page, Page]:
    """Opening a link does nothing, so a chat app's preview can't use it up. Its form does."""

    def show(visit: Visit) -> Response:
        if purpose is Purpose.DEMO and visit.is_signed_in:
            return visit.redirect(HOME)
        return visit.render(template)

    def send(visit: Visit) -> Response:
        try:
            token = use(visit, visit.form.get("code", "").strip().rpartition("#")[2])
        except Refused as refused:
            return visit.render(template, refused.status, problem=refused)
        name = find_session(visit.store, token, is_use=False).account.name
        welcome = f"Welcome. From now on, sign in as {name}."
        return _enter(visit, token, None if purpose is Purpose.DEMO else welcome)

    path = purpose.value
    return Page(path, show, role=Role.STRANGER), Page(path, send, "POST", Role.STRANGER)


def _enter(visit: Visit, token: str, notice: str | None = None) -> Response:
    end_session(visit.store, visit.token)
    return visit.redirect_as(token, _destination(visit), notice)


def _destination(visit: Visit) -> str:
    then = visit.query.get("then", "")
    return then if _OWN_PATH.fullmatch(then) else HOME


def _provider(visit: Visit) -> Provider:
    if visit.console.provider is None:
        raise Refused("Single sign-on is not set up here.", 404)
    return visit.console.provider


PAGES = (
    Page("/", home, role=Role.STRANGER),
    Page("/sign-in", sign_in_page, role=Role.STRANGER),
    Page("/sign-in", sign_in, "POST", Role.STRANGER),
    Page("/sign-in/oidc", start_single_sign_on, role=Role.STRANGER),
    Page(CALLBACK, finish_single_sign_on, role=Role.STRANGER),
    *_link_pages(Purpose.FIRST_LEAD, "accounts/welcome.html", _first_lead),
    *_link_pages(Purpose.PASSWORD, "accounts/choose_password.html", _choose_password),
    *_link_pages(Purpose.DEMO, "accounts/demo.html", _demo),
    Page("/sign-out", sign_out, "POST", Role.MODERATOR),
)
