"""The monitor, put together."""

import logging
from dataclasses import dataclass
from functools import partial

from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import open_redis, redis_errors
from upstander.streamer.batches import Batch, Deliver, Rewind
from upstander.streamer.incidents.archive import Archive
from upstander.streamer.incidents.desk import IncidentDesk, sightings_of
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.metrics import MonitorMetrics
from upstander.streamer.monitor.news import News, decode, monitored_topics
from upstander.streamer.monitor.progress import Progress
from upstander.streamer.patience import despite_redis_outages
from upstander.streamer.serving import serve
from upstander.streamer.topics import create_topics

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Monitor:
    settings: Settings
    ledger: Ledger
    desk: IncidentDesk
    progress: Progress
    metrics: MonitorMetrics

    async def handle(self, batch: Batch, deliver: Deliver) -> None:
        news = decode(batch.records, self.settings)
        try:
            await despite_redis_outages(partial(self._take, batch, news, deliver))
        except Rewind:
            log.warning("Redis has lost state; it is being rebuilt from Kafka.")
            raise
        self.metrics.count(news)

    async def _take(self, batch: Batch, news: News, deliver: Deliver) -> None:
        """The ledger, then the incidents; only then is progress recorded. Both are idempotent."""
        with self.progress.advancing(batch.slices):
            self.ledger.record(news)
            await self.desk.take(sightings_of(news.flags, self.settings), news.verdicts, deliver)


def run_monitor(settings: Settings) -> None:
    redis = open_redis(settings)
    with redis_errors():
        redis.ping()
    topics = monitored_topics(settings)
    create_topics(settings, [*topics, settings.topic("incidents"), settings.topic("forgotten")])
    ledger, progress = Ledger(redis, settings), Progress(redis, settings)
    metrics = MonitorMetrics(settings, ledger, progress)
    desk = IncidentDesk(Archive.of_flags(redis, settings), settings, metrics.registry)
    monitor = Monitor(settings, ledger, desk, progress, metrics)
    with metrics.refreshing():
        serve(settings, "monitor", topics, monitor.handle, metrics.registry)
