"""Reading a replay's flags, audits, incidents and dead letters as they arrive."""

from collections.abc import Callable, Sequence
from functools import partial

from kafka import KafkaConsumer, TopicPartition

from upstander.cases.detectors import has_unsent_incidents
from upstander.cases.store import open_database
from upstander.schemas.decision import Flag, read_audit, read_flag
from upstander.schemas.incident import Incident
from upstander.streamer import cluster
from upstander.streamer.monitor.app import monitored_topics
from upstander.streamer.monitor.flooding import flooding_topics
from upstander.streamer.replay.sandbox import Sandbox
from upstander.streamer.replay.simulated_moderator import SimulatedModerator

_WATCHED = ("flags", "audits", "incidents", "dead-letters")


class OutputReader:
    def __init__(
        self,
        running: Sandbox,
        consumer: KafkaConsumer,
        moderator: SimulatedModerator,
        on_flag: Callable[[Flag], None],
    ) -> None:
        self.running, self.moderator = running, moderator
        self.incidents: dict[str, Incident] = {}
        self.dead_letters = 0
        self._consumer, self._on_flag, self._decisions = consumer, on_flag, 0
        self._topics = {running.settings.topic(name): name for name in _WATCHED}
        partitions = cluster.extents(consumer, list(self._topics))
        consumer.assign([TopicPartition(*one) for one in partitions])

    def until(self, condition: Callable[[], bool]) -> None:
        def read_and_check() -> bool:
            while found := self._consumer.poll(timeout_ms=10):
                for partition, records in found.items():
                    for record in records:
                        self._take(self._topics[partition.topic], record.value)
            return condition()

        self.running.wait_until(read_and_check)

    def lag(self, sent: int) -> float:
        """How many messages wait for the worker or for the monitor, whichever is more."""
        worker, monitor = self.running.children["worker"], self.running.children["monitor"]
        unscored = sent - worker.metric("upstander_posts_total") - self.dead_letters
        return max(unscored, self._decisions - monitor.metric("upstander_monitor_messages_total"))

    def wait_for_all(self) -> None:
        """Wait for each stage in turn to commit all its input, and then read to the end."""
        settings = self.running.settings
        inputs = {"monitor": monitored_topics(settings), "flooding": flooding_topics(settings)}
        for role in self.running.children:
            topics = inputs.get(role, settings.post_topics)
            with cluster.reader(settings, f"{settings.prefix}.{role}") as group:
                self.until(partial(_has_committed_all, group, topics))
        with open_database(settings) as database:
            self.until(lambda: not has_unsent_incidents(database))
        ends, position = (
            cluster.extents(self._consumer, list(self._topics)),
            self._consumer.position,
        )
        self.until(lambda: all(position(TopicPartition(*one)) >= ends[one].stop for one in ends))

    def _take(self, topic: str, message: bytes) -> None:
        if topic == "dead-letters":
            self.dead_letters += 1
        elif topic == "incidents":
            incident = Incident.model_validate_json(message)
            self.incidents[incident.id] = incident
        else:
            decision = read_flag(message) if topic == "flags" else read_audit(message)
            self._decisions += 1
            if self.moderator.observe(decision) and isinstance(decision, Flag):
                self._on_flag(decision)


def _has_committed_all(group: KafkaConsumer, topics: Sequence[str]) -> bool:
    return not any(cluster.unread(group, topics).values())
