"""The worker, put together."""

import gc
import logging
from contextlib import nullcontext

from upstander.schemas.settings import Settings
from upstander.scoring.registry.loading import load_model
from upstander.scoring.registry.store import Registry
from upstander.streamer.batches import Batch, Deliver
from upstander.streamer.serving import serve
from upstander.streamer.topics import create_topics, require_post_topics
from upstander.streamer.worker.lineup import Follower, Lineup
from upstander.streamer.worker.metrics import WorkerMetrics
from upstander.streamer.worker.moderation import moderate

log = logging.getLogger(__name__)


def run_worker(settings: Settings, model: str | None = None) -> None:
    """Serve the named model for good; with no name and a Redis, follow the registry."""
    fixed = Lineup(load_model(settings, model))
    require_post_topics(settings)
    create_topics(settings, [settings.topic(name) for name in ("flags", "audits", "dead-letters")])
    log.info("Serving %s, with thresholds %s.", fixed.live.version, fixed.live.thresholds)
    follows = model is None and settings.redis is not None
    follower = Follower(Registry.open(settings), fixed.live) if follows else None

    def lineup() -> Lineup:
        return follower.lineup if follower else fixed

    metrics = WorkerMetrics(lineup, follower)

    async def handle(batch: Batch, deliver: Deliver) -> None:
        if records := batch.records:
            await moderate(records, lineup(), settings, deliver, metrics)

    # A batch holds thousands of objects at once, which would set off a collection each time.
    gc.freeze()
    gc.set_threshold(50_000)
    with follower.following() if follower else nullcontext():
        serve(settings, "worker", settings.post_topics, handle, metrics.registry)
