"""`upstander flooding`"""

from typing import TYPE_CHECKING

from upstander.commands.options.settings import with_settings

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def flooding(settings: "Settings") -> None:
    """Watch every post for one author's burst at one target or thread, until stopped.

    It is optional. The monitor finds the other incidents, from flags alone.
    """
    from upstander.streamer.monitor.flooding import run_flooding

    run_flooding(settings)
