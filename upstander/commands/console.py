"""`upstander console`"""

from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import CONSOLE_PORT, with_settings
from upstander.terminal import out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def console(
    settings: "Settings",
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs UPSTANDER_CONSOLE_URL.")
    ] = "127.0.0.1",
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="0 takes any free port.")
    ] = CONSOLE_PORT,
) -> None:
    """Serve the moderators' web pages, until stopped.

    While there is no lead, it prints a one-time link that makes the first one.
    """
    from upstander.web.console.app import run_console

    run_console(settings, host, port, on_ready=_print_link)


def _print_link(link: str) -> None:
    out.print(f"To become the first lead, open this link. It works once.\n\n  {link}\n")
