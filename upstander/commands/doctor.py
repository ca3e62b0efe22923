"""`upstander doctor`"""

from typing import TYPE_CHECKING

import typer
from rich.text import Text

from upstander.commands.options.settings import ModelOption, with_settings
from upstander.terminal import out, safe_text

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings

_COLOURS = {"ok": "green", "note": "yellow", "fail": "bold red"}


@with_settings
def doctor(settings: "Settings", model: ModelOption = None) -> None:
    """Check the broker, topics, feed mapping, lag, Redis and model. It changes nothing."""
    from upstander.streamer.doctor import run_checks

    failed = False
    for status, subject, detail in run_checks(settings, model):
        out.print(
            Text.assemble((f"{status:4}", _COLOURS[status]), f"  {subject:7}  ", safe_text(detail))
        )
        failed |= status == "fail"
    if failed:
        raise typer.Exit(1)
