"""What still waits for a verdict. It reads Kafka alone, so it works while the monitor is down."""

import heapq
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TypeAlias

from kafka import KafkaConsumer, KafkaProducer

from upstander.measuring.joining import milliseconds
from upstander.schemas.abuse import calls_for_help, is_abuse
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer import cluster
from upstander.streamer.monitor.ledger import horizon
from upstander.streamer.monitor.messages import monitored_topics
from upstander.streamer.review.reader import CLOCK_SLACK_SECONDS, MessageReader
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

        1. The flags of people who may need help, even those that arrive during the review.
        2. Audits, in random order so that those reviewed are a fair sample, and with no incident,
           which would bias the verdict.
        3. The flags in these incidents, in the incidents' order.
        4. The other flags, highest score first.
        """
        incident_of: dict[str, Incident] = {}
        for incident in incidents:
            for post_id in incident.post_ids:
                incident_of.setdefault(post_id, incident)
        # Ranks start above the highest score.
        ranks = {post_id: rank for rank, post_id in enumerate(reversed(incident_of), start=2)}
        items = chain(
            self._waiting("audits", lambda _: random.random()) if audits else (),
            self._waiting("flags", lambda one: ranks.get(one.post_id, one.score)) if flags else (),
        )
        for item in self._after_calls_for_help(items) if flags else items:
            yield item, incident_of.get(item.post_id) if isinstance(item, Flag) else None

    def send_verdict(self, item: ReviewItem, classes: list[str]) -> None:
        """Return once the broker has the verdict."""
        verdict = Verdict(id=item.id, post_id=item.post_id, classes=classes)
        topic, value = self._settings.topic("verdicts"), verdict.model_dump_json().encode()
        self._producer.send(topic, key=item.post_id.encode(), value=value).get(timeout=60)

    def _after_calls_for_help(self, others: Iterator[ReviewItem]) -> Iterator[ReviewItem]:
        arrivals = self._reader("flags", since=time.time() - CLOCK_SLACK_SECONDS)
        yield from self._waiting("flags", _need_of_help, only=_calls_for_help)
        while True:
            if new := list(filter(_calls_for_help, _items(arrivals))):
                yield from self._unless_reviewed(sorted(new, key=_need_of_help, reverse=True))
            elif item := next(others, None):
                yield item
            else:
                return

    def _waiting(
        self,
        name: str,
        priority: Callable[[ReviewItem], float],
        only: Callable[[ReviewItem], bool] = lambda _: True,
    ) -> Iterator[ReviewItem]:
        """Hold a bounded number at a time."""
        while True:
            self._read_verdicts()
            items = filter(only, _items(self._reader(name)))
            held = heapq.nlargest(_MAX_HELD, filter(self._is_waiting, items), priority)
            yield from self._unless_reviewed(held)
            if len(held) < _MAX_HELD:
                return

    def _unless_reviewed(self, items: Sequence[ReviewItem]) -> Iterator[ReviewItem]:
        """Skip any that a colleague has just reviewed."""
        for item in items:
            self._read_verdicts()
            if self._is_waiting(item):
                self._done.add(item.id)
                yield item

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

    def _reader(self, name: str, since: float | None = None) -> MessageReader:
        return MessageReader(self._consumer, self._settings, [name], since or self._since)


def _items(reader: MessageReader) -> Iterator[ReviewItem]:
    return (one for messages in reader.read() for one in messages.flags or messages.audits)


def _calls_for_help(item: ReviewItem) -> bool:
    return calls_for_help(item.classes)


def _need_of_help(item: ReviewItem) -> float:
    return max(item.scores.get(name, 0) for name in item.classes if not is_abuse(name))


@contextmanager
def review_queue(settings: Settings) -> Iterator[ReviewQueue]:
    create_topics(settings, monitored_topics(settings))
    with cluster.reader(settings) as consumer, cluster.producer(settings) as producer:
        yield ReviewQueue(settings, consumer, producer)
