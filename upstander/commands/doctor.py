"""`upstander doctor`"""

from typing import TYPE_CHECKING

import typer
from rich.text import Text

from upstander.options import ModelOption, with_settings
from upstander.terminal import inert, out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings

_COLOURS = {"ok": "green", "note": "yellow", "fail": "bold red"}


@with_settings
def doctor(settings: "Settings", model: ModelOption = None) -> None:
    """Check the broker, topics, Redis and model, and try the feed's mapping. It changes nothing."""
    from upstander.streamer.checkup import checkup

    failed = False
    for status, subject, detail in checkup(settings, model):
        out.print(
            Text.assemble((f"{status:4}", _COLOURS[status]), f"  {subject:6}  ", inert(detail))
        )
        failed |= status == "fail"
    if failed:
        raise typer.Exit(1)
