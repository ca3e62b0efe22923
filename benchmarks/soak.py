"""Posts through workers with the starter, on three brokers, under one fault after another.

    python -m benchmarks.soak [MINUTES]

Without MINUTES, each fault comes once. One worker is never restarted, so that its memory can be
watched. The faults fall on a second one, on the brokers and on Redis. Every post is audited, so an
unflagged post can't vanish unseen either.
"""

import random
import sys
import threading
import time
from contextlib import ExitStack
from itertools import chain, count
from statistics import mode

import psutil
from confluent_kafka.admin import NewPartitions, PartitionMetadata

from benchmarks.services import fresh_platform
from harness.delivery import make_posts, outcome
from harness.platform import WITH_PERMISSIONS, Platform, as_bytes, eventually
from harness.services.containers import docker_answers
from harness.services.kafka import Kafka, run_cluster, start_together
from harness.services.redis import RedisServer, run_redis
from upstander.registry.redis_client import open_redis
from upstander.registry.store import Registry
from upstander.scoring.bundles.bundle import load_starter
from upstander.streamer.checks import backup_status
from upstander.streamer.processes import AppProcess

MODEL = "starter"
POSTS_A_SECOND = 100
CALM_SECONDS = 3


class Faults:
    """Each public method is one fault, with its repair."""

    def __init__(self, platform: Platform, brokers: dict[int, Kafka], redis: RedisServer) -> None:
        self._platform, self._brokers, self._redis = platform, brokers, redis
        self._registry, self._flags = (
            Registry.open(platform.settings),
            platform.settings.topic("flags"),
        )
        self._names, self.stops = count(), []
        self.model_swap()
        self.steady, self._faulty = self._worker(), self._worker()

    def killed_leader(self) -> None:
        """The two other brokers must carry on meanwhile."""
        leader = self._leader()
        leader.runner.kill()
        scored = self.steady.metric("upstander_posts_total") + 5 * POSTS_A_SECOND
        eventually(lambda: self.steady.metric("upstander_posts_total") > scored)
        leader.start()

    def kill_9(self) -> None:
        self._faulty.kill()
        self._faulty = self._worker()

    def sigterm(self) -> None:
        started = time.monotonic()
        self.stops.append((self._faulty.stop(), time.monotonic() - started))
        self._faulty = self._worker()

    def frozen_worker(self) -> None:
        self._faulty.pause()
        time.sleep(10)
        self._faulty.resume()

    def paused_leader(self) -> None:
        leader = self._leader()
        leader.runner.pause()
        time.sleep(18)
        leader.runner.resume()

    def two_brokers_killed(self) -> None:
        """The last one may confirm no write."""
        killed = list(self._brokers.values())[:2]
        for broker in killed:
            broker.runner.kill()
        time.sleep(5)
        start_together(killed)

    def rejected_produce_and_kill_9(self) -> None:
        with self._platform.read_only(self._flags):
            time.sleep(4)
            self._faulty.kill()
        self._faulty = self._worker()

    def added_partition(self) -> None:
        admin, topic = self._platform.admin(), self._platform.posts_topic
        partitions = len(self._partitions(topic))
        admin.create_partitions([NewPartitions(topic, partitions + 1)])[topic].result()

    def redis_outage(self) -> None:
        self._redis.runner.kill()
        time.sleep(3)
        self._redis.start()

    def redis_flush(self) -> None:
        """The workers must restore the registry."""
        settings, live = self._platform.settings, self._registry.live()
        eventually(lambda: backup_status(settings)[0] == "ok")
        open_redis(settings).flushall()
        eventually(lambda: self._registry.state().live == live)

    def model_swap(self) -> None:
        """The same weights under a new version, so that one offline scoring judges them all."""
        copy = load_starter(MODEL).with_card(name=f"copy {next(self._names)}")
        self._registry.publish(copy)
        self._registry.promote(copy.version)

    def wait_until_well(self) -> None:
        eventually(
            lambda: all(len(partition.isrs) == 3 for partition in self._partitions(self._flags))
        )
        for worker in (self.steady, self._faulty):
            eventually(worker.ready)

    def _partitions(self, topic: str) -> list[PartitionMetadata]:
        return list(self._platform.admin().list_topics(topic).topics[topic].partitions.values())

    def _leader(self) -> Kafka:
        """The broker that leads the most partitions of the posts and the flags."""
        partitions = self._partitions(self._platform.posts_topic) + self._partitions(self._flags)
        return self._brokers[mode(partition.leader for partition in partitions)]

    def _worker(self) -> AppProcess:
        return self._platform.start("worker", audit_rate=1)


class PostSender(threading.Thread):
    """Steady posts, and each second a message that is none."""

    def __init__(self, platform: Platform) -> None:
        super().__init__(daemon=True)
        self.posts, self.junk, self.failures, self.over = [], 0, [], threading.Event()
        self._topic = platform.posts_topic
        self._producer = platform.producer(**{"topic.metadata.refresh.interval.ms": 3_000})

    def run(self) -> None:
        for second in count():
            self._send(b"\xff junk %d" % second, None)
            self.junk += 1
            for number, post in enumerate(make_posts(POSTS_A_SECOND, f"s{second}-")):
                self._send(as_bytes(post), post["id"])
                self.posts.append(post)
                if number % 10 == 0:
                    time.sleep(10 / POSTS_A_SECOND)
            if self.over.is_set():
                break
        self._producer.flush()

    def _send(self, message: bytes, key: str | None) -> None:
        self._producer.produce(self._topic, message, key, on_delivery=self._delivered)
        self._producer.poll(0)

    def _delivered(self, error: object, _: object) -> None:
        if error:
            self.failures.append(error)


def inject(faults: Faults, seconds: float | None) -> int:
    """Every fault in order and, given a time, again in seeded orders until it is up."""
    names = [name for name in vars(Faults) if name[0] != "_" and name != "wait_until_well"]
    later = (random.Random(seed).sample(names, len(names)) for seed in count())
    started = time.monotonic()
    print("| second | after | the steady worker's MB |\n|---|---|---|")
    for done, name in enumerate(chain(names, chain.from_iterable(later)), start=1):
        getattr(faults, name)()
        faults.wait_until_well()
        time.sleep(CALM_SECONDS)
        resident = psutil.Process(faults.steady.pid).memory_info().rss / 2**20
        elapsed = time.monotonic() - started
        print(f"| {elapsed:.0f} | {name.replace('_', ' ')} | {resident:.0f} |", flush=True)
        if (elapsed > seconds) if seconds else (done == len(names)):
            break
    return done


def main() -> None:
    seconds = 60 * float(sys.argv[1]) if len(sys.argv) > 1 else None
    with ExitStack() as running:
        brokers = running.enter_context(run_cluster(WITH_PERMISSIONS))
        redis = running.enter_context(run_redis(contained=docker_answers()))
        addresses = {
            "broker": [broker.address() for broker in brokers.values()],
            "redis": redis.url,
        }
        platform = running.enter_context(fresh_platform(addresses))
        if (copies := platform.doctor()["copies"]).status != "ok":
            sys.exit(copies.detail)
        faults = Faults(platform, brokers, redis)
        (traffic := PostSender(platform)).start()
        done = inject(faults, seconds)
        traffic.over.set()
        traffic.join()
        if traffic.failures:
            sys.exit(f"The soak's own producer failed: {traffic.failures[0]}")
        platform.drain()
        result = outcome(platform, traffic.posts, MODEL)
        dead_letters = len({letter["payload"] for letter in platform.read("dead-letters")})
    print(
        f"\n{done} faults, {len(traffic.posts):,} posts: {len(result.lost)} lost, "
        f"{len(result.wrong)} misjudged, {result.duplicated:,} duplicated. "
        f"{dead_letters} of {traffic.junk} other messages are dead letters."
    )
    print("SIGTERM:", ", ".join(f"exit {code} in {took:.1f} s" for code, took in faults.stops))
    sys.exit(bool(result.lost or result.wrong or dead_letters != traffic.junk))


if __name__ == "__main__":
    main()
