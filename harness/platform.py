"""A platform for the stream tests and benchmarks: it sends posts, and runs our commands."""

import json
import os
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from unittest.mock import patch

from confluent_kafka import Producer
from confluent_kafka import admin as kafka_admin

from harness.services.stack import run_stack
from upstander.cases.error_rates import current_estimates
from upstander.cases.store import open_database
from upstander.schemas.settings import Settings
from upstander.streamer import cluster
from upstander.streamer.checks import kafka_checks
from upstander.streamer.monitor.app import monitored_topics
from upstander.streamer.processes import AppProcess, environment
from upstander.streamer.topics import create_topics, our_topics

USER, PASSWORD = "moderation", "correct-horse-battery"
WITH_PERMISSIONS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}


@contextmanager
def real_services():
    """Kafka's and Redis's addresses. TEST_BROKER and TEST_REDIS may name a running `make stack`."""
    # So that no monitor or console leaves its default database in the user's own folder.
    with TemporaryDirectory() as data, patch.dict(os.environ, XDG_DATA_HOME=data):
        if "TEST_BROKER" in os.environ:
            yield {"broker": os.environ["TEST_BROKER"], "redis": os.environ["TEST_REDIS"]}
        else:
            with run_stack() as stack:
                yield {"broker": stack.kafka.address(), "redis": stack.redis.url}


def fresh_settings(addresses):
    prefix = f"test-{uuid.uuid4().hex[:8]}"
    return Settings(**addresses, prefix=prefix, post_topics=[f"{prefix}.posts"])


def eventually(condition, timeout=120):
    """Wait for a true value, and give it. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
    return value


def as_bytes(message):
    return json.dumps(message).encode() if isinstance(message, dict) else message


class Platform:
    def __init__(self, settings, folder):
        self.settings = settings
        self.folder = folder
        self.children = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for child in self.children:
            child.kill()

    @property
    def posts_topic(self):
        return self.settings.post_topics[0]

    def changed(self, **changes):
        given = {name: getattr(self.settings, name) for name in self.settings.model_fields_set}
        return Settings(**given | changes)

    def create_topics(self, partitions=3):
        topics = [*self.settings.post_topics, *our_topics(self.settings)]
        create_topics(self.settings, topics, partitions=partitions)

    def producer(self, **options):
        """Not the client that the product uses, so that a shared fault can't hide."""
        broker = ",".join(self.settings.broker)
        defaults = {"bootstrap.servers": broker, "message.max.bytes": 8_000_000, "log_level": 0}
        return Producer(defaults | {"enable.idempotence": True} | options)

    def admin(self):
        broker = ",".join(self.settings.broker)
        return kafka_admin.AdminClient({"bootstrap.servers": broker, "log_level": 0})

    def configure(self, topic, **config):
        """Change a topic's settings; an underscore stands for a dot."""
        change = kafka_admin.AlterConfigOpType.SET
        wanted = {name.replace("_", "."): str(value) for name, value in config.items()}
        entries = [
            kafka_admin.ConfigEntry(*entry, incremental_operation=change)
            for entry in wanted.items()
        ]
        resource, admin = (
            kafka_admin.ConfigResource("topic", topic, incremental_configs=entries),
            self.admin(),
        )
        admin.incremental_alter_configs([resource])[resource].result()
        eventually(lambda: wanted.items() <= self.config(topic).items())

    def config(self, topic):
        resource, admin = kafka_admin.ConfigResource("topic", topic), self.admin()
        entries = admin.describe_configs([resource])[resource].result()
        return {name: entry.value for name, entry in entries.items()}

    @contextmanager
    def permissions(self, *rules):
        """Each rule is a kind of resource, a name, a user and what that user may do to it.

        A name may end in "*". On a broker with an authorizer, all else on that name is denied.
        """
        acls = [
            (kind, name.rstrip("*"), pattern, f"User:{user}", "*", operation, "allow")
            for kind, name, user, operations in rules
            for pattern in ["prefixed" if name.endswith("*") else "literal"]
            for operation in operations.split()
        ]
        filters, admin = [kafka_admin.AclBindingFilter(*acl) for acl in acls], self.admin()
        for done in admin.create_acls([kafka_admin.AclBinding(*acl) for acl in acls]).values():
            done.result()
        eventually(lambda: all(admin.describe_acls(acl).result() for acl in filters))
        try:
            yield
        finally:
            for done in admin.delete_acls(filters).values():
                done.result()

    def read_only(self, topic):
        """Have a broker with an authorizer reject every produce to the topic."""
        return self.permissions(("topic", topic, "*", "read"))

    def doctor(self, **changes):
        """The results of the checks of Kafka, by their subjects."""
        return {result.subject: result for result in kafka_checks(self.changed(**changes))}

    def send(self, messages, topic=None, **options):
        """Send dicts as JSON, and bytes or None as they are, to the partitions in turn."""
        topic = topic or self.posts_topic
        producer, errors = self.producer(**options), []
        partitions = len(producer.list_topics(topic).topics[topic].partitions)
        for number, message in enumerate(messages):
            producer.produce(
                topic,
                as_bytes(message),
                partition=number % partitions,
                on_delivery=lambda error, _: error and errors.append(error),
            )
            if number % 20_000 == 19_999:
                producer.flush()
        assert producer.flush(180) == 0
        assert not errors

    def read(self, name):
        """Every message in one of our topics, such as "flags"."""
        records = cluster.read_topics(self.settings, [self.settings.topic(name)])
        return [json.loads(record.value) for record in records]

    def run(self, *arguments, stdin=None, program=("-m", "upstander"), **changes):
        """Run an `upstander` command to its end."""
        command = [sys.executable, *program, *map(str, arguments)]
        variables = environment(self.changed(**changes))
        return subprocess.run(command, env=variables, input=stdin, capture_output=True, text=True)

    def start(self, *arguments, program=("-m", "upstander"), wait=True, **changes):
        """Start a worker or a monitor, with these settings changed, and wait until it is ready."""
        log = self.folder / f"{arguments[0]}-{len(self.children)}.log"
        settings = self.changed(**{"session_timeout_seconds": 6} | changes)
        child = AppProcess(settings, [*map(str, arguments)], log, program).start()
        self.children.append(child)
        if wait:
            eventually(child.ready)
        return child

    def backlog(self, role="worker", topics=None):
        """How many offsets the group has yet to commit."""
        with cluster.reader(self.settings, f"{self.settings.prefix}.{role}") as consumer:
            waiting = cluster.unread(consumer, topics or self.settings.post_topics)
        return sum(map(len, waiting.values()))

    def members(self, role="worker"):
        """The ids of the group's members. One that lost its session comes back under another."""
        group, admin = f"{self.settings.prefix}.{role}", self.admin()
        return {
            member.member_id
            for member in admin.describe_consumer_groups([group])[group].result().members
        }

    def drain(self, role="worker", topics=None, timeout=120):
        eventually(lambda: self.backlog(role, topics) == 0, timeout)

    def drain_monitor(self, timeout=120):
        self.drain("monitor", monitored_topics(self.settings), timeout)

    def estimates(self):
        """The monitor's own, once it has read everything, with the newest decisions too."""
        self.drain_monitor()
        with open_database(self.settings) as database:
            return current_estimates(database, settled=False)
