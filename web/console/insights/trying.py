"""Trying a sentence on the live model and policy."""

from typing import Any

from starlette.responses import Response

from upstander.cases.claims import seen_audits
from upstander.cases.readable import readable
from upstander.schemas.post import Post
from upstander.web.console.pages import Page, Visit

_LONGEST = 20_000
_RUN = 5  # characters, since not every language has spaces


def show_form(visit: Visit) -> Response:
    return _page(visit, "", "")


def try_sentence(visit: Visit) -> Response:
    text = visit.form.get("text", "").replace("\r\n", "\n")
    community = visit.form.get("community", "").strip()
    if problem := _problem(visit, text):
        return _page(visit, text, community, 400, problem=problem)
    models = visit.console.models
    model = models.classifier(models.policy())
    (decision,) = model.judge([Post(text, community=community or None)]).decisions()
    return _page(
        visit, text, community, decision=decision, classes=model.classes, model=model.info.name
    )


def _problem(visit: Visit, text: str) -> str | None:
    if not text.strip():
        return "Type a post to try."
    if len(text) > _LONGEST:
        return f"Try at most {_LONGEST:,} characters at a time."
    tried = _runs(text)
    for audit in map(_runs, seen_audits(visit.store, visit.reviewer)):
        if len(tried & audit) > min(len(tried), len(audit)) / 2:
            return (
                "That is much like an audit that you were shown, and its review is fair only "
                "without the model's opinion. Try it once the audit has a verdict."
            )
    return None


def _runs(text: str) -> set[str]:
    """Of the text as the review page shows it, which is what would be copied."""
    shown = " ".join("".join(piece.text for piece in readable(text).pieces).casefold().split())
    return {shown[start : start + _RUN] for start in range(max(len(shown) - _RUN, 0) + 1)}


def _page(visit: Visit, text: str, community: str, status: int = 200, **more: Any) -> Response:
    usual = {"decision": None, "longest": _LONGEST}
    return visit.render("insights/try.html", status, text=text, community=community, **usual | more)


PAGES = (
    Page("/try", show_form, menu="Try a sentence"),
    Page("/try", try_sentence, method="POST"),
)
