"""`upstander webhooks`"""

from contextlib import closing
from typing import TYPE_CHECKING, Annotated

import typer

from upstander.commands.options.settings import with_settings
from upstander.schemas.errors import UpstanderError
from upstander.terminal import out

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings
    from upstander.schemas.webhook_settings import Webhook

webhooks = typer.Typer(
    help="Check the webhooks, which `upstander monitor` sends.", no_args_is_help=True
)


@webhooks.command("test")
@with_settings
def send_test(
    settings: "Settings",
    name: Annotated[str | None, typer.Argument(help="One webhook. Defaults to all.")] = None,
) -> None:
    """Send a test message. It needs neither Kafka nor Redis."""
    from upstander.streamer.webhooks.events import trial_event
    from upstander.streamer.webhooks.receiver import Receiver

    failed = False
    for one, webhook in _chosen(settings, name).items():
        with closing(Receiver(webhook)) as receiver:
            answer = receiver.send([trial_event()])
        out.print(f"{one}: {'delivered' if answer.accepted else 'failed'}, {answer}.")
        failed |= not answer.accepted
    raise typer.Exit(int(failed))


@webhooks.command("list")
@with_settings
def list_webhooks(settings: "Settings") -> None:
    """Show what each webhook is sent, and whether a monitor is sending it."""
    from upstander.streamer.webhooks.group import has_sender

    for name, webhook in _chosen(settings).items():
        state = "a monitor is sending it"
        if not has_sender(settings, name):
            state = "nothing is sending it; run `upstander monitor` with these settings"
        out.print(f"{name}: {webhook.summary}; {state}.")


def _chosen(settings: "Settings", name: str | None = None) -> dict[str, "Webhook"]:
    known = settings.all_webhooks
    if not known:
        raise UpstanderError("No webhook is set; put a URL in UPSTANDER_WEBHOOK_URL.")
    if name and name not in known:
        raise UpstanderError(f"No webhook has that name; choose among {', '.join(known)}.")
    return {name: known[name]} if name else known
