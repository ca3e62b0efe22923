"""`upstander serve`"""

from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import ModelOption, PolicyOption, with_settings

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def serve(
    settings: "Settings",
    model: ModelOption = None,
    policy: PolicyOption = None,
    host: Annotated[
        str, typer.Option(help="Any address but loopback needs UPSTANDER_API_KEYS.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Score posts over HTTP, until stopped. It also speaks Perspective's and OpenAI's APIs.

    It needs no services. With Redis, it follows the live model and policy as a worker does.
    """
    from upstander.web.api.app import run_api

    run_api(settings, model, policy, host, port)
