"""From a batch's flags, verdicts or posts to incident messages."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from prometheus_client import CollectorRegistry, Counter

from upstander.measuring.incidents.sightings import Sighting, Subject, person, subject_of
from upstander.measuring.joining import Ruling
from upstander.schemas.decision import Flag
from upstander.schemas.incident import Incident
from upstander.schemas.settings import Settings
from upstander.schemas.verdict import Verdict
from upstander.streamer.batches import Deliver, Output
from upstander.streamer.incidents.archive import Archive
from upstander.streamer.incidents.forgetting import recall_erasures

log = logging.getLogger(__name__)


class IncidentDesk:
    def __init__(self, archive: Archive, settings: Settings, metrics: CollectorRegistry) -> None:
        self._archive, self._settings = archive, settings
        self._opened = Counter(
            "upstander_incidents", "Incidents that opened.", ["kind"], registry=metrics
        )
        for rule in archive.rules:
            self._opened.labels(rule.kind)

    async def take(
        self,
        arrivals: Iterable[tuple[Subject, Sighting]],
        verdicts: Sequence[tuple[Verdict, Ruling]],
        deliver: Deliver,
    ) -> None:
        """It is idempotent: a changed incident waits in Redis until Kafka has confirmed it."""
        self._archive.rule(verdicts)
        if arrived := list(arrivals):
            recall_erasures(self._archive.redis, self._settings)
            self._archive.add(arrived)
        if outgoing := self._archive.outgoing():
            topic = self._settings.topic("incidents")
            incidents = list(map(Incident.model_validate_json, outgoing.values()))
            ids = (incident.id.encode() for incident in incidents)
            for refused in await deliver(list(map(partial(Output, topic), ids, outgoing.values()))):
                log.error("%s refused an incident of %d bytes.", topic, len(refused.value))
            self._archive.confirm(outgoing)
            for incident in incidents:
                self._opened.labels(incident.kind).inc(incident.opened_at == incident.updated_at)


def sightings_of(flags: Sequence[Flag], settings: Settings) -> Iterator[tuple[Subject, Sighting]]:
    for flag in flags:
        if not (flag.target or flag.thread):
            continue
        author, target = person(flag.author, settings), person(flag.target, settings)
        if subject := subject_of(author, target, flag.thread):
            at, seen_at = flag.created_at.timestamp(), flag.decided_at.timestamp()
            sighting = Sighting(at, flag.post_id, flag.id, author, seen_at)
            yield subject, sighting.scored(flag.scores, flag.thresholds)
