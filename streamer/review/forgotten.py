"""Forgetting a person: `forget` records it in Kafka, and `review` and `export` hide their posts."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from kafka import KafkaConsumer

from upstander.measuring.incidents.records import Addressed, digest
from upstander.schemas.decision import Audit, Flag
from upstander.schemas.settings import Settings
from upstander.scoring.registry.redis_client import open_redis, redis_errors
from upstander.streamer import cluster
from upstander.streamer.cases.topic_reading import MessageReader, TopicReader, read_posts
from upstander.streamer.incidents.forgetting import Erasure, erase, erasures_in, names_any
from upstander.streamer.topics import create_topics


class ForgottenPosts:
    """Answers `decision in forgotten`, as of the last `refresh`. It needs no Redis."""

    def __init__(self, consumer: KafkaConsumer, settings: Settings) -> None:
        # This fails where we may not see the topic, which would otherwise look empty.
        create_topics(settings, [settings.topic("forgotten")])
        self._consumer, self._settings = consumer, settings
        self._reader = TopicReader(consumer, [settings.topic("forgotten")])
        self.erasures: dict[str, Erasure] = {}  # by the digest of a name
        self._times: dict[str, float] = {}
        self._audits: set[str] = set()

    def refresh(self) -> None:
        new = erasures_in(record for records in self._reader.read() for record in records)
        self.erasures |= new
        self._times |= {name: one.at for name, one in new.items()}
        self._audits.update(*(one.audits or () for one in new.values()))
        if released := {name: one.at for name, one in new.items() if one.audits is None}:
            self._audits |= _nameless_audits(self._consumer, self._settings, released)

    def __contains__(self, decision: Flag | Audit) -> bool:
        return decision.id in self._audits or _is_erased(decision, self._times)


@dataclass(frozen=True)
class Erased:
    """What one `forget` found, apart from all that an earlier one had."""

    decisions: int
    incident_records: int
    forgotten_before: bool
    similar_names: list[str]


def forget(settings: Settings, user: str) -> Erased:
    """Erase this person's posts and the posts addressed to them, up to now."""
    redis, name, now = open_redis(settings), digest(user), time.time()
    with redis_errors():
        redis.ping()
    with cluster.reader(settings) as consumer:
        already = ForgottenPosts(consumer, settings)
        already.refresh()
        audits = _nameless_audits(consumer, settings, {name: now})
        found, similar = set(), set()
        for decision in MessageReader(consumer, settings, ["audits", "flags"]).decisions():
            if user in _people(decision) or decision.id in audits:
                if decision not in already:
                    found.add(decision.id)
            else:
                similar |= {one for one in _people(decision) if _loosely(one) == _loosely(user)}
    if earlier := already.erasures.get(name):  # compaction will drop it
        audits.update(earlier.audits or ())
    erasure = Erasure(digest=name, at=now, audits=sorted(audits))
    with cluster.producer(settings) as producer:
        topic = settings.topic("forgotten")
        producer.send(topic, erasure.model_dump_json().encode(), name.encode()).get()
    with redis_errors():
        records = erase(redis, settings, {name: now})
    return Erased(len(found), records, earlier is not None, sorted(similar))


def _nameless_audits(
    consumer: KafkaConsumer, settings: Settings, times: Mapping[str, float]
) -> set[str]:
    """Release 0.1.0's audits name nobody. These are the ones that a flag or a post ties to them."""
    nameless = defaultdict(list)
    for audit in MessageReader(consumer, settings, ["audits"]).decisions():
        if audit.source is None and not _people(audit):
            nameless[audit.post_id].append(audit)

    def their_posts() -> Iterator[tuple[str, str | None]]:
        for flag in MessageReader(consumer, settings, ["flags"]).decisions():
            if flag.post_id in nameless and _is_erased(flag, times):
                yield flag.post_id, None  # any text: the audit may be of an edit
        for record, post_id, post in read_posts(consumer, settings, settings.post_topics):
            if post_id in nameless and names_any(_people(post), record.timestamp / 1000, times):
                yield post_id, post.text

    return {
        audit.id
        for post_id, text in (their_posts() if nameless else ())
        for audit in nameless[post_id]
        if text is None or audit.text in (None, text)
    }


def _is_erased(decision: Flag | Audit, times: Mapping[str, float]) -> bool:
    written = min(decision.decided_at, decision.created_at or decision.decided_at)
    return names_any(_people(decision), written.timestamp(), times)


def _people(post: Addressed) -> list[str]:
    return [name for name in (post.author, post.target, *post.other_targets) if name]


def _loosely(name: str) -> str:
    return name.strip().removeprefix("@").casefold()
