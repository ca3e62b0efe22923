"""Forgetting a person: first what is held of them, and then, once confirmed, what was erased."""

from starlette.responses import Response

from upstander.cases.erasure import holdings
from upstander.schemas.post import MAX_NAME_LENGTH
from upstander.streamer.store.forgetting import forget
from upstander.web.console.pages import Page, Refused, Visit


def show_form(visit: Visit) -> Response:
    return _page(visit, "")


def show_holdings(visit: Visit) -> Response:
    person = _person(visit)
    return _page(visit, person, held=holdings(visit.store, person))


def forget_person(visit: Visit) -> Response:
    person = _person(visit)
    if not visit.form.get("confirmed"):
        held, problem = (
            holdings(visit.store, person),
            "Nothing was erased; tick the box to confirm.",
        )
        return _page(visit, person, 400, held=held, problem=problem)
    return _page(visit, person, erased=forget(visit.settings, person, by=visit.account.name))


def _person(visit: Visit) -> str:
    """An id is exact, so not even its spaces are dropped."""
    person = visit.form.get("person", "")
    if not person.strip() or len(person) > MAX_NAME_LENGTH:
        raise Refused(f"Give a person's id, of at most {MAX_NAME_LENGTH:,} characters.", 400)
    return person


def _page(visit: Visit, person: str, status: int = 200, **more: object) -> Response:
    context = {"person": person, "held": None, "erased": None} | more
    return visit.render("insights/forget.html", status, **context)


PAGES = (
    Page("/forget", show_form, menu="Forget a person"),
    Page("/forget", show_holdings, method="POST"),
    Page("/forget/confirm", forget_person, method="POST"),
)
