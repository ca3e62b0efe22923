"""`upstander review`"""

import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from rich.padding import Padding

from upstander.commands.options.settings import with_settings
from upstander.terminal import err, out, safe_text

if TYPE_CHECKING:
    from upstander.schemas.incident import Incident
    from upstander.schemas.settings import Settings
    from upstander.streamer.review.queue import ReviewItem


@with_settings
def review(
    settings: "Settings",
    audits: Annotated[bool, typer.Option(help="Review the random audits.")] = True,
    flags: Annotated[
        bool, typer.Option(help="Review the flags: those in incidents first, then by score.")
    ] = True,
) -> None:
    """Review posts in the terminal, and write the verdicts.

    People who may need help come first, then audits, then the other flags. An audit is shown
    without the model's scores, which would bias the verdict. Each verdict is saved as it is given,
    so stop whenever you like.
    """
    from upstander.schemas.policy import BLOCKED_TERM
    from upstander.streamer.review.queue import review_queue
    from upstander.views.incidents import incident_summary

    if incidents := _open_incidents(settings):
        out.print(incident_summary(incidents))
    given = 0
    with review_queue(settings) as queue:
        for item, incident in queue.in_order(incidents, audits=audits, flags=flags):
            _show(item, incident)
            try:
                classes = _ask([name for name in item.scores if name != BLOCKED_TERM])
            except (EOFError, KeyboardInterrupt):
                break
            if classes is not None:
                queue.send_verdict(item, classes)
                given += 1
        else:
            err.print("\nNothing more waits for review.")
    out.print(f"\nSaved {given:,} verdict{'s' * (given != 1)}.")


def _open_incidents(settings: "Settings") -> list["Incident"]:
    """Reviewing goes on without them if Redis is down."""
    from upstander.scoring.registry.redis_client import RedisUnavailable
    from upstander.streamer.incidents.store import recent_open_incidents

    try:
        return recent_open_incidents(settings) if settings.redis else []
    except RedisUnavailable as error:
        err.print(safe_text(f"Incidents are not shown. {error}"))
        return []


def _show(item: "ReviewItem", incident: "Incident | None") -> None:
    from upstander.schemas.decision import Flag
    from upstander.views.decisions import highlighted, review_heading
    from upstander.views.incidents import incident_line

    if item.text is None:
        text = safe_text("(no text here; look the post up by its id)")
    else:
        text = highlighted(item.text, item.evidence if isinstance(item, Flag) else ())
    out.print()
    out.print(safe_text(review_heading(item)), style="bold")
    if incident:
        out.print(incident_line(incident))
    out.print(Padding(text, (1, 4), expand=False), soft_wrap=False)


def _ask(model_classes: Sequence[str]) -> list[str] | None:
    """The classes that the reviewer finds, or None to skip. Quitting raises `EOFError`."""
    from upstander.schemas.abuse import OTHER_ABUSE, calls_for_help

    # A call for help is not abusive either, and must not be cleared for that.
    nothing = "none of these" if calls_for_help(model_classes) else "not abusive"
    classes = list(dict.fromkeys([*model_classes, *[OTHER_ABUSE] * (len(model_classes) > 1)]))
    numbered = {str(number): name for number, name in enumerate(classes, start=1)}
    choices = numbered | {name.casefold(): name for name in classes if not name.isdecimal()}
    menu = "  ".join(f"{number} {name}" for number, name in numbered.items())
    while True:
        out.print(safe_text(f"0 {nothing}  {menu}  s skip  q quit > "), end="")
        line = sys.stdin.readline()
        answer = line.strip().casefold()
        if not line or answer in ("q", "quit"):
            raise EOFError
        if answer in ("s", "skip"):
            return None
        if answer in ("0", "n", "no", nothing):
            return []
        words = [answer] if answer in choices else re.split(r"[\s,]+", answer)
        if all(word in choices for word in words):
            return list(dict.fromkeys(choices[word] for word in words))
        err.print("Type 0, or one or more of the classes' numbers or names.")
