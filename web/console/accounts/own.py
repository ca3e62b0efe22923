"""One's own password and preferences."""

from starlette.responses import Response

from upstander.web.console.access.roles import Role
from upstander.web.console.access.signing_in import with_new_password
from upstander.web.console.pages import Page, Refused, Visit


def own_account(visit: Visit) -> Response:
    return visit.render("accounts/own.html")


def change_password(visit: Visit) -> Response:
    old, new = visit.form.get("current", ""), visit.form.get("password", "")
    try:
        token = with_new_password(visit.store, visit.account.name, old, new, visit.client_address)
    except Refused as refused:
        return visit.render("accounts/own.html", refused.status, problem=refused)
    notice = "Your password is changed, and you are signed out everywhere else."
    return visit.redirect_as(token, "/account", notice)


PAGES = (
    Page("/account", own_account, role=Role.MODERATOR),
    Page("/account", change_password, "POST", Role.MODERATOR),
)
