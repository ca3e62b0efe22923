"""The monitor process: it passes each batch to the ledger and the incident publisher."""

import gc
import logging
from dataclasses import dataclass
from functools import partial

from upstander.registry.redis_client import open_redis, redis_errors
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Batch, Deliver, Rewind
from upstander.streamer.incidents.publisher import IncidentPublisher, records_of_flags
from upstander.streamer.incidents.store import IncidentStore
from upstander.streamer.monitor.checkpoint import Checkpoint
from upstander.streamer.monitor.ledger import Ledger
from upstander.streamer.monitor.messages import MonitorMessages, decode, monitored_topics
from upstander.streamer.monitor.metrics import MonitorMetrics
from upstander.streamer.monitor.recovery import EvictionRecovery
from upstander.streamer.registry_backup.keeper import RegistryKeeper
from upstander.streamer.retry import retry_until_redis_answers
from upstander.streamer.serving import serve
from upstander.streamer.state.migration import migrate
from upstander.streamer.topics import create_topics
from upstander.streamer.webhooks.threads import sending_webhooks

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Monitor:
    settings: Settings
    ledger: Ledger
    publisher: IncidentPublisher
    checkpoint: Checkpoint
    recovery: EvictionRecovery
    metrics: MonitorMetrics

    async def handle(self, batch: Batch, deliver: Deliver) -> None:
        messages = decode(batch.records, self.settings)
        try:
            await retry_until_redis_answers(partial(self._take, batch, messages, deliver))
        except Rewind:
            log.warning("Redis has lost state; it is being rebuilt from Kafka.")
            self.publisher.store.subjects.cache.clear()  # or what it still holds would stay lost
            raise
        self.metrics.count(messages)

    async def _take(self, batch: Batch, messages: MonitorMessages, deliver: Deliver) -> None:
        """Update the ledger and the incidents, both idempotently, and then the checkpoint."""
        self.recovery.step()
        with self.checkpoint.advancing(batch.slices):
            migrate(self.publisher.store.redis, self.settings)
            aimed = records_of_flags(messages.flags, self.settings)
            settled = self.ledger.record(messages, aimed)
            await self.publisher.process(aimed, deliver, settled=settled)


def run_monitor(settings: Settings) -> None:
    redis = open_redis(settings)
    with redis_errors():
        migrate(redis, settings, remember=False)
    topics = monitored_topics(settings)
    create_topics(settings, [*topics, settings.topic("incidents"), settings.topic("forgotten")])
    ledger, checkpoint = Ledger(redis, settings), Checkpoint(redis, settings)
    metrics = MonitorMetrics(settings, ledger, checkpoint)
    publisher = IncidentPublisher(
        IncidentStore.of_flags(redis, settings), settings, metrics.registry
    )
    recovery = EvictionRecovery(redis, settings, metrics.registry)
    monitor = Monitor(settings, ledger, publisher, checkpoint, recovery, metrics)
    gc.freeze()  # or each full collection walks all that was imported
    with (
        sending_webhooks(settings, metrics.registry),
        RegistryKeeper(settings).running(metrics.registry),
        metrics.refreshing(),
    ):
        serve(settings, "monitor", topics, monitor.handle, metrics.registry)
