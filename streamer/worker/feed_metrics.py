"""What a worker tells Prometheus about reading its feeds."""

import collections
import logging
from operator import attrgetter

from prometheus_client import CollectorRegistry, Counter

from upstander.schemas.post import PARTS
from upstander.scoring.feeds.parts import dropped_parts
from upstander.streamer.decoding import Decoded

log = logging.getLogger(__name__)

_PASSED_OVER_BEFORE_WARNING = 100
_topic = attrgetter("topic")


class FeedMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"upstander_{name}", meaning, labels, registry=registry)

        self._posts = counter("topic_posts", "Messages of this topic that held a post.", "topic")
        self._passed_over = counter("passed_over", "Events that the feed passed over.", "topic")
        self._dropped = counter("dropped_parts", "Posts judged without some of this part.", "part")
        self.schema_registry_retries = counter(
            "schema_registry_retries", "Requests to the Schema Registry that failed."
        )
        for part in PARTS:
            self._dropped.labels(part)
        self._passed_so_far: collections.Counter[str] = collections.Counter()
        self._settled: set[str] = set()  # topics that gave a post, or a warning

    def count(self, decoded: Decoded) -> None:
        posts = collections.Counter(map(_topic, decoded.records))
        passed_over = collections.Counter(map(_topic, decoded.passed_over))
        for topic in posts.keys() | passed_over.keys():
            self._posts.labels(topic).inc(posts[topic])
            self._passed_over.labels(topic).inc(passed_over[topic])
        for part, count in dropped_parts(decoded.posts).items():
            self._dropped.labels(part).inc(count)

        self._settled |= posts.keys()
        self._passed_so_far += passed_over
        for topic, count in self._passed_so_far.items():
            if count >= _PASSED_OVER_BEFORE_WARNING and topic not in self._settled:
                self._settled.add(topic)
                log.warning(
                    "All %d events from %s were passed over, so nothing is being judged; "
                    "check the feed with `upstander doctor`.",
                    count,
                    topic,
                )
