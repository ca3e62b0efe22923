"""The page on which a lead manages accounts."""

from starlette.responses import Response

from upstander.web.console.access.accounts import account_name, all_accounts, role_named
from upstander.web.console.access.links import LINK_DAYS
from upstander.web.console.access.managing import Manager
from upstander.web.console.pages import Page, Refused, Visit


def accounts(visit: Visit) -> Response:
    return _render(visit)


def manage(visit: Visit) -> Response:
    try:
        return _act(visit, account_name(visit.form.get("name", "")))
    except Refused as refused:
        return _render(visit, refused.status, problem=refused)


def _act(visit: Visit, name: str) -> Response:
    manager, action = Manager(visit.store, visit.account.name), visit.form.get("action")
    if action != "add" and name == visit.account.name:  # so there is always a lead
        raise Refused("Only another lead can do that to your account.")
    match action:
        case "add":
            if link := manager.add(name, role_named(visit.form.get("role", ""))):
                return _with_link(visit, name, link)
            return visit.redirect("/accounts", f"{name} can now use single sign-on.")
        case "reset":
            return _with_link(visit, name, manager.reset(name))
        case "role":
            manager.set_role(name, role := role_named(visit.form.get("role", "")))
            return visit.redirect("/accounts", f"{name} is now a {role}.")
        case "remove":
            manager.remove(name)
            return visit.redirect("/accounts", f"{name} is removed. Their verdicts stay.")
    raise Refused("Choose what to do with that account.")


def _with_link(visit: Visit, name: str, link: str) -> Response:
    """The link is shown this once, since only its digest is kept."""
    return _render(visit, link=visit.site_address + link, link_name=name, link_days=LINK_DAYS)


def _render(visit: Visit, status: int = 200, **more: object) -> Response:
    return visit.render("accounts/all.html", status, accounts=all_accounts(visit.store), **more)


PAGES = (Page("/accounts", accounts, menu="Accounts"), Page("/accounts", manage, "POST"))
