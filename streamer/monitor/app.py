"""The monitor, put together."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from measuring.joining import Ruling
from schemas.settings import Settings
from scoring.redis_client import RedisUnavailable, open_redis, redis_errors
from streamer.batches import Batch, Deliver, Output, Rewind
from streamer.monitor.ledger import Ledger
from streamer.monitor.metrics import MonitorMetrics
from streamer.monitor.news import News, decode, monitored_topics
from streamer.monitor.progress import Progress
from streamer.serving import serve
from streamer.topics import create_topics

log = logging.getLogger(__name__)

Listener: TypeAlias = Callable[[News, Mapping[str, Ruling | None]], Sequence[Output]]
"""Gets a batch, and the verdict that now stands for each decision in it or judged by it.

It gives messages to deliver. It must be idempotent: a batch comes again after any failure, and all
batches do after Redis has lost state.
"""


@dataclass(frozen=True)
class Monitor:
    settings: Settings
    ledger: Ledger
    progress: Progress
    metrics: MonitorMetrics
    listeners: Sequence[Listener] = ()

    async def handle(self, batch: Batch, deliver: Deliver) -> None:
        """Take in one batch, waiting for Redis for as long as it takes."""
        news = decode(batch.records, self.settings)
        warned = False
        while True:
            try:
                await self._take(batch, news, deliver)
            except RedisUnavailable as error:
                if not warned:
                    log.warning("%s The monitor waits for it.", error)
                warned = True
                await asyncio.sleep(1)
            except Rewind:
                log.warning("Redis has lost state; it is being rebuilt from Kafka.")
                raise
            else:
                return self.metrics.count(news)

    async def _take(self, batch: Batch, news: News, deliver: Deliver) -> None:
        """The ledger, then the listeners, then their outputs; only then is progress recorded."""
        with redis_errors(), self.progress.advancing(batch.slices):
            if news.flags or news.audits or news.verdicts:
                rulings = self.ledger.record(news)
                outputs = [one for listener in self.listeners for one in listener(news, rulings)]
                for refused in await deliver(outputs) if outputs else ():
                    log.error(
                        "%s refused a message of %d bytes.", refused.topic, len(refused.value)
                    )


def run_monitor(settings: Settings) -> None:
    redis = open_redis(settings)
    with redis_errors():
        redis.ping()
    topics = monitored_topics(settings)
    create_topics(settings, topics)
    ledger, progress = Ledger(redis, settings), Progress(redis, settings)
    metrics = MonitorMetrics(settings, ledger, progress)
    monitor = Monitor(settings, ledger, progress, metrics)
    with metrics.refreshing():
        serve(settings, "monitor", topics, monitor.handle, metrics.registry)
