"""The worker process: it moderates each batch with the current models."""

import gc
import logging
from contextlib import nullcontext

from upstander.schemas.settings import Settings
from upstander.scoring.registry.hot_swap import ActiveModels, RegistryWatcher
from upstander.scoring.registry.loading import load_model
from upstander.scoring.registry.store import Registry
from upstander.streamer.batches import Batch, Deliver
from upstander.streamer.serving import serve
from upstander.streamer.topics import create_topics, require_post_topics
from upstander.streamer.worker.metrics import WorkerMetrics
from upstander.streamer.worker.moderation import moderate

log = logging.getLogger(__name__)


def run_worker(settings: Settings, model: str | None = None) -> None:
    """Serve the named model for good; with no name and a Redis, follow the registry."""
    fixed = ActiveModels(load_model(settings, model))
    require_post_topics(settings)
    create_topics(settings, [settings.topic(name) for name in ("flags", "audits", "dead-letters")])
    log.info("Serving %s, with thresholds %s.", fixed.live.version, fixed.live.thresholds)
    follows = model is None and settings.redis is not None
    watcher = RegistryWatcher(Registry.open(settings), fixed.live) if follows else None

    def models() -> ActiveModels:
        return watcher.models if watcher else fixed

    metrics = WorkerMetrics(models, watcher)

    async def handle(batch: Batch, deliver: Deliver) -> None:
        if records := batch.records:
            await moderate(records, models(), settings, deliver, metrics)

    # A batch holds thousands of objects at once, which would set off a collection each time.
    gc.freeze()
    gc.set_threshold(50_000)
    with watcher.following() if watcher else nullcontext():
        serve(settings, "worker", settings.post_topics, handle, metrics.registry)
