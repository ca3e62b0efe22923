"""Making and checking topics."""

from collections.abc import Sequence

from kafka.errors import TopicAlreadyExistsError, for_code

from upstander.schemas.errors import UpstanderError
from upstander.schemas.settings import OUR_TOPICS, Settings
from upstander.streamer import cluster
from upstander.streamer.connection import MAX_OUTPUT_BYTES

PARTITIONS = 6
RETENTION_DAYS = 30


def our_topics(settings: Settings) -> list[str]:
    return [settings.topic(name) for name in OUR_TOPICS]


def missing_topics(settings: Settings, topics: Sequence[str]) -> list[str]:
    with cluster.reader(settings) as consumer:
        present = consumer.topics()
    return [topic for topic in topics if topic not in present]


def create_topics(
    settings: Settings,
    topics: Sequence[str],
    *,
    partitions: int = PARTITIONS,
    replicas: int | None = None,
    retention_days: float = RETENTION_DAYS,
) -> list[str]:
    """Create the topics that are missing, and return their names."""
    if not (missing := missing_topics(settings, topics)):
        return []
    limits = {
        "cleanup.policy": "delete",
        "retention.ms": str(int(retention_days * 86_400_000)),
        "max.message.bytes": str(MAX_OUTPUT_BYTES),
    }
    with cluster.admin(settings) as admin:
        replicas = replicas or min(3, len(admin.describe_cluster()["brokers"]))
        usual = {"num_partitions": partitions, "replication_factor": replicas, "configs": limits}
        # One digest for each forgotten person, which must outlast every flag that names them.
        lasting = usual | {"num_partitions": 1, "configs": {"cleanup.policy": "compact"}}
        shapes = {
            name: lasting if name == settings.topic("forgotten") else usual for name in missing
        }
        answer = admin.create_topics(shapes, raise_errors=False)
        for topic in answer["topics"]:
            if topic["error_code"] not in (0, TopicAlreadyExistsError.errno):
                reason = topic["error_message"] or for_code(topic["error_code"]).__name__
                raise UpstanderError(
                    f"Kafka would not create {topic['name']} ({reason.rstrip('.')}); "
                    "mend that, or have its administrator create the topic."
                )
        admin.wait_for_topics(missing)
    return missing


def require_post_topics(settings: Settings) -> None:
    """A missing post topic is usually a typo, so it is reported and not created."""
    if missing := missing_topics(settings, settings.post_topics):
        raise UpstanderError(
            f"Kafka has no topic {missing[0]!r}; check UPSTANDER_POST_TOPICS, "
            "or make it with `upstander topics create`."
        )
