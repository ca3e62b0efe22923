"""Review: one post at a time. A form names the post that it showed, so it can judge no other.

The name is masked. Audits are drawn by their ids, and flagged posts more often, so an id hints at
what the model decided.
"""

from dataclasses import dataclass

from starlette.responses import Response

from upstander.cases import queue
from upstander.cases.backlog import backlog, filter_choices
from upstander.cases.model import Case, CaseRefused, Filter
from upstander.cases.search import context, get_case
from upstander.schemas.classes import calls_for_help
from upstander.web.console.access.roles import Role
from upstander.web.console.access.tokens import mask, unmask
from upstander.web.console.pages import Page, Refused, Visit
from upstander.web.console.review.choices import choices_for, flagged_as, verdict_words
from upstander.web.console.wording import count

_CONTEXT_POSTS = 3


@dataclass(frozen=True)
class Outcome:
    """What became of the post before."""

    words: str
    undo: str | None = None  # its masked id, if it was given a verdict
    is_refusal: bool = False
    needs_help: str | None = None  # its id, since an audit did not say whom to reach out to


def next_post(visit: Visit, outcome: Outcome | None = None) -> Response:
    only = Filter(*(visit.query.get(name) or None for name in ("class", "language", "community")))
    case = queue.next_case(visit.store, visit.reviewer, only)
    return visit.render(
        "review/queue.html",
        case=case,
        outcome=outcome,
        only=only,
        filters=filter_choices(visit.store),
        backlog=backlog(visit.store),
        ticket=case and mask(case.id),
        choices=case and choices_for([case]),
        flagged_as=case and flagged_as(case),
        context=case and context(visit.store, case, _CONTEXT_POSTS),
    )


def act(visit: Visit) -> Response:
    """The answer holds the next post, which saves a trip."""
    try:
        outcome = _act(visit, unmask(visit.form.get("case", "")))
    except CaseRefused as refused:
        return next_post(visit, Outcome(f"Not saved. {refused}", is_refusal=True))
    return next_post(visit, outcome)


def renew(visit: Visit) -> Response:
    queue.renew(visit.store, visit.reviewer, unmask(visit.form.get("case", "")))
    return Response(status_code=204)


def release(visit: Visit) -> Response:
    queue.put_back(visit.store, visit.reviewer, unmask(visit.form.get("case", "")))
    return Response(status_code=204)


def _act(visit: Visit, case_id: str) -> Outcome:
    store, reviewer = visit.store, visit.reviewer
    note = visit.form.get("note", "").replace("\r\n", "\n")
    match visit.form.get("action"):
        case "skip":
            queue.skip(store, reviewer, case_id, note)
            return Outcome("Skipped, and left for the others.")
        case "unskip":
            return Outcome(f"Brought back {count(queue.unskip(store, reviewer), 'skipped post')}.")
        case "pass":
            queue.pass_to_lead(store, reviewer, case_id, note)
            return Outcome("Passed to a lead.")
        case "undo":
            visit.console.verdicts.undo(reviewer, [case_id])
            return Outcome("Your verdict is taken back.")
    classes = _classes(visit, get_case(store, reviewer, case_id))
    visit.console.verdicts.give(reviewer, case_id, classes, note)
    return Outcome(
        f"Saved the last post as: {verdict_words(classes)}.",
        undo=mask(case_id),
        needs_help=case_id if calls_for_help(classes) else None,
    )


def _classes(visit: Visit, case: Case) -> list[str]:
    choices = choices_for([case])
    match visit.form.get("action"):
        case "harmless":
            return []
        case "agree":
            return choices.checked(flagged_as(case))
        case "several":
            return choices.checked(visit.form.getlist("classes"))
        case None:
            return choices.checked(visit.form.getlist("verdict"))
    raise Refused("Choose a verdict.")


PAGES = (
    Page("/review", next_post, role=Role.MODERATOR, menu="Review"),
    Page("/review", act, "POST", Role.MODERATOR),
    Page("/review/renew", renew, "POST", Role.MODERATOR),
    Page("/review/release", release, "POST", Role.MODERATOR),
)
