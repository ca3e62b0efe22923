"""`upstander worker`"""

from typing import TYPE_CHECKING

from upstander.commands.options.settings import ModelOption, PolicyOption, with_settings

if TYPE_CHECKING:
    from upstander.schemas.settings import Settings


@with_settings
def worker(settings: "Settings", model: ModelOption = None, policy: PolicyOption = None) -> None:
    """Score the post topics and emit flags, until stopped.

    It follows the registry: a new live model, shadow, threshold or policy takes effect between
    batches. --model fixes the model, and --policy the policy. Start more workers to share the
    partitions.
    """
    from upstander.streamer.worker.app import run_worker

    run_worker(settings, model, policy)
