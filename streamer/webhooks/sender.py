"""One webhook's path from Kafka, through its outbox, to its receiver."""

import logging
import time
from dataclasses import dataclass
from functools import partial

from upstander.schemas.records import Partition
from upstander.streamer.webhooks.events import names_forgotten
from upstander.streamer.webhooks.metrics import SenderMetrics
from upstander.streamer.webhooks.outbox import Entry, Outbox
from upstander.streamer.webhooks.receiver import Answer, Receiver
from upstander.streamer.webhooks.source import EventSource

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sender:
    name: str
    source: EventSource
    outbox: Outbox
    receiver: Receiver
    metrics: SenderMetrics

    def step(self) -> bool:
        """Read what is new, and send at most one message. Say whether to go on without a pause."""
        self._read()
        if message := self.outbox.next_message(time.monotonic()):
            self._send(message)
        self.metrics.failing.set(self.outbox.failures > 0)
        self.metrics.waiting.set(sum(1 for _ in self.outbox))
        return bool(message) or (self.source.behind and self.outbox.room() > 0)

    def finished_offsets(self) -> dict[Partition, int]:
        """Each partition's offset up to which nothing is left to deliver."""
        offsets = dict(self.source.positions)
        for entry in self.outbox:
            offsets[entry.partition] = min(entry.offset, offsets.get(entry.partition, entry.offset))
        return offsets

    def _read(self) -> None:
        room = self.outbox.room()
        entries = self.source.read_events(room) if room > 0 else []
        self.outbox.add(entries)
        if (self.source.read_erasures() or entries) and self.source.erasures:
            forgotten = partial(names_forgotten, erasures=self.source.erasures)
            self.metrics.events["forgotten"].inc(self.outbox.discard(forgotten))

    def _send(self, message: list[Entry]) -> None:
        answer = self.receiver.send([entry.event for entry in message])
        self._report(answer, len(message))
        if dropped := self.outbox.settle(message, answer, time.monotonic()):
            self.metrics.events["dropped"].inc()
            log.error(
                "Webhook %s dropped the event at %s, partition %d, offset %d: "
                "its receiver accepts others, and refuses that one.",
                self.name,
                *dropped.partition,
                dropped.offset,
            )

    def _report(self, answer: Answer, events: int) -> None:
        if answer.accepted:
            self.metrics.requests["accepted"].inc()
            self.metrics.events["delivered"].inc(events)
            if self.outbox.failures:
                log.info("Webhook %s delivers again.", self.name)
        elif answer.unavailable:
            self.metrics.requests["unavailable"].inc()
            log.warning("Webhook %s got %s. It will try again.", self.name, answer)
        else:
            self.metrics.requests["refused"].inc()
            log.error("Webhook %s was refused with %s.", self.name, answer)
