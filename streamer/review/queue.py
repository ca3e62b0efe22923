"""What still waits for a verdict. It reads Kafka alone, so it works while the monitor is down."""

import heapq
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TypeAlias

from kafka import KafkaConsumer, KafkaProducer

from upstander.measuring.incidents.index import IncidentIndex
from upstander.schemas.abuse import calls_for_help, is_abuse
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.incident import Incident
from upstander.schemas.policy import BLOCKED_TERM
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer import cluster
from upstander.streamer.cases.topic_reading import CLOCK_SLACK_SECONDS, MessageReader
from upstander.streamer.monitor.keys import horizon
from upstander.streamer.monitor.messages import monitored_topics
from upstander.streamer.review.forgotten import ForgottenPosts
from upstander.streamer.review.settled import SettledDecisions
from upstander.streamer.topics import create_topics

ReviewItem: TypeAlias = Flag | Audit
_MAX_HELD = 2_000


class ReviewQueue:
    def __init__(
        self, settings: Settings, consumer: KafkaConsumer, producer: KafkaProducer
    ) -> None:
        self._settings, self._consumer, self._producer = settings, consumer, producer
        self._since = time.time() - horizon(settings)
        self._settled = SettledDecisions(consumer, settings, self._since)
        self._forgotten = ForgottenPosts(consumer, settings)
        self._shown: set[str] = set()

    def in_order(
        self, incidents: Sequence[Incident] = (), *, audits: bool = True, flags: bool = True
    ) -> Iterator[tuple[ReviewItem, Incident | None]]:
        """What waits for review, each item with the incident to show beside it.

        1. The flags of people who may need help, even those that arrive during the review.
        2. Audits, in random order so that those reviewed are a fair sample, and with no incident,
           which would bias the verdict.
        3. The flags in these incidents, in the incidents' order.
        4. The other flags: those with a blocked term, and then the highest score first.
        """
        holders = IncidentIndex(incidents, self._settings)

        def urgency(flag: ReviewItem) -> tuple[int, bool, float]:
            return -holders.place_of(flag), BLOCKED_TERM in flag.classes, flag.score

        items = chain(
            self._waiting("audits", lambda _: (random.random(),)) if audits else (),
            self._waiting("flags", urgency) if flags else (),
        )
        for item in self._after_calls_for_help(items) if flags else items:
            yield item, holders.incident_of(item) if isinstance(item, Flag) else None

    def send_verdict(self, item: ReviewItem, classes: list[str]) -> None:
        """Return once the broker has the verdict."""
        verdict = Verdict(id=item.id, post_id=item.post_id, source=item.source, classes=classes)
        topic, value = self._settings.topic("verdicts"), verdict.model_dump_json().encode()
        self._producer.send(topic, key=item.post_id.encode(), value=value).get(timeout=60)

    def _after_calls_for_help(self, others: Iterator[ReviewItem]) -> Iterator[ReviewItem]:
        arrivals = self._reader("flags", since=time.time() - CLOCK_SLACK_SECONDS)
        yield from self._waiting("flags", _need_of_help, only=_calls_for_help)
        while True:
            if new := list(filter(_calls_for_help, arrivals.decisions())):
                yield from self._unless_reviewed(sorted(new, key=_need_of_help, reverse=True))
            elif item := next(others, None):
                yield item
            else:
                return

    def _waiting(
        self,
        name: str,
        priority: Callable[[ReviewItem], tuple[float, ...]],
        only: Callable[[ReviewItem], bool] = lambda _: True,
    ) -> Iterator[ReviewItem]:
        """Hold a bounded number at a time."""
        while True:
            self._refresh()
            items = filter(only, self._reader(name).decisions())
            held = heapq.nlargest(_MAX_HELD, filter(self._is_waiting, items), priority)
            yield from self._unless_reviewed(held)
            if len(held) < _MAX_HELD:
                return

    def _unless_reviewed(self, items: Sequence[ReviewItem]) -> Iterator[ReviewItem]:
        """Skip any that a colleague has just reviewed, or whose author has just been forgotten."""
        for item in items:
            self._refresh()
            if self._is_waiting(item):
                self._shown.add(item.id)
                yield item

    def _is_waiting(self, item: ReviewItem) -> bool:
        return not (item.id in self._shown or item in self._settled or item in self._forgotten)

    def _refresh(self) -> None:
        self._settled.refresh()
        self._forgotten.refresh()

    def _reader(self, name: str, since: float | None = None) -> MessageReader:
        return MessageReader(self._consumer, self._settings, [name], since or self._since)


def _calls_for_help(item: ReviewItem) -> bool:
    return calls_for_help(item.classes)


def _need_of_help(item: ReviewItem) -> tuple[float]:
    return (max(item.scores.get(name, 0) for name in item.classes if not is_abuse(name)),)


@contextmanager
def review_queue(settings: Settings) -> Iterator[ReviewQueue]:
    create_topics(settings, monitored_topics(settings))
    with cluster.reader(settings) as consumer, cluster.producer(settings) as producer:
        yield ReviewQueue(settings, consumer, producer)
