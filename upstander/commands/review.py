"""`upstander review`"""

import re
import secrets
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from upstander.commands.options.settings import with_settings
from upstander.terminal import err, out, safe_text

if TYPE_CHECKING:
    from upstander.cases.database import Database
    from upstander.cases.model import Case, Reviewer
    from upstander.cases.verdicts import Verdicts
    from upstander.schemas.settings import Settings

_INCIDENTS_LISTED = 10
_CONTEXT_SHOWN = 3


@with_settings
def review(
    settings: "Settings",
    audits: Annotated[bool, typer.Option(help="Review the random audits.")] = True,
    flags: Annotated[
        bool, typer.Option(help="Review the flags: those in incidents first, then by score.")
    ] = True,
    by: Annotated[
        str | None, typer.Option(help="The reviewer's name in the verdicts. Default: USER@HOST.")
    ] = None,
) -> None:
    """Review posts in the terminal, and write the verdicts.

    People who may need help and threats come first, then audits, then the other flags. An audit is
    shown without the model's scores, which would bias the verdict. Each verdict is saved as it is
    given, so stop whenever you like.
    """
    from upstander.cases import queue
    from upstander.cases.model import Reviewer
    from upstander.cases.store import open_database
    from upstander.schemas.registry import user_and_host
    from upstander.streamer.store.ingest import open_ingest
    from upstander.streamer.store.verdict_topic import open_verdicts
    from upstander.views.reading_cases import reading_progress

    reviewer = Reviewer(by or user_and_host(), session=secrets.token_hex())
    given: list[str] = []
    with (
        open_database(settings, or_temporary=True) as database,
        open_ingest(database) as ingest,
        open_verdicts(database) as verdicts,
    ):
        with reading_progress() as progress:
            ingest.tidy(progress=progress)
        _introduce(database, audits=audits)
        try:
            with suppress(EOFError, KeyboardInterrupt):
                while case := queue.next_case(
                    database, reviewer, audits=audits, flags=flags, audit_share=1
                ):
                    _review(database, verdicts, reviewer, case, given)
                    ingest.catch_up()
                err.print("\nNothing more waits for review.")
        finally:
            queue.release(database, reviewer)
    out.print(f"\nSaved {len(given):,} verdict{'s' * (len(given) != 1)}.")


def _introduce(database: "Database", *, audits: bool) -> None:
    from upstander.cases.backlog import backlog
    from upstander.cases.incidents import open_incidents
    from upstander.views.incidents import incident_line

    if incidents := open_incidents(database, limit=_INCIDENTS_LISTED):
        out.print("The worst open incidents:", style="bold")
        out.print(*(incident_line(one.incident) for one in incidents), sep="\n")
    if not audits and (count := backlog(database).audits.count):
        err.print(f"Audits that this leaves out: {count:,}. Some may be threats or calls for help.")
    if database.is_temporary:
        err.print("With no UPSTANDER_DATABASE, a colleague may be shown the same posts as you.")


def _review(
    database: "Database", verdicts: "Verdicts", reviewer: "Reviewer", case: "Case", given: list[str]
) -> None:
    """Show a case and act on the answer. `given` is the ids of the cases judged so far."""
    from upstander.cases import queue, search
    from upstander.cases.model import CaseRefused
    from upstander.views.cases import case_body, case_heading

    context = search.context(database, case, _CONTEXT_SHOWN)
    out.print()
    out.print(case_heading(case, context))
    out.print(case_body(case, context), soft_wrap=False)
    answer = _ask(case.choices)
    try:
        if answer == "skip":
            queue.skip(database, reviewer, case.id)
        elif answer == "undo":
            verdicts.undo(reviewer, [given.pop()] if given else [])
        else:
            verdicts.give(reviewer, case.id, answer)
            given.append(case.id)
    except CaseRefused as refusal:
        err.print(safe_text(str(refusal)))


def _ask(model_classes: Sequence[str]) -> list[str] | Literal["skip", "undo"]:
    """The classes that the reviewer finds. Quitting raises `EOFError`."""
    from upstander.schemas.classes import OTHER_ABUSE, calls_for_help, class_key

    # A call for help is not abusive either, and must not be cleared for that.
    nothing = "none of these" if calls_for_help(model_classes) else "not abusive"
    classes = list(dict.fromkeys([*model_classes, *[OTHER_ABUSE] * (len(model_classes) > 1)]))
    numbered = {str(number): name for number, name in enumerate(classes, start=1)}
    choices = numbered | {class_key(name): name for name in classes if not name.isdecimal()}
    menu = "  ".join(f"{number} {name}" for number, name in numbered.items())
    while True:
        out.print(safe_text(f"0 {nothing}  {menu}  s skip  u undo  q quit > "), end="")
        line = sys.stdin.readline()
        answer = line.strip().casefold()
        if not line or answer in ("q", "quit"):
            raise EOFError
        if answer in ("s", "skip"):
            return "skip"
        if answer in ("u", "undo"):
            return "undo"
        if answer in ("0", "n", "no", nothing):
            return []
        words = [answer] if class_key(answer) in choices else re.split(r"[\s,]+", answer)
        if all(class_key(word) in choices for word in words):
            return list(dict.fromkeys(choices[class_key(word)] for word in words))
        err.print("Type 0, or one or more of the classes' numbers or names.")
