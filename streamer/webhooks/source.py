"""Reading one webhook's events, and the erasures that forbid some, from Kafka; and its metrics."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from cachetools import FIFOCache
from kafka import KafkaConsumer
from prometheus_client import CollectorRegistry, Counter, Gauge

from upstander.schemas.errors import explain
from upstander.schemas.messages import Incident, erasures_in
from upstander.schemas.records import Partition, Record
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.webhooks.events import EventFilter
from upstander.streamer.webhooks.outbox import Entry

log = logging.getLogger(__name__)

_MAX_RECORDS = 50_000  # in one read
_REMEMBERED_IDS = 20_000
_LATE = timedelta(minutes=10)
_EVENT_OUTCOMES = ("delivered", "dropped", "forgotten", "invalid")
_REQUEST_OUTCOMES = ("accepted", "refused", "unavailable")


@dataclass(frozen=True)
class SenderMetrics:
    events: dict[str, Counter]  # by outcome
    requests: dict[str, Counter]
    gaps: Counter
    failing: Gauge
    waiting: Gauge


def sender_metrics(registry: CollectorRegistry, names: Iterable[str]) -> dict[str, SenderMetrics]:
    """Each webhook's series, all at 0. A webhook's label is its name, never its URL."""
    counter = partial(Counter, namespace="upstander_webhook", registry=registry)
    gauge = partial(Gauge, labelnames=["webhook"], namespace="upstander_webhook", registry=registry)
    events = counter("events", "Events that a sender has finished with.", ["webhook", "outcome"])
    requests = counter("requests", "Requests to a receiver.", ["webhook", "outcome"])
    gaps = counter("gaps", "Times that Kafka had deleted a sender's next event.", ["webhook"])
    failing = gauge("failing", "1 from a failed request or Kafka error until the next success.")
    waiting = gauge("waiting_events", "Events that were read from Kafka, and not yet delivered.")
    return {
        name: SenderMetrics(
            {outcome: events.labels(name, outcome) for outcome in _EVENT_OUTCOMES},
            {outcome: requests.labels(name, outcome) for outcome in _REQUEST_OUTCOMES},
            gaps.labels(name),
            failing.labels(name),
            waiting.labels(name),
        )
        for name in names
    }


def topics_of(settings: Settings, name: str) -> list[str]:
    return [settings.topic(topic) for topic in settings.all_webhooks[name].topics]


class EventSource:
    def __init__(
        self,
        consumer: KafkaConsumer,
        settings: Settings,
        name: str,
        positions: Mapping[Partition, int],
        metrics: SenderMetrics,
    ) -> None:
        self._consumer, self._name, self._metrics = consumer, name, metrics
        self._topics, self._forgotten = topics_of(settings, name), settings.topic("forgotten")
        self._filter = EventFilter(name, settings.all_webhooks[name])
        self._recent: FIFOCache[str, None] = FIFOCache(_REMEMBERED_IDS)
        self._first_openings: dict[str, int] = {}  # offsets, by event id
        self._searched: dict[Partition, int] = {}
        self._erasures_read: dict[Partition, int] = {}
        self.erasures: dict[str, float] = {}  # times, by the digest of a name
        self.positions = dict(positions)
        self.behind = False
        self._has_met_invalid = False  # only the first is logged

    def read_erasures(self) -> bool:
        """Bring `erasures` up to date, and say whether there were new ones."""
        held = cluster.extents(self._consumer, [self._forgotten])
        new = erasures_in(cluster.read(self._consumer, cluster.after(self._erasures_read, held)))
        self.erasures |= {name: erasure.at for name, erasure in new.items()}
        self._erasures_read = {partition: span.stop for partition, span in held.items()}
        return bool(new)

    def read_events(self, room: int) -> list[Entry]:
        """The next events, up to about this many bytes of them, without repeats."""
        held = cluster.extents(self._consumer, self._topics)
        self._keep_within(held)
        entries, self.behind = [], False
        records = cluster.read(self._consumer, cluster.after(self.positions, held))
        for count, record in enumerate(records):
            if room <= 0 or count == _MAX_RECORDS:
                self.behind = True
                break
            self.positions[Partition(record.topic, record.partition)] = record.offset + 1
            if entry := self._entry_of(record):
                entries.append(entry)
                room -= entry.size
        else:
            self.positions = {partition: span.stop for partition, span in held.items()}
        self._find_first_openings(entries, held)
        return list(filter(self._is_new, entries))

    def _keep_within(self, held: Mapping[Partition, range]) -> None:
        for partition, span in held.items():
            if not span.start <= self.positions.setdefault(partition, span.start) <= span.stop:
                log.error(
                    "Webhook %s may have missed events that Kafka deleted from %s, partition %d.",
                    self._name,
                    *partition,
                )
                self._metrics.gaps.inc()
                self.positions[partition] = span.start

    def _entry_of(self, record: Record) -> Entry | None:
        try:
            event = self._filter.event_of(record)
        except ValueError as error:
            if not self._has_met_invalid:
                where = f"{record.topic}, partition {record.partition}, offset {record.offset}"
                log.warning("Webhook %s skipped %s (%s).", self._name, where, explain(error))
            self._has_met_invalid = True
            self._metrics.events["invalid"].inc()
            return None
        if event is None:
            return None
        size = len(event.model_dump_json().encode())
        return Entry(event, Partition(record.topic, record.partition), record.offset, size)

    def _find_first_openings(
        self, entries: Iterable[Entry], held: Mapping[Partition, range]
    ) -> None:
        """Find where these incidents first opened, since a new database opens old ones again.

        Reading their topic is slow, so it is done only for one that opened well after its posts.
        """
        late = {
            entry.partition: range(held[entry.partition].start, entry.offset)
            for entry in entries
            if isinstance(incident := entry.event.data, Incident)
            and incident.opened_at - incident.last_at > _LATE
        }
        for record in cluster.read(self._consumer, cluster.after(self._searched, late)):
            with suppress(ValueError):
                if opening := self._filter.event_of(record):
                    self._first_openings.setdefault(opening.id, record.offset)
        self._searched |= {partition: span.stop for partition, span in late.items()}

    def _is_new(self, entry: Entry) -> bool:
        name = entry.event.id
        if name in self._recent or self._first_openings.get(name, entry.offset) < entry.offset:
            return False
        self._recent[name] = None
        return True
