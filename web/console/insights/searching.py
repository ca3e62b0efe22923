"""Searching past cases. The words go in a form and not in the address, which logs would keep."""

from datetime import UTC, datetime
from typing import cast, get_args

from starlette.responses import Response

from upstander.cases.model import Outcome
from upstander.cases.search import Query, search
from upstander.cases.totals import totals, totals_by_language
from upstander.measuring.case_records import UNMATCHED
from upstander.measuring.reports.periods import DAY, Period
from upstander.measuring.summary import NO_GROUP
from upstander.measuring.thresholds import ALL
from upstander.schemas.classes import OTHER_ABUSE
from upstander.schemas.policy import BLOCKED_TERM
from upstander.web.console.pages import Page, Visit
from upstander.web.console.wording import language_name

_FIELDS = ("words", "person", "community", "reviewer", "class_", "language", "outcome")
_PAGE_SIZE = 25


def show_results(visit: Visit) -> Response:
    """With nothing asked, these are the latest cases."""
    asked = {name: visit.form.get(name, "").strip() for name in _FIELDS}
    query = Query(
        words=asked["words"],
        person=asked["person"],
        community=asked["community"],
        reviewer=asked["reviewer"],
        class_=asked["class_"],
        language=asked["language"],
        outcome=cast(Outcome, asked["outcome"]) if asked["outcome"] in get_args(Outcome) else None,
    )
    found = search(visit.store, query, before=visit.form.get("before"), limit=_PAGE_SIZE)
    classes, languages = _choices(visit)
    return visit.render(
        "insights/search.html", asked=asked, found=found, classes=classes, languages=languages
    )


def _choices(visit: Visit) -> tuple[list[str], list[str]]:
    """The classes and the languages of the last 90 days' decisions."""
    lately = Period.ending(datetime.now(UTC).date(), 90)
    days = lately.first, lately.last + DAY
    classes = {key.class_ for key in totals(visit.store, *days)} - {ALL, UNMATCHED}
    languages = totals_by_language(visit.store, *days).keys() - {NO_GROUP}
    return [*sorted(classes), BLOCKED_TERM, OTHER_ABUSE], sorted(languages, key=language_name)


PAGES = (
    Page("/search", show_results, menu="Search"),
    Page("/search", show_results, method="POST"),
)
