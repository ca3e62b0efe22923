"""One case, as found from another page. Here a verdict can be changed, knowingly."""

from starlette.responses import Response

from upstander.cases.model import AlreadyReviewed, Case, CaseRefused, NoSuchCase
from upstander.cases.queue import add_note
from upstander.cases.search import context, get_case, history
from upstander.web.console.access.roles import Role
from upstander.web.console.pages import Page, Refused, Visit
from upstander.web.console.review.choices import choices_for, verdict_words


def show(visit: Visit, status: int = 200, problem: Exception | None = None) -> Response:
    case = _case(visit)
    return visit.render(
        "review/case.html",
        status,
        problem=problem,
        case=case,
        choices=choices_for([case]),
        context=context(visit.store, case),
        history=history(visit.store, visit.reviewer, case.id),
        may_judge=_may_judge(visit, case),
        standing=_standing(case),
    )


def act(visit: Visit) -> Response:
    case = _case(visit)
    try:
        return visit.redirect(f"/cases/{case.id}", _act(visit, case))
    except Refused as refused:
        return show(visit, refused.status, refused)
    except CaseRefused as refused:
        return show(visit, 409, refused)


def _act(visit: Visit, case: Case) -> str:
    if (action := visit.form.get("action")) == "note":
        note = visit.form.get("note", "").replace("\r\n", "\n")
        add_note(visit.store, visit.reviewer, case.id, note)
        return "Your note is saved."
    if case.verdict and visit.form.get("standing") != _standing(case):
        raise AlreadyReviewed(case.verdict)  # since the page was shown
    if not _may_judge(visit, case):
        raise Refused("Only a lead can decide this one.", 403)
    chosen = visit.form.getlist("classes")
    classes = [] if action == "harmless" else choices_for([case]).checked(chosen)
    visit.console.verdicts.give(visit.reviewer, case.id, classes, replacing=case.verdict)
    if case.verdict and case.verdict.reviewer != visit.account.name:
        change = f"from {verdict_words(case.verdict.classes)} to {verdict_words(classes)}"
        visit.record("Overruled a verdict", f"Case {case.id}, {change}")
    return f"Saved as: {verdict_words(classes)}."


def _case(visit: Visit) -> Case:
    """An audit that waits is only ever seen in the queue."""
    if (case := get_case(visit.store, visit.reviewer, visit.path["id"])).blind:
        raise NoSuchCase
    return case


def _may_judge(visit: Visit, case: Case) -> bool:
    if visit.account.is_lead:
        return True
    return case.verdict.reviewer == visit.account.name if case.verdict else not case.passed_by


def _standing(case: Case) -> str:
    return case.verdict.at.isoformat() if case.verdict else ""


PAGES = (
    Page("/cases/{id}", show, role=Role.MODERATOR),
    Page("/cases/{id}", act, "POST", Role.MODERATOR),
)
