"""From a batch's flags, verdicts or posts to incident messages."""

import logging
from collections.abc import Collection, Sequence

from prometheus_client import CollectorRegistry, Counter

from upstander.measuring.incidents.records import (
    PostRecord,
    Subject,
    decision_key,
    person,
    subjects_of,
    threat_and_confidence,
)
from upstander.schemas.abuse import is_abuse
from upstander.schemas.decision import Flag
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.streamer.batches import Deliver, OutgoingMessage
from upstander.streamer.incidents.forgetting import restore_erasures
from upstander.streamer.incidents.store import IncidentStore

log = logging.getLogger(__name__)


class IncidentPublisher:
    def __init__(
        self, store: IncidentStore, settings: Settings, metrics: CollectorRegistry
    ) -> None:
        self.store, self._settings = store, settings
        self._opened = Counter(
            "upstander_incidents", "Incidents that opened.", ["kind"], registry=metrics
        )
        for rule in store.rules:
            self._opened.labels(rule.kind)

    async def process(
        self,
        new_posts: Sequence[tuple[Subject, PostRecord]],
        deliver: Deliver,
        *,
        settled: Collection[str] = (),
        exempt: Sequence[tuple[Subject, PostRecord]] = (),
    ) -> None:
        """Update the store, and deliver the incidents that changed. `exempt` posts join none.

        `settled` is what the ledger returned when it took in the batch.
        This is idempotent: a changed incident waits in Redis until Kafka has confirmed it.
        """
        self.store.settle(list(settled))
        if new_posts or exempt:
            restore_erasures(self.store.redis, self._settings)
            self.store.exempt(exempt)
            self.store.add(new_posts)
        self.store.send_delayed()
        if outgoing := self.store.outgoing():
            topic = self._settings.topic("incidents")
            incidents = list(map(Incident.model_validate_json, outgoing.values()))
            messages = [
                OutgoingMessage(topic, incident.id.encode(), value)
                for incident, value in zip(incidents, outgoing.values(), strict=True)
            ]
            for refused in await deliver(messages):
                log.error("%s refused an incident of %d bytes.", topic, len(refused.value))
            self.store.confirm(outgoing)
            for incident in incidents:
                self._opened.labels(incident.kind).inc(incident.opened_at == incident.updated_at)


def records_of_flags(flags: Sequence[Flag], settings: Settings) -> list[tuple[Subject, PostRecord]]:
    found = []
    for flag in flags:
        if (subjects := subjects_of(flag, settings)) and any(map(is_abuse, flag.classes)):
            record = PostRecord(
                flag.created_at.timestamp(),
                flag.post_id,
                decision_key(flag.id),
                person(flag.author, settings),
                flag.decided_at.timestamp(),
                *threat_and_confidence(flag.classes, flag.scores, flag.thresholds),
                flag.source or "",
            )
            for subject in subjects:
                found.append((subject, record))
    return found
