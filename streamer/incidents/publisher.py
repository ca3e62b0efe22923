"""From a batch's flags, verdicts or posts to incident messages."""

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence

from prometheus_client import CollectorRegistry, Counter

from upstander.measuring.incidents.records import PostRecord, Subject, person, subjects_of
from upstander.measuring.joining import VerdictRecord
from upstander.schemas.abuse import abuse_among
from upstander.schemas.decision import Flag
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer.batches import Deliver, OutgoingMessage
from upstander.streamer.incidents.forgetting import restore_erasures
from upstander.streamer.incidents.store import IncidentStore

log = logging.getLogger(__name__)


class IncidentPublisher:
    def __init__(
        self, store: IncidentStore, settings: Settings, metrics: CollectorRegistry
    ) -> None:
        self._store, self._settings = store, settings
        self._opened = Counter(
            "upstander_incidents", "Incidents that opened.", ["kind"], registry=metrics
        )
        for rule in store.rules:
            self._opened.labels(rule.kind)

    async def process(
        self,
        new_posts: Iterable[tuple[Subject, PostRecord]],
        deliver: Deliver,
        *,
        verdicts: Sequence[tuple[Verdict, VerdictRecord]] = (),
        named_posts: Collection[str] = (),
        exempt: Sequence[tuple[Subject, PostRecord]] = (),
    ) -> None:
        """Update the store, and deliver the incidents that changed. `exempt` posts join none.

        A verdict that names a post is read from that post's history, so the ledger must have
        taken it first; `named_posts` are the ids of such posts whose history may have changed.
        This is idempotent: a changed incident waits in Redis until Kafka has confirmed it.
        """
        self._store.apply_verdicts([(one.id, verdict) for one, verdict in verdicts if one.id])
        self._store.settle(list(named_posts))
        if (posts := list(new_posts)) or exempt:
            restore_erasures(self._store.redis, self._settings)
            self._store.exempt(exempt)
            self._store.add(posts)
        if outgoing := self._store.outgoing():
            topic = self._settings.topic("incidents")
            incidents = list(map(Incident.model_validate_json, outgoing.values()))
            messages = [
                OutgoingMessage(topic, incident.id.encode(), value)
                for incident, value in zip(incidents, outgoing.values(), strict=True)
            ]
            for refused in await deliver(messages):
                log.error("%s refused an incident of %d bytes.", topic, len(refused.value))
            self._store.confirm(outgoing)
            for incident in incidents:
                self._opened.labels(incident.kind).inc(incident.opened_at == incident.updated_at)


def records_of_flags(
    flags: Sequence[Flag], settings: Settings
) -> Iterator[tuple[Subject, PostRecord]]:
    for flag in flags:
        if (subjects := subjects_of(flag, settings)) and abuse_among(flag.classes):
            at, seen_at = flag.created_at.timestamp(), flag.decided_at.timestamp()
            author, source = person(flag.author, settings), flag.source or ""
            record = PostRecord(at, flag.post_id, flag.id, author, seen_at, source=source)
            record = record.flagged_as(flag.classes, flag.scores, flag.thresholds)
            yield from ((subject, record) for subject in subjects)
