"""The commands that run until stopped. Each imports its own process, and holds no other's code."""

from typing import Annotated

from typer import Option

from upstander.commands.parameters import CONSOLE_PORT, ModelOption, PolicyOption
from upstander.schemas.settings import Settings
from upstander.terminal import out

_Port = Annotated[int, Option(min=0, max=65535, help="0 takes any free port.")]


def worker(settings: Settings, model: ModelOption = None, policy: PolicyOption = None) -> None:
    """Score the post topics and emit flags, until stopped.

    It follows the registry: a new live model, shadow, threshold or policy takes effect between
    batches. --model fixes the model, and --policy the policy. Start more workers to share the
    partitions.
    """
    from upstander.streamer.worker.app import run_worker

    run_worker(settings, model, policy)


def monitor(settings: Settings) -> None:
    """Join flags and audits with verdicts, and publish the error rates, until stopped.

    Its state is in the database, which fills itself from Kafka. It also finds incidents, and sends
    the webhooks. Any further monitor on the same database stands by.
    """
    from upstander.streamer.monitor.app import run_monitor

    run_monitor(settings)


def flooding(settings: Settings) -> None:
    """Watch every post for one author's burst at one target or thread, until stopped.

    It is optional. The monitor finds the other incidents, from flags alone.
    """
    from upstander.streamer.monitor.flooding import run_flooding

    run_flooding(settings)


def serve(
    settings: Settings,
    model: ModelOption = None,
    policy: PolicyOption = None,
    host: Annotated[
        str, Option(help="Any address but loopback needs UPSTANDER_API_KEYS.")
    ] = "127.0.0.1",
    port: _Port = 8000,
) -> None:
    """Score posts over HTTP, until stopped. It also speaks Perspective's and OpenAI's APIs.

    It needs no services. With Redis, it follows the live model and policy as a worker does.
    """
    from upstander.web.api.app import run_api

    run_api(settings, model, policy, host, port)


def console(
    settings: Settings,
    host: Annotated[
        str, Option(help="Any address but loopback needs UPSTANDER_CONSOLE_URL.")
    ] = "127.0.0.1",
    port: _Port = CONSOLE_PORT,
) -> None:
    """Serve the moderators' web pages, until stopped.

    While there is no lead, it prints a one-time link that makes the first one.
    """
    from upstander.web.console.app import run_console

    run_console(settings, host, port, on_ready=_print_first_link)


def _print_first_link(link: str) -> None:
    out.print(f"To become the first lead, open this link. It works once.\n\n  {link}\n")
