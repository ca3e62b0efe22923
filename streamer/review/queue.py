"""What still waits for a verdict. It reads Kafka alone, so it works while the monitor is down."""

import heapq
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from kafka import KafkaConsumer, KafkaProducer

from upstander.measuring.joining import milliseconds
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer import cluster
from upstander.streamer.monitor.ledger import horizon
from upstander.streamer.monitor.messages import monitored_topics
from upstander.streamer.review.reader import MessageReader
from upstander.streamer.topics import create_topics

ReviewItem: TypeAlias = Flag | Audit
_MAX_HELD = 2_000


class ReviewQueue:
    def __init__(
        self, settings: Settings, consumer: KafkaConsumer, producer: KafkaProducer
    ) -> None:
        self._settings, self._consumer, self._producer = settings, consumer, producer
        self._since = time.time() - horizon(settings)
        self._verdicts = self._reader("verdicts")
        self._done: set[str] = set()
        self._posts_judged_at: dict[str, int] = {}

    def in_order(
        self, incidents: Sequence[Incident] = (), *, audits: bool = True, flags: bool = True
    ) -> Iterator[tuple[ReviewItem, Incident | None]]:
        """What waits for review, each item with the incident to show beside it.

        1. Audits, in random order so that those reviewed are a fair sample, and with no incident,
           which would bias the verdict.
        2. The flags in these incidents, in the incidents' order.
        3. The other flags, highest score first.
        """
        if audits:
            yield from (
                (audit, None) for audit in self._waiting("audits", lambda _: random.random())
            )
        if flags:
            incident_of: dict[str, Incident] = {}
            for incident in incidents:
                for post_id in incident.post_ids:
                    incident_of.setdefault(post_id, incident)
            # Ranks start above the highest score.
            ranks = {post_id: rank for rank, post_id in enumerate(reversed(incident_of), start=2)}
            for flag in self._waiting("flags", lambda one: ranks.get(one.post_id, one.score)):
                yield flag, incident_of.get(flag.post_id)

    def send_verdict(self, item: ReviewItem, classes: list[str]) -> None:
        """Return once the broker has the verdict."""
        verdict = Verdict(id=item.id, post_id=item.post_id, classes=classes)
        topic, value = self._settings.topic("verdicts"), verdict.model_dump_json().encode()
        self._producer.send(topic, key=item.post_id.encode(), value=value).get(timeout=60)

    def _waiting(self, name: str, priority: Callable[[ReviewItem], float]) -> Iterator[ReviewItem]:
        """Hold a bounded number at a time, and skip any that a colleague has just reviewed."""
        while True:
            self._read_verdicts()
            batches = self._reader(name).read()
            items: Iterator[ReviewItem] = (
                one for messages in batches for one in messages.flags or messages.audits
            )
            held = heapq.nlargest(_MAX_HELD, filter(self._is_waiting, items), priority)
            for item in held:
                self._read_verdicts()
                if self._is_waiting(item):
                    self._done.add(item.id)
                    yield item
            if len(held) < _MAX_HELD:
                return

    def _is_waiting(self, item: ReviewItem) -> bool:
        judged_at = self._posts_judged_at.get(item.post_id, -1)
        return item.id not in self._done and judged_at < milliseconds(item)

    def _read_verdicts(self) -> None:
        for messages in self._verdicts.read():
            for message, verdict in messages.verdicts:
                if message.id:
                    self._done.add(message.id)
                elif post := message.post_id:
                    self._posts_judged_at[post] = max(
                        verdict.time, self._posts_judged_at.get(post, 0)
                    )

    def _reader(self, name: str) -> MessageReader:
        return MessageReader(self._consumer, self._settings, [name], self._since)


@contextmanager
def review_queue(settings: Settings) -> Iterator[ReviewQueue]:
    create_topics(settings, monitored_topics(settings))
    with cluster.reader(settings) as consumer, cluster.producer(settings) as producer:
        yield ReviewQueue(settings, consumer, producer)
