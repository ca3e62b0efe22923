"""`upstander worker`"""

from typing import TYPE_CHECKING

from upstander.commands.options.settings import ModelOption, with_settings

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def worker(settings: "Settings", model: ModelOption = None) -> None:
    """Score the post topics and emit flags, until stopped.

    Without --model it follows the registry: a new live model, shadow or threshold takes effect
    between batches. Start more workers to share the partitions.
    """
    from upstander.streamer.worker.app import run_worker

    run_worker(settings, model)
