"""`upstander webhooks`: trying them, and seeing whether they are being sent."""

from contextlib import closing
from typing import Annotated

from typer import Argument, Exit

from upstander.commands.parameters import Commands
from upstander.schemas.connection_settings import Webhook
from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import Settings
from upstander.streamer.webhooks.events import trial_event
from upstander.streamer.webhooks.receiver import Receiver
from upstander.streamer.webhooks.sender import has_sender
from upstander.terminal import out


@Commands
def webhooks() -> None:
    """Check the webhooks, which `upstander monitor` sends."""


@webhooks.command("test")
def send_test(
    settings: Settings,
    name: Annotated[str | None, Argument(help="One webhook. Defaults to all.")] = None,
) -> None:
    """Send a test message. It needs neither Kafka nor Redis."""
    failed = False
    for webhook_name, webhook in _chosen_webhooks(settings, name).items():
        with closing(Receiver(webhook)) as receiver:
            answer = receiver.send([trial_event()])
        out.print(f"{webhook_name}: {'delivered' if answer.accepted else 'failed'}, {answer}.")
        failed |= not answer.accepted
    raise Exit(int(failed))


@webhooks.command("list")
def list_webhooks(settings: Settings) -> None:
    """Show what each webhook is sent, and whether a monitor is sending it."""
    for name, webhook in _chosen_webhooks(settings).items():
        state = "a monitor is sending it"
        if not has_sender(settings, name):
            state = "nothing is sending it; run `upstander monitor` with these settings"
        out.print(f"{name}: {webhook.summary}; {state}.")


def _chosen_webhooks(settings: Settings, name: str | None = None) -> dict[str, Webhook]:
    known = settings.all_webhooks
    if not known:
        raise UpstanderError("No webhook is set; put a URL in UPSTANDER_WEBHOOK_URL.")
    if name and name not in known:
        raise UpstanderError(f"No webhook has that name; choose among {', '.join(known)}.")
    return {name: known[name]} if name else known
