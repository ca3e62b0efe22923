"""The open incidents, each one's story, and one verdict for all of its posts."""

from collections import Counter

from starlette.responses import Response

from upstander.cases.incidents import IncidentDetails, get_incident, open_incidents
from upstander.cases.model import Case
from upstander.schemas.classes import calls_for_help
from upstander.schemas.decision import Flag
from upstander.web.console.access.roles import Role
from upstander.web.console.pages import Page, Refused, Visit
from upstander.web.console.review.choices import choices_for, verdict_words
from upstander.web.console.review.timeline import timeline
from upstander.web.console.wording import count

PAGE_SIZE = 25


def all_open(visit: Visit) -> Response:
    written = visit.query.get("page", "")
    number = max(int(written), 1) if written.isdecimal() and len(written) < 7 else 1
    found = open_incidents(visit.store, offset=(number - 1) * PAGE_SIZE, limit=PAGE_SIZE + 1)
    return visit.render(
        "review/incidents.html",
        summaries=found[:PAGE_SIZE],
        number=number,
        has_more=len(found) > PAGE_SIZE,
    )


def show(visit: Visit, status: int = 200, **outcome: object) -> Response:
    details = _details(visit)
    flags = [case.decision for case in details.cases if isinstance(case.decision, Flag)]
    authors = Counter(dict.fromkeys(details.summary.incident.authors, 0))
    authors.update(flag.author for flag in flags if flag.author)
    return visit.render(
        "review/incident.html",
        status,
        summary=details.summary,
        cases=details.cases,
        open_ids={case.id for case in details.cases if _can_share_a_verdict(visit, case)},
        choices=choices_for(details.cases),
        authors=authors.most_common(),
        timeline=timeline([flag.created_at for flag in flags]),
        **outcome,
    )


def act(visit: Visit) -> Response:
    """Only the posts that the page showed are judged, and none that came since."""
    cases, ticked = _details(visit).cases, set(visit.form.getlist("case"))
    ids, action = [case.id for case in cases if case.id in ticked], visit.form.get("action")
    verdicts, name = visit.console.verdicts, f"Incident {visit.path['id']}"
    if not ids:
        return show(visit, 400, problem="Tick at least one post.")
    if action == "undo":
        posts = count(len(verdicts.undo(visit.reviewer, ids)), "post")
        visit.record("Took back a verdict on an incident", f"{name}: {posts}")
        return show(visit, notice=f"Your verdict on {posts} is taken back.")
    try:
        chosen = visit.form.getlist("classes")
        classes = [] if action == "harmless" else choices_for(cases).checked(chosen)
    except Refused as refused:
        return show(visit, refused.status, problem=refused)
    done = verdicts.give_all(visit.reviewer, ids, classes)
    saved = f"{count(len(done), 'post')} as: {verdict_words(classes)}"
    if done:
        visit.record("Judged an incident", f"{name}: {saved}")
    left = len(ids) - len(done)
    rest = f" Left out {count(left, 'post')} that others hold or have judged." if left else ""
    return show(visit, notice=f"Saved {saved}.{rest}", undo_ids=done)


def _details(visit: Visit) -> IncidentDetails:
    if (details := get_incident(visit.store, visit.path["id"])) is None:
        raise Refused("That incident is no longer here.", 404)
    return details


def _can_share_a_verdict(visit: Visit, case: Case) -> bool:
    """A call for help is read by itself."""
    if case.verdict or not case.decision or calls_for_help(case.decision.classes):
        return False
    return visit.account.is_lead or not case.passed_by


PAGES = (
    Page("/incidents", all_open, role=Role.MODERATOR, menu="Incidents"),
    Page("/incidents/{id}", show, role=Role.MODERATOR),
    Page("/incidents/{id}", act, "POST", Role.MODERATOR),
)
