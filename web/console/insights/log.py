"""Who changed what: the console's own log, merged with the registry's history."""

from collections.abc import Iterator
from datetime import datetime
from heapq import merge
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlencode

from starlette.responses import Response

from upstander.cases.changes import recent_changes
from upstander.registry.store import Registry
from upstander.schemas.errors import UpstanderError
from upstander.web.console.pages import Page, Visit

_PAGE_SIZE = 50
_MODEL_ACTIONS = {
    "publish": "published the model {}",
    "promote": "made the model {} live",
    "rollback": "went back to the model {}",
    "shadow": "started trying the model {} as a shadow",
    "thresholds": "changed the thresholds of the model {}",
    "remove": "removed the model {}",
}


class Entry(NamedTuple):
    at: datetime
    by: str
    action: str
    detail: str = ""
    id: int | None = None  # in the console's own log


def show_log(visit: Visit) -> Response:
    """A page goes on from an id in the console's log, and a count of the registry's entries."""
    before, missing = _number(visit, "before"), None
    own = [
        Entry(one.at, one.by, one.action, one.detail, one.id)
        for one in recent_changes(visit.store, before=before, limit=_PAGE_SIZE + 1)
    ]
    try:
        others = sorted(_registry_entries(Registry.open(visit.settings)))[: _number(visit, "left")]
    except UpstanderError as error:
        others, missing = [], str(error)
    newest_first = merge(own, reversed(others), key=lambda one: one.at, reverse=True)
    entries = list(islice(newest_first, _PAGE_SIZE))
    ids = [one.id for one in entries if one.id is not None]
    place = {"before": min(ids, default=before), "left": len(others) - len(entries) + len(ids)}
    older = urlencode({name: value for name, value in place.items() if value is not None})
    return visit.render(
        "insights/log.html",
        entries=entries,
        missing=missing,
        older=older if len(own) + len(others) > len(entries) else None,
    )


def _registry_entries(registry: Registry) -> Iterator[Entry]:
    for change in registry.history():
        if change.model:
            action = _MODEL_ACTIONS[change.action].format(change.model)
            yield Entry(change.at, change.by, action, change.detail)
        else:
            yield Entry(change.at, change.by, "stopped the shadow model")
    for one in registry.policies.history():
        policy = f"the policy {one.policy}" if one.policy else "having no policy"
        action = f"made {policy} live" if one.action == "set" else f"went back to {policy}"
        yield Entry(one.at, one.by, action)


def _number(visit: Visit, name: str) -> int | None:
    written = visit.query.get(name, "")[:18]
    return int(written) if written.isdecimal() else None


PAGES = (Page("/log", show_log, menu="Log"),)
