"""How incidents look in a terminal."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.text import Text

from upstander.measuring.incidents.rules import most_severe_first
from upstander.schemas.incident import Incident
from upstander.terminal import safe_text

_COLOURS = {"high": "bold red", "medium": "yellow", "low": "cyan"}


def incident_line(incident: Incident) -> Text:
    authors = incident.authors
    who = f"{len(authors)} people" if len(authors) > 1 else authors[0] if authors else "no author"
    where = f"to {incident.target}" if incident.target else f"in {incident.thread}"
    kind = _display_name(incident.kind) + " (mutual)" * incident.mutual
    story = safe_text(f"{kind}: {incident.posts} posts from {who} {where}")
    return Text.assemble((f"{incident.severity:6}", _COLOURS[incident.severity]), " ", story)


def incident_summary(incidents: Sequence[Incident], most: int = 10) -> RenderableType:
    kinds = Counter(_display_name(one.kind) for one in incidents)
    count_by_kind = ", ".join(f"{count:,} {kind}" for kind, count in kinds.most_common())
    lines = list(map(incident_line, most_severe_first(incidents)[:most]))
    if len(incidents) > most:
        lines.append(Text(f"… and {len(incidents) - most:,} more."))
    return Group(Text.assemble(("Incidents", "bold"), f": {count_by_kind or 'none'}."), *lines)


def _display_name(kind: str) -> str:
    return kind.replace("pile_on", "pile-on").replace("_", " ")
