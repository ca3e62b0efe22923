"""`upstander monitor`"""

from typing import TYPE_CHECKING

from upstander.commands.options.settings import with_settings

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def monitor(settings: "Settings") -> None:
    """Join flags and audits with verdicts, and publish the error rates, until stopped.

    Its state is in the database, which fills itself from Kafka. It also finds incidents, and sends
    the webhooks. Any further monitor on the same database stands by.
    """
    from upstander.streamer.monitor.app import run_monitor

    run_monitor(settings)
