"""`upstander dead-letters`"""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import ModelOption, PolicyOption, with_settings
from upstander.terminal import err, out, safe_text

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings

_ORIGINS_SHOWN = 5


@with_settings
def dead_letters(
    settings: "Settings",
    redrive: Annotated[
        bool,
        typer.Option("--redrive", help="Moderate them again, with the current settings and model."),
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print every field, as JSON lines.")
    ] = False,
    model: ModelOption = None,
    policy: PolicyOption = None,
) -> None:
    """List the messages that could not be moderated, or try them again after a fix."""
    if redrive:
        _redrive(settings, model, policy)
    else:
        _list(settings, as_json=as_json)


def _list(settings: "Settings", *, as_json: bool) -> None:
    from upstander.streamer.redrive import waiting_letters

    reasons: Counter[str] = Counter()
    for letter in waiting_letters(settings):
        reasons[letter.reason if letter else "in a form that this release can't read"] += 1
        if letter and as_json:
            print(json.dumps(letter.model_dump(mode="json")))
        elif letter:
            when = f"{letter.failed_at:%Y-%m-%d %H:%M:%S}"
            out.print(safe_text(f"{when}  {letter.origin}  {letter.reason}  {letter.detail}"))
    count_by_kind = ", ".join(f"{count:,} {reason}" for reason, count in reasons.most_common())
    err.print(f"Waiting: {count_by_kind}." if reasons else "No dead letters are waiting.")


def _redrive(settings: "Settings", model: str | None, policy: Path | None) -> None:
    from upstander.registry.loading import load_model
    from upstander.streamer.redrive import redrive

    done = redrive(settings, load_model(settings, model, policy=policy))
    passed_over = f"; {done.passed_over:,} passed over" if done.passed_over else ""
    out.print(f"{done.moderated:,} moderated{passed_over}; {done.kept:,} still waiting.")
    if done.gone:
        origins = ", ".join(done.gone[:_ORIGINS_SHOWN]) + ", …" * (len(done.gone) > _ORIGINS_SHOWN)
        out.print(
            safe_text(
                f"{len(done.gone):,} can never be moderated, because retention or compaction has "
                f"removed the message from its topic: {origins}."
            )
        )
