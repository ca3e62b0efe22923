"""Signing in and out, a person's profile, and the page on which a lead manages accounts."""

import re

from anyio import from_thread
from starlette.responses import Response

from upstander.cases.queue import release
from upstander.web.console.access import accounts, sign_in
from upstander.web.console.access.credentials import LINK_DAYS, Purpose, new_token
from upstander.web.console.access.oidc import Provider
from upstander.web.console.access.sessions import end_session, find_session
from upstander.web.console.request import PageRequest
from upstander.web.errors import Refused

HOME = "/review"
_LOCAL_PATH = re.compile(r"(/[\w.-]+)+", re.ASCII)
_LINK_TEMPLATES = {
    Purpose.FIRST_LEAD: "accounts/welcome.html",
    Purpose.PASSWORD: "accounts/choose_password.html",
    Purpose.DEMO: "accounts/demo.html",
}


def home(request: PageRequest) -> Response:
    return request.redirect(HOME if request.is_signed_in else "/sign-in")


def show_sign_in(request: PageRequest) -> Response:
    if request.is_signed_in and not request.refusal:
        return request.redirect(_destination(request))
    with request.store.reading() as connection:
        return request.render("accounts/sign_in.html", is_new=not accounts.has_lead(connection))


def check_password(request: PageRequest) -> Response:
    name, password = request.form_text("name"), request.form_text("password")
    token = sign_in.with_password(request.store, name, password, request.client_address)
    return _enter(request, token)


def sign_out(request: PageRequest) -> Response:
    release(request.store, request.reviewer)
    end_session(request.store, request.token)
    return request.redirect_as(new_token(), "/sign-in")


def start_single_sign_on(request: PageRequest) -> Response:
    if request.is_signed_in:
        return request.redirect(HOME)
    token = new_token()
    url = from_thread.run(_provider(request).sign_in_url, request.site_address, token)
    return request.redirect_as(token, url)


def finish_single_sign_on(request: PageRequest) -> Response:
    provider, site = _provider(request), request.site_address
    identity = from_thread.run(provider.identity, site, request.token, request.query)
    return _enter(request, sign_in.with_identity(request.store, identity))


def show_link(purpose: Purpose, request: PageRequest) -> Response:
    """Show a link's form. Only the form uses the link up, so that a chat app's preview can't."""
    if purpose is Purpose.DEMO and request.is_signed_in and not request.refusal:
        return request.redirect(HOME)
    return request.render(_LINK_TEMPLATES[purpose])


def use_link(purpose: Purpose, request: PageRequest) -> Response:
    code = request.form_text("code").strip().rpartition("#")[2]
    name, password = request.form_text("name"), request.form_text("password")
    if purpose is Purpose.DEMO:
        return _enter(request, sign_in.with_demo_link(request.store, code))
    if purpose is Purpose.FIRST_LEAD:
        token = sign_in.as_first_lead(request.store, code, name, password)
    else:
        token = sign_in.with_password_link(request.store, code, password)
    name = find_session(request.store, token, is_use=False).account.name
    return _enter(request, token, f"Welcome. From now on, sign in as {name}.")


def _enter(request: PageRequest, token: str, notice: str | None = None) -> Response:
    end_session(request.store, request.token)
    return request.redirect_as(token, _destination(request), notice)


def _destination(request: PageRequest) -> str:
    then = request.query.get("then", "")
    return then if _LOCAL_PATH.fullmatch(then) else HOME


def _provider(request: PageRequest) -> Provider:
    if request.console.provider is None:
        raise Refused("Single sign-on is not set up here.", 404)
    return request.console.provider


def show_profile(request: PageRequest) -> Response:
    return request.render("accounts/profile.html")


def change_password(request: PageRequest) -> Response:
    old, new = request.form_text("current"), request.form_text("password")
    name = request.account.name
    token = sign_in.with_new_password(request.store, name, old, new, request.client_address)
    notice = "Your password is changed, and you are signed out everywhere else."
    return request.redirect_as(token, "/account", notice)


def manage_accounts(request: PageRequest) -> Response:
    manager = accounts.AccountManager(request.store, request.account.name)
    name, action = accounts.account_name(request.form_text("name")), request.form.get("action")
    if action != "add" and name == request.account.name:  # so there is always a lead
        raise Refused("Only another lead can do that to your account.")
    match action:
        case "add":
            if link := manager.add(name, accounts.role_named(request.form_text("role"))):
                return _with_link(request, name, link)
            return request.redirect("/accounts", f"{name} can now use single sign-on.")
        case "reset":
            return _with_link(request, name, manager.reset(name))
        case "role":
            manager.set_role(name, role := accounts.role_named(request.form_text("role")))
            return request.redirect("/accounts", f"{name} is now a {role}.")
        case "remove":
            manager.remove(name)
            return request.redirect("/accounts", f"{name} is removed. Their verdicts stay.")
    raise Refused("Choose what to do with that account.")


def _with_link(request: PageRequest, name: str, link: str) -> Response:
    """The link is shown this once, since only its digest is kept."""
    address = request.site_address + link
    return list_accounts(request, link=address, link_name=name, link_days=LINK_DAYS)


def list_accounts(request: PageRequest, **more: object) -> Response:
    listed = accounts.all_accounts(request.store)
    return request.render("accounts/all.html", accounts=listed, **more)
