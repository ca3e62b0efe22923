"""Running each webhook on a thread of its own, so that none can hold up another or the monitor."""

import logging
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from prometheus_client import CollectorRegistry

from upstander.schemas.errors import UpstanderError
from upstander.schemas.records import Partition
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.topics import create_topics
from upstander.streamer.webhooks.group import committed, membership
from upstander.streamer.webhooks.metrics import SenderMetrics, sender_metrics
from upstander.streamer.webhooks.outbox import Outbox
from upstander.streamer.webhooks.receiver import Receiver
from upstander.streamer.webhooks.sender import Sender
from upstander.streamer.webhooks.source import EventSource, topics_of

log = logging.getLogger(__name__)

_PAUSE_SECONDS = 0.5
_RESTART_SECONDS = 10
_STOP_SECONDS = 3


@contextmanager
def sending_webhooks(settings: Settings, registry: CollectorRegistry) -> Iterator[None]:
    """Send every configured webhook until the block ends. A new one starts with what comes now."""
    stop = threading.Event()
    threads = []
    for name, metrics in sender_metrics(registry, settings.all_webhooks).items():
        _announce(settings, name)
        arguments = settings, name, _ends(settings, name), metrics, stop
        threads.append(threading.Thread(target=_keep_sending, args=arguments, daemon=True))
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        deadline = time.monotonic() + _STOP_SECONDS
        for thread in threads:
            thread.join(deadline - time.monotonic())


def _announce(settings: Settings, name: str) -> None:
    webhook = settings.all_webhooks[name]
    log.info("Webhook %s is sent %s.", name, webhook.summary)
    if webhook.body_format == "json" and not webhook.secret:
        log.warning("Webhook %s has no secret, so its messages are not signed.", name)


def _ends(settings: Settings, name: str) -> dict[Partition, int]:
    topics = topics_of(settings, name)
    create_topics(settings, [*topics, settings.topic("forgotten")])
    with cluster.reader(settings) as consumer:
        return {at: span.stop for at, span in cluster.extents(consumer, topics).items()}


def _keep_sending(
    settings: Settings,
    name: str,
    ends: Mapping[Partition, int],
    metrics: SenderMetrics,
    stop: threading.Event,
) -> None:
    """After any error, start again from the committed offsets."""
    while not stop.is_set():
        try:
            _send(settings, name, ends, metrics, stop)
        except Exception as error:
            # Another error's message could quote the URL or a post.
            cause = error if isinstance(error, UpstanderError) else f"{type(error).__name__}."
            log.error("Webhook %s stopped, and will start again: %s", name, cause)
            metrics.failing.set(1)
            stop.wait(_RESTART_SECONDS)


def _send(
    settings: Settings,
    name: str,
    ends: Mapping[Partition, int],
    metrics: SenderMetrics,
    stop: threading.Event,
) -> None:
    """Send whenever the group chooses this monitor."""
    webhook = settings.all_webhooks[name]
    with (
        membership(settings, name) as member,
        cluster.reader(settings) as consumer,
        closing(Receiver(webhook)) as receiver,
    ):
        sender, busy = None, False
        while not stop.is_set():
            if not member.is_sender(0 if busy else _PAUSE_SECONDS):
                sender, busy = None, False
                metrics.waiting.set(0)
                metrics.failing.set(0)
                continue
            if sender is None:
                partitions = cluster.extents(consumer, topics_of(settings, name))
                positions = {**ends, **committed(member.consumer, partitions)}
                member.commit(positions)
                source = EventSource(consumer, settings, name, positions, metrics)
                sender = Sender(name, source, Outbox(webhook.body_format), receiver, metrics)
            busy = sender.step()
            member.commit(sender.finished_offsets())
