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

    def audits(self) -> Iterator[ReviewItem]:
        """In random order, so that those that get reviewed are a fair sample of them all."""
        return self._waiting("audits", lambda _: random.random())

    def flags(self, urgent: Sequence[str] = ()) -> Iterator[ReviewItem]:
        """Those of the `urgent` posts first, in that order; then the highest score first."""
        ranks = {post_id: rank for rank, post_id in enumerate(reversed(urgent), start=2)}
        return self._waiting("flags", lambda flag: ranks.get(flag.post_id, flag.score))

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
