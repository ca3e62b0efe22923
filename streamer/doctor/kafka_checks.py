"""The checks of the broker and its topics. What we have no permission to see is only noted."""

from collections.abc import Iterator, Sequence

from kafka import TopicPartition
from kafka.admin import ConfigResource

from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.doctor.results import CheckResult, Finding, attempt
from upstander.streamer.feed_check import check_feed
from upstander.streamer.topics import (
    REPLICAS,
    forbidden_topics,
    lasting_topics,
    missing_topics,
    no_such_post_topic,
    our_topics,
    safe_replicas,
)
from upstander.streamer.webhooks.group import has_sender

_LATEST = 200  # messages from each partition; in some feeds few of them are posts


def kafka_checks(settings: Settings) -> Iterator[CheckResult]:
    yield (broker := attempt("broker", _broker, settings))
    if broker.status != "ok":
        return
    yield attempt("topics", _topics, settings)
    unlisted = missing_topics(settings, [*settings.post_topics, *our_topics(settings)])
    if ours := [topic for topic in our_topics(settings) if topic not in unlisted]:
        yield attempt("copies", _durability, settings, ours)
    for topic in settings.post_topics:
        if topic not in unlisted:
            yield attempt("feed", _feed, settings, topic)
            yield attempt("lag", _lag, settings, topic)
    for name in settings.all_webhooks:
        yield attempt("webhook", _webhook, settings, name)


def _broker(settings: Settings) -> Finding:
    with cluster.admin(settings) as admin:
        count = len(admin.describe_cluster()["brokers"])
    security = "TLS" if settings.uses_kafka_tls else "plain text"
    sasl = f", as {settings.kafka_username} by {settings.kafka_sasl}" * bool(settings.kafka_sasl)
    return "ok", f"Reached a cluster of {count} over {security}{sasl}."


def _topics(settings: Settings) -> Finding:
    unlisted = missing_topics(settings, [*settings.post_topics, *our_topics(settings)])
    forbidden = forbidden_topics(settings, unlisted)
    if missing := [topic for topic in unlisted if topic not in forbidden]:
        if missing[0] in settings.post_topics:
            raise no_such_post_topic(missing[0])
        return "fail", f"Kafka lacks {', '.join(missing)}; run `upstander topics create`."
    if forbidden:
        return "note", (
            f"These credentials have no permission on {', '.join(forbidden)}, so that is not "
            "checked; run this again with those of the process that needs it."
        )
    return "ok", "The post topics and all of ours exist."


def _durability(settings: Settings, topics: Sequence[str]) -> Finding:
    with cluster.admin(settings) as admin:
        wanted, described = safe_replicas(admin), admin.describe_topics(topics)
        resources = [ConfigResource("topic", topic) for topic in topics]
        configs = admin.describe_configs(resources, config_filter="all")["topic"]
    replicas = {
        topic["name"]: min(len(partition["replica_nodes"]) for partition in topic["partitions"])
        for topic in described
    }

    def config(topic: str, name: str) -> str | None:
        """None without the permission to describe configs."""
        return configs.get(topic, {}).get(name, {}).get("value")  # type: ignore[no-any-return]

    for topic in lasting_topics(settings):
        if config(topic, "cleanup.policy") not in (None, "compact"):
            return "fail", f"Kafka will delete what {topic} must keep; set cleanup.policy=compact."
    if few := [topic for topic in topics if replicas[topic] < wanted]:
        return "note", f"A lost broker may lose some of {', '.join(few)}; give {wanted} replicas."
    lax = [topic for topic in topics if config(topic, "min.insync.replicas") == "1"]
    if lax and wanted == REPLICAS:
        return "note", f"One broker can confirm {', '.join(lax)}; set min.insync.replicas=2."
    return "ok", f"Replicas of each of our topics: at least {min(replicas.values())}."


def _feed(settings: Settings, topic: str) -> Finding:
    with cluster.reader(settings) as consumer:
        held = cluster.extents(consumer, [topic])
        latest = cluster.read(consumer, {one: span[-_LATEST:] for one, span in held.items()})
        return check_feed(topic, latest, settings)


def _lag(settings: Settings, topic: str) -> Finding:
    with cluster.reader(settings, isolation_level="read_uncommitted") as consumer:
        held = cluster.extents(consumer, [topic])
    # Asked second, so that a message which comes meanwhile is not taken for lost or blocked.
    with cluster.reader(settings, f"{settings.prefix}.worker") as consumer:
        readable = cluster.extents(consumer, [topic])
        committed = {one: consumer.committed(TopicPartition(*one)) for one in held}
    starts = {one: held[one].start if at is None else at for one, at in committed.items()}
    if lost := sum(len(range(at, held[one].start)) for one, at in starts.items()):
        return "fail", (
            f"Kafka deleted {lost:,} messages of {topic} before a worker read them; "
            "start or add workers, and keep the topic's messages for longer."
        )
    waiting = sum(len(range(at, held[one].stop)) for one, at in starts.items())
    summary = f"Messages that wait for a worker in {topic}: {waiting:,}."
    if blocked := sum(len(range(readable[one].stop, held[one].stop)) for one in held):
        return "note", f"{summary} {blocked:,} can't be read until a producer ends its transaction."
    return "ok", summary


def _webhook(settings: Settings, name: str) -> Finding:
    if has_sender(settings, name):
        return "ok", f"A monitor sends {name}."
    return "note", f"Nothing sends {name} yet; run `upstander monitor` with these settings."
