"""Editing the policy: a draft, what it would change, making it live, and going back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from starlette.responses import Response

from upstander.registry.policies import Policies, PolicyChanged
from upstander.registry.redis_client import RedisUnavailable
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.schemas.policy import Policy
from upstander.schemas.registry import NEVER
from upstander.scoring.policy.parser import parse_policy
from upstander.web.console import drafts
from upstander.web.console.drafts import THRESHOLD
from upstander.web.console.request import PageRequest
from upstander.web.errors import Refused

_HISTORY_SHOWN = 20
# The most cases and seconds for a drafts.preview. The thorough one is only made when asked for.
_QUICK, _THOROUGH = (1_000, 0.2), (10_000, 15)
_EXAMPLE = """\
# These words count for nothing.
allow = ["trash goblin"]

# These always flag a post.
block = ["zorblax", "add me on"]

[thresholds]
insult = 0.4

[communities.kids.thresholds]
insult = 0.15

[communities.roast.thresholds]
insult = "off"
"""
_FIRST_DRAFT = "allow = []\nblock = []\n\n[thresholds]\n"


@dataclass(frozen=True)
class _Draft:
    text: str
    seen: datetime  # when the policy that it started from was made live
    boxes: Mapping[str, str] = field(default_factory=dict)  # changes that are not in the text yet


def show_policy(request: PageRequest) -> Response:
    """The live policy, or an earlier one as a draft."""
    policies = _policies(request)
    history = policies.history()
    last, wanted = history[-1] if history else None, request.query.get("file")
    change = next((entry for entry in history if entry.file == wanted), None) if wanted else last
    if wanted and not change:
        raise Refused("The policy's history has no such version.", status=404)
    policy = policies.fetch(change)
    draft = _Draft(policy.text if policy else _FIRST_DRAFT, last.at if last else NEVER)
    return _editor(request, draft, is_live=bool(policy and not wanted))


def roll_back(request: PageRequest) -> Response:
    try:
        earlier = _policies(request).rollback(seen=_seen(request))
    except RedisUnavailable:
        raise
    except UpstanderError as error:
        raise Refused(f"Nothing was undone. {error}", status=409) from None
    notice = f"The policy {earlier.version} is live again." if earlier else "No policy is live."
    return request.redirect("/policy", notice=notice)


def submit_draft(request: PageRequest, *, save: bool = False) -> Response:
    """Preview a draft, or make it live. Whatever goes wrong, the page still holds the draft."""
    draft = _Draft(request.form_text("text"), _seen(request), request.form)
    try:
        classes = request.console.models.live().classes
        try:
            policy = parse_policy(draft.text, classes, "Your draft")
            if (text := drafts.apply_form(draft.text, draft.boxes, classes)) != draft.text:
                draft = _Draft(text, draft.seen)
                policy = parse_policy(text, classes, "Your draft")
        except UpstanderError as error:
            mistake = drafts.around_mistake(draft.text, str(error))
            return _editor(request, draft, 400, problem=str(error), mistake=mistake)
        try:
            if not save:
                return _show_preview(request, draft, policy)
            _policies(request).set(policy, seen=draft.seen)
            return request.redirect("/policy", notice=f"The policy {policy.version} is live.")
        except PolicyChanged:
            return _show_other_change(request, draft)
    except UpstanderError as error:
        problem = f"Your draft is kept below; try again in a moment. {error}"
        return _render(request, draft, 503, problem=problem)


def _show_preview(request: PageRequest, draft: _Draft, policy: Policy) -> Response:
    policies = _policies(request)
    policies.require_unchanged(draft.seen)
    live = policies.live()
    before = request.console.models.classifier(live)
    is_thorough = "thorough" in request.form
    most, seconds = _THOROUGH if is_thorough else _QUICK
    cases = drafts.reviewed_posts(request.store, most)
    found = drafts.preview(cases, before, before.with_policy(policy), seconds)
    has_more = not is_thorough and (found.out_of_time or found.posts == most)
    lines = drafts.difference(live.text if live else "", draft.text)
    return _editor(request, draft, preview=found, has_more=has_more, difference=lines)


def _show_other_change(request: PageRequest, draft: _Draft) -> Response:
    """The draft then counts as starting from that change, which its writer has now been shown."""
    policies = _policies(request)
    history = policies.history()
    base = next((entry for entry in history if entry.at == draft.seen), None)
    last = history[-1] if history else None
    old, new, who = policies.fetch(base), policies.fetch(last), last.by if last else "Somebody"
    return _editor(
        request,
        _Draft(draft.text, last.at if last else NEVER),
        409,
        problem=f"{who} changed the policy while you were editing, so yours is not live.",
        overtaken=drafts.difference(old.text if old else "", new.text if new else ""),
    )


def _editor(request: PageRequest, draft: _Draft, status: int = 200, **more: object) -> Response:
    policies, model = _policies(request), request.console.models.live()
    in_force = (policies.live() or Policy()).thresholds_in_force(model.classes, model.thresholds)
    history = policies.history()[::-1][:_HISTORY_SHOWN]
    now = {"classes": model.classes, "thresholds": in_force[None], "history": history}
    return _render(request, draft, status, **now, **more)


def _render(request: PageRequest, draft: _Draft, status: int, **more: object) -> Response:
    absent = dict.fromkeys(("is_live", "mistake", "overtaken", "preview", "history"))
    typed = [name.removeprefix(THRESHOLD) for name in draft.boxes if name.startswith(THRESHOLD)]
    usual = absent | {"thresholds": None, "classes": typed, "example": _EXAMPLE}
    return request.render("insights/policy.html", status, draft=draft, **usual | more)


def _policies(request: PageRequest) -> Policies:
    return Registry.open(request.settings, by=request.account.name).policies


def _seen(request: PageRequest) -> datetime:
    try:
        return datetime.fromisoformat(request.form_text("seen"))
    except ValueError:
        raise Refused("This form is incomplete; open the policy again.") from None
