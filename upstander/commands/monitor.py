"""`upstander monitor`"""

from typing import TYPE_CHECKING

from upstander.commands.options.settings import with_settings

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def monitor(settings: "Settings") -> None:
    """Join flags and audits with verdicts, and publish the error rates, until stopped.

    Its state is in Redis, and it rebuilds that from Kafka if it is lost. Start more monitors to
    share the partitions: they all give the same figures. It also sends the webhooks.
    """
    from upstander.streamer.monitor.app import run_monitor

    run_monitor(settings)
